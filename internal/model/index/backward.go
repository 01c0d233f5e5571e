package index

import "github.com/kinetrace/kinetrace/internal/event"

// Forward returns the forward op whose gradient an op or call computes, or
// NoNode. It follows the profiler's arrows, and failing those, sequence numbers.
func (x *Index) Forward(id NodeID) NodeID {
	if !x.InBackward(id) {
		return NoNode
	}
	x.backward.Do(x.linkBackward)
	if forward, ok := x.forward[x.backwardRootOf(id)]; ok {
		return forward
	}
	return NoNode
}

// BeganInBackward reports whether a frame was entered from a backward op, as a
// custom backward function or a recomputed module is.
func (x *Index) BeganInBackward(frame NodeID) bool { return x.InBackward(x.Around(frame, Ops)) }

// OnMainThread returns, for a node of autograd's thread, the innermost node of a
// layer in which the main thread waits for it; otherwise NoNode.
func (x *Index) OnMainThread(id NodeID, layer Layer) NodeID {
	if n := &x.Nodes[id]; x.Threads[n.Thread].IsBackward {
		return x.At(x.MainThread, layer, n.Start)
	}
	return NoNode
}

func (x *Index) backwardRootOf(id NodeID) NodeID {
	return x.Nearest(id, "backward function", func(id NodeID) bool { return x.has(id, backwardRoot) })
}

func (x *Index) linkBackward() {
	x.forward = map[NodeID]NodeID{}
	x.linkBySequenceNumber()
	type arrow struct {
		pid event.ID
		id  event.Value
	}
	starts, finishes := map[arrow]NodeID{}, map[NodeID]arrow{}
	for _, e := range x.Trace.EventsOf(event.KindsOf(event.BackwardFlow)) {
		op, key := x.At(x.ThreadOfEvent(e), Ops, e.Start()), arrow{e.Lane().Pid, e.FlowID()}
		if e.Phase() == event.FlowStart {
			starts[key] = op
		} else if root := x.backwardRootOf(op); root != NoNode {
			finishes[root] = key
		}
	}
	for root, key := range finishes {
		if op, ok := starts[key]; ok && op != NoNode {
			x.forward[root] = op
		}
	}
}

// linkBySequenceNumber pairs a backward function with the last forward op
// before it that has its number: ops that need no gradient repeat the number
// of the next one that does.
func (x *Index) linkBySequenceNumber() {
	type sequence struct {
		pid    event.ID
		number int64
	}
	forwards := map[sequence][]NodeID{}
	var roots []NodeID
	keyOf := func(id NodeID) (sequence, bool) {
		number, ok := x.Event(id).Arg(event.SequenceNumber).Int()
		return sequence{x.Threads[x.Nodes[id].Thread].Lane.Pid, number}, ok
	}
	for id := range x.NodesIn(Ops) {
		switch {
		case x.Nodes[id].Kind != event.Op:
		case x.has(id, backwardRoot):
			roots = append(roots, id)
		case x.Event(id).Arg(event.ForwardThread).IntOr(0) == 0 && !x.has(x.Nodes[id].Parent, backwardRoot):
			if key, ok := keyOf(id); ok {
				forwards[key] = append(forwards[key], id)
			}
		}
	}
	for _, root := range roots {
		key, ok := keyOf(root)
		if !ok {
			continue
		}
		best := NoNode
		// Only the last few can be the one; looking no further keeps this linear.
		candidates := forwards[key]
		for _, op := range candidates[max(0, len(candidates)-256):] {
			if start := x.Nodes[op].Start; start < x.Nodes[root].Start && (best == NoNode || start >= x.Nodes[best].Start) {
				best = op
			}
		}
		if best != NoNode {
			x.forward[root] = best
		}
	}
}
