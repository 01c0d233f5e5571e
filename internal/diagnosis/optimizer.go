package diagnosis

import (
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

const (
	manyTensorOps = 32
	// A fused step makes a few calls in place of several for each parameter.
	fusedHostSaving = 0.9
	// Fused Adam moves 7 values for each weight in place of 20, and SGD 5 in place of 11.
	fusedDeviceSaving = 0.6
)

var unfusedOptimizer = rule{
	code: "unfused_optimizer", minShare: noticeable, everyStep: true, inPython: true,
	host: func(p *pass) (claims []hostClaim) {
		for _, step := range p.slicesWith(event.OptimizerStep) {
			if c := p.claimOptimizer(step, fusedHostSaving); c.share > 0 {
				claims = append(claims, hostClaim{p.Nodes[step].Thread, p.Nodes[step].Interval, c})
			}
		}
		return claims
	},
	device: func(p *pass, id index.WorkID) claim {
		if w := &p.Work[id]; w.Launch != index.NoNode && w.Class == index.Elementwise && len(p.slicesWith(event.OptimizerStep)) > 0 {
			return p.claimOptimizer(p.Around(w.Launch, index.Annotations), fusedDeviceSaving)
		}
		return claim{}
	},
	describe: func(j *job, r *result) Finding {
		return j.finding("The optimizer updates one tensor at a time", quoteSites(perStep, r, 2),
			optimizerAdvice(r.sites[0].What),
		).also(j, table.Suggestion{Command: "ops", By: "annotation"})
	},
}

// optimizerAdvice names the option that an optimizer has, if it is one of PyTorch's.
func optimizerAdvice(annotation string) string {
	switch event.OptimizerClass(annotation) {
	case "Adam", "AdamW", "SGD":
		return "Create the optimizer with fused=True."
	case "Adadelta", "Adafactor", "Adagrad", "Adamax", "ASGD", "NAdam", "RAdam", "RMSprop", "Rprop":
		return "Create the optimizer with foreach=True."
	}
	return "Update all parameters at once with torch._foreach_ ops, or apply torch.compile to the optimizer's step."
}

func (p *pass) claimOptimizer(annotation index.NodeID, share float64) claim {
	step := p.outermost(annotation, event.OptimizerStep)
	if step == index.NoNode || !p.hasDevices() {
		return claim{}
	}
	if p.remember(step, func() int { return p.tensorUpdates(step) }) < manyTensorOps {
		return claim{}
	}
	return claim{share: share, Place: Place{What: p.Name(step), Detail: "(separate ops for each parameter)"}, at: step}
}

// tensorUpdates counts the launches of an optimizer's step. It is 0 if the step
// has ops for many tensors at once, or a closure that runs the model.
func (p *pass) tensorUpdates(step index.NodeID) int {
	span := p.Nodes[step].Interval
	first, end := p.Range(p.Nodes[step].Thread, index.Ops)
	first += index.NodeID(sort.Search(int(end-first), func(i int) bool { return p.Nodes[first+index.NodeID(i)].Start >= span.Start }))
	updates := 0
	for id := first; id < end && p.Nodes[id].Start < span.End; id++ {
		switch {
		case p.Is(id, event.ManyTensors|event.EagerLayer):
			return 0
		case p.Is(id, event.KernelLaunch) && p.Is(p.Nodes[id].Parent, event.ATenOp):
			updates++
		}
	}
	return updates
}
