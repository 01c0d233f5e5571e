package stragglers

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// findEventful returns times that include all in which the host loaded data or
// waited. The rest is plain host work, and need not be followed op by op.
func (a *accountant) findEventful() interval.Set {
	x, times := a.x, slices.Clone(a.graph.Waiting())
	var next index.NodeID // after the last that was taken
	for id := range x.NodesWith(event.DataFetch | event.ReadsBack | event.BlockingCall) {
		if id < next {
			continue
		}
		n, s := &x.Nodes[id], index.Stretch{Op: index.NoNode, Annotation: index.NoNode, Frame: index.NoNode}
		switch n.Kind {
		case event.Annotation:
			s.Annotation = id
		case event.Python:
			s.Frame = id
		default:
			s.Op = id
		}
		if cause, _ := x.Explain(s); cause == index.InDataLoader || cause == index.InSync {
			times, next = append(times, n.Interval), n.Next
		}
	}
	return interval.Union(times)
}

// followHost adds up the host's time in the loader and elsewhere, and its places.
func (a *accountant) followHost(span interval.Interval, account *Account) {
	skipTo := func(t int64) {
		account.Host += t - span.Start
		a.places.sample(interval.Interval{Start: span.Start, End: t})
	}
	for _, eventful := range a.eventful.Overlapping(span) {
		eventful = eventful.Clip(span)
		skipTo(eventful.Start)
		for s := range a.graph.HostTime(a.x.MainThread, eventful) {
			switch s.Cause {
			case depgraph.InSync, depgraph.InCollective, depgraph.HostCallback:
			case depgraph.InDataLoader:
				account.Loader += s.Length()
				a.places.addLoader(s.Stretch, s.Node)
			default:
				busy := a.hostBusy(s.Interval)
				account.Host += busy
				a.places.add(s.Stretch, busy)
			}
		}
		span.Start = eventful.End
	}
	skipTo(span.End)
}
