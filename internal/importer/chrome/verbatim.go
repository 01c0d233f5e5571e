package chrome

import (
	"cmp"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A Stretch is neighbouring events that an earlier pass found sound, so that
// Rewrite can copy their bytes without scanning them again.
type Stretch struct {
	First, Count int // the index of its first event, and how many it has
	// The offsets of its first event, of the end of its last, and of the event after it.
	start, end, next int64
}

// StretchOf returns the events of a page from a pass with ReadOptions.Text, given the
// index of the first. It reports false if Rewrite would not write them as they stand.
func StretchOf(p *event.Page, first int) (Stretch, bool) {
	if p.TextOffset == 0 {
		return Stretch{}, false
	}
	last := p.Spans[len(p.Spans)-1]
	return Stretch{first, len(p.Rows), p.TextOffset, p.TextOffset + int64(last.End), p.TextOffset + int64(last.SeparatorEnd)}, true
}

// isVerbatim reports whether a block's text is the size bytes that were scanned for it,
// each event with its comma.
func (s *scanner) isVerbatim(b *block, size int64) bool {
	return int64(len(b.Text)) == size && len(b.damage)+len(b.halves) == 0 && b.state == arrayOpen && !s.loose
}

// joined makes one stretch of each run of neighbours.
func joined(stretches []Stretch) (runs []Stretch) {
	for _, s := range stretches {
		if last := len(runs) - 1; last >= 0 && runs[last].next == s.start {
			runs[last].Count, runs[last].end, runs[last].next = runs[last].Count+s.Count, s.end, s.next
		} else {
			runs = append(runs, s)
		}
	}
	return runs
}

// copyStretches reads up to the end of the last untouched stretch, and scans only what lies between them.
func (r *reader) copyStretches(stream *source.Stream, w *eventWriter) error {
	s, blocks := r.scanner, w.edits.Blocks
	var b block
	for _, stretch := range joined(w.edits.Untouched) {
		if err := r.readUpTo(&b, stretch.start); err != nil || r.state != arrayOpen {
			return err
		}
		if s.offset() != stretch.start {
			continue // the file has changed
		}
		w.write(nil, nil)
		for ; len(blocks) > 0 && blocks[0].End <= stretch.end; blocks = blocks[1:] {
			if blocks[0].Start-source.BlockHistory >= stretch.start && r.copyUpTo(blocks[0].Start, w) {
				w.err = stream.Reuse(blocks[0], w.out)
			}
		}
		if !r.copyUpTo(stretch.end, w) {
			return cmp.Or(w.err, s.err)
		}
		for text := range s.take(stretch.next - stretch.end) {
			w.separator = append(w.separator, text...)
		}
		w.index += stretch.Count
	}
	return nil
}

// copyUpTo reports whether all the text before an offset has reached w.out.
func (r *reader) copyUpTo(stop int64, w *eventWriter) bool {
	s := r.scanner
	for text := range s.take(stop - s.offset()) {
		if w.writeThrough(text) != nil {
			break
		}
		r.builder.Advance(s.offset())
	}
	return w.flush() == nil && s.offset() == stop
}
