package index

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

var hostSlices = event.KindsOf(event.Op, event.Annotation, event.Python) | event.APICalls

// laneNodes has a number for each layer of a lane: first how many nodes a part of
// the trace has there, and then where the next of them goes.
type laneNodes [layerCount]NodeID

// buildTrees sorts the host slices into threads and layers, and nests them. Each
// part of the trace fills places of its own, in file order, so the number of
// cores makes no difference to the result.
// It returns the nodes of the API calls, by their positions in the trace.
func (x *Index) buildTrees() (calls []NodeID) {
	t, names := x.Trace, newTraitCache(x.Trace)
	parts := t.Parts(hostSlices, t.LaneCount())
	places := make([][]laneNodes, len(parts)) // by part and LaneID
	t.Each(len(parts), func(part int) {
		counts := make([]laneNodes, t.LaneCount())
		for _, e := range parts[part].Events() {
			if !t.HasTime(e) {
				continue
			}
			kind := e.Kind()
			traits, isCached := names.cached(kind, e.NameID())
			if !isCached {
				traits = names.add(e)
			}
			counts[e.LaneID()][layerOf(kind, traits)]++
		}
		places[part] = counts
	})
	x.layOutThreads(places)
	t.Each(len(parts), func(part int) {
		places := places[part]
		for position, e := range parts[part].Events() {
			if !t.HasTime(e) {
				continue
			}
			kind := e.Kind()
			traits, isCached := names.cached(kind, e.NameID())
			if !isCached {
				traits = names.add(e)
			}
			layer := layerOf(kind, traits)
			if layer == Annotations {
				kind = event.Annotation
			}
			place := &places[e.LaneID()][layer]
			n := &x.Nodes[*place]
			n.Start, n.End, n.Thread, n.event, n.Kind, n.traits = e.Start(), e.End(), x.ThreadOfEvent(e), int32(position), kind, traits
			n.focus = NodeID(e.NameID()) // until the nodes are sorted
			*place++
		}
	})
	if t.Has(event.APICalls) {
		calls = make([]NodeID, t.Len())
	}
	notable := make([][]NodeID, len(x.Threads)*int(layerCount))
	t.Each(len(notable), func(tree int) {
		thread, layer := ThreadID(tree/int(layerCount)), Layer(tree%int(layerCount))
		first, end := x.Range(thread, layer)
		list.SortRuns(x.Nodes[first:end], outerFirst)
		var roots []NodeID
		roots, notable[tree] = x.nest(first, end, calls)
		if layer == Ops {
			x.Threads[thread].OuterOps = roots
			x.clearHostReads(x.Nodes[first:end], notable[tree])
		}
	})
	x.notable, x.nodeTraits = slices.Concat(notable...), traits(names.all.Load())
	return calls
}

func layerOf(kind event.Kind, t traits) Layer {
	switch {
	case kind == event.Python:
		return Frames
	case kind == event.Annotation, kind == event.Op && t&legacyAnnotation != 0:
		return Annotations
	}
	return Ops
}

// layOutThreads makes the threads and room for their nodes, and turns the counts
// of each part into its first places.
func (x *Index) layOutThreads(counts [][]laneNodes) {
	t := x.Trace
	var lanes []int
	for lane := range t.LaneCount() {
		if slices.ContainsFunc(counts, func(part []laneNodes) bool { return part[lane] != laneNodes{} }) {
			lanes = append(lanes, lane)
		}
	}
	slices.SortFunc(lanes, func(a, b int) int { return compareLanes(t.Lane(a), t.Lane(b)) })
	x.Threads, x.threadOfLane = make([]Thread, len(lanes)), slices.Repeat([]ThreadID{NoThread}, t.LaneCount())
	var total NodeID
	for id, lane := range lanes {
		thread := &x.Threads[id]
		thread.Lane, x.threadOfLane[lane] = t.Lane(lane), ThreadID(id)
		for layer := range thread.layers {
			thread.layers[layer].first = total
			for _, part := range counts {
				part[lane][layer], total = total, total+part[lane][layer]
			}
			thread.layers[layer].end = total
		}
	}
	x.Nodes, x.names = make([]Node, int(total)), make([]int32, int(total))
}

func outerFirst(a, b *Node) int {
	switch {
	case a.Start != b.Start:
		return cmp.Compare(a.Start, b.Start)
	case a.Kind != b.Kind:
		return cmp.Compare(a.Kind, b.Kind) // an op, its runtime call, then that call's driver call
	}
	return cmp.Or(cmp.Compare(b.End, a.End), cmp.Compare(a.event, b.event))
}

// nest links the sorted nodes of one layer of one thread, and notes where its calls are.
// It returns the roots, and the nodes with a rare trait.
func (x *Index) nest(first, end NodeID, calls []NodeID) (roots, notable []NodeID) {
	nodes, names, open := x.Nodes[:end], x.names[:end], NoNode
	for id := first; id < end; id++ {
		n := &nodes[id]
		names[id] = int32(n.focus)
		if n.traits&rareTrait != 0 {
			notable = list.Append(notable, id)
		}
		if n.Kind.IsAPICall() {
			calls[n.event] = id
		}
		for open != NoNode && !holds(&nodes[open], n) {
			closed := &nodes[open]
			closed.End, closed.Next, open = min(closed.End, n.Start), id, closed.Parent
		}
		n.Parent, n.focus = open, NoNode
		if n.Kind != event.Op {
			n.traits &^= backwardRoot | inBackward
		}
		if open != NoNode {
			n.inherit(&nodes[open])
		} else {
			roots = list.Append(roots, id)
		}
		if n.takesFocus(nodes) {
			n.focus = id
		}
		open = id
	}
	for ; open != NoNode; open = nodes[open].Parent {
		nodes[open].Next = end
	}
	return roots, notable
}

// holds reports whether n, which starts no earlier, is inside parent. Rounding
// and the separate clock of API calls let a child overhang its parent, and a
// slice begin before the last has ended; most of a child is inside.
func holds(parent, n *Node) bool {
	if n.Start >= parent.End {
		// In whole microseconds, an op's last call can be a point on its end.
		return n.End == parent.End && n.Kind.IsAPICall() && parent.Kind == event.Op
	}
	return parent.End-n.Start >= n.End-parent.End
}
