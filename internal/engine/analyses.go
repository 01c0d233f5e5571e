package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/analysis/collectives"
	"github.com/kinetrace/kinetrace/internal/analysis/kernels"
	"github.com/kinetrace/kinetrace/internal/analysis/memory"
	"github.com/kinetrace/kinetrace/internal/analysis/ops"
	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/analysis/stragglers"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// Summary says why the step is slow.
type Summary struct {
	Input
	Peaks
	Workload
}

func (r *Summary) run(ctx context.Context, s *Session) (*table.Report, error) {
	options, err := s.DiagnosisOptions(r.Input, r.Peaks)
	if err != nil {
		return nil, err
	}
	if options.Workload, err = r.Checked(); err != nil {
		return nil, err
	}
	j, err := s.Open(ctx, r.Input, OpenOptions{Omit: event.Unanalysed})
	if err != nil {
		return nil, err
	}
	defer j.Close()
	return diagnose(ctx, j, options)
}

func diagnose(ctx context.Context, j *Job, options diagnosis.Options) (*table.Report, error) {
	options.IsOneTrace, options.VerdictOnly = len(j.Files()) == 1, true
	summarised, err := Summarise(ctx, j, Analysis[diagnosis.Summary]{
		Summarise: func(x *index.Index) diagnosis.Summary { return diagnosis.Summarise(x, options) },
		Stored:    func(s *Summaries) diagnosis.Summary { return s.Diagnosis },
	})
	if err != nil {
		return nil, err
	}
	options.Steps = summarised.Steps
	result, err := diagnosis.Diagnose(summarised.Traces, options)
	if err != nil {
		return nil, err
	}
	return summarised.warn(result.Report()), nil
}

// Breakdown splits the time of each device and step.
type Breakdown struct{ Input }

func (r *Breakdown) run(ctx context.Context, s *Session) (*table.Report, error) {
	options := breakdown.Options{Steps: r.Steps}
	return analyse(ctx, s, r.Input, Analysis[breakdown.Summary]{
		Summarise: func(x *index.Index) breakdown.Summary {
			summary := breakdown.Summarise(x, options)
			summary.Units = breakdown.MeasureUnits(x, options)
			return summary
		},
		Stored: func(s *Summaries) breakdown.Summary { return s.Diagnosis.Breakdown },
	}, func(all *Summarised[breakdown.Summary]) (*table.Report, error) {
		return breakdown.Report(all.Traces, breakdown.Options{Steps: all.Steps})
	})
}

// Kernels sums kernels by name and by class.
type Kernels struct{ Input }

func (r *Kernels) run(ctx context.Context, s *Session) (*table.Report, error) {
	return analyse(ctx, s, r.Input, Analysis[kernels.Summary]{
		Summarise: func(x *index.Index) kernels.Summary { return kernels.Summarise(x, r.Steps) },
		Stored:    func(s *Summaries) kernels.Summary { return s.Kernels },
	}, func(all *Summarised[kernels.Summary]) (*table.Report, error) {
		return kernels.Report(kernels.Merge(all.Traces))
	})
}

// Ops charges time to the host code that launched it.
type Ops struct {
	Input
	By string `json:"by,omitempty"` // one of ops.Views; "" means by name
}

func (r *Ops) run(ctx context.Context, s *Session) (*table.Report, error) {
	view := cmp.Or(ops.View(r.By), ops.ByName)
	if views := ops.Views(); !slices.Contains(views, string(view)) {
		return nil, Usagef("--by is %q: give one of %s", r.By, strings.Join(views, ", "))
	}
	return analyse(ctx, s, r.Input, Analysis[ops.Summary]{
		Summarise: func(x *index.Index) ops.Summary { return ops.Summarise(x, view, r.Steps) },
		Stored:    func(s *Summaries) ops.Summary { return s.Ops[view] },
	}, func(all *Summarised[ops.Summary]) (*table.Report, error) {
		return ops.Report(ops.Merge(all.Traces))
	})
}

// Roofline compares ops with the GPU's peaks.
type Roofline struct {
	Input
	Peaks
	// Top is how many rows will be shown: 0 for the default, or table.All.
	Top int `json:"top,omitempty"`
}

func (r *Roofline) run(ctx context.Context, s *Session) (*table.Report, error) {
	overrides, err := s.overrides(r.Peaks)
	if err != nil {
		return nil, err
	}
	options := roofline.Options{Steps: r.Steps, Overrides: overrides}
	return analyse(ctx, s, r.Input, Analysis[roofline.Summary]{
		Summarise: func(x *index.Index) roofline.Summary { return roofline.Summarise(x, options) },
		Stored:    func(s *Summaries) roofline.Summary { return s.Roofline },
	}, func(all *Summarised[roofline.Summary]) (*table.Report, error) {
		merged := roofline.Merge(all.Traces)
		merged.Top = cmp.Or(r.Top, merged.Top)
		report := merged.Report()
		return report, merged.Chosen.Check(report)
	})
}

// Memory follows PyTorch's allocator.
type Memory struct{ Input }

func (r *Memory) run(ctx context.Context, s *Session) (*table.Report, error) {
	summarised, err := summariseInput(ctx, s, r.Input, OpenOptions{Omit: event.Unanalysed}, Analysis[memory.Summary]{
		Summarise: func(x *index.Index) memory.Summary { return memory.Summarise(x, memory.Options{Steps: r.Steps}) },
		Stored:    func(s *Summaries) memory.Summary { return s.Memory },
	})
	if err != nil {
		return nil, err
	}
	merged := memory.Merge(summarised.Traces)
	report := merged.Report()
	if err := merged.Chosen.Check(report); err != nil {
		return nil, err
	}
	return summarised.warn(report), nil
}

// Stragglers finds the ranks that the job waits for.
type Stragglers struct{ Input }

func (r *Stragglers) run(ctx context.Context, s *Session) (*table.Report, error) {
	type summary struct {
		ranks  stragglers.Summary
		replay replay.Summary
	}
	return analyse(ctx, s, r.Input, Analysis[summary]{
		Summarise: func(x *index.Index) (s summary) {
			depgraph.Of(x) // on all cores, before both wait for it
			x.Trace.Together(func() { s.ranks = stragglers.Summarise(x) }, func() { s.replay = replay.Build(x, r.Steps).Contract(nil) })
			return s
		},
		Stored: func(s *Summaries) summary { return summary{s.Diagnosis.Stragglers, s.Diagnosis.Replay} },
	}, func(all *Summarised[summary]) (*table.Report, error) {
		matched := comm.Match(pertrace.Select(all.Traces, func(s *summary) comm.Summary { return s.ranks.Comm }))
		replayed := replay.NewJob(pertrace.Select(all.Traces, func(s *summary) replay.Summary { return s.replay }), matched)
		result, err := stragglers.Analyse(pertrace.Select(all.Traces, func(s *summary) stragglers.Summary { return s.ranks }), matched, replayed, all.Steps)
		if err != nil {
			return nil, err
		}
		return result.Report(), nil
	})
}

// Collectives matches collectives across ranks.
type Collectives struct{ Input }

func (r *Collectives) run(ctx context.Context, s *Session) (*table.Report, error) {
	type summary struct {
		calls comm.Summary
		costs collectives.Summary
	}
	return analyse(ctx, s, r.Input, Analysis[summary]{
		Summarise: func(x *index.Index) summary { return summary{comm.Summarise(x), collectives.Summarise(x, r.Steps)} },
		Stored:    func(s *Summaries) summary { return summary{s.Diagnosis.Collectives, s.Collectives} },
	}, func(all *Summarised[summary]) (*table.Report, error) {
		matched := comm.Match(pertrace.Select(all.Traces, func(s *summary) comm.Summary { return s.calls }))
		return collectives.Report(matched, pertrace.Select(all.Traces, func(s *summary) collectives.Summary { return s.costs }), all.Steps), nil
	})
}
