package html

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/analysis/collectives"
	"github.com/kinetrace/kinetrace/internal/analysis/criticalpath"
	"github.com/kinetrace/kinetrace/internal/analysis/diff"
	"github.com/kinetrace/kinetrace/internal/analysis/health"
	"github.com/kinetrace/kinetrace/internal/analysis/kernels"
	"github.com/kinetrace/kinetrace/internal/analysis/memory"
	"github.com/kinetrace/kinetrace/internal/analysis/ops"
	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// A Report is the results of every analysis of a job.
type Report struct {
	title    string
	job      *engine.JobSummaries
	tracks   []*track // drawn once they are filled
	streams  streams
	warnings []table.Warning // that qualify the whole report, worded for torch.profiler

	diagnosis   *diagnosis.Result
	accounts    []breakdown.RankAccount // never empty
	kernelTimes kernels.Summary
	shapes      *roofline.Merged
	allocators  *memory.Merged
	change      *diff.Result

	summary, health, breakdown, path, stragglers, collectives, kernels, graphs, roofline, memory, diff result

	ops map[ops.View]result
}

var views = []ops.View{ops.ByName, ops.ByShape, ops.ByModule, ops.ByLayer, ops.ByAnnotation, ops.BySource}

// analyse merges a job's summaries, and chooses the steps to draw.
func analyse(title string, job *engine.JobSummaries) (*Report, error) {
	r, err := diagnose(title, job)
	if err != nil {
		return nil, err
	}
	return r, r.addTables(job)
}

func breakdownsOf(job *engine.JobSummaries) breakdowns {
	return pertrace.Select(job.Traces, func(s *engine.Summaries) breakdown.Summary { return s.Diagnosis.Breakdown })
}

// diagnose does the part that needs only each trace's Diagnosis.
func diagnose(title string, job *engine.JobSummaries) (*Report, error) {
	found, err := diagnosis.Diagnose(pertrace.Select(job.Traces, func(s *engine.Summaries) diagnosis.Summary { return s.Diagnosis }), job.Options)
	if err != nil {
		return nil, err
	}
	r := &Report{title: title, job: job, diagnosis: found, summary: resultOf("summary", "summary", found.Report()), graphs: resultOf("graphs", "kernels", &table.Report{})}
	job.Graphs.AddTo(r.graphs.Report)
	r.warnings = slices.Concat(job.Warnings, job.Relevant(r.summary.Warnings), r.graphs.Warnings)
	r.summary.Warnings = r.warnings
	r.summary.Reword(r.reword)
	r.graphs.Reword(r.reword)
	times := pertrace.WithSteps(breakdownsOf(job), func(s breakdown.Summary) index.StepSource { return s.StepSource })
	r.accounts = subjects(breakdown.Merge(times))
	r.tracks = chooseTracks(times, r.accounts, found.Stragglers)
	return r, nil
}

// addTables does the rest, from all the summaries of the same job.
func (r *Report) addTables(job *engine.JobSummaries) (err error) {
	r.job, r.ops = job, map[ops.View]result{}
	options, ranks, times := job.Options, r.diagnosis.Stragglers, breakdownsOf(job)
	costs := pertrace.Select(job.Traces, func(s *engine.Summaries) collectives.Summary { return s.Collectives })
	r.kernelTimes = kernels.Merge(pertrace.Select(job.Traces, func(s *engine.Summaries) kernels.Summary { return s.Kernels }))
	r.shapes = roofline.Merge(pertrace.Select(job.Traces, func(s *engine.Summaries) roofline.Summary { return s.Roofline }))
	r.allocators = memory.Merge(pertrace.Select(job.Traces, func(s *engine.Summaries) memory.Summary { return s.Memory }))

	checked := func(report *table.Report, failure error) *table.Report {
		err = errors.Join(err, failure)
		return report
	}
	r.health = resultOf("health", "validate", health.Report(job.Health, health.Options{}))
	r.breakdown = resultOf("breakdown", "breakdown", checked(breakdown.Report(times, breakdown.Options{Steps: options.Steps})))
	r.path = resultOf("path", "critical-path", checked(r.pathReport()))
	r.stragglers = resultOf("stragglers", "stragglers", ranks.Report())
	r.collectives = resultOf("collectives", "collectives", collectives.Report(ranks.Comm, costs, options.Steps))
	r.kernels = resultOf("kernels", "kernels", checked(kernels.Report(r.kernelTimes)))
	if len(r.graphs.Tables) > 0 { // given the same folder, validate would check the captures too
		for _, t := range job.Health.Traces {
			r.health.command.Paths = append(r.health.command.Paths, t.Meta.Path)
		}
	}
	r.shapes.Top = table.All // so that the marks of every row are explained
	r.roofline = resultOf("roofline", "roofline", r.shapes.Report())
	r.roofline.Table("shapes").Top = 0
	r.memory = resultOf("memory", "memory", r.allocators.Report())
	for _, view := range views {
		var failure error
		r.ops[view], failure = opsResult(job.Traces, view, fullBudget.rows)
		err = errors.Join(err, failure)
	}
	if err != nil {
		return err
	}
	for _, part := range []result{r.path, r.stragglers, r.collectives} {
		part.Warnings = job.Relevant(part.Warnings)
	}
	parts := []result{r.health, r.breakdown, r.path, r.stragglers, r.collectives, r.kernels, r.roofline, r.memory}
	for _, part := range slices.AppendSeq(parts, maps.Values(r.ops)) {
		part.Reword(r.reword)
	}
	return nil
}

// pathReport gives what critical-path does, which tells the chosen ranks' waits from their transfers.
func (r *Report) pathReport() (*table.Report, error) {
	options := criticalpath.Options{Steps: r.job.Options.Steps}
	if r.job.EveryRank == nil {
		return criticalpath.Report(r.diagnosis.Paths, r.diagnosis.JobPath, options)
	}
	paths, _ := criticalpath.AcrossRanks(
		pertrace.Select(r.job.EveryRank, func(s *engine.Summaries) criticalpath.Summary { return s.Diagnosis.CriticalPath }),
		comm.Match(pertrace.Select(r.job.EveryRank, func(s *engine.Summaries) comm.Summary { return s.Diagnosis.Collectives })))
	chosen := map[int]bool{}
	for _, t := range r.job.Traces {
		chosen[t.Rank] = true
	}
	return criticalpath.Report(slices.DeleteFunc(paths, func(p pertrace.Result[criticalpath.Summary]) bool { return !chosen[p.Rank] }), nil, options)
}

// compare adds the change from a base run.
func (r *Report) compare(ctx context.Context, j *engine.Job) error {
	base, err := j.DiffSide(ctx, "base")
	if err != nil {
		return err
	}
	options := diff.Options{Steps: r.job.Options.Steps}
	if r.change, err = diff.Compare(base.Traces, pertrace.Select(r.job.Traces, func(s *engine.Summaries) diff.Summary { return s.Diff })); err != nil {
		return err
	}
	r.diff = resultOf("diff", "diff", diff.Report(r.change, options))
	r.diff.Warnings = slices.Concat(base.Warnings, r.diff.Warnings)
	return nil
}

// Warnings returns those that qualify the whole report.
func (r *Report) Warnings() []table.Warning { return r.warnings }

// reword fits advice to what recorded the job, as the commands do.
func (r *Report) reword(sentence string) string {
	return engine.AdviceFor(r.job.Traces[0].Meta.Recorder())(sentence)
}
