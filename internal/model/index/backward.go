package index

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

// Forward returns the forward op whose gradient an op or call computes, or
// NoNode. It follows the profiler's arrows, and failing those, sequence numbers.
func (x *Index) Forward(id NodeID) NodeID {
	if !x.InBackward(id) {
		return NoNode
	}
	x.backward.Do(x.linkBackward)
	if root := x.backwardRootOf(id); root != NoNode {
		return x.forward[root]
	}
	return NoNode
}

// BeganInBackward reports whether a frame was entered from a backward op, as a
// custom backward function or a recomputed module is.
func (x *Index) BeganInBackward(frame NodeID) bool { return x.InBackward(x.Around(frame, Ops)) }

// OnMainThread returns, for a node of autograd's thread, the innermost node of a
// layer in which the main thread waits for it; otherwise NoNode.
func (x *Index) OnMainThread(id NodeID, layer Layer) NodeID {
	if n := &x.Nodes[id]; x.Threads[n.Thread].IsBackward {
		return x.At(x.MainThread, layer, n.Start)
	}
	return NoNode
}

func (x *Index) backwardRootOf(id NodeID) NodeID {
	return x.Nearest(id, "backward function", func(id NodeID) bool { return x.has(id, backwardRoot) })
}

// A gradientLink joins a backward function to its forward op.
type gradientLink struct{ root, forward NodeID }

func (x *Index) linkBackward() {
	// Both sorts of number are unique only within a process, for which its first thread stands.
	processes := make([]ThreadID, len(x.Threads))
	for i := 1; i < len(processes); i++ {
		processes[i] = ThreadID(i)
		if x.Threads[i].Lane.Pid == x.Threads[i-1].Lane.Pid {
			processes[i] = processes[i-1]
		}
	}
	var byArrow []gradientLink
	x.forward = slices.Repeat([]NodeID{NoNode}, len(x.Nodes))
	x.Trace.Together(func() { x.linkBySequenceNumber(processes) }, func() { byArrow = x.followArrows(processes) })
	for _, link := range byArrow {
		x.forward[link.root] = link.forward
	}
}

// A numberedOp is an op under a sequence number or the id of an arrow.
type numberedOp struct {
	number, start int64
	process       ThreadID
	op            NodeID
}

func compareNumbered(a, b *numberedOp) int {
	switch {
	case a.process != b.process:
		return cmp.Compare(a.process, b.process)
	case a.number != b.number:
		return cmp.Compare(a.number, b.number)
	}
	return cmp.Compare(a.start, b.start)
}

// pairUp links each root to the last of the forward ops that have its number and start before it.
func pairUp(forwards, roots []numberedOp) (links []gradientLink) {
	list.SortRuns(forwards, compareNumbered)
	later := 0
	for i := range roots {
		root := &roots[i]
		later = list.SearchNear(len(forwards), later, func(i int) bool { return compareNumbered(&forwards[i], root) >= 0 })
		if later > 0 && forwards[later-1].process == root.process && forwards[later-1].number == root.number {
			links = list.Append(links, gradientLink{root.op, forwards[later-1].op})
		}
	}
	return links
}

func (x *Index) followArrows(processes []ThreadID) []gradientLink {
	var starts, finishes []numberedOp
	for _, e := range x.Trace.EventsOf(event.KindsOf(event.BackwardFlow)) {
		thread := x.ThreadOfEvent(e)
		op := x.At(thread, Ops, e.Start())
		if op == NoNode {
			continue
		}
		end := numberedOp{int64(e.FlowNumber()), e.Start(), processes[thread], op}
		if e.Phase() == event.FlowStart {
			starts = list.Append(starts, end)
		} else if end.op = x.backwardRootOf(op); end.op != NoNode {
			finishes = list.Append(finishes, end)
		}
	}
	return pairUp(starts, finishes)
}

// linkBySequenceNumber takes the last forward op with a function's number, since
// ops that need no gradient repeat the number of the next one that does.
func (x *Index) linkBySequenceNumber(processes []ThreadID) {
	var forwards, roots []numberedOp
	for id := range x.NodesIn(Ops) {
		n := &x.Nodes[id]
		if n.Kind != event.Op {
			continue
		}
		e := x.Event(id)
		number, isNumbered := e.Arg(event.SequenceNumber).Int()
		switch op := (numberedOp{number, n.Start, processes[n.Thread], id}); {
		case !isNumbered:
		case x.has(id, backwardRoot):
			roots = list.Append(roots, op)
		case e.Arg(event.ForwardThread).IntOr(0) == 0 && !x.has(n.Parent, backwardRoot):
			forwards = list.Append(forwards, op)
		}
	}
	for _, link := range pairUp(forwards, roots) {
		x.forward[link.root] = link.forward
	}
}
