package diagnosis

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

var startup = rule{
	code: "startup", minShare: substantial,
	host: func(p *pass) []hostClaim {
		claims := claimSpans(p.MainThread, p.stalls.Plus(p.graph.TimeIn(p.MainThread, depgraph.InModuleLoad)))
		for _, thread := range p.graph.SideThreads {
			claims = append(claims, claimSpans(thread, p.graph.TimeIn(thread, depgraph.InModuleLoad))...)
		}
		return claims
	},
	detail: betweenOps,
	describe: func(j *job, r *result) Finding {
		title := "A few long host stalls dominate the trace, which looks like start-up"
		if r.sites[0].Cause == depgraph.InModuleLoad {
			title = "The driver is loading kernels on first use, which looks like start-up"
		}
		return j.finding(title, j.quotePath(r, 3),
			"First calls load libraries, compile and autotune. Profile after warm-up before you change anything: schedule=torch.profiler.schedule(wait=5, warmup=2, active=5), with prof.step().")
	},
}

// startupStalls recognises start-up in a trace that does not record it: a lone step
// in which the GPU hardly works, and which is mostly a few long stalls. A stall is
// a time in which no op begins, so many short ops are none. Stalls that follow the
// same op again and again are a slow loop, and no start-up.
func (p *pass) startupStalls(steps []*index.Step) interval.Set {
	if len(steps) != 1 || !p.hasDevices() {
		return nil
	}
	step := steps[0]
	length := step.Window.Length()
	if p.busy.LengthWithin(step.Window) > length/20 {
		return nil
	}
	// After a warm-up, only a compiler or a library that loads takes this long.
	const coldStall = 1_000_000_000
	shortest := length / 10
	if cold := p.StepSource == index.WholeTrace || p.StepSource == index.FromProfiler && step.Number == 0; !cold {
		if len(p.Steps) > 2 { // the second may be the stub that prof.step() opens
			return nil
		}
		shortest = max(shortest, coldStall)
	}
	const recurring = 3
	stalls, after := p.findStalls(step.Window, shortest)
	for _, times := range after {
		if times >= recurring {
			return nil
		}
	}
	if stalls.Length() < length/3*2 {
		return nil
	}
	return stalls
}

// findStalls returns the long times in which no op begins and the devices idle,
// and how many of them follow an op of each name.
func (p *pass) findStalls(window interval.Interval, shortest int64) (long interval.Set, after map[string]int) {
	activity, begun := slices.Clone(p.busy), map[int64]string{}
	for id, n := range p.Nodes {
		if n.Kind == event.Op && window.Contains(n.Start) {
			activity, begun[n.Start] = append(activity, interval.Interval{Start: n.Start, End: n.Start + 1}), p.Name(index.NodeID(id))
		}
	}
	long, after = longGaps(activity, window, shortest), map[string]int{}
	for _, gap := range long {
		after[begun[gap.Start-1]]++
	}
	return long, after
}

func longGaps(spans []interval.Interval, window interval.Interval, shortest int64) interval.Set {
	return slices.DeleteFunc(interval.Union(spans).Gaps(window), func(gap interval.Interval) bool { return gap.Length() < shortest })
}
