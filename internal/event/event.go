package event

import (
	"iter"
	"slices"
)

// An Event is a handle on one event. One from a Trace is
// valid as long as the Trace; one from Scan, until its callback returns. The
// strings and Values that it gives are always safe to keep.
type Event struct {
	page *Page
	row  *Row
	rest *rest
	at   int
}

func (e Event) shape() *shape { return e.page.entries.shapes[e.row.Shape.position()].shape }

func (e Event) nameID() uint32 { return e.row.Name + e.rest.name }

// Phase returns the event's phase.
func (e Event) Phase() Phase { return e.shape().phase }

// Kind returns what the event is.
func (e Event) Kind() Kind { return e.row.Shape.Kind() }

// Category returns the event's "cat" as it is spelled today.
func (e Event) Category() string { return e.shape().category }

// Name returns the event's name.
func (e Event) Name() string { return e.page.entries.names.at(e.nameID()) }

// NameID returns a number below Trace.NameCount that stands for the name. It
// differs from run to run: index with it, but never order by it. It has no
// meaning during a Scan.
func (e Event) NameID() int { return int(e.nameID()) }

// Lane returns the event's pid and tid.
func (e Event) Lane() Lane { return e.page.entries.lanes[e.row.Lane] }

// LaneID is to Lane and Trace.LaneCount what NameID is to Name.
func (e Event) LaneID() int { return int(e.row.Lane) }

// Start returns "ts" in nanoseconds, without the trace's base time.
func (e Event) Start() int64 { return e.row.Start + int64(e.rest.start) }

// Duration returns "dur" in nanoseconds. It is never negative.
func (e Event) Duration() int64 { return e.row.Duration + int64(e.rest.duration) }

// End returns Start plus Duration.
func (e Event) End() int64 { return e.Start() + e.Duration() }

// Arg returns a well-known arg.
func (e Event) Arg(key Key) Value {
	s := &e.page.entries.shapes[e.row.Shape.position()]
	field := int(s.slots[key]) - 1
	switch {
	case field < 0:
		return Value{}
	case s.columns == nil:
		return e.page.Cells[int(e.row.Cells)+field].value(&e.page.entries)
	}
	return s.cell(e.rest.rank, field).value(&e.page.entries)
}

// Has reports whether the event has a well-known arg. Unlike Arg, it costs no call.
func (e Event) Has(key Key) bool { return e.shape().has(key) }

// An ArgID stands for a value within one trace, and is quicker to hash. It is 0 for none.
type ArgID uint64

// ArgID is to Arg what NameID is to Name.
func (e Event) ArgID(key Key) ArgID {
	field := int(e.page.entries.shapes[e.row.Shape.position()].slots[key]) - 1
	if field < 0 {
		return 0
	}
	return e.cell(field).id()
}

func (c Cell) id() ArgID { return ArgID(c ^ (cellInterned | CellNegative)) } // no cell has both

// ArgNamed returns the arg with exactly this key; of repeated keys, the last.
func (e Event) ArgNamed(key string) Value { return e.find(Field{key, InArgs}) }

// Field returns a member of the event itself that has no method of its own,
// such as a flow's "id".
func (e Event) Field(key string) Value { return e.find(Field{key, InEvent}) }

// FlowID returns the id that the ends of an arrow share.
func (e Event) FlowID() Value { return e.find(flowID) }

// FlowNumber is to FlowID what ArgID is to Arg. Integers keep their order, unless they are negative or huge.
func (e Event) FlowNumber() ArgID {
	if field := e.position(flowID); field >= 0 {
		return e.cell(field).id()
	}
	return 0
}

var flowID = Field{"id", InEvent}

// FlowIDIn returns the position among an event's fields of the one that FlowID reads, or -1.
func FlowIDIn(fields []Field) int { return positionIn(fields, flowID) }

// Args yields the args in the order written.
func (e Event) Args() iter.Seq2[string, Value] { return e.cellsOf(InArgs) }

// Fields yields the members that Field finds, in the order written.
func (e Event) Fields() iter.Seq2[string, Value] { return e.cellsOf(InEvent) }

// Text returns the event's JSON: the file's own bytes, unless they needed
// repair or the file is in another format. Only a pass with ReadOptions.Text has
// it, and it must not be kept.
func (e Event) Text() []byte {
	span := e.page.Spans[e.at]
	return e.page.Text[span.Start:span.End]
}

func (e Event) cellsOf(where Place) iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for position, f := range e.shape().fields {
			if f.Place == where && !yield(f.Key, e.value(position)) {
				return
			}
		}
	}
}

func (e Event) find(want Field) Value {
	if field := e.position(want); field >= 0 {
		return e.value(field)
	}
	return Value{}
}

func (e Event) position(want Field) int { return positionIn(e.shape().fields, want) }

// positionIn returns that of the last such field, or -1.
func positionIn(fields []Field, want Field) int {
	for position, f := range slices.Backward(fields) {
		if f == want {
			return position
		}
	}
	return -1
}

func (e Event) value(field int) Value { return e.cell(field).value(&e.page.entries) }

func (e Event) cell(field int) Cell {
	if s := &e.page.entries.shapes[e.row.Shape.position()]; s.columns != nil {
		return s.cell(e.rest.rank, field)
	}
	return e.page.Cells[int(e.row.Cells)+field]
}
