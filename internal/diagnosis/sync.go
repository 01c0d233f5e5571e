package diagnosis

import (
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// The time inside a sync is the GPU's, and no loss. The loss is the host time
// after it, which a full queue would have hidden. A blocking copy is a sync like
// any other: it waits for the whole queue before it, however short the copy is.
var blockingSync = rule{
	code: "blocking_sync", minShare: noticeable, everyStep: true, inPython: true, exposesHost: true,
	trace: func(p *pass, f *fix, _ []*fix) {
		// A sync that only ends the run, by fetching its result or stopping its timer, has to be there.
		lastLaunch, seen := p.lastKernelLaunch(), map[Place]bool{}
		for _, block := range p.graph.Syncs() {
			call := &p.Nodes[block.Node]
			if f.change.SkippedWaits[block.Node] || !p.covers(p.StepAt(call.Start)) || p.outermost(block.Node, event.AllocatorCall) != index.NoNode {
				continue
			}
			if c := p.claimCall(block.Node); call.Start < lastLaunch || seen[c.Place] {
				seen[c.Place] = true
				f.change.SkipWait(block.Node)
				f.sites.add(c, call.Length())
			}
		}
	},
	describe: func(j *job, r *result) Finding {
		advice := "Keep values on the GPU and read them every N steps, or copy them with non_blocking=True and pinned memory."
		if event.TraitsOf(event.Runtime, r.sites[0].What)&event.BlockingCall != 0 { // no op is around the call
			advice = "Remove the explicit synchronize() unless it is there to time the step. To order streams, use wait_stream() or events."
		}
		advice += ` torch.cuda.set_sync_debug_mode("warn") points to each sync.`
		if server := j.server(); server != nil { // which must read each step's tokens
			advice = server.overlap
		}
		return j.finding("Host syncs drain the GPU's queue, leaving the GPU idle while the host catches up", quoteSites("Host time in each sync, per step", r, 3), advice)
	},
}

// claimCall claims time for the op that the user called, told apart by its source line.
func (p *pass) claimCall(id index.NodeID) claim {
	c := claim{share: 1, Place: Place{What: p.Name(p.Focus(id))}, at: id}
	if source := p.Source(id); source != "" {
		c.Detail = "at " + brief(source)
	}
	return c
}

func (p *pass) lastKernelLaunch() int64 {
	last := p.Extent.Start
	for i := range p.Work {
		if w := &p.Work[i]; w.Launch != index.NoNode && w.Class != index.Memcpy {
			last = max(last, w.Call.Start)
		}
	}
	return last
}
