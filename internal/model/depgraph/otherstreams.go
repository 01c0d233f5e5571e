package depgraph

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// OtherStreams returns all the work on other streams that work has to wait for,
// whether or not that delayed it in this recording. All of it comes earlier in
// Index.Work.
//
// Without sync records, timing shows only the waits that delayed something. A
// replay needs the others too, since a change can make any of them the last. They
// are inferred for collectives, which cause nearly all traffic between streams: each
// waits for its input, and has a consumer. They are also inferred where a side stream
// joins the main one. No edge is inferred that the recorded times contradict.
func (g *Graph) OtherStreams(id index.WorkID) []Dependency { return g.otherStreams()[id] }

// streamEdges collects the edges between streams.
type streamEdges struct {
	*Graph
	edges    map[index.WorkID][]Dependency
	consumed map[index.WorkID]bool // the collectives that something is known to wait for
	launched []index.WorkID        // the work that has a launch, in that order
}

func (g *Graph) findOtherStreams() map[index.WorkID][]Dependency {
	e := streamEdges{Graph: g, edges: map[index.WorkID][]Dependency{}, consumed: map[index.WorkID]bool{}}
	hasCollectives := false
	for _, id := range g.byEnd {
		for _, on := range g.recordedWaits[id] {
			e.add(id, on)
		}
		if deps := &g.deps[id]; deps.delay == streamWait {
			e.add(id, Dependency{deps.last, deps.inferred})
		}
		hasCollectives = hasCollectives || g.isCollective(id)
	}
	if len(g.queues) < 2 {
		return e.edges
	}
	e.launched = g.byLaunch()
	calls := e.unexplainedWaitCalls()
	if hasCollectives {
		e.addInputs()
		e.repeatConsumers()
		e.addConsumersOfWaitCalls(calls)
	}
	e.addJoins(calls)
	return e.edges
}

func (g *Graph) isCollective(id index.WorkID) bool { return g.work[id].Class == index.Communication }

func (e *streamEdges) add(id index.WorkID, on Dependency) {
	if !slices.ContainsFunc(e.edges[id], func(known Dependency) bool { return known.Work == on.Work }) {
		e.edges[id] = append(e.edges[id], on)
	}
	if e.isCollective(on.Work) && !e.isCollective(id) {
		e.consumed[on.Work] = true
	}
}

// mayFollow reports whether the recording allows that work waited for other work
// on another stream of its device.
func (e *streamEdges) mayFollow(id, on index.WorkID) bool {
	w, o := &e.work[id], &e.work[on]
	return on < id && o.End <= w.Start && o.Device == w.Device && o.Stream != w.Stream && e.launchTime(on) <= e.launchTime(id)
}

// addInputs makes a collective wait for the last other work launched before it, as
// PyTorch makes it wait for the caller's current stream. Inside a graph, the order
// of launches says nothing.
func (e *streamEdges) addInputs() {
	var last list.Tally[int64, index.WorkID] // by device
	for _, id := range e.launched {
		w := &e.work[id]
		if input := last.Row(w.Device, index.NoWork); !e.isCollective(id) {
			*input = id
		} else if *input != index.NoWork && !w.Replayed && len(e.recordedWaits[id]) == 0 && e.mayFollow(id, *input) {
			e.add(id, Dependency{*input, true})
		}
	}
}

// A place is where work stands in its step. Steps that are alike have the same work there.
type place struct {
	streamKey
	ordinal, nameID int
}

// repeatConsumers takes a collective that delayed some work in one step to be that
// work's input in every step, unless a step contradicts it.
func (e *streamEdges) repeatConsumers() {
	if len(e.consumed) == 0 || len(e.x.Steps) < 2 {
		return
	}
	type inStep struct {
		streamKey
		step index.StepID
	}
	// Each stream's work is a run of its queue for each step.
	runs := map[inStep][]index.WorkID{}
	ordinals := make([]int32, len(e.work))
	for key, queue := range e.queues {
		for len(queue) > 0 {
			step, n := e.work[queue[0]].Step, 0
			for ; n < len(queue) && e.work[queue[n]].Step == step; n++ {
				ordinals[queue[n]] = int32(n)
			}
			runs[inStep{key, step}], queue = queue[:n], queue[n:]
		}
	}
	placeOf := func(id index.WorkID) place {
		return place{streamOf(&e.work[id]), int(ordinals[id]), e.x.WorkNameID(id)}
	}
	workAt := func(p place, step index.StepID) index.WorkID {
		if run := runs[inStep{p.streamKey, step}]; p.ordinal < len(run) && placeOf(run[p.ordinal]) == p {
			return run[p.ordinal]
		}
		return index.NoWork
	}
	untried := map[place][]index.WorkID{} // the collectives of all steps
	for key, run := range runs {
		for _, id := range run {
			if key.step != index.NoStep && e.isCollective(id) {
				untried[placeOf(id)] = append(untried[placeOf(id)], id)
			}
		}
	}
	for _, id := range e.launched {
		deps := &e.deps[id]
		if deps.delay != streamWait || e.isCollective(id) || !e.isCollective(deps.last) || e.work[id].Step != e.work[deps.last].Step {
			continue
		}
		from, to := placeOf(deps.last), placeOf(id)
		var pairs [][2]index.WorkID
		for _, collective := range untried[from] {
			if consumer := workAt(to, e.work[collective].Step); consumer != index.NoWork {
				pairs = append(pairs, [2]index.WorkID{consumer, collective})
			}
		}
		delete(untried, from)
		if !slices.ContainsFunc(pairs, func(pair [2]index.WorkID) bool { return !e.mayFollow(pair[0], pair[1]) }) {
			for _, pair := range pairs {
				e.add(pair[0], Dependency{pair[1], true})
			}
		}
	}
}

// addConsumersOfWaitCalls explains the cudaStreamWaitEvent calls that have no sync
// record. Work.wait() and wait_tensor make one, and the next work to be launched is
// what waits. Callers wait for collectives in the order in which they issued them,
// so the call goes to the oldest that has no consumer yet and had ended in time.
func (e *streamEdges) addConsumersOfWaitCalls(calls []int64) {
	var open []index.WorkID
	made := 0
	for _, id := range e.launched {
		for ; len(calls) > 0 && calls[0] < e.launchTime(id); calls = calls[1:] {
			made++
		}
		if e.isCollective(id) {
			made = max(0, made-1) // that was for its input
			if !e.consumed[id] && !e.work[id].Replayed {
				open = append(open[max(0, len(open)-searchDepth):], id)
			}
			continue
		}
		if made == 0 {
			continue
		}
		made -= len(e.edges[id])
		open = slices.DeleteFunc(open, func(collective index.WorkID) bool {
			if made <= 0 || !e.mayFollow(id, collective) {
				return false
			}
			e.add(id, Dependency{collective, true})
			made--
			return true
		})
		made = 0
	}
}

// addJoins explains the same calls where no collective is involved. After one, the next
// work on a device's fullest stream waits for what a side stream was last given.
func (e *streamEdges) addJoins(calls []int64) {
	if len(calls) == 0 {
		return
	}
	main := map[int64]streamKey{} // by device
	for _, stream := range e.sortedStreams() {
		if known, found := main[stream.device]; !found || len(e.queues[stream]) > len(e.queues[known]) {
			main[stream.device] = stream
		}
	}
	aside, awaited := index.NoWork, index.NoWork
	for _, id := range e.launched {
		for ; len(calls) > 0 && calls[0] < e.launchTime(id); calls = calls[1:] {
			if aside != index.NoWork {
				aside, awaited = index.NoWork, aside
			}
		}
		switch w := &e.work[id]; {
		case e.isCollective(id): // the call may have been for its input
			awaited = index.NoWork
		case w.Replayed:
		case w.Stream != main[w.Device].stream:
			aside = id
		case awaited != index.NoWork:
			if e.mayFollow(id, awaited) {
				e.add(id, Dependency{awaited, true})
			}
			awaited = index.NoWork
		}
	}
}

// unexplainedWaitCalls returns when calls told a stream to wait, leaving out those
// with a record and those that are part of issuing a collective.
func (e *streamEdges) unexplainedWaitCalls() (times []int64) {
	const issues = event.CollectiveOp | event.CollectiveRecord
	x, issuing := e.x, map[index.NodeID]bool{}
	for _, id := range e.launched {
		if e.isCollective(id) {
			op := x.Above(e.work[id].Launch, issues)
			for ; op != index.NoNode && !issuing[op]; op = x.Above(x.Nodes[op].Parent, issues) {
				issuing[op] = true
			}
		}
	}
	for id := range x.NodesWith(event.StreamWaitCall) {
		_, recorded := e.syncs[id]
		if !recorded && !issuing[x.Above(id, issues)] {
			times = append(times, x.Nodes[id].Start)
		}
	}
	slices.Sort(times)
	return times
}

// sortByLaunch returns the work that has a launch, in that order.
func (g *Graph) sortByLaunch() []index.WorkID {
	launched := make([]index.WorkID, 0, len(g.byEnd))
	for i := range g.work {
		if w := &g.work[i]; w.OnTimeline && w.Launch != index.NoNode {
			launched = append(launched, index.WorkID(i))
		}
	}
	list.SortRuns(launched, func(a, b *index.WorkID) int { return cmp.Compare(g.launchTime(*a), g.launchTime(*b)) })
	return launched
}
