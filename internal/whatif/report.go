package whatif

import (
	"fmt"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// Tables names the tables that Report can return.
var Tables = []string{"levers", "total", "changes"}

// Report turns a prediction into tables.
func (r *Result) Report() *table.Report {
	report := &table.Report{Warnings: r.warnings}
	if r.plan.ranksLevers() {
		r.introduceLevers(report)
	} else {
		r.describePrediction(report)
	}
	r.describeLimits(report)
	r.addLevers(report) // the first table is the one that CSV gets
	r.addTotal(report)
	r.addChanges(report)
	return report
}

func (r *Result) introduceLevers(report *table.Report) {
	report.Headlinef("%s takes %s.", r.subject(), table.FormatDuration(r.Job.Replayed))
	if len(r.Levers) > 0 {
		report.Headlines[0] += " Each gain below is for one change alone, so they do not add up."
	}
}

func (r *Result) describePrediction(report *table.Report) {
	p, before := r.Prediction, r.Job.Replayed
	outcome := "still take " + table.FormatDuration(before)
	if p.Gain != 0 {
		direction := "less"
		if p.Gain < 0 {
			direction = "more"
		}
		size := max(p.Gain, -p.Gain)
		outcome = fmt.Sprintf("take %s instead of %s: %s %s (%s)", table.FormatDuration(p.Step), table.FormatDuration(before),
			table.FormatDuration(size), direction, table.FormatShare(size, before))
	}
	report.Headlinef("%s would %s.", r.subject(), outcome)
	if p.Limit.Time > 0 {
		report.Headlines[0] += fmt.Sprintf(" The bottleneck is then %s.", r.describeLimit(p.Limit))
	}
}

func (r *Result) subject() string {
	if r.Traces[0].Value.StepSource == index.WholeTrace {
		return "The whole trace (it has no step markers)"
	}
	return "A step"
}

// describeLimits says how far the prediction can be trusted.
func (r *Result) describeLimits(report *table.Report) {
	var text string
	if unexplained := r.Job.Unexplained; unexplained > 0 {
		text = fmt.Sprintf("The trace does not show the cause of %s (%s) of the step, so the prediction keeps that delay as recorded.",
			table.FormatDuration(unexplained), table.FormatShare(unexplained, r.Job.Recorded))
	}
	if r.Job.IsBound {
		text += fmt.Sprintf(" With only %d of %d ranks, the gain from changing just those is an upper bound: "+
			"the others are assumed to keep up, and waiting for them counts as communication.",
			len(r.matched.Ranks), r.matched.WorldSize)
	} else if unmatched := r.Job.Unmatched; 100*unmatched >= r.Job.Recorded && unmatched > 0 {
		text += fmt.Sprintf(" %s per step is in communication that could not be matched across ranks. That counts as transfer, though it may be waiting, "+
			"so faster communication may gain less than shown, and other changes more.", table.FormatDuration(unmatched))
	}
	if text = strings.TrimSpace(text + " " + r.Job.SpentLead()); text != "" {
		report.Headlines = append(report.Headlines, text)
	}
}

var resourceNames = map[replay.Resource]string{replay.Host: "the host", replay.GPU: "the GPU", replay.Communication: "communication"}

func (r *Result) describeLimit(limit replay.Limit) string {
	text := resourceNames[limit.Resource]
	if len(r.matched.Ranks) > 1 {
		text += fmt.Sprintf(" of rank %d", limit.Rank)
	}
	return text + ", busy for " + table.FormatDuration(limit.Time)
}

func (r *Result) limitColumns() []table.Column {
	return []table.Column{
		table.Text("limit").As("next bottleneck"), table.ID("limit_rank").As("on rank").ShownIf(len(r.matched.Ranks) > 1),
		table.Duration("limit_us").As("busy").Optional(),
	}
}

func limitCells(limit replay.Limit) []any {
	known := limit.Time > 0
	return []any{table.If(known, limit.Resource), table.If(known, limit.Rank), table.If(known, limit.Time)}
}

func (r *Result) addTotal(report *table.Report) {
	job, p := r.Job, r.Prediction
	t := report.Add("total", "Average step", append([]table.Column{
		table.Duration("recorded_us"), table.Duration("replayed_us"), table.Duration("predicted_us"),
		table.Duration("gain_us"), table.Percent("gain_pct").As("share"), table.Duration("unexplained_us"), table.Duration("unmatched_us"), table.Bool("bound"),
	}, r.limitColumns()...)...)
	t.Hidden = true // the headlines say it all
	t.Row(append([]any{job.Recorded, job.Replayed, p.Step, p.Gain, table.Share(p.Gain, job.Replayed), job.Unexplained, job.Unmatched, job.IsBound}, limitCells(p.Limit)...)...)
}

func (r *Result) addChanges(report *table.Report) {
	if len(r.Changes) == 0 {
		return
	}
	t := report.Add("changes", "Gain per step, by change",
		table.Text("change"), table.Count("matches"), table.Duration("gain_us"), table.Percent("gain_pct").As("share"))
	t.Top = table.All
	for _, change := range r.Changes {
		t.Row(change.Name, table.NonZero(change.Matches), change.Gain, table.Share(change.Gain, r.Job.Replayed))
	}
}

func (r *Result) addLevers(report *table.Report) {
	if !r.plan.ranksLevers() {
		return
	}
	t := report.Add("levers", "Time saved per step by speeding up each part", append([]table.Column{
		table.Text("lever").As("speed up"), table.Duration("half_gain_us").As("twice as fast"), table.Duration("free_gain_us").As("eliminated"),
		table.Percent("free_gain_pct").As("share"),
	}, r.limitColumns()...)...)
	t.Empty = "There is nothing to change: the steps have no host events and no GPU work."
	gaining := 0
	for _, lever := range r.Levers {
		if lever.Free.Gain > 0 {
			gaining++
		}
		var half any
		if lever.Half != nil {
			half = lever.Half.Gain
		}
		free := lever.Free
		t.Row(append([]any{lever.Name, half, free.Gain, table.Share(free.Gain, r.Job.Replayed)}, limitCells(free.Limit)...)...)
	}
	if len(r.Levers) > 0 {
		// Levers that gain nothing are left to --top, but for a few that show as much.
		const fewest, most = 5, 15
		t.Top = min(max(gaining, fewest), most)
		t.Notef("The next bottleneck is the busiest resource once that part is eliminated.")
		t.Notef("To try another factor, or several selectors at once, use --scale 'SELECTOR=FACTOR'.")
	}
}
