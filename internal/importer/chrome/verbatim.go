package chrome

import "github.com/kinetrace/kinetrace/internal/event"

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

// copyStretches reads up to the end of the last stretch, and scans only what lies between them.
func (r *reader) copyStretches(stretches []Stretch, w *eventWriter) error {
	s := r.scanner
	var b block
	for _, stretch := range stretches {
		if err := r.readUpTo(&b, stretch.start); err != nil || r.state != arrayOpen {
			return err
		}
		if s.offset() != stretch.start {
			continue // the file has changed
		}
		w.write(nil, nil)
		for text := range s.take(stretch.end - stretch.start) {
			if err := w.writeThrough(text); err != nil {
				return err
			}
		}
		for text := range s.take(stretch.next - stretch.end) {
			w.separator = append(w.separator, text...)
		}
		w.index += stretch.Count
		r.builder.Advance(s.offset())
	}
	return s.err
}
