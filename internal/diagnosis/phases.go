package diagnosis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/stragglers"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// A server's prefill can keep the GPU busy while its decode starves it, and the mean
// of the two is no step at all. So each phase is judged as if it had been chosen alone.

// stepsByPhase returns the numbers of the chosen steps that averages cover.
func stepsByPhase(x *index.Index, numbers []int) map[event.BatchPhase][]int {
	choice, byPhase := x.ChooseSteps(numbers), map[event.BatchPhase][]int{}
	for _, id := range x.CoveredSteps(&choice) {
		s := &x.Steps[id]
		byPhase[s.Batch.Phase] = append(byPhase[s.Batch.Phase], s.Number)
	}
	for phase, steps := range byPhase {
		byPhase[phase] = slices.Compact(slices.Sorted(slices.Values(steps)))
	}
	return byPhase
}

// phases returns the summaries by which a trace's steps are judged.
func (s *Summary) phases() []StepsSummary {
	if len(s.Phases) > 0 {
		return s.Phases
	}
	return []StepsSummary{s.StepsSummary}
}

// splitByPhase returns the traces that have each phase, with only the steps of that phase.
func splitByPhase(traces []pertrace.Result[Summary]) map[event.BatchPhase][]pertrace.Result[Summary] {
	split := map[event.BatchPhase][]pertrace.Result[Summary]{}
	for _, t := range traces {
		for _, steps := range t.Value.phases() {
			if steps.CriticalPath.Averaged > 0 {
				t.Value.StepsSummary, t.Value.Phases = steps, nil
				split[steps.Phase] = append(split[steps.Phase], t)
			}
		}
	}
	return split
}

func hasSeveralPhases(traces []pertrace.Result[Summary]) bool {
	return slices.ContainsFunc(traces, func(t pertrace.Result[Summary]) bool {
		return len(t.Value.Phases) > 0 || t.Value.Phase != traces[0].Value.Phase
	})
}

// judgePhases returns the verdict on each phase of a job that has several.
func (j *job) judgePhases() (verdicts []Verdict) {
	split := splitByPhase(j.traces)
	for _, phase := range slices.Sorted(maps.Keys(split)) {
		options := j.options
		options.Steps = nil
		for _, t := range split[phase] {
			options.Steps = append(options.Steps, t.Value.Numbers...)
		}
		options.Steps = slices.Compact(slices.Sorted(slices.Values(options.Steps)))
		own := newJob(split[phase], split[phase], options)
		own.isOnePhase = true
		if own.compareRanks() != nil { // independent servers need not have a step in common
			own.stragglers = &stragglers.Result{Comm: own.matched, Totals: j.stragglers.Totals}
		}
		verdicts = append(verdicts, own.verdict())
	}
	return verdicts
}

// rankFindings lists the findings of all phases by what they cost in the whole recording.
// Those that only repeat a fault for another phase come last, so that they hide no other fault.
func rankFindings(verdicts []Verdict, costless []Finding) []Finding {
	var findings, leading, repeats []Finding
	steps := map[event.BatchPhase]int64{}
	for _, v := range verdicts {
		findings, steps[v.Phase] = append(findings, v.Findings...), int64(v.steps)
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(b.Cost*steps[b.Phase], a.Cost*steps[a.Phase]) })
	for _, f := range findings {
		if at := slices.IndexFunc(leading, func(l Finding) bool { return l.Code == f.Code && l.Title == f.Title }); at >= 0 {
			leading[at].elsewhere, f.isRepeat = append(leading[at].elsewhere, f), true
			repeats = append(repeats, f)
		} else {
			leading = append(leading, f)
		}
	}
	return slices.Concat(leading, costless, repeats)
}
