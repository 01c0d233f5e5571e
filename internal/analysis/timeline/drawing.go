package timeline

import (
	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Drawn is a bar, with what is known of the slice that it shows.
type Drawn struct {
	Bar
	Label  LabelID
	OnPath bool
}

// Draw returns the bars of some rows in a window, each at the grain that is given for it. Matches may be nil.
func (l *Layout) Draw(rows []int, window interval.Interval, grain func(*Row) int64, matches *Matches) [][]Drawn {
	drawn, tasks := make([][]Drawn, len(rows)), make([]func(), len(rows))
	for i, number := range rows {
		tasks[i] = func() {
			row := l.Rows[number]
			for bar := range row.Bars(window, grain(row), matches.in(number)) {
				drawn[i] = list.Append(drawn[i], Drawn{Bar: bar})
			}
			// By itself, this loop lets the processor fetch many events at once.
			for n := range drawn[i] {
				shown := Place{number, drawn[i][n].Shown}
				drawn[i][n].Label, drawn[i][n].OnPath = l.labelID(shown), l.IsOnPath(shown)
			}
		}
	}
	if l.x != nil {
		l.x.Trace.Together(tasks...)
		return drawn
	}
	for _, task := range tasks {
		task()
	}
	return drawn
}

// Label returns the name and the sort of the slice at a place.
func (l *Layout) Label(p Place) Label {
	row := l.Rows[p.Row]
	if row.holds == holdsStretches {
		return row.labels[row.ids[p.Position]]
	}
	label := Label{Name: l.x.Trace.At(l.EventIndex(p)).Name(), Sort: "other"}
	switch row.holds {
	case holdsNodes:
		label.Sort = sortOf(l.x, l.Node(p))
	case holdsWork:
		if w := &l.x.Work[l.Work(p)]; w.OnTimeline {
			label.Sort = depgraph.CauseOf(w.Class).String()
		}
	}
	return label
}

// A LabelID is cheaper to get and to compare than a Label. Slices that share one have the same Label.
type LabelID uint64

func (l *Layout) labelID(p Place) LabelID {
	row := l.Rows[p.Row]
	// The variant is whatever else than the name decides the sort.
	id, variant := int(row.ids[p.Position]), 0
	switch row.holds {
	case holdsNodes:
		node := index.NodeID(id)
		id, variant = l.x.NameID(node), 2*int(l.x.Nodes[node].Kind)
		if l.x.IsBlockingCall(node) {
			variant++
		}
	case holdsWork:
		id, variant = l.x.WorkEvent(index.WorkID(id)).NameID(), int(l.x.Work[id].Class)
	case holdsEvents:
		id = l.x.Trace.At(id).NameID()
	case holdsStretches:
		variant = p.Row
	}
	return LabelID(id)<<32 | LabelID(variant)<<2 | LabelID(row.holds)
}

func sortOf(x *index.Index, id index.NodeID) string {
	switch kind := x.Nodes[id].Kind; {
	case kind == event.Python:
		return depgraph.InPython.String()
	case x.Is(id, event.HostCollective):
		return depgraph.InCollective.String()
	case kind == event.Annotation && x.Is(id, event.DataFetch):
		return depgraph.InDataLoader.String()
	case kind == event.Annotation:
		return depgraph.InAnnotation.String()
	case x.IsBlockingCall(id):
		return depgraph.InSync.String()
	case kind.IsAPICall():
		return "call"
	}
	return depgraph.InOp.String()
}

// IsOnPath reports whether most of a kernel or op is on the critical path. A long
// sync that only ends on the path is not.
func (l *Layout) IsOnPath(p Place) bool {
	if l.nodeOnPath == nil {
		return false
	}
	node, work := l.Node(p), l.Work(p)
	return node != index.NoNode && l.nodeOnPath[node] || work != index.NoWork && l.workOnPath[work]
}
