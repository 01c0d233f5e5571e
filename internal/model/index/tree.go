package index

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A Layer is one of a thread's three trees. They are kept apart because their
// slices do not nest in each other: an annotation begins inside the Python
// frame that opens it, and ends inside another.
type Layer uint8

// The layers.
const (
	Ops         Layer = iota // operators, and the API calls inside them
	Annotations              // record_function ranges
	Frames                   // Python frames and nn.Module calls
	layerCount
)

// NodeID is a position in Index.Nodes.
type NodeID int32

// ThreadID is a position in Index.Threads.
type ThreadID int32

// The values for absence.
const (
	NoNode   NodeID   = -1
	NoThread ThreadID = -1
)

// A Node is a host slice. Its interval is clipped so that it nests exactly;
// the event has the times as written.
type Node struct {
	interval.Interval
	Parent NodeID // in the same layer
	Next   NodeID // the first node that is not a descendant
	Thread ThreadID
	event  int32
	focus  NodeID     // the node at or above this one that best says what is going on
	Kind   event.Kind // Op, Runtime, Driver, Annotation or Python
	traits traits
}

// A Thread is a host lane.
type Thread struct {
	Lane event.Lane
	// IsBackward is set for a thread of the autograd engine other than the main one.
	IsBackward bool
	// OuterOps are the roots of its Ops. Going from one to its Next would wait for memory at every step.
	OuterOps []NodeID
	layers   [layerCount]struct{ first, end NodeID }
}

// Event returns the event that a node stands for.
func (x *Index) Event(id NodeID) event.Event { return x.Trace.At(int(x.Nodes[id].event)) }

// EventIndex returns the position of a node's event in the trace.
func (x *Index) EventIndex(id NodeID) int { return int(x.Nodes[id].event) }

// Name returns a node's name, or "" for NoNode.
func (x *Index) Name(id NodeID) string {
	if id == NoNode {
		return ""
	}
	return x.Trace.Name(int(x.names[id]))
}

// NameID returns the id of a node's name, as event.Event.NameID does, or list.NoID for NoNode.
func (x *Index) NameID(id NodeID) int {
	if id == NoNode {
		return list.NoID
	}
	return int(x.names[id])
}

// Range returns the nodes of one layer of a thread: first up to, but not
// including, end.
func (x *Index) Range(thread ThreadID, layer Layer) (first, end NodeID) {
	r := x.Threads[thread].layers[layer]
	return r.first, r.end
}

// HasFrames reports whether any thread has Python frames.
func (x *Index) HasFrames() bool {
	return slices.ContainsFunc(x.Threads, func(t Thread) bool { return t.layers[Frames].first < t.layers[Frames].end })
}

// NodesIn yields the nodes of one layer of all threads, ascending.
func (x *Index) NodesIn(layer Layer) iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		for thread := range x.Threads {
			for id, end := x.Range(ThreadID(thread), layer); id < end; id++ {
				if !yield(id) {
					return
				}
			}
		}
	}
}

// rangeFrom is Range for the nodes that start at time t or later.
func (x *Index) rangeFrom(thread ThreadID, layer Layer, t int64) (first, end NodeID) {
	first, end = x.Range(thread, layer)
	nodes := x.Nodes[first:end]
	return first + NodeID(sort.Search(len(nodes), func(i int) bool { return nodes[i].Start >= t })), end
}

// Children yields a node's children in time order.
func (x *Index) Children(id NodeID) iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		for child := id + 1; child < x.Nodes[id].Next && yield(child); {
			child = x.Nodes[child].Next
		}
	}
}

// At returns the innermost node of a layer that is open at time t, or NoNode.
func (x *Index) At(thread ThreadID, layer Layer, t int64) NodeID {
	return x.cursorAt(thread, layer, t).node
}

// Around returns the innermost node of a layer that is open when a node starts.
func (x *Index) Around(id NodeID, layer Layer) NodeID {
	if id == NoNode {
		return NoNode
	}
	return x.At(x.Nodes[id].Thread, layer, x.Nodes[id].Start)
}

// ThreadOf returns the thread that is this lane, or NoThread.
func (x *Index) ThreadOf(lane event.Lane) ThreadID {
	at, found := slices.BinarySearchFunc(x.Threads, lane, func(t Thread, lane event.Lane) int { return compareLanes(t.Lane, lane) })
	if !found {
		return NoThread
	}
	return ThreadID(at)
}

// ThreadOfEvent is ThreadOf for the lane of one of the trace's events, without a search.
func (x *Index) ThreadOfEvent(e event.Event) ThreadID { return x.threadOfLane[e.LaneID()] }

// A cursor follows the innermost open node of one layer forward in time.
type cursor struct {
	x               *Index
	nodes           []Node
	node, next, end NodeID
}

func (x *Index) cursorAt(thread ThreadID, layer Layer, t int64) cursor {
	c := cursor{x: x, nodes: x.Nodes, node: NoNode}
	if thread == NoThread {
		return c
	}
	c.next, c.end = x.Range(thread, layer)
	c.pass(sort.Search(int(c.end-c.next), func(i int) bool { return x.Nodes[int(c.next)+i].Start > t }), t)
	return c
}

// jump is advance for a time that may be far ahead.
func (c *cursor) jump(t int64) {
	if c.nextChange(t+1) > t {
		return
	}
	// The processor fetches ahead of a scan, but a search waits for memory at each step.
	const scanned = 128
	ahead, count := c.nodes[c.next:c.end], 0
	for count < min(len(ahead), scanned) && ahead[count].Start <= t {
		count++
	}
	if count == scanned {
		count = list.SearchNear(len(ahead), count, func(i int) bool { return ahead[i].Start > t })
	}
	c.pass(count, t)
}

// pass moves on to time t, by which count more nodes have started.
func (c *cursor) pass(count int, t int64) {
	if count > 0 {
		c.next += NodeID(count)
		c.node = c.next - 1
	}
	c.node = c.x.Climb(c.node, func(id NodeID) bool { return c.nodes[id].End > t })
}

func (c *cursor) advance(t int64) {
	for ; c.next < c.end && c.nodes[c.next].Start <= t; c.next++ {
		c.node = c.next
	}
	for c.node != NoNode && c.nodes[c.node].End <= t {
		c.node = c.nodes[c.node].Parent
	}
}

// nextChange returns when the innermost node changes, if that is before limit.
func (c *cursor) nextChange(limit int64) int64 {
	if c.node != NoNode {
		limit = min(limit, c.nodes[c.node].End)
	}
	if c.next < c.end {
		limit = min(limit, c.nodes[c.next].Start)
	}
	return limit
}

func compareLanes(a, b event.Lane) int {
	return cmp.Or(cmp.Compare(a.Pid.Text, b.Pid.Text), cmp.Compare(a.Pid.Number, b.Pid.Number),
		cmp.Compare(a.Tid.Text, b.Tid.Text), cmp.Compare(a.Tid.Number, b.Tid.Number))
}
