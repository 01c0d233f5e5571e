package diff

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

// Tables names the tables of Report.
var Tables = []string{"total", "parts", "phases", "ops", "shapes", "changes", "worst", "ranks", "differences"}

func (r *Result) addTables(report *table.Report) {
	r.addTotal(report)
	r.addPhases(report)
	r.addParts(report)

	ops := addChanges(report, "ops", "By op and cause", r.Ops)
	ops.Top, ops.Hidden = 10, r.isSame()
	shapes := addChanges(report, "shapes", "By shape", slices.DeleteFunc(slices.Clone(r.Leaves), func(c Change) bool { return c.Shape == "" }))
	shapes.Top, shapes.Hidden = 5, r.isSame()
	addChanges(report, "changes", "Every change, by op, shape and cause", r.Leaves).Hidden = true

	var worst Comparison
	if r.Worst != nil {
		worst = *r.Worst
	}
	t := addChanges(report, "worst", "Rank "+worst.rank()+", "+r.nameWorst(), worst.Ops)
	// Where the headline credits a speed-up to some ranks, the one that gained least explains nothing.
	t.Top, t.Hidden = 4, r.isSame() || r.Blame != nil && r.Total.Delta() < 0
	r.addRanks(report)

	t = report.Add("differences", "How the runs differ", table.Text("what"), table.Prose("base"), table.Prose("new"))
	for _, d := range r.Differences {
		t.Row(d.What, d.Base, d.New)
	}
}

func (r *Result) isSame() bool {
	changed := func(c Change) bool { return c.Delta() != 0 }
	return !slices.ContainsFunc(r.Leaves, changed) && (r.Worst == nil || !slices.ContainsFunc(r.Worst.Leaves, changed))
}

func timeColumns() []table.Column {
	return []table.Column{
		table.Duration("base_us"), table.Duration("new_us"), table.Duration("delta_us").As("change"),
		table.Percent("delta_pct").As("%"), table.Bool("significant"),
	}
}

func (c Change) timeCells() []any {
	return []any{c.Base.Time, c.New.Time, c.Delta(), c.Percent(), c.significance()}
}

func (c Change) significance() any { return table.If(c.Test.Known, c.Test.Significant()) }

func (r *Result) addTotal(report *table.Report) {
	t := report.Add("total", "Average step", append(timeColumns(),
		table.Duration("margin_us"), table.Float("p_value"), table.Count("base_steps"), table.Count("new_steps"),
		table.ID("base_rank"), table.ID("new_rank"), table.Text("phase"), table.Count("base_ranks"), table.Count("new_ranks"))...)
	t.Hidden, t.Records = true, true
	test := r.Total.Test
	t.Row(append(r.Total.timeCells(), table.If(test.Known, r.Total.margin()), table.If(test.Known, test.P),
		r.BaseSteps, r.NewSteps, onlyRank(r.BaseRanks), onlyRank(r.NewRanks), table.NonZero(string(r.Phase)), len(r.BaseRanks), len(r.NewRanks))...)
}

func onlyRank(ranks []int) any { return table.If(len(ranks) == 1, ranks[0]) }

func (r *Result) addPhases(report *table.Report) {
	t := report.Add("phases", "By phase", append([]table.Column{table.Text("phase"), table.Count("base_steps"), table.Count("new_steps")}, timeColumns()...)...)
	t.Hidden = len(r.Phases) < 2
	for _, p := range r.Phases {
		if p.Phase != "" {
			t.Row(append([]any{string(p.Phase), p.BaseSteps, p.NewSteps}, p.Total.timeCells()...)...)
		}
	}
}

func (r *Result) addParts(report *table.Report) {
	t := report.Add("parts", "Time per "+stepOf(r.Phase), append([]table.Column{table.Text("kind")}, timeColumns()...)...)
	for _, c := range r.Parts {
		t.Row(append([]any{string(c.Kind)}, c.timeCells()...)...)
	}
	if r.OnCPU {
		t.Notef("There is no GPU work, so this is the main thread's time: in ops, waiting for collectives, and elsewhere on the host.")
	} else if slices.ContainsFunc(r.Parts, func(c Change) bool { return c.Kind == Communication || c.Kind == Memcpy }) {
		t.Notef("Only exposed communication and copies are counted.")
	}
	if r.LeftOut > 0 {
		t.Notef("This excludes %s.", table.Plural(r.LeftOut, "partial step"))
	}
}

// addChanges gives every table of rows the same columns.
func addChanges(report *table.Report, name, title string, changes []Change) *table.Table {
	t := report.Add(name, title,
		table.Text("kind"), table.Name("name"), table.Text("cause").Hidden(), table.Name("shape"),
		table.Duration("base_us").Sum().Optional(), table.Duration("new_us").Sum().Optional(), table.Duration("delta_us").As("change").Sum(),
		table.Float("base_calls").Hidden(), table.Float("new_calls").Hidden(),
		table.Duration("from_calls_us").Sum().Hidden(), table.Duration("from_speed_us").Sum().Hidden(),
		table.Text("base_dtype").Hidden(), table.Text("new_dtype").Hidden(), table.Bool("significant").Hidden(),
		table.Text("reason"))
	for _, c := range changes {
		called := c.HasCalls()
		t.Row(string(c.Kind), c.Title(), table.NonZero(c.Cause), table.NonZero(c.Shape), c.Base.Time, c.New.Time, c.Delta(),
			table.If(called, c.Base.Calls), table.If(called, c.New.Calls),
			table.If(called, c.FromCalls()), table.If(called, c.Delta()-c.FromCalls()),
			table.NonZero(c.Base.DType), table.NonZero(c.New.DType), c.significance(), table.NonZero(c.Reason()))
	}
	return t
}

func (r *Result) addRanks(report *table.Report) {
	t := report.Add("ranks", "By rank, worst first", slices.Concat(
		[]table.Column{table.ID("rank")}, timeColumns(), []table.Column{table.Duration("own_delta_us").As("outside comm")})...)
	t.Hidden = true
	for _, c := range r.Ranks {
		if len(r.Ranks) > 1 {
			t.Row(slices.Concat([]any{c.Rank}, c.Total.timeCells(), []any{c.OwnDelta})...)
		}
	}
}
