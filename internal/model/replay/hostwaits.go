package replay

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// addWaits adds each thread's waits for the device and for other threads.
func (b *builder) addWaits() {
	x := b.x
	syncs, limits, joins := b.waits.Syncs(), b.waits.QueueLimits(), b.waits.Joins()
	main, ofMain := b.thread(x.MainThread), b.waits.Blocks(x.MainThread)
	main.waits = slices.Grow(main.waits, len(ofMain[0])+len(ofMain[2])+len(syncs)+len(limits)+len(joins))
	added := addedWaits{first: make([]index.WorkID, len(x.Nodes)), more: map[nodeWait]bool{}}
	add := func(thread index.ThreadID, block depgraph.Block) {
		at := b.runAt(block.Start)
		if at < 0 || added.has(block) {
			return
		}
		w := wait{block.Interval, at, block.Node, b.endOf(block.Work, at), -1, -1}
		if block.Work == index.NoWork && block.Thread != index.NoThread && b.chainThread(block.Thread) != b.chainThread(thread) {
			w.mark = b.markAt(block.Thread, at, block.End)
		} else if w.point == noPoint {
			return
		}
		added.add(block)
		t := b.thread(thread)
		t.waits = append(t.waits, w)
	}
	for _, thread := range slices.Concat([]index.ThreadID{x.MainThread}, b.waits.SideThreads) {
		for _, list := range b.waits.Blocks(thread) {
			for _, block := range list {
				add(thread, block)
			}
		}
	}
	for _, block := range append(syncs, limits...) {
		add(x.Nodes[block.Node].Thread, block)
	}
	for _, join := range joins {
		b.addJoin(join.Thread, b.runAt(join.Start), join.Interval)
	}
	if x.StepSource == index.WholeTrace && len(b.runs) > 0 { // the trace lasts until its workers are done
		idle := interval.Interval{Start: b.mainThreadEnd(), End: b.runs[0].host.End}
		for _, worker := range slices.Compact(slices.Sorted(slices.Values(append(b.workers(), b.waits.SideThreads...)))) {
			if end := b.endOfThread(worker); end == idle.End && idle.Length() > 0 {
				add(x.MainThread, depgraph.Block{Interval: idle, Node: index.NoNode, Work: index.NoWork, Thread: worker})
			} else {
				b.addJoin(worker, 0, interval.Interval{Start: end, End: idle.End})
			}
		}
	}
	for at := range b.runs {
		if b.runs[at].earlierWork {
			b.addWaitsForUnseenWork(int32(at), &added)
		}
	}
}

// addedWaits are the waits of ops and calls that the graph has. Nearly all have just one.
type addedWaits struct {
	first []index.WorkID // by NodeID: what it waits for, plus two, which leaves 0 for nothing
	more  map[nodeWait]bool
}

type nodeWait struct {
	node index.NodeID
	work index.WorkID
}

func (a *addedWaits) hasAny(node index.NodeID) bool {
	return node != index.NoNode && a.first[node] != 0
}

func (a *addedWaits) has(b depgraph.Block) bool {
	return a.hasAny(b.Node) && (a.first[b.Node] == b.Work+2 || a.more[nodeWait{b.Node, b.Work}])
}

func (a *addedWaits) add(b depgraph.Block) {
	if a.hasAny(b.Node) {
		a.more[nodeWait{b.Node, b.Work}] = true
	} else if b.Node != index.NoNode {
		a.first[b.Node] = b.Work + 2
	}
}

// workers returns the threads besides the main one that have asked for points so far.
func (b *builder) workers() (workers []index.ThreadID) {
	for id := range index.ThreadID(len(b.x.Threads)) {
		if id != b.x.MainThread && b.threads[id+1].nextRun() >= 0 {
			workers = append(workers, id)
		}
	}
	return workers
}

// addJoin makes the main thread, at the end of some slack, need what a worker had done by its start.
func (b *builder) addJoin(worker index.ThreadID, at int32, slack interval.Interval) {
	if at >= 0 && slack.End <= b.runs[at].host.End {
		main := b.thread(b.x.MainThread)
		main.waits = append(main.waits, wait{interval.Interval{Start: slack.End, End: slack.End}, at, index.NoNode, noPoint, b.markAt(worker, at, slack.Start), -1})
	}
}

// addWaitsForUnseenWork joins the syncs that precede a run's window, and that
// wait for nothing in the trace, to the stream on which the window begins.
func (b *builder) addWaitsForUnseenWork(at int32, added *addedWaits) {
	x, r := b.x, &b.runs[at]
	first := slices.IndexFunc(r.work, func(id index.WorkID) bool { return x.Work[id].Start >= r.window.Start })
	if first < 0 {
		return
	}
	stream, main := r.chains[r.chainOfWork[first]], b.thread(x.MainThread)
	for s := range x.HostTime(x.MainThread, interval.Interval{Start: r.host.Start, End: r.window.Start}) {
		if x.IsBlockingCall(s.Op) && !added.hasAny(s.Op) {
			main.waits = append(main.waits, wait{s.Interval, at, s.Op, stream.In, -1, -1})
		}
	}
}
