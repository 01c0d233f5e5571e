package depgraph

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// records are what a trace states about waits, by the API call that each is about.
type records struct {
	syncs        map[index.NodeID]event.Event
	eventStreams map[index.NodeID]streamKey // where a cudaEventRecord put its event
	queueFull    map[index.NodeID]bool      // the calls that the driver held for room in its queue
	overheads    []override
	graphEdges   map[int64]graphEdge  // by flow id
	callbacks    map[int64][]callback // by device, then end
}

// A callback is a host function that a CUDA graph runs as one of its nodes.
type callback struct {
	interval.Interval
	stream int64
	launch index.NodeID // or NoNode
}

// A graphEdge is a dependency between two nodes of a replayed graph. The trace
// draws it as an arrow from the end of one to the start of the other.
type graphEdge struct{ from, to event.Event }

func readRecords(x *index.Index) *records {
	r := &records{
		syncs: map[index.NodeID]event.Event{}, eventStreams: map[index.NodeID]streamKey{},
		queueFull: map[index.NodeID]bool{}, callbacks: map[int64][]callback{}, graphEdges: map[int64]graphEdge{},
	}
	if len(x.Devices) == 0 {
		return r
	}
	callOf := func(e event.Event) index.NodeID {
		return x.CallNode(x.Links.CallOf(e))
	}
	var overheads []overhead
	kinds := event.KindsOf(event.Sync, event.EventRecord, event.Overhead, event.GraphHostNode)
	if x.HasReplays() {
		kinds |= event.KindsOf(event.LaunchFlow)
	}
	for _, e := range x.Trace.EventsOf(kinds) {
		switch e.Kind() {
		case event.Sync:
			r.syncs[callOf(e)] = e
		case event.EventRecord:
			r.eventStreams[callOf(e)] = streamKey{e.Device(), e.Stream()}
		case event.Overhead:
			overheads = append(overheads, overhead{e, index.NoNode})
		case event.LaunchFlow:
			if e.IsGraphEdge() {
				r.addGraphEdge(e)
			}
		case event.GraphHostNode:
			span := interval.Interval{Start: e.RecordedStart(), End: e.End()}
			r.callbacks[e.Device()] = append(r.callbacks[e.Device()], callback{span, e.Stream(), callOf(e)})
		default:
		}
	}
	findHeld(x, overheads)
	for _, o := range overheads {
		r.addOverhead(x, o)
	}
	delete(r.syncs, index.NoNode)
	for _, callbacks := range r.callbacks {
		slices.SortStableFunc(callbacks, func(a, b callback) int { return cmp.Compare(a.End, b.End) })
	}
	return r
}

func (r *records) addGraphEdge(e event.Event) {
	id := e.FlowID().IntOr(0)
	edge := r.graphEdges[id]
	if e.Phase() == event.FlowStart {
		edge.from = e
	} else {
		edge.to = e
	}
	r.graphEdges[id] = edge
}

// beforeEvent returns the work that must end for the CUDA event of a sync record
// to fire. The waiter, which is on the given stream if it is device work, went on
// at time resumed. known is false if the record does not say which event it is.
//
// An event fires when its stream has done all that it was given before the
// cudaEventRecord call. Kineto names that stream, and the CUPTI monitor does not.
// The call's time then still leaves only one candidate on each stream, and rules
// out all that was launched later. Of those that had ended when the waiter went on,
// it takes the one launched last among those that ended just then, or else the one
// that ended last. That is a guess only if several ended just then.
func (g *Graph) beforeEvent(record event.Event, waiter streamKey, resumed int64) (on Dependency, known bool) {
	wait := record.Wait()
	call := g.x.CallNode(g.x.Links.RecordOf(record))
	if call == index.NoNode {
		return noDependency, false
	}
	recorded := g.x.Nodes[call].Start
	stream, stated := g.eventStreams[call]
	if !stated && wait.OnStream != event.NoStream {
		stream, stated = streamKey{record.Device(), wait.OnStream}, true
	}
	if stated {
		work, _ := g.around(stream, recorded)
		return Dependency{Work: work}, true
	}
	last, prompt, prompts := index.NoWork, index.NoWork, 0
	for work := range g.tails(recorded, longAgo, resumed) {
		if streamOf(&g.work[work]) == waiter {
			continue
		}
		last = g.later(last, work)
		if g.endOf(work) < resumed-longestHandover {
			break
		}
		prompts++
		if prompt == index.NoWork || cmp.Or(cmp.Compare(g.launchTime(work), g.launchTime(prompt)), cmp.Compare(work, prompt)) > 0 {
			prompt = work
		}
	}
	if prompts == 0 {
		return Dependency{Work: last}, true
	}
	return Dependency{Work: prompt, Inferred: prompts > 1}, true
}

// awaitedByRecord returns the last work that a sync record says its call waited for.
func (g *Graph) awaitedByRecord(record event.Event, call *index.Node) (on Dependency, known bool) {
	switch record.Wait().Type {
	case event.StreamSync:
		work, _ := g.around(streamKey{record.Device(), record.Stream()}, call.Start)
		// A stream that ends with a wait for another has no work to show for it.
		return Dependency{Work: work}, g.endOf(work) >= record.End()-longestHandover
	case event.ContextSync:
		return Dependency{Work: g.lastTail(call.Start, longAgo, forever, func(w *index.Work) bool { return w.Device == record.Device() })}, true
	default:
		return g.beforeEvent(record, streamKey{stream: event.NoStream}, call.End+negligibleSkew)
	}
}
