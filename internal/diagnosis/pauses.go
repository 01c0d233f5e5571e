package diagnosis

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Without a GPU the ops are the work, and only long pauses between them are a fault.
var hostCode = rule{
	code: "host_code", minShare: 2 * substantial, everyStep: true, inPython: true,
	host: func(p *pass) []hostClaim { return claimSpans(p.MainThread, p.pauses) },
	detail: func(p *pass, s *depgraph.Segment) string {
		if step := p.StepAt(s.Start); s.Annotation != index.NoNode && s.Annotation != s.Node && !p.Is(s.Annotation, event.StepRange) &&
			(step == index.NoStep || p.Steps[step].Node != s.Annotation) {
			return "in " + brief(p.Name(s.Annotation))
		}
		return betweenOps(p, s)
	},
	describe: func(j *job, r *result) Finding {
		advice := "Check what that code computes or waits for. Make it faster, or take it out of the step."
		if !j.stacks {
			advice += recordStacks
		}
		return j.finding("Slow host code runs between ops", j.quotePath(r, 3), advice)
	},
}

// On a busy machine, a thread can be off its core for a few milliseconds at random.
// So a pause counts if it lasts shortestPause and comes at one place in most steps,
// or if it lasts certainPause.
const shortestPause, certainPause = 5 * longStall, 50 * longStall

// A landmark is the nth op or collective of its name in a step.
type landmark struct {
	name string
	nth  int
}

// A pausePlace says where a pause is: by what comes before it, by what comes after
// it, or by the names of both. Each is tried, since the neighbour on one side can
// differ from step to step, or lie outside the trace.
type pausePlace struct{ before, after landmark }

// findPauses returns the long times in which no thread of a trace without devices
// runs an op or a collective, for which the main thread might be waiting.
func (p *pass) findPauses() interval.Set {
	if p.hasDevices() {
		return nil
	}
	working, ended, begun := p.landmarks()
	pauses := longGaps(working, p.Extent, shortestPause)
	placesOf := func(pause interval.Interval) [3]pausePlace {
		before, after := ended[pause.Start], begun[pause.End]
		return [...]pausePlace{{before: before}, {after: after}, {landmark{name: before.name}, landmark{name: after.name}}}
	}
	steps := map[pausePlace]map[index.StepID]bool{}
	for _, pause := range pauses {
		step := p.StepAt(pause.Start + pause.Length()/2)
		for _, place := range placesOf(pause) {
			if steps[place] == nil {
				steps[place] = map[index.StepID]bool{}
			}
			steps[place][step] = true
		}
	}
	whole := len(slices.DeleteFunc(slices.Clone(p.Steps), func(s index.Step) bool { return s.Partial }))
	recurs := func(place pausePlace) bool { return 3*len(steps[place]) >= 2*whole }
	return slices.DeleteFunc(pauses, func(pause interval.Interval) bool {
		places := placesOf(pause)
		return pause.Length() < certainPause && !slices.ContainsFunc(places[:], recurs)
	})
}

// landmarks returns the outermost ops and the collectives, and which ends and begins at each time.
func (p *pass) landmarks() (working []interval.Interval, ended, begun map[int64]landmark) {
	type inStep struct {
		name string
		step index.StepID
	}
	ended, begun = map[int64]landmark{}, map[int64]landmark{}
	counts := map[inStep]int{}
	for i, n := range p.Nodes {
		if id := index.NodeID(i); n.Kind == event.Op && n.Parent == index.NoNode || n.Kind == event.Annotation && p.Is(id, event.HostCollective) {
			key := inStep{p.Name(id), p.StepAt(n.Start)}
			counts[key]++
			mark := landmark{key.name, counts[key]}
			working, ended[n.End], begun[n.Start] = append(working, n.Interval), mark, mark
		}
	}
	return working, ended, begun
}
