package diagnosis

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/criticalpath"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/comm"
)

// Every figure in a finding's evidence is one that its command shows. So the
// functions here each quote the rows of one table, and return the command for that
// table with the text. A rule's sites only choose the rows.

// An evidence is a few figures and the command that shows them.
type evidence struct {
	text    string
	command table.Suggestion
	rows    []table.Match // of the command's table, if it names one
	// sites replace the rule's own if the command has its own times for them, so that no site has two.
	sites []Site
}

// finding puts a finding together.
func (j *job) finding(title string, e evidence, advice string) Finding {
	return Finding{Title: title, Evidence: e.text, Advice: advice, Command: j.suggest(e.command), Source: j.scoped(e.command), Quoted: e.rows, Sites: e.sites}
}

func (j *job) scoped(s table.Suggestion) table.Suggestion {
	if j.isOnePhase && len(s.Steps) == 0 {
		s.Phase = string(j.phase())
	}
	return s
}

func (j *job) suggest(s table.Suggestion) string {
	s = j.scoped(s)
	if j.options.Suggest == nil {
		return "kinetrace " + s.Command
	}
	s.Steps = j.profilerSteps(s.Steps)
	return j.options.Suggest(s)
}

// onRank returns the ranks with which a command shows just one.
func (j *job) onRank(rank int) []int {
	if len(j.stragglers.Totals) < 2 {
		return nil
	}
	return []int{rank}
}

// scope words what a command adds up when it is not per step.
func (j *job) scope() string {
	if j.isOnePhase {
		return fmt.Sprintf("In the %s steps", j.phase())
	}
	if len(j.options.Steps) > 0 {
		return "In the chosen steps"
	}
	return "In the whole recording"
}

// summedScope is the scope of a command that also adds up the ranks.
func (j *job) summedScope() string {
	if ranks := len(j.stragglers.Totals); ranks > 1 {
		return fmt.Sprintf("%s, summed over %d ranks", j.scope(), ranks)
	}
	return j.scope()
}

// topFor returns the value of --top that shows the row at a position, or 0 if every
// table shows that many. It leaves a margin, since the position may be a little off.
func topFor(position int) int {
	const alwaysShown = 8
	if rows := 2 * (position + 1); rows > alwaysShown {
		return rows
	}
	return 0
}

// leading returns the first few sites, less those that are dwarfed by the first.
func leading(sites []Site, most int) []Site {
	n := 0
	for n < min(len(sites), most) && 10*sites[n].Time >= sites[0].Time {
		n++
	}
	return sites[:n]
}

// listSites names sites with their times, and says where the first is.
func listSites(sites []Site) string {
	var parts []string
	for i, s := range sites {
		text := s.titleAmong(sites) + ": " + table.FormatDuration(s.Time)
		if i == 0 {
			text += s.location()
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ") + "."
}

// quoteSites is the evidence of a rule whose sites no other command adds up.
func quoteSites(lead string, r *result, most int) evidence {
	return evidence{text: lead + ": " + listSites(leading(r.sites, most)), command: table.Suggestion{Command: "summary", Table: "sites"}}
}

const perStep = "Per step"

// quotePath is the evidence of a rule whose sites are rows of critical-path's table of names.
func (j *job) quotePath(r *result, most int) evidence {
	names, err := criticalpath.Names(j.paths, j.path, criticalpath.Options{Steps: j.options.Steps})
	if err != nil {
		return quoteSites(perStep, r, most)
	}
	var sites []Site
	var rows []int
	for row := range names.Rows() {
		name, _ := names.Cell(row, "name").(string)
		at := slices.IndexFunc(r.sites, func(s Site) bool { return s.What == name && names.Cell(row, "class") == s.Cause.String() })
		if at < 0 {
			continue
		}
		s := r.sites[at]
		s.Time, _ = names.Cell(row, "time_us_per_step").(int64)
		sites, rows = append(sites, s), append(rows, row)
	}
	if len(sites) == 0 { // the path lumps its shortest names together
		return quoteSites(perStep, r, most)
	}
	quoted := leading(sites, most)
	e := evidence{
		text:    "On the critical path, per step: " + listSites(quoted),
		command: table.Suggestion{Command: "critical-path", Table: "names", Top: topFor(rows[len(quoted)-1])},
		sites:   sites,
	}
	for _, s := range quoted {
		e.rows = append(e.rows, table.Match{"class": s.Cause.String(), "name": table.NonZero(s.What)})
	}
	return e
}

// quoteGroups is the evidence of a rule whose sites are kinds of collective in a
// process group. Of several groups with one purpose, it quotes the slowest.
func (j *job) quoteGroups(r *result, most int) evidence {
	totals := j.stragglers.Comm.Totals(j.options.Steps)
	var parts []string
	var rows []table.Match
	last := 0
	for _, s := range leading(r.sites, most) {
		at := slices.IndexFunc(totals, func(t *comm.Total) bool {
			return string(t.Kind) == s.What && groupName(t.Group.Name, t.Group.Description) == s.Group
		})
		if at >= 0 {
			parts, last = append(parts, describeTotal(totals[at])), max(last, at)
			rows = append(rows, table.Match{"group": totals[at].Group.Label(), "kind": totals[at].Kind})
		}
	}
	if len(parts) == 0 { // the calls belong to no known group
		return quoteSites(exposedTransfers, r, most)
	}
	return evidence{
		text:    j.scope() + ": " + strings.Join(parts, "; ") + ".",
		command: table.Suggestion{Command: "collectives", Table: "groups", Top: topFor(last)}, rows: rows,
	}
}

func describeTotal(t *comm.Total) string {
	text := string(t.Kind)
	if t.Group.Name != "" {
		text += " (group " + t.Group.Label() + ")"
	}
	if 2*t.Measured.Count <= t.Count { // the transfers of most are unknown
		text += fmt.Sprintf(" takes %s in %s", table.FormatDuration(t.Time), table.Plural(t.Count, "call"))
		if _, bus := t.Bounded.Bandwidths(t.Kind, t.Group.Size); bus > 0 && !math.IsInf(bus, 0) {
			text += ", at a bus bandwidth of " + formatRate(bus)
		}
		return text
	}
	text += " has a transfer time of " + table.FormatDuration(t.Measured.Time)
	if t.Measured.Count == t.Count {
		text += " in " + table.Plural(t.Count, "call")
	}
	if _, bus := t.Measured.Bandwidths(t.Kind, t.Group.Size); bus > 0 && !math.IsInf(bus, 0) {
		text += ", at a bus bandwidth of " + formatRate(bus)
	}
	return text
}

func formatRate(bytesPerNS float64) string { return table.Float("rate").Format(bytesPerNS) + " GB/s" }

// whereAndWhen names the ranks and the steps that a rule's time is mainly in, if
// they are few among all.
func (j *job) whereAndWhen(r *result) string {
	var where []string
	if n := len(r.ranks); n > 0 && 2*n <= len(j.stragglers.Totals) {
		where = append(where, "on "+comm.NameRanks(r.ranks))
	}
	all := len(byNumber(j.steps))
	mean := r.removed.sum() / int64(max(1, all))
	var steps []int
	for _, step := range r.removed {
		if 10*step.Time > mean {
			steps = append(steps, step.Number)
		}
	}
	switch n := len(steps); {
	case n == 0 || 2*n >= all:
	case n == 1:
		where = append(where, fmt.Sprintf("in step %d; the figures are averaged over all steps", steps[0]))
	default:
		where = append(where, "in steps "+table.FormatNumbers(steps)+"; the figures are averaged over all steps")
	}
	if len(where) == 0 {
		return ""
	}
	return " It happens mainly " + strings.Join(where, " ") + "."
}

// adviseAllRanks begins the advice to look at the whole job.
func (j *job) adviseAllRanks() string {
	if j.options.RanksChosen {
		return "First run without --rank"
	}
	return "First analyse the traces of all ranks"
}
