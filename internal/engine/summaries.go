package engine

import (
	"context"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/analysis/collectives"
	"github.com/kinetrace/kinetrace/internal/analysis/diff"
	"github.com/kinetrace/kinetrace/internal/analysis/health"
	"github.com/kinetrace/kinetrace/internal/analysis/kernels"
	"github.com/kinetrace/kinetrace/internal/analysis/memory"
	"github.com/kinetrace/kinetrace/internal/analysis/ops"
	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// Summaries holds what each analysis keeps of one trace. A shard stores them, so
// that any of those commands can be answered without the trace.
type Summaries struct {
	// Diagnosis includes the summaries for validate, breakdown, critical-path,
	// stragglers, and the calls that Collectives refers to.
	Diagnosis   diagnosis.Summary
	Collectives collectives.Summary
	Kernels     kernels.Summary
	Ops         map[ops.View]ops.Summary
	Roofline    roofline.Summary
	Memory      memory.Summary
	Diff        diff.Summary
}

// everyAnalysis makes all of a trace's Summaries. It leaves out Diff, which is
// large, unless withDiff is set.
func everyAnalysis(options diagnosis.Options, withDiff bool) Analysis[Summaries] {
	views := ops.Views()
	return Analysis[Summaries]{
		Summarise: func(x *index.Index) Summaries {
			s := Summaries{
				Diagnosis:   diagnosis.Summarise(x, options),
				Collectives: collectives.Summarise(x, options.Steps),
				Kernels:     kernels.Summarise(x, options.Steps),
				Ops:         map[ops.View]ops.Summary{},
				Roofline:    roofline.Summarise(x, roofline.Options{Steps: options.Steps, Overrides: options.Peaks}),
				Memory:      memory.Summarise(x, memory.Options{Steps: options.Steps}),
			}
			s.Diagnosis.Breakdown.Units = breakdown.MeasureUnits(x, breakdown.Options{Steps: options.Steps})
			for _, view := range views {
				s.Ops[ops.View(view)] = ops.Summarise(x, ops.View(view), options.Steps)
			}
			if withDiff {
				s.Diff = diff.Summarise(x, options.Steps)
			}
			return s
		},
		Stored: func(stored *Summaries) Summaries {
			s := *stored
			if !withDiff {
				s.Diff = diff.Summary{}
			}
			return s
		},
	}
}

// JobSummaries are all the Summaries of a job.
type JobSummaries struct {
	*Summarised[Summaries]
	Health  health.Job // of every file, whichever ranks are chosen
	Options diagnosis.Options
	// EveryRank is set if some ranks are chosen: any other may be the one that they wait for.
	EveryRank []pertrace.Result[Summaries]
}

// Summaries runs every analysis on each of the job's traces. The one for diff is
// left out unless withDiff is set.
func (j *Job) Summaries(ctx context.Context, options diagnosis.Options, withDiff bool) (*JobSummaries, error) {
	return j.summaries(ctx, options, everyAnalysis(options, withDiff))
}

// Diagnoses fills in only the Diagnosis of each trace's Summaries, in the time that summary takes.
func (j *Job) Diagnoses(ctx context.Context, options diagnosis.Options) (*JobSummaries, error) {
	return j.summaries(ctx, options, Analysis[Summaries]{
		Summarise: func(x *index.Index) Summaries { return Summaries{Diagnosis: diagnosis.Summarise(x, options)} },
	})
}

func (j *Job) summaries(ctx context.Context, options diagnosis.Options, a Analysis[Summaries]) (*JobSummaries, error) {
	result, err := summariseAll(ctx, j, a)
	if err != nil {
		return nil, err
	}
	checks := healthJob(result, func(s Indexed[Summaries]) health.Summary { return s.Summary.Diagnosis.Health })
	var everyRank []pertrace.Result[Summaries]
	if input := j.input; len(input.Ranks) > 0 {
		input.Ranks = nil
		all, err := choose(result, input)
		if err != nil {
			return nil, err
		}
		everyRank = all.Traces
	}
	chosen, err := choose(result, j.input)
	if err != nil {
		return nil, err
	}
	options.Steps = chosen.Steps
	return &JobSummaries{chosen, checks, options, everyRank}, nil
}

// DiagnosisOptions returns the options with which to summarise and diagnose an input.
func (s *Session) DiagnosisOptions(input Input, peaks Peaks) (diagnosis.Options, error) {
	overrides, err := s.overrides(peaks)
	return diagnosis.Options{Steps: input.Steps, RanksChosen: len(input.Ranks) > 0, Peaks: overrides, Suggest: s.Suggester(input, peaks)}, err
}
