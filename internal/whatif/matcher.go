package whatif

import (
	"regexp"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A matcher compares the names in one trace with a pattern. It tests each name
// once, and climbs past each node once, however deep the trees are.
type matcher struct {
	x       *index.Index
	pattern *regexp.Regexp
	names   []answer // by name id
	nodes   []answer // by NodeID: whether it or one above it matches
}

type answer uint8

const (
	unknown answer = iota
	no
	yes
)

func newMatcher(x *index.Index, pattern *regexp.Regexp) *matcher {
	return &matcher{x: x, pattern: pattern, names: make([]answer, x.Trace.NameCount())}
}

func (m *matcher) matches(e event.Event) bool {
	known := &m.names[e.NameID()]
	if *known == unknown {
		*known = no
		if m.pattern.MatchString(e.Name()) {
			*known = yes
		}
	}
	return *known == yes
}

// matchesAround reports whether a node, or one above it, matches.
func (m *matcher) matchesAround(id index.NodeID) bool {
	if m.nodes == nil {
		m.nodes = make([]answer, len(m.x.Nodes))
	}
	found, top := no, id
	for ; top != index.NoNode; top = m.x.Nodes[top].Parent {
		if m.nodes[top] == unknown && m.matches(m.x.Event(top)) {
			m.nodes[top] = yes
		}
		if m.nodes[top] != unknown {
			found = m.nodes[top]
			break
		}
	}
	for ; id != top; id = m.x.Nodes[id].Parent {
		m.nodes[id] = found
	}
	return found == yes
}
