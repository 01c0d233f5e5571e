package depgraph

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

func (g *Graph) findSideThreads() (workers []index.ThreadID) {
	x := g.x
	isWorker := make([]bool, len(x.Threads))
	for i := range x.Work {
		if w := &x.Work[i]; w.Launch != index.NoNode {
			if thread := x.LaunchThread(w); !g.runsStep(thread) && !isWorker[thread] {
				workers, isWorker[thread] = append(workers, thread), true
			}
		}
	}
	if len(x.Devices) > 0 || x.StepSource == index.WholeTrace {
		return workers
	}
	var own, others int64
	for thread := range index.ThreadID(len(x.Threads)) {
		switch busy := g.busyTime(thread).Length(); {
		case g.runsStep(thread):
			own += busy
		case busy > 0 && !isWorker[thread]:
			others, workers = others+busy, append(workers, thread)
		}
	}
	if others <= 2*own || 10*others <= x.Extent.Length() {
		return nil
	}
	return workers
}

// A burst is a run of one thread's ops with no long pause in it.
type burst struct {
	interval.Interval
	thread index.ThreadID
}

// burstsOf returns the bursts of some threads, by end.
func (g *Graph) burstsOf(threads []index.ThreadID) (bursts []burst) {
	for _, thread := range threads {
		first := len(bursts)
		for _, busy := range g.busyTime(thread) {
			if last := len(bursts) - 1; last >= first && busy.Start-bursts[last].End <= threadWakeUp {
				bursts[last].End = busy.End
			} else {
				bursts = list.Append(bursts, burst{busy, thread})
			}
		}
	}
	list.SortRuns(bursts, func(a, b *burst) int { return cmp.Compare(a.End, b.End) })
	return bursts
}

// findHandovers infers the waits of threads for each other. A quiet thread that resumes
// just as another stops was waiting for it. A worker that is in nothing recorded needs
// less: it is taken to wait for a task, if the main thread is at work when it resumes.
// One that sleeps on a lock always is.
func (g *Graph) findHandovers(quiets []quiet, bursts []burst) {
	x, workers := g.x, g.SideThreads
	// In a trace of API calls alone, either of two threads may be the autograd engine's.
	areAlike := len(workers) == 1 && !slices.ContainsFunc(x.Nodes, func(n index.Node) bool { return n.Kind == event.Op })
	var found guesses
	for _, q := range quiets {
		if !g.runsStep(q.thread) && !q.asleep {
			q.End = g.taskStart(q)
		}
		h := guess{
			Block:  Block{q.Interval, index.NoNode, index.NoWork, x.MainThread, true},
			thread: q.thread, site: site{x.NameID(q.op), x.NameID(q.after), 0},
		}
		last, someoneStopped := g.lastToStop(bursts, q)
		handedOver := someoneStopped && q.End-last.End <= threadWakeUp
		if g.runsStep(q.thread) {
			h.Thread, handedOver = workers[0], someoneStopped && q.isEndedBy(last.Interval)
		}
		if q.asleep {
			h.certain = handedOver || !g.runsStep(q.thread)
		} else if (areAlike || !g.runsStep(q.thread)) && g.isInNothing(q) {
			h.certain = handedOver || g.ranOps(h.Thread, interval.Interval{Start: max(q.Start, q.End-2*threadWakeUp), End: q.End})
		}
		if handedOver {
			h.Thread, h.End = last.thread, last.End
		}
		if h.certain || someoneStopped {
			// Among busy workers, some thread has always stopped a moment ago.
			isPrompt := g.runsStep(q.thread) || 10*(q.End-last.End) <= q.Length()
			found.add(h, h.certain || handedOver && isPrompt)
		}
	}
	g.accept(&found)
}

// taskStart returns when a worker's quiet time ends. A task can open an annotation long before its first op.
func (g *Graph) taskStart(q quiet) int64 {
	x := g.x
	isLate := func(id index.NodeID) bool { return id != index.NoNode && x.Nodes[id].Start-q.Start > threadWakeUp }
	innermost := x.At(q.thread, index.Annotations, q.End-threadWakeUp/2)
	if !isLate(innermost) {
		return q.End
	}
	return x.Nodes[x.Climb(innermost, func(id index.NodeID) bool { return !isLate(x.Nodes[id].Parent) })].Start
}

// Joins returns the waits for workers that did not hold the main thread in this recording.
// When it waited for one, it is taken to need all that had also finished meanwhile. Each
// block is the time from such a worker's last op to the end of that wait.
func (g *Graph) Joins() (joins []Block) {
	if len(g.SideThreads) < 2 || g.x.MainThread == index.NoThread {
		return nil
	}
	waits := g.blocks[g.x.MainThread]
	for _, worker := range g.SideThreads {
		busy, begun := g.busyTime(worker), 0
		for i, task := range busy {
			begun = list.SearchNear(len(waits), begun, func(j int) bool { return waits[j].Start >= task.End })
			if begun == 0 {
				continue
			}
			b := &waits[begun-1]
			isLastInIt := task.End <= b.End && (i+1 == len(busy) || busy[i+1].Start >= b.End)
			if isLastInIt && b.Thread != index.NoThread && b.Thread != worker && g.isWaitingAt(worker, b.End) {
				joins = append(joins, Block{interval.Interval{Start: task.End, End: b.End}, index.NoNode, index.NoWork, worker, true})
			}
		}
	}
	return joins
}

// isWaitingAt reports whether a worker has no task at time t.
func (g *Graph) isWaitingAt(worker index.ThreadID, t int64) bool {
	if b, found := g.LastBlock(worker, t); found && b.End >= t {
		return true
	}
	return g.isInNothing(quiet{Interval: interval.Interval{Start: t, End: t + 1}, thread: worker, op: index.NoNode})
}

// findRelayedWaits infers the waits for device work that a thread leaves to another,
// which launches nothing itself. vLLM's asynchronous scheduler fetches its results so.
func (g *Graph) findRelayedWaits(quiets []quiet) {
	var relayed []Block
	workers := slices.Sorted(slices.Values(g.SideThreads))
	for thread := range index.ThreadID(len(g.blocks)) {
		if _, isWorker := slices.BinarySearch(workers, thread); !isWorker && !g.runsStep(thread) {
			relayed = append(relayed, g.blocks[thread]...)
		}
	}
	if len(relayed) == 0 {
		return
	}
	list.SortRuns(relayed, func(a, b *Block) int { return cmp.Compare(a.End, b.End) })
	var found guesses
	for _, q := range quiets {
		ended := sort.Search(len(relayed), func(i int) bool { return relayed[i].End > q.End })
		if ended == 0 || relayed[ended-1].End <= q.Start || g.launchTime(relayed[ended-1].Work) > q.Start {
			continue
		}
		sync := relayed[ended-1]
		found.add(guess{
			Block:  Block{interval.Interval{Start: q.Start, End: sync.End}, q.op, sync.Work, index.NoThread, true},
			thread: q.thread, site: site{g.x.NameID(q.op), g.x.NameID(q.after), 0}, certain: q.asleep,
		}, q.isEndedBy(sync.Interval))
	}
	g.accept(&found)
}

// lastToStop returns the last burst of another thread that ends during a quiet time.
func (g *Graph) lastToStop(bursts []burst, q quiet) (last burst, found bool) {
	bursts = bursts[:sort.Search(len(bursts), func(i int) bool { return bursts[i].End > q.End })]
	for _, b := range slices.Backward(bursts) {
		if b.End <= q.Start {
			break
		}
		if b.thread != q.thread && (!g.runsStep(b.thread) || !g.runsStep(q.thread)) {
			return b, true
		}
	}
	return last, false
}

func (g *Graph) isInNothing(q quiet) bool {
	return q.op == index.NoNode && g.x.At(q.thread, index.Annotations, q.End-1) == index.NoNode && g.x.At(q.thread, index.Frames, q.End-1) == index.NoNode
}

func (g *Graph) ranOps(thread index.ThreadID, span interval.Interval) bool {
	for s := range g.x.HostTime(thread, span) {
		if s.Op != index.NoNode && !g.x.IsBlockingCall(s.Op) {
			return true
		}
	}
	return false
}

// checkThreads notices that the main thread is often quiet while workers run, for
// no reason that has been found. That time may be its own, or a wait for them.
func (g *Graph) checkThreads(quiets []quiet, bursts []burst) {
	busy := make([]interval.Interval, 0, len(bursts))
	for _, b := range bursts {
		if b.thread != g.x.MainThread {
			busy = append(busy, b.Interval)
		}
	}
	unexplained := interval.Union(busy).Minus(g.mainThreadWaits())
	var time int64
	for _, q := range quiets {
		time += unexplained.LengthWithin(q.Interval)
	}
	g.ThreadsUnclear = 10*time > g.x.Extent.Length()
	if g.ThreadsUnclear {
		g.Warnings = append(g.Warnings, table.Warning{Code: "concurrent_threads",
			Message: "the main thread is often idle while other threads work, and the trace does not show whether it waits for them; its host time may include that waiting"})
	}
}
