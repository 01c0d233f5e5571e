// Package moduletree places a trace's nn.Module calls in the model, so that
// time and memory are charged to the same modules.
package moduletree

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Phase is a part of a training step.
type Phase uint8

// The phases.
const (
	Forward Phase = iota // or whatever else is not under autograd's engine
	Backward
	Recompute // a checkpointed forward pass, run again during backward
)

// A Tree knows the module of each Python frame. M is what the caller keeps for
// a module; its zero value is outside every module.
type Tree[M comparable] struct {
	x     *index.Index
	child func(parent M, class, instance string) M
	calls func() []call[M] // by NodeID: the innermost module at or above each frame
}

type call[M comparable] struct {
	module    M
	recompute bool
}

// New returns a tree that is built on first use. It calls child to make each
// module from its parent.
func New[M comparable](x *index.Index, child func(parent M, class, instance string) M) *Tree[M] {
	t := &Tree[M]{x: x, child: child}
	t.calls = sync.OnceValue(t.placeFrames)
	return t
}

// Prepare builds the tree now. It may run beside Charged.
func (t *Tree[M]) Prepare() { t.calls() }

// Charged returns the module to charge for an op or call that runs in a frame.
// Either may be NoNode. In the backward pass it is the module of the forward op.
func (t *Tree[M]) Charged(frame, op index.NodeID) (M, Phase) {
	switch open := t.at(frame); {
	case open.recompute:
		return open.module, Recompute
	case t.x.InBackward(op):
		return t.at(t.x.Around(t.x.Forward(op), index.Frames)).module, Backward
	default:
		return open.module, Forward
	}
}

func (t *Tree[M]) at(frame index.NodeID) call[M] {
	if frame == index.NoNode {
		return call[M]{}
	}
	return t.calls()[frame]
}

// placeFrames takes two passes: a recomputed module is called without its
// parents, so it goes where its instance last ran forward.
func (t *Tree[M]) placeFrames() []call[M] {
	x, forwardCalls := t.x, map[string][]index.NodeID{}
	calls, anyRecompute := make([]call[M], len(x.Nodes)), false
	for _, recomputing := range []bool{false, true} {
		for thread := range x.Threads {
			for id, end := x.Range(index.ThreadID(thread), index.Frames); id < end; id++ {
				var parent call[M]
				if above := x.Nodes[id].Parent; above != index.NoNode {
					parent = calls[above]
				}
				name, isModule := x.ModuleName(id)
				switch {
				case !isModule:
					calls[id] = parent
				case !parent.recompute && !x.BeganInBackward(id):
					if !recomputing {
						calls[id].module = t.child(parent.module, index.ModuleClass(name), name)
						forwardCalls[name] = append(forwardCalls[name], id)
					}
				case !recomputing:
					calls[id].recompute, anyRecompute = true, true
				case !parent.recompute && forwardCalls[name] != nil:
					frames := forwardCalls[name]
					later := sort.Search(len(frames), func(i int) bool { return x.Nodes[frames[i]].Start > x.Nodes[id].Start })
					calls[id].module = calls[frames[max(later-1, 0)]].module
				default:
					calls[id].module = t.child(parent.module, index.ModuleClass(name), name)
				}
			}
		}
		if !anyRecompute {
			break
		}
		for _, frames := range forwardCalls {
			slices.SortStableFunc(frames, func(a, b index.NodeID) int { return cmp.Compare(x.Nodes[a].Start, x.Nodes[b].Start) })
		}
	}
	return calls
}
