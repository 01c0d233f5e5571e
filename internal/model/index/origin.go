package index

// An Origin is the place in host code that a piece of work comes from.
//
// One captured op is replayed many times, so Op alone does not identify a call
// of it: the pair of the graph launch (Work.Launch) and Op does. CallOf returns
// that pair for replayed and eager work alike.
type Origin struct {
	In     *Index // the index that Launch and Op are nodes of; never nil
	Launch NodeID // the API call, or NoNode
	Op     NodeID // the innermost op around it, or NoNode
}

// Origin returns where work comes from. For eager work that is x, with the
// work's own Launch and Op. For replayed work that was matched to a capture
// trace, it is the capture's index, with the captured call and its op. Other
// replayed work has its graph launch and no op: one that merely encloses the
// launch says nothing of what is in the graph.
func (x *Index) Origin(id WorkID) Origin {
	w := &x.Work[id]
	if w.Replayed {
		if c := x.attributions[id].Captured; c != nil {
			return Origin{c.In, c.Call, c.In.Owner(c.Call)}
		}
	}
	return Origin{x, w.Launch, w.Op}
}

// HasReplays reports whether any work is Replayed.
func (x *Index) HasReplays() bool { return x.attributions != nil }

// An OpCall identifies one execution of an op. It can be a map key.
type OpCall struct {
	In     *Index
	Op     NodeID
	Replay NodeID // the graph launch that replayed it, or NoNode for an eager call
}

// CallOf returns the execution of an op that work belongs to. Its Op is NoNode
// if there is none.
func (x *Index) CallOf(id WorkID) OpCall {
	origin := x.Origin(id)
	if origin.In == x {
		return OpCall{x, origin.Op, NoNode}
	}
	return OpCall{origin.In, origin.Op, x.Work[id].Launch}
}

// Anchor returns the node whose surroundings say where work comes from, and its
// index. The node is NoNode if the launch is missing, or is that of a graph
// which no capture explains.
func (x *Index) Anchor(id WorkID) (*Index, NodeID) {
	from := x.Origin(id)
	switch w := &x.Work[id]; {
	case !w.Replayed && !w.Misfiled:
	case w.Replayed && from.In == x:
		return x, NoNode
	case from.Op != NoNode && from.In.Nodes[from.Op].Thread != from.In.Nodes[from.Launch].Thread:
		return from.In, from.Op
	}
	return from.In, from.Launch
}
