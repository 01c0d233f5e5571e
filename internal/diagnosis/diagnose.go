package diagnosis

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis"
	"github.com/kinetrace/kinetrace/internal/analysis/criticalpath"
	"github.com/kinetrace/kinetrace/internal/analysis/stragglers"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// A Result is the diagnosis of a job. Times are nanoseconds.
type Result struct {
	Overview
	Trust    Trust
	Step     int64    // the mean over all ranks
	Spreads  []Spread // one for each phase
	Training Training
	// Parts divide the job's critical path in a mean step, longest first.
	Parts []Part
	// OffPath is set if Parts divide the devices' time, since the path cannot reach their work.
	OffPath  bool
	Verdicts []Verdict // one for each phase
	Findings []Finding // of all phases, costliest first
	Notes    []string  // what could not be judged

	Stragglers *stragglers.Result
	// Paths are the traces' critical paths, with the waits for ranks told apart.
	Paths    []pertrace.Result[criticalpath.Summary]
	JobPath  *criticalpath.JobPath
	Warnings []table.Warning
}

// Diagnose explains a job from the summaries of its traces, which it leaves as they are.
func Diagnose(all []pertrace.Result[Summary], options Options) (*Result, error) {
	traces := pertrace.WithSteps(all, func(s Summary) index.StepSource { return s.CriticalPath.StepSource })
	var chosen index.StepCount
	for _, c := range traces {
		chosen.Add(c.Value.CriticalPath.Chosen)
	}
	var checked table.Report
	if err := chosen.Check(&checked); err != nil {
		return nil, err
	}
	j := newJob(all, traces, options)
	if err := j.compareRanks(); err != nil {
		return nil, err
	}
	r := &Result{Stragglers: j.stragglers, Paths: j.paths, JobPath: j.path, OffPath: j.isOffPath(), Parts: j.parts()}
	r.Warnings = slices.Concat(j.stragglers.Warnings, analysis.Warnings(r.Paths, func(s criticalpath.Summary) []table.Warning { return s.Warnings }))
	for _, w := range checked.Warnings {
		r.Warnings = append(slices.DeleteFunc(r.Warnings, func(other table.Warning) bool { return other.Code == w.Code }), w)
	}

	r.Overview, r.Trust, r.Step, r.Spreads = j.overview(), j.trust(all), j.meanStep(), j.spreads()
	r.Training = j.training(r)
	if r.Training.TokensPerS > 0 {
		r.Spreads[0].Rate.TokensPerS, r.Spreads[0].Rate.LeastTokensPerS = r.Training.TokensPerS, 0
	}
	if hasSeveralPhases(traces) {
		r.Verdicts = j.judgePhases()
	} else {
		r.Verdicts = []Verdict{j.verdict()}
	}
	var costless []Finding
	if leak, found := j.describeLeak(); found {
		costless = append(costless, leak)
	}
	r.Findings = rankFindings(r.Verdicts, costless)
	for _, v := range r.Verdicts {
		r.Notes = append(r.Notes, v.Unexplained...)
	}
	if n := len(all) - len(traces); n > 0 {
		r.Notes = append(r.Notes, "Left out: "+table.Plural(n, "trace")+" without steps. Pass a trace of CUDA graph capture with --capture.")
	}
	return r, nil
}

// Together returns what fixing all the findings would save in a mean step.
func (r *Result) Together() int64 {
	var total, steps int64
	for _, v := range r.Verdicts {
		total, steps = total+v.Together*int64(v.steps), steps+int64(v.steps)
	}
	return total / max(1, steps)
}

// PhasesWith returns the phases that have all of some findings, in a job of several
// phases. The one with the costliest of them comes first.
func (r *Result) PhasesWith(codes []string) (phases []event.BatchPhase) {
	for _, f := range r.Findings {
		isLacking := func(code string) bool {
			return !slices.ContainsFunc(r.Findings, func(g Finding) bool { return g.Code == code && g.Phase == f.Phase && g.Cost > 0 })
		}
		if len(r.Verdicts) > 1 && f.Phase != "" && slices.Contains(codes, f.Code) && !slices.Contains(phases, f.Phase) && !slices.ContainsFunc(codes, isLacking) {
			phases = append(phases, f.Phase)
		}
	}
	return phases
}

// Remedy returns the scenario whose gain is a finding's cost, and whether the job has
// such a finding. Its Change, if set, is the code, under which Changes returns it.
func (r *Result) Remedy(code string) (replay.Scenario, bool) {
	at := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Code == code && f.Cost > 0 })
	if at < 0 {
		return replay.Scenario{}, false
	}
	return r.Findings[at].remedy, true
}
