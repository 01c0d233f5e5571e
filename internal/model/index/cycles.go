package index

import (
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A loop that accumulates gradients often calls prof.step() after each microbatch. Those
// steps are unlike: only the last of a cycle reduces the gradients and runs the optimizer.
// So the steps of a cycle are joined into one, and every command compares like with like.

// A Cycle says how a step relates to a cycle of gradient accumulation. It is zero without any.
type Cycle struct {
	Joined int  // how many of the profiler's steps, from Step.Number on, the step is made of
	Apart  bool // the step is a single microbatch, and has not been joined
	// Updates is set for a step that ends its cycle.
	Updates bool
}

// Numbers returns the numbers with which --step chooses the step.
func (s *StepInfo) Numbers() []int {
	numbers := []int{s.Number}
	for n := 1; n < s.Cycle.Joined; n++ {
		numbers = append(numbers, s.Number+n)
	}
	return numbers
}

// ForSteps returns the index to use if only some step numbers are wanted. That is x, unless
// gradients accumulate: a cycle is then joined only if all of its numbers are wanted.
func (x *Index) ForSteps(numbers []int) *Index {
	options := x.options
	options.wanted = numbers
	return x.rebuiltIf(len(numbers) > 0, options)
}

// ByMicrobatch returns the index with the profiler's own steps, as Options.Microbatches gives it.
func (x *Index) ByMicrobatch() *Index {
	options := x.options
	options.Microbatches = true
	return x.rebuiltIf(!x.options.Microbatches, options)
}

func (x *Index) rebuiltIf(differs bool, options Options) *Index {
	if differs && slices.ContainsFunc(x.Steps, func(s Step) bool { return s.Cycle != Cycle{} }) {
		return x.withOptions(options)
	}
	return x
}

// A stepRun is the steps from one update to the next, as far as they were recorded.
type stepRun struct {
	first, end     int  // in Index.Steps
	opens, updates bool // it is known to begin its cycle, and to end it
}

func (r stepRun) size() int     { return r.end - r.first }
func (r stepRun) isWhole() bool { return r.opens && r.updates }

func (x *Index) joinCycles() {
	if x.options.Microbatches || x.StepSource != FromProfiler || len(x.Steps) < 2 {
		return
	}
	surveys := x.surveyUpdates()
	runs, length := x.findCycles(surveys)
	if runs == nil {
		return
	}
	// The update may have most of the ops, so their number cannot show that a microbatch was cut short.
	usual := stats.Median(stats.Of(surveys, func(s updateSurvey) int { return s.functions }))
	for _, r := range runs {
		for i := r.first; i < r.end; i++ {
			s := &x.Steps[i]
			s.Cycle = Cycle{Apart: true, Updates: surveys[i].updates}
			s.Partial = s.Partial && (s.LostWork || 2*surveys[i].functions < usual)
		}
	}
	switch {
	case length == 0:
		x.warn("incomplete_cycle", "only some steps run the optimizer, and the trace may not hold a full gradient accumulation cycle, "+
			"so the average mixes microbatches that do different work; record two cycles or more, or call prof.step() only after the optimizer")
	case !slices.ContainsFunc(runs, func(r stepRun) bool { return r.isWhole() && x.wantsAll(r) }):
		x.warn("incomplete_cycle", fmt.Sprintf("gradients accumulate over %d steps, and --step selects no full cycle, so its steps are single microbatches", length))
	default:
		x.join(runs)
		x.warn("accumulation_cycles", fmt.Sprintf("gradients accumulate over %d ProfilerSteps, so each such cycle counts as one step, numbered after its first ProfilerStep; "+
			"averages leave out incomplete cycles, and --step N shows one microbatch", length))
	}
}

func (x *Index) wantsAll(r stepRun) bool {
	return len(x.options.wanted) == 0 || !slices.ContainsFunc(x.Steps[r.first:r.end], func(s Step) bool {
		_, wanted := slices.BinarySearch(x.options.wanted, s.Number)
		return !wanted
	})
}

// findCycles returns the runs and the usual length of a cycle, which is 0 if none is whole.
// There are no runs unless gradients accumulate.
func (x *Index) findCycles(surveys []updateSurvey) (runs []stepRun, length int) {
	for i, survey := range surveys {
		if survey.functions == 0 {
			continue
		}
		last := len(runs) - 1
		follows := last >= 0 && runs[last].end == i && !x.Steps[i].FollowsGap
		if follows && !runs[last].updates {
			runs[last].end, runs[last].updates = i+1, survey.updates
			continue
		}
		opens := follows || !survey.updates && (x.Steps[i].Number == 0 || x.beginsGradients(i))
		runs = append(runs, stepRun{first: i, end: i + 1, opens: opens, updates: survey.updates})
	}
	var sizes []int
	for _, r := range runs {
		if r.isWhole() {
			sizes = append(sizes, r.size())
		}
	}
	length = stats.LowMedian(sizes)
	updates, accumulates := false, false
	for i := range runs {
		r := &runs[i]
		r.opens = r.opens || length > 0 && r.size() >= length
		updates, accumulates = updates || r.updates, accumulates || r.size() > 1
	}
	if length == 1 || !updates || !accumulates {
		return nil, 0
	}
	return runs, length
}

// join makes one step of each wanted run. What is not a whole cycle is partial.
func (x *Index) join(runs []stepRun) {
	var steps []Step
	ids := make([]StepID, len(x.Steps))
	for i, s := range x.Steps {
		if len(runs) > 0 && i == runs[0].end {
			runs = runs[1:]
		}
		switch {
		case len(runs) == 0 || i < runs[0].first:
			steps = append(steps, s)
		case !x.wantsAll(runs[0]):
			s.Partial = true
			steps = append(steps, s)
		case i == runs[0].first:
			s.Cycle, s.Partial = Cycle{Joined: runs[0].size(), Updates: runs[0].updates}, s.Partial || !runs[0].isWhole()
			steps = append(steps, s)
		default:
			cycle := &steps[len(steps)-1]
			cycle.Marked.End, cycle.Host.End, cycle.Window.End = s.Marked.End, s.Host.End, s.Window.End
			cycle.Partial, cycle.LostWork = cycle.Partial || s.Partial, cycle.LostWork || s.LostWork
		}
		ids[i] = StepID(len(steps) - 1)
	}
	x.Steps = steps
	for i := range x.Work {
		if w := &x.Work[i]; w.Step != NoStep {
			w.Step = ids[w.Step]
		}
	}
}

// An updateSurvey is what a step does for training.
type updateSurvey struct {
	functions    int // backward ones
	updates      bool
	lastFunction int64 // when it began
}

// surveyUpdates returns nil if every step runs the optimizer. In a trace without any, as
// under torch.compile, a step updates if its backward pass communicates.
func (x *Index) surveyUpdates() []updateSurvey {
	if !x.HasBackward() {
		return nil
	}
	surveys, hasOptimizer := make([]updateSurvey, len(x.Steps)), false
	var updates []int64
	for thread := range x.Threads {
		for id, end := x.Range(ThreadID(thread), Annotations); id < end; id++ {
			if !x.Is(id, event.OptimizerStep) {
				continue
			}
			if step := x.StepAt(x.Nodes[id].Start); step != NoStep {
				surveys[step].updates, hasOptimizer, updates = true, true, append(updates, x.Nodes[id].Start)
			}
		}
	}
	role, doubtful := byName(x, event.TrainingRoleOf), false
	for i := range surveys {
		if s := &surveys[i]; !s.updates {
			x.surveyStep(x.Steps[i], s, func(id NodeID) bool {
				if hasOptimizer { // GradScaler skips an update whose gradients overflow
					return role(id) == event.GradientUnscale
				}
				return x.InBackward(id) && x.Is(id, event.CollectiveOp)
			})
			doubtful = doubtful || !s.updates && s.functions > 0
		}
	}
	if !doubtful {
		return nil
	}
	for i := range surveys {
		if s := &surveys[i]; s.functions == 0 {
			x.surveyStep(x.Steps[i], s, func(NodeID) bool { return false })
		}
	}
	x.markDiscards(surveys, updates, role)
	return surveys
}

// markDiscards ends a cycle at each step whose gradients are reset without an update,
// as when a loop skips a batch whose loss is not finite. Nothing accumulates over that.
func (x *Index) markDiscards(surveys []updateSurvey, updates []int64, role func(NodeID) event.TrainingRole) {
	if len(updates) == 0 || x.MainThread == NoThread {
		return
	}
	slices.Sort(updates)
	for id, end := x.Range(x.MainThread, Annotations); id < end; id++ {
		if role(id) != event.GradientReset {
			continue
		}
		at := x.Nodes[id].Start
		step := x.StepAt(at)
		if step != NoStep && (surveys[step].functions == 0 || surveys[step].lastFunction > at) {
			step-- // it is ahead of this step's backward pass
		}
		if step < 0 || surveys[step].functions == 0 {
			continue
		}
		if next, _ := slices.BinarySearch(updates, surveys[step].lastFunction); next == len(updates) || updates[next] > at {
			surveys[step].updates = true
		}
	}
}

func (x *Index) surveyStep(step Step, s *updateSurvey, updates func(NodeID) bool) {
	for root := range x.loopOps(step.Host.Start, step.Host.End) {
		for id := root; id < x.Nodes[root].Next; id++ {
			if x.has(id, backwardRoot) {
				s.functions, s.lastFunction = s.functions+1, max(s.lastFunction, x.Nodes[id].Start)
			}
			if (id == root || s.functions > 0) && !s.updates {
				s.updates = updates(id)
			}
		}
	}
}

// beginsGradients reports whether a step stores new gradients, which the next one adds to.
func (x *Index) beginsGradients(i int) bool {
	return i+1 < len(x.Steps) && x.addsToGradients(x.Steps[i+1]) && !x.addsToGradients(x.Steps[i])
}

func (x *Index) addsToGradients(step Step) bool {
	for root := range x.loopOps(step.Host.Start, step.Host.End) {
		if event.TrainingRoleOf(x.Name(root)) != event.GradientStore {
			continue
		}
		for id := root; id < x.Nodes[root].Next; id++ {
			if event.AddsInPlace(x.Name(id)) {
				return true
			}
		}
		return false
	}
	return false
}
