package chrome

import "github.com/kinetrace/kinetrace/internal/event"

// isIrregular reports whether events of this layout need finishIrregular even when
// their times are sound.
func (l layout) isIrregular() bool {
	return l.phase == event.Begin || l.phase == event.End || l.phase == event.Slice && !l.timed
}

func hasDuration(r *event.Row) bool { return uint64(r.Duration) <= event.MaxDuration }

// finishIrregular finishes the row just matched, if its times or its shape are unusual.
// offset is where its event starts in the stream.
func (s *scanner) finishIrregular(out *block, offset int64) {
	r, end := &out.Rows[len(out.Rows)-1], s.ending
	l := &end.layout
	needsTime := l.phase != event.Metadata && l.phase != event.NoPhase
	if r.Duration == notANumber {
		out.damage.Add(event.BadDuration, offset, 0)
		r.Duration = 0
	}
	switch {
	case needsTime && r.Start == noTime:
		out.damage.Add(event.Untimed, offset, 0)
		r.Shape, r.Start, r.Duration = s.untimedShape(end), 0, 0
		return
	case l.phase == event.Slice && (!l.timed || !hasDuration(r)) && end.shape.ID.Kind() != event.Memory:
		out.damage.Add(event.NoDuration, offset, 0)
	case l.phase == event.Begin || l.phase == event.End:
		out.halves = append(out.halves, half{len(out.Rows) - 1, offset})
	}
	if r.Start == noTime {
		r.Start = 0
	}
	if !hasDuration(r) {
		r.Duration = 0
	}
	if end.shape.HasQuirks {
		s.normaliser.NormaliseLast(&out.Page)
	}
}

func (p *predictor) untimedShape(end *ending) event.ShapeID {
	if end.untimed == 0 {
		end.untimed = 1 + p.dictionary.Shape(event.NoPhase, end.layout.category, end.layout.fields).ID
	}
	return end.untimed - 1
}
