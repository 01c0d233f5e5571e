// Package depgraph works out what waits for what in one trace, and divides a
// step's time accordingly. It is the one owner of waits.
//
// A Graph has two kinds of edge. Device work depends on its launch, on the work
// before it on its stream, and on work on other streams (Dependencies and
// OtherStreams). A host thread is blocked by device work, by a collective or by
// another thread (Blocks and Syncs). An edge comes from a record in the trace where there is
// one; else it is inferred from timing, and marked so.
//
// Two views of a step are built on those edges. Each tiles the step's window
// with Segments. CriticalPath gives every moment to what keeps the step from
// ending, and a Split gives it to what a device ran or why it was idle.
package depgraph

import (
	"fmt"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Graph is the dependencies of one trace. It never changes once built, and may
// be read from many goroutines.
type Graph struct {
	// SideThreads do a step's work besides the main thread and the autograd engine's.
	// They launch work or, in a trace without devices, run most of the ops.
	SideThreads []index.ThreadID
	// ThreadsUnclear is set if much of the main thread's time may be waiting for other
	// threads, but that could not be told.
	ThreadsUnclear bool
	// Filtered is set if a tool seems to have removed events, and so perhaps waits.
	Filtered bool
	Warnings []table.Warning

	x        *index.Index
	backward index.ThreadID // the thread that takes turns with the main one, or NoThread
	*records
	streams

	deps          []dependencies // by WorkID
	recordedWaits map[index.WorkID][]Dependency
	blocks        [][]Block // by thread, then time
	collectives   []Block   // the main thread's waits for them, by time
	waiting       interval.Set
	overrides     [][]override // by thread, then time
	skew          int64        // the greatest disagreement seen between host and device clocks

	// These are worked out on first use.
	lost         func() interval.Set
	byLaunch     func() []index.WorkID
	otherStreams func() map[index.WorkID][]Dependency
}

// Of returns the graph of an index. It is built on the first call.
func Of(x *index.Index) *Graph { return index.Derived(x, build) }

// negligibleSkew is the disagreement between clocks, in ns, that needs no warning.
const negligibleSkew = 20_000

func build(x *index.Index) *Graph {
	g := &Graph{x: x, backward: index.NoThread, streams: streams{work: x.Work, nodes: x.Nodes}}
	for id, thread := range x.Threads {
		if thread.IsBackward {
			g.backward = index.ThreadID(id)
			break
		}
	}
	g.byLaunch, g.otherStreams = sync.OnceValue(g.sortByLaunch), sync.OnceValue(g.findOtherStreams)
	g.lost = sync.OnceValue(g.lostTime)
	var quiets []quiet
	var early, late int64
	x.Trace.Together(
		func() {
			x.Trace.Together(func() { g.addDevices(x.Devices) }, func() { g.records = readRecords(x) })
			x.Trace.Together(func() { early = g.linkWork() }, func() { late = g.findDeviceWaits() })
		},
		func() { quiets = g.mainQuiets() },
	)
	g.skew = max(early, late)
	g.findSilentWaits(quiets)
	g.collectOverrides()
	g.checkFiltered()
	g.waiting = g.mainThreadWaits()
	if g.skew > negligibleSkew {
		g.Warnings = append(g.Warnings, table.Warning{Code: "clock_skew", Message: fmt.Sprintf(
			"host and device clocks disagree by up to %s; totals are unaffected, but that much of each wait may be attributed to the wrong cause",
			table.FormatDuration(g.skew))})
	}
	return g
}

// runsStep reports whether a thread is the main one or the autograd engine's.
// Those take turns, so a wait of one holds the other too.
func (g *Graph) runsStep(thread index.ThreadID) bool {
	return thread != index.NoThread && (thread == g.x.MainThread || g.x.Threads[thread].IsBackward)
}
