package collectives

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/comm"
)

// sizeCell is absent for a guessed group whose members were not all seen.
func sizeCell(g *comm.Group) any {
	return table.If(g.Size > 0 && (g.Name != "" || g.Size == len(g.Members) && g.Size > 1), g.Size)
}

// transferColumns are filled by transferCells.
func transferColumns(measured, bounded, besideWait bool) []table.Column {
	transfer := table.Duration("transfer_us").Sum().ShownIf(measured)
	if besideWait { // it is then the total less the wait, so a narrow table can best spare it
		transfer = transfer.Optional()
	}
	return []table.Column{
		transfer,
		table.Float("algbw_gbps").Hidden(),
		table.Float("busbw_gbps").As("bus GB/s").ShownIf(measured),
		table.Duration("transfer_at_most_us").As("transfer ≤").ShownIf(bounded).Optional(),
		table.Float("busbw_at_least_gbps").As("bus GB/s ≥").ShownIf(bounded && !measured),
	}
}

func transferCells(g *comm.Group, kind comm.Kind, measured, bounded comm.Transfers) []any {
	algorithm, bus := measured.Bandwidths(kind, g.Size)
	_, atLeast := bounded.Bandwidths(kind, g.Size)
	return []any{table.If(measured.Count > 0, measured.Time), algorithm, bus, table.If(bounded.Count > 0, bounded.Time), atLeast}
}

func addGroups(report *table.Report, totals []*comm.Total, costs *costs) {
	has := func(test func(*comm.Total) bool) bool { return slices.ContainsFunc(totals, test) }
	bounded, compared := has(func(t *comm.Total) bool { return t.Bounded.Count > 0 }), has(func(t *comm.Total) bool { return t.Compared > 0 })
	t := report.Add("groups", "Process groups by time, averaged over their ranks", slices.Concat([]table.Column{
		table.Text("group"), table.Text("description").Hidden(), table.Count("size").Optional(), table.Text("rank_numbers").Hidden(),
		table.Text("kind"), table.Count("calls").Sum(), table.Bytes("bytes").Sum().Optional(), table.Duration("total_us").Sum(),
	}, transferColumns(has(func(t *comm.Total) bool { return t.Measured.Count > 0 }), bounded, compared), []table.Column{
		table.Duration("wait_us").Sum().ShownIf(compared), table.ID("last_rank").As("waits for").ShownIf(compared),
		table.Count("last_count").Hidden(), table.Text("matched_by").Hidden(),
		table.Duration("exposed_us").Sum().Hidden(), table.Duration("member_exposed_us").As("exposed").Sum(),
		table.Text("parallelism").ShownIf(has(func(t *comm.Total) bool { return t.Group.Parallelism(t.Kind) != 0 })).Optional(),
	})...)
	t.Top = 10
	for _, total := range totals {
		g, known, exposed := total.Group, total.Compared > 0, costs.exposedIn(total)
		t.Row(slices.Concat([]any{
			g.Label(), table.NonZero(g.Description), sizeCell(g), table.FormatNumbers(g.Members),
			total.Kind, total.Count, table.NonZero(total.Bytes), total.Time,
		}, transferCells(g, total.Kind, total.Measured, total.Bounded), []any{
			table.If(known, total.Wait), table.If(total.Wait > 0, total.LastRank), table.If(total.Wait > 0, total.LastCount), table.NonZero(total.Method),
			costs.ofMeanRank(exposed), exposed / int64(len(g.Members)), g.Parallelism(total.Kind).String(),
		})...)
	}
	if bounded {
		t.Notef("Where a group's ranks are missing, one of them may have arrived last, so the transfer time is an upper bound.")
	}
	if has(func(t *comm.Total) bool { return t.Kind.IsPointToPoint() }) {
		t.Notef("Sends and receives are not barriers: their time includes any wait for the other side.")
	}
	if has(func(t *comm.Total) bool { return t.Kind == comm.SendRecv }) {
		t.Notef("NCCL also runs all-to-all in SendRecv kernels; those that the trace does not identify are listed as send_recv.")
	}
	if has(func(t *comm.Total) bool {
		return !t.Kind.IsPointToPoint() && len(t.Group.Members) > 1 && t.Measured.Count+t.Bounded.Count < t.Count
	}) {
		t.Notef("A collective whose ranks do not finish together, as can happen in a broadcast or all-to-all, is not split into transfer and wait.")
	}
	if has(func(t *comm.Total) bool { return t.Kind.MovesTokens() }) {
		t.Notef("The kernels that dispatch and combine tokens record no sizes. If there is a notify kernel, that is where a rank waits for the others.")
	}
	if has(func(t *comm.Total) bool {
		return t.Bytes == 0 && t.Count > 0 && t.Kind != comm.Barrier && t.Kind != comm.SendRecv && !t.Kind.MovesTokens()
	}) {
		t.Notef("Some sizes are not recorded. Profile with record_shapes=True; graph replays need --annotations or --capture.")
	}
}

func addCollectives(report *table.Report, r *comm.Result, costs *costs, steps []int) {
	type row struct {
		*comm.Collective
		mean, longest int64
	}
	var rows []row
	var measured, bounded, compared bool
	for _, c := range r.Collectives {
		if comm.InSteps(steps, c.Step) {
			mean, longest := c.Waits()
			rows = append(rows, row{c, mean, longest})
			measured, bounded, compared = measured || c.Together && c.Complete, bounded || c.Together && !c.Complete, compared || c.HasWaits()
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b.Last.Duration+b.mean, a.Last.Duration+a.mean) })
	t := report.Add("collectives", "Longest collectives", slices.Concat([]table.Column{
		table.Text("group"), table.Text("kind"), table.ID("step"), table.Bytes("bytes").Sum(), table.Duration("mean_us").Sum().Optional(),
	}, transferColumns(measured, bounded, false), []table.Column{
		table.Duration("wait_us").Hidden(), table.Duration("max_wait_us").As("max wait").ShownIf(compared), table.ID("last_rank").ShownIf(compared),
		table.Float("imbalance").Hidden(), table.Count("ranks").Hidden(), table.Count("size").Hidden(), table.Text("matched_by").Hidden(),
		table.ID("first_rank").Hidden(), table.Timestamp("start_us").Hidden(), table.Name("kernel").Hidden(),
		table.Text("parallelism").Hidden(), table.Duration("exposed_us").Sum(), table.Name("held_up").Hidden(), table.Name("held_up_kernel").Hidden(),
	})...)
	t.Top = 8
	for _, c := range rows {
		one := c.Total()
		known, first := c.HasWaits(), c.Parts[0]
		exposed, waiter := costs.ofCollective(c.Collective)
		t.Row(slices.Concat([]any{
			c.Group.Label(), c.Kind, table.If(c.Step != comm.NoStep, c.Step), table.NonZero(c.Bytes), c.Last.Duration + c.mean,
		}, transferCells(c.Group, c.Kind, one.Measured, one.Bounded), []any{
			table.If(known, c.mean), table.If(known, c.longest), table.If(known && c.longest > 0, c.Last.Rank),
			c.Imbalance(), len(c.Parts), sizeCell(c.Group), c.Method, first.Rank, first.Start, first.Form.Kernel,
			c.Group.Parallelism(c.Kind).String(), exposed, table.NonZero(cmp.Or(waiter.Op, waiter.Kernel)), table.NonZero(waiter.Kernel),
		})...)
	}
}
