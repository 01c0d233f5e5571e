package breakdown

import (
	"cmp"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Launches says how far the host ran ahead of a device.
type Launches struct {
	Calls      int64 // a graph launch is one, however much it runs
	Unlaunched int64 // work whose launch is not in the trace
	CallTime   int64
	// Delay is from the return of a call to the start of its first work, summed.
	Delay, MaxDelay int64
	// QueuedTime is the integral of the queue's depth, which counts the work that
	// is launched and has not begun. EmptyTime is how long that was 0.
	QueuedTime          float64
	MaxDepth, EmptyTime int64
}

func (l *Launches) add(other Launches) {
	l.Calls += other.Calls
	l.Unlaunched += other.Unlaunched
	l.CallTime += other.CallTime
	l.Delay += other.Delay
	l.QueuedTime += other.QueuedTime
	l.EmptyTime += other.EmptyTime
	l.MaxDelay, l.MaxDepth = max(l.MaxDelay, other.MaxDelay), max(l.MaxDepth, other.MaxDepth)
}

func measureLaunches(x *index.Index, work []index.WorkID) (l Launches) {
	seen := make([]bool, len(x.Nodes))
	for _, id := range work {
		switch w := &x.Work[id]; {
		case w.Launch == index.NoNode:
			l.Unlaunched++
		case !seen[w.Launch]:
			seen[w.Launch] = true
			call := w.Call
			delay := max(0, w.Start-call.End)
			l.add(Launches{Calls: 1, CallTime: call.Length(), Delay: delay, MaxDelay: delay})
		}
	}
	return l
}

func (l *Launches) measureQueue(x *index.Index, work []index.WorkID, scope interval.Set) {
	joins, leaves := make([]int64, 0, len(work)), make([]int64, 0, len(work))
	for _, id := range work {
		if w := &x.Work[id]; w.Launch != index.NoNode && w.Call.Start < w.Start {
			joins, leaves = append(joins, w.Call.Start), append(leaves, w.Start)
		}
	}
	list.SortRuns(joins, func(a, b *int64) int { return cmp.Compare(*a, *b) })
	l.EmptyTime = scope.Length()
	var depth, since int64
	for len(leaves) > 0 {
		at, change := leaves[0], int64(-1)
		if len(joins) > 0 && joins[0] < at {
			at, change, joins = joins[0], 1, joins[1:]
		} else {
			leaves = leaves[1:]
		}
		if depth > 0 {
			if time := scope.LengthWithin(interval.Interval{Start: since, End: at}); time > 0 {
				l.QueuedTime += float64(depth) * float64(time)
				l.MaxDepth, l.EmptyTime = max(l.MaxDepth, depth), l.EmptyTime-time
			}
		}
		depth, since = depth+change, at
	}
}
