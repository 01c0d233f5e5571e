package chrome

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/event"
)

// Caps that keep a file with ever new layouts linear in time and constant in
// memory: such events are simply learnt again.
const (
	maxSiblings = 48
	maxTrieSize = 1 << 15 // edges
)

// A layout is the phase, category and keys of an event as written.
type layout struct {
	phase    event.Phase
	category string
	fields   []event.Field
	timed    bool // it has a "dur"
}

// arrowIDEnd returns how many fields there are up to and with the id, if events of
// this layout may be omitted, and otherwise 0.
func (l layout) arrowIDEnd(omit event.Omissions) int {
	if !l.mayBeOmitted(omit) {
		return 0
	}
	return 1 + event.FlowIDIn(l.fields)
}

func (l layout) mayBeOmitted(omit event.Omissions) bool {
	return omit&event.LaunchFlows != 0 && event.IsLaunchFlow(l.phase, l.category)
}

// A hole is a value that varies between the events of one layout.
type hole struct {
	jsonscan.Span
	role role
}

var columnRoles = map[string]role{
	"name": roleName, "pid": rolePid, "tid": roleTid, "ts": roleStart, "dur": roleDuration,
}

// dissect takes a valid event apart.
func dissect(object []byte, omit event.Omissions) (l layout, holes []hole) {
	decode := func(span jsonscan.Span) string { return jsonscan.Unquote(string(span.Of(object))) }
	hasPhase := false
	for keySpan, value := range jsonscan.Members(object, 0) {
		key, first := decode(keySpan), object[value.Start]
		switch column, isColumn := columnRoles[key]; {
		case (key == "name" || key == "bp") && l.mayBeOmitted(omit):
			// These hardly vary, and nothing reads them, even on the edge of a graph.
		case isColumn:
			holes = append(holes, hole{value, column})
			l.timed = l.timed || column == roleDuration
		case key == "ph" && first == '"':
			if phase := decode(value); len(phase) == 1 {
				l.phase = event.Phase(phase[0])
			}
			hasPhase = true
		case key == "cat" && first == '"':
			l.category = decode(value)
		case key == "args" && first == '{':
			for key, value := range jsonscan.Members(object, value.Start) {
				if name := decode(key); omit&event.BookkeepingArgs != 0 && event.IsBookkeeping(l.category, name) {
					holes = append(holes, hole{value, roleOmitted})
				} else {
					l.fields = append(l.fields, event.Field{Key: name, Place: event.InArgs})
					holes = append(holes, hole{value, roleCell})
				}
				if len(holes) > maxFields {
					break
				}
			}
		case key == "ph" || key == "cat" || key == "args":
			// Of another type, as in "args": null. As a hole, it would match the
			// usual value too, and that would then be misread.
		default:
			l.fields = append(l.fields, event.Field{Key: key, Place: event.InEvent})
			holes = append(holes, hole{value, roleCell})
		}
		if len(holes) > maxFields {
			break
		}
	}
	if !hasPhase && l.timed {
		l.phase = event.Slice // as in hand-written traces
	}
	return l, holes
}

// learn adds the layout of a valid event to the trie, so that match reads it.
// It refuses an event with too many fields.
func (p *predictor) learn(object []byte, omit event.Omissions) bool {
	l, holes := dissect(object, omit)
	if len(holes) > maxFields {
		return false
	}
	if p.trieSize > maxTrieSize {
		p.root.next, p.trieSize, p.forks = nil, 0, nil
	}
	p.cellRoom = max(p.cellRoom, len(holes))
	e, from := &p.root, 0
	for _, h := range holes {
		e, from = p.extend(e, object[from:h.Start], h.role), h.End
	}
	e = p.extend(e, object[from:], roleEnd)
	if e.ending == nil {
		shape := p.dictionary.Shape(l.phase, l.category, l.fields)
		// All that is wrong with an allocation is its duration, if it has one.
		hasQuirks := shape.HasQuirks && (shape.ID.Kind() != event.Memory || l.timed)
		e.ending = &ending{shape: shape, layout: l, arrowIDEnd: l.arrowIDEnd(omit), isIrregular: l.isIrregular() || hasQuirks}
		p.trieSize += len(holes)
	}
	return true
}

// extend makes text the first thing tried after an edge, and returns its last edge.
func (p *predictor) extend(e *edge, text []byte, r role) *edge {
	for len(text) > edgeSize {
		e, text = p.promote(e, text[:edgeSize], roleNone), text[edgeSize:]
	}
	return p.promote(e, text, r)
}

// promote moves an edge to the front of those after parent, adding it if it is new.
func (p *predictor) promote(parent *edge, text []byte, r role) *edge {
	var padded [edgeSize]byte
	copy(padded[:], text)
	var found *edge
	for link, count := &parent.next, 1; *link != nil; link, count = &(*link).sibling, count+1 {
		if e := *link; e.size == len(text) && e.role == r && !e.differs(&padded) {
			found, *link = e, e.sibling
			break
		}
		if count == maxSiblings {
			*link = nil
			break
		}
	}
	if found == nil {
		p.trieSize++
		if parent.next != nil && parent.next.sibling == nil {
			p.forks = append(p.forks, parent)
		}
		// With a mask of 0 no text gives the word 1, so last matches no number yet.
		found = &edge{literal: literalOf(text), role: r, salt: uint32(p.trieSize) * spread >> 28, last: number{word: 1}, guesses: firstGuesses()}
	}
	found.sibling, parent.next = parent.next, found
	return found
}

// favourCommonEdges moves the edges that have matched most to the front of their siblings.
func (p *predictor) favourCommonEdges() {
	var room [maxSiblings + 1]*edge
	for _, parent := range p.forks {
		siblings := room[:0]
		for e := parent.next; e != nil; e = e.sibling {
			siblings = append(siblings, e)
		}
		slices.SortStableFunc(siblings, func(a, b *edge) int { return cmp.Compare(a.hits, b.hits) })
		parent.next = nil
		for _, e := range siblings {
			e.sibling, parent.next, e.hits = parent.next, e, e.hits-e.hits/4
		}
	}
}
