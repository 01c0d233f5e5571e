package index

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A Launch is an API call that launches a kernel or a graph.
type Launch struct {
	Event   int32 // its position in the trace
	Start   int64
	HasWork bool // whether the trace has any of what it launched
}

// Launches yields the launches that should have device work, in no useful order.
// It leaves out those made while a graph is captured, which run nothing, and
// those without a correlation id, of which it cannot be told.
func (l *Links) Launches() iter.Seq[Launch] {
	return func(yield func(Launch) bool) {
		hasWork, captures := l.callsWithWork(), l.captureTimes()
		for i, c := range l.calls {
			if c.correlation == 0 || c.traits&event.Launch == 0 {
				continue
			}
			ran := hasWork[i] || l.sharesWork(i, i-1, hasWork) || l.sharesWork(i, i+1, hasWork)
			if !ran && captures[l.at(c.event).Lane().Pid].contains(c.start) {
				continue
			}
			if !yield(Launch{c.event, c.start, ran}) {
				return
			}
		}
	}
}

// callsWithWork tells, for each of calls, whether some work may be its own. An id
// that several calls share does not say which of them that is, so it counts for all.
func (l *Links) callsWithWork() []bool {
	hasWork, ops := make([]bool, len(l.calls)), map[int64]bool{}
	for _, w := range l.Work {
		if w.call == noCall || hasWork[w.call] {
			continue
		}
		if w.byOp {
			ops[l.at(w.Event).Arg(event.ExternalID).IntOr(0)] = true
			continue
		}
		id, first := l.calls[w.call].correlation, int(w.call)
		for first > 0 && l.calls[first-1].correlation == id {
			first--
		}
		for i := first; i < len(l.calls) && l.calls[i].correlation == id; i++ {
			hasWork[i] = true
		}
	}
	if len(ops) > 0 {
		for _, c := range l.byOp() {
			hasWork[c.call] = hasWork[c.call] || ops[c.id]
		}
	}
	return hasWork
}

// sharesWork reports whether two calls are a runtime call and the driver call
// inside it, and the other has the work.
func (l *Links) sharesWork(call, other int, hasWork []bool) bool {
	if other < 0 || other >= len(l.calls) || !hasWork[other] {
		return false
	}
	a, b := l.at(l.calls[call].event), l.at(l.calls[other].event)
	return a.Kind() != b.Kind() && a.LaneID() == b.LaneID() && max(a.Start(), b.Start()) < min(a.End(), b.End())
}

// switchTimes holds the ascending times at which a state is entered and left in turn.
type switchTimes []int64

func (s switchTimes) contains(t int64) bool {
	before, _ := slices.BinarySearch(s, t)
	return before%2 == 1
}

// captureTimes returns when each process was capturing a graph. Threads are
// not told apart, since autograd's thread launches into its caller's capture.
func (l *Links) captureTimes() map[event.ID]switchTimes {
	var edges []event.Event
	for _, c := range l.calls {
		if c.traits&(event.CaptureBegin|event.CaptureEnd) != 0 {
			edges = append(edges, l.at(c.event))
		}
	}
	slices.SortStableFunc(edges, func(a, b event.Event) int { return cmp.Compare(a.Start(), b.Start()) })
	times, open := map[event.ID]switchTimes{}, map[event.ID]int{}
	for _, e := range edges {
		pid := e.Lane().Pid
		wasOpen := open[pid] > 0
		switch {
		case e.Is(event.CaptureBegin):
			open[pid]++
		case wasOpen:
			open[pid]--
		case times[pid] == nil: // the capture began before the trace did
			times[pid] = switchTimes{math.MinInt64, e.Start()}
		}
		if isOpen := open[pid] > 0; isOpen != wasOpen {
			times[pid] = append(times[pid], e.Start())
		}
	}
	return times
}

// CallsWith returns the API calls that have any of some traits, ascending.
func (x *Index) CallsWith(traits event.Traits) (nodes []NodeID) {
	for i := range x.calls {
		if x.calls[i].traits&traits != 0 {
			nodes = list.Append(nodes, x.calls[i].node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// LastCall returns when the last API call began, if there is any.
func (l *Links) LastCall() (start int64, found bool) {
	start = math.MinInt64
	for _, c := range l.calls {
		start = max(start, c.start)
	}
	return start, len(l.calls) > 0
}
