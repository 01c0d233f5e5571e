package diagnosis

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
)

// StepTimes add up time by step number. They are in order of that once settled.
// Times mostly come in that order, which makes this far quicker than a map.
type StepTimes []StepTime

// A StepTime is one of StepTimes.
type StepTime struct {
	Number int
	Time   int64
}

func (s *StepTimes) add(number int, time int64) {
	if last := len(*s) - 1; last >= 0 && (*s)[last].Number == number {
		(*s)[last].Time += time
	} else {
		*s = list.Append(*s, StepTime{number, time})
	}
}

func (s *StepTimes) settle() {
	all := *s
	list.SortRuns(all, func(a, b *StepTime) int { return cmp.Compare(a.Number, b.Number) })
	*s = all[:0]
	for _, step := range all {
		s.add(step.Number, step.Time)
	}
}

// of returns a step's time, once they are settled.
func (s StepTimes) of(number int) int64 {
	if at, found := slices.BinarySearchFunc(s, number, func(step StepTime, number int) int { return cmp.Compare(step.Number, number) }); found {
		return s[at].Time
	}
	return 0
}

func (s StepTimes) sum() (time int64) {
	for _, step := range s {
		time += step.Time
	}
	return time
}
