package index

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
)

// StepInfo is what a summary keeps of a Step.
type StepInfo struct {
	Number      int
	Window      interval.Interval
	Batch       event.Batch
	Held        Held
	Cycle       Cycle
	EarlierWork int64
	Idle        int64
	Partial     bool
}

// Info returns what a summary keeps of the step.
func (s Step) Info() StepInfo {
	return StepInfo{Number: s.Number, Window: s.Window, Batch: s.Batch, Held: s.Held, Cycle: s.Cycle, EarlierWork: s.EarlierWork, Idle: s.Idle, Partial: s.Partial}
}

// A Likeness is the same for steps that should take the same time.
type Likeness struct {
	batch event.BatchSize
	cycle Cycle
}

// Likeness returns the step's.
func (s StepInfo) Likeness() Likeness { return Likeness{s.Batch.Size(), s.Cycle} }

// Note returns what is odd about a step, or "".
func (s StepInfo) Note() string {
	switch {
	case s.Partial:
		return "partial"
	case s.EarlierWork > 0:
		return "backlog"
	}
	return ""
}

// AveragedSteps returns the steps that an average should cover: the whole ones or,
// if there are none, the partial ones that have any time.
func AveragedSteps[T any](steps []T, info func(T) StepInfo) []T {
	isWhole := func(s T) bool { return !info(s).Partial }
	hasTime := func(s T) bool { return info(s).Window.Length() > 0 }
	for _, counts := range []func(T) bool{isWhole, hasTime} {
		if slices.ContainsFunc(steps, counts) {
			return slices.DeleteFunc(slices.Clone(steps), func(s T) bool { return !counts(s) })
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
	return AveragedSteps(chosen, func(id StepID) StepInfo { return x.Steps[id].Info() })
}
