package depgraph

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Syncs returns every sync and blocking copy, once for each stream's work that it
// has to wait for, whether or not that held it in this recording. A block whose work
// had ended already is empty, at the start of its call. They are in order of Node,
// and include those of Blocks that are syncs or copies.
func (g *Graph) Syncs() (syncs []Block) {
	x := g.x
	if len(g.byEnd) == 0 {
		return nil
	}
	copies, calls := g.awaitedCopies(), slices.Collect(x.NodesWith(event.BlockingCall))
	for _, c := range copies {
		calls = append(calls, c.call)
	}
	slices.Sort(calls)
	var drained, lastEnd int64 // the thread's last sync of a whole device, and its last of any
	thread := index.NoThread
	for _, id := range slices.Compact(calls) {
		call := &x.Nodes[id]
		if call.Thread != thread {
			thread, drained, lastEnd = call.Thread, longAgo, longAgo
		}
		var awaited []Dependency
		switch {
		case len(copies) > 0 && copies[0].call == id:
			awaited, copies = []Dependency{{Work: copies[0].work}}, copies[1:]
		case x.IsBlockingCall(id) && call.Start >= lastEnd: // a driver call inside a runtime call is the same wait
			awaited = g.allAwaitedBy(id, drained)
			if x.Is(id, event.DeviceSyncCall) {
				drained = call.Start
			}
		default:
			continue
		}
		lastEnd = call.End
		for _, on := range awaited {
			span := interval.Interval{Start: call.Start, End: g.endOf(on.Work)}.Clip(call.Interval)
			syncs = append(syncs, Block{span, id, on.Work, index.NoThread, on.Inferred})
		}
	}
	return syncs
}

// allAwaitedBy returns the work that a sync covers, less what was launched before
// an earlier sync had drained the device.
func (g *Graph) allAwaitedBy(id index.NodeID, drained int64) (awaited []Dependency) {
	call := &g.nodes[id]
	last := g.awaitedBySync(id)
	add := func(on Dependency) {
		if on.Work != index.NoWork && on.Work != last.Work && g.endOf(on.Work) <= call.End && g.launchTime(on.Work) >= drained {
			awaited = append(awaited, on)
		}
	}
	record, recorded := g.syncs[id]
	switch {
	case g.x.Is(id, event.DeviceSyncCall):
		device := g.currentDevice(last.Work, call.Start)
		for work := range g.tails(call.Start, drained-g.skew-1, call.End) {
			if g.work[work].Device == device {
				add(Dependency{Work: work})
			}
		}
		slices.SortFunc(awaited, func(a, b Dependency) int { return cmp.Compare(a.Work, b.Work) })
	case recorded && record.Wait().Type == event.StreamSync:
		work, _ := g.around(streamKey{record.Device(), record.Stream()}, call.Start)
		add(Dependency{Work: work})
	case !recorded && !g.x.Is(id, event.EventCall):
		add(Dependency{g.lastComputeBefore(call.Start), true}) // which is on the caller's current stream
	}
	if last.Work != index.NoWork {
		awaited = append(awaited, last)
	}
	return awaited
}

// currentDevice guesses the device that a call at time t is about.
func (g *Graph) currentDevice(awaited index.WorkID, t int64) int64 {
	if awaited == index.NoWork {
		awaited = g.lastComputeBefore(t)
	}
	if awaited == index.NoWork {
		return g.x.Devices[0].ID
	}
	return g.work[awaited].Device
}

// launchedBefore returns the work whose launch began before time t, in that order.
func (g *Graph) launchedBefore(t int64) []index.WorkID {
	launched := g.byLaunch()
	return launched[:sort.Search(len(launched), func(i int) bool { return g.launchTime(launched[i]) >= t })]
}

// lastComputeBefore returns the last work launched before time t that is no collective.
func (g *Graph) lastComputeBefore(t int64) index.WorkID {
	launched := g.launchedBefore(t)
	for _, id := range slices.Backward(launched[max(0, len(launched)-searchDepth):]) {
		if !g.isCollective(id) {
			return id
		}
	}
	return index.NoWork
}
