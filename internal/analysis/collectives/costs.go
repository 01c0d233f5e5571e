package collectives

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// costs adds up a job's exposed time, over all ranks.
type costs struct {
	matched  *comm.Result
	traces   []pertrace.Result[Summary]
	all      int64
	byGroup  list.Tally[groupKind, int64]
	byWaiter list.Tally[holdUp, heldTime]
}

type groupKind struct {
	group *comm.Group
	kind  comm.Kind
}

type holdUp struct {
	parallelism event.Parallelism
	kind        comm.Kind
	waiter      string
}

type heldTime struct {
	calls int
	time  int64
}

func newCosts(r *comm.Result, traces []pertrace.Result[Summary]) *costs {
	c := &costs{matched: r, traces: traces}
	add := func(g *comm.Group, kind comm.Kind, p *comm.Part) {
		if time, waiter := c.ofPart(p); time > 0 {
			c.all += time
			*c.byGroup.Row(groupKind{g, kind}, 0) += time
			held := c.byWaiter.Row(holdUp{g.Parallelism(kind), kind, cmp.Or(waiter.Op, waiter.Kernel)}, heldTime{})
			held.calls, held.time = held.calls+1, held.time+time
		}
	}
	for _, collective := range r.Collectives {
		for _, p := range collective.Parts {
			add(collective.Group, collective.Kind, p)
		}
	}
	for _, g := range r.Groups {
		for _, p := range g.Messages {
			add(g, p.Form.Kind, p)
		}
	}
	return c
}

func (c *costs) ofPart(p *comm.Part) (exposed int64, waiter comm.Waiter) {
	trace, call := p.Position()
	e := &c.traces[trace].Value.Exposures
	return e.Calls[call].Time, e.Waiters[e.Calls[call].Waiter]
}

// ofCollective returns the mean member's exposed time, and what the most exposed member held up.
func (c *costs) ofCollective(collective *comm.Collective) (mean int64, waiter comm.Waiter) {
	var sum, longest int64
	for _, p := range collective.Parts {
		time, own := c.ofPart(p)
		if sum += time; time > longest {
			longest, waiter = time, own
		}
	}
	return sum / int64(len(collective.Parts)), waiter
}

func (c *costs) exposedIn(t *comm.Total) int64 { return *c.byGroup.Row(groupKind{t.Group, t.Kind}, 0) }

func (c *costs) ofMeanRank(sum int64) int64 { return sum / int64(max(1, len(c.matched.Ranks))) }

// completed adds an empty total for the calls that are exposed in the chosen steps, but that others launched.
func (c *costs) completed(totals []*comm.Total) []*comm.Total {
	present := map[groupKind]bool{}
	for _, t := range totals {
		present[groupKind{t.Group, t.Kind}] = true
	}
	for _, key := range c.byGroup.Keys {
		if !present[key] {
			totals = append(totals, &comm.Total{Group: key.group, Kind: key.kind})
		}
	}
	return totals
}

func (c *costs) addHeadline(report *table.Report) {
	if len(c.matched.Groups) > 0 && len(c.byGroup.Keys) > 0 {
		report.Headlinef("Of the communication, %s is exposed (not overlapped with compute).", table.FormatDuration(c.ofMeanRank(c.all)))
	}
}

// timesByParallelism adds up all ranks' calls. Like the headline, it counts once the time in which several messages are open.
func timesByParallelism(r *comm.Result, steps []int) map[event.Parallelism]int64 {
	type owner struct {
		parallelism event.Parallelism
		trace       int
	}
	times, messages := map[event.Parallelism]int64{}, map[owner][]interval.Interval{}
	for _, c := range r.Collectives {
		for _, p := range c.Parts {
			if comm.InSteps(steps, int(p.Step)) {
				times[c.Group.Parallelism(c.Kind)] += p.Duration
			}
		}
	}
	for _, g := range r.Groups {
		for _, p := range g.Messages {
			if trace, _ := p.Position(); comm.InSteps(steps, int(p.Step)) {
				key := owner{g.Parallelism(p.Form.Kind), trace}
				messages[key] = append(messages[key], interval.Interval{Start: p.Start, End: p.Start + p.Duration})
			}
		}
	}
	for key, spans := range messages {
		times[key.parallelism] += interval.Union(spans).Length()
	}
	return times
}

func (c *costs) addParallelism(report *table.Report, totals []*comm.Total, steps []int) {
	type sums struct {
		groups  map[*comm.Group]bool
		exposed int64
	}
	var rows list.Tally[event.Parallelism, sums]
	for _, t := range totals {
		row := rows.Row(t.Group.Parallelism(t.Kind), sums{})
		if row.groups == nil {
			row.groups = map[*comm.Group]bool{}
		}
		row.groups[t.Group], row.exposed = true, row.exposed+c.exposedIn(t)
	}
	times := timesByParallelism(c.matched, steps)
	t := report.Add("parallelism", "By type of parallelism, averaged over ranks",
		table.Text("parallelism"), table.Count("degree"), table.Count("groups").Hidden(), table.Duration("total_us").Sum(),
		table.Duration("exposed_us").Sum().Bar(), table.Percent("exposed_pct").As("% exposed"))
	t.Hidden = !slices.ContainsFunc(rows.Keys, func(p event.Parallelism) bool { return p != 0 })
	layout := c.matched.Layout()
	for _, i := range list.Top(rows.Rows, len(rows.Rows), func(a, b *sums) int { return cmp.Compare(b.exposed, a.exposed) }) {
		p, row := rows.Keys[i], rows.Rows[i]
		t.Row(p.String(), table.NonZero(layout.Degrees[p]), len(row.groups), c.ofMeanRank(times[p]), c.ofMeanRank(row.exposed), table.Share(row.exposed, times[p]))
	}
	if len(t.Rows()) > 0 && t.Cell(0, "parallelism") == event.Parallelism(0).String() {
		t.Notef("To label a group, name the dimensions of its DeviceMesh, or give new_group a group_desc such as \"tp\".")
	}
}

func (c *costs) addHeldUp(report *table.Report) {
	t := report.Add("held_up", "Work blocked by exposed communication, averaged over ranks",
		table.Text("parallelism").Optional(), table.Text("kind"), table.Name("held_up"), table.Count("calls").Sum().Hidden(), table.Duration("exposed_us").Sum())
	t.Top, t.Hidden = 5, c.all == 0
	rows := c.byWaiter.Rows
	for _, i := range list.Top(rows, len(rows), func(a, b *heldTime) int { return cmp.Compare(b.time, a.time) }) {
		key := c.byWaiter.Keys[i]
		t.Row(key.parallelism.String(), key.kind, table.NonZero(key.waiter), rows[i].calls, c.ofMeanRank(rows[i].time))
	}
	if slices.ContainsFunc(c.byWaiter.Keys, func(key holdUp) bool { return key.waiter == "" }) {
		t.Notef("A row without a name blocked no recorded work, usually because the host had not launched any yet.")
	}
}
