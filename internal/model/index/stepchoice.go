package index

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A StepChoice is the part of a trace that --step and --phase ask for.
type StepChoice struct {
	chosen []bool // by StepID; nil for everything, work of no step included
	StepCount
}

// A StepCount says which steps a summary covers. It is plain data.
type StepCount struct {
	Wanted, Present []int              // step numbers, ascending
	Phases          []event.BatchPhase // that are wanted
	Covered         int
}

// IsAll reports whether the whole trace is wanted, work of no step included.
func (c *StepCount) IsAll() bool { return len(c.Wanted)+len(c.Phases) == 0 }

// ChooseSteps picks steps by their ascending numbers, and by Options.Phases.
// With neither, it picks the whole trace.
func (x *Index) ChooseSteps(numbers []int) StepChoice {
	c := StepChoice{StepCount: StepCount{Wanted: numbers, Phases: x.options.Phases, Present: Derived(x, findStepNumbers)}}
	for i := range x.Steps {
		step := &x.Steps[i]
		_, wanted := slices.BinarySearch(numbers, step.Number)
		wanted = (wanted || len(numbers) == 0) && (len(x.options.Phases) == 0 || slices.Contains(x.options.Phases, step.Batch.Phase))
		if !c.IsAll() {
			c.chosen = append(c.chosen, wanted)
		}
		if wanted {
			c.Covered++
		}
	}
	return c
}

// stepNumbers ascend. They have no spare capacity, so that those who share them may append.
type stepNumbers []int

func findStepNumbers(x *Index) stepNumbers {
	numbers := make([]int, 0, len(x.Steps))
	for i := range x.Steps {
		for n := range max(1, x.Steps[i].Cycle.Joined) {
			numbers = append(numbers, x.Steps[i].Number+n)
		}
	}
	slices.Sort(numbers)
	return slices.Clip(slices.Compact(numbers))
}

// Has reports whether what belongs to a step, or to NoStep, was chosen.
func (c *StepChoice) Has(step StepID) bool {
	return c.chosen == nil || step != NoStep && c.chosen[step]
}

// Chosen returns those of a trace's steps that were chosen.
func (c *StepChoice) Chosen(steps []Step) (chosen []Step) {
	chosen = slices.Grow(chosen, c.Covered)
	for id, step := range steps {
		if c.Has(StepID(id)) {
			chosen = append(chosen, step)
		}
	}
	return chosen
}

// Add takes in the steps of another trace.
func (c *StepCount) Add(other StepCount) {
	c.Wanted, c.Phases, c.Covered = other.Wanted, other.Phases, c.Covered+other.Covered
	// Other ranks repeat the numbers, and a rank's further cycles continue them.
	known := len(c.Present)
	if known == 0 {
		c.Present = append(c.Present, other.Present...)
		return
	}
	for _, number := range other.Present {
		if _, found := slices.BinarySearch(c.Present[:known], number); !found {
			c.Present = append(c.Present, number)
		}
	}
	if known > 0 && known < len(c.Present) && c.Present[known] < c.Present[known-1] {
		list.SortRuns(c.Present, func(a, b *int) int { return cmp.Compare(*a, *b) })
	}
}

// Check fails if no wanted step is present, and warns if only some are.
func (c *StepCount) Check(r *table.Report) error {
	missing := slices.DeleteFunc(slices.Clone(c.Wanted), func(n int) bool {
		_, found := slices.BinarySearch(c.Present, n)
		return found
	})
	if len(missing) == 0 {
		return nil
	}
	err := c.Lacks(missing)
	if len(missing) == len(c.Wanted) {
		return err
	}
	r.Warnf("missing_steps", "%v", err)
	return nil
}

// Lacks words the absence of some steps.
func (c *StepCount) Lacks(missing []int) error {
	hint := "run without --step to see the steps"
	if len(c.Present) > 0 {
		hint = "the steps are " + table.FormatNumbers(c.Present)
	}
	return fmt.Errorf("there is no step %s; %s", table.FormatNumbers(missing), hint)
}

// Scope describes what totals cover, as in "steps 3-5, summed over 8 ranks".
func (c *StepCount) Scope(ranks int) string {
	scope := "the whole trace"
	if len(c.Phases) > 0 {
		scope = "the " + joinPhases(c.Phases, " and ") + " steps"
	}
	switch {
	case len(c.Phases) > 0 && len(c.Wanted) > 0:
		scope += " among " + table.FormatNumbers(c.Wanted)
	case len(c.Wanted) == 1:
		scope = "step " + table.FormatNumbers(c.Wanted)
	case len(c.Wanted) > 1:
		scope = "steps " + table.FormatNumbers(c.Wanted)
	case c.Covered > ranks && c.Covered%max(ranks, 1) == 0:
		// The traces of a rank can repeat step numbers, so Present would count too few.
		scope += " (" + table.Plural(c.Covered/max(ranks, 1), "step") + ")"
	case c.Covered > ranks:
		scope += " (" + table.Plural(c.Covered, "step") + " in all)"
	}
	if ranks > 1 {
		scope += ", summed over " + table.Plural(ranks, "rank")
	}
	return scope
}
