package whatif

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// A Result is a prediction for a job. Times are nanoseconds per step.
type Result struct {
	Job        *replay.Job
	Prediction replay.Prediction // of all the changes together
	Changes    []Change
	Levers     []Lever // if there are no changes
	// Traces are those whose steps were replayed.
	Traces []pertrace.Result[Summary]

	plan     *Plan
	matched  *comm.Result
	scenario replay.Scenario
	warnings []table.Warning
}

// A Change is one scale or fix, and what it would gain alone.
type Change struct {
	Name    string
	Matches int // pieces of work, host slices or calls, on all ranks; 0 for a fix, and for all host time
	Gain    int64

	scenario replay.Scenario
}

// A OnePhaseError says that the fixes are all findings of one of a server's phases.
// Their costs are for a step of that phase, so the prediction should be made for it alone.
type OnePhaseError struct {
	Phase  event.BatchPhase
	Others []event.BatchPhase // that have those findings too, at less cost
}

func (e OnePhaseError) Error() string { return fmt.Sprintf("these fixes are for %s steps", e.Phase) }

// Predict replays a job from the summaries of its traces.
func (p *Plan) Predict(all []pertrace.Result[Summary]) (*Result, error) {
	var checks table.Report
	r := &Result{plan: p, Traces: analysis.KeepWithSteps(&checks, all, func(s Summary) index.StepSource { return s.StepSource })}
	var chosen index.StepCount
	for _, t := range r.Traces {
		chosen.Add(t.Value.Chosen)
	}
	if err := chosen.Check(&checks); err != nil {
		return nil, err
	}
	fixes, err := r.match()
	if err != nil {
		return nil, err
	}
	for i, scale := range p.Scales {
		matches, err := r.countMatches(i)
		if err != nil {
			return nil, fmt.Errorf("--scale %s: %w", scale, err)
		}
		if scale.Kind == Host && scale.Text == "" {
			matches = 0
		}
		r.Changes = append(r.Changes, Change{Name: scale.String(), Matches: matches, scenario: scale.scenario()})
	}
	r.Changes = append(r.Changes, fixes...)

	r.Job = replay.NewJob(pertrace.Select(r.Traces, func(s *Summary) replay.Summary { return s.Replay }), r.matched)
	r.warnings = slices.Concat(checks.Warnings, analysis.Warnings(r.Traces, func(s Summary) []table.Warning { return s.Warnings }), r.matched.Warnings(), r.Job.Warnings)
	r.scenario = replay.Scenario{Change: together}
	for _, change := range r.Changes {
		r.scenario = r.scenario.With(change.scenario)
	}
	r.Prediction = r.Job.Predict(r.scenario)
	for i := range r.Changes {
		change := &r.Changes[i]
		change.Gain = r.Prediction.Gain
		if p.hasSeveralChanges() {
			change.scenario.Change = change.Name
			change.Gain = r.Job.Predict(change.scenario).Gain
		}
	}
	if p.ranksLevers() {
		r.Levers = p.tryLevers(r.Job, r.matched)
	}
	return r, nil
}

// match matches the job's collectives and returns its fixes. Those need a
// diagnosis, which then does the matching.
func (r *Result) match() (fixes []Change, err error) {
	if len(r.plan.Fixes) == 0 {
		r.matched = comm.Match(pertrace.Select(r.Traces, func(s *Summary) comm.Summary { return s.Comm }))
		return nil, nil
	}
	found, err := diagnosis.Diagnose(pertrace.Select(r.Traces, func(s *Summary) diagnosis.Summary { return s.Diagnosis }), r.plan.Options)
	if err != nil {
		return nil, err
	}
	if phases := found.PhasesWith(r.plan.Fixes); len(phases) > 0 && len(r.plan.Scales) == 0 {
		return nil, OnePhaseError{phases[0], phases[1:]}
	}
	r.matched = found.Stragglers.Comm
	for _, code := range r.plan.Fixes {
		remedy, ok := found.Remedy(code)
		if !ok {
			return nil, fmt.Errorf("--fix %s: %s", code, describeFixes(found))
		}
		fixes = append(fixes, Change{Name: code, scenario: remedy})
	}
	return fixes, nil
}

func describeFixes(found *diagnosis.Result) string {
	var codes []string
	for _, f := range found.Findings {
		if _, ok := found.Remedy(f.Code); ok && !slices.Contains(codes, f.Code) {
			codes = append(codes, f.Code)
		}
	}
	if len(codes) == 0 {
		return "this job has no finding that costs time; try what-if without --fix"
	}
	return "this job has no such finding that costs time; choose from " + strings.Join(codes, ", ")
}

// countMatches fails if the plan's scale at that position selects nothing.
func (r *Result) countMatches(position int) (count int, err error) {
	scale := r.plan.Scales[position]
	var names []string
	namesCalls := false
	for _, t := range r.Traces {
		m := t.Value.Matches[position]
		count, names, namesCalls = count+m.Count, append(names, m.Near...), namesCalls || m.NamesCalls
	}
	if scale.Kind == Comm {
		picks, others := scale.callPicker(), map[string]bool{}
		for part := range callsIn(r.matched, r.plan.Options.Steps) {
			if picks(part) {
				count++
			} else if scale.appliesTo(part.Rank) {
				others[groupNames(part)[0]] = true
			}
		}
		names = slices.Collect(maps.Keys(others))
	}
	switch {
	case count > 0:
		return count, nil
	case namesCalls:
		return 0, errors.New("it matches only communication, which comm and comm:GROUP select")
	case len(names) == 0:
		return 0, errors.New(absences[scale.Kind])
	}
	return 0, fmt.Errorf("it matches nothing in the steps; %s", suggestNames(scale.Selector, names))
}

// absences say why a kind of selector has not even a name to be compared with.
var absences = map[Kind]string{
	Op:         "the steps have no GPU work under an op or annotation; host:REGEX selects time on the host",
	Kernel:     "the steps have no GPU work; host:REGEX selects time on the host",
	Class:      "the steps have no GPU work; host:REGEX selects time on the host",
	Comm:       "the steps have no collective, send or receive",
	Host:       "the steps have no host events; profile with ProfilerActivity.CPU",
	DataLoader: "the steps spend no time in a known data loader; host:REGEX selects your own",
}
