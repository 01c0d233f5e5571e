package depgraph

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// An overhead is time that the driver or the profiler took, with the op or call that it held up.
type overhead struct {
	event.Event
	held index.NodeID // or NoNode
}

func (o *overhead) span() interval.Interval { return interval.Interval{Start: o.Start(), End: o.End()} }
func (o *overhead) middle() int64           { return o.Start() + o.span().Length()/2 }

// findHeld sets what each overhead held up. The event names no thread, so that is
// the shortest op or call around it on any thread.
func findHeld(x *index.Index, overheads []overhead) {
	if len(overheads) == 0 {
		return
	}
	byTime := make([]*overhead, len(overheads))
	for i := range overheads {
		byTime[i] = &overheads[i]
	}
	slices.SortFunc(byTime, func(a, b *overhead) int { return cmp.Compare(a.middle(), b.middle()) })
	for thread := range index.ThreadID(len(x.Threads)) {
		for at, roots := 0, x.Threads[thread].OuterOps; at < len(byTime); roots = roots[1:] {
			roots = roots[list.SearchNear(len(roots), 0, func(i int) bool { return x.Nodes[roots[i]].End > byTime[at].middle() }):]
			if len(roots) == 0 {
				break
			}
			root := &x.Nodes[roots[0]]
			at = list.SearchNear(len(byTime), at, func(i int) bool { return byTime[i].middle() >= root.Start })
			for ; at < len(byTime) && byTime[at].middle() < root.End; at++ {
				byTime[at].consider(x, thread)
			}
		}
	}
}

func (o *overhead) consider(x *index.Index, thread index.ThreadID) {
	span := o.span()
	// The driver's clock is not the ops' clock, so the two may overhang a little.
	id := x.Climb(x.At(thread, index.Ops, o.middle()), func(id index.NodeID) bool {
		return x.Nodes[id].Clip(span).Length() >= span.Length()-span.Length()/10
	})
	if id != index.NoNode && !x.IsBlockingCall(id) && (o.held == index.NoNode || x.Nodes[id].Length() < x.Nodes[o.held].Length()) {
		o.held = id
	}
}

func (r *records) addOverhead(x *index.Index, o overhead) {
	if o.held == index.NoNode {
		return
	}
	n := &x.Nodes[o.held]
	switch {
	case o.Is(event.ModuleLoading):
		r.overheads = append(r.overheads, override{o.span().Clip(n.Interval), InModuleLoad, n.Thread, x.Focus(o.held)})
	case o.Is(event.LaunchQueueFull):
		r.queueFull[o.held] = true
	case n.Kind.IsAPICall(): // during a mere op, it may as well be on a thread of the profiler's own
		r.overheads = append(r.overheads, override{o.span().Clip(n.Interval), InProfiler, n.Thread, x.Focus(o.held)})
	}
}
