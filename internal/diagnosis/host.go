package diagnosis

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// longStall is host time, in ns, that is too long to be the usual cost of an op.
const longStall = 1_000_000

const recordStacks = " Record with with_stack=True to see which Python code runs."

// betweenOps is the usual detail of a host segment.
func betweenOps(_ *pass, s *depgraph.Segment) string {
	if s.Cause == depgraph.InAnnotation {
		return "(between ops)"
	}
	return ""
}

var dataLoader = rule{
	code: "dataloader", minShare: noticeable,
	host: claimSlices(event.DataFetch),
	detail: func(p *pass, s *depgraph.Segment) string {
		if p.within(s, event.InProcessFetch) != index.NoNode {
			return withoutWorkers
		}
		return betweenOps(p, s)
	},
	describe: func(j *job, r *result) Finding {
		e := j.quotePath(r, 1)
		advice := "Raise num_workers and prefetch_factor, and set persistent_workers=True. If the workers are already saturated, cache or move their slowest transform."
		if r.sites[0].Detail == withoutWorkers {
			advice = "Batches are loaded in the training process: set num_workers > 0 and persistent_workers=True on the DataLoader."
			if j.stacks {
				e.text += stackCaveat
			}
		} else if j.onlyReceivesBatches(r) {
			advice = "No fetch takes long, so this is probably the cost of receiving batches from the workers, and more workers would not help. " +
				"Put fewer tensors in each batch or, on a GPU, set pin_memory=True so that a background thread receives them."
		}
		return j.finding("The step waits for the data loader", e, advice)
	},
}

// onlyReceivesBatches reports whether the loader's workers keep up. Taking a finished batch
// from one still costs about a millisecond for each tensor, whose shared memory is opened.
func (j *job) onlyReceivesBatches(r *result) bool {
	const longestReceive = 5 * longStall
	waited := func(s Site) bool { return s.Longest >= longestReceive }
	return !slices.ContainsFunc(r.sites, waited) && float64(r.time) < 2*substantial*float64(j.meanStep())
}

const withoutWorkers = "(without workers)"

var garbageCollection = rule{
	code: "garbage_collection", minShare: noticeable / 2,
	host: claimSlices(event.GarbageCollection),
	describe: func(j *job, r *result) Finding {
		return j.finding("Python garbage collection runs inside the step", quoteSites(perStep, r, 2),
			"Call gc.freeze() after set-up, or gc.disable() and collect every few hundred steps, on all ranks at once.")
	},
}

var hostBound = rule{
	code: "host_bound", minShare: substantial, everyStep: true, inPython: true,
	host: func(p *pass) (claims []hostClaim) {
		if !p.hasDevices() {
			return nil
		}
		// A thread that is in no op may be waiting for another, or for a request.
		for _, thread := range p.graph.SideThreads {
			claims = append(claims, claimSpans(thread, p.inOps(thread))...)
		}
		main := interval.Set{p.Extent}
		if p.graph.ThreadsUnclear {
			main = p.inOps(p.MainThread)
		}
		return append(claims, claimSpans(p.MainThread, main)...)
	},
	detail: betweenOps,
	describe: func(j *job, r *result) Finding {
		e, top := j.quotePath(r, 3), r.sites[0]
		advice := `Launch fewer kernels: capture the step in CUDA graphs (torch.compile(mode="reduce-overhead")), or give each kernel more work with a larger batch.`
		title := "The host is the bottleneck: the GPU waits for kernel launches"
		if own, ownAdvice := j.describeServerLaunches(); own != "" {
			title, advice = own, ownAdvice
		} else if j.isMostlyReplayed() {
			advice = "Most kernels are replayed from CUDA graphs already. Shorten the host code around the replays, or overlap the next step's preparation with GPU work."
		}
		if top.Cause != depgraph.NoCause && 2*top.Time > r.time && top.Longest >= longStall {
			advice = "Most of the host's time is in " + brief(top.name()) + ": make that faster, or take it out of the step."
			if j.isLoneStep() && 2*top.Longest > r.time {
				advice = "Most of the host's time is one stall in " + brief(top.name()) + ", which may be a first-call cost. Record more steps; if it recurs, make it faster or take it out of the step."
			}
			if !j.stacks {
				advice += recordStacks
			}
		}
		return j.finding(title, e, advice).also(j, table.Suggestion{Command: "breakdown"})
	},
}
