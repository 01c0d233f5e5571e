package stragglers

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// A stepKey names a step across ranks. Numbers start again with a new
// profiler, so round counts the earlier steps of the rank with that number.
type stepKey struct{ round, number int }

// A rankStep is a step with the summary that its ids refer to.
type rankStep struct {
	*Step
	of *Summary
}

// own returns the part of the step for which the rank did not wait for others.
func (s rankStep) own() int64 {
	if !s.of.HasGPU {
		return s.Starved
	}
	return s.Starved + s.Stalled + s.Compute + s.Copy
}

// A rank is all the traces of one rank.
type rank struct {
	id     int
	traces []pertrace.Result[Summary]
	all    []keyedStep // but partial ones, in order of key
	steps  []rankStep  // those that are compared
}

type keyedStep struct {
	key stepKey
	rankStep
}

func compareKeys(a, b stepKey) int {
	return cmp.Or(cmp.Compare(a.round, b.round), cmp.Compare(a.number, b.number))
}

// find returns the step with a key, which is likely to be near a position in all.
func (r *rank) find(key stepKey, near int) (_ rankStep, found bool) {
	at := list.SearchNear(len(r.all), near, func(i int) bool { return compareKeys(r.all[i].key, key) >= 0 })
	if at == len(r.all) || r.all[at].key != key {
		return rankStep{}, false
	}
	return r.all[at].rankStep, true
}

func (r *rank) lacks(key stepKey, near int) bool {
	_, found := r.find(key, near)
	return !found
}

// numberRounds sets the rounds of steps that are in time order, and sorts them.
func numberRounds(steps []keyedStep) {
	byKey := func(a, b *keyedStep) int { return compareKeys(a.key, b.key) }
	list.SortRuns(steps, byKey)
	for i := 1; i < len(steps); i++ {
		if before := steps[i-1].key; steps[i].key.number == before.number {
			steps[i].key.round = before.round + 1
		}
	}
	list.SortRuns(steps, byKey)
}

func gatherRanks(traces []pertrace.Result[Summary]) (ranks []*rank) {
	counted := map[*event.Meta]bool{}
	for _, t := range pertrace.WithSteps(traces, func(s Summary) index.StepSource { return s.Source }) {
		counted[t.Meta] = true
	}
	for i := range traces {
		c := &traces[i]
		if i == 0 || traces[i-1].Rank != c.Rank {
			ranks = append(ranks, &rank{id: c.Rank})
		}
		r := ranks[len(ranks)-1]
		r.traces = traces[i-len(r.traces) : i+1]
		if !counted[c.Meta] {
			continue
		}
		r.all = list.Grow(r.all, len(c.Value.Steps))
		for s := range c.Value.Steps {
			if step := &c.Value.Steps[s]; !step.Partial {
				r.all = append(r.all, keyedStep{stepKey{number: step.Number}, rankStep{step, &c.Value}})
			}
		}
	}
	for _, r := range ranks {
		numberRounds(r.all)
	}
	return ranks
}

// chooseSteps gives each rank the steps that all have, of those wanted, and
// reports whether that leaves out a whole step of any rank.
func chooseSteps(ranks []*rank, wanted []int) (numbers []int, leftOut bool) {
	for _, r := range ranks {
		r.steps = nil
	}
	if len(ranks) == 0 {
		return nil, false
	}
	for i, key := range ranks[0].wantedKeys(wanted) {
		if slices.ContainsFunc(ranks[1:], func(r *rank) bool { return r.lacks(key, i) }) {
			continue
		}
		numbers = list.Append(numbers, key.number)
		for _, r := range ranks {
			step, _ := r.find(key, i)
			r.steps = list.Append(r.steps, step)
		}
	}
	return numbers, slices.ContainsFunc(ranks, func(r *rank) bool { return len(r.wantedKeys(wanted)) > len(numbers) })
}

// wantedKeys returns the keys of the wanted steps, or of all.
func (r *rank) wantedKeys(wanted []int) []stepKey {
	keys := make([]stepKey, 0, len(r.all))
	for _, s := range r.all {
		if _, isWanted := slices.BinarySearch(wanted, s.key.number); isWanted || len(wanted) == 0 {
			keys = append(keys, s.key)
		}
	}
	return keys
}

// countSteps returns how many ranks have each of the wanted steps, or of all.
func countSteps(ranks []*rank, wanted []int) map[stepKey]int {
	counts := map[stepKey]int{}
	for _, r := range ranks {
		for _, key := range r.wantedKeys(wanted) {
			counts[key]++
		}
	}
	return counts
}

// withoutShortRanks sets aside the ranks that lack a step which most have, if
// that leaves most ranks and enough steps: one cut file must not cost the verdict.
func withoutShortRanks(ranks []*rank, wanted []int) (rest []*rank, short []int) {
	if len(ranks) < 3 { // none can be in a minority
		return ranks, nil
	}
	usual := countSteps(ranks, wanted)
	maps.DeleteFunc(usual, func(_ stepKey, count int) bool { return 2*count <= len(ranks) })
	keys := slices.Collect(maps.Keys(usual))
	for _, r := range ranks {
		if slices.ContainsFunc(keys, func(key stepKey) bool { return r.lacks(key, 0) }) {
			short = append(short, r.id)
		} else {
			rest = append(rest, r)
		}
	}
	if len(keys) < minSteps || len(rest) <= len(short) {
		return ranks, nil
	}
	return rest, short
}

func (r *Result) stepsWarning(common []int) table.Warning {
	message := "no step was recorded by every rank, so the totals cover different steps and cannot be compared"
	if len(common) > 0 {
		message = "the ranks recorded different steps; they are compared on those that all have: " + formatSet(common)
	}
	if r.Short != nil {
		message += "; the result covers steps " + formatSet(r.Steps) + ", without " + comm.NameRanks(r.Short)
	}
	return table.Warning{Code: "mismatched_steps", Message: message}
}

func formatSet(numbers []int) string {
	return table.FormatNumbers(slices.Compact(slices.Sorted(slices.Values(numbers))))
}
