package index

import (
	"iter"
	"slices"
	"sync/atomic"

	"github.com/kinetrace/kinetrace/internal/event"
)

// traits are those of event.Traits that building and walking the trees needs,
// small enough to keep in every node.
type traits uint16

const (
	legacyAnnotation traits = 1 << iota
	stepAnnotation
	atenOp
	userFrame
	moduleFrame
	backwardRoot
	blockingCall
	launchCall    // of a kernel or a graph
	beginsCapture // of a graph
	endsCapture
	anonymous
	rareTrait // any but frequentTraits

	// These hold for all that is inside the node too.
	inDataLoader
	inSync
	inBackward
	inherited = inDataLoader | inSync | inBackward
)

var nodeTraits = [...]struct {
	ofEvent event.Traits
	ofNode  traits
}{
	{event.LegacyAnnotation, legacyAnnotation}, {event.StepRange, stepAnnotation}, {event.ATenOp, atenOp},
	{event.UserFrame, userFrame}, {event.ModuleFrame, moduleFrame}, {event.BackwardFunction, backwardRoot | inBackward},
	{event.BlockingCall, blockingCall}, {event.Launch, launchCall},
	{event.CaptureBegin, beginsCapture}, {event.CaptureEnd, endsCapture}, {event.Anonymous, anonymous},
	{event.DataFetch, inDataLoader}, {event.ReadsBack, inSync}, {^frequentTraits, rareTrait},
}

// frequentTraits are those of a large part of the nodes in some traces.
const frequentTraits = event.KernelLaunch | event.CopyCall | event.FillCall | event.HIPCall | event.EventCall | event.RecordsEvent | event.QueryCall |
	event.ATenOp | event.BackwardWrapper | event.BackwardFunction | event.Bookkeeping | event.Allocates | event.BasicView |
	event.EagerLayer | event.CopyOrFill | event.UserFrame | event.ModuleFrame

type traitCache struct {
	byName []atomic.Uint32 // each name's node traits, and above them the kind that they are for
	all    *atomic.Uint32  // those of any name
}

func newTraitCache(t *event.Trace) traitCache {
	return traitCache{make([]atomic.Uint32, t.NameCount()), new(atomic.Uint32)}
}

// cached is apart from add so that it can be inlined.
func (c traitCache) cached(kind event.Kind, nameID int) (traits, bool) {
	word := c.byName[nameID].Load()
	return traits(word), event.Kind(word>>16) == kind
}

func (c traitCache) add(e event.Event) (t traits) {
	all := e.Traits()
	for _, pair := range nodeTraits {
		if all&pair.ofEvent != 0 {
			t |= pair.ofNode
		}
	}
	c.all.Or(uint32(t))
	c.byName[e.NameID()].Store(uint32(e.Kind())<<16 | uint32(t))
	return t
}

// Traits returns those of a node's own event.
func (x *Index) Traits(id NodeID) event.Traits {
	kind := x.Nodes[id].Kind
	if x.Nodes[id].traits&legacyAnnotation != 0 {
		kind = event.Op
	}
	return x.Trace.TraitsOfName(kind, int(x.names[id]))
}

// Is reports whether a node's own event has any of the traits. NoNode has none.
func (x *Index) Is(id NodeID, traits event.Traits) bool {
	return id != NoNode && x.Traits(id)&traits != 0
}

// NodesWith yields the nodes that have any of some traits, ascending. For most
// traits it need not look at every node.
func (x *Index) NodesWith(traits event.Traits) iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		if traits&frequentTraits == 0 {
			for _, id := range x.notable {
				if x.Is(id, traits) && !yield(id) {
					return
				}
			}
			return
		}
		for id := range NodeID(len(x.Nodes)) {
			if x.Is(id, traits) && !yield(id) {
				return
			}
		}
	}
}

// inherit clips a node to its parent, and passes it the parent's focus and what that name implies.
func (n *Node) inherit(parent *Node) {
	n.End, n.focus = min(n.End, parent.End), parent.focus
	n.traits = n.traits&^(parent.traits&backwardRoot) | parent.traits&inherited
}

// takesFocus reports whether a node says more than the focus that it has inherited. An
// op's is the outermost aten op, which is the one that the user called, or else the innermost op.
// A frame's is the innermost of the user's own, and an annotation's the innermost that is not a step.
func (n *Node) takesFocus(nodes []Node) bool {
	switch n.Kind {
	case event.Op:
		return n.focus == NoNode || nodes[n.focus].traits&atenOp == 0
	case event.Python:
		return n.traits&userFrame != 0
	case event.Annotation:
		return n.traits&stepAnnotation == 0
	default:
		return n.focus == NoNode
	}
}

// clearHostReads takes inSync from the ops that made no API call, and so read a
// tensor on the CPU, as Adam does its step counts. On a thread without any
// calls, that cannot be told.
func (x *Index) clearHostReads(ops []Node, notable []NodeID) {
	isCall := func(n Node) bool { return n.Kind.IsAPICall() }
	if !slices.ContainsFunc(ops, isCall) {
		return
	}
	var next NodeID // after the last that was looked at
	for _, id := range notable {
		if id < next || !x.has(id, inSync) {
			continue
		}
		next = x.Nodes[id].Next
		if inside := x.Nodes[id:next]; !slices.ContainsFunc(inside, isCall) {
			for j := range inside {
				inside[j].traits &^= inSync
			}
		}
	}
}

func (x *Index) has(id NodeID, trait traits) bool {
	return id != NoNode && x.Nodes[id].traits&trait != 0
}

// Focus returns the node at or above id that best says what is going on: the
// op that the user called, the user's own frame, or an annotation that is not a
// step. It is NoNode if there is none.
func (x *Index) Focus(id NodeID) NodeID {
	if id == NoNode {
		return NoNode
	}
	return x.Nodes[id].focus
}

// IsBlockingCall reports whether a node is an API call that waits for the device.
func (x *Index) IsBlockingCall(id NodeID) bool {
	return x.has(id, blockingCall) && x.Nodes[id].Kind.IsAPICall()
}

// HasBackward reports whether anything may be InBackward, which spares a search.
func (x *Index) HasBackward() bool { return x.nodeTraits&inBackward != 0 }

// InBackward reports whether an op or call runs under the autograd engine.
func (x *Index) InBackward(id NodeID) bool { return x.has(id, inBackward) }
