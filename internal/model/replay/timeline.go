package replay

import (
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Shifts say how much later the points of a trace come that the job decides.
type Shifts struct {
	calls  []float64 // of their ends
	starts []float64 // of each run's chains
}

// Shifts returns those of each trace in a scenario, and the mean step that they give.
//
// They come from one replay of the recording. That can miss the prediction, since
// it starts with the lead that a host or a rank happened to have. They are then
// moved towards those of the steady state. Both keep every dependency, and so does
// anything between them. The scenario must not change whole ranks, which says
// nothing of single events.
func (j *Job) Shifts(s Scenario) (all []Shifts, step int64) {
	const closeEnough = 0.01
	predicted := float64(j.Predict(s).Step)
	once := float64(j.Recorded) + j.replayOnce(s)
	all = j.currentShifts(j.runOffsets())
	if math.Abs(once-predicted) <= closeEnough*predicted || j.once || !j.hasOneRunEach() {
		return all, int64(once)
	}
	steady := j.period(s)
	part := min(1, (predicted-once)/(steady-once))
	if !(part > 0) {
		return all, int64(once)
	}
	move := func(from, to []float64) {
		for i := range from {
			from[i] += part * (to[i] - from[i])
		}
	}
	for i, settled := range j.currentShifts(j.groupOffsets()) {
		move(all[i].calls, settled.calls)
		move(all[i].starts, settled.starts)
	}
	return all, int64(once + part*(steady-once))
}

func (j *Job) hasOneRunEach() bool {
	return len(j.traces) == len(j.ranks) && !slices.ContainsFunc(j.traces, func(t trace) bool { return len(t.Runs) != 1 })
}

// An offset is added to all the shifts in a trace's run, which is given by its position.
type offset func(t *trace, run int) float64

// runOffsets makes room for runs that have become longer, alike on all ranks.
func (j *Job) runOffsets() offset {
	var growth []float64
	for _, t := range j.traces {
		for i, r := range t.Runs {
			if i == len(growth) {
				growth = append(growth, 0)
			}
			for _, c := range r.Chains {
				growth[i] = max(growth[i], j.shift[t.first+c.Out])
			}
		}
	}
	offsets := make([]float64, len(growth)+1)
	for i, grown := range growth {
		offsets[i+1] = offsets[i] + grown
	}
	return func(_ *trace, run int) float64 { return offsets[run] }
}

// groupOffsets takes a later lap back as far as it goes without any chain
// starting before its recorded time.
func (j *Job) groupOffsets() offset {
	least := slices.Repeat([]float64{math.Inf(1)}, len(j.ranks))
	for _, t := range j.traces {
		for _, c := range t.Runs[0].Chains {
			least[j.group(t.rank)] = min(least[j.group(t.rank)], j.shift[t.first+c.In])
		}
	}
	return func(t *trace, _ int) float64 { return -least[j.group(t.rank)] }
}

func (j *Job) currentShifts(offset offset) []Shifts {
	all := make([]Shifts, len(j.traces))
	for i := range j.traces {
		t := &j.traces[i]
		for run, r := range t.Runs {
			for _, c := range r.Chains {
				all[i].starts = append(all[i].starts, j.shift[t.first+c.In]+offset(t, run))
			}
		}
		for _, c := range j.calls[t.calls : t.calls+len(t.Calls)] {
			all[i].calls = append(all[i].calls, j.shift[c.done]+offset(t, t.runOf(c)))
		}
	}
	return all
}

// runOf returns the position of the first run that has not ended when a call is posted.
func (t *trace) runOf(c jobCall) int {
	return sort.Search(len(t.Runs)-1, func(run int) bool {
		return slices.ContainsFunc(t.Runs[run].Chains, func(chain Chain) bool {
			return chain.Key.IsHost == c.Form.OnHost && t.Times[chain.Out] >= t.Times[c.post-t.first]
		})
	})
}

// A Timeline gives the predicted times of what happens in one trace.
type Timeline struct {
	g      *Graph
	effect effect
	shift  []float64
	work   []interval.Interval // by WorkID
}

// Timeline replays the whole graph with a change. The shifts are the job's for
// this trace, in a scenario with the same change.
func (g *Graph) Timeline(change Change, shifts Shifts) *Timeline {
	t := &Timeline{g: g, effect: g.effectOf(change), shift: make([]float64, len(g.points))}
	for i, shift := range shifts.calls {
		t.shift[g.calls[i].Done] = shift
	}
	for _, r := range g.runs {
		for _, c := range r.chains {
			if len(shifts.starts) > 0 {
				t.shift[c.In], shifts.starts = shifts.starts[0], shifts.starts[1:]
			}
		}
	}
	for _, id := range g.order {
		edges := g.edgesOf(id)
		if g.isSource[id] || len(edges) == 0 {
			continue
		}
		if t.effect.skipped != nil && t.effect.skipped[id] {
			edges = edges[:1]
		}
		t.shift[id] = math.Inf(-1)
		for _, e := range edges {
			t.shift[id] = max(t.shift[id], t.shift[e.from]-float64(e.slack))
		}
		t.shift[id] += t.added(id)
	}
	t.placeWork()
	return t
}

func (t *Timeline) added(id pointID) float64 {
	if t.effect.added == nil {
		return 0
	}
	return float64(t.effect.added[id])
}

// HostTime returns when a thread would reach what it reached at a recorded time.
// A thread that launches nothing, and a time outside the steps, move with the
// main thread's last point before.
func (t *Timeline) HostTime(thread index.ThreadID, time int64) int64 {
	thread = t.g.chainThread(thread)
	if len(t.g.hostPoints[thread]) == 0 || time < t.g.hostPoints[thread][0].start {
		thread = t.g.x.MainThread
	}
	points := t.g.hostPoints[thread]
	at := sort.Search(len(points), func(i int) bool { return t.g.spanOf(points[i]).End > time })
	if at == len(points) || time < points[at].start {
		if at == 0 {
			return time
		}
		return time + int64(t.shift[points[at-1].id])
	}
	p := points[at]
	before := 0.0
	if edges := t.g.edgesOf(p.id); len(edges) > 0 {
		before = t.shift[edges[0].from]
	}
	if p.isWait() {
		part := float64(time-p.start) / float64(t.g.spanOf(p).Length())
		return time + int64(math.Round(before+part*(t.shift[p.id]-before)))
	}
	return time + int64(math.Round(before+t.effect.host[thread].added(interval.Interval{Start: p.start, End: time}, new(int))))
}

// A Move is a span as recorded and as predicted.
type Move struct{ Recorded, Predicted interval.Interval }

// Calls yields the communication in the steps, by position in comm.Summary.Calls.
func (t *Timeline) Calls() iter.Seq2[int, Move] {
	return func(yield func(int, Move) bool) {
		for _, c := range t.g.calls {
			recorded := interval.Interval{Start: t.g.points[c.Post].time, End: t.g.points[c.Done].time}
			start := recorded.Start + int64(math.Round(t.shift[c.Post]))
			if !yield(int(c.Call), Move{recorded, interval.Interval{Start: start, End: max(start, recorded.End+int64(math.Round(t.shift[c.Done])))}}) {
				return
			}
		}
	}
}

// Work returns when work would run.
func (t *Timeline) Work(id index.WorkID) interval.Interval { return t.work[id] }

// placeWork times all work. What is outside the steps moves with its launch, and
// keeps its order on its stream.
func (t *Timeline) placeWork() {
	x := t.g.x
	posts := make(map[index.WorkID]pointID, len(t.g.calls))
	for _, c := range t.g.calls {
		posts[c.work] = c.Post
	}
	// What a stream ran before the first step leads up to it, as a backlog does.
	early := map[ChainKey]int64{}
	for _, r := range t.g.runs[:min(1, len(t.g.runs))] {
		for _, c := range r.chains {
			early[c.Key] = int64(t.shift[c.In])
		}
	}
	t.work = make([]interval.Interval, len(x.Work))
	previous := map[ChainKey]index.WorkID{}
	for id := range index.WorkID(len(x.Work)) {
		w := &x.Work[id]
		t.work[id] = w.Interval
		if !w.OnTimeline {
			continue
		}
		if end := t.g.workPoints[id]; end != noPoint {
			before := t.shift[end] - t.added(end)
			if post, isCall := posts[id]; isCall {
				before = t.shift[post]
			}
			start := w.Start + int64(math.Round(before))
			t.work[id] = interval.Interval{Start: start, End: max(start, w.End+int64(math.Round(t.shift[end])))}
			delete(early, keyOf(w))
		} else {
			shift, isEarly := early[keyOf(w)]
			if !isEarly {
				shift = t.shiftOutside(w)
				if before, found := previous[keyOf(w)]; found {
					shift = max(shift, t.work[before].End-max(w.Start, x.Work[before].End))
				}
			}
			t.work[id] = interval.Interval{Start: w.Start + shift, End: w.End + shift}
		}
		previous[keyOf(w)] = id
	}
}

func (t *Timeline) shiftOutside(w *index.Work) int64 {
	thread, at := t.g.x.MainThread, w.Start
	if w.Launch != index.NoNode {
		thread, at = t.g.x.Nodes[w.Launch].Thread, w.Call.Start
	}
	return t.HostTime(thread, at) - at
}
