package roofline

import (
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// ranOnGPU looks for what a run on the CPU alone would lack. Autograd, for one,
// has threads of its own only for accelerators.
func ranOnGPU(x *index.Index) bool {
	if meta := x.Trace.Meta(); meta.IsAscend || strings.Contains(meta.Backend(), "nccl") || slices.ContainsFunc(x.Threads, func(t index.Thread) bool { return t.IsBackward }) {
		return true
	}
	for id := range x.Nodes {
		if x.Is(index.NodeID(id), event.Launch) {
			return true
		}
	}
	return false
}

// hadGPU reports whether the process could see a GPU, which it need not have used.
func hadGPU(x *index.Index) bool {
	return len(x.Trace.Meta().GPUs()) > 0 || slices.ContainsFunc(x.Nodes, func(n index.Node) bool { return n.Kind.IsAPICall() })
}

// addHostOps models a trace without device work. A modelled op has its whole
// duration; any other op has the time that it spent outside its children.
func (b *builder) addHostOps() {
	x, r := b.x, newResolver(b.x, b.options.Overrides)
	b.OnCPU, b.OnlyLaunches = true, ranOnGPU(x)
	b.shapeOfOp, b.gapOfOp = make([]int32, len(x.Nodes)), make([]int32, len(x.Nodes))
	if b.OnlyLaunches || hadGPU(x) {
		b.MissingWork = index.WhyNoDeviceWork(x.Trace.Meta())
	}
	for id := index.NodeID(0); int(id) < len(x.Nodes); id++ {
		node := &x.Nodes[id]
		step := x.StepAt(node.Start)
		if node.Kind != event.Op || !b.choice.Has(step) {
			continue
		}
		time, gap, c := node.Length(), NoFormula, r.cost(id, firstKernel{})
		if c != nil && c.late {
			c = nil // they are told by their kernels
		}
		if c != nil && c.gap == "" {
			if c.last.shape == 0 {
				c.last.Model = Model{Op: c.name, Family: c.family, Cost: c.Cost}
				c.last.shape = b.shapeOf(c.last.Model, "")
			}
			b.shapeOfOp[id] = b.countCall(&c.last, 0, time, step)
			id = node.Next - 1
			continue
		} else if c != nil {
			gap = c.gap
		}
		if gap != NoFormula && gap != Unsupported {
			// What runs inside lacks its arguments too, and is better known by this name.
			b.gapOfOp[id] = b.addUnmodelled(Unmodelled{Name: x.Name(id), Gap: gap}, 1, time)
			id = node.Next - 1
			continue
		}
		for child := range x.Children(id) {
			if inner := &x.Nodes[child]; inner.Kind == event.Op {
				time -= inner.Length()
			}
		}
		b.gapOfOp[id] = b.addUnmodelled(Unmodelled{Name: x.Name(id), Gap: gap}, 1, time)
	}
}
