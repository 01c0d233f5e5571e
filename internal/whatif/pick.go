package whatif

import (
	"iter"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// A scope is the steps of one trace that the replay covers.
type scope struct {
	x       *index.Index
	steps   []index.StepID // ascending
	covered []bool         // by StepID
	spans   interval.Set   // of their host time
	// calls are the slices that are communication. A send's lasts until the host has
	// waited for it, and so covers whatever the host did meanwhile.
	calls map[index.NodeID]bool
}

func newScope(x *index.Index, numbers []int) *scope {
	s := &scope{x: x, covered: make([]bool, len(x.Steps)), calls: map[index.NodeID]bool{}}
	for id := range comm.OnHost(x) {
		s.calls[id] = true
	}
	choice := x.ChooseSteps(numbers)
	s.steps = x.CoveredSteps(&choice)
	for _, id := range s.steps {
		s.covered[id], s.spans = true, s.spans.Append(x.Steps[id].Host)
	}
	return s
}

// work yields the device work that the steps launched.
func (s *scope) work() iter.Seq[index.WorkID] {
	return func(yield func(index.WorkID) bool) {
		for i := range s.x.Work {
			if w := &s.x.Work[i]; w.OnTimeline && w.Step != index.NoStep && s.covered[w.Step] && !yield(index.WorkID(i)) {
				return
			}
		}
	}
}

// nodes yields the host slices that overlap the steps, but for communication.
func (s *scope) nodes() iter.Seq[index.NodeID] {
	return func(yield func(index.NodeID) bool) {
		for i := range s.x.Nodes {
			if n := &s.x.Nodes[i]; n.Length() > 0 && len(s.spans.Overlapping(n.Interval)) > 0 && !s.calls[index.NodeID(i)] && !yield(index.NodeID(i)) {
				return
			}
		}
	}
}

// stretches yields what the main thread, or autograd's on its behalf, was in during the steps.
func (s *scope) stretches() iter.Seq[index.Stretch] {
	return func(yield func(index.Stretch) bool) {
		for _, span := range s.spans {
			for stretch := range s.x.HostTime(s.x.MainThread, span) {
				if !yield(stretch) {
					return
				}
			}
		}
	}
}

// launchers yields the innermost ops and annotations under which work was launched, each
// with its trace. Replayed work also has those of its capture. Any can be NoNode.
func (s *scope) launchers(id index.WorkID) iter.Seq2[*index.Index, index.NodeID] {
	return func(yield func(*index.Index, index.NodeID) bool) {
		around := func(x *index.Index, node index.NodeID) bool {
			return node == index.NoNode ||
				yield(x, x.Owner(node)) && yield(x, x.Around(node, index.Annotations)) && yield(x, x.OnMainThread(node, index.Annotations))
		}
		if w := &s.x.Work[id]; around(s.x.Anchor(id)) && w.Replayed {
			around(s.x, w.Launch)
		}
	}
}

// A selection is what a selector picks in one trace.
type selection struct {
	work    []index.WorkID
	host    map[index.ThreadID]interval.Set
	matches int // pieces of work, or host slices
}

// pick selects nothing for Comm, whose transfers belong to the whole job.
func (s *scope) pick(selector Selector) selection {
	m := newMatcher(s.x, selector.pattern)
	switch selector.Kind {
	case Kernel:
		return s.pickWork(func(id index.WorkID) bool { return m.matches(s.x.WorkEvent(id)) })
	case Class:
		return s.pickWork(func(id index.WorkID) bool { return s.x.Work[id].Class.String() == selector.Text })
	case Op:
		return s.pickLaunchedUnder(m)
	case Host:
		if selector.pattern == nil {
			return s.pickAllHostTime()
		}
		var nodes []index.NodeID
		for id := range s.nodes() {
			if m.matches(s.x.Event(id)) {
				nodes = append(nodes, id)
			}
		}
		return s.pickInside(nodes)
	case DataLoader:
		var nodes []index.NodeID
		for stretch := range s.stretches() {
			if cause, node := s.x.Explain(stretch); cause == index.InDataLoader {
				nodes = append(nodes, node)
			}
		}
		return s.pickInside(slices.Compact(nodes))
	}
	return selection{}
}

// pickLaunchedUnder takes the work whose label or launchers match.
func (s *scope) pickLaunchedUnder(own *matcher) selection {
	matchers, labels := map[*index.Index]*matcher{s.x: own}, map[string]bool{}
	return s.pickWork(func(id index.WorkID) bool {
		if label := s.x.GraphLabel(id); label != nil {
			title := label.Title()
			if _, known := labels[title]; !known {
				labels[title] = own.pattern.MatchString(title)
			}
			if labels[title] {
				return true
			}
		}
		for in, node := range s.launchers(id) {
			if matchers[in] == nil {
				matchers[in] = newMatcher(in, own.pattern)
			}
			if matchers[in].matchesAround(node) {
				return true
			}
		}
		return false
	})
}

func (s *scope) pickWork(wanted func(index.WorkID) bool) (picked selection) {
	for id := range s.work() {
		if wanted(id) {
			picked.work = append(picked.work, id)
		}
	}
	picked.matches = len(picked.work)
	return picked
}

func (s *scope) pickAllHostTime() selection {
	picked := selection{host: map[index.ThreadID]interval.Set{}, matches: len(s.x.Threads)}
	for thread := range s.x.Threads {
		picked.host[s.x.ChainThread(index.ThreadID(thread))] = interval.Set{s.x.Extent}
	}
	return picked
}

// pickInside takes the host time inside some slices, once however they nest.
func (s *scope) pickInside(nodes []index.NodeID) selection {
	spans := map[index.ThreadID][]interval.Interval{}
	for _, id := range nodes {
		thread := s.x.ChainThread(s.x.Nodes[id].Thread)
		spans[thread] = append(spans[thread], s.x.Nodes[id].Interval)
	}
	picked := selection{host: map[index.ThreadID]interval.Set{}, matches: len(nodes)}
	for thread, own := range spans {
		picked.host[thread] = interval.Union(own)
	}
	return picked
}

// scaled returns the change that multiplies the selection's time.
func (s selection) scaled(factor float64) (change replay.Change) {
	change.Work = make([]replay.WorkChange, 0, len(s.work))
	for _, id := range s.work {
		change.ScaleWork(id, factor)
	}
	for _, thread := range slices.Sorted(maps.Keys(s.host)) {
		for _, span := range s.host[thread] {
			change.ScaleHost(thread, span, factor)
		}
	}
	return change
}

// namesCalls reports whether a host selector matches a slice that is communication.
func (s *scope) namesCalls(selector Selector) bool {
	if selector.Kind != Host || selector.pattern == nil {
		return false
	}
	for id := range s.calls {
		if selector.pattern.MatchString(s.x.Name(id)) {
			return true
		}
	}
	return false
}

// names returns the distinct names that a selector of this kind is compared with.
func (s *scope) names(kind Kind) []string {
	names, seen := map[string]bool{}, map[index.OpCall]bool{}
	if kind == Host {
		for id := range s.nodes() {
			names[s.x.Name(id)] = true
		}
	}
	for id := range s.work() {
		switch kind {
		case Kernel:
			names[s.x.WorkName(id)] = true
		case Class:
			names[s.x.Work[id].Class.String()] = true
		case Op:
			if label := s.x.GraphLabel(id); label != nil {
				names[label.Title()] = true
			}
			for in, node := range s.launchers(id) {
				for ; node != index.NoNode && !seen[index.OpCall{In: in, Op: node}]; node = in.Nodes[node].Parent {
					names[in.Name(node)], seen[index.OpCall{In: in, Op: node}] = true, true
				}
			}
		}
	}
	return slices.Collect(maps.Keys(names))
}
