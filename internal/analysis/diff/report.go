package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
)

// Report words a result and builds its tables. It has Failed if the gate of options has.
func Report(r *Result, options Options) *table.Report {
	report := &table.Report{Warnings: slices.Clone(r.Warnings)}
	report.Headlines = append(report.Headlines, r.describeTotal())
	if options.FailAbove != nil {
		r.gate(report, *options.FailAbove)
	}
	if r.Inferred != "" {
		report.Headlinef("Steps are inferred from %s.", r.Inferred)
	}
	if r.Worst != nil {
		report.Headlines = append(report.Headlines, r.describeRanks())
	}
	if len(r.Phases) > 1 {
		report.Headlinef("Phases are compared separately. The details are for %s steps; --phase selects another phase.", cmp.Or(string(r.Phase), "unnamed"))
	}
	if len(r.Differences) > 0 {
		var what []string
		for _, d := range r.Differences {
			what = append(what, d.What)
		}
		report.Headlinef("The runs may not be comparable. They differ in: %s.", strings.Join(what, "; "))
	}
	r.addTables(report)
	return report
}

func (r *Result) describeTotal() string {
	total, subject := r.Total, "A "+stepOf(r.Phase)
	if r.Unmarked {
		subject = "The whole trace"
	}
	if total.Delta() == 0 {
		return fmt.Sprintf("%s takes %s in both runs.", subject, table.FormatDuration(total.New.Time))
	}
	direction := "slower"
	if total.Delta() < 0 {
		direction = "faster"
	}
	sentence := fmt.Sprintf("%s is %s %s: %s → %s%s.", subject, table.FormatDuration(abs(total.Delta())), direction,
		table.FormatDuration(total.Base.Time), table.FormatDuration(total.New.Time), inBrackets(total))
	if !total.Test.Known {
		return sentence + " A run has only one step, so the noise is unknown."
	}
	verdict := "may be noise"
	if total.Test.Significant() {
		verdict = "is significant"
	}
	return fmt.Sprintf("%s That %s (±%s at 95%% confidence, from %d and %d steps).", sentence, verdict, table.FormatDuration(total.margin()), r.BaseSteps, r.NewSteps)
}

func inBrackets(c Change) string {
	if c.Base.Time == 0 {
		return ""
	}
	return " (" + plus(c.Delta()) + table.FormatPercent(c.Percent()) + ")"
}

func plus(delta int64) string {
	if delta > 0 {
		return "+"
	}
	return ""
}

func signed(delta int64) string { return plus(delta) + table.FormatDuration(delta) }

func (r *Result) describeRanks() string {
	means := fmt.Sprintf("Figures are averages over %s.", r.rankCount())
	switch b := r.Blame; {
	case b != nil && b.Ranks != nil:
		return fmt.Sprintf("The change is on %s: %s outside communication%s. The others wait %s as a result. %s",
			comm.NameRanks(b.Ranks), signed(b.Own), mostlyIn(b.Ops, b.Own), pick(b.Explained, "longer", "less"), means)
	case b != nil:
		return fmt.Sprintf("In the %s run, a different rank is slow in each step and the others wait for it, which accounts for %s of the change. Outside communication, their time changes by %s%s. %s",
			pick(b.Explained, "new", "base"), table.FormatDuration(abs(b.Explained)), signed(b.Own), mostlyIn(r.Ops, b.Own), means)
	}
	sentence := fmt.Sprintf("%s Outside communication, %s is rank %s (%s)", means, r.nameWorst(), r.Worst.rank(), signed(r.WorstOwn))
	if r.WorstOwn > 0 && r.Worst.Total.isClear() {
		sentence += mostlyIn(r.Worst.Ops, r.WorstOwn)
	}
	return sentence + "."
}

// nameWorst says what sets the worst rank apart. After a speed-up it need not have lost anything.
func (r *Result) nameWorst() string {
	if r.Total.Delta() < 0 && len(r.Ranks) > 0 {
		return "the least improved"
	}
	return "the worst"
}

// mostlyIn names the row, if any, that is over half of a change outside communication.
func mostlyIn(ops []Change, own int64) string {
	for _, c := range ops {
		if c.Kind != Communication && isMostOf(c.Delta(), own) {
			return fmt.Sprintf(", mostly in %s (%s)", c.Title(), signed(c.Delta()))
		}
	}
	return ""
}

func (c *Comparison) rankCount() string {
	if len(c.BaseRanks) == len(c.NewRanks) {
		return table.Plural(len(c.NewRanks), "rank")
	}
	return fmt.Sprintf("%d and %s", len(c.BaseRanks), table.Plural(len(c.NewRanks), "rank"))
}

// rank names the ranks of a comparison that has one on each side.
func (c *Comparison) rank() string {
	if slices.Equal(c.BaseRanks, c.NewRanks) {
		return table.FormatNumbers(c.NewRanks)
	}
	return table.FormatNumbers(c.BaseRanks) + " → " + table.FormatNumbers(c.NewRanks)
}

// Title names a row in one phrase, such as "aten::mm" or "sync: aten::item".
func (k Key) Title() string {
	if k.Cause == "" || k.Cause == k.Name {
		return cmp.Or(k.Name, string(k.Kind))
	}
	return k.Cause + ": " + k.Name
}

func pick(delta int64, up, down string) string {
	if delta > 0 {
		return up
	}
	return down
}

// Reason says in a few words what mostly made a row change, or "" if there is no more to say.
func (c Change) Reason() string {
	switch {
	case c.WaitsFor != "":
		return pick(c.Delta(), "more", "less") + " waiting for " + c.WaitsFor
	case c.OnRanks != nil && c.isClear():
		return strings.TrimSpace(c.reasonOnAnyRank() + " on " + comm.NameRanks(c.OnRanks))
	}
	return c.reasonOnAnyRank()
}

func (c Change) reasonOnAnyRank() string {
	calls, speed := c.FromCalls(), c.Delta()-c.FromCalls()
	switch {
	case c.Delta() == 0:
		return ""
	case c.HasCalls() && !c.inBoth():
		return pick(c.Delta(), "new", "gone")
	case !c.isClear():
		return "within noise"
	case c.Cause == depgraph.InDataLoader.String():
		return pick(c.Delta(), "more", "less") + " waiting for data"
	case !c.HasCalls() && (c.Kind == Idle || c.Kind == Host):
		return pick(c.Delta(), "more ", "less ") + string(c.Kind) + " time"
	case !c.HasCalls():
		return ""
	case abs(calls) > abs(speed):
		return fmt.Sprintf("%s calls (%s → %s)", pick(calls, "more", "fewer"), formatCalls(c.Base.Calls), formatCalls(c.New.Calls))
	case c.Kind != Compute: // its calls may be as fast as ever, and only hidden differently
		return pick(speed, "more", "less") + " exposed"
	case c.Base.DType != c.New.DType && c.Base.DType != "" && c.New.DType != "":
		return fmt.Sprintf("%s calls (%s → %s)", pick(speed, "slower", "faster"), c.Base.DType, c.New.DType)
	}
	return pick(speed, "slower", "faster") + " calls"
}

func formatCalls(perStep float64) string {
	return strings.TrimSuffix(strconv.FormatFloat(perStep, 'f', 1, 64), ".0")
}
