package depgraph

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// lostTime returns when the devices may have run work that the trace lacks. Such
// work ran between its launch and the start of the next work to be launched. A file
// that is cut short loses launches too, so there it is any time in the step.
func (g *Graph) lostTime() interval.Set {
	x := g.x
	if !slices.ContainsFunc(x.Steps, func(s index.Step) bool { return s.LostWork }) {
		return nil
	}
	var lost []interval.Interval
	nextStart := g.nextStarts()
	add := func(launched int64) {
		if step := x.StepAt(launched); step != index.NoStep && x.Steps[step].LostWork {
			lost = append(lost, interval.Interval{Start: launched, End: nextStart(launched)})
		}
	}
	for launch := range x.Links.Launches() {
		if !launch.HasWork {
			add(launch.Start)
		}
	}
	for _, op := range x.Unrecorded {
		add(x.Nodes[op].Start)
	}
	if index.IsCutShort(x.Trace.Meta()) {
		for _, step := range x.Steps {
			if step.LostWork {
				lost = append(lost, step.Window)
			}
		}
	}
	return interval.Union(lost)
}

// nextStarts returns a function that gives the first start of the work launched
// after a time, or else the end of the trace.
func (g *Graph) nextStarts() func(t int64) int64 {
	work := slices.SortedFunc(slices.Values(g.byEnd), func(a, b index.WorkID) int { return cmp.Compare(g.launchTime(a), g.launchTime(b)) })
	starts := make([]int64, len(work)+1)
	starts[len(work)] = g.x.Extent.End
	for i, id := range slices.Backward(work) {
		starts[i] = min(starts[i+1], g.work[id].Start)
	}
	return func(t int64) int64 {
		return starts[sort.Search(len(work), func(i int) bool { return g.launchTime(work[i]) > t })]
	}
}

// checkFiltered notices many eager layers without any op that only allocates or
// makes a view. Every eager layer calls such ops, so they were removed.
func (g *Graph) checkFiltered() {
	const many = 20
	layers := 0
	for id := range index.NodeID(len(g.nodes)) {
		if g.nodes[id].Kind != event.Op {
			continue
		}
		switch traits := g.x.Traits(id); {
		case traits&(event.Allocates|event.BasicView) != 0:
			return
		case traits&event.EagerLayer != 0:
			layers++
		}
	}
	g.Filtered = layers >= many
	if g.Filtered {
		g.Warnings = append(g.Warnings, table.Warning{Code: "filtered_events",
			Message: "events seem to have been filtered out, since there are no allocation or view ops; what looks like host time may be waiting for work that is missing"})
	}
}
