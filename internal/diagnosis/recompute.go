package diagnosis

import (
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Checkpointing trades time for memory, and may have to stay. So this rule claims
// nothing, and the others still cost their faults in the recomputed work too.
var recompute = rule{
	code: "recompute", minShare: noticeable, everyStep: true,
	trace: func(p *pass, f *fix, _ []*fix) {
		passes := p.Passes()
		if len(passes.Recomputes) == 0 {
			return
		}
		for i := range p.Work {
			if id, w := index.WorkID(i), &p.Work[i]; w.OnTimeline && p.covers(w.Step) && passes.OfWork(id) == index.RecomputePass {
				f.change.ScaleWork(id, 0)
				f.sites.add(claim{Place: Place{What: "GPU work"}, at: index.NoNode}, w.Length())
				f.removed.add(p.Steps[w.Step].Number, w.Length())
			}
		}
		for _, r := range passes.Recomputes {
			if p.hostNotJudged == "" && p.covers(p.StepAt(r.Start)) {
				own := r.Length() - p.graph.Waiting().LengthWithin(r.Interval)
				f.change.ScaleHost(r.Thread, r.Interval, 0)
				f.sites.add(claim{Place: Place{What: "host time"}, at: index.NoNode}, own)
				f.removed.add(p.Steps[p.StepAt(r.Start)].Number, own)
			}
		}
	},
	describe: func(j *job, r *result) Finding {
		return j.finding("Activation checkpointing recomputes the forward pass", quoteSites(perStep, r, 2),
			"If memory allows, checkpoint fewer layers, or save the matmul and attention outputs with selective checkpointing (create_selective_checkpoint_contexts).",
		).also(j, table.Suggestion{Command: "memory"})
	},
}
