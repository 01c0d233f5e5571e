package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/check"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// A Job is the summaries of a job's traces, and how they fit together.
type Job struct {
	Files      []Summary                  // every trace that was read
	Traces     []pertrace.Result[Summary] // those that count towards a rank
	WorldSize  int                        // 0 if no trace states it
	Missing    []int
	Duplicates []Duplicate
	Unreadable []Unreadable
}

// A Duplicate is a trace of the same rank and time as the one at Of.
type Duplicate struct {
	Rank     int
	Path, Of string
}

// An Unreadable is a file that seems to be a trace but could not be read.
type Unreadable struct {
	Path string
	Err  error
}

type jobRule struct {
	check.Rule
	apply func(Job) check.Result
}

var jobRules = []jobRule{
	{check.Rule{
		Name:    "missing_ranks",
		Summary: "Each rank of the job has a trace.",
		Doc: "It is a warning if a rank below the stated world size has no trace. " +
			"A single rank is not expected to be the whole job. This rule counts ranks.",
	}, checkMissing},
	{check.Rule{
		Name:    "duplicate_ranks",
		Summary: "No two traces cover the same rank at the same time.",
		Doc: "A second trace of a rank over the same time is a warning. " +
			"Traces of a rank at different times are further steps. This rule counts files.",
	}, checkDuplicates},
	{check.Rule{
		Name:    "mismatched_steps",
		Summary: "All ranks recorded the same steps.",
		Doc: "A rank whose ProfilerStep numbers differ from those of most ranks is a warning. " +
			"Several traces of a rank count together. This rule counts ranks.",
	}, checkSteps},
}

// warning returns the result of a job rule, which has one finding at most.
func warning(checked, flagged int, code, message, impact string) check.Result {
	result := check.Result{Checked: checked, Flagged: flagged}
	if flagged > 0 {
		result.Findings = []check.Finding{{Code: code, Severity: check.Warning, Count: flagged, Message: message, Impact: impact}}
	}
	return result
}

func checkMissing(j Job) check.Result {
	if len(j.stepsByRank())+len(j.Unreadable) < 2 {
		return check.Result{}
	}
	what := "trace"
	if len(j.Unreadable) > 0 {
		what = "readable trace"
	}
	return warning(j.WorldSize, len(j.Missing), "missing_ranks",
		fmt.Sprintf("%d of %d ranks have no %s: %s", len(j.Missing), j.WorldSize, what, table.FormatNumbers(j.Missing)),
		"Each rank's own numbers are valid, but the slowest rank may be one that is missing.")
}

func checkDuplicates(j Job) check.Result {
	switch {
	case len(j.Files) < 2:
		return check.Result{}
	case len(j.Duplicates) == 0:
		return check.Result{Checked: len(j.Files)}
	}
	d := j.Duplicates[0]
	return warning(len(j.Files), len(j.Duplicates), "duplicate_ranks",
		fmt.Sprintf("%d of %d traces repeat another. First: %s is rank %d over the same time as %s", len(j.Duplicates), len(j.Files), d.Path, d.Rank, d.Of),
		"Analyses use one trace of each pair. If they are not copies, pass one job's files at a time.")
}

func checkSteps(j Job) check.Result {
	steps := j.stepsByRank()
	ranksWith := map[string][]int{}
	var sets []string
	for _, rank := range slices.Sorted(maps.Keys(steps)) {
		set := "no steps"
		if len(steps[rank]) > 0 {
			set = numbered("step", steps[rank])
		}
		if ranksWith[set] == nil {
			sets = append(sets, set)
		}
		ranksWith[set] = append(ranksWith[set], rank)
	}
	if len(steps) < 2 || len(ranksWith["no steps"]) == len(steps) {
		return check.Result{}
	}
	slices.SortStableFunc(sets, func(a, b string) int { return len(ranksWith[b]) - len(ranksWith[a]) })
	const mostListed = 4
	var parts []string
	for _, set := range sets[:min(len(sets), mostListed)] {
		parts = append(parts, numbered("rank", ranksWith[set])+" recorded "+set)
	}
	if len(sets) > mostListed {
		parts = append(parts, fmt.Sprintf("and %d more", len(sets)-mostListed))
	}
	return warning(len(steps), len(steps)-len(ranksWith[sets[0]]), "mismatched_steps", strings.Join(parts, "; "),
		"Whole-trace totals cannot be compared between these ranks; only the steps that all of them have can.")
}

func numbered(noun string, numbers []int) string {
	if len(numbers) > 1 {
		noun += "s"
	}
	return noun + " " + table.FormatNumbers(numbers)
}

func (j Job) stepsByRank() map[int][]int {
	steps := map[int][]int{}
	for _, t := range j.Traces {
		steps[t.Rank] = append(steps[t.Rank], t.Value.Steps...)
	}
	for rank, list := range steps {
		slices.Sort(list)
		steps[rank] = slices.Compact(list)
	}
	return steps
}
