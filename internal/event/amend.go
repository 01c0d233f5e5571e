package event

// An Amendment finishes importing a loaded trace, where an event's meaning depends
// on others anywhere in the file. It replaces events, each at most once and after
// it has read them for the last time. They keep their indexes, so edits still find
// them in the file, and Meta stays as a streaming pass would give it.
type Amendment func(t *Trace, replace func(index int, r Record))

func (t *Trace) amend(amendment Amendment, d *Dictionary) {
	type placedShape struct {
		page int
		id   ShapeID
	}
	var w *recordWriter
	placed := map[placedShape]ShapeID{}
	amendment(t, func(index int, r Record) {
		if w == nil {
			w = newRecordWriter(d)
		}
		p := t.pages[index/pageRows]
		row, shape := w.write(&p.Page, r)
		key := placedShape{index / pageRows, shape.ID}
		if _, isPlaced := placed[key]; !isPlaced {
			placed[key] = shapeID(len(p.entries.shapes), shape.ID.Kind())
			p.entries.shapes = append(p.entries.shapes, d.snapshot().shapes[shape.ID.position()])
		}
		row.Shape = placed[key]
		p.rests[index%pageRows], p.Rows = rest{row: uint16(len(p.Rows))}, append(p.Rows, row)
		t.pageBytes += int64(rowSize + cellSize*(len(p.Cells)-int(row.Cells)))
		t.blocks[index/blockRows] |= KindsOf(shape.ID.Kind())
	})
	if w != nil {
		t.finish(t.meta, d)
	}
}

// Record returns the event as an importer would state it.
func (e Event) Record() Record {
	r := Record{Phase: e.Phase(), Category: e.Category(), Name: e.Name(), Lane: e.Lane(), Start: e.Start(), Duration: e.Duration(), FlowID: e.FlowID()}
	for key, value := range e.Args() {
		r.Args = append(r.Args, Member{key, value})
	}
	return r
}

// SetArg gives the record a well-known arg, in place of any that it has.
func (r *Record) SetArg(key Key, value Value) {
	for i := range r.Args {
		if r.Args[i].Key == key.String() {
			r.Args[i].Value = value
			return
		}
	}
	r.Args = append(r.Args, Member{key.String(), value})
}
