package graphs

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Attribute pairs an index's replayed work with the captured calls.
//
// A server captures a set of graphs for each batch size, and a step replays one
// set. So for each step the sets that suit its batch are tried, and the one that
// pairs off the most work by kernel name wins.
func (c *Captures) Attribute(x *index.Index, attributions []index.Attribution) []table.Warning {
	m := newMatcher(x, attributions, c)
	switch matched := m.matchAll(); {
	case !matched && m.unordered:
		m.doubts.Warnf("unmatched_capture", "no graph in --capture matches a replay; the replays run on several streams, and without graph node ids "+
			"(PyTorch 2.11 records none) their kernels cannot be put in the order of the capture")
	case !matched:
		m.doubts.Warnf("unmatched_capture", "no graph in --capture matches a replay; it must be of the same model, at a batch size no smaller than the step's")
	}
	return m.doubts.Warnings
}

// replaysByStep returns each step's replays in launch order; first, those of no step.
func replaysByStep(x *index.Index) [][]*replay {
	work := map[index.NodeID][]index.WorkID{}
	for id, w := range x.Work {
		if w.Replayed && w.Launch != index.NoNode {
			work[w.Launch] = append(work[w.Launch], index.WorkID(id))
		}
	}
	steps := make([][]*replay, len(x.Steps)+1)
	inTime := func(a, b index.NodeID) int {
		return cmp.Or(cmp.Compare(x.Nodes[a].Start, x.Nodes[b].Start), cmp.Compare(a, b))
	}
	for _, launch := range slices.SortedFunc(maps.Keys(work), inTime) {
		at := x.Work[work[launch][0]].Step + 1
		steps[at] = append(steps[at], newReplay(x, launch, work[launch]))
	}
	return steps
}

type matcher struct {
	x            *index.Index
	attributions []index.Attribution
	doubts       table.Report
	sets         []*graphSet // by batch size
	byNode       map[uint64]*index.CapturedCall
	failed       map[*graphSet]bool
	found        bool // the user did not name the captures
	unordered    bool // some replay has several streams and no node ids
}

func newMatcher(x *index.Index, attributions []index.Attribution, c *Captures) *matcher {
	return &matcher{x: x, attributions: attributions, sets: c.sets, byNode: map[uint64]*index.CapturedCall{}, failed: map[*graphSet]bool{}}
}

// matchAll reports whether any work was matched.
func (m *matcher) matchAll() bool {
	for at, replays := range replaysByStep(m.x) {
		size := 0
		if at > 0 {
			size = m.x.Steps[at-1].Batch.GraphTokens()
		}
		m.unordered = m.unordered || slices.ContainsFunc(replays, func(r *replay) bool { return len(r.queues) > 1 })
		if len(replays) > 0 {
			m.matchStep(replays, size)
		}
	}
	// Node ids carry a whole match over to replays that the trace holds only part of.
	for id, w := range m.x.Work {
		if a := &m.attributions[id]; w.Replayed && (a.Captured == nil || !a.Captured.Match.Verified) {
			a.Captured = cmp.Or(m.byNode[m.x.WorkEvent(index.WorkID(id)).GraphNode()], a.Captured)
		}
	}
	return slices.ContainsFunc(m.attributions, func(a index.Attribution) bool { return a.Captured != nil })
}

// candidates returns the sets of a mode with the smallest batch that holds size.
// Without a size, any set may be the one.
func (m *matcher) candidates(mode string, size int) []*graphSet {
	if size == 0 {
		return m.sets
	}
	sets := slices.DeleteFunc(slices.Clone(m.sets), func(s *graphSet) bool { return s.mode != mode || s.batch != 0 && s.batch < size })
	if at := slices.IndexFunc(sets, func(s *graphSet) bool { return s.batch != 0 }); at >= 0 {
		smallest := sets[at].batch
		sets = slices.DeleteFunc(sets, func(s *graphSet) bool { return s.batch != smallest })
	}
	return sets
}

// matchStep tries first the mode that the number of launches suggests.
func (m *matcher) matchStep(replays []*replay, size int) {
	likely, other := piecewiseMode, fullMode
	if len(replays) == 1 {
		likely, other = other, likely
	}
	if !m.matchAmong(m.candidates(likely, size), replays, size) && size != 0 {
		m.matchAmong(m.candidates(other, size), replays, size)
	}
}

func (m *matcher) matchAmong(sets []*graphSet, replays []*replay, size int) (found bool) {
	var (
		best      []pairing
		bestSet   *graphSet
		bestScore int
		doubtful  bool // the kernels fit, but the shapes may be another batch size's
	)
	for _, set := range sets {
		graphs := m.graphsOf(set)
		if len(graphs) == 0 || m.found && !sameSetUp(m.x.Trace.Meta(), graphs[0].in.Trace.Meta()) {
			continue
		}
		pairings, total := pairOff(replays, graphs), 0
		for _, p := range pairings {
			total += p.score()
		}
		if total > bestScore {
			// Servers pad a batch to less than twice its size.
			best, bestSet, bestScore, doubtful = pairings, set, total, size > 0 && set.batch >= 2*size
		} else if total > 0 && total == bestScore && (set.batch != bestSet.batch || set.batch == 0) {
			doubtful = true
		}
	}
	for i, p := range best {
		if p.graph != nil && (!m.found || p.complete() && !doubtful) {
			p.verified = p.verified && !doubtful
			m.record(replays[i], p, bestSet)
		}
	}
	return bestSet != nil
}

func (m *matcher) graphsOf(set *graphSet) []*capturedGraph {
	graphs, err := set.graphs()
	if err != nil && !m.failed[set] {
		m.failed[set] = true
		m.doubts.Warnf("unreadable_capture", "the capture for %s was left out: %v", set, err)
	}
	return graphs
}

func (p pairing) score() int {
	if p.complete() {
		return p.matched + 1
	}
	return p.matched
}

// pairOff gives a step's launches the graphs of a set in order. If the counts do
// not divide, or a pairing is incomplete, a launch takes the graph that fits it
// best instead; the search starts after the graph last taken.
func pairOff(replays []*replay, graphs []*capturedGraph) []pairing {
	pairings := make([]pairing, len(replays))
	next := 0
	for i, r := range replays {
		best, bestAt := pair(r, graphs[next]), next
		if inStep := len(replays)%len(graphs) == 0 && next == i%len(graphs); !inStep || !best.complete() {
			for offset := 1; offset < len(graphs); offset++ {
				at := (next + offset) % len(graphs)
				if p := pair(r, graphs[at]); p.score() > best.score() {
					best, bestAt = p, at
				} else if p.complete() {
					best.verified = false // layers look alike, and it may be either
					break
				}
			}
		}
		pairings[i] = best
		if best.graph != nil || len(replays)%len(graphs) == 0 {
			next = (bestAt + 1) % len(graphs)
		}
	}
	return pairings
}

func (m *matcher) record(r *replay, p pairing, set *graphSet) {
	match := index.GraphMatchKey{Graph: set.String(), Method: p.method, Verified: p.verified}
	if m.found {
		match.FoundIn = filepath.Dir(p.graph.in.Trace.Meta().Path)
	}
	if graphs := m.graphsOf(set); len(graphs) > 1 {
		match.Graph += " #" + table.FormatCount(slices.Index(graphs, p.graph)+1)
	}
	nodes := make([]index.CapturedCall, len(r.work))
	for i, call := range p.calls {
		if call == unpaired {
			continue
		}
		nodes[i] = index.CapturedCall{In: p.graph.in, Call: p.graph.calls[call], Match: match, BatchSize: set.batch}
		m.attributions[r.work[i]].Captured = &nodes[i]
		if r.nodes != nil && p.complete() && (p.verified || m.byNode[r.nodes[i]] == nil) {
			m.byNode[r.nodes[i]] = &nodes[i]
		}
	}
}
