package event

// An Amendment finishes importing a loaded trace, where an event's meaning depends
// on others anywhere in the file. It replaces events, each at most once and after
// it has read them for the last time. They keep their indexes, so edits still find
// them in the file, and Meta stays as a streaming pass would give it.
type Amendment func(t *Trace, replace func(index int, r Record))

func (t *Trace) amend(amendment Amendment, d *Dictionary) {
	var w *recordWriter
	amendment(t, func(index int, r Record) {
		if w == nil {
			w = newRecordWriter(d)
		}
		p := t.pages[index/pageRows]
		row, shape := w.write(p, r)
		p.Rows[index%pageRows], p.Scattered = row, true
		t.blocks[index/blockRows] |= KindsOf(shape.Kind)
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
