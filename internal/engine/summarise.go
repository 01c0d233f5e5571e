package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// An Analysis says how to get a small summary of one trace.
type Analysis[T any] struct {
	// Summarise runs on a worker, beside other calls of itself. Memory stays
	// bounded only if the summary does not refer to the index.
	Summarise func(*index.Index) T
	// Stored picks the same summary out of those that a shard holds. It is nil
	// for an analysis that always needs the traces.
	Stored func(*Summaries) T
}

// Summarised is an analysis's summaries of a job.
type Summarised[T any] struct {
	Traces   []pertrace.Result[T] // of the chosen ranks
	Warnings []table.Warning      // of reading, of ranks and of indexing
	Graphs   index.GraphMatch     // how the replayed work was attributed
	// Steps are the Input's, narrowed to its phases. Each trace's index picks the
	// steps of a phase by itself; what joins the ranks goes by these numbers.
	Steps []int

	narrowed bool // there are traces of other ranks
}

// Summarise reduces each trace of a job, and keeps the Input's ranks. One trace,
// a folder and the shards of a cluster run all come through here.
func Summarise[T any](ctx context.Context, j *Job, a Analysis[T]) (*Summarised[T], error) {
	result, err := summariseAll(ctx, j, a)
	if err != nil {
		return nil, err
	}
	return choose(result, j.input)
}

// Indexed is a trace's summary, with what indexing the trace showed.
type Indexed[T any] struct {
	Summary    T
	StepSource index.StepSource
	Warnings   []table.Warning
	Graphs     index.GraphMatch
	Phases     index.PhaseSteps // if the Input names any
}

// withIndexed returns the task that summarises a trace as an Indexed.
func withIndexed[T any](j *Job, summarise func(*index.Index) T) (job.ReadFunc[Indexed[T]], error) {
	return indexing(j, func(x *index.Index) Indexed[T] {
		indexed := Indexed[T]{Summary: summarise(x), StepSource: x.StepSource, Warnings: x.Warnings, Graphs: x.GraphMatch}
		if len(j.input.Phases) > 0 {
			indexed.Phases = x.PhaseSteps()
		}
		return indexed
	})
}

// summariseAll returns the summaries of every file, whatever its rank.
func summariseAll[T any](ctx context.Context, j *Job, a Analysis[T]) (*job.Result[Indexed[T]], error) {
	if j.session.shards != nil {
		return readShards(ctx, j.session.shards, a.Stored)
	}
	read, err := withIndexed(j, a.Summarise)
	if err != nil {
		return nil, err
	}
	return job.Read(ctx, j.Job, read)
}

// choose narrows result to the input's ranks.
func choose[T any](result *job.Result[Indexed[T]], input Input) (*Summarised[T], error) {
	present := len(result.Ranks)
	if err := result.Select(input.Ranks); err != nil {
		return nil, err
	}
	s := &Summarised[T]{Graphs: index.GraphMatch{}, Steps: input.Steps, narrowed: len(result.Ranks) < present}
	var ofIndexing []table.Warning
	traces := result.Traces()
	var phases index.PhaseSteps
	if input.ChoosesSteps() {
		// A trace without steps is one window, which must not pass for step 0.
		traces = pertrace.WithSteps(traces, func(t Indexed[T]) index.StepSource { return t.StepSource })
	}
	for _, trace := range traces {
		s.Traces = append(s.Traces, pertrace.Result[T]{Rank: trace.Rank, Meta: trace.Meta, Value: trace.Value.Summary})
		s.Graphs.Add(trace.Value.Graphs)
		phases.Merge(trace.Value.Phases)
		ofIndexing = append(ofIndexing, prefixed(trace.Meta.Path+": ", trace.Value.Warnings)...)
	}
	s.Warnings = append(result.RankWarnings(), firstOfEachCode(ofIndexing)...)
	if len(input.Phases) > 0 {
		checked := table.Report{Warnings: s.Warnings}
		if err := phases.Check(input.Phases, input.Steps, &checked); err != nil {
			return nil, err
		}
		s.Steps, s.Warnings = phases.Numbers(input.Phases, input.Steps), checked.Warnings
	}
	return s, nil
}

// Qualify adds the job's warnings and graph tables to a report on it.
func (s *Summarised[T]) Qualify(report *table.Report) *table.Report {
	s.Graphs.AddTo(report)
	return s.addWarnings(report)
}

// warn is Qualify for a report that shows no kernels.
func (s *Summarised[T]) warn(report *table.Report) *table.Report {
	if found := s.Graphs.Found(); found != "" {
		report.Headlinef("Replayed kernels are attributed with %s.", found)
	}
	return s.addWarnings(report)
}

func (s *Summarised[T]) addWarnings(report *table.Report) *table.Report {
	report.Warnings = slices.Concat(s.Warnings, s.Relevant(report.Warnings))
	return report
}

// Relevant returns those of an analysis's warnings that hold for the job. The
// analysis takes the ranks that were not chosen for missing ones.
func (s *Summarised[T]) Relevant(warnings []table.Warning) []table.Warning {
	return slices.DeleteFunc(slices.Clone(warnings), func(w table.Warning) bool { return s.narrowed && w.Code == "missing_ranks" })
}

// summariseInput opens a job, summarises it and closes it.
func summariseInput[T any](ctx context.Context, s *Session, input Input, options OpenOptions, a Analysis[T]) (*Summarised[T], error) {
	j, err := s.Open(ctx, input, options)
	if err != nil {
		return nil, err
	}
	defer j.Close()
	return Summarise(ctx, j, a)
}

// analyse is the whole work of a request that builds its report from one analysis's summaries.
func analyse[T any](ctx context.Context, s *Session, input Input, a Analysis[T], build func(*Summarised[T]) (*table.Report, error)) (*table.Report, error) {
	summarised, err := summariseInput(ctx, s, input, OpenOptions{Omit: event.Unanalysed}, a)
	if err != nil {
		return nil, err
	}
	report, err := build(summarised)
	if err != nil {
		return nil, err
	}
	return summarised.Qualify(report), nil
}

func prefixed(prefix string, warnings []table.Warning) (all []table.Warning) {
	for _, w := range warnings {
		all = append(all, table.Warning{Code: w.Code, Message: prefix + w.Message})
	}
	return all
}

// firstOfEachCode keeps a job from repeating one warning for every rank.
func firstOfEachCode(warnings []table.Warning) (kept []table.Warning) {
	counts := map[string]int{}
	for _, w := range warnings {
		if counts[w.Code] == 0 {
			kept = append(kept, w)
		}
		counts[w.Code]++
	}
	for i, w := range kept {
		if others := counts[w.Code] - 1; others > 0 {
			kept[i].Message += fmt.Sprintf(" (likewise in %s)", table.Plural(others, "other file"))
		}
	}
	return kept
}
