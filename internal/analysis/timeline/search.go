package timeline

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Filter picks slices. A nil function picks none of its sort.
type Filter struct {
	Work    func(index.WorkID) bool
	Node    func(index.NodeID) bool
	Other   func(position int, e event.Event) bool
	Stretch func(LaneKind, Stretch) bool
}

// Matches are the slices that a filter picks.
type Matches struct {
	Count int
	// Work counts those that are device work, and WorkTime is the plain sum of their durations.
	Work     int
	WorkTime int64

	l     *Layout
	byRow [][]int32
}

// Find returns the slices that a filter picks.
func (l *Layout) Find(f Filter) *Matches {
	m := &Matches{l: l, byRow: make([][]int32, len(l.Rows))}
	for _, row := range l.Rows {
		var picks func(position int, id int32) bool
		switch {
		case row.holds == holdsWork && f.Work != nil:
			picks = func(_ int, id int32) bool { return f.Work(index.WorkID(id)) }
		case row.holds == holdsNodes && f.Node != nil:
			picks = func(_ int, id int32) bool { return f.Node(index.NodeID(id)) }
		case row.holds == holdsEvents && f.Other != nil:
			picks = func(_ int, id int32) bool { return f.Other(int(id), l.x.Trace.At(int(id))) }
		case row.holds == holdsStretches && f.Stretch != nil:
			picks = func(position int, id int32) bool {
				return f.Stretch(row.Lane.Kind, Stretch{row.At(position), row.labels[id]})
			}
		default:
			continue
		}
		for position, id := range row.ids {
			if !picks(position, id) {
				continue
			}
			m.byRow[row.Number], m.Count = append(m.byRow[row.Number], int32(position)), m.Count+1
			if row.holds == holdsWork {
				m.Work, m.WorkTime = m.Work+1, m.WorkTime+l.timeOfWork(index.WorkID(id)).Length()
			}
		}
	}
	return m
}

// Named returns the filter for the events whose names pass a test, which is asked once for each name.
func Named(x *index.Index, test func(name string) bool) Filter {
	const passed, failed = 1, 2
	results := make([]uint8, x.Trace.NameCount())
	passes := func(e event.Event) bool {
		result := &results[e.NameID()]
		if *result == 0 {
			*result = failed
			if test(e.Name()) {
				*result = passed
			}
		}
		return *result == passed
	}
	return Filter{
		Work:  func(id index.WorkID) bool { return passes(x.WorkEvent(id)) },
		Node:  func(id index.NodeID) bool { return passes(x.Event(id)) },
		Other: func(_ int, e event.Event) bool { return passes(e) },
	}
}

// Search finds the events whose names have a text in them, or match a /pattern/, in any case.
//
// A kernel's name is shown with parts left out. So if a text is in no name, and looks cut or
// like C++, it finds the names that are drawn as it, or else those that have its words in order.
func (l *Layout) Search(text string, drawnAs func(name string) string) (*Matches, error) {
	pattern, isPattern := regexp.QuoteMeta(text), len(text) > 2 && text[0] == '/' && text[len(text)-1] == '/'
	if isPattern {
		pattern = text[1 : len(text)-1]
	}
	compiled, err := regexp.Compile("(?i)" + pattern)
	if err != nil {
		return nil, fmt.Errorf("%s", strings.ReplaceAll(err.Error(), "(?i)", ""))
	}
	m := l.Find(Named(l.x, compiled.MatchString))
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
	if m.Count > 0 || isPattern || len(words) == 0 || !strings.ContainsAny(text, "…<") {
		return m, nil
	}
	if m = l.Find(Named(l.x, func(name string) bool { return strings.Contains(name, words[0]) && drawnAs(name) == text })); m.Count > 0 {
		return m, nil
	}
	return l.Find(Named(l.x, regexp.MustCompile("(?i)"+strings.Join(words, ".*")).MatchString)), nil
}

// in returns the ascending positions of a row's matches. Nil matches have none.
func (m *Matches) in(row int) []int32 {
	if m == nil {
		return nil
	}
	return m.byRow[row]
}

// A Cursor is a point in the order of slices: by start, then from the top.
type Cursor struct {
	Start int64
	Place
}

func (c Cursor) compare(other Cursor) int {
	return cmp.Or(cmp.Compare(c.Start, other.Start), cmp.Compare(c.Row, other.Row), cmp.Compare(c.Position, other.Position))
}

// Around returns how many matches come before a cursor, and the nearest on each side of it, or Nowhere.
func (m *Matches) Around(c Cursor) (before int, previous, next Place) {
	var earlier, later []Cursor
	for row, positions := range m.byRow {
		at := func(i int) Cursor { return Cursor{m.l.Rows[row].starts[positions[i]], Place{row, int(positions[i])}} }
		i := sort.Search(len(positions), func(i int) bool { return at(i).compare(c) >= 0 })
		if before += i; i > 0 {
			earlier = append(earlier, at(i-1))
		}
		if i < len(positions) && at(i) == c {
			i++
		}
		if i < len(positions) {
			later = append(later, at(i))
		}
	}
	previous, next = Nowhere, Nowhere
	if len(earlier) > 0 {
		previous = slices.MaxFunc(earlier, Cursor.compare).Place
	}
	if len(later) > 0 {
		next = slices.MinFunc(later, Cursor.compare).Place
	}
	return before, previous, next
}

// Longest returns the longest match that starts in a window, or Nowhere.
func (m *Matches) Longest(window interval.Interval) Place {
	longest := Nowhere
	for row, positions := range m.byRow {
		for _, position := range positions {
			p := Place{row, int(position)}
			if span := m.l.At(p); window.Contains(span.Start) && (longest == Nowhere || span.Length() > m.l.At(longest).Length()) {
				longest = p
			}
		}
	}
	return longest
}

// Within narrows a filter to the stretches that reach into some windows.
func (f Filter) Within(windows interval.Set) Filter {
	if picks := f.Stretch; picks != nil {
		f.Stretch = func(kind LaneKind, s Stretch) bool { return picks(kind, s) && len(windows.Overlapping(s.Interval)) > 0 }
	}
	return f
}
