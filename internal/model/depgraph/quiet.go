package depgraph

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// No event records a silent wait: a thread polls memory, or sleeps until a collective
// or another thread is done. Its sign is a thread that is quiet for long, and resumes
// just after something else ends. That can also be chance, so it is trusted only when it
// repeats at the same place in the code, or when the trace shows that the thread meant
// to wait. All silent waits are inferred here, in handovers.go and in collectivewaits.go.

// Limits in nanoseconds.
const (
	threadWakeUp = 200_000 // for one host thread to rouse another
	longQuiet    = 500_000 // too long for a thread to stay in one place in the usual run of ops
)

// A quiet is a time in which no op or API call of a thread begins or ends, but for
// calls that poll the device.
type quiet struct {
	interval.Interval
	thread index.ThreadID
	op     index.NodeID // the innermost one that is open, or NoNode
	after  index.NodeID // the op or call whose start or end it follows, or NoNode
	polls  int32        // how many calls in it polled
	// Python frames can show that the thread slept until another woke it, or that it did not.
	asleep, awake bool
}

// isEndedBy reports whether the thread may have resumed because of what another did.
// Without frames, the Python code that it runs before its next op looks quiet too, and
// a sleeper needs the interpreter's lock first. So the end of a long task explains more.
func (q quiet) isEndedBy(task interval.Interval) bool {
	slack := int64(threadWakeUp)
	if q.asleep || !q.awake && 2*task.Clip(q.Interval).Length() > q.Length() {
		slack = max(slack, q.Length()/10)
	}
	return q.End-task.End <= slack
}

// quietsOf returns a thread's quiet times that are longer than threadWakeUp, in order.
// It leaves out those in an API call or the data loader, which have a cause already.
func (g *Graph) quietsOf(thread index.ThreadID) (quiets []quiet) {
	x := g.x
	q := quiet{Interval: interval.Interval{Start: x.Extent.Start}, thread: thread, op: index.NoNode, after: index.NoNode}
	endAt := func(t int64, boundaryOf, nextOp index.NodeID) {
		if t-q.Start > threadWakeUp && (q.op == index.NoNode || !x.Nodes[q.op].Kind.IsAPICall()) {
			q.End = t
			quiets = append(quiets, q)
		}
		q.Start, q.op, q.after, q.polls = t, nextOp, boundaryOf, 0
	}
	closeOps := func(t int64) {
		for q.op != index.NoNode && x.Nodes[q.op].End <= t {
			endAt(x.Nodes[q.op].End, q.op, x.Nodes[q.op].Parent)
		}
	}
	for id, end := x.Range(thread, index.Ops); id < end; id++ {
		n := &x.Nodes[id]
		closeOps(n.Start)
		if n.Kind.IsAPICall() && x.Is(id, event.QueryCall) {
			q.polls, id = q.polls+1, n.Next-1
			continue
		}
		endAt(n.Start, id, id)
		if n.Length() <= threadWakeUp { // so nothing inside it matters
			id = n.Next - 1
		}
	}
	closeOps(x.Extent.End)
	endAt(x.Extent.End, index.NoNode, index.NoNode)
	return g.readFrames(quiets)
}

// readFrames drops the quiet times in the data loader, and narrows those that are
// mostly a sleep on a lock to that sleep.
func (g *Graph) readFrames(quiets []quiet) []quiet {
	x, kept := g.x, quiets[:0]
	for _, q := range quiets {
		middle := q.Start + q.Length()/2
		frame := x.At(q.thread, index.Frames, middle)
		if cause, _ := x.Explain(index.Stretch{Op: q.op, Annotation: x.At(q.thread, index.Annotations, middle), Frame: frame}); cause == index.InDataLoader {
			continue
		}
		if x.Is(frame, event.ThreadWait) {
			if sleep := x.Nodes[frame].Clip(q.Interval); 2*sleep.Length() > q.Length() {
				q.Interval, q.asleep = sleep, true
			}
		}
		q.awake = frame != index.NoNode && !q.asleep
		kept = append(kept, q)
	}
	return kept
}

// mainQuiets returns the quiet times of the main thread and the autograd engine's,
// each while it has the turn.
func (g *Graph) mainQuiets() []quiet {
	x := g.x
	if x.MainThread == index.NoThread {
		return nil
	}
	quiets := g.quietsOf(x.MainThread)
	if g.backward == index.NoThread {
		return quiets
	}
	turns := g.busyTime(g.backward)
	var own []quiet
	for _, q := range quiets {
		for _, q.Interval = range turns.Gaps(q.Interval) {
			if q.Length() > threadWakeUp {
				own = append(own, q)
			}
		}
	}
	for _, q := range g.quietsOf(g.backward) {
		if q.op != index.NoNode {
			own = append(own, q)
		}
	}
	slices.SortFunc(own, func(a, b quiet) int { return cmp.Compare(a.Start, b.Start) })
	return own
}

// busyTime returns when a thread was in an op or API call.
func (g *Graph) busyTime(thread index.ThreadID) (busy interval.Set) {
	ops := g.x.Threads[thread].OuterOps
	busy = make(interval.Set, 0, len(ops))
	for _, id := range ops {
		busy = busy.Append(g.nodes[id].Interval)
	}
	return busy
}

// A site is a place in the code at which a thread may wait, by the ids of names.
type site struct{ op, after, awaited int }

// A vote counts the quiet times at a site that ended as a wait would, and the others.
type vote struct{ hits, misses int }

func (v vote) with(hit bool) vote {
	if hit {
		return vote{v.hits + 1, v.misses}
	}
	return vote{v.hits, v.misses + 1}
}

func (v vote) isTrusted() bool { return v.hits >= 2 && v.hits >= 2*v.misses }

// A guess is a wait that counts if it is certain, or else if its site is trusted.
type guess struct {
	Block
	thread  index.ThreadID
	site    site
	certain bool
}

// guesses collects the evidence for one sort of silent wait.
type guesses struct {
	votes map[site]vote
	hits  []guess
}

func (s *guesses) add(g guess, hit bool) {
	if s.votes == nil {
		s.votes = map[site]vote{}
	}
	s.votes[g.site] = s.votes[g.site].with(hit)
	if hit {
		s.hits = list.Append(s.hits, g)
	}
}

// accept adds the guesses that count to the graph, but for those that overlap a known wait.
func (g *Graph) accept(s *guesses) {
	added := map[index.ThreadID][]Block{}
	for _, h := range s.hits {
		known, found := g.LastBlock(h.thread, h.End)
		if (h.certain || s.votes[h.site].isTrusted()) && (!found || known.End <= h.Start) {
			added[h.thread] = append(added[h.thread], h.Block)
		}
	}
	for thread, blocks := range added {
		g.blocks[thread] = append(g.blocks[thread], blocks...)
		list.SortRuns(g.blocks[thread], func(a, b *Block) int { return cmp.Compare(a.Start, b.Start) })
	}
}

// findSilentWaits takes the quiet times of the main thread.
func (g *Graph) findSilentWaits(quiets []quiet) {
	g.findCollectiveWaits(quiets)
	g.SideThreads = g.findSideThreads()
	ofMain, byThread := len(quiets), [][]quiet{quiets}
	for _, thread := range g.SideThreads {
		byThread = append(byThread, g.quietsOf(thread))
	}
	quiets = slices.Concat(byThread...)
	g.findRelayedWaits(quiets)
	g.findPolling(quiets)
	if len(g.SideThreads) > 0 && g.x.MainThread != index.NoThread {
		bursts := g.burstsOf(append(slices.Clip(g.SideThreads), g.x.MainThread))
		g.findHandovers(quiets, bursts)
		g.checkThreads(quiets[:ofMain], bursts)
	}
}

// findPolling infers the waits for device work that leave no blocking call in the
// trace. A thread that calls cudaEventQuery over and over waits for whatever ends just
// before it stops. Otherwise it can only be waiting for what it launched last.
func (g *Graph) findPolling(quiets []quiet) {
	const manyPolls = 3
	var found guesses
	for _, q := range quiets {
		if q.Length() < longQuiet {
			continue
		}
		id := g.pendingAt(q.Start)
		if q.polls >= manyPolls {
			id = g.lastToEnd(q.Start, q.End, func(id index.WorkID) bool { return g.launchTime(id) <= q.Start })
		}
		if id == index.NoWork {
			continue
		}
		w, slack := &g.work[id], int64(longestHandover)
		// PyTorch's blocking wait for a collective sleeps between its polls.
		sleeps := g.isCollective(id) && 2*w.Length() > q.Length() && w.Length() > 2*longQuiet && g.mayWait(q.op, nil)
		if sleeps {
			slack = max(threadWakeUp, w.Length()/10)
		}
		lag := q.End - w.End
		found.add(guess{
			Block:  Block{interval.Interval{Start: q.Start, End: min(q.End, w.End)}, q.op, id, index.NoThread, true},
			thread: q.thread, site: site{g.x.NameID(q.op), g.x.NameID(q.after), g.x.WorkNameID(id)},
			certain: sleeps || q.polls >= manyPolls,
		}, lag >= -usualKernelGap && lag <= slack)
	}
	g.accept(&found)
}

func (g *Graph) isLastLaunchBy(id index.WorkID, t int64) bool {
	launched := g.launchedBefore(t + 1)
	return g.launchTime(id) == g.launchTime(launched[len(launched)-1])
}

// pendingAt returns the last work to be launched by time t if it ends later, and else NoWork.
func (g *Graph) pendingAt(t int64) index.WorkID {
	last, seen := index.NoWork, 0
	isLater := func(id index.WorkID) bool {
		return g.work[id].Launch != index.NoNode && (last == index.NoWork || g.launchTime(id) > g.launchTime(last))
	}
	for work := range g.tails(t+1, t, forever) {
		if isLater(work) {
			last = work
		}
		// That check costs a search, which pays only among many streams with a backlog.
		seen++
		if seen%fanOut == 0 && last != index.NoWork && g.isLastLaunchBy(last, t) {
			return last
		}
	}
	if last == index.NoWork {
		return last
	}
	for work := range g.tails(t+1, g.launchTime(last)-g.skew, t) {
		if isLater(work) {
			return index.NoWork
		}
	}
	return last
}
