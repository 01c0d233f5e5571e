package index

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
)

// PhaseSteps has the numbers of the steps of each phase. It is plain data.
type PhaseSteps map[event.BatchPhase][]int

// PhaseSteps returns the trace's steps by phase, or nil if they have none.
func (x *Index) PhaseSteps() (p PhaseSteps) {
	for _, s := range x.Steps {
		p.Add(s.Batch.Phase, s.Number)
	}
	return p
}

// Add notes steps of a phase, unless that is "".
func (p *PhaseSteps) Add(phase event.BatchPhase, numbers ...int) {
	if phase == "" {
		return
	}
	if *p == nil {
		*p = PhaseSteps{}
	}
	(*p)[phase] = append((*p)[phase], numbers...)
}

// Merge takes in the steps of another trace.
func (p *PhaseSteps) Merge(other PhaseSteps) {
	for phase, numbers := range other {
		p.Add(phase, numbers...)
	}
}

// Phases returns the phases in the order of their names.
func (p PhaseSteps) Phases() []event.BatchPhase { return slices.Sorted(maps.Keys(p)) }

// Numbers returns the ascending numbers of the steps that have one of the
// phases and, if any are wanted, one of the wanted numbers.
func (p PhaseSteps) Numbers(phases []event.BatchPhase, wanted []int) (numbers []int) {
	for _, phase := range phases {
		for _, n := range p[phase] {
			if _, found := slices.BinarySearch(wanted, n); found || len(wanted) == 0 {
				numbers = append(numbers, n)
			}
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// Check fails if Numbers would return none, and warns if only some of the phases are present.
func (p PhaseSteps) Check(phases []event.BatchPhase, wanted []int, r *table.Report) error {
	missing := slices.DeleteFunc(slices.Clone(phases), func(phase event.BatchPhase) bool { return p[phase] != nil })
	lacks := fmt.Errorf("there are no %s steps; the phases are %s", joinPhases(missing, " or "), joinPhases(p.Phases(), ", "))
	switch {
	case len(p) == 0:
		return fmt.Errorf("there are no %s steps: only an inference server or a diffusion pipeline has phases, so remove --phase", joinPhases(phases, " or "))
	case len(missing) == len(phases):
		return lacks
	case p.Numbers(phases, wanted) == nil:
		return fmt.Errorf("--step %s has no %s step; those are %s", table.JoinNumbers(wanted), joinPhases(phases, " or "), table.FormatNumbers(p.Numbers(phases, nil)))
	case len(missing) > 0:
		r.Warnf("missing_steps", "%v", lacks)
	}
	return nil
}

func joinPhases(phases []event.BatchPhase, separator string) string {
	names := make([]string, len(phases))
	for i, phase := range phases {
		names[i] = string(phase)
	}
	return strings.Join(names, separator)
}
