package memory

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A history is one device's changes in time order.
type history struct {
	changes []change
	// partner is, for an allocation, the position of its free (or the length of
	// changes); for a free, that of its allocation (or beforeTrace).
	// Only owners and sums need it.
	partner []int32
	initial Point
}

const beforeTrace = -1

func newHistory(changes []change, forOwners bool) (h *history, summed bool) {
	list.SortRuns(changes, func(a, b *change) int { return cmp.Compare(a.Time, b.Time) })
	h = &history{changes: changes}
	first := changes[0]
	h.initial = Point{first.Time, max(0, first.Allocated-first.bytes), first.Reserved}
	summed = slices.ContainsFunc(changes, func(c change) bool { return !c.hasTotals })
	if summed || forOwners {
		h.pair()
	}
	if summed {
		h.initial.Allocated = h.freedFromBefore(len(changes))
		level := h.initial.Allocated
		for i := range changes {
			level += changes[i].bytes
			changes[i].Allocated = level
		}
	}
	return h, summed
}

// pair matches frees to allocations by address. Without addresses, a free goes
// to the latest live block of its size.
func (h *history) pair() {
	type identity struct {
		address uint64
		bytes   int64
	}
	var live list.Tally[identity, []int32]
	h.partner = make([]int32, len(h.changes))
	for i := range int32(len(h.changes)) {
		c := &h.changes[i]
		key := identity{address: c.address}
		if c.address == 0 {
			key.bytes = max(c.bytes, -c.bytes)
		}
		blocks := live.Row(key, nil)
		h.partner[i] = beforeTrace
		// An address that is taken again was freed, even if the trace missed that.
		if last := len(*blocks) - 1; last >= 0 && (c.bytes < 0 || c.address != 0) {
			h.partner[i], h.partner[(*blocks)[last]] = (*blocks)[last], i
			*blocks = (*blocks)[:last]
		}
		if c.bytes > 0 {
			h.partner[i], *blocks = int32(len(h.changes)), append(*blocks, i)
		}
	}
}

// after returns the totals once n changes have happened.
func (h *history) after(n int) Point {
	if n == 0 {
		return h.initial
	}
	return h.changes[n-1].Point
}

func (h *history) countBefore(t int64) int {
	return sort.Search(len(h.changes), func(i int) bool { return h.changes[i].Time >= t })
}

// freedFromBefore is how much the first n changes free that the trace did not allocate.
func (h *history) freedFromBefore(n int) (bytes int64) {
	for i, c := range h.changes[:n] {
		if c.bytes < 0 && h.partner[i] == beforeTrace {
			bytes -= c.bytes
		}
	}
	return bytes
}

// live returns the blocks that the trace allocated and that are live after n changes.
func (h *history) live(owner owners, n int) (blocks []Holding) {
	for i := range h.changes[:n] {
		if c := &h.changes[i]; c.bytes > 0 && int(h.partner[i]) >= n {
			blocks = append(blocks, Holding{owner.of(c), c.bytes, 1})
		}
	}
	return blocks
}

// follow summarises one device. It reports false if nothing happened on it within the scope.
func follow(x *index.Index, owner owners, id DeviceID, changes []change, within scope, levelsOnly bool) (Device, bool) {
	if len(changes) == 0 {
		return Device{}, false
	}
	h, summed := newHistory(changes, !levelsOnly)
	d := Device{ID: id, Summed: summed}
	var points []Point
	var peak, end int // as counts of changes
	for i := range h.changes {
		c := &h.changes[i]
		if !within.has(c.Time) {
			continue
		}
		if end == 0 {
			start := h.after(i)
			start.Time, peak = c.Time, i
			d.Start = sinceStart(x, start)
			d.Peak, d.PeakReserved = d.Start, start.Reserved
			if !levelsOnly {
				points = append(make([]Point, 0, len(h.changes)-i+1), d.Start)
			}
		}
		d.End, end = sinceStart(x, c.Point), i+1
		if c.Allocated > d.Peak.Allocated {
			d.Peak, peak = d.End, end
		}
		if c.bytes > 0 {
			d.Allocations++
		}
		d.PeakReserved = max(d.PeakReserved, c.Reserved)
		if !levelsOnly {
			points = append(points, d.End)
		}
	}
	if end == 0 {
		return d, false
	}
	if !id.IsCPU() {
		d.Capacity = x.Trace.Meta().GPU(id.Index).MemoryBytes
	}
	d.Steps = h.steps(x, within)
	if levelsOnly {
		return d, true
	}
	if d.Peak != d.Start {
		d.PeakIn = owner.of(&h.changes[peak-1])
	}
	d.Curve = thin(points)
	d.ByOp, d.ByModule = h.explain(owner, peak)
	d.Retained = grouped(h.live(owner, end), func(o Owner) Owner { return Owner{Op: o.Op, Source: o.Source} })
	return d, true
}

// explain divides the level after n changes among its owners.
func (h *history) explain(owner owners, n int) (byOp, byModule []Holding) {
	blocks, rest := h.live(owner, n), h.after(n).Allocated
	for _, b := range blocks {
		rest -= b.Bytes
	}
	older := max(0, min(rest, h.initial.Allocated-h.freedFromBefore(n)))
	blocks = append(blocks, Holding{Owner{Op: BeforeTrace, Module: BeforeTrace}, older, 0})
	if rest != older {
		blocks = append(blocks, Holding{Owner{Op: Unrecorded, Module: Unrecorded}, rest - older, 0})
	}
	return grouped(blocks, func(o Owner) Owner { return Owner{Op: o.Op} }),
		grouped(blocks, func(o Owner) Owner { return Owner{Module: cmp.Or(o.Module, noModule)} })
}

func (h *history) steps(x *index.Index, within scope) (steps []Step) {
	if x.StepSource == index.WholeTrace {
		return nil
	}
	for i := range x.Steps {
		step := &x.Steps[i]
		if !within.steps.Has(index.StepID(i)) {
			continue
		}
		first := h.countBefore(step.Host.Start)
		end := max(first, h.countBefore(step.Host.End))
		start, last := h.after(first), h.after(end)
		s := Step{step.Number, step.Number + max(0, step.Cycle.Joined-1), step.Partial, start.Allocated, last.Allocated, start.Allocated, last.Reserved, 0}
		for _, c := range h.changes[first:end] {
			s.Peak = max(s.Peak, c.Allocated)
			if c.bytes > 0 {
				s.Allocations++
			}
		}
		steps = append(steps, s)
	}
	return steps
}
