package memory

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// Tables names the tables of the report.
func Tables() []string {
	return []string{"devices", "out_of_memory", "sparklines", "peak_ops", "peak_modules", "steps", "retained", "allocator_calls", "timeline"}
}

// A RankDevice is a device in one trace of a job.
type RankDevice struct {
	Rank int
	Path string
	*Device
	growth Growth
}

// A RankFailure is an out-of-memory event in a job.
type RankFailure struct {
	Rank int
	Failure
}

// Merged is the memory use of a job.
type Merged struct {
	Devices       []RankDevice // accelerators first, then by peak
	Calls         []AllocatorCall
	OutOfMemory   []RankFailure
	Traces, Empty int // Empty have no memory events
	Chosen        index.StepCount
}

// Merge lists a job's devices, the fullest first.
func Merge(traces []pertrace.Result[Summary]) *Merged {
	m := &Merged{Traces: len(traces)}
	var calls callTally
	for _, t := range traces {
		m.Chosen.Add(t.Value.Chosen)
		if len(t.Value.Devices) == 0 {
			m.Empty++
		}
		for i := range t.Value.Devices {
			m.Devices = append(m.Devices, RankDevice{t.Rank, t.Meta.Path, &t.Value.Devices[i], t.Value.Devices[i].Growth()})
		}
		for _, call := range t.Value.Calls {
			calls.add(call)
		}
		for _, f := range t.Value.OutOfMemory {
			m.OutOfMemory = append(m.OutOfMemory, RankFailure{t.Rank, f})
		}
	}
	slices.SortStableFunc(m.Devices, func(a, b RankDevice) int { return compareDevices(a.Device, b.Device) })
	m.Calls = list.Sorted(calls.Rows, func(a, b *AllocatorCall) int { return cmp.Compare(b.Time, a.Time) })
	return m
}

// Report builds the tables.
func (m *Merged) Report() *table.Report {
	r := &table.Report{}
	m.headlines(r)
	m.devicesTable(r)
	m.failuresTable(r)
	m.sparklinesTable(r)
	m.peakTables(r)
	m.stepsTable(r)
	m.retainedTable(r)
	m.callsTable(r)
	m.timelineTable(r)
	m.warnings(r)
	return r
}

func (m *Merged) label(d RankDevice) string {
	if m.Traces > 1 {
		return fmt.Sprintf("rank %d %s", d.Rank, d.ID)
	}
	return d.ID.String()
}

func (m *Merged) headlines(r *table.Report) {
	if n := len(m.OutOfMemory); n > 0 {
		r.Headlinef("Memory ran out %s.", table.Plural(n, "time"))
	}
	if len(m.Devices) == 0 {
		r.Headlinef("No allocations were recorded. Profile with profile_memory=True, and with_stack=True to see modules.")
		return
	}
	d := m.Devices[0]
	text := table.FormatBytes(d.Peak.Allocated) + " allocated"
	if d.Summed {
		text = "no less than " + text
	}
	if d.Capacity > 0 {
		text += fmt.Sprintf(" (%s of %s)", table.FormatShare(d.Peak.Allocated, d.Capacity), table.FormatBytes(d.Capacity))
	}
	if d.PeakIn.Op != "" && d.PeakIn.Op != noOp {
		text += ", in " + d.PeakIn.Op
	}
	r.Headlinef("Memory on %s peaks at %s.", m.label(d), text)
	if growing := m.growing(); len(growing) > 0 {
		r.Headlinef("Memory on %s %s.", m.label(growing[0]), growing[0].growth.Describe())
	} else if g := d.growth; g.Steps == 0 || g.Steps == 1 && g.PerStep > 0 {
		r.Headlinef("Whether it grows from step to step is unknown: that needs three complete steps.")
	} else {
		r.Headlinef("It does not grow steadily from step to step.")
	}
}

// growing lists the devices that keep growing, fastest first.
func (m *Merged) growing() []RankDevice {
	devices := slices.DeleteFunc(slices.Clone(m.Devices), func(d RankDevice) bool { return !d.growth.Steady() })
	slices.SortStableFunc(devices, func(a, b RankDevice) int { return cmp.Compare(b.growth.PerStep, a.growth.PerStep) })
	return devices
}

func (m *Merged) warnings(r *table.Report) {
	if m.Empty > 0 && m.Empty < m.Traces {
		r.Warnf("no_memory_events", "no allocations in %d of %d traces: profile with profile_memory=True", m.Empty, m.Traces)
	}
	if slices.ContainsFunc(m.Devices, func(d RankDevice) bool { return d.Summed }) {
		r.Warnf("no_totals", "this PyTorch recorded no totals: the figures exclude what was allocated before the trace and never freed, and frees without addresses are matched by size")
	}
	const nearlyFull = 0.9
	for _, d := range m.Devices {
		if share := float64(d.Peak.Allocated) / float64(d.Capacity); d.Capacity > 0 && share > nearlyFull {
			r.Warnf("memory_nearly_full", "%s is %s full at its peak", m.label(d), table.FormatPercent(100*share))
			break
		}
	}
}
