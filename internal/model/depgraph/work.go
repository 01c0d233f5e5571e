package depgraph

import (
	"maps"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Limits, in nanoseconds, for telling the causes of a delay apart.
const (
	usualKernelGap     = 4_000
	usualLaunchLatency = 10_000
	longestKernelGap   = 30_000
	longestHandover    = 100_000 // from the end of work to the start of what waited for it
)

// A Dependency is work that something had to wait for.
type Dependency struct {
	Work     index.WorkID // or NoWork
	Inferred bool         // timing suggests it, but no record states it
}

var noDependency = Dependency{Work: index.NoWork}

// Dependencies are what a piece of work had to wait for, besides its launch. All
// of it comes earlier in Index.Work, so the edges between work have no cycle.
type Dependencies struct {
	Previous index.WorkID // on its stream, or NoWork
	// Delay says which came last, and so what the time before its start goes to. Last
	// is that work: NoWork for LaunchLatency, and the work before for a Stall or NoLaunch.
	Last  Dependency
	Delay Cause
}

// Dependencies returns those of work that is OnTimeline.
func (g *Graph) Dependencies(id index.WorkID) Dependencies {
	d := g.deps[id]
	return Dependencies{d.previous, Dependency{d.last, d.inferred}, delayCauses[d.delay]}
}

// dependencies are Dependencies as they are stored: small, and without pointers.
type dependencies struct {
	previous, last index.WorkID
	inferred       bool
	delay          delay
}

// A delay is a position in delayCauses.
type delay uint8

const (
	notRun delay = iota
	launchLatency
	kernelGap
	streamWait
	stall
	noLaunch
)

var delayCauses = [...]Cause{launchLatency: LaunchLatency, kernelGap: KernelGap, streamWait: StreamWait, stall: Stall, noLaunch: NoLaunch}

// findEventWaits gives each recorded cudaStreamWaitEvent to the next work on its stream.
func (g *Graph) findEventWaits() {
	for _, call := range slices.Sorted(maps.Keys(g.syncs)) {
		record := g.syncs[call]
		if record.Wait().Type != event.StreamWaitEvent {
			continue
		}
		stream := streamKey{record.Device(), record.Stream()}
		_, waiter := g.around(stream, g.x.Nodes[call].Start)
		if waiter == index.NoWork {
			continue
		}
		if on, _ := g.beforeEvent(record, stream, g.work[waiter].Start); on.Work != index.NoWork && on.Work < waiter {
			g.recordedWaits[waiter] = append(g.recordedWaits[waiter], on)
		}
	}
}

// findGraphWaits joins the work at the two ends of each edge of a graph.
func (g *Graph) findGraphWaits() {
	const rounding = 1 // ns; the exporter computes an arrow's times apart from its work's
	for _, id := range slices.Sorted(maps.Keys(g.graphEdges)) {
		edge := g.graphEdges[id]
		if edge.from == (event.Event{}) || edge.to == (event.Event{}) {
			continue
		}
		isAt := func(work index.WorkID, end event.Event) bool { return g.x.WorkEvent(work).LaneID() == end.LaneID() }
		from := g.lastToEnd(edge.from.Start()-rounding-1, edge.from.Start()+rounding, func(w index.WorkID) bool { return isAt(w, edge.from) })
		if from == index.NoWork {
			continue
		}
		first := sort.Search(len(g.work), func(i int) bool { return g.work[i].Start >= edge.to.Start()-rounding })
		for to := index.WorkID(first); int(to) < min(len(g.work), first+searchDepth) && g.work[to].Start <= edge.to.Start()+rounding; to++ {
			if from < to && isAt(to, edge.to) {
				g.recordedWaits[to] = append(g.recordedWaits[to], Dependency{Work: from})
				break
			}
		}
	}
}

// linkWork returns by how much work seems to precede its launch, at most.
func (g *Graph) linkWork() (skew int64) {
	g.recordedWaits = map[index.WorkID][]Dependency{}
	g.findEventWaits()
	g.findGraphWaits()
	g.deps = make([]dependencies, len(g.work))
	for _, queue := range g.queues {
		previous, longest := index.NoWork, index.NoWork
		for _, id := range queue {
			start := g.work[id].Start
			// Work on one stream can overlap, so the last to start need not end last.
			if g.endOf(longest) <= start {
				previous = longest
			}
			cause, last := kernelGap, Dependency{Work: previous}
			for _, on := range g.recordedWaits[id] {
				if g.endOf(on.Work) > g.endOf(last.Work) {
					cause, last = streamWait, on
				}
			}
			cause, last = g.explainStart(id, cause, last)
			g.deps[id] = dependencies{previous, last.Work, last.Inferred, cause}
			previous, longest, skew = id, g.later(longest, id), max(skew, g.launchTime(id)-start)
		}
	}
	return skew
}

// explainStart finds what work waited for last, given the last of the work that it
// is known to follow. The launch may have come later still. If the work began soon
// after the later of the two, that explains it. Only otherwise does timing count:
// work on another stream that ended just before is taken to be what it waited for.
func (g *Graph) explainStart(id index.WorkID, cause delay, last Dependency) (delay, Dependency) {
	w := &g.work[id]
	callback := g.lastCallback(w)
	ready, usual := g.endOf(last.Work), int64(usualKernelGap)
	if cause == streamWait {
		usual = longestHandover
	}
	if w.Launch != index.NoNode {
		launch := w.Call
		behindEarlierCallback := callback.Start < launch.Start && callback.End > launch.End
		if !behindEarlierCallback && g.launchCameLast(w, last.Work) {
			cause, last, ready, usual = launchLatency, noDependency, launch.End, usualLaunchLatency
		}
	}
	ready = max(ready, callback.End)
	late := w.Start - ready
	if late <= usual {
		return cause, last
	}
	if on := g.lastToEnd(max(ready, w.Start-longestHandover), w.Start, func(other index.WorkID) bool {
		o := &g.work[other]
		elsewhere := o.Device == w.Device && o.Stream != w.Stream || o.Device != w.Device && late > longestKernelGap
		return other < id && elsewhere && (o.Launch == index.NoNode || g.launchTime(other) <= g.launchTime(id))
	}); on != index.NoWork {
		return streamWait, Dependency{on, true}
	}
	if on := g.crowdedOutBy(id, late); on != index.NoWork {
		return streamWait, Dependency{on, true}
	}
	switch {
	case cause != kernelGap || late <= longestKernelGap:
		return cause, last
	case w.Launch == index.NoNode:
		return noLaunch, Dependency{g.lastToEnd(longAgo, w.Start, func(other index.WorkID) bool { return other < id }), true}
	}
	return stall, Dependency{last.Work, true}
}

// crowdedOutBy returns the kernel that left no room on the device for work that is very
// late. Such work begins just before that kernel ends, as its last blocks drain.
func (g *Graph) crowdedOutBy(id index.WorkID, late int64) index.WorkID {
	w := &g.work[id]
	if late <= 10*longestHandover || !w.Class.IsCompute() {
		return index.NoWork
	}
	return g.lastToEnd(w.Start, w.Start+longestHandover, func(other index.WorkID) bool {
		o := &g.work[other]
		return other < id && o.Device == w.Device && o.Stream != w.Stream && o.Class.IsCompute() && w.Start-o.Start > late/2
	})
}

// launchCameLast reports whether the work before w was done before w was launched.
func (g *Graph) launchCameLast(w *index.Work, before index.WorkID) bool {
	call, free := w.Call, g.endOf(before)
	switch {
	case before != index.NoWork && (g.work[before].Launch == w.Launch || free >= w.Start):
		return false
	case call.Start >= free:
		// On a device clock that runs early, queued work seems to precede its launch.
		return call.Start <= w.Start || w.Start-free > usualKernelGap
	case call.End <= w.Start:
		return call.End > free
	}
	// The call was still open. A copy's may have been waiting for the stream.
	return w.Class != index.Memcpy && w.Start-free > usualKernelGap
}

// callbacksBefore returns the last callbacks on work's device that ended by its start.
func (g *Graph) callbacksBefore(w *index.Work) []callback {
	if len(g.callbacks) == 0 {
		return nil
	}
	all := g.callbacks[w.Device]
	end := sort.Search(len(all), func(i int) bool { return all[i].End > w.Start })
	return all[max(0, end-searchDepth):end]
}

// holds reports whether work may have to wait for a callback. A graph's nodes are
// spread over streams of the driver's choosing.
func (c *callback) holds(w *index.Work) bool {
	return c.stream == w.Stream || w.Replayed && (c.launch == w.Launch || c.launch == index.NoNode)
}

// lastCallback returns the last callback that work may have waited for.
func (g *Graph) lastCallback(w *index.Work) callback {
	for _, c := range slices.Backward(g.callbacksBefore(w)) {
		if c.holds(w) {
			return c
		}
	}
	return callback{Interval: interval.Interval{Start: longAgo, End: longAgo}, launch: index.NoNode}
}

// CallbackTime returns how long a graph's host nodes held work back after a time.
func (g *Graph) CallbackTime(id index.WorkID, since int64) (time int64) {
	w := &g.work[id]
	for _, c := range g.callbacksBefore(w) {
		if held := c.Clip(interval.Interval{Start: since, End: w.Start}); held.Length() > 0 && c.holds(w) {
			time, since = time+held.Length(), held.End
		}
	}
	return time
}
