package index

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
)

// promptStart is how soon work starts, at the latest, once nothing holds it back.
const promptStart = 100_000 // ns

// measureWindows gives each step the time from the completion of the step
// before to its own. Where the trace does not show the step before complete,
// earlierWorkEnd stands in for that.
func (x *Index) measureWindows() {
	if x.StepSource == WholeTrace {
		x.Steps[0].Window = x.Extent
		return
	}
	own, next := x.listOwnWork()
	foreign := foreignWork{x: x, end: math.MinInt64}
	completed, known := int64(math.MinInt64), false
	for i := range x.Steps {
		s := &x.Steps[i]
		start := max(s.Host.Start, completed)
		known = known && !s.FollowsGap
		if !known && own[i].first != NoWork {
			s.EarlierWork = max(start, x.earlierWorkEnd(StepID(i), own[i].first, next, &foreign)) - start
			known = true
		}
		start += s.EarlierWork
		completed = max(start, s.Host.End, own[i].done)
		s.Window = interval.Interval{Start: start, End: completed}
		known = known && !s.LostWork
	}
}

// A workList is a step's work on the timeline.
type workList struct {
	first WorkID
	done  int64 // when the last of it ended
}

// listOwnWork returns the list of each step, and by WorkID, what follows in its list.
func (x *Index) listOwnWork() (lists []workList, next []WorkID) {
	lists, next = slices.Repeat([]workList{{NoWork, math.MinInt64}}, len(x.Steps)), make([]WorkID, len(x.Work))
	for id := WorkID(len(x.Work)) - 1; id >= 0; id-- {
		if w := &x.Work[id]; w.Step != NoStep && w.OnTimeline {
			l := &lists[w.Step]
			next[id], l.first, l.done = l.first, id, max(l.done, w.End)
		}
	}
	return lists, next
}

// earlierWorkEnd returns when the device finished what was launched before a
// step, as far as that kept the step from beginning. There are three signs:
//
//  1. The earlier work is in the trace, without a launch or with one before the step.
//  2. It is not, but the step's leading work sat in its queue for no other reason.
//  3. It is not, but the host synchronised with the device before launching anything.
func (x *Index) earlierWorkEnd(step StepID, first WorkID, next []WorkID, foreign *foreignWork) int64 {
	var own []*Work
	firstLaunch := int64(math.MaxInt64)
	for id := first; id != NoWork; id = next[id] {
		w := &x.Work[id]
		own, firstLaunch = list.Append(own, w), min(firstLaunch, w.Call.Start)
	}
	lead := leadingWork(own)
	end := min(lead.Start, foreign.endBefore(lead.Start, step))
	if end < lead.Start-promptStart && x.wasQueued(lead) {
		return lead.Start
	}
	for root := range x.loopOps(x.Steps[step].Host.Start, firstLaunch) {
		for id := root; id < x.Nodes[root].Next; id++ {
			if n := &x.Nodes[id]; n.End <= firstLaunch && n.Length() > promptStart && n.End-promptStart > end && x.IsBlockingCall(id) {
				end = min(n.End, lead.Start)
			}
		}
	}
	return end
}

// wasQueued reports whether work started long after its launch. A blocking copy
// waits for the queue inside its call.
func (x *Index) wasQueued(w *Work) bool {
	launched := w.Call.End
	if w.Blocks {
		launched = w.Call.Start
	}
	return w.Start-launched > promptStart
}

// leadingWork returns the work with which a step got under way. That is the first
// on its main stream, the one that computes most, because a side stream can start
// while the main one is still busy with the step before. If other work of the step
// ran right up to it, as an all-gather of the weights does, it is the first of that chain.
func leadingWork(own []*Work) *Work {
	type stream struct{ device, stream int64 }
	type load struct {
		compute, all int64
		first        int
	}
	var loads list.Tally[stream, load]
	for i, w := range own {
		l := loads.Row(stream{w.Device, w.Stream}, load{first: i})
		l.all += w.Length()
		if w.Class.IsCompute() {
			l.compute += w.Length()
		}
	}
	lead := slices.MaxFunc(loads.Rows, func(a, b load) int { return cmp.Or(cmp.Compare(a.compute, b.compute), cmp.Compare(a.all, b.all)) }).first
	for i := lead - 1; i >= 0; i-- {
		if own[i].End >= own[lead].Start-promptStart {
			lead = i
		}
	}
	return own[lead]
}

// foreignWork follows, forwards in time, the work that no step launched.
type foreignWork struct {
	x    *Index
	seen int
	end  int64
}

// endBefore returns the last end of such work that started before time t, leaving
// out any that was launched after a step began.
func (f *foreignWork) endBefore(t int64, step StepID) int64 {
	x := f.x
	for upTo := sort.Search(len(x.Work), func(i int) bool { return x.Work[i].Start >= t }); f.seen < upTo; f.seen++ {
		w := &x.Work[f.seen]
		if w.Step == NoStep && w.OnTimeline && (w.Launch == NoNode || w.Call.Start < x.Steps[step].Host.Start) {
			f.end = max(f.end, w.End)
		}
	}
	return f.end
}
