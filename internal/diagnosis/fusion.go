package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

const (
	smallKernel = 100_000 // ns
	shortestRun = 3
)

// A fusion is a run of kernels that could be one.
type fusion struct {
	longest index.WorkID // stands for the fused kernel, and so stays
	claim   claim
}

var fusibleKernels = rule{
	code: "fusible_kernels", minShare: substantial, everyStep: true,
	device: func(p *pass, id index.WorkID) claim {
		if f := p.fusions[id]; f != nil && id != f.longest {
			return f.claim
		}
		return claim{}
	},
	// The kernels that go need no launch either.
	trace: func(p *pass, f *fix, _ []*fix) {
		for _, w := range f.change.Work {
			if launch := p.Work[w.ID].Launch; launch != index.NoNode && !p.Work[w.ID].Replayed {
				f.change.ScaleHost(p.Nodes[launch].Thread, p.timeToLaunch(w.ID), 0)
			}
		}
	},
	describe: func(j *job, r *result) Finding {
		advice := "Apply torch.compile to these modules, or use fused ops such as F.rms_norm."
		if j.server() != nil {
			advice = "Check that the server compiles this model, or has fused kernels for these layers."
		}
		return j.finding("Consecutive small elementwise kernels could be fused", quoteSites("Per step, not counting the longest kernel of each sequence", r, 2),
			advice,
		).also(j, table.Suggestion{Command: "kernels", Table: "sequences"})
	},
}

// timeToLaunch returns the host time from the start of the op that launched work,
// or from the launch before if that is later, to the end of its own launch.
func (p *pass) timeToLaunch(id index.WorkID) interval.Interval {
	launch := p.Work[id].Launch
	span := interval.Interval{Start: p.Nodes[p.Focus(launch)].Start, End: p.Nodes[launch].End}
	if before := p.Work[max(0, id-1)].Launch; id > 0 && before != index.NoNode {
		span.Start = min(max(span.Start, p.Nodes[before].End), span.End)
	}
	return span
}

// findFusions finds small elementwise and reducing kernels that follow each other on a stream.
func (p *pass) findFusions() []*fusion {
	type ends struct {
		length      int
		first, last string
	}
	fusions, places := make([]*fusion, len(p.Work)), map[ends]Place{}
	end := func(run []index.WorkID) {
		if len(run) < shortestRun {
			return
		}
		key := ends{len(run), p.opOf(run[0]), p.opOf(run[len(run)-1])}
		if _, known := places[key]; !known {
			places[key] = Place{What: fmt.Sprintf("%d kernels", key.length), Detail: "from " + brief(key.first) + " to " + brief(key.last)}
		}
		f := &fusion{
			longest: slices.MaxFunc(run, func(a, b index.WorkID) int { return cmp.Compare(p.Work[a].Length(), p.Work[b].Length()) }),
			claim:   claim{share: 1, Place: places[key], at: p.Work[run[0]].Launch},
		}
		for _, id := range run {
			fusions[id] = f
		}
	}
	var runs list.Tally[[2]int64, []index.WorkID] // by stream
	near := 0
	for i := range p.Work {
		id, w := index.WorkID(i), &p.Work[i]
		runs.PositionNear(&near, [2]int64{w.Device, w.Stream}, nil)
		switch run := &runs.Rows[near]; {
		case !w.OnTimeline:
		case (w.Class == index.Elementwise || w.Class == index.Reduction) && w.Length() < smallKernel && !p.WorkIs(id, event.TritonKernel):
			*run = append(*run, id)
		case len(*run) > 0:
			end(*run)
			*run = (*run)[:0]
		}
	}
	for _, run := range runs.Rows {
		end(run)
	}
	return fusions
}
