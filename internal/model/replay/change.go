package replay

import (
	"cmp"
	"math"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Change alters durations within one trace. Factors that overlap multiply.
type Change struct {
	Host []HostChange
	Work []WorkChange
	// SkippedWaits are the syncs and blocking copies that no longer wait.
	SkippedWaits map[index.NodeID]bool
}

// A HostChange scales a thread's own time. Any waiting within it stays as it is.
type HostChange struct {
	Thread index.ThreadID
	interval.Interval
	Factor float64
}

// A WorkChange scales device work. A factor of 0 removes the gap before it too.
// On a collective's kernel it scales the transfer, and not the wait for other ranks.
type WorkChange struct {
	ID     index.WorkID
	Factor float64
}

// ScaleHost adds a HostChange, joining it to the last if that ends where it starts.
func (c *Change) ScaleHost(thread index.ThreadID, span interval.Interval, factor float64) {
	if n := len(c.Host); n > 0 {
		if last := &c.Host[n-1]; last.Thread == thread && last.End == span.Start && last.Factor == factor {
			last.End = span.End
			return
		}
	}
	c.Host = list.Append(c.Host, HostChange{thread, span, factor})
}

// ScaleWork adds a WorkChange.
func (c *Change) ScaleWork(id index.WorkID, factor float64) {
	c.Work = list.Append(c.Work, WorkChange{id, factor})
}

// SkipWait adds to SkippedWaits.
func (c *Change) SkipWait(call index.NodeID) {
	if c.SkippedWaits == nil {
		c.SkippedWaits = map[index.NodeID]bool{}
	}
	c.SkippedWaits[call] = true
}

// Add makes another change as well.
func (c *Change) Add(other Change) {
	c.Host, c.Work = append(c.Host, other.Host...), append(c.Work, other.Work...)
	for call := range other.SkippedWaits {
		c.SkipWait(call)
	}
}

// IsEmpty reports whether the change alters nothing.
func (c *Change) IsEmpty() bool { return len(c.Host)+len(c.Work)+len(c.SkippedWaits) == 0 }

// An effect is a Change in terms of a graph's points.
type effect struct {
	added   []float32                // by point: how much longer what ends there takes; nil for nothing
	skipped []bool                   // by point; nil for none
	factors map[index.WorkID]float64 // of the calls' kernels
	host    map[index.ThreadID]scaling
}

func (g *Graph) effectOf(c Change) effect {
	e := effect{factors: map[index.WorkID]float64{}, host: g.scalings(c.Host)}
	if c.IsEmpty() {
		return e
	}
	e.added = make([]float32, len(g.points))
	for thread, scale := range e.host {
		g.scaleHost(&e, g.hostPoints[thread], scale)
		g.scaleHost(&e, g.sidePoints[thread], scale)
	}
	if len(c.SkippedWaits) > 0 {
		e.skipped = make([]bool, len(g.points))
		for _, points := range g.hostPoints {
			for _, p := range points {
				if p.isWait() && p.waiting != index.NoNode && c.SkippedWaits[p.waiting] {
					e.skipped[p.id] = true
				}
			}
		}
	}
	for _, change := range c.Work {
		g.scaleWork(&e, change)
	}
	return e
}

func (g *Graph) scaleHost(e *effect, points []hostPoint, scale scaling) {
	near, unscaled := 0, interval.Interval{}
	for _, p := range points {
		if span := g.spanOf(p); !unscaled.Covers(span) && !p.isWait() {
			e.added[p.id] = float32(scale.added(span, &near))
			if unscaled = (interval.Interval{Start: span.Start, End: math.MaxInt64}); near < len(scale) {
				unscaled.End = scale[near].Start
			}
		}
	}
}

func (g *Graph) scaleWork(e *effect, change WorkChange) {
	id := g.workPoints[change.ID]
	if id == noPoint {
		return
	}
	if g.isSource[id] {
		factor, scaled := e.factors[change.ID]
		if !scaled {
			factor = 1
		}
		e.factors[change.ID] = factor * change.Factor
		return
	}
	w := &g.x.Work[change.ID]
	length := float64(w.Length())
	added := max(0, length+float64(e.added[id]))*change.Factor - length
	if edges := g.edgesOf(id); change.Factor == 0 && len(edges) > 0 {
		gap := w.Start - g.points[edges[0].from].time - edges[0].slack
		added -= float64(min(max(0, gap), launchLatency))
	}
	e.added[id] = float32(added)
}

// A scaling is a thread's factors, as disjoint pieces in time order.
type scaling []HostChange

// scalings flattens changes, which may overlap, thread by thread.
func (g *Graph) scalings(changes []HostChange) map[index.ThreadID]scaling {
	byThread := map[index.ThreadID]scaling{}
	for len(changes) > 0 {
		thread, count := g.chainThread(changes[0].Thread), 1
		for count < len(changes) && g.chainThread(changes[count].Thread) == thread {
			count++
		}
		if byThread[thread] == nil {
			byThread[thread] = changes[:count:count]
		} else {
			byThread[thread] = append(list.Grow(byThread[thread], count), changes[:count]...)
		}
		changes = changes[count:]
	}
	for thread, all := range byThread {
		if !isFlat(all) {
			all = slices.Clone(all)
			list.SortRuns(all, func(a, b *HostChange) int { return cmp.Compare(a.Start, b.Start) })
		}
		if !isFlat(all) {
			all = flatten(all)
		}
		byThread[thread] = all
	}
	return byThread
}

// isFlat reports whether changes are in order and disjoint, as most are.
func isFlat(changes []HostChange) bool {
	for i := range changes {
		if changes[i].Length() == 0 || i > 0 && changes[i].Start < changes[i-1].End {
			return false
		}
	}
	return true
}

// flatten sweeps over changes in order of start, keeping those that are open.
func flatten(sorted []HostChange) scaling {
	flat := make(scaling, 0, len(sorted))
	var open []HostChange
	for now := int64(math.MinInt64); len(sorted)+len(open) > 0; {
		if len(open) == 0 {
			now = sorted[0].Start
		}
		for ; len(sorted) > 0 && sorted[0].Start <= now; sorted = sorted[1:] {
			open = append(open, sorted[0])
		}
		piece := HostChange{Interval: interval.Interval{Start: now, End: math.MaxInt64}, Factor: 1}
		if len(sorted) > 0 {
			piece.End = sorted[0].Start
		}
		for _, c := range open {
			piece.End, piece.Factor = min(piece.End, max(now, c.End)), piece.Factor*c.Factor
		}
		if piece.Length() > 0 {
			flat = append(flat, piece)
		}
		now = piece.End
		open = slices.DeleteFunc(open, func(c HostChange) bool { return c.End <= now })
	}
	return flat
}

// added returns how much longer a span becomes. The search starts at *near and
// leaves its result there, which suits spans that come in order.
func (s scaling) added(span interval.Interval, near *int) (total float64) {
	*near = list.SearchNear(len(s), *near, func(i int) bool { return s[i].End > span.Start })
	for _, piece := range s[*near:] {
		if piece.Start >= span.End {
			break
		}
		total += (piece.Factor - 1) * float64(piece.Clip(span).Length())
	}
	return total
}
