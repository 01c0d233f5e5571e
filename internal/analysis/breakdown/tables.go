package breakdown

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// perAccount adds a table whose rows begin with a rank and a device. Text leaves
// it out for a job, and leaves those two columns out otherwise.
func (v *view) perAccount(name, title string, columns ...table.Column) *table.Table {
	rank, device := table.ID("rank"), table.ID("device")
	if !v.isJob() {
		rank, device = rank.Hidden(), device.Hidden()
	}
	t := v.Add(name, title, append([]table.Column{rank, device}, columns...)...)
	t.Hidden = v.isJob()
	return t
}

func (a *RankAccount) row(t *table.Table, cells ...any) {
	t.Row(append([]any{a.Rank, table.If(a.Device != Host, a.Device)}, cells...)...)
}

func partColumns() []table.Column {
	return []table.Column{
		table.Duration("compute_us"), table.Duration("exposed_comm_us"), table.Duration("exposed_memcpy_us").As("exposed copies"),
		table.Duration("idle_us"), table.Duration("comm_us").Hidden(), table.Percent("overlap_pct").Optional(),
	}
}

// partCells returns the length and partColumns of p, divided by n.
func partCells(p depgraph.Parts, n int64) []any {
	return []any{p.Length / n, p.Compute / n, p.ExposedComm / n, p.ExposedMemcpy / n, p.Idle / n, p.Comm / n, table.Share(p.Comm-p.ExposedComm, p.Comm)}
}

func (v *view) addDevices() {
	const fewDevices = 8
	t := v.Add("devices", "GPU time, "+v.scope(),
		append([]table.Column{table.ID("rank"), table.ID("device"), table.Duration("span_us")}, partColumns()...)...)
	t.Hidden = len(v.devices) > fewDevices
	for _, a := range v.devices {
		a.row(t, partCells(a.Total, 1)...)
	}
}

func (v *view) addCauses() {
	title := "Idle time by cause"
	if len(v.devices) == 0 {
		title = "Host time by cause, " + v.scope()
	}
	t := v.perAccount("causes", title, table.Text("cause"), table.Duration("time_us").Sum(), table.Percent("share_pct").Sum().Bar(), table.Text("meaning").Optional())
	for _, a := range v.all() {
		for _, cause := range a.Total.Causes.Ranked() {
			a.row(t, cause.String(), a.Total.Causes[cause], table.Share(a.Total.Causes[cause], a.Total.Idle), meanings[cause])
		}
	}
	if first := v.subjects()[0].Total; 4*(first.Causes[depgraph.Untraced]+first.Causes[depgraph.InAnnotation]) > first.Length {
		t.Notef("Record with with_stack=True to see which Python code runs between ops.")
	}
}

func (v *view) addCharges() {
	add := func(name, title, timeColumn string, accounts []RankAccount) *table.Table {
		source := table.Path("source").Optional()
		if !slices.ContainsFunc(accounts, func(a RankAccount) bool {
			return slices.ContainsFunc(a.Charges, func(c Charge) bool { return c.Source != "" && 100*c.Time >= a.Total.Idle })
		}) {
			source = source.Hidden()
		}
		t := v.perAccount(name, title, table.Text("cause"), table.Name("detail"), table.Duration(timeColumn).Sum(), table.Percent("share_pct").Sum(), source)
		t.Top = 6
		for _, a := range accounts {
			for _, c := range a.Charges {
				a.row(t, c.Cause.String(), table.NonZero(c.Detail), c.Time, table.Share(c.Time, a.Total.Idle), table.NonZero(c.Source))
			}
		}
		return t
	}
	add("idle", "Idle time in detail", "idle_us", v.devices)
	host := add("host", "Host time in detail", "host_us", v.hosts)
	host.Hidden = host.Hidden || len(v.devices) > 0
}

// A stepRow is a step, or a time that belongs to none.
type stepRow struct {
	Step
	number, note any
}

func (a *Account) stepRows() (rows []stepRow) {
	for _, s := range a.Steps {
		rows = append(rows, stepRow{s, s.Number, table.NonZero(s.Note())})
	}
	if a.Between.Length > 0 {
		rows = append(rows, stepRow{Step: Step{a.Between, new(index.StepInfo)}, note: "between steps"})
	}
	if a.Outside.Length > 0 {
		rows = append(rows, stepRow{Step: Step{a.Outside, new(index.StepInfo)}, note: "outside steps"})
	}
	return rows
}

func (v *view) stepsTitle() string {
	if v.hasSteps() {
		return "Steps"
	}
	return "The whole trace, host time included"
}

func (v *view) addSteps() {
	t := v.perAccount("steps", v.stepsTitle(), slices.Concat([]table.Column{table.ID("step"), table.Text("note"), table.Duration("window_us")}, partColumns(),
		[]table.Column{table.Text("phase").Hidden(), table.Count("batch_size").Hidden(), table.Duration("backlog_us").Hidden()}, batchColumns())...)
	t.Ends = true
	for _, a := range v.devices {
		for _, s := range a.stepRows() {
			a.row(t, slices.Concat([]any{s.number, s.note}, partCells(s.Parts, 1),
				[]any{table.NonZero(string(s.Batch.Phase)), batchSize(s.Batch), table.NonZero(s.EarlierWork)}, batchCells(s.Batch))...)
			if s.EarlierWork > 0 && len(t.Notes) == 0 {
				t.Notef("Step %d of rank %d first waited %s for earlier work, which does not count towards its time.", s.Number, a.Rank, table.FormatDuration(s.EarlierWork))
			}
		}
	}
}

func batchColumns() (columns []table.Column) {
	for _, name := range []string{"tokens", "prefill_requests", "prefill_tokens", "decode_requests", "decode_tokens", "context_tokens", "padded_tokens"} {
		columns = append(columns, table.Count(name).Hidden())
	}
	return columns
}

// batchCells leaves out what the annotation does not state.
func batchCells(b event.Batch) []any {
	cells := []any{table.NonZero(b.Tokens)}
	for _, sub := range []event.SubBatch{b.Prefill, b.Decode} {
		isSplit := b.Prefill.Requests+b.Decode.Requests > 0
		cells = append(cells, table.If(isSplit, sub.Requests), table.If(isSplit && (sub.Requests == 0 || sub.Tokens > 0), sub.Tokens))
	}
	return append(cells, table.NonZero(b.Context()), table.NonZero(b.Padded))
}

var hostCauses = []depgraph.Cause{
	depgraph.InOp, depgraph.InDataLoader, depgraph.InCollective, depgraph.InPython, depgraph.InAnnotation, depgraph.Untraced, depgraph.InSync,
}

func (v *view) addHostSteps() {
	columns := []table.Column{table.ID("step"), table.Text("note"), table.Duration("window_us")}
	for _, cause := range hostCauses {
		columns = append(columns, table.Duration(cause.String()+"_us").Optional())
	}
	t := v.perAccount("host_steps", "Steps", append(columns, table.Text("phase").Optional())...)
	t.Ends, t.Hidden = true, t.Hidden || len(v.devices) > 0 || !v.hasSteps()
	for _, a := range v.hosts {
		for _, s := range a.stepRows() {
			cells := []any{s.number, s.note, s.Length}
			for _, cause := range hostCauses {
				cells = append(cells, s.Causes[cause])
			}
			a.row(t, append(cells, table.NonZero(string(s.Batch.Phase)))...)
		}
	}
}

func (v *view) addStepCauses() {
	t := v.perAccount("step_causes", "Causes in each step", table.ID("step"), table.Text("note"), table.Text("cause"), table.Duration("time_us").Sum())
	t.Hidden = true
	for _, a := range v.all() {
		for _, s := range a.stepRows() {
			for _, cause := range s.Causes.Ranked() {
				a.row(t, s.number, s.note, cause.String(), s.Causes[cause])
			}
		}
	}
}

func (v *view) addLaunches() {
	t := v.perAccount("launches", "Launches", table.Count("launches"), table.Duration("mean_call_us"), table.Duration("mean_delay_us"),
		table.Duration("max_delay_us"), table.Float("mean_queue_depth").As("mean queue"), table.Count("max_queue_depth").As("max queue"),
		table.Percent("queue_empty_pct"), table.Count("without_launch").As("no launch"))
	for _, a := range v.devices {
		l := a.Launches
		known, calls := l.Calls > 0, max(l.Calls, 1)
		a.row(t, l.Calls, table.If(known, l.CallTime/calls), table.If(known, l.Delay/calls), table.If(known, l.MaxDelay),
			table.If(known, l.QueuedTime/float64(a.Total.Length)), table.If(known, l.MaxDepth),
			table.If(known, table.Share(l.EmptyTime, a.Total.Length)), l.Unlaunched)
	}
}

func (v *view) addCopies() {
	t := v.perAccount("copies", "Copies", table.Text("direction"), table.Text("memory"), table.Count("calls").Sum(), table.Bytes("bytes").Sum(),
		table.Duration("total_us").Sum(), table.Float("bandwidth_gbps").As("GB/s"))
	for _, a := range v.devices {
		for _, c := range a.Copies {
			a.row(t, c.Direction, table.NonZero(c.Memory), c.Count, table.NonZero(c.Bytes), c.Time, float64(c.Bytes)/float64(c.SizedTime))
			if c.SizedTime < c.Time && len(t.Notes) == 0 {
				t.Notef("Bytes and bandwidth exclude copies whose size is not recorded.")
			}
		}
	}
}
