package roofline

import (
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A costed is an op with its arguments evaluated. It has either a Cost or a gap,
// though a late one has neither until builder.finish has replaced it.
type costed struct {
	name   string
	family Family
	Cost
	gap         Gap
	missing     string
	late, wraps bool
	last        placed
}

// A placed is the Model of a costed's last call, and where it was counted. The next mostly has the same.
type placed struct {
	Model
	device int64
	units  arithmetic
	shape  int32 // as in shapeOfWork
}

// A resolver finds the op whose model covers a piece of one trace's work.
type resolver struct {
	x         *index.Index
	overrides Overrides
	models    []lookup // by NameID
	costs     map[costKey]*costed
	// candidates holds, by NodeID, the nearest op at or above it that has a model and does not delegate.
	candidates []index.NodeID
	hasLayers  bool // some candidate wraps a layer
}

type lookup struct {
	model *model
	done  bool
}

type costKey struct {
	name     int
	args     recordedIDs
	listType event.DType
}

// A firstKernel is the one for which an op's cost is asked.
type firstKernel struct {
	name     string
	listType event.DType // see listDType
}

func newResolver(x *index.Index, overrides Overrides) *resolver {
	r := &resolver{
		x: x, overrides: overrides, models: make([]lookup, x.Trace.NameCount()), costs: map[costKey]*costed{},
		candidates: slices.Repeat([]index.NodeID{index.NoNode}, len(x.Nodes)),
	}
	for id := range x.NodesIn(index.Ops) {
		if m := r.model(id); m != nil && !r.delegates(id) {
			r.candidates[id], r.hasLayers = id, r.hasLayers || m.wraps
		} else {
			r.candidates[id] = r.candidateAbove(id)
		}
	}
	return r
}

func (r *resolver) candidateAbove(id index.NodeID) index.NodeID {
	if parent := r.x.Nodes[id].Parent; parent != index.NoNode {
		return r.candidates[parent]
	}
	return index.NoNode
}

// model returns nil for a node that has none.
func (r *resolver) model(id index.NodeID) *model {
	if r.x.Nodes[id].Kind != event.Op {
		return nil
	}
	l := &r.models[r.x.NameID(id)]
	if !l.done {
		if m, found := r.overrides.modelOf(r.x.Name(id)); found {
			l.model = new(m)
		}
		l.done = true
	}
	return l.model
}

// cost evaluates one op. It is nil if the op has no model or only passes its work on.
func (r *resolver) cost(id index.NodeID, kernel firstKernel) *costed {
	if r.candidates[id] != id {
		return nil
	}
	m, e := r.model(id), r.x.Event(id)
	key := costKey{name: r.x.NameID(id), args: recordedIDsOf(e)}
	if m.family == Elementwise || m.family == Reduction {
		key.listType = kernel.listType
	}
	c := r.costs[key]
	if c == nil {
		if m.late {
			c = &costed{name: e.Name(), family: m.family, late: true, wraps: m.wraps}
		} else {
			c = r.evaluate(id, kernel.name, circumstances{}, nil)
		}
		r.costs[key] = c
	}
	return c
}

func (r *resolver) evaluate(id index.NodeID, kernel string, when circumstances, kernels []string) *costed {
	m, e := r.model(id), r.x.Event(id)
	a := newArgs(e.Name(), kernel, recordedOf(e))
	a.setting = setting{config: r.overrides.config, circumstances: when, kernels: kernels}
	if m.family == MoE {
		a.ranks, _ = r.x.Trace.Meta().WorldSize()
	}
	if m.wraps {
		a.inside, a.tensorParallel = sync.OnceValue(func() []*args { return r.inside(id) }), r.tensorParallel
	}
	c := &costed{name: a.name, family: m.family, late: m.late, wraps: m.wraps}
	c.Cost, c.gap = m.evaluate(a)
	c.missing = a.missing
	return c
}

// delegates reports whether the ops inside an op describe the work better than
// it does. Autocast and tensor subclasses such as DTensor call an op again with
// the types and the local shapes that really run. A layer's backend may have an op
// of its own, which is given the sizes that the layer's op is not.
func (r *resolver) delegates(id index.NodeID) bool {
	m, name := r.model(id), r.x.Name(id)
	for inner := id + 1; inner < r.x.Nodes[id].Next; inner++ {
		switch im := r.model(inner); {
		case im == nil:
		case r.x.Name(inner) == name, takesLists(name), m.wraps && im.family == m.family, im.family == GEMM && !isComposite(m.family):
			return true
		}
	}
	return false
}

// isComposite reports whether a family's models count the GEMMs that its ops may call.
func isComposite(f Family) bool { return f.IsMatrix() && f != GEMM }

// owner returns the outermost op at or above id that has a cost, so that nested
// ops are counted once. Failing that, it returns the outermost with a gap.
func (r *resolver) owner(id index.NodeID, kernel firstKernel) (index.NodeID, *costed) {
	owner, best := id, (*costed)(nil)
	for op := r.candidates[id]; op != index.NoNode; op = r.candidateAbove(op) {
		c := r.cost(op, kernel)
		if best == nil || !c.wraps && (c.gap == "" || best.gap != "") {
			owner, best = op, c
		}
	}
	return owner, best
}

// layerAround returns the op at or above id that wraps a layer, or NoNode.
func (r *resolver) layerAround(id index.NodeID) index.NodeID {
	op := r.candidates[id]
	for op != index.NoNode && !r.model(op).wraps {
		op = r.candidateAbove(op)
	}
	return op
}

// launches counts the kernel launches inside an op.
func (r *resolver) launches(op index.NodeID) (n int64) {
	for id := op + 1; id < r.x.Nodes[op].Next; {
		if node := &r.x.Nodes[id]; node.Kind.IsAPICall() {
			if r.x.Is(id, event.KernelLaunch) {
				n++
			}
			id = node.Next // a driver call inside a runtime call is the same launch
		} else {
			id++
		}
	}
	return n
}
