package depgraph

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A hostCollective is the range that a host backend puts around a collective or a message.
type hostCollective struct {
	interval.Interval // as recorded, since those of messages overlap and their nodes are clipped
	node              index.NodeID
	// byCaller is set for a range on the main thread itself, as a message's is. It is
	// open from the call until the thread's wait for it returns.
	byCaller bool
}

// hostCollectives returns the ranges by end, last first.
func (g *Graph) hostCollectives() (ranges []hostCollective) {
	x := g.x
	for thread := range index.ThreadID(len(x.Threads)) {
		for id, end := x.Range(thread, index.Annotations); id < end; id++ {
			if !x.Is(id, event.HostCollective) {
				continue
			}
			e := x.Event(id)
			ranges = append(ranges, hostCollective{interval.Interval{Start: e.Start(), End: e.End()}, id, g.runsStep(thread)})
			if !g.runsStep(thread) {
				id = x.Nodes[id].Next - 1
			}
		}
	}
	slices.SortFunc(ranges, func(a, b hostCollective) int { return cmp.Or(cmp.Compare(b.End, a.End), cmp.Compare(a.node, b.node)) })
	return ranges
}

// findCollectiveWaits finds when the main thread waited for a collective or a message
// on the host. It goes backwards in time, because a thread that waits for several
// collectives in a row stays quiet until the last: the wait for an earlier one ends
// where the wait for the next begins.
func (g *Graph) findCollectiveWaits(quiets []quiet) {
	x, ranges := g.x, g.hostCollectives()
	if len(ranges) == 0 {
		return
	}
	waitingOps, stays := g.findWaitingOps(quiets, ranges), sync.OnceValue(g.findStays)
	nextWait := x.Extent.End + 2*threadWakeUp
	message := 0 // the last one to end before the range in hand
	for i, r := range ranges {
		for message < len(ranges) && (message <= i || !ranges[message].byCaller) {
			message++
		}
		if message < len(ranges) { // until then, the thread was waiting for that one at most
			r.Start = max(r.Start, ranges[message].End)
		}
		var wait interval.Interval
		if r.byCaller {
			wait = g.quietAtEnd(r.Interval)
		} else {
			wait = g.quietUntilEnd(r, stays().nearEndOf(r.Interval), nextWait, waitingOps)
		}
		wait.End = min(wait.End, nextWait)
		if wait.Length() > 0 {
			g.collectives, nextWait = append(g.collectives, Block{wait, r.node, index.NoWork, x.MainThread, !r.byCaller}), wait.Start
		}
	}
	slices.Reverse(g.collectives)
}

// quietAtEnd returns the end of a span in which the main thread stayed in one place,
// the ranges of other messages aside.
func (g *Graph) quietAtEnd(span interval.Interval) interval.Interval {
	x, last := g.x, index.Stretch{Thread: index.NoThread}
	for s := range x.HostTime(x.MainThread, span) {
		s.Annotation = x.Nearest(s.Annotation, "no host collective", func(id index.NodeID) bool { return !x.Is(id, event.HostCollective) })
		if s.Thread == last.Thread && s.Op == last.Op && s.Annotation == last.Annotation && s.Frame == last.Frame {
			s.Start = last.Start
		}
		last = s
	}
	if last.Thread == index.NoThread || x.Is(last.Op, event.ATenOp) {
		return interval.Interval{}
	}
	return last.Interval
}

// stays are the times in which the main thread stayed in one place for long enough to be waiting.
type stays struct {
	all     []index.Stretch
	longest int64
}

func (g *Graph) findStays() (found stays) {
	for s := range g.x.HostTime(g.x.MainThread, g.x.Extent) {
		if s.Length() > slowCall {
			found.all, found.longest = list.Append(found.all, s), max(found.longest, s.Length())
		}
	}
	return found
}

// nearEndOf returns those that begin before a collective ends, and may be said to end with it.
func (s stays) nearEndOf(collective interval.Interval) []index.Stretch {
	earliest := collective.End - max(threadWakeUp, min(s.longest, collective.Length())/2)
	near := s.all[sort.Search(len(s.all), func(i int) bool { return s.all[i].End >= earliest }):]
	return near[:sort.Search(len(near), func(i int) bool { return near[i].Start >= collective.End })]
}

// quietUntilEnd returns the part of a collective during which the main thread
// did nothing, provided that it resumed, or began the next wait, soon after, or
// that it had done nothing since it issued the collective.
func (g *Graph) quietUntilEnd(r hostCollective, stays []index.Stretch, nextWait int64, waitingOps map[int]bool) (wait interval.Interval) {
	x, collective := g.x, r.Interval
	for _, s := range stays {
		s.Start = max(s.Start, collective.Start)
		overlap := s.Clip(collective)
		// The two ends can come in either order, and far apart on a busy machine.
		lag := min(s.End, max(nextWait, collective.End)) - collective.End
		endsWithIt := max(lag, -lag) <= max(threadWakeUp, overlap.Length()/2)
		if overlap.Length() <= max(wait.Length(), slowCall) {
			continue
		}
		var waits bool
		switch {
		case !endsWithIt:
			// Most callers wait at once, whatever they do next. With Python frames, the end of the wait would show.
			waits = lag >= 0 && s.Op == index.NoNode && s.Frame == index.NoNode && g.followsIssue(s, r)
		case g.mayWait(s.Op, waitingOps):
			waits = true
		default:
			// An op that also works, as an autograd function does, may make a blocking call.
			waits = max(lag, -lag) <= max(threadWakeUp, overlap.Length()/10) && !x.Is(s.Op, event.ATenOp) && g.followsIssue(s, r)
		}
		if cause, _ := x.Explain(s); waits && cause != index.InDataLoader {
			wait = overlap
		}
	}
	return wait
}

// mayWait reports whether a thread that stays in an op, or in none, may be waiting for
// a collective. waitingOps has the ids of the names of more ops that do.
func (g *Graph) mayWait(op index.NodeID, waitingOps map[int]bool) bool {
	return op == index.NoNode || g.x.Is(op, event.CollectiveOp|event.CollectiveRecord) || waitingOps[g.x.NameID(op)]
}

// findWaitingOps returns the names of the ops that do nothing themselves but wait for
// a collective, as the backward functions in which FSDP's hooks run do. Most of the long
// quiet times in such an op end just after a collective. collectives are by end, last first.
func (g *Graph) findWaitingOps(quiets []quiet, collectives []hostCollective) map[int]bool {
	x := g.x
	type tally struct {
		hits         int
		waited, time int64
	}
	tallies := map[int]tally{}
	for _, q := range quiets {
		if q.Length() < longQuiet || g.mayWait(q.op, nil) || x.Is(q.op, event.ATenOp) {
			continue
		}
		t := tallies[x.NameID(q.op)]
		t.time += q.Length()
		last := sort.Search(len(collectives), func(i int) bool { return collectives[i].End <= q.End })
		if last < len(collectives) && q.End-collectives[last].End <= max(threadWakeUp, q.Length()/10) {
			t.hits, t.waited = t.hits+1, t.waited+q.Length()
		}
		tallies[x.NameID(q.op)] = t
	}
	waiting := map[int]bool{}
	for name, t := range tallies {
		// By time, since the op's true work may well make a few short quiet times.
		waiting[name] = t.hits >= 2 && 3*t.waited >= 2*t.time
	}
	return waiting
}

// followsIssue reports whether the last op before a stretch issued a collective. One that
// was queued behind others begins long after that op.
func (g *Graph) followsIssue(s index.Stretch, collective hostCollective) bool {
	x := g.x
	if s.Thread == index.NoThread {
		return false
	}
	first, end := x.Range(s.Thread, index.Ops)
	begun := sort.Search(int(end-first), func(i int) bool { return x.Nodes[int(first)+i].Start > s.Start })
	if begun == 0 {
		return false
	}
	op := x.Farthest(first+index.NodeID(begun-1), "collective op", func(id index.NodeID) bool { return x.Is(id, event.CollectiveOp|event.CollectiveRecord) })
	return op != index.NoNode && x.Nodes[op].Start <= collective.Start &&
		(s.Start-x.Nodes[op].End <= 10*threadWakeUp || s.Op == index.NoNode && g.queuedBehind(collective.node) != index.NoNode)
}

// queuedBehind returns the collective that kept the worker thread of this one
// busy until it began, or NoNode.
func (g *Graph) queuedBehind(collective index.NodeID) index.NodeID {
	x, n := g.x, &g.x.Nodes[collective]
	if first, _ := x.Range(n.Thread, index.Annotations); collective > first {
		before := collective - 1
		if gap := n.Start - x.Nodes[before].End; gap >= 0 && gap <= longestHandover && x.Is(before, event.HostCollective) {
			return before
		}
	}
	return index.NoNode
}
