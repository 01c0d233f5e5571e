package engine

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/edit"
	"github.com/kinetrace/kinetrace/internal/edit/merge"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// Merge puts the ranks of a job on one timeline.
type Merge struct {
	Paths  []string `json:"paths"`
	Output string   `json:"output"` // a file, a folder, or "-"
	Ranks  Numbers  `json:"ranks,omitempty"`
	Steps  Numbers  `json:"steps,omitempty"`
	Phases Phases   `json:"phases,omitempty"`
	// StepMarker is a regular expression for the names of the host slices that are steps.
	StepMarker string `json:"step_marker,omitempty"`
	NoAlign    bool   `json:"no_align,omitempty"` // keep each rank's clock as it was recorded
}

// A mergeInput is what the first pass learns of a trace.
type mergeInput struct {
	outline *merge.Outline
	calls   comm.Summary
}

func (r *Merge) run(ctx context.Context, s *Session) (*table.Report, error) {
	if r.Output == "" {
		return nil, errNoOutput
	}
	j, err := s.findFiles(ctx, r.Paths, job.Options{Reread: true})
	if err != nil {
		return nil, err
	}
	defer j.Close()
	// The result of an earlier run, found in a folder, is no input.
	protected := slices.DeleteFunc(slices.Clone(j.Inputs()), func(file source.File) bool { return !file.Named && isMerged(file) })
	outs, err := s.planOutputs(outputSpec{path: r.Output, args: r.Paths, traces: j.Files(), protected: protected, joined: "merged.json.gz"})
	if err != nil {
		return nil, err
	}
	defer outs.close()
	traces, warnings, err := r.read(ctx, j)
	if err != nil {
		return nil, err
	}
	plan, err := merge.Plan(traces, r.Steps, r.Phases)
	if err != nil {
		return nil, err
	}
	path, err := outs.write(ctx, traces[0].File, s.Cores, nil, func(out io.Writer) error {
		return plan.Write(ctx, out, event.ReadOptions{Jobs: s.Cores}, s.Progress)
	})
	if err != nil {
		return nil, err
	}
	report := plan.Report(path, !r.NoAlign)
	report.Warnings = append(warnings, report.Warnings...)
	return report, nil
}

// read returns the traces of the chosen ranks. The clocks come from all
// ranks, as two may be linked only through a third.
func (r *Merge) read(ctx context.Context, j *job.Job) (traces []merge.Trace, warnings []table.Warning, err error) {
	marker, err := parseStepMarker(r.StepMarker)
	if err != nil {
		return nil, nil, err
	}
	needsClocks := !r.NoAlign && len(j.Files()) > 1 && len(r.Ranks) != 1
	result, err := job.Read(ctx, j, func(ctx context.Context, file source.File, options event.ReadOptions) (mergeInput, *event.Meta, error) {
		return readMergeInput(ctx, file, options, mergeNeeds{needsClocks, len(r.Steps)+len(r.Phases) > 0 || marker != nil, marker})
	})
	if err != nil {
		return nil, nil, err
	}
	calls := pertrace.Select(result.Traces(), func(in *mergeInput) comm.Summary { return in.calls })
	if err := result.Select(r.Ranks); err != nil {
		return nil, nil, err
	}
	for _, rank := range result.Ranks {
		for _, t := range rank.Cycles {
			if err := edit.RefuseUnread(t.Meta); err != nil {
				return nil, nil, err
			}
			traces = append(traces, merge.Trace{Rank: t.Rank, File: t.File, Meta: t.Meta, Outline: t.Value.outline})
		}
	}
	warnings = result.RankWarnings()
	if needsClocks && len(result.Ranks) > 1 {
		matched := comm.Match(calls)
		merge.Align(traces, matched.Clocks)
		for _, doubt := range matched.Warnings() {
			if !slices.ContainsFunc(warnings, func(w table.Warning) bool { return w.Code == doubt.Code }) {
				warnings = append(warnings, doubt)
			}
		}
	}
	return traces, warnings, nil
}

// mergeNeeds says what the first pass must learn beyond a trace's outline.
type mergeNeeds struct {
	clocks, steps bool
	marker        *regexp.Regexp
}

// readMergeInput streams a trace if it can, and otherwise loads it.
func readMergeInput(ctx context.Context, file source.File, options event.ReadOptions, needs mergeNeeds) (input mergeInput, meta *event.Meta, err error) {
	errMerged := fmt.Errorf("%s: it is a merge of ranks already; pass it alone, or pass the ranks' own traces", file.Path)
	if isMerged(file) { // and perhaps too large to load
		return input, nil, errMerged
	}
	if !needs.clocks && !needs.steps {
		if input.outline, meta, err = merge.ReadOutline(ctx, file, options); err != nil {
			return input, nil, err
		}
	}
	// The steps that a trimmed copy records must be carried over.
	if meta == nil || meta.Trims > 0 {
		t, err := importer.Load(ctx, file, options)
		if err != nil {
			return input, nil, err
		}
		x := index.Build(t, index.Options{StepMarker: needs.marker, Microbatches: true})
		input.outline, meta = merge.OutlineOf(x), t.Meta()
		if needs.marker != nil && x.StepSource != index.FromMarker {
			return input, nil, fmt.Errorf("%s: no host slice matches --step-marker %q", file.Path, needs.marker)
		}
		if needs.clocks {
			input.calls = comm.Summarise(x)
		}
	}
	if meta.IsMerged() {
		return input, nil, errMerged
	}
	return input, meta, nil
}

func isMerged(file source.File) bool { return file.WrittenBy() == "merge" }
