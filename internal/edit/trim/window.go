package trim

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A window is ascending, disjoint intervals. The nil window is all of time.
type window interval.Set

// touches reports whether any of start to end lies in the window. An instant
// has start equal to end.
func (w window) touches(start, end int64) bool {
	if w == nil {
		return true
	}
	i := sort.Search(len(w), func(i int) bool { return w[i].End > start })
	return i < len(w) && (end > w[i].Start || start >= w[i].Start)
}

// Steps is what trimming by step must know of a trace. It is small, and keeps no
// hold on the trace.
type Steps struct {
	index.Trim // of a copy with all the steps
	// launchTimes has the work that is joined to its launch otherwise than by correlation.
	launchTimes map[workKey]int64
}

type workKey struct {
	lane  event.Lane
	start int64
}

// StepsOf returns the steps that every analysis finds in a trace.
func StepsOf(x *index.Index) *Steps {
	s := &Steps{Trim: x.Record(), launchTimes: map[workKey]int64{}}
	for id, w := range x.Work {
		if w.Launch == index.NoNode {
			continue
		}
		// An Ascend trace has its correlation ids only once it is loaded.
		if e := x.WorkEvent(index.WorkID(id)); x.Trace.Meta().IsAscend || correlationOf(e) == 0 || correlationOf(e) != correlationOf(x.Event(w.Launch)) {
			s.launchTimes[workKey{e.Lane(), e.Start()}] = w.Call.Start
		}
	}
	return s
}

// Numbers returns the steps' numbers, ascending.
func (s *Steps) Numbers() (numbers []int) {
	for _, step := range s.Steps {
		numbers = append(numbers, step.Number)
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// Phases returns the steps' numbers by phase.
func (s *Steps) Phases() (phases index.PhaseSteps) {
	for _, step := range s.Steps {
		phases.Add(step.Batch().Phase, step.Number)
	}
	return phases
}

// CheckSteps returns an error unless all the wanted steps are present. Both ascend.
func CheckSteps(wanted, present []int) error {
	missing := slices.DeleteFunc(slices.Clone(wanted), func(n int) bool { return contains(present, n) })
	switch {
	case len(missing) == 0:
		return nil
	case len(present) == 0:
		return errors.New("no steps were found: name the slices that are steps with --step-marker REGEX, or remove --step")
	}
	return (&index.StepCount{Present: present}).Lacks(missing)
}

// chooseSteps keeps the wanted steps.
func (t *trimmer) chooseSteps(all *Steps) {
	isWanted := func(s index.KeptStep) bool { return contains(t.cut.Steps, s.Number) }
	t.record, t.launchTimes = all.Keeping(isWanted), all.launchTimes
	var launching, running []interval.Interval
	for i, s := range all.Steps {
		if !isWanted(s) {
			continue
		}
		host := s.Host.Interval()
		if i == len(all.Steps)-1 || all.Steps[i+1].Host[0] > host.End {
			host.End++ // with no step to take it, that instant is this one's too
		}
		launching, running = append(launching, host), append(running, s.Window.Interval())
	}
	// These are never nil, which would be all of time.
	t.steps, t.stepsOnDevice = append(window{}, interval.Union(launching)...), append(window{}, interval.Union(running)...)
}

// chooseTimes keeps the time from From to To, and the steps that have a part in it.
func (t *trimmer) chooseTimes(meta *event.Meta) error {
	if length := meta.End - meta.Start; t.cut.From > length {
		return fmt.Errorf("--from %s is past the end: it counts from the first slice, and the trace lasts %s",
			table.FormatDuration(t.cut.From), table.FormatDuration(length))
	}
	var from, to int64
	if t.cut.From > 0 {
		from = meta.Start + t.cut.From
	}
	if t.cut.To > 0 && t.cut.To <= meta.End-meta.Start {
		to = meta.Start + t.cut.To
	}
	chosen := interval.Interval{Start: cmp.Or(from, math.MinInt64), End: cmp.Or(to, math.MaxInt64)}
	t.times = window{chosen}
	if len(t.steps) > 0 && !t.steps.touches(chosen.Start, chosen.End) {
		return fmt.Errorf("--from and --to miss the chosen steps, which start %s after the first slice", table.FormatDuration(t.steps[0].Start-meta.Start))
	}
	t.record = t.record.Within(from, to).Keeping(func(s index.KeptStep) bool { return t.times.touches(s.Host[0], s.Window[1]) })
	return nil
}

func contains(sorted []int, n int) bool {
	_, found := slices.BinarySearch(sorted, n)
	return found
}
