package roofline

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// Merged is the roofline of a job: the sum of its traces, most important rows first.
type Merged struct {
	OnCPU, OnlyLaunches, WholeTrace, CutShort bool
	MissingWork                               string // as in Summary
	Traces, LeftOut                           int    // LeftOut have no device work, while others do

	// ShapesOff is set if some trace was recorded without record_shapes.
	ShapesOff bool

	Shapes     []Shape
	Unmodelled []Unmodelled
	Fused      []Fused
	Steps      []RankStep
	Chosen     index.StepCount
	// Top is how many shapes text will show, as in table.Table. Only their marks are explained.
	Top int

	// Modelled is part of Compute, which leaves out Communication and Transfers.
	Modelled, Compute, Communication, Transfers int64
}

// A RankStep is a step of one rank.
type RankStep struct {
	Rank int
	Step
}

// Merge adds up a job's summaries.
func Merge(traces []pertrace.Result[Summary]) *Merged {
	m := &Merged{OnCPU: !slices.ContainsFunc(traces, func(t pertrace.Result[Summary]) bool { return !t.Value.OnCPU })}
	var shapes list.Tally[Model, Shape]
	var unmodelled list.Tally[Unmodelled, Unmodelled]
	var fused list.Tally[Fused, Fused]
	for _, t := range traces {
		s := &t.Value
		m.Chosen.Add(s.Chosen)
		if s.OnCPU != m.OnCPU {
			m.LeftOut++
			continue
		}
		m.Traces++
		m.ShapesOff = m.ShapesOff || !s.RecordsShapes
		m.CutShort, m.OnlyLaunches = m.CutShort || s.CutShort, m.OnlyLaunches || s.OnlyLaunches
		m.MissingWork, m.WholeTrace = cmp.Or(m.MissingWork, s.MissingWork), m.WholeTrace || s.WholeTrace
		m.Communication, m.Transfers = m.Communication+s.Communication, m.Transfers+s.Transfers
		for i := range s.Shapes {
			shape := &s.Shapes[i]
			shapes.Row(shape.Model, Shape{Model: shape.Model, Kernel: shape.Kernel}).add(shape)
			m.Modelled += shape.Time
		}
		for _, u := range s.Unmodelled {
			key := Unmodelled{Name: u.Name, Gap: u.Gap, Missing: u.Missing}
			row := unmodelled.Row(key, key)
			row.Events, row.Time = row.Events+u.Events, row.Time+u.Time
			m.Compute += u.Time
		}
		for _, f := range s.Fused {
			key := Fused{Name: f.Name, File: f.File}
			row := fused.Row(key, key)
			row.Calls, row.Time = row.Calls+f.Calls, row.Time+f.Time
		}
		for _, step := range s.Steps {
			m.Steps = append(m.Steps, RankStep{t.Rank, step})
		}
	}
	m.Compute += m.Modelled
	m.Shapes, m.Unmodelled, m.Fused = shapes.Rows, unmodelled.Rows, fused.Rows
	slices.SortStableFunc(m.Shapes, compareShapes)
	slices.SortStableFunc(m.Unmodelled, func(a, b Unmodelled) int { return cmp.Compare(b.Time, a.Time) })
	slices.SortStableFunc(m.Fused, func(a, b Fused) int { return cmp.Compare(b.Time, a.Time) })
	return m
}

// WholeSteps returns the sum of the steps that are not partial, and their number.
func (m *Merged) WholeSteps() (sum Step, n int) {
	for _, s := range m.Steps {
		if !s.Partial {
			sum.Window, sum.FLOPs, sum.AtPeak = sum.Window+s.Window, sum.FLOPs+s.FLOPs, sum.AtPeak+s.AtPeak
			sum.Counted, sum.Missed, sum.Unclassed = sum.Counted+s.Counted, sum.Missed+s.Missed, sum.Unclassed+s.Unclassed
			sum.Compute, sum.Rated, sum.AtRoof = sum.Compute+s.Compute, sum.Rated+s.Rated, sum.AtRoof+s.AtRoof
			sum.Unrated = sum.Unrated || s.Unrated
			n++
		}
	}
	return sum, n
}

// Utilisation is the share of the step that its matrix FLOPs would fill at peak rates.
// It is a lower bound if some matrix kernels have no model, and unknown if most have none.
func (s Step) Utilisation() (fraction float64, known bool) {
	if s.Unrated || s.FLOPs == 0 || s.Window <= 0 || s.Missed > s.Counted {
		return 0, false
	}
	return s.AtPeak / float64(s.Window), true
}
