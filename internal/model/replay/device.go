package replay

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// What an edge that did not hold work back in the recording takes when it does, in ns.
const (
	kernelGap     = 1_500
	launchLatency = 5_000
	// longestLatency is the most that any edge takes of itself. More is unexplained.
	longestLatency = 100_000
)

// addWork gives each run's work its end point, and its streams their chains. It
// returns, by WorkID, the mark of each launch, or -1.
func (b *builder) addWork() (launches []int32) {
	x := b.x
	b.workPoints, launches = make([]pointID, len(x.Work)), make([]int32, len(x.Work))
	b.points, b.isSource, b.marks = make([]point, 0, len(x.Work)+2*len(b.runs)+16), make([]bool, 0, len(x.Work)+16), make([]pointID, 0, len(x.Work))
	main := b.thread(x.MainThread)
	main.marks = make([]mark, 0, len(x.Work)+len(x.Work)/16)
	markOfCall := make([]int32, len(x.Nodes)) // plus one
	for i := range x.Work {
		id, w := index.WorkID(i), &x.Work[i]
		b.workPoints[id], launches[id] = noPoint, -1
		at := b.runOfWork(w)
		if at < 0 {
			continue
		}
		list.Push(&b.runs[at].work, id)
		b.workPoints[id] = b.addPoint(w.End)
		if w.Launch == index.NoNode {
			continue
		}
		if markOfCall[w.Launch] == 0 {
			markOfCall[w.Launch] = 1 + b.markAt(w.Thread, at, launchedAt(w))
		}
		launches[id] = markOfCall[w.Launch] - 1
	}
	for at := range int32(len(b.runs)) {
		b.addStreams(at)
	}
	return launches
}

// runOfWork returns the run that launched work or, without a launch, that it ran in; else -1.
func (b *builder) runOfWork(w *index.Work) int32 {
	switch {
	case !w.OnTimeline:
		return -1
	case w.Step != index.NoStep:
		return b.runOfStep[w.Step]
	case w.Launch != index.NoNode:
		return -1
	}
	at := sort.Search(len(b.runs), func(i int) bool { return b.runs[i].window.End >= w.End })
	if at == len(b.runs) || w.Start < b.runs[at].window.Start {
		return -1
	}
	return int32(at)
}

// launchedAt returns when work was handed to the device. A copy's call may stay
// until the copy is done, so for that it is the start of the call.
func launchedAt(w *index.Work) int64 {
	if w.Class == index.Memcpy || w.Blocks {
		return w.Call.Start
	}
	return min(max(w.Start, w.Call.Start), w.Call.End)
}

func keyOf(w *index.Work) ChainKey { return ChainKey{Device: w.Device, Stream: w.Stream} }

type runChain struct {
	run            int32
	device, stream int64
}

// addStreams starts each stream's chain when the work before the run has ended.
func (b *builder) addStreams(at int32) {
	r := &b.runs[at]
	r.chains = []Chain{{Key: ChainKey{IsHost: true}, In: b.addSource(r.host.Start)}}
	r.chainOfWork = make([]int32, len(r.work))
	var chain int32
	for i, id := range r.work {
		if w := &b.x.Work[id]; r.chains[chain].Key != keyOf(w) {
			chain = b.chainOf(id, at)
		}
		r.chains[chain].Out, r.chainOfWork[i] = b.workPoints[id], chain
	}
}

// chainOf returns the position of work's chain in a run, which it starts if it is the first.
func (b *builder) chainOf(id index.WorkID, at int32) int32 {
	w, r := &b.x.Work[id], &b.runs[at]
	chain, found := b.chainAt[runChain{at, w.Device, w.Stream}]
	if found {
		return chain
	}
	free := min(w.Start, r.window.Start)
	if before := b.waits.Dependencies(id).Previous; before != index.NoWork {
		free = max(free, b.x.Work[before].End)
	}
	chain = int32(len(r.chains))
	r.chains, b.chainAt[runChain{at, w.Device, w.Stream}] = append(r.chains, Chain{Key: keyOf(w), In: b.addSource(free)}), chain
	return chain
}

// endOf returns the point at which work ends, as seen from a run. Work from
// before the run stands for whatever precedes the run on its stream.
func (b *builder) endOf(id index.WorkID, at int32) pointID {
	if id == index.NoWork {
		return noPoint
	}
	w, r := &b.x.Work[id], &b.runs[at]
	if b.runOfWork(w) == at {
		return b.workPoints[id]
	}
	if chain, found := b.chainAt[runChain{at, w.Device, w.Stream}]; found && w.Start <= b.points[r.chains[chain].In].time {
		return r.chains[chain].In
	}
	return noPoint
}

// linkWork gives each piece of work its edges. A collective's kernel gets a point
// for its start too, since its end is for the job to decide.
func (b *builder) linkWork(launches []int32, firsts []comm.FirstEvent) {
	callAt := make(map[int]int32, len(firsts))
	for i, first := range firsts {
		callAt[first.Position] = int32(i)
	}
	var edges []edge
	for at := range int32(len(b.runs)) {
		r := &b.runs[at]
		last, delays := make([]pointID, len(r.chains)), make([]int64, len(r.chains))
		for i, chain := range r.chains {
			last[i] = chain.In
		}
		for i, id := range r.work {
			w, end, chain := &b.x.Work[id], b.workPoints[id], r.chainOfWork[i]
			var delay int64
			edges, delay = b.edgesOfWork(edges[:0], id, at, last[chain], launches[id])
			last[chain] = end
			delay -= b.waits.CallbackTime(id, w.Start-delay)
			if delay > longestLatency {
				delays[chain] += delay
			}
			number, isCall := int32(0), false
			if w.Class == index.Communication {
				number, isCall = callAt[b.x.WorkEventIndex(id)]
			}
			if !isCall {
				b.setEdges(end, edges...)
				continue
			}
			start := b.addPoint(w.Start, edges...)
			b.setEdges(end, edge{from: start})
			b.isSource[end] = true
			b.calls = append(b.calls, call{Points{number, start, start, end}, id})
		}
		b.unexplained += slices.Max(delays)
	}
	slices.SortFunc(b.calls, func(a, b call) int { return cmp.Compare(a.Call, b.Call) })
}

// edgesOfWork appends what work waits for: the work before it on its stream, its
// launch, and work on other streams. It also returns how long the work took to
// start after the last of those.
func (b *builder) edgesOfWork(edges []edge, id index.WorkID, at int32, previous pointID, launch int32) ([]edge, int64) {
	w, deps := &b.x.Work[id], b.waits.Dependencies(id)
	edges = append(edges, b.loose(previous, w.Start, kernelGap))
	last := b.endOf(deps.Last.Work, at)
	if launch >= 0 {
		from := b.marks[launch]
		// Work that queued behind what the trace lacks seems slow to launch, but its stream's start explains it.
		if deps.Delay == depgraph.LaunchLatency && w.Start-b.points[previous].time > kernelGap {
			from = b.afterStaging(from, w)
			last = from
		}
		edges = append(edges, b.loose(from, w.Start, launchLatency))
	}
	for _, on := range b.waits.OtherStreams(id) {
		if from := b.endOf(on.Work, at); from != noPoint {
			edges = append(edges, b.loose(from, w.Start, kernelGap))
		}
	}
	binding := slices.IndexFunc(edges, func(e edge) bool { return e.from == last })
	switch {
	case last == noPoint:
		binding = 0
		for i, e := range edges {
			if e.slack < edges[binding].slack {
				binding = i
			}
		}
	case binding < 0:
		edges, binding = append(edges, edge{from: last}), len(edges)
	}
	// If some edge explains the start, none has to carry a delay.
	if slices.ContainsFunc(edges, func(e edge) bool { return e.slack == 0 }) {
		return edges, 0
	}
	edges[binding].slack = 0
	return edges, w.Start - b.points[edges[binding].from].time
}

// afterStaging returns a point for the time that a call spent on the host before
// its work began, as on moving pageable data to a pinned buffer. The thread
// itself may count as waiting then.
func (b *builder) afterStaging(launch pointID, w *index.Work) pointID {
	if w.Class != index.Memcpy {
		return launch
	}
	span := interval.Interval{Start: b.points[launch].time, End: min(w.Start, w.Call.End)}
	if span.Length() <= 2*launchLatency {
		return launch
	}
	id, thread := b.addPoint(span.End, edge{from: launch}), b.chainThread(w.Thread)
	b.sidePoints[thread] = append(b.sidePoints[thread], hostPoint{span.Start, id, ownTime})
	return id
}
