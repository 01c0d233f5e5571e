// Package collectives shows what a job's communication costs.
package collectives

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// Tables names the tables of a Report.
var Tables = []string{"groups", "parallelism", "held_up", "collectives", "experts", "clocks"}

// Report lays out the given steps, in ascending order, or all, as tables. The
// summaries are of the same steps, and of the traces that were matched.
func Report(r *comm.Result, traces []pertrace.Result[Summary], steps []int) *table.Report {
	report := &table.Report{Warnings: r.Warnings()}
	totals := r.Totals(steps)
	addHeadlines(report, r, totals, steps)
	costs := newCosts(r, traces)
	totals = costs.completed(totals)
	costs.addHeadline(report)
	addGroups(report, totals, costs)
	if r.Unmatched > 0 {
		report.Table("groups").Notef("A collective that only some ranks recorded counts in full, so these totals exceed the per-rank average.")
	}
	if slices.ContainsFunc(r.Collectives, func(c *comm.Collective) bool { return c.Last.Form.MayReturnEarly }) {
		report.Table("groups").Notef("oneCCL's calls without a recorded kernel are timed on the host, and their transfer may continue after that.")
	}
	if slices.ContainsFunc(r.Collectives, func(c *comm.Collective) bool { return c.Last.Form.ByCopies }) {
		report.Table("groups").Notef("Copy-engine collectives wait for the other ranks before the first copy, so their time excludes that wait.")
	}
	costs.addParallelism(report, totals, steps)
	costs.addHeldUp(report)
	addCollectives(report, r, costs, steps)
	addExperts(report, r, traces)
	addClocks(report, r)
	return report
}

func addHeadlines(report *table.Report, r *comm.Result, totals []*comm.Total, steps []int) {
	if len(totals) == 0 {
		switch {
		case r.Unrecorded > 0 && len(r.Groups) == 0:
			report.Headlinef("The host made %s to communicate, but their GPU work is not in the traces, so their time is unknown.", table.Plural(r.Unrecorded, "call"))
		case len(steps) > 0:
			report.Headlinef("No communication in step %s.", table.FormatNumbers(steps))
		default:
			report.Headlinef("No communication was recorded.")
		}
		return
	}
	var all, waited, shortest int64
	for _, rank := range r.Ranks {
		var messages []interval.Interval // a send is often open during a receive, which is the same time
		for i := range rank.Parts {
			p := &rank.Parts[i]
			switch wait, _, known := p.Wait(); {
			case !comm.InSteps(steps, int(p.Step)):
			case p.Form.Kind.IsPointToPoint():
				messages = append(messages, interval.Interval{Start: p.Start, End: p.Start + p.Duration})
			case known:
				all, waited, shortest = all+p.Duration, waited+wait, shortest+p.Duration-wait
			default:
				all += p.Duration
			}
		}
		all += interval.Union(messages).Length()
	}
	mean := func(ns int64) string { return table.FormatDuration(ns / int64(len(r.Ranks))) }
	switch rest := all - waited - shortest; {
	case len(r.Ranks) == 1:
		report.Headlinef("Rank %d spends %s communicating, waiting included.", r.Ranks[0].Rank, mean(all))
	case rest == all:
		report.Headlinef("On average, a rank spends %s communicating. These traces do not show how much of that is waiting.", mean(all))
	default:
		least, most, other := "", "", ""
		if slices.ContainsFunc(totals, func(t *comm.Total) bool { return t.Bounded.Count > 0 }) {
			least, most = "at least ", "at most "
		}
		if rest > 0 {
			other = ", and " + mean(rest) + " that could be either"
		}
		waiting := least + mean(waited) + " waiting for other ranks"
		if waited == 0 {
			waiting = "no visible waiting for other ranks"
		}
		report.Headlinef("On average, a rank spends %s communicating: %s, %s%s in transfer%s.",
			mean(all), waiting, most, mean(shortest), other)
	}
}

func addClocks(report *table.Report, r *comm.Result) {
	t := report.Add("clocks", "Clock offsets", table.ID("rank"), table.Duration("offset_us"), table.Duration("uncertainty_us"), table.Text("host"))
	t.Hidden = true
	var unlinked []int
	var farthest comm.Clock
	for i, c := range r.Clocks {
		t.Row(c.Rank, table.If(c.Known, c.Offset), table.If(c.Known, c.Uncertainty), table.NonZero(r.Ranks[i].Host))
		if !c.Known {
			unlinked = append(unlinked, c.Rank)
		} else if c.Distance()+c.Uncertainty > farthest.Distance()+farthest.Uncertainty {
			farthest = c
		}
	}
	switch {
	case !farthest.Known:
	case farthest.Distance() <= farthest.Uncertainty:
		report.Headlinef("Clocks agree with rank %d's to within %s (--table clocks).",
			farthest.Anchor, table.FormatDuration(farthest.Distance()+farthest.Uncertainty))
	default:
		report.Headlinef("Clocks differ from rank %d's by up to %s, give or take %s (--table clocks).",
			farthest.Anchor, table.FormatDuration(farthest.Distance()), table.FormatDuration(farthest.Uncertainty))
	}
	if len(unlinked) > 0 && len(r.Groups) > 0 {
		report.Headlinef("No collective links %s to rank %d, so the clock offset is unknown there.", comm.NameRanks(unlinked), r.Ranks[0].Rank)
	}
}
