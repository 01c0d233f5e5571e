// Package timeline lays a trace out in lanes for drawing, and answers what a
// viewer asks of it: what is in a window, what an event belongs to, where a name
// occurs, and what a range adds up to.
//
// A lane is rows of slices that ascend and do not overlap. That order lets a row
// sum up any run of its slices without visiting them: see Row.Bars.
package timeline

import (
	"math"
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Layout is the lanes of one trace. It may be used from many goroutines.
type Layout struct {
	Lanes []*Lane
	Rows  []*Row // of all the lanes, from the top
	Steps []Step
	// Span covers every slice, or is the window of an excerpt.
	Span interval.Interval
	// Untimed counts the device work that has no time to be drawn at. It is 0 in an excerpt or a prediction.
	Untimed int

	x       *index.Index
	options Options
	// These hold one more than the number of the row that has each, or 0.
	rowOfNode, rowOfWork []int32
	nodeOnPath           []bool
	workOnPath           []bool

	launches func() launches
	modules  moduleNames
	shapes   sync.Map // the text of each opInputs
}

// A Lane is one or more rows that are not empty.
type Lane struct {
	Label string
	Kind  LaneKind
	Rows  []*Row
	// InLoop is set for the ops of the main thread and of autograd's.
	InLoop bool

	device int64           // of an Idle lane
	split  *depgraph.Split // likewise
}

// A LaneKind is what a lane shows.
type LaneKind uint8

// The kinds of lane.
const (
	Given  LaneKind = iota // by the caller of FromStretches
	Steps                  // each step's window
	Path                   // the critical path of each step
	Idle                   // why a device was idle
	Stream                 // a stream's work
	Ranges                 // a thread's annotations
	Python                 // the user's own innermost frame, and beneath it the whole stack
	Ops                    // a thread's ops and API calls
	Others                 // events that the index has no place for
)

// A Step is the window of one of the trace's steps.
type Step struct {
	interval.Interval
	Number int
}

// A Label names a stretch: a time that is no event of the trace.
type Label struct {
	Name string
	// Sort is a depgraph.Cause, or whatever else chooses the stretch's colour.
	Sort string
}

// Options say what to lay out.
type Options struct {
	// Excerpt, if not empty, is the only time to lay out. It goes without Python's
	// whole stack and the Others, which would take most of its room.
	Excerpt interval.Interval
	// IdleDetail names an idle segment. Without it, a segment has its own name.
	IdleDetail func(depgraph.Segment) string
	// Prediction, if set, moves the events. A prediction has only steps, streams, annotations and ops.
	Prediction Prediction
}

// A Prediction gives the times that a replay has for a trace.
type Prediction interface {
	Work(index.WorkID) interval.Interval
	HostTime(thread index.ThreadID, recorded int64) int64
}

// Of lays out a trace.
func Of(x *index.Index, options Options) *Layout {
	l := &Layout{x: x, options: options, rowOfNode: make([]int32, len(x.Nodes)), rowOfWork: make([]int32, len(x.Work))}
	l.launches = sync.OnceValue(l.sortLaunches)
	var path, devices, threads, others []*Lane
	tasks := []func(){func() { devices = l.deviceLanes() }, func() { threads = l.threadLanes() }}
	if options.Prediction == nil {
		tasks = append(tasks, func() { path = l.pathLanes() })
		if !l.isExcerpt() {
			tasks = append(tasks, func() { others = l.otherLanes() })
		}
	}
	x.Trace.Together(tasks...)
	l.finish(slices.Concat(l.stepLanes(), path, devices, threads, others))
	if l.isExcerpt() {
		l.Span = options.Excerpt
	}
	return l
}

// A Stretch is a labelled time.
type Stretch struct {
	interval.Interval
	Label
}

// FromStretches lays out what comes from no one trace. Each label gets a lane with its stretches, which ascend.
func FromStretches(labels []string, stretches [][]Stretch) *Layout {
	var lanes []*Lane
	for i, label := range labels {
		row := &Row{holds: holdsStretches}
		for _, s := range stretches[i] {
			row.add(s.Interval, row.labelID(s.Label))
		}
		lanes = append(lanes, &Lane{Label: label, Rows: []*Row{row}})
	}
	l := &Layout{}
	l.finish(lanes)
	return l
}

func (l *Layout) isExcerpt() bool { return l.options.Excerpt.Length() > 0 }

// shows reports whether a slice, which may be an instant, is to be laid out.
func (l *Layout) shows(span interval.Interval) bool {
	window := l.options.Excerpt
	return !l.isExcerpt() || span.Start < window.End && (span.End > window.Start || span.Start == window.Start)
}

// covered returns the part of a span that is to be laid out.
func (l *Layout) covered(span interval.Interval) interval.Interval {
	if l.isExcerpt() {
		return span.Clip(l.options.Excerpt)
	}
	return span
}

// finish drops what is empty, and numbers the rest.
func (l *Layout) finish(lanes []*Lane) {
	span := interval.Interval{Start: math.MaxInt64, End: math.MinInt64}
	for _, lane := range lanes {
		if lane.Rows = slices.DeleteFunc(lane.Rows, func(r *Row) bool { return r.Len() == 0 }); len(lane.Rows) == 0 {
			continue
		}
		l.Lanes = append(l.Lanes, lane)
		for _, row := range lane.Rows {
			row.Lane, row.Number = lane, len(l.Rows)
			row.seal()
			l.Rows = append(l.Rows, row)
			span = interval.Interval{Start: min(span.Start, row.starts[0]), End: max(span.End, row.end(row.Len()-1))}
			if rowOf := map[holds][]int32{holdsNodes: l.rowOfNode, holdsWork: l.rowOfWork}[row.holds]; rowOf != nil {
				for _, id := range row.ids {
					rowOf[id] = int32(len(l.Rows))
				}
			}
		}
	}
	if len(l.Rows) > 0 {
		l.Span = span
	}
}

// A Place is a slice of a layout.
type Place struct{ Row, Position int }

// Nowhere is the place of what is not laid out.
var Nowhere = Place{-1, -1}

// Has reports whether there is a slice at a place.
func (l *Layout) Has(p Place) bool {
	return p.Row >= 0 && p.Row < len(l.Rows) && p.Position >= 0 && p.Position < l.Rows[p.Row].Len()
}

// At returns the time over which a slice is drawn.
func (l *Layout) At(p Place) interval.Interval { return l.Rows[p.Row].At(p.Position) }

// PlaceOfNode returns where a host slice is drawn, or Nowhere.
func (l *Layout) PlaceOfNode(id index.NodeID) Place { return l.placeOf(l.rowOfNode, int32(id)) }

// PlaceOfWork returns where device work is drawn, or Nowhere.
func (l *Layout) PlaceOfWork(id index.WorkID) Place { return l.placeOf(l.rowOfWork, int32(id)) }

func (l *Layout) placeOf(rowOf []int32, id int32) Place {
	if id < 0 || rowOf[id] == 0 {
		return Nowhere
	}
	row := int(rowOf[id]) - 1
	position, _ := slices.BinarySearch(l.Rows[row].ids, id)
	return Place{row, position}
}

// Node returns the host slice at a place, or NoNode.
func (l *Layout) Node(p Place) index.NodeID {
	if row := l.Rows[p.Row]; row.holds == holdsNodes {
		return index.NodeID(row.ids[p.Position])
	}
	return index.NoNode
}

// Work returns the device work at a place, or NoWork.
func (l *Layout) Work(p Place) index.WorkID {
	if row := l.Rows[p.Row]; row.holds == holdsWork {
		return index.WorkID(row.ids[p.Position])
	}
	return index.NoWork
}

// EventIndex returns the position in the trace of the event at a place, or -1 for a stretch.
func (l *Layout) EventIndex(p Place) int {
	switch row := l.Rows[p.Row]; row.holds {
	case holdsNodes:
		return l.x.EventIndex(l.Node(p))
	case holdsWork:
		return l.x.WorkEventIndex(l.Work(p))
	case holdsEvents:
		return int(row.ids[p.Position])
	}
	return -1
}

// Window returns a time that every slice reaches into, even an instant at the end of Span.
func (l *Layout) Window() interval.Interval {
	return interval.Interval{Start: l.Span.Start, End: l.Span.End + 1}
}
