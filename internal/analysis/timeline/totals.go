package timeline

import (
	"cmp"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Totals adds up a window. What reaches beyond it counts with the part inside.
func (l *Layout) Totals(window interval.Interval) *table.Report {
	r := &table.Report{}
	l.addDevices(r, window)
	l.addWork(r, window)
	l.addStretches(r, Idle, "idle", "Why the GPU was idle", window)
	l.addStretches(r, Path, "path", "Critical path", window)
	l.addOps(r, window)
	return r
}

func (l *Layout) addDevices(r *table.Report, window interval.Interval) {
	if l.options.Prediction != nil {
		return
	}
	t := r.Add("devices", "GPU time", table.ID("device").As("GPU"), table.Duration("window_us"), table.Duration("compute_us"),
		table.Duration("exposed_comm_us").As("exposed communication"), table.Duration("exposed_memcpy_us").As("exposed copies"), table.Duration("idle_us"))
	for _, device := range l.x.Devices {
		p := depgraph.Of(l.x).Split(device).Coarse().Sum(window, func(depgraph.Segment) {})
		t.Row(device.ID, p.Length, p.Compute, p.ExposedComm, p.ExposedMemcpy, p.Idle)
	}
}

// sums counts slices and their time.
type sums[K comparable] struct {
	counts map[K]int
	times  map[K]int64
}

func newSums[K comparable]() sums[K] { return sums[K]{map[K]int{}, map[K]int64{}} }

func (s sums[K]) add(key K, time int64) {
	s.counts[key], s.times[key] = s.counts[key]+1, s.times[key]+time
}

// visit calls f for each slice that reaches into a window, in the lanes of a kind.
func (l *Layout) visit(kind LaneKind, window interval.Interval, f func(Place)) {
	for _, row := range l.Rows {
		if row.Lane.Kind == kind {
			for i, end := row.Within(window); i < end; i++ {
				f(Place{row.Number, i})
			}
		}
	}
}

func (l *Layout) addWork(r *table.Report, window interval.Interval) {
	s := newSums[string]()
	l.visit(Stream, window, func(p Place) { s.add(l.x.WorkEvent(l.Work(p)).Name(), l.timeOfWork(l.Work(p)).Clip(window).Length()) })
	t := r.Add("work", "Kernels and copies", table.Name("name"), table.Count("calls").Sum(), table.Duration("total_us").Sum(), table.Percent("share_pct").As("of the range"))
	for _, name := range list.Ranked(s.times, strings.Compare) {
		t.Row(name, s.counts[name], s.times[name], table.Share(s.times[name], window.Length()))
	}
}

func (l *Layout) addStretches(r *table.Report, kind LaneKind, name, title string, window interval.Interval) {
	s := newSums[Label]()
	l.visit(kind, window, func(p Place) { s.add(l.Label(p), l.At(p).Clip(window).Length()) })
	t := r.Add(name, title, table.Text("cause"), table.Name("name"), table.Duration("total_us").Sum(), table.Percent("share_pct").As("of the range"))
	for _, label := range list.Ranked(s.times, func(a, b Label) int { return cmp.Or(cmp.Compare(a.Sort, b.Sort), cmp.Compare(a.Name, b.Name)) }) {
		t.Row(label.Sort, table.NonZero(label.Name), s.times[label], table.Share(s.times[label], window.Length()))
	}
}

// addOps gives each op its time less that of the ops inside it, as the ops command does.
func (l *Layout) addOps(r *table.Report, window interval.Interval) {
	x, s := l.x, newSums[string]()
	l.visit(Ops, window, func(p Place) {
		id, time := l.Node(p), l.At(p).Clip(window).Length()
		if x.Nodes[id].Kind != event.Op {
			return
		}
		s.add(x.Name(id), time)
		for above := x.Nodes[id].Parent; above != index.NoNode; above = x.Nodes[above].Parent {
			if x.Nodes[above].Kind == event.Op {
				s.times[x.Name(above)] -= time
				break
			}
		}
	})
	t := r.Add("ops", "Ops on the host", table.Name("name"), table.Count("calls").Sum(), table.Duration("cpu_self_us").As("CPU self").Sum(), table.Percent("share_pct").As("of the range"))
	for _, name := range list.Ranked(s.times, strings.Compare) {
		t.Row(name, s.counts[name], s.times[name], table.Share(s.times[name], window.Length()))
	}
}
