package stragglers

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

// Tables names the tables of a Report.
var Tables = []string{"verdict", "suspects", "uneven", "stages", "pipeline", "microbatches", "network", "ranks", "comm_kernels", "compute_kernels", "steps"}

// Report lays the result out as tables.
func (r *Result) Report() *table.Report {
	report := &table.Report{Warnings: r.Warnings}
	r.addHeadlines(report)
	r.addStragglers(report, "verdict", "Stragglers", r.Verdict)
	r.addStragglers(report, "suspects", "Possible stragglers (too little evidence to be sure)", r.Suspects)
	r.addUneven(report)
	r.addStages(report)
	r.addPipeline(report)
	r.addNetwork(report)
	r.addRanks(report)
	r.addKernels(report, "comm_kernels", "Communication kernels that vary most across ranks", Communicating)
	r.addKernels(report, "compute_kernels", "Compute kernels that vary most across ranks", Computing)
	r.addSteps(report)
	return report
}

func (r *Result) addStragglers(report *table.Report, name, title string, list []Straggler) {
	columns := []table.Column{
		table.ID("rank"), table.Text("cause"), table.Duration("cost_us_per_step").As("cost/step"), table.Percent("cost_pct").Hidden(),
		table.Count("late_steps"), table.Count("steps").Hidden(), table.Text("pattern"), table.Prose("detail"),
		table.Text("late_step_numbers").Hidden(), table.Text("host").Hidden(), table.ID("peer_rank").Hidden(), table.Bool("cost_is_upper_bound").Hidden(),
	}
	if r.Parts > 0 {
		columns[2], columns[4] = columns[2].As("cost"), columns[4].Hidden()
	}
	if name == "suspects" {
		columns[6] = columns[6].Hidden()
		columns = append(columns, table.Prose("doubt").Hidden())
	}
	t := report.Add(name, title, columns...)
	t.Top = 8
	for _, s := range list {
		pattern := "occasional"
		if s.Persistent {
			pattern = "persistent"
		}
		t.Row([]any{
			s.Rank, s.Cause, s.Cost, table.Share(s.Cost, s.Step), len(s.LateSteps), len(r.Steps), table.If(max(len(r.Steps), r.Parts) >= minSteps, pattern), s.Detail,
			formatSet(s.LateSteps), table.NonZero(s.Host), table.If(s.Peer != NoPeer, s.Peer), r.IsBound, s.Doubt,
		}[:len(columns)]...)
	}
}

func (r *Result) addUneven(report *table.Report) {
	t := report.Add("uneven", "A different rank is slow each time",
		table.Text("rank_numbers").As("ranks"), table.Text("cause"), table.Duration("delay_us"), table.Duration("cost_us_per_step").As("cost/step"), table.Prose("detail"))
	if u := r.Uneven; u != nil {
		t.Row(table.NonZero(table.FormatNumbers(u.Ranks)), u.Cause, table.NonZero(u.Delay), u.Cost, table.NonZero(u.Detail))
	}
}

func (r *Result) addStages(report *table.Report) {
	t := report.Add("stages", "Pipeline stages", append([]table.Column{
		table.ID("stage"), table.Text("rank_numbers").As("ranks"), table.Duration("busy_us").Bar(), table.Percent("busy_pct").As("of the step"),
	}, passColumns()...)...)
	for i, s := range r.Stages {
		t.Row(append([]any{i, table.FormatNumbers(s.Ranks), s.Busy, table.Share(s.Busy, r.MeanStep)}, r.passCells(i)...)...)
	}
	if len(r.Stages) > 0 {
		t.Notef("Busy is the step time of a stage's median rank, with all communication removed.")
	}
}

func (r *Result) addNetwork(report *table.Report) {
	t := report.Add("network", "Groups whose transfers are slow on every rank",
		table.Text("group"), table.Text("rank_numbers").As("ranks"), table.Duration("transfer_us_per_step").As("transfer/step"),
		table.Duration("usual_us_per_step").As("in similar groups"), table.Duration("cost_us_per_step").As("cost/step"),
		table.Count("like_groups").Hidden(), table.Prose("hosts"))
	for _, g := range r.SlowGroups {
		t.Row(g.Group.Label(), table.FormatNumbers(g.Group.Members), g.Transfer, g.Usual, g.Cost, g.Similar, table.NonZero(strings.Join(g.Hosts, ", ")))
	}
}

func (r *Result) addSteps(report *table.Report) {
	t := report.Add("steps", "Each rank's complete steps",
		table.ID("rank"), table.ID("step"), table.Duration("window_us"), table.Duration("compute_us"), table.Duration("memcpy_us"),
		table.Duration("wait_us"), table.Duration("idle_us"), table.Duration("dataloader_us"), table.Duration("host_us"))
	t.Hidden = true
	t.Notef("Wait is exposed communication, including transfer time. The last two columns are host time, and overlap the others.")
	for _, rank := range r.Accounts {
		for i, a := range rank.Steps {
			t.Row(rank.Rank, r.Steps[i], a.Window, a.Compute, a.Copy, a.Comm, a.Idle, a.Loader, a.Host)
		}
	}
}

// ruleOfThumb states the usual reading of the ranks table, and how it bears on the verdict.
func (r *Result) ruleOfThumb() string {
	const rule = "A straggler has the least communication time, because the others wait for it"
	least := r.Totals[0].Rank
	isLeast := func(s Straggler) bool { return s.Rank == least }
	switch {
	case slices.ContainsFunc(r.Verdict, isLeast):
		return fmt.Sprintf("%s: here rank %d.", rule, least)
	case len(r.Verdict) > 0:
		return rule + ". That holds only among ranks with the same groups and stage, which the analysis allows for."
	case slices.ContainsFunc(r.Suspects, isLeast):
		return fmt.Sprintf("%s: here that would be rank %d, but the evidence is thin.", rule, least)
	}
	return rule + ". Having the least does not by itself make a rank a straggler."
}

func (r *Result) addRanks(report *table.Report) {
	t := report.Add("ranks", "Ranks by communication time, least first",
		table.ID("rank"), table.Duration("comm_us").As("communication"), table.Duration("compute_us"),
		table.Path("path"), table.Text("host").Hidden(), table.Count("captures").Hidden())
	t.Ends = true
	for _, total := range r.Totals {
		t.Row(total.Rank, total.Comm, total.Compute, total.Path, table.NonZero(total.Host), total.Traces)
	}
	if n := len(r.Totals); n > 1 && r.Totals[0].Comm < r.Totals[n-1].Comm {
		t.Notef("%s", r.ruleOfThumb())
	}
}

func (r *Result) addKernels(report *table.Report, name, title string, use Use) {
	t := report.Add(name, title,
		table.Name("name"), table.Duration("std_dev_us"), table.Duration("mean_us").Optional(),
		table.Duration("min_us"), table.ID("min_rank").As("on rank"), table.Duration("max_us"), table.ID("max_rank").As("on rank"),
		table.Count("ranks").Hidden())
	t.Top, t.Hidden = 5, len(r.Totals) < 2
	for _, k := range r.Kernels {
		if k.Use == use {
			t.Row(k.Name, table.If(k.Times.Count > 1, int64(math.Round(k.Times.StdDev()))), int64(math.Round(k.Times.Mean)),
				k.Min, k.MinRank, k.Max, k.MaxRank, k.Ranks)
		}
	}
}
