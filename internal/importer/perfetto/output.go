package perfetto

import "github.com/kinetrace/kinetrace/internal/event"

// output is the page being filled. A file has one dictionary even while it is
// streamed, since held events refer to it.
type output struct {
	page       event.Page
	dictionary *event.Dictionary
	normaliser *event.Normaliser

	arrowName             uint32
	arrowStart, arrowEnd  event.ShapeRef
	bindsToEnclosingSlice event.Cell
	omitsArrows           bool
}

func newOutput(b *event.Builder) output {
	const arrows = "ac2g"
	d := b.Dictionary()
	id, binding := event.Field{Key: "id", Place: event.InEvent}, event.Field{Key: "bp", Place: event.InEvent}
	return output{
		page:       event.Page{Rows: make([]event.Row, 0, pageRows)},
		dictionary: d, normaliser: event.NewNormaliser(d),
		arrowName: d.Name(arrows), omitsArrows: b.Options().Omit&event.LaunchFlows != 0,
		arrowStart:            d.Shape(event.FlowStart, arrows, []event.Field{id}),
		arrowEnd:              d.Shape(event.FlowFinish, arrows, []event.Field{id, binding}),
		bindsToEnclosingSlice: event.InternedCell(d.Value(`"e"`)),
	}
}

const (
	pageRows  = 1 << 10
	pageCells = 1 << 17
)

// addRow adds an event whose start is on the trace's clock.
func (r *reader) addRow(row *event.Row, shape event.ShapeRef, cells []event.Cell) {
	if r.err != nil {
		return
	}
	if row.Duration < 0 || row.Duration > event.MaxDuration {
		r.builder.Damage.Add(event.NoDuration, r.offset, 0)
		row.Duration = 0
	}
	p := &r.output.page
	p.Rows = p.Rows[:len(p.Rows)+1]
	// Copying a whole row that has just been written in parts would stall the processor.
	added := &p.Rows[len(p.Rows)-1]
	added.Start = max(row.Start-r.baseTime, 0) // as in JSON, a start that was not collected is 0
	added.Duration, added.Name, added.Lane, added.Shape, added.Cells = row.Duration, row.Name, row.Lane, shape.ID, uint32(len(p.Cells))
	p.Cells = append(p.Cells, cells...)
	if shape.HasQuirks {
		r.output.normaliser.NormaliseLast(p)
	}
	if len(p.Rows) >= pageRows || len(p.Cells) >= pageCells {
		r.flush()
	}
}

func (r *reader) addLaunchArrow(phase event.Phase, id event.Cell, lane uint32, time int64) {
	if !r.output.omitsArrows {
		r.addArrow(phase, id, lane, time)
	} else if r.err == nil {
		r.err = r.builder.CountOmitted(1)
	}
}

// addArrow adds an end of an arrow from a launch to its work, or between two nodes of a graph.
func (r *reader) addArrow(phase event.Phase, id event.Cell, lane uint32, time int64) {
	o := &r.output
	shape, cells := o.arrowEnd, []event.Cell{id, o.bindsToEnclosingSlice}
	if phase != event.FlowFinish {
		shape, cells = o.arrowStart, cells[:1]
	}
	r.addRow(&event.Row{Start: time, Name: o.arrowName, Lane: lane}, shape, cells)
}

func (r *reader) flush() {
	if r.err != nil {
		return
	}
	p := &r.output.page
	p.Seal(r.output.dictionary)
	r.fail(r.builder.AddPage(p))
	p.Reset()
}

func (r *reader) nameOf(t *text) uint32 {
	if t.name == 0 && t.string != "" {
		t.name = r.output.dictionary.Name(t.string)
	}
	return t.name
}
