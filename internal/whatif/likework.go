package whatif

import (
	"iter"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// A remedy for uneven ranks or stages says how long a rank takes between its calls,
// and not which events change. A timeline needs those, so it compares like work: a
// kernel, or an op within an annotation, on the ranks of one stage.

// A workName is what like work has in common.
type workName struct {
	onDevice         bool
	name, annotation string
}

// LikeWork is the time of each kind of work in each step of one trace.
type LikeWork struct {
	names []workName
	steps []replay.Sample // each has a time for each name
	calls []int           // by step; steps with as many are alike
}

// A piece is some device work, or else a stretch of the main thread's time.
type piece struct {
	workName
	step int // position in LikeWork.steps
	work index.WorkID
	span interval.Interval
	time int64 // without waiting
}

// pieces yields all that a rank does itself in the steps.
func (s *scope) pieces() iter.Seq[piece] {
	return func(yield func(piece) bool) {
		x, positions := s.x, map[index.StepID]int{}
		for i, id := range s.steps {
			positions[id] = i
			for stretch := range x.HostTime(x.MainThread, x.Steps[id].Host) {
				name := workName{name: x.Name(stretch.Op)}
				if around := x.Focus(stretch.Annotation); !s.calls[around] {
					name.annotation = x.Name(around)
				}
				own := stretch.Length() - depgraph.Of(x).Waiting().LengthWithin(stretch.Interval)
				if own > 0 && !yield(piece{name, i, index.NoWork, stretch.Interval, own}) {
					return
				}
			}
		}
		for id := range s.work() {
			w := &x.Work[id]
			if w.Class != index.Communication && w.Length() > 0 &&
				!yield(piece{workName{onDevice: true, name: x.WorkName(id)}, positions[w.Step], id, w.Interval, w.Length()}) {
				return
			}
		}
	}
}

// measureWork adds up the like work of one of r.Traces.
func (r *Result) measureWork(x *index.Index) *LikeWork {
	s, like := newScope(x, r.plan.Options.Steps), &LikeWork{}
	var times list.Tally[workName, []float64]
	for p := range s.pieces() {
		row := times.Row(p.workName, nil)
		if *row == nil {
			*row = make([]float64, len(s.steps))
		}
		(*row)[p.step] += float64(p.time)
	}
	calls := map[index.StepID]int{}
	_, firsts := comm.SummariseWithEvents(x)
	for _, first := range firsts {
		calls[first.Step]++
	}
	for _, name := range times.Keys { // without the trace's text
		like.names = append(like.names, workName{name.onDevice, strings.Clone(name.name), strings.Clone(name.annotation)})
	}
	for i, id := range s.steps {
		sample := replay.Sample{Step: int32(x.Steps[id].Number), Times: stats.Of(times.Rows, func(row []float64) float64 { return row[i] })}
		like.steps, like.calls = append(like.steps, sample), append(like.calls, calls[id])
	}
	return like
}

// align gives traces the same names, in the same order.
func align(traces []*LikeWork) {
	var all list.Tally[workName, struct{}]
	for _, t := range traces {
		for _, name := range t.names {
			all.Position(name, struct{}{})
		}
	}
	for _, t := range traces {
		for i, step := range t.steps {
			t.steps[i].Times = make([]float64, len(all.Keys))
			for at, name := range t.names {
				t.steps[i].Times[all.Position(name, struct{}{})] = step.Times[at]
			}
		}
		t.names = all.Keys
	}
}

// shareOut gives each step of some aligned traces the mean of those that are like it.
func shareOut(traces []*LikeWork) {
	like := map[int][]replay.Sample{}
	for _, t := range traces {
		for i, step := range t.steps {
			like[t.calls[i]] = append(like[t.calls[i]], step)
		}
	}
	for _, steps := range like {
		for at := range steps[0].Times {
			mean := stats.Mean(stats.Of(steps, func(s replay.Sample) float64 { return s.Times[at] }))
			for _, step := range steps {
				step.Times[at] = mean
			}
		}
	}
}

// evenOut changes the times of like work as the scenario says. They are by rank.
func (r *Result) evenOut(work map[int][]*LikeWork) {
	s := r.scenario
	for _, peers := range r.matched.Peers() {
		var all, sharing []*LikeWork
		for _, rank := range peers {
			all = append(all, work[rank]...)
		}
		align(all)
		stepsOf := func(rank int) (steps []replay.Sample) {
			for _, t := range work[rank] {
				steps = append(steps, t.steps...)
			}
			return steps
		}
		var usual, slow [][]replay.Sample
		for _, rank := range peers {
			if slices.Contains(s.LikePeers, rank) {
				slow = append(slow, stepsOf(rank))
			} else {
				usual = append(usual, stepsOf(rank))
			}
		}
		norm := replay.NewNorm(usual)
		for _, steps := range slow {
			norm.Apply(steps)
		}
		for _, rank := range peers {
			if slices.Contains(s.Levelled, rank) {
				sharing = append(sharing, work[rank]...)
			} else if s.EvenRanks {
				shareOut(work[rank])
			}
		}
		shareOut(sharing)
	}
	if !s.EvenStages {
		return
	}
	stages := r.Job.Stages()
	mean := stats.Mean(stats.Of(stages, func(s replay.Stage) int64 { return s.Busy }))
	for _, stage := range stages {
		for _, rank := range stage.Ranks {
			for _, t := range work[rank] {
				t.scale(float64(mean) / float64(max(1, stage.Busy)))
			}
		}
	}
}

func (w *LikeWork) scale(factor float64) {
	for _, step := range w.steps {
		for at := range step.Times {
			step.Times[at] *= factor
		}
	}
}

// changeTo returns the change that gives a trace's work these times. Work that a step
// lacks, such as its share of another's pause, is added to its first piece.
func (w *LikeWork) changeTo(s *scope) (change replay.Change) {
	positions := map[workName]int{}
	for at, name := range w.names {
		positions[name] = at
	}
	recorded := make([][]float64, len(w.steps))
	for i := range recorded {
		recorded[i] = make([]float64, len(w.names))
	}
	for p := range s.pieces() {
		recorded[p.step][positions[p.workName]] += float64(p.time)
	}
	type side struct {
		step     int
		onDevice bool
	}
	lacking := map[side]float64{}
	for i, step := range w.steps {
		for at, name := range w.names {
			if recorded[i][at] == 0 {
				lacking[side{i, name.onDevice}] += step.Times[at]
			}
		}
	}
	for p := range s.pieces() {
		at, where := positions[p.workName], side{p.step, p.onDevice}
		factor := w.steps[p.step].Times[at]/recorded[p.step][at] + lacking[where]/float64(p.time)
		delete(lacking, where)
		switch {
		case factor == 1:
		case p.onDevice:
			change.ScaleWork(p.work, factor)
		default:
			change.ScaleHost(s.x.MainThread, p.span, factor)
		}
	}
	return change
}
