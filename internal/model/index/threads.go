package index

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/list"
)

// chooseThreads finds the main thread and the autograd engine's. The main one
// has the most step markers or, failing that, the most forward ops.
func (x *Index) chooseThreads(markers []NodeID) {
	type score struct{ markers, forwardOps int }
	scores := make([]score, len(x.Threads))
	for _, id := range markers {
		scores[x.Nodes[id].Thread].markers++
	}
	x.MainThread = NoThread
	for i := range x.Threads {
		thread, backwardOps := ThreadID(i), 0
		for _, id := range x.Threads[thread].OuterOps {
			if size := int(x.Nodes[id].Next - id); x.InBackward(id) {
				backwardOps += size
			} else {
				scores[i].forwardOps += size
			}
		}
		x.Threads[i].IsBackward = backwardOps > scores[i].forwardOps
		if x.MainThread == NoThread {
			x.MainThread = thread
		} else if best := scores[x.MainThread]; scores[i].markers > best.markers ||
			scores[i].markers == best.markers && scores[i].forwardOps > best.forwardOps {
			x.MainThread = thread
		}
	}
	if x.MainThread != NoThread {
		x.Threads[x.MainThread].IsBackward = false
	}
	for i, thread := range x.Threads {
		if thread.IsBackward {
			x.backwardThreads = append(x.backwardThreads, ThreadID(i))
		}
	}
	x.backwardOps = sync.OnceValue(x.findBackwardOps)
}

// loopOps yields the outermost ops and calls that start from one time up to
// another: first the main thread's, then those of each autograd thread.
func (x *Index) loopOps(from, to int64) iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		follow := func(thread ThreadID) bool {
			for id, end := x.rangeFrom(thread, Ops, from); id < end && x.Nodes[id].Start < to; id = x.Nodes[id].Next {
				if !yield(id) {
					return false
				}
			}
			return true
		}
		if x.MainThread == NoThread || !follow(x.MainThread) {
			return
		}
		for _, thread := range x.backwardThreadsIn(from, to) {
			if !follow(thread) {
				return
			}
		}
	}
}

// backwardThreadsIn returns autograd's threads, or if there are many, those that start
// an op or call from one time up to another.
func (x *Index) backwardThreadsIn(from, to int64) (threads []ThreadID) {
	const few = 16 // the engine has one for each device
	if len(x.backwardThreads) <= few {
		return x.backwardThreads
	}
	ops := x.backwardOps()
	for _, id := range ops[sort.Search(len(ops), func(i int) bool { return x.Nodes[ops[i]].Start >= from }):] {
		if x.Nodes[id].Start >= to {
			break
		}
		threads = append(threads, x.Nodes[id].Thread)
	}
	slices.Sort(threads)
	return slices.Compact(threads)
}

func (x *Index) findBackwardOps() (ops []NodeID) {
	for _, thread := range x.backwardThreads {
		for id, end := x.Range(thread, Ops); id < end; id++ {
			ops = list.Append(ops, id)
		}
	}
	list.SortRuns(ops, func(a, b *NodeID) int { return cmp.Compare(x.Nodes[*a].Start, x.Nodes[*b].Start) })
	return ops
}

// ThreadsOfChain returns the threads whose ChainThread is chain.
func (x *Index) ThreadsOfChain(chain ThreadID) []ThreadID {
	switch {
	case chain == NoThread || x.Threads[chain].IsBackward:
		return nil
	case chain == x.MainThread:
		return append([]ThreadID{chain}, x.backwardThreads...)
	}
	return []ThreadID{chain}
}

// ChainThread returns the main thread for the autograd engine's, and any other as it
// is. Those two take turns, so their time counts as one thread's.
func (x *Index) ChainThread(thread ThreadID) ThreadID {
	if thread != NoThread && x.Threads[thread].IsBackward {
		return x.MainThread
	}
	return thread
}
