package html

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/kinetrace/kinetrace/internal/analysis/stragglers"
	"github.com/kinetrace/kinetrace/internal/base/table"
)

type heatData struct {
	Ranks    []int     `json:"ranks"`
	Steps    []string  `json:"steps"`
	Measures []measure `json:"measures"`
	Late     []int     `json:"late"`
	Floor    int64     `json:"floor"`
}

type measure struct {
	Label string    `json:"label"`
	Times [][]int64 `json:"times"` // by step, then rank

	of func(*stragglers.Account) int64
}

func (s *section) heatMap(r *stragglers.Result) {
	if len(r.Steps) == 0 || len(r.Accounts) < 2 {
		return
	}
	const maxRows = 240
	// Without a floor under the scale, a healthy job's noise would get the strongest colours.
	d := heatData{Late: []int{}, Floor: max(r.MeanStep/10, 1), Measures: []measure{
		{Label: "wait", of: func(a *stragglers.Account) int64 { return a.Comm }},
		{Label: "compute", of: func(a *stragglers.Account) int64 { return a.Compute }},
		{Label: "idle", of: func(a *stragglers.Account) int64 { return a.Idle }},
		{Label: "whole step", of: func(a *stragglers.Account) int64 { return a.Window }},
	}}
	notes := []string{"Wait is exposed communication. A straggler has the least, because the others wait for it. Arrow keys move, + and − zoom."}
	for _, late := range r.Verdict {
		d.Late = append(d.Late, late.Rank)
	}
	if len(d.Late) > 0 {
		notes[0] += " ▼ marks a straggler."
	}
	ranks := r.Accounts[:min(len(r.Accounts), s.cells)]
	if len(ranks) < len(r.Accounts) {
		notes = append(notes, fmt.Sprintf("The map leaves out the last %s.", table.Plural(len(r.Accounts)-len(ranks), "rank")))
	}
	for _, rank := range ranks {
		d.Ranks = append(d.Ranks, rank.Rank)
	}
	group := ceilDiv(len(r.Steps), min(maxRows, s.cells/len(ranks)))
	if group > 1 {
		notes = append(notes, fmt.Sprintf("Each row is the average of up to %d steps.", group))
	}
	first := 0
	for numbers := range slices.Chunk(r.Steps, group) {
		label := strconv.Itoa(numbers[0])
		if len(numbers) > 1 {
			label += "–" + strconv.Itoa(numbers[len(numbers)-1])
		}
		d.Steps = append(d.Steps, label)
		for i := range d.Measures {
			d.Measures[i].addRow(ranks, first, len(numbers))
		}
		first += len(numbers)
	}
	s.add("heatmap", "heatmap", "Each rank in each step", d, notes...)
}

func (m *measure) addRow(ranks []stragglers.RankAccounts, first, steps int) {
	row := make([]int64, len(ranks))
	for i, rank := range ranks {
		for _, a := range rank.Steps[first : first+steps] {
			row[i] += m.of(a)
		}
		row[i] /= int64(steps)
	}
	m.Times = append(m.Times, row)
}
