package html

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A phaseCurve is the time of one phase's steps against their size.
type phaseCurve struct {
	Phase string  `json:"phase"`
	Unit  string  `json:"unit"`
	Sizes []int   `json:"sizes"`
	Steps []int   `json:"steps"`
	Means []int64 `json:"means"`
	Least []int64 `json:"least"`
	Most  []int64 `json:"most"`
}

// growsWithTokens reports whether a step's time follows its tokens rather than its requests.
func growsWithTokens(b event.Batch) bool { return b.Prefill.Requests > 0 && b.Tokens > 0 }

func (s *section) batchPlot(accounts []breakdown.RankAccount) {
	groups := breakdown.GroupSteps(accounts, func(b event.Batch) int {
		if growsWithTokens(b) {
			return b.Tokens
		}
		return b.Requests
	})
	var byPhase list.Tally[event.BatchPhase, []*breakdown.StepGroup]
	for _, g := range groups {
		if g.Size == 0 {
			continue
		}
		sizes := byPhase.Row(g.Phase, nil)
		*sizes = append(*sizes, g)
	}
	var curves []phaseCurve
	var notes []string
	for i, phase := range byPhase.Keys[:min(len(byPhase.Keys), len(event.Phases))] {
		sizes := byPhase.Rows[i]
		slices.SortFunc(sizes, func(a, b *breakdown.StepGroup) int { return cmp.Compare(a.Size, b.Size) })
		c := phaseCurve{Phase: s.clip(string(phase)), Unit: "requests"}
		if growsWithTokens(sizes[0].Samples[0].Batch) {
			c.Unit = "tokens"
		}
		inPoint := ceilDiv(len(sizes), ceilDiv(s.rows, 2))
		for neighbours := range slices.Chunk(sizes, inPoint) {
			c.add(neighbours)
		}
		if inPoint > 1 {
			notes = []string{"When there are many batch sizes, a point averages several adjacent ones."}
		}
		curves = append(curves, c)
	}
	if len(curves) > 1 || len(curves) == 1 && len(curves[0].Sizes) > 1 { // one point is no curve
		s.add("batches", "batches", "Step time against batch size", curves, notes...)
	}
}

// add makes one point of some groups.
func (c *phaseCurve) add(groups []*breakdown.StepGroup) {
	var times []int64
	var sizes, steps int
	for _, g := range groups {
		times, sizes, steps = append(times, g.Times()...), sizes+g.Size*len(g.Samples), steps+g.Steps
	}
	c.Sizes, c.Steps = append(c.Sizes, sizes/len(times)), append(c.Steps, steps)
	c.Means, c.Least, c.Most = append(c.Means, stats.Mean(times)), append(c.Least, slices.Min(times)), append(c.Most, slices.Max(times))
}
