package html

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
)

// A part is one of the sorts of time that add up to a step.
type part struct {
	Sort  string  `json:"sort"`
	Label string  `json:"label"`
	Time  int64   `json:"time,omitempty"`
	Times []int64 `json:"times,omitempty"`

	of func(depgraph.Parts) int64
}

func partsOf(a breakdown.RankAccount) []part {
	if a.Device != breakdown.Host {
		return []part{
			{Sort: "compute", Label: "compute", of: func(p depgraph.Parts) int64 { return p.Compute }},
			{Sort: "communication", Label: "exposed communication", of: func(p depgraph.Parts) int64 { return p.ExposedComm }},
			{Sort: "memcpy", Label: "exposed copies", of: func(p depgraph.Parts) int64 { return p.ExposedMemcpy }},
			{Sort: "idle", Label: "idle", of: func(p depgraph.Parts) int64 { return p.Idle }},
		}
	}
	in := func(cause depgraph.Cause, label string) part {
		return part{Sort: cause.String(), Label: label, of: func(p depgraph.Parts) int64 { return p.Causes[cause] }}
	}
	return []part{
		in(depgraph.InOp, "ops"), in(depgraph.InCollective, "collectives"), in(depgraph.InDataLoader, "data loader"), in(depgraph.InSync, "syncs"),
		in(depgraph.InPython, "Python"), in(depgraph.InAnnotation, "between ops"), in(depgraph.Untraced, "untraced"),
	}
}

// subjects returns the accounts of the devices or, without any, of the hosts.
func subjects(accounts []breakdown.RankAccount) []breakdown.RankAccount {
	if devices := slices.DeleteFunc(slices.Clone(accounts), func(a breakdown.RankAccount) bool { return a.Device == breakdown.Host }); len(devices) > 0 {
		return devices
	}
	return accounts
}

func meanOver(accounts []breakdown.RankAccount) string {
	switch {
	case len(accounts) == 1:
		return ""
	case accounts[0].Device == breakdown.Host:
		return ", average of " + table.Plural(len(accounts), "rank")
	}
	return ", average of " + table.Plural(len(accounts), "GPU")
}

func (s *section) partsBar(accounts []breakdown.RankAccount) {
	var total depgraph.Parts
	for _, a := range accounts {
		total.Add(a.Total)
	}
	var parts []part
	for _, p := range partsOf(accounts[0]) {
		p.Time = p.of(total) / int64(len(accounts))
		if p.Time > 0 {
			parts = append(parts, p)
		}
	}
	title := "All GPU time"
	if accounts[0].Device == breakdown.Host {
		title = "All the main thread's time"
	}
	if len(parts) > 0 {
		s.add("parts", "parts", title+meanOver(accounts), parts)
	}
}

// A meanStep is one step, summed over the accounts that have it.
type meanStep struct {
	depgraph.Parts
	number   int
	note     string
	accounts int64
}

func meanSteps(accounts []breakdown.RankAccount) (steps []*meanStep) {
	type key struct{ repeat, number int } // a rank's cycles can reuse numbers
	sums := map[key]*meanStep{}
	for _, a := range accounts {
		repeats := map[int]int{}
		for _, step := range a.Steps {
			k := key{repeats[step.Number], step.Number}
			repeats[step.Number]++
			if sums[k] == nil {
				sums[k] = &meanStep{number: step.Number}
			}
			sums[k].Add(step.Parts)
			sums[k].note, sums[k].accounts = cmp.Or(sums[k].note, step.Note()), sums[k].accounts+1
		}
	}
	for _, k := range slices.SortedFunc(maps.Keys(sums), func(a, b key) int { return cmp.Or(a.repeat-b.repeat, cmp.Compare(a.number, b.number)) }) {
		steps = append(steps, sums[k])
	}
	return steps
}

func (s *section) stepsChart(accounts []breakdown.RankAccount) {
	steps := meanSteps(accounts)
	if len(steps) < 2 {
		return
	}
	data := struct {
		Labels []string `json:"labels"`
		Notes  []string `json:"notes"`
		Series []part   `json:"series"`
	}{Series: partsOf(accounts[0])}
	group := ceilDiv(len(steps), ceilDiv(s.rows, 3))
	for neighbours := range slices.Chunk(steps, group) {
		step := slices.MaxFunc(neighbours, func(a, b *meanStep) int { return cmp.Compare(a.Length/a.accounts, b.Length/b.accounts) })
		data.Labels, data.Notes = append(data.Labels, strconv.Itoa(step.number)), append(data.Notes, step.note)
		for i, p := range data.Series {
			data.Series[i].Times = append(p.Times, p.of(step.Parts)/step.accounts)
		}
	}
	data.Series = slices.DeleteFunc(data.Series, func(p part) bool { return slices.Max(p.Times) == 0 })
	if len(data.Series) == 0 {
		return
	}
	var notes []string
	if group > 1 {
		notes = append(notes, fmt.Sprintf("There are %s, so each bar is the longest of %d in a row.", table.Plural(len(steps), "step"), group))
	}
	if slices.Max(data.Notes) != "" {
		notes = append(notes, "* Cut short by the recording, or first waited for earlier work. That wait is not counted.")
	}
	s.add("steps", "steps", "Step times"+meanOver(accounts), data, notes...)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
