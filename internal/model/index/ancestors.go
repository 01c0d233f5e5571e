package index

import (
	"iter"
	"slices"

	"github.com/kinetrace/kinetrace/internal/event"
)

// Searches up a tree nearly always end within a few nodes. In a trace that nests
// thousands deep they would take quadratic time in all, so a search that has
// not ended after shortWalk nodes turns to a table, which is built on first use.
const shortWalk = 48

// Ancestry yields a node and then each node above it; nothing for NoNode. To do
// so for every node of a trace is quadratic: see Above and Nearest.
func (x *Index) Ancestry(id NodeID) iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		for at := id; at != NoNode && yield(at); {
			at = x.Nodes[at].Parent
		}
	}
}

// Above returns the innermost node at or above id that has any of the traits, or NoNode.
func (x *Index) Above(id NodeID, traits event.Traits) NodeID {
	return x.nearest(id, search{traits: traits}, func(id NodeID) bool { return x.Is(id, traits) })
}

// Nearest returns the innermost wanted node at or above id, or NoNode. Answers are
// remembered by name, so each name must always come with the same condition.
func (x *Index) Nearest(id NodeID, name string, wanted func(NodeID) bool) NodeID {
	return x.nearest(id, search{name: name}, wanted)
}

// Farthest is Nearest for the outermost wanted node.
func (x *Index) Farthest(id NodeID, name string, wanted func(NodeID) bool) NodeID {
	return x.nearest(id, search{name: name, outermost: true}, func(id NodeID) bool {
		return wanted(id) && x.Nearest(x.Nodes[id].Parent, name, wanted) == NoNode
	})
}

type search struct {
	name      string
	traits    event.Traits
	outermost bool
}

func (x *Index) nearest(id NodeID, key search, wanted func(NodeID) bool) NodeID {
	for range shortWalk {
		if id == NoNode || wanted(id) {
			return id
		}
		id = x.Nodes[id].Parent
	}
	if id == NoNode {
		return NoNode
	}
	answers, known := x.derived.Load(key)
	if !known {
		answers, _ = x.derived.LoadOrStore(key, x.nearestOfAll(wanted))
	}
	return answers.([]NodeID)[id]
}

func (x *Index) nearestOfAll(wanted func(NodeID) bool) []NodeID {
	answers := make([]NodeID, len(x.Nodes))
	for id := range NodeID(len(x.Nodes)) {
		switch parent := x.Nodes[id].Parent; {
		case wanted(id):
			answers[id] = id
		case parent == NoNode:
			answers[id] = NoNode
		default:
			answers[id] = answers[parent]
		}
	}
	return answers
}

// Climb is Nearest for a condition that differs from call to call, but holds for all
// that is above a node for which it holds, such as having begun by some time.
func (x *Index) Climb(id NodeID, wanted func(NodeID) bool) NodeID {
	for range shortWalk {
		if id == NoNode || wanted(id) {
			return id
		}
		id = x.Nodes[id].Parent
	}
	jumps := Derived(x, findJumps)
	for id != NoNode && !wanted(id) {
		if far := jumps[id]; far != id && !wanted(far) {
			id = far
		} else {
			id = x.Nodes[id].Parent
		}
	}
	return id
}

// jumps give each node a further ancestor, and a root itself. Their lengths are those of
// a skew-binary counter, so any ancestor is a logarithmic number of jumps and steps away.
type jumps []NodeID

func findJumps(x *Index) jumps {
	far, depth := make(jumps, len(x.Nodes)), make([]int32, len(x.Nodes))
	for id := range NodeID(len(x.Nodes)) {
		parent := x.Nodes[id].Parent
		if parent == NoNode {
			far[id] = id
			continue
		}
		far[id], depth[id] = parent, depth[parent]+1
		if next := far[parent]; depth[parent]-depth[next] == depth[next]-depth[far[next]] {
			far[id] = far[next]
		}
	}
	return far
}

func (x *Index) rootOf(id NodeID) NodeID {
	return x.Climb(id, func(id NodeID) bool { return x.Nodes[id].Parent == NoNode })
}

// CommonAncestor returns the innermost node that is at or above two nodes, or NoNode.
func (x *Index) CommonAncestor(a, b NodeID) NodeID {
	return x.Climb(min(a, b), func(id NodeID) bool { return x.Nodes[id].Next > max(a, b) })
}

// SumUp adds the value of each node, by NodeID, to those of all the nodes above it.
func (x *Index) SumUp(values []int64) {
	for id, value := range slices.Backward(values) {
		if value != 0 && x.Nodes[id].Parent != NoNode {
			values[x.Nodes[id].Parent] += value
		}
	}
}
