package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

const (
	leastSteps   = 4
	outlierRatio = 1.5 // to the next longest step with the same batch
)

func medianTime(steps []*rankStep) int64 { return stats.Median(stats.Of(steps, (*rankStep).time)) }

// byNumber groups the ranks' steps, in ascending order of number.
func byNumber(steps []*rankStep) (groups [][]*rankStep) {
	steps, groups = slices.Clone(steps), make([][]*rankStep, 0, len(steps))
	list.SortRuns(steps, func(a, b **rankStep) int { return cmp.Compare((*a).Number, (*b).Number) })
	for first, end := 0, 0; first < len(steps); first = end {
		for end < len(steps) && steps[end].Number == steps[first].Number {
			end++
		}
		groups = append(groups, steps[first:end:end])
	}
	return groups
}

// findOutlier returns the position of the time that is far above all the others,
// and their median. It returns -1 if there is none.
func findOutlier(times []int64) (at int, usual int64) {
	if len(times) < leastSteps {
		return -1, 0
	}
	at = slices.Index(times, slices.Max(times))
	others := slices.Delete(slices.Clone(times), at, at+1)
	if float64(times[at]) <= outlierRatio*float64(slices.Max(others)) {
		return -1, 0
	}
	return at, stats.Median(others)
}

var outlierStep = rule{
	code: "outlier_step", minShare: noticeable, wholeStep: true,
	// The remedy shrinks everything in the step alike, until it takes the usual time
	// and whatever a specific cause such as compilation explains.
	trace: func(p *pass, f *fix, earlier []*fix) {
		var batches list.Tally[index.Likeness, []*index.Step]
		for _, s := range p.steps {
			steps := batches.Row(s.Likeness(), nil)
			*steps = list.Append(*steps, s)
		}
		firstLaunches := sync.OnceValue(p.firstLaunches)
		for _, steps := range batches.Rows {
			at, usual := findOutlier(p.timesOnceFilled(steps, firstLaunches))
			if at < 0 {
				continue
			}
			for _, cause := range earlier {
				if !cause.everyStep {
					usual += max(0, cause.removed.of(steps[at].Number)-stats.Median(stats.Of(steps, func(s *index.Step) int64 { return cause.removed.of(s.Number) })))
				}
			}
			p.shrink(f, p.StepAt(steps[at].Host.Start), usual)
		}
	},
	describe: func(j *job, r *result) Finding {
		number := slices.MaxFunc(r.removed, func(a, b StepTime) int { return cmp.Compare(a.Time, b.Time) }).Number
		own := slices.DeleteFunc(slices.Clone(j.steps), func(s *rankStep) bool { return s.Number != number })
		// The other ranks may only be waiting for the one that works longest.
		ownTime := func(s *rankStep) int64 { return s.time() - s.Classes.Sides()[depgraph.InCollectives] }
		slow := slices.MaxFunc(own, func(a, b *rankStep) int { return cmp.Compare(ownTime(a), ownTime(b)) })
		return j.finding(fmt.Sprintf("Step %d is much slower than the others", slow.Number), j.quoteSteps(slow),
			"Look for work that only this step does, such as warm-up, logging or checkpointing. If it is rarer in a real run, the saving is smaller.",
		).also(j, table.Suggestion{Command: "critical-path", Ranks: j.onRank(slow.rank), Steps: []int{slow.Number}})
	},
}

// timesOnceFilled returns the steps' times, less what the first spends filling an empty
// queue: the time to its first launch that later steps take too, but hide.
func (p *pass) timesOnceFilled(steps []*index.Step, firstLaunches func() []int64) []int64 {
	times := stats.Of(steps, func(s *index.Step) int64 { return s.Window.Length() })
	if len(steps) < leastSteps || len(p.busy) == 0 || !steps[0].FollowsGap {
		return times
	}
	launches, near := firstLaunches(), 0
	idleAtFirst := func(s *index.Step) int64 {
		if busy := p.busy.Overlapping(s.Window); len(busy) > 0 {
			return max(0, busy[0].Start-s.Window.Start)
		}
		return 0
	}
	toLaunch := stats.Median(stats.Of(steps[1:], func(s *index.Step) int64 {
		return max(0, launches[p.StepNear(s.Host.Start, &near)]-s.Host.Start)
	}))
	times[0] -= max(0, min(idleAtFirst(steps[0]), toLaunch)-stats.Median(stats.Of(steps[1:], idleAtFirst)))
	return times
}

// firstLaunches returns the time of each step's first launch, or 0, by StepID.
func (p *pass) firstLaunches() []int64 {
	launches := make([]int64, len(p.Steps))
	for i := range p.Work {
		if w := &p.Work[i]; w.Step != index.NoStep && w.Launch != index.NoNode && (launches[w.Step] == 0 || w.Call.Start < launches[w.Step]) {
			launches[w.Step] = w.Call.Start
		}
	}
	return launches
}

// shrink scales a step's host time and work, so that it takes a given time.
func (p *pass) shrink(f *fix, id index.StepID, to int64) {
	step := &p.Steps[id]
	if to >= step.Window.Length() {
		return
	}
	factor := float64(to) / float64(step.Window.Length())
	f.removed.add(step.Number, step.Window.Length()-to)
	f.change.ScaleHost(p.MainThread, step.Host, factor)
	if f.factors == nil {
		f.factors = map[index.StepID]float64{}
	}
	f.factors[id] = factor
}

// shrinkWork completes the shrinking of steps.
func (p *pass) shrinkWork(f *fix) {
	if len(f.factors) == 0 {
		return
	}
	for i := range p.Work {
		if factor, shrunk := f.factors[p.Work[i].Step]; shrunk && p.Work[i].OnTimeline {
			f.change.ScaleWork(index.WorkID(i), factor)
		}
	}
}

var sideNames = [depgraph.SideCount]string{
	depgraph.OnDevice: "GPU work", depgraph.InCollectives: "communication", depgraph.OnHost: "host time", depgraph.InGaps: "launches and gaps",
}

// quoteSteps sets a slow step beside the median one of the same rank.
func (j *job) quoteSteps(slow *rankStep) evidence {
	e := evidence{
		text:    "It takes " + table.FormatDuration(slow.time()),
		command: table.Suggestion{Command: "critical-path", Ranks: j.onRank(slow.rank), Steps: []int{slow.Number}, Table: "windows"},
		rows:    []table.Match{{"rank": slow.rank, "step": slow.Number}},
	}
	if j.onRank(slow.rank) != nil {
		e.text += fmt.Sprint(" on rank ", slow.rank)
	}
	usual := stats.MedianItem(slices.DeleteFunc(slices.Clone(j.steps), func(s *rankStep) bool {
		return s.rank != slow.rank || s.Likeness() != slow.Likeness() || s.Number == slow.Number
	}), (*rankStep).time)
	if usual == nil {
		e.text += "."
		return e
	}
	grown, long, short := 0, slow.Classes.Sides(), usual.Classes.Sides()
	for side := range long {
		if long[side]-short[side] > long[grown]-short[grown] {
			grown = side
		}
	}
	e.text += fmt.Sprintf(", while a typical step (%d) takes %s. The largest increase is in %s, from %s to %s.",
		usual.Number, table.FormatDuration(usual.time()), sideNames[grown], table.FormatDuration(short[grown]), table.FormatDuration(long[grown]))
	e.command.Steps = []int{min(slow.Number, usual.Number), max(slow.Number, usual.Number)}
	e.rows = append(e.rows, table.Match{"rank": slow.rank, "step": usual.Number})
	return e
}
