package event

import "slices"

// A Record is an event as a simple importer states it: in Kineto's categories,
// names and args, with times in nanoseconds.
type Record struct {
	Phase           Phase
	Category, Name  string
	Lane            Lane
	Start, Duration int64
	FlowID          Value // for an end of an arrow
	Args            []Member
}

// A recordWriter turns records into rows. It remembers the latest shapes, since
// finding one in the dictionary costs more than all the rest.
type recordWriter struct {
	dictionary *Dictionary
	recent     [8]recentShape
	next       int // which of them to replace
	fields     []Field
	cells      []Cell
}

type recentShape struct {
	ShapeRef
	phase    Phase
	category string
	fields   []Field
	isSet    bool
}

func newRecordWriter(d *Dictionary) *recordWriter { return &recordWriter{dictionary: d} }

// write adds a record's cells to a page, and returns the row that refers to them.
func (w *recordWriter) write(p *Page, r Record) (Row, ShapeRef) {
	d := w.dictionary
	w.fields, w.cells = w.fields[:0], w.cells[:0]
	put := func(f Field, v Value) {
		if v.Exists() {
			w.fields, w.cells = append(w.fields, f), append(w.cells, d.cell(v))
		}
	}
	put(flowID, r.FlowID)
	for _, arg := range r.Args {
		put(Field{arg.Key, InArgs}, arg.Value)
	}
	shape := w.shape(r.Phase, r.Category)
	row := Row{r.Start, r.Duration, d.Name(r.Name), d.Lane(r.Lane), shape.ID, uint32(len(p.Cells))}
	p.Cells = append(p.Cells, w.cells...)
	return row, shape
}

func (w *recordWriter) shape(phase Phase, category string) ShapeRef {
	for i := range w.recent {
		if s := &w.recent[i]; s.isSet && s.phase == phase && s.category == category && slices.Equal(s.fields, w.fields) {
			return s.ShapeRef
		}
	}
	fields := slices.Clone(w.fields)
	shape := w.dictionary.Shape(phase, category, fields)
	w.recent[w.next], w.next = recentShape{shape, phase, category, fields, true}, (w.next+1)%len(w.recent)
	return shape
}
