package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis"
	"github.com/kinetrace/kinetrace/internal/analysis/diff"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Diff says what changed from the run at Base to the one that Input names. The
// options of Input apply to both.
type Diff struct {
	Input
	Base string `json:"base"`
	// FailAbove, if set, is the percentage by which a step may get longer.
	FailAbove *float64 `json:"fail_above,omitempty"`
}

func (r *Diff) run(ctx context.Context, s *Session) (*table.Report, error) {
	if r.Base == "-" && slices.Contains(r.Paths, "-") {
		return nil, Usagef("only one of BASE and NEW can be standard input")
	}
	before, err := readRun(ctx, s, "base", r.At(r.Base))
	if err != nil {
		return nil, err
	}
	after, err := readRun(ctx, s, "new", r.Input)
	if err != nil {
		return nil, err
	}
	options := diff.Options{Steps: r.Steps, FailAbove: r.FailAbove}
	result, err := diff.Compare(before.Traces, after.Traces)
	if err != nil {
		return nil, err
	}
	report := diff.Report(result, options)
	if graphs := before.Graphs; len(graphs)+len(after.Graphs) > 0 {
		graphs.Add(after.Graphs)
		graphs.AddTo(report)
		report.Headlines[len(report.Headlines)-1] = "In the two runs together, " + report.Headlines[len(report.Headlines)-1]
		report.Table(index.GraphMatchTable).Hidden = true
	}
	report.Warnings = slices.Concat(before.Warnings, after.Warnings, report.Warnings)
	return report, nil
}

// At returns the input with the same options for another run.
func (in Input) At(path string) Input {
	in.Paths = []string{path}
	return in
}

func readRun(ctx context.Context, s *Session, side string, input Input) (run *Summarised[diff.Summary], err error) {
	j, err := s.Open(ctx, input, OpenOptions{Omit: event.Unanalysed})
	if err == nil {
		defer j.Close()
		run, err = j.DiffSide(ctx, side)
	}
	if err != nil {
		return nil, fmt.Errorf("%s run: %w", side, err)
	}
	return run, nil
}

// DiffSide summarises the job as one side of a comparison, which its warnings name.
func (j *Job) DiffSide(ctx context.Context, side string) (*Summarised[diff.Summary], error) {
	run, err := Summarise(ctx, j, Analysis[diff.Summary]{
		Summarise: func(x *index.Index) diff.Summary { return diff.Summarise(x, j.input.Steps) },
	})
	if err != nil {
		return nil, err
	}
	own := analysis.Warnings(run.Traces, func(s diff.Summary) []table.Warning { return s.Warnings })
	run.Warnings = prefixed(side+" run: ", slices.Concat(run.Warnings, own))
	return run, nil
}
