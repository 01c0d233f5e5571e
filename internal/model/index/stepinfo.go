package index

import (
	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
)

// StepInfo is the part of a Step that means something without its index. Summaries
// share it, since a trace can have a step for each kernel.
type StepInfo struct {
	Number int // N of ProfilerStep#N; otherwise the position, from 0
	// Window runs from when the step before completed to when this one did, which
	// is the end of Host or of its work, whichever is later. Its length is the
	// step's time in every command.
	Window interval.Interval
	Batch  event.Batch // zero outside inference servers
	Held   Held        // by the prefill steps just before it
	Cycle  Cycle
	// EarlierWork is how long the step waited, before its window, for work that no
	// step of the trace accounts for. That time belongs to no step.
	EarlierWork int64
	// Idle is how long the gap before the step is, if it is taken for a server's wait for requests.
	Idle int64
	// Partial marks a first or last step that the recording cut short, such as the
	// stub that the last prof.step() opens, or one that lost work which others
	// have. Averages should leave it out.
	Partial bool
}

// A Likeness is the same for steps that should take the same time.
type Likeness struct {
	batch event.BatchSize
	cycle Cycle
}

// Likeness returns the step's.
func (s *StepInfo) Likeness() Likeness { return Likeness{s.Batch.Size(), s.Cycle} }

// Note returns what is odd about a step, or "".
func (s *StepInfo) Note() string {
	switch {
	case s.Partial:
		return "partial"
	case s.EarlierWork > 0:
		return "backlog"
	}
	return ""
}

// Info returns s. The types that embed a StepInfo can pass this method to AveragedSteps.
func (s *StepInfo) Info() *StepInfo { return s }

// AveragedSteps returns the steps that an average should cover: the whole ones or,
// if there are none, the partial ones that have any time. The result may be steps itself.
func AveragedSteps[T any](steps []T, info func(*T) *StepInfo) []T {
	isWhole := func(s *StepInfo) bool { return !s.Partial }
	hasTime := func(s *StepInfo) bool { return s.Window.Length() > 0 }
	for _, counts := range []func(*StepInfo) bool{isWhole, hasTime} {
		count := 0
		for i := range steps {
			if counts(info(&steps[i])) {
				count++
			}
		}
		if count == len(steps) {
			break
		}
		if count > 0 {
			covered := make([]T, 0, count)
			for i := range steps {
				if counts(info(&steps[i])) {
					covered = append(covered, steps[i])
				}
			}
			return covered
		}
	}
	return steps
}

// CoveredSteps returns the chosen steps that averages cover, in order.
func (x *Index) CoveredSteps(choice *StepChoice) []StepID {
	chosen := make([]StepID, 0, choice.Covered)
	for id := range StepID(len(x.Steps)) {
		if choice.Has(id) {
			chosen = append(chosen, id)
		}
	}
	return AveragedSteps(chosen, func(id *StepID) *StepInfo { return &x.Steps[*id].StepInfo })
}
