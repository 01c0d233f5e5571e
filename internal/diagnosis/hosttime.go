package diagnosis

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A hostClaim is a claim on some of a thread's time. Any waiting in it does not count.
type hostClaim struct {
	thread index.ThreadID
	interval.Interval
	claim
}

// claimSlice claims a share of a node's time, under its own name.
func (p *pass) claimSlice(id index.NodeID, share float64, detail string) hostClaim {
	return hostClaim{p.Nodes[id].Thread, p.Nodes[id].Interval, claim{share, Place{What: p.Name(id), Detail: detail}, id}}
}

// claimSlices claims the whole of every outermost slice with a trait.
func claimSlices(trait event.Traits) func(*pass) []hostClaim {
	return func(p *pass) (claims []hostClaim) {
		for _, id := range p.slicesWith(trait) {
			claims = append(claims, p.claimSlice(id, 1, ""))
		}
		return claims
	}
}

// claimSpans claims the whole of some spans, in which the thread may do anything.
func claimSpans(thread index.ThreadID, spans interval.Set) []hostClaim {
	claims := make([]hostClaim, len(spans))
	for i, span := range spans {
		claims[i] = hostClaim{thread, span, claim{1, Place{What: "host work"}, index.NoNode}}
	}
	return claims
}

// findOutermost returns the outermost nodes that have a trait, ascending.
func (p *pass) findOutermost(trait event.Traits) (nodes []index.NodeID) {
	for id := range p.NodesWith(trait) {
		if nodes == nil || p.Nodes[nodes[len(nodes)-1]].Next <= id {
			nodes = list.Append(nodes, id)
		}
	}
	return nodes
}

// slicesWith is findOutermost, for one trait and worked out once. The nodes must not be changed.
func (p *pass) slicesWith(trait event.Traits) []index.NodeID {
	known := &p.outermostWith[bits.TrailingZeros64(uint64(trait))]
	if !known.done {
		known.nodes, known.done = p.findOutermost(trait), true
	}
	return known.nodes
}

type outermostSlices struct {
	nodes []index.NodeID
	done  bool
}

// outermost returns the highest node with a trait, at or above id, or NoNode.
func (p *pass) outermost(id index.NodeID, trait event.Traits) index.NodeID {
	nodes := p.slicesWith(trait)
	if later, _ := slices.BinarySearch(nodes, id+1); later > 0 && id < p.Nodes[nodes[later-1]].Next {
		return nodes[later-1]
	}
	return index.NoNode
}

// threadTimes are times by thread. The autograd engine's are the main thread's.
type threadTimes map[index.ThreadID]interval.Set

// freeTime is the steps' time that rules may still claim. Each thread keeps only
// what it lacks of that, since there can be many threads and many steps.
type freeTime struct {
	steps interval.Set
	spent threadTimes // has an entry for each thread that does the steps' work
}

// within yields a thread's free time in a span.
func (f freeTime) within(thread index.ThreadID, span interval.Interval) iter.Seq[interval.Interval] {
	return func(yield func(interval.Interval) bool) {
		spent, works := f.spent[thread]
		if !works {
			return
		}
		for _, rest := range f.steps.Overlapping(span) {
			rest = rest.Clip(span)
			for _, hole := range spent.Overlapping(rest) {
				if hole.Start > rest.Start && !yield(interval.Interval{Start: rest.Start, End: hole.Start}) {
					return
				}
				rest.Start = hole.End
			}
			if rest.End > rest.Start && !yield(rest) {
				return
			}
		}
	}
}

// ownTime returns when the threads that do the steps' work are neither waiting nor
// held by something that no advice would shorten.
func (p *pass) ownTime() freeTime {
	own := freeTime{spent: threadTimes{}}
	for _, step := range p.steps {
		own.steps = own.steps.Append(step.Host)
	}
	for _, thread := range slices.Concat([]index.ThreadID{p.MainThread}, p.graph.SideThreads) {
		held := p.graph.TimeIn(thread, depgraph.HostCallback, depgraph.InProfiler, depgraph.InCollective)
		for _, blocks := range p.graph.Blocks(thread) {
			for _, block := range blocks {
				held = append(held, block.Interval)
			}
		}
		own.spent[thread] = interval.Union(held)
	}
	return own
}

// inOps returns when a thread, or the autograd engine's in its place, runs an op or an API call.
func (p *pass) inOps(chain index.ThreadID) interval.Set {
	var spans []interval.Interval
	for _, thread := range p.ThreadsOfChain(chain) {
		for _, id := range p.Threads[thread].OuterOps {
			spans = append(spans, p.Nodes[id].Interval)
		}
	}
	return interval.Union(spans)
}

// takeHostTime gives a fix what its rule claims of the time that is still free.
func (p *pass) takeHostTime(f *fix, free freeTime) {
	claims := f.host(p)
	list.SortRuns(claims, func(a, b *hostClaim) int { return cmp.Compare(a.Start, b.Start) })
	f.taken = threadTimes{}
	for _, c := range claims {
		thread := p.ChainThread(c.thread)
		taken := f.taken[thread]
		if n := len(taken); n > 0 {
			c.Start = max(c.Start, taken[n-1].End)
		}
		var time int64
		for piece := range free.within(thread, c.Interval) {
			f.change.ScaleHost(thread, piece, 1-c.share)
			p.countRemoved(f, piece, c.share)
			taken, time = taken.Append(piece), time+piece.Length()
		}
		if time > 0 {
			f.sites.add(c.claim, time)
			f.taken[thread] = taken
		}
	}
	for thread, taken := range f.taken {
		free.spent[thread] = free.spent[thread].Plus(taken)
	}
}

// countRemoved divides a share of some host time among the steps that it lies in.
func (p *pass) countRemoved(f *fix, span interval.Interval, share float64) {
	for id := p.StepAt(span.Start); id != index.NoStep && int(id) < len(p.Steps) && p.Steps[id].Host.Start < span.End; id++ {
		f.removed.add(p.Steps[id].Number, int64(share*float64(p.Steps[id].Host.Clip(span).Length())))
	}
}

// A pathNamer counts the segments of the critical path for a fix that has taken their
// time, and whose sites are named as the path names them.
type pathNamer struct {
	*fix
	// The path mostly goes on where it was.
	thread   index.ThreadID
	ofThread interval.Gauge
}

func (p *pass) pathNamers(fixes []*fix) (namers []pathNamer) {
	for _, f := range fixes {
		if f.detail != nil && len(f.taken) > 0 {
			namers = append(namers, pathNamer{fix: f, thread: p.MainThread, ofThread: interval.Gauge{Set: f.taken[p.MainThread]}})
		}
	}
	return namers
}

func (p *pass) nameOnPath(namers []pathNamer, s *depgraph.Segment) {
	if s.Cause.Side() != depgraph.OnHost {
		return
	}
	thread := p.ChainThread(s.Thread)
	for i := range namers {
		n := &namers[i]
		if n.thread != thread {
			n.thread, n.ofThread = thread, interval.Gauge{Set: n.taken[thread]}
		}
		if time := n.ofThread.LengthWithin(s.Interval); time > 0 {
			n.sitesOnPath.addSegment(p.Index, s, n.detail(p, s), time)
		}
	}
}
