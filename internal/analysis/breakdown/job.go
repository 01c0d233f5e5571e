package breakdown

import (
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
)

// addJob compares the mean step of every device, in a table that does not grow
// with the job.
func (v *view) addJob() {
	title := "Average step across the job"
	if !v.hasSteps() {
		title = "The whole trace across the job"
	}
	t := v.Add("job", title, append([]table.Column{table.Depth("depth"), table.Text("part")}, analysis.SpreadColumns()...)...)
	t.Hidden, t.Top = !v.isJob(), table.All
	if v.isOneRank() {
		t.Title = strings.Replace(title, "job", "devices", 1)
		t.Columns[t.Index("min_rank")].IsHidden, t.Columns[t.Index("max_rank")].IsHidden = true, true
		t.Notef("The median is taken over GPUs, separately for each row. --table causes, idle and steps list each device.")
	} else {
		t.Notef("The median is taken over ranks, separately for each row. --rank N shows one rank in full.")
	}

	accounts := v.subjects()
	sums, counts := make([]depgraph.Parts, len(accounts)), make([]int, len(accounts))
	var all depgraph.Parts
	for i := range accounts {
		sums[i], counts[i] = accounts[i].UsualSteps()
		all.Add(sums[i])
	}
	row := func(depth int, part string, time func(*depgraph.Parts) int64) {
		samples := make([]analysis.Sample, len(accounts))
		for i, a := range accounts {
			samples[i] = analysis.Sample{Rank: a.Rank, Time: time(&sums[i]) / int64(counts[i])}
		}
		t.Row(append([]any{depth, part}, analysis.SpreadCells(samples)...)...)
	}
	row(0, "window", func(p *depgraph.Parts) int64 { return p.Length })
	depth := 1
	if len(v.devices) > 0 {
		row(1, "compute", func(p *depgraph.Parts) int64 { return p.Compute })
		row(1, "exposed_comm", func(p *depgraph.Parts) int64 { return p.ExposedComm })
		row(1, "exposed_memcpy", func(p *depgraph.Parts) int64 { return p.ExposedMemcpy })
		row(1, "idle", func(p *depgraph.Parts) int64 { return p.Idle })
		depth++
	}
	for _, cause := range all.Causes.Ranked() {
		row(depth, cause.String(), func(p *depgraph.Parts) int64 { return p.Causes[cause] })
	}
}
