package chrome

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

// Edits say how Rewrite changes a trace.
type Edits struct {
	// Event, if set, is called for each event with its position in the array,
	// which is also its index in the loaded Trace. Begin and end pairs are then
	// shown to it, and written, as single slices.
	Event func(index int, e event.Event, patch *Patch) error
	// Append, if set, returns events in valid JSON to add after the last.
	Append func() [][]byte
	// Untouched are stretches of the file, in order, that are copied without a look.
	// Event is not called for their events, and the resulting Meta does not count them.
	Untouched []Stretch
	// Blocks are those of the pass that found the stretches. Within these, a gzip output
	// reuses them. The caller must check that the resulting Meta has the same.
	Blocks []source.Block
}

// An Importer returns the reader of a file that starts with head, or nil if the
// file is to be read as JSON.
type Importer func(head []byte) event.Reader

// Rewrite streams a trace to out as strict JSON. Whatever neither the edits
// nor a repair touch is copied byte for byte. The events of a file in another
// format are written as Kineto writes them.
func Rewrite(ctx context.Context, file source.File, other Importer, out io.Writer, options event.ReadOptions, edits Edits) (*event.Meta, error) {
	return newReader().rewrite(ctx, file, other, out, options, edits)
}

func (r *reader) rewrite(ctx context.Context, file source.File, other Importer, out io.Writer, options event.ReadOptions, edits Edits) (*event.Meta, error) {
	options.Text = true
	w := &eventWriter{out: out, edits: edits, joinsPairs: true}
	r.keepHalves = edits.Event == nil
	r.opened = func() { w.buf = append(w.buf, r.document.head...) }
	r.copyKnown = func(stream *source.Stream) error { return r.copyStretches(stream, w) }
	var imported *frame
	read := func(ctx context.Context, in event.Input, b *event.Builder) error {
		if other != nil {
			if read := other(in.Head); read != nil {
				imported, w.joinsPairs = &frame{builder: b}, false
				return read(ctx, in, b)
			}
		}
		return r.read(ctx, in, b)
	}
	meta, err := event.ScanPages(ctx, file, options, read, func(p *event.Page) error {
		if imported != nil {
			w.buf = imported.open(w.buf)
		}
		return w.writePage(p)
	})
	if err != nil {
		return nil, err
	}
	closing := bytes.Clone(w.separator)
	if bytes.IndexByte(closing, ',') >= 0 {
		closing = []byte("\n")
	}
	if imported != nil {
		w.buf = imported.open(w.buf)
		closing, r.document.tail = []byte("\n  "), imported.tail()
	}
	if !r.keepHalves {
		for _, begin := range r.pairs.unended() {
			w.write(begin.json, nil)
		}
	}
	if edits.Append != nil {
		for _, json := range edits.Append() {
			w.write(json, nil)
		}
	}
	w.buf = append(append(w.buf, closing...), withLosses(r.document.tail, meta)...)
	return meta, w.flush()
}

// withLosses adds event.LossesKey to the text after the events, if this read lost any.
// Another trace in the file is no loss of this one's. A bare array has no place for the key.
func withLosses(tail []byte, meta *event.Meta) []byte {
	kinds := slices.DeleteFunc(meta.Losses(), func(kind string) bool { return kind == event.SecondTrace || kind == event.TrailingEvents })
	brace := bytes.LastIndexByte(tail, '}')
	if len(kinds) == len(meta.InheritedLosses()) || brace < 0 {
		return tail
	}
	end := len(bytes.TrimSpace(tail[:brace]))
	return slices.Concat(tail[:end], []byte(",\n  \""+event.LossesKey+`": ["`+strings.Join(kinds, `", "`)+`"]`), tail[end:])
}

type eventWriter struct {
	out        io.Writer
	edits      Edits
	buf        []byte
	index      int
	started    bool
	separator  []byte // what followed the event last written
	patch      Patch
	text       []byte       // of the page being written
	run        untouchedRun // in text, to follow buf
	err        error
	joinsPairs bool // the reader gives each begin event again, as a slice or as unended
}

func (w *eventWriter) writePage(p *event.Page) error {
	w.text = p.Text
	for i, span := range p.Spans {
		e := p.Event(i)
		w.index++
		if w.edits.Event != nil {
			if e.Phase() == event.Begin && w.joinsPairs {
				continue
			}
			if err := w.edits.Event(w.index-1, e, &w.patch); err != nil {
				return err
			}
		}
		switch isEdited := w.patch.dropped || !w.patch.isEmpty(); {
		case !isEdited && w.run.continuesWith(span, p.Text):
			w.run.End, w.run.SeparatorEnd = span.End, span.SeparatorEnd
			continue
		case !isEdited:
			w.write(nil, nil)
			w.run = untouchedRun(span)
		case !w.patch.dropped:
			w.write(e.Text(), p.Text[span.End:span.SeparatorEnd])
		}
		w.patch.Reset()
	}
	w.endRun()
	return w.flush()
}

// An untouchedRun is neighbouring events that are written as they stand, in one piece.
type untouchedRun event.TextSpan

func (r untouchedRun) continuesWith(next event.TextSpan, text []byte) bool {
	return r.End > 0 && r.SeparatorEnd == next.Start && r.End < next.Start && text[r.End] == ','
}

func (w *eventWriter) endRun() {
	if w.run.End == 0 {
		return
	}
	_ = w.writeThrough(w.text[w.run.Start:w.run.End]) // the next flush reports it
	w.separator, w.run = append(w.separator[:0], w.text[w.run.End:w.run.SeparatorEnd]...), untouchedRun{}
}

// writeThrough adds text as it is, and spares a long one the copy to buf.
func (w *eventWriter) writeThrough(text []byte) error {
	const worthAWrite = 4 << 10
	if len(text) < worthAWrite {
		w.buf = append(w.buf, text...)
	} else if w.flush() == nil {
		_, w.err = w.out.Write(text)
	}
	return w.err
}

func (w *eventWriter) write(json, separator []byte) {
	w.endRun()
	switch {
	case !w.started:
	case bytes.IndexByte(w.separator, ',') >= 0:
		w.buf = append(w.buf, w.separator...)
	default:
		w.buf = append(w.buf, ",\n  "...)
	}
	w.buf = w.patch.Apply(w.buf, json)
	w.started, w.separator = true, append(w.separator[:0], separator...)
}

func (w *eventWriter) flush() error {
	if w.err == nil {
		_, w.err = w.out.Write(w.buf)
	}
	w.buf = w.buf[:0]
	return w.err
}
