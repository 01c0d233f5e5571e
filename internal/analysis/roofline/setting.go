package roofline

import (
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A setting is what a model may know of a call beside its arguments.
type setting struct {
	config config
	ranks  int // of the job; 0 or 1 for one process
	// The rest is only for late models.
	circumstances
	kernels []string // those that the call launched, in lower case
	// inside returns the ops that the call made, in order.
	inside func() []*args
	// tensorParallel returns among how many ranks a layer's heads are divided, or 0.
	tensorParallel func() float64
}

// circumstances are what can differ between calls that have the same arguments.
type circumstances struct {
	batch    event.Batch
	replayed bool    // so its scalars are those of the capture
	window   float64 // of its layer, by the config
}

func (s *setting) launched(words ...string) bool {
	return slices.ContainsFunc(s.kernels, func(kernel string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(kernel, word) })
	})
}

// tensorsInside lists what the ops inside a call were given or allocated, in order.
func (s *setting) tensorsInside() (tensors []tensor) {
	for _, a := range s.inside() {
		if a.name == "aten::empty" && a.text(0) != "" {
			if t := (tensor{dims: a.numbers(0), dtype: a.dtypeOr(1, event.FP32)}); a.gap == "" {
				tensors = append(tensors, t)
			}
		}
		for i := range a.types {
			if a.isTensor(i) {
				tensors = append(tensors, a.tensor(i))
			}
		}
	}
	return tensors
}

type lateKey struct {
	early *costed
	circumstances
	kernels uint64 // a hash of their names
}

// finish evaluates a late model. Calls with the same arguments and kernels are
// taken to do the same inside, so only the first is read.
func (b *builder) finish(key index.OpCall, c *call, window float64) *costed {
	w := &b.x.Work[c.longest]
	k := lateKey{early: c.costed, circumstances: circumstances{replayed: w.Replayed, window: window}}
	if w.Step != index.NoStep && c.family == Attention {
		k.batch = b.x.Steps[w.Step].Batch
	}
	for _, id := range c.work {
		const prime = 1099511628211
		k.kernels = (k.kernels + 1 + uint64(b.x.WorkNameID(id))) * prime
	}
	done := b.lateCosts[k]
	if done == nil {
		var kernels []string
		for _, id := range c.work {
			kernels = append(kernels, strings.ToLower(b.x.WorkName(id)))
		}
		done = b.resolvers[key.In].evaluate(key.Op, "", k.circumstances, kernels)
		b.lateCosts[k] = done
	}
	return done
}

// windowsOf returns the window of each call of an attention layer, by its position
// among the calls. A step runs the layers in order, so the n-th call is of the n-th.
func (b *builder) windowsOf(calls []call) map[int]float64 {
	layers := b.options.Overrides.config.windows()
	if len(layers) == 1 && layers[0] == 0 {
		return nil
	}
	type pass struct {
		step   index.StepID
		device int64
	}
	passes, windows := map[pass][]int{}, map[int]float64{}
	for i := range calls {
		if c := &calls[i]; c.wraps && c.family == Attention {
			p := pass{b.x.Work[c.longest].Step, b.x.Work[c.longest].Device}
			passes[p] = append(passes[p], i)
		}
	}
	for _, positions := range passes {
		for n, i := range positions {
			windows[i] = layers[n%len(layers)]
			if len(positions)%len(layers) != 0 { // a pipeline's stage, a draft model or a step that was cut
				windows[i] = unknownWindow
			}
		}
	}
	return windows
}

// inside returns the ops below one, apart from matrix products, which have rows of their own.
func (r *resolver) inside(op index.NodeID) (ops []*args) {
	for id := op + 1; id < r.x.Nodes[op].Next; id++ {
		if m := r.model(id); m != nil && m.family == GEMM {
			id = r.x.Nodes[id].Next - 1
		} else if r.x.Nodes[id].Kind == event.Op {
			ops = append(ops, newArgs(r.x.Name(id), "", recordedOf(r.x.Event(id))))
		}
	}
	return ops
}

// tensorParallel compares the heads of the first attention layer with the config's.
func (r *resolver) tensorParallel() float64 {
	all, _ := r.overrides.config.number("num_attention_heads")
	for i := range r.x.Nodes {
		if m := r.model(index.NodeID(i)); m != nil && m.wraps && m.family == Attention {
			if q := newArgs("", "", recordedOf(r.x.Event(index.NodeID(i)))).optional(0); len(q.dims) == 3 && q.dims[1] > 0 {
				return all / float64(q.dims[1])
			}
			break
		}
	}
	return 0
}
