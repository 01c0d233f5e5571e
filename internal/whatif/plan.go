// Package whatif predicts a job's step after a change, by replaying the job.
//
// A Plan goes through up to three stages. Survey looks at each trace, if the
// changes depend on the whole job. Summarise turns the selectors into changes to
// one trace, and contracts its graph for each. Predict joins the ranks.
package whatif

import (
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// A Plan is the changes to predict. With none, it ranks the job's levers.
type Plan struct {
	Scales []Scale
	Fixes  []string // codes of findings
	// Options must be those of the summary whose findings Fixes names.
	Options diagnosis.Options

	// These come from the survey.
	levers []Selector
	ranks  map[string]int // by the trace's path
}

// together names the change that all of a plan's changes make at once.
const together = "all together"

func (p *Plan) ranksLevers() bool { return len(p.Scales)+len(p.Fixes) == 0 }

// NeedsSurvey reports whether the changes depend on what no single trace knows:
// its rank, or which ops matter most to the job.
func (p *Plan) NeedsSurvey() bool {
	return p.ranksLevers() || slices.ContainsFunc(p.Scales, func(s Scale) bool { return len(s.Ranks) > 0 })
}

// A Survey has the time per trace that each possible lever selects.
type Survey map[leverKey]int64

// Survey looks for levers in one trace.
func (p *Plan) Survey(x *index.Index) Survey {
	if !p.ranksLevers() {
		return nil
	}
	return newScope(x, p.Options.Steps).survey()
}

// Settle completes the plan from the surveys of the job's traces.
func (p *Plan) Settle(surveys []pertrace.Result[Survey]) error {
	p.ranks = map[string]int{}
	var present []int
	for _, s := range surveys {
		p.ranks[s.Meta.Path], present = s.Rank, append(present, s.Rank)
	}
	for _, scale := range p.Scales {
		for _, rank := range scale.Ranks {
			if _, found := slices.BinarySearch(present, rank); !found {
				return fmt.Errorf("--scale %s: there is no trace of rank %d; the ranks are %s", scale, rank, table.FormatNumbers(slices.Compact(present)))
			}
		}
	}
	p.levers = chooseLevers(surveys)
	return nil
}

// A Summary is all that a prediction needs of one trace.
type Summary struct {
	Replay     replay.Summary
	Comm       comm.Summary
	Diagnosis  diagnosis.Summary // only if the plan has fixes
	StepSource index.StepSource
	Chosen     index.StepCount
	Warnings   []table.Warning
	Matches    []Match // one for each of the plan's scales
}

// A Match says what a scale selects in one trace.
type Match struct {
	Count int
	Near  []string // if it selects nothing, the names that come closest
	// NamesCalls is set if it would select host slices, were they not communication.
	NamesCalls bool
}

// Summarise reduces a trace to its Summary.
func (p *Plan) Summarise(x *index.Index) Summary {
	s := Summary{StepSource: x.StepSource, Chosen: x.ChooseSteps(p.Options.Steps).StepCount, Warnings: depgraph.Of(x).Warnings}
	var replayed diagnosis.Replayed
	if len(p.Fixes) > 0 {
		options := p.Options
		options.VerdictOnly = true
		s.Diagnosis, replayed = diagnosis.SummariseAndKeep(x, options)
	} else {
		replayed.Graph = replay.Build(x, p.Options.Steps)
	}
	changes, matches := p.changes(x, replayed.Remedies)
	s.Comm, s.Matches, s.Replay = comm.Summarise(x), matches, replayed.Graph.Contract(changes)
	return s
}

// changes returns what each lever, scale and fix does to one trace, by name.
func (p *Plan) changes(x *index.Index, remedies diagnosis.Remedies) (map[string]replay.Change, []Match) {
	scope, changes := newScope(x, p.Options.Steps), map[string]replay.Change{}
	picked := make([]selection, len(p.levers))
	x.Trace.Each(len(picked), func(i int) { picked[i] = scope.pick(p.levers[i]) })
	for i, lever := range p.levers {
		for _, factor := range []float64{twiceAsFast, free} {
			changes[Scale{Selector: lever, Factor: factor}.String()] = picked[i].scaled(factor)
		}
	}
	var all replay.Change
	add := func(name string, change replay.Change) {
		all.Add(change)
		if p.hasSeveralChanges() {
			changes[name] = change
		}
	}
	matches := make([]Match, len(p.Scales))
	for i, scale := range p.Scales {
		if !scale.appliesTo(p.ranks[x.Trace.Meta().Path]) {
			continue
		}
		picked := scope.pick(scale.Selector)
		matches[i].Count = picked.matches
		if picked.matches == 0 {
			matches[i].Near, matches[i].NamesCalls = nearNames(scale.Text, scope.names(scale.Kind)), scope.namesCalls(scale.Selector)
		}
		add(scale.String(), picked.scaled(scale.Factor))
	}
	for _, code := range p.Fixes {
		add(code, remedies.Of(code))
	}
	changes[together] = all
	return changes, matches
}

func (p *Plan) hasSeveralChanges() bool { return len(p.Scales)+len(p.Fixes) > 1 }
