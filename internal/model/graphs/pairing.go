package graphs

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A replay is the work of one graph launch, in the order of its nodes if the
// trace numbers them, and else by start.
type replay struct {
	launch index.NodeID
	work   []index.WorkID
	names  []string
	nodes  []uint64 // nil unless every piece has an id of its own
	queues [][]int  // positions in work, by stream; one queue if nodes gives the order
}

func newReplay(x *index.Index, launch index.NodeID, work []index.WorkID) *replay {
	r := &replay{launch: launch, work: work}
	node := func(id index.WorkID) uint64 { return x.WorkEvent(id).GraphNode() }
	if node(work[0]) != 0 {
		byNode := slices.SortedStableFunc(slices.Values(work), func(a, b index.WorkID) int { return cmp.Compare(node(a), node(b)) })
		for _, id := range byNode {
			r.nodes = append(r.nodes, node(id))
		}
		r.nodes = slices.Compact(r.nodes)
		if len(r.nodes) == len(work) && r.nodes[0] != 0 {
			r.work = byNode
		} else {
			r.nodes = nil
		}
	}
	queueOf := map[[2]int64]int{}
	for i, id := range r.work {
		w := &x.Work[id]
		switch {
		case w.Class == index.Memcpy || x.Work[id].Kind == event.Memcpy: // a collective's copy has another class
			r.names = append(r.names, anyCopy)
		case w.Class == index.Memset:
			r.names = append(r.names, anyMemset)
		default:
			r.names = append(r.names, x.WorkName(id))
		}
		var stream [2]int64
		if r.nodes == nil {
			stream = [2]int64{w.Device, w.Stream}
		}
		if _, seen := queueOf[stream]; !seen {
			queueOf[stream], r.queues = len(r.queues), append(r.queues, nil)
		}
		r.queues[queueOf[stream]] = append(r.queues[queueOf[stream]], i)
	}
	return r
}

// A pairing gives each piece of a replay its captured call.
type pairing struct {
	graph   *capturedGraph
	calls   []int // positions in graph.calls, or unpaired
	matched int
	method  index.MatchMethod
	// verified means that the names pair off with none left on either side.
	verified bool
}

const unpaired = -1

// pair returns the zero pairing if under half of the work finds a call: any two
// graphs have a few common kernels.
func pair(r *replay, g *capturedGraph) pairing {
	p := pairing{graph: g, method: index.ByName}
	switch {
	case !g.named && len(r.queues) > 1:
		return pairing{}
	case !g.named:
		p.method, p.calls = index.ByPosition, pairByPosition(r, g.names)
	case len(r.queues) > 1:
		p.calls = pairStreams(r, g.names)
	case len(r.names) == len(g.names):
		p.calls = pairNthOfEachName(r.names, g.names)
	default:
		p.calls = pairScanning(r.names, g.names)
	}
	for _, call := range p.calls {
		if call != unpaired {
			p.matched++
		}
	}
	if 2*p.matched <= len(r.names) {
		return pairing{}
	}
	if r.nodes != nil {
		p.method = index.ByNodeID
	}
	p.verified = g.named && p.complete()
	return p
}

func (p pairing) complete() bool {
	return p.graph != nil && p.matched == len(p.calls) && p.matched == len(p.graph.calls)
}

// pairByPosition is all or nothing, and checks the little that is known of each call.
func pairByPosition(r *replay, captured []string) []int {
	position := func(i int) int { return i }
	if len(r.names) != len(captured) {
		// Node ids count from 0, so they can place what is left of a replay that lost events.
		if r.nodes == nil || int(uint32(r.nodes[len(r.nodes)-1])) != len(captured)-1 {
			return nil
		}
		position = func(i int) int { return int(uint32(r.nodes[i])) }
	}
	calls := make([]int, len(r.names))
	for i, name := range r.names {
		calls[i] = position(i)
		if calls[i] >= len(captured) {
			return nil
		}
		if want := captured[calls[i]]; want != name && (want != anyKernel || name == anyCopy || name == anyMemset) {
			return nil
		}
	}
	return calls
}

func positionsByName(names []string) map[string][]int {
	positions := map[string][]int{}
	for i, name := range names {
		positions[name] = append(positions[name], i)
	}
	return positions
}

// pairNthOfEachName is pairing by position when the orders agree.
func pairNthOfEachName(replayed, captured []string) []int {
	left, calls := positionsByName(captured), slices.Repeat([]int{unpaired}, len(replayed))
	for i, name := range replayed {
		if positions := left[name]; len(positions) > 0 {
			calls[i], left[name] = positions[0], positions[1:]
		}
	}
	return calls
}

// pairScanning walks both lists when their lengths differ, and gives each kernel
// the next call of its name. It may skip only about as many calls as the capture
// has in excess, so that a stray kernel cannot pull the scan into a later layer.
func pairScanning(replayed, captured []string) []int {
	const slack = 2
	byName, calls := positionsByName(captured), slices.Repeat([]int{unpaired}, len(replayed))
	next := 0
	for i, name := range replayed {
		positions, spare := byName[name], len(captured)-next-(len(replayed)-i)
		at := sort.SearchInts(positions, next)
		if at == len(positions) || positions[at]-next > max(spare, slack) {
			continue
		}
		if stray := positions[at] > next && spare < 0 && i+1 < len(replayed) && replayed[i+1] == captured[next]; !stray {
			calls[i], next = positions[at], positions[at]+1
		}
	}
	return calls
}

// pairStreams gives each call the head of a stream's queue that has its name.
// Of several, it takes the one that goes on matching longest, then the earliest.
func pairStreams(r *replay, captured []string) []int {
	const longEnough = 32
	byName, calls := positionsByName(captured), slices.Repeat([]int{unpaired}, len(r.names))
	waiting := map[string][][]int{} // the queues, by the name at their head
	wait := func(queue []int, from int) {
		for ; len(queue) > 0; queue = queue[1:] {
			// A head that no later call names would block its stream for good.
			if name := r.names[queue[0]]; sort.SearchInts(byName[name], from) < len(byName[name]) {
				waiting[name] = append(waiting[name], queue)
				return
			}
		}
	}
	for _, queue := range r.queues {
		wait(queue, 0)
	}
	for call, name := range captured {
		queues, best, bestRun := waiting[name], unpaired, 0
		for i, queue := range queues {
			run := 0
			for run < min(len(queue), len(captured)-call, longEnough) && r.names[queue[run]] == captured[call+run] {
				run++
			}
			if run > bestRun || run == bestRun && queue[0] < queues[best][0] {
				best, bestRun = i, run
			}
		}
		if best != unpaired {
			queue := queues[best]
			calls[queue[0]], waiting[name] = call, slices.Delete(queues, best, best+1)
			wait(queue[1:], call+1)
		}
	}
	return calls
}
