package memory

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

// add starts a table whose rows begin with a rank, a type of device and its number.
func (m *Merged) add(r *table.Report, name, title string, columns ...table.Column) *table.Table {
	first := []table.Column{table.ID("rank").ShownIf(m.Traces != 1), table.Text("device_type").As("type"), table.ID("device")}
	return r.Add(name, title, append(first, columns...)...)
}

// number is the cell of the column device, which the CPU lacks.
func (d DeviceID) number() any { return table.If(d.Index >= 0, d.Index) }

// showFirst has text show the rows so far, which are those of the first device, up to a limit.
func showFirst(t *table.Table, limit int) {
	if t.Top == 0 {
		t.Top = min(len(t.Rows()), limit)
	}
}

func (m *Merged) devicesTable(r *table.Report) {
	t := m.add(r, "devices", "Devices",
		table.Bytes("start_bytes").As("at start"), table.Bytes("peak_bytes").As("peak"), table.Percent("peak_pct").As("of device"),
		table.Bytes("end_bytes").As("at end"), table.Bytes("peak_reserved_bytes").As("reserved"),
		table.Bytes("unused_at_peak_bytes").As("unused at peak"), table.Bytes("growth_bytes_per_step").As("growth/step"),
		table.Count("allocations").Optional(), table.Bool("growing").Hidden(), table.Bytes("capacity_bytes").Hidden(),
		table.Duration("peak_at_us").Hidden(), table.Name("peak_op").Hidden(), table.Path("peak_module").Hidden(), table.Path("peak_source").Hidden(),
		table.Bool("has_totals").Hidden(), table.Path("path").Hidden())
	t.Top = 8
	for _, d := range m.Devices {
		g := d.growth
		t.Row(d.Rank, d.ID.typeName(), d.ID.number(), d.Start.Allocated, d.Peak.Allocated, table.Share(d.Peak.Allocated, d.Capacity),
			d.End.Allocated, table.NonZero(d.PeakReserved), table.If(d.Peak.Reserved > 0, d.Peak.Reserved-d.Peak.Allocated),
			table.If(g.Steps > 0, g.PerStep), d.Allocations, table.If(g.Steps > 1, g.Steady()), table.NonZero(d.Capacity),
			d.Peak.Time, table.NonZero(d.PeakIn.Op), table.NonZero(d.PeakIn.Module), table.NonZero(d.PeakIn.Source), !d.Summed, d.Path)
	}
	if slices.ContainsFunc(m.Devices, func(d RankDevice) bool { return d.ID.IsCPU() }) {
		t.Notef("On the CPU, PyTorch counts only the tensors that it allocated while profiling.")
	}
}

func (m *Merged) failuresTable(r *table.Report) {
	t := m.add(r, "out_of_memory", "Out of memory",
		table.Duration("at_us"), table.Bytes("requested_bytes").As("requested"), table.Bytes("allocated_bytes").As("allocated"),
		table.Bytes("reserved_bytes").As("reserved"), table.Name("op"), table.Path("module").Optional(), table.Path("source").Optional())
	for _, f := range m.OutOfMemory {
		t.Row(f.Rank, f.Device.typeName(), f.Device.number(), f.Time, f.Requested, f.Allocated, table.NonZero(f.Reserved), f.Op, table.NonZero(f.Module), table.NonZero(f.Source))
	}
}

func (m *Merged) sparklinesTable(r *table.Report) {
	t := m.add(r, "sparklines", "Over time",
		table.Text("series"), table.Text("curve"), table.Bytes("low_bytes").As("▁"), table.Bytes("high_bytes").As("█"))
	t.Top = 4
	for _, d := range m.Devices {
		line, low, high := sparkline(d.Curve, func(p Point) int64 { return p.Allocated })
		t.Row(d.Rank, d.ID.typeName(), d.ID.number(), "allocated", line, low, high)
		if d.PeakReserved > 0 {
			line, low, high = sparkline(d.Curve, func(p Point) int64 { return p.Reserved })
			t.Row(d.Rank, d.ID.typeName(), d.ID.number(), "reserved", line, low, high)
		}
	}
}

func (m *Merged) peakTables(r *table.Report) {
	const shown = 8
	holdings := func(name, title string, key table.Column) *table.Table {
		return m.add(r, name, title, key, table.Bytes("bytes"), table.Count("blocks"), table.Percent("share_pct").Bar())
	}
	ops := holdings("peak_ops", "Live at the peak, by the op that allocated it", table.Name("op"))
	modules := holdings("peak_modules", "Live at the peak, by module", table.Path("module"))
	hasModules := false
	for _, d := range m.Devices {
		for _, h := range d.ByOp {
			ops.Row(d.Rank, d.ID.typeName(), d.ID.number(), h.Op, h.Bytes, table.NonZero(h.Blocks), table.Share(h.Bytes, d.Peak.Allocated))
		}
		for _, h := range d.ByModule {
			modules.Row(d.Rank, d.ID.typeName(), d.ID.number(), h.Module, h.Bytes, table.NonZero(h.Blocks), table.Share(h.Bytes, d.Peak.Allocated))
			hasModules = hasModules || h.Blocks > 0 && h.Module != noModule
		}
		showFirst(ops, shown)
		showFirst(modules, shown)
	}
	modules.Hidden = !hasModules
	if modules.Hidden && len(m.Devices) > 0 {
		ops.Notef("No module holds any of it. Modules are recorded with with_stack=True.")
	}
}

func (m *Merged) stepsTable(r *table.Report) {
	t := m.add(r, "steps", "By step",
		table.ID("step"), table.Bytes("start_bytes").As("at start"), table.Bytes("peak_bytes").As("peak"), table.Bytes("end_bytes").As("at end"),
		table.Bytes("growth_bytes").As("growth"), table.Bytes("reserved_bytes").As("reserved"), table.Count("allocations"), table.Bool("partial"))
	for _, d := range m.Devices {
		for _, s := range d.Steps {
			t.Row(d.Rank, d.ID.typeName(), d.ID.number(), s.Number, s.Start, s.Peak, s.End, s.End-s.Start, table.NonZero(s.Reserved), s.Allocations, s.Partial)
		}
		showFirst(t, 8)
	}
}

func (m *Merged) retainedTable(r *table.Report) {
	t := m.add(r, "retained", "Allocated in the trace and still live at its end",
		table.Name("op"), table.Bytes("bytes"), table.Count("blocks"), table.Path("source"))
	growing := m.growing()
	t.Hidden = len(growing) == 0
	others := slices.DeleteFunc(slices.Clone(m.Devices), func(d RankDevice) bool { return d.growth.Steady() })
	for _, d := range slices.Concat(growing, others) {
		for _, h := range d.Retained {
			t.Row(d.Rank, d.ID.typeName(), d.ID.number(), h.Op, h.Bytes, h.Blocks, table.NonZero(h.Source))
		}
		showFirst(t, 5)
	}
}

func (m *Merged) callsTable(r *table.Report) {
	t := r.Add("allocator_calls", "Calls to the driver's allocator",
		table.Text("name"), table.Count("calls").Sum(), table.Duration("total_us").Sum(), table.Count("steps").As("in steps"))
	for _, c := range m.Calls {
		t.Row(c.Name, c.Calls, c.Time, c.Steps)
	}
}

func (m *Merged) timelineTable(r *table.Report) {
	t := m.add(r, "timeline", "Timeline",
		table.Duration("at_us"), table.Bytes("allocated_bytes").As("allocated").Bar(), table.Bytes("reserved_bytes").As("reserved"))
	t.Hidden = true
	for _, d := range m.Devices {
		for _, p := range d.Curve {
			t.Row(d.Rank, d.ID.typeName(), d.ID.number(), p.Time, p.Allocated, table.If(d.PeakReserved > 0, p.Reserved))
		}
	}
}
