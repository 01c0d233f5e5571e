package index

import (
	"iter"
	"math"

	"github.com/kinetrace/kinetrace/internal/base/interval"
)

// A HostCause is a sort of thing that the host spends time on.
type HostCause int8

// The causes, in the order in which they are looked for.
const (
	InDataLoader HostCause = iota + 1
	InSync                 // waiting for the device, or in an op that does
	InOp
	InPython     // between ops, in a recorded frame
	InAnnotation // between ops, with no frames recorded
	Untraced
)

// A Stretch is a time during which a thread stays in the same slices.
type Stretch struct {
	interval.Interval
	Thread ThreadID
	// The innermost node of each layer, or NoNode.
	Op, Annotation, Frame NodeID
}

// A follower goes through one thread's time, forwards.
type follower struct {
	x       *Index
	thread  ThreadID
	started bool
	cursors [layerCount]cursor
}

// follow yields the stretches of a span that lies after any earlier one, and
// reports whether more are wanted.
func (f *follower) follow(span interval.Interval, yield func(Stretch) bool) bool {
	if span.Length() == 0 {
		return true
	}
	cursors := &f.cursors
	f.seek(span.Start)
	for t := span.Start; t < span.End; {
		end := span.End
		for layer := range cursors {
			cursors[layer].advance(t)
			end = cursors[layer].nextChange(end)
		}
		if !yield(f.stretch(t, end)) {
			return false
		}
		t = end
	}
	return true
}

// seek moves on to a time that may be far ahead.
func (f *follower) seek(t int64) {
	for layer := range layerCount {
		if f.started {
			f.cursors[layer].jump(t)
		} else {
			f.cursors[layer] = f.x.cursorAt(f.thread, layer, t)
		}
	}
	f.started = true
}

func (f *follower) stretch(start, end int64) Stretch {
	return Stretch{interval.Interval{Start: start, End: end}, f.thread, f.cursors[Ops].node, f.cursors[Annotations].node, f.cursors[Frames].node}
}

// Stretches yields what one thread was in, tiling span exactly.
func (x *Index) Stretches(thread ThreadID, span interval.Interval) iter.Seq[Stretch] {
	return func(yield func(Stretch) bool) { (&follower{x: x, thread: thread}).follow(span, yield) }
}

// HostTime yields what a thread was busy with or waiting for, tiling span exactly. The main thread
// and the autograd engine take turns, so for the time that one of them is in
// no op, it reports the other.
func (x *Index) HostTime(thread ThreadID, span interval.Interval) iter.Seq[Stretch] {
	return func(yield func(Stretch) bool) {
		main, backward := thread, NoThread
		switch {
		case thread == NoThread || len(x.backwardThreads) == 0:
		case thread == x.MainThread:
			backward = x.backwardThreads[0]
		case x.Threads[thread].IsBackward:
			main, backward = x.MainThread, thread
		}
		x.takeTurns(main, backward, span, yield)
	}
}

// takeTurns follows the backward thread while it is in an op, and the main
// thread otherwise.
func (x *Index) takeTurns(mainThread, backwardThread ThreadID, span interval.Interval, yield func(Stretch) bool) {
	main, backward := follower{x: x, thread: mainThread}, follower{x: x, thread: backwardThread}
	c := x.cursorAt(backwardThread, Ops, span.Start)
	root := c.next
	if c.node != NoNode {
		root = x.rootOf(c.node)
	}
	t := span.Start
	for ; root < c.end && x.Nodes[root].Start < span.End; root = x.Nodes[root].Next {
		turn := x.Nodes[root].Clip(interval.Interval{Start: t, End: span.End})
		if !main.follow(interval.Interval{Start: t, End: turn.Start}, yield) || !backward.follow(turn, yield) {
			return
		}
		t = turn.End
	}
	main.follow(interval.Interval{Start: t, End: span.End}, yield)
}

// A HostSampler gives the main thread's HostTime at single instants.
type HostSampler struct{ main, backward follower }

// SampleHost returns a new HostSampler.
func (x *Index) SampleHost() *HostSampler {
	s := &HostSampler{follower{x: x, thread: x.MainThread}, follower{x: x, thread: NoThread}}
	if len(x.backwardThreads) > 0 {
		s.backward.thread = x.backwardThreads[0]
	}
	return s
}

// From returns the stretch from time t on, which is no earlier than the last.
func (s *HostSampler) From(t int64) Stretch {
	f := &s.backward
	f.seek(t)
	end := f.cursors[Ops].nextChange(math.MaxInt64)
	if f.cursors[Ops].node == NoNode {
		f = &s.main
		f.seek(t)
	}
	for layer := range f.cursors {
		end = f.cursors[layer].nextChange(end)
	}
	return f.stretch(t, end)
}

// Explain says what a stretch was spent on, and which node best names that:
// the op that the user called, the user's own frame, or an annotation. The
// node is NoNode for Untraced.
func (x *Index) Explain(s Stretch) (HostCause, NodeID) {
	switch {
	case x.has(s.Annotation, inDataLoader):
		return InDataLoader, x.outermost(s.Annotation, inDataLoader)
	case x.has(s.Frame, inDataLoader):
		return InDataLoader, x.outermost(s.Frame, inDataLoader)
	case x.IsBlockingCall(s.Op), x.has(s.Op, inSync) && len(x.Devices) > 0:
		return InSync, x.Focus(s.Op)
	case s.Op != NoNode:
		return InOp, x.Focus(s.Op)
	case x.Focus(s.Frame) != NoNode:
		return InPython, x.Focus(s.Frame)
	case x.Focus(s.Annotation) != NoNode:
		return InAnnotation, x.Focus(s.Annotation)
	case s.Frame != NoNode:
		return InPython, s.Frame
	}
	return Untraced, NoNode
}

// outermost returns the node from which id inherits a trait.
func (x *Index) outermost(id NodeID, trait traits) NodeID {
	return x.Climb(id, func(id NodeID) bool { return !x.has(x.Nodes[id].Parent, trait) })
}
