package depgraph

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A stream holds only so many launches. When it is full, the next launch waits.
const (
	cudaQueueDepth = 1024
	fullQueue      = cudaQueueDepth / 2 // the least that may fill one, since events take room too
)

// launchQueue holds when launches were made, and when their first work began.
type launchQueue struct{ made, begun []int64 }

func (g *Graph) launchQueue() (q launchQueue) {
	seen := make([]bool, len(g.nodes))
	q.made, q.begun = make([]int64, 0, len(g.work)), make([]int64, 0, len(g.work))
	for i := range g.work {
		if w := &g.work[i]; w.OnTimeline && w.Launch != index.NoNode && !seen[w.Launch] {
			seen[w.Launch] = true
			q.made, q.begun = append(q.made, w.Call.Start), append(q.begun, w.Start)
		}
	}
	list.SortRuns(q.made, func(a, b *int64) int { return cmp.Compare(*a, *b) })
	return q
}

// A queuePlace is how many launches had been made, and how much work had begun and ended, at
// the last time that was asked about. A thread's calls come in order, so the next search starts there.
type queuePlace struct{ made, begun, ended int }

func (q launchQueue) depthAt(t int64, near *queuePlace) int {
	near.made = list.SearchNear(len(q.made), near.made, func(i int) bool { return q.made[i] >= t })
	near.begun = list.SearchNear(len(q.begun), near.begun, func(i int) bool { return q.begun[i] >= t })
	return near.made - near.begun
}

// QueueLimits returns the waits that keep a host from running ahead without limit: a
// launch needs the work that is a full queue before it on its stream to have ended. The
// blocks are empty, as none held its thread, and one in every few launches has one.
//
// A queue is as deep as the trace shows it to get. If it never fills, it is at least as
// deep as CUDA's; ROCm's is deeper, and sets no limit then.
func (g *Graph) QueueLimits() (limits []Block) {
	const every = 32
	filled := g.filledStreams()
	var launches []index.WorkID // the last work of each
	for _, stream := range g.sortedStreams() {
		if len(g.queues[stream]) <= fullQueue {
			continue
		}
		launches = g.appendLaunches(launches[:0], stream)
		depth := g.deepest(launches)
		if !filled[stream] {
			if len(launches) == 0 || g.x.Is(g.work[launches[0]].Launch, event.HIPCall) {
				continue
			}
			depth = max(depth, cudaQueueDepth)
		}
		for i := depth + 1; i < len(launches); i += every {
			call := g.work[launches[i]].Launch
			start := g.nodes[call].Start
			limits = append(limits, Block{interval.Interval{Start: start, End: start}, call, launches[i-depth-1], index.NoThread, true})
		}
	}
	return limits
}

// filledStreams returns the streams on which a launch had to wait for room.
func (g *Graph) filledStreams() map[streamKey]bool {
	filled := map[streamKey]bool{}
	for _, blocks := range g.blocks {
		for _, b := range blocks {
			if b.Work != index.NoWork && g.x.Is(b.Node, event.Launch) {
				filled[streamOf(&g.work[b.Work])] = true
			}
		}
	}
	return filled
}

func (g *Graph) appendLaunches(launches []index.WorkID, stream streamKey) []index.WorkID {
	launches = slices.Grow(launches, len(g.queues[stream]))
	for _, id := range g.queues[stream] {
		switch n, call := len(launches), g.work[id].Launch; {
		case call == index.NoNode:
		case n > 0 && g.work[launches[n-1]].Launch == call:
			launches[n-1] = id
		default:
			launches = append(launches, id)
		}
	}
	return launches
}

// deepest returns the most of a stream's launches that had not ended when the next was made.
func (g *Graph) deepest(launches []index.WorkID) (depth int) {
	oldest := 0
	for i, id := range launches {
		for oldest < i && g.endOf(launches[oldest]) <= g.launchTime(id) {
			oldest++
		}
		depth = max(depth, i-oldest)
	}
	return depth
}
