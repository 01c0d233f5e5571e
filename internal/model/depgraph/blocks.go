package depgraph

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Block is a time during which a host thread waited.
type Block struct {
	interval.Interval
	// Node is the API call or op that waited, or the collective that was waited for.
	// It is NoNode if the thread was in no op.
	Node     index.NodeID
	Work     index.WorkID   // the device work waited for, or NoWork
	Thread   index.ThreadID // the thread waited for, or that issued the collective; else NoThread
	Inferred bool
}

const (
	slowCall     = 30_000    // ns; a launch that takes longer may have been held
	promptReturn = 20_000    // ns from the end of work to the return of a call that it held
	greatestSkew = 1_000_000 // ns by which work may seem to outlast the sync that waited for it
)

// Blocks returns the waits that hold a thread, as lists that are each in time
// order. The main thread and the autograd engine's share theirs.
func (g *Graph) Blocks(thread index.ThreadID) (lists [3][]Block) {
	if thread == index.NoThread {
		return lists
	}
	lists[0] = g.blocks[thread]
	if !g.runsStep(thread) {
		return lists
	}
	lists[1] = g.collectives
	if thread != g.x.MainThread {
		lists[2] = g.blocks[g.x.MainThread]
	} else if g.backward != index.NoThread {
		lists[2] = g.blocks[g.backward]
	}
	return lists
}

// LastBlock returns the last of a thread's Blocks that began before t.
func (g *Graph) LastBlock(thread index.ThreadID, t int64) (last Block, found bool) {
	for _, blocks := range g.Blocks(thread) {
		at := sort.Search(len(blocks), func(i int) bool { return blocks[i].Start >= t })
		if at > 0 && (!found || blocks[at-1].End > last.End) {
			last, found = blocks[at-1], true
		}
	}
	return last, found
}

// Waiting returns the time that the main thread's Blocks cover.
func (g *Graph) Waiting() interval.Set { return g.waiting }

func (g *Graph) mainThreadWaits() interval.Set {
	lists := g.Blocks(g.x.MainThread)
	waits := make([]interval.Interval, 0, len(lists[0])+len(lists[1])+len(lists[2]))
	for _, blocks := range lists {
		for _, b := range blocks {
			waits = append(waits, b.Interval)
		}
	}
	return interval.Union(waits)
}

// findDeviceWaits finds the API calls that waited for device work: copies that stay
// until they are done, syncs, and slow calls that met a full queue or freed memory.
// It returns by how much work seems to outlast the sync that waited for it, at most.
func (g *Graph) findDeviceWaits() (skew int64) {
	x := g.x
	g.blocks = make([][]Block, len(x.Threads))
	if len(g.byEnd) == 0 {
		return 0
	}
	copies, queue := g.awaitedCopies(), sync.OnceValue(g.launchQueue)
	var near queuePlace
	for id := range x.NodesIn(index.Ops) {
		call := &x.Nodes[id]
		if !call.Kind.IsAPICall() {
			continue
		}
		var on Dependency
		switch {
		case len(copies) > 0 && copies[0].call == id:
			on.Work, copies = copies[0].work, copies[1:]
		case x.IsBlockingCall(id):
			on = g.awaitedBySync(id)
			if !on.Inferred {
				skew = max(skew, g.endOf(on.Work)-call.End)
			}
		case call.Length() < slowCall:
			continue
		case g.queueFull[id]:
			on.Work = g.endedDuring(call, call.Start, &near.ended)
		case queue().depthAt(call.Start, &near) >= fullQueue || x.Is(id, event.BlockingFree):
			on = Dependency{g.endedDuring(call, call.End-max(promptReturn, call.Length()/10), &near.ended), true}
		default:
			continue
		}
		span := interval.Interval{Start: call.Start, End: min(call.End, g.endOf(on.Work))}
		// A driver call inside a runtime call is the same wait.
		if blocks := g.blocks[call.Thread]; span.End > span.Start && (len(blocks) == 0 || blocks[len(blocks)-1].End <= span.Start) {
			g.blocks[call.Thread] = list.Append(blocks, Block{span, id, on.Work, index.NoThread, on.Inferred})
		}
	}
	for thread, blocks := range g.blocks {
		g.blocks[thread] = slices.Clone(blocks) // without spare room, as they last
	}
	return skew
}

type awaitedCopy struct {
	call index.NodeID
	work index.WorkID
}

// awaitedCopies returns, in order, the calls that stayed for their own copies, each
// with the last of those.
func (g *Graph) awaitedCopies() (copies []awaitedCopy) {
	x := g.x
	for i := range x.Work {
		id := index.WorkID(len(x.Work) - 1 - i)
		w := &x.Work[id]
		if w.Class != index.Memcpy || !w.OnTimeline || w.Launch == index.NoNode || w.Start >= w.Call.End {
			continue
		}
		// Where the memory may be pinned, only a call that outlasts its copy shows that it stayed.
		memory := x.Copy(id).Host
		stays := memory == event.Pageable || memory == event.PageableOrPinned && w.End <= w.Call.End
		if w.Blocks || stays && x.Is(w.Launch, event.CopyCall) {
			copies = append(copies, awaitedCopy{w.Launch, id})
		}
	}
	slices.SortStableFunc(copies, func(a, b awaitedCopy) int { return cmp.Compare(a.call, b.call) })
	return slices.CompactFunc(copies, func(a, b awaitedCopy) bool { return a.call == b.call })
}

// awaitedBySync returns the last work that a synchronising call had to wait for.
func (g *Graph) awaitedBySync(id index.NodeID) Dependency {
	call := &g.nodes[id]
	if record, recorded := g.syncs[id]; recorded {
		if on, known := g.awaitedByRecord(record, call); known {
			return on
		}
	}
	work := g.endedDuring(call, call.Start, new(int))
	if g.x.Is(id, event.EventCall) {
		return Dependency{work, true}
	}
	// A stream or device sync outlasts a whole queue. On a device clock that runs
	// late, that queue seems to drain just after the call.
	drained := g.lastTail(call.Start, call.Start, call.End, func(*index.Work) bool { return true })
	late := g.lastTail(call.Start, call.End, call.End+min(greatestSkew, call.Length())-1, func(w *index.Work) bool {
		return w.Class != index.Communication
	})
	switch {
	case drained != index.NoWork && (late == index.NoWork || g.endOf(drained) >= call.End-promptReturn):
		return Dependency{drained, true}
	case late != index.NoWork:
		return Dependency{late, true}
	case work != index.NoWork && (g.endOf(work) >= call.End-promptReturn || g.work[work].Launch == index.NoNode):
		return Dependency{work, true} // it may not be known to be last in its queue
	}
	return noDependency
}

// endedDuring returns the last work to end during a call and after from, of
// what was launched before the call. The search starts at *near, and leaves its result there.
func (g *Graph) endedDuring(call *index.Node, from int64, near *int) index.WorkID {
	*near = list.SearchNear(len(g.byEnd), *near, func(i int) bool { return g.work[g.byEnd[i]].End > call.End })
	return g.lastOf(g.byEnd[:*near], max(from, call.Start), func(id index.WorkID) bool {
		return g.work[id].Launch == index.NoNode || g.launchTime(id) < call.Start
	})
}
