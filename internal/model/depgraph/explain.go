package depgraph

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// The critical path and the split both leave two sorts of time to be explained: a
// thread's own time, and the delay before launched work. Both are explained here.

// An override is host time whose cause the thread's own slices do not show.
type override struct {
	interval.Interval
	cause  Cause
	thread index.ThreadID
	node   index.NodeID // what names it
}

// overridesOf returns where a thread's overrides are kept.
func (g *Graph) overridesOf(thread index.ThreadID) *[]override {
	if g.runsStep(thread) {
		thread = g.x.MainThread
	}
	return &g.overrides[thread]
}

func (g *Graph) collectOverrides() {
	all := slices.Concat(g.overheads, g.syncsOnCallbacks())
	for _, b := range g.collectives {
		all = append(all, override{b.Interval, InCollective, g.x.MainThread, b.Node})
	}
	slices.SortStableFunc(all, func(a, b override) int { return cmp.Compare(a.Start, b.Start) })
	g.overrides = make([][]override, len(g.x.Threads))
	for _, o := range all {
		kept := g.overridesOf(o.thread)
		if n := len(*kept); n > 0 {
			o.Start = max(o.Start, (*kept)[n-1].End)
		}
		if o.Length() > 0 {
			*kept = append(*kept, o)
		}
	}
}

// syncsOnCallbacks finds the time that the main thread's syncs spent on a callback,
// as they do when a graph ends with one.
func (g *Graph) syncsOnCallbacks() (found []override) {
	x := g.x
	for _, device := range x.Devices {
		for _, c := range g.callbacks[device.ID] {
			if call := x.At(x.MainThread, index.Ops, c.End-1); x.IsBlockingCall(call) {
				found = append(found, override{c.Clip(x.Nodes[call].Interval), HostCallback, x.MainThread, x.Focus(call)})
			}
		}
	}
	return found
}

// overridesFrom returns a thread's overrides that end after time t.
func (g *Graph) overridesFrom(thread index.ThreadID, t int64) []override {
	if thread == index.NoThread {
		return nil
	}
	all := *g.overridesOf(thread)
	return all[sort.Search(len(all), func(i int) bool { return all[i].End > t }):]
}

// HostTime yields what a thread spent a span on, tiling it exactly. The main thread
// and the autograd engine's count as one.
func (g *Graph) HostTime(thread index.ThreadID, span interval.Interval) iter.Seq[Segment] {
	return func(yield func(Segment) bool) { g.hostTime(thread, span, yield) }
}

// hostTime reports whether more segments are wanted.
func (g *Graph) hostTime(thread index.ThreadID, span interval.Interval, yield func(Segment) bool) bool {
	if span.Length() == 0 {
		return true
	}
	overrides := g.overridesFrom(thread, span.Start)
	for rest := range g.x.HostTime(thread, span) {
		for rest.Length() > 0 {
			s := Segment{Stretch: rest, Work: index.NoWork}
			if len(overrides) > 0 && overrides[0].Start <= s.Start {
				o := &overrides[0]
				s.Cause, s.Node, s.End = o.cause, o.node, min(s.End, o.End)
				if s.End == o.End {
					overrides = overrides[1:]
				}
			} else {
				cause, node := g.x.Explain(rest)
				s.Cause, s.Node = Cause(cause), node
				if len(overrides) > 0 {
					s.End = min(s.End, overrides[0].Start)
				}
			}
			if !yield(s) {
				return false
			}
			rest.Start = s.End
		}
	}
	return true
}

// delay yields why launched work had not begun, tiling span exactly, and reports
// whether more segments are wanted. The cause is the work's Delay, but for the time
// in which a record shows that its launch or its stream was held.
func (g *Graph) delay(id index.WorkID, cause Cause, span interval.Interval, yield func(Segment) bool) bool {
	w, rest := &g.work[id], bareSegment(span, cause, id)
	until := func(t int64) bool {
		s := rest
		s.End, rest.Start = t, t
		return yieldAny(yield, s)
	}
	if cause == LaunchLatency {
		thread := g.x.LaunchThread(w)
		rest.Node = w.Launch
		for _, o := range g.overridesFrom(thread, span.Start) {
			if o.Start >= min(w.Call.End, span.End) {
				break
			}
			if held := o.Clip(rest.Interval); held.Length() > 0 && (o.cause == InModuleLoad || o.cause == InProfiler) {
				if !until(held.Start) || !g.hostTime(thread, held, yield) {
					return false
				}
				rest.Start = held.End
			}
		}
	}
	for _, c := range g.callbacksBefore(w) {
		if held := c.Clip(rest.Interval); held.Length() > 0 && c.holds(w) {
			if !until(held.Start) || !yield(bareSegment(held, HostCallback, id)) {
				return false
			}
			rest.Start = held.End
		}
	}
	return until(span.End)
}

// TimeIn returns when a thread is held by causes that its own slices do not show:
// HostCallback, InCollective, InModuleLoad or InProfiler.
func (g *Graph) TimeIn(thread index.ThreadID, causes ...Cause) (spans interval.Set) {
	for _, o := range g.overridesFrom(thread, math.MinInt64) {
		if slices.Contains(causes, o.cause) {
			spans = spans.Append(o.Interval)
		}
	}
	return spans
}
