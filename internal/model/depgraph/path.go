package depgraph

import (
	"iter"
	"math"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// CriticalPath yields the chain of host work, launches, device work and waits that
// sets a step's length. Its segments are in time order, and tile the step's window.
func (g *Graph) CriticalPath(step index.Step) iter.Seq[Segment] {
	return g.Segments(Branch{legs: g.walkBack(step, nil)})
}

// Segments yields those of a branch, in time order.
func (g *Graph) Segments(b Branch) iter.Seq[Segment] {
	return func(yield func(Segment) bool) {
		var l leg
		mark := func(s Segment) bool {
			s.Inferred = l.inferred && s.End == l.End
			return yield(s)
		}
		for _, l = range slices.Backward(b.legs) {
			if !g.expand(&l, mark) {
				return
			}
		}
	}
}

// A leg is a part of the path before it is divided into segments.
type leg struct {
	interval.Interval
	kind     legKind
	inferred bool
	thread   index.ThreadID // of onThread
	work     index.WorkID   // of running and delayed
	node     index.NodeID   // of inCollective
}

type legKind uint8

const (
	onThread legKind = iota
	running
	delayed
	inCollective
)

func (g *Graph) expand(l *leg, yield func(Segment) bool) bool {
	switch l.kind {
	case running:
		return yield(bareSegment(l.Interval, CauseOf(g.work[l.work].Class), l.work))
	case delayed:
		return g.delay(l.work, delayCauses[g.deps[l.work].delay], l.Interval, yield)
	case inCollective:
		s := bareSegment(l.Interval, InCollective, index.NoWork)
		s.Node = l.node
		return yield(s)
	default:
		return g.hostTime(l.thread, l.Interval, yield)
	}
}

// A walker goes back in time from the end of a window, always to the dependency
// that finished last. On the host it goes back to the thread's last wait, and jumps
// to what that waited for. On a device it goes from work to work until one was
// delayed by its launch, and jumps to the launching thread.
//
// It cannot loop, whatever the clocks say: work waits only for earlier work, each
// hand-over between threads that it takes is earlier than the last, and each other
// wait of the host began before the last one did.
type walker struct {
	*Graph
	start, now   int64
	blocksUntil  int64
	handedOverAt int64
	inferred     bool // whether the link from the next leg to be added is
	legs         []leg
	// If tree is set, the walk ends where it meets one of its branches, which becomes parent.
	tree   *PathTree
	parent int
}

func (g *Graph) newWalker(span interval.Interval) walker {
	return walker{Graph: g, start: span.Start, now: span.End, blocksUntil: math.MaxInt64, handedOverAt: math.MaxInt64}
}

// walkBack appends the legs of a step's critical path, last first.
func (g *Graph) walkBack(step index.Step, legs []leg) []leg {
	w := g.newWalker(step.Window)
	w.legs = legs
	thread := g.x.MainThread
	if last := g.LastWork(step); g.endOf(last) > g.hostEnd(step) {
		w.back(g.endOf(last), leg{thread: thread})
		thread = w.followWork(last)
	}
	w.finishFrom(thread)
	return w.legs
}

func (w *walker) finishFrom(thread index.ThreadID) {
	for w.now > w.start {
		thread = w.followHost(thread)
	}
}

// LastWork returns the work that ends last of what a step launched, or NoWork.
func (g *Graph) LastWork(step index.Step) index.WorkID {
	for _, id := range slices.Backward(g.endedBy(step.Window.End)) {
		w := &g.work[id]
		if w.End <= step.Window.Start {
			break
		}
		if w.Step != index.NoStep && g.x.Steps[w.Step].Host.Start == step.Host.Start {
			return id
		}
	}
	return index.NoWork
}

// hostEnd returns when the main thread finished with a step.
func (g *Graph) hostEnd(step index.Step) int64 {
	x := g.x
	if x.StepSource != index.WholeTrace {
		return step.Host.End
	}
	end := step.Window.Start
	if x.MainThread != index.NoThread {
		for _, layer := range []index.Layer{index.Ops, index.Annotations, index.Frames} {
			for id, stop := x.Range(x.MainThread, layer); id < stop; id = x.Nodes[id].Next {
				end = max(end, x.Nodes[id].End)
			}
		}
	}
	return end
}

// back gives l the time from t to now, if there is any.
func (w *walker) back(t int64, l leg) {
	t = max(t, w.start)
	if w.tree != nil && t < w.now {
		if c, met := w.tree.lastCover(&l, w.now); met && c.End > t {
			t = min(c.End, w.now)
			w.start, w.parent = t, c.branch
		}
	}
	if t < w.now {
		l.Interval, l.inferred = interval.Interval{Start: t, End: w.now}, w.inferred
		w.legs, w.now, w.inferred = list.Append(w.legs, l), t, false
	}
}

// followHost follows a thread back to its last wait, and through what it waited
// for. It returns the thread on which the path then is.
func (w *walker) followHost(thread index.ThreadID) index.ThreadID {
	block, found := w.LastBlock(thread, min(w.now, w.blocksUntil))
	if !found || block.End <= w.start {
		w.back(w.start, leg{thread: thread})
		return thread
	}
	w.blocksUntil = block.Start
	if block.Node == index.NoNode && block.Work == index.NoWork && block.End < w.handedOverAt {
		// The other thread's waits count up to the hand-over, though they began later.
		w.blocksUntil, w.handedOverAt = block.End, block.End
	}
	if block.Work != index.NoWork && w.work[block.Work].Start >= w.now {
		return thread
	}
	w.back(block.End, leg{thread: thread})
	w.inferred = w.inferred || block.Inferred
	if block.Work != index.NoWork {
		return w.followWork(block.Work)
	}
	if block.Node != index.NoNode && w.runsStep(w.nodes[block.Node].Thread) {
		// A send or receive has no worker. Its range is open from the call until the
		// caller has waited for it, and the caller may have worked in between.
		w.back(block.Start, leg{kind: inCollective, node: block.Node})
		return block.Thread
	}
	w.followCollectives(block.Node)
	return block.Thread
}

// followCollectives follows a worker's collective, and those that it queued behind, to the start of the first.
func (w *walker) followCollectives(id index.NodeID) {
	for ; id != index.NoNode && w.now > w.start; id = w.queuedBehind(id) {
		w.back(w.nodes[id].Start, leg{kind: inCollective, node: id})
		w.inferred = true
	}
}

// followWork follows a chain of work back to a launch, and returns its thread.
func (w *walker) followWork(id index.WorkID) index.ThreadID {
	for w.now > w.start {
		work, deps := &w.work[id], &w.deps[id]
		w.back(work.Start, leg{kind: running, work: id})
		if deps.delay == launchLatency {
			launch := &w.nodes[work.Launch]
			w.back(launch.Start, leg{kind: delayed, work: id})
			return launch.Thread
		}
		w.back(w.endOf(deps.last), leg{kind: delayed, work: id})
		id, w.inferred = deps.last, w.inferred || deps.inferred
	}
	return index.NoThread
}
