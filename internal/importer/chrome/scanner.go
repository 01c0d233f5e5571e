package chrome

import (
	"bytes"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A block is the result of scanning a stretch of the event array.
type block struct {
	event.Page
	damage  event.DamageList
	halves  []half // its begin and end events
	omitted int    // arrows
	state   arrayState
}

type arrayState uint8

const (
	arrayOpen   arrayState = iota
	arrayClosed            // the bracket has been consumed
	arrayCut               // the stream ended first
)

func (b *block) reset() {
	b.Reset()
	b.damage, b.halves, b.omitted, b.state = b.damage[:0], b.halves[:0], 0, arrayOpen
}

// A scanner reads events from a window. Between events it stands on the first
// byte of the next, and nothing but that position decides what it reads from
// there. That is why a file can be split.
type scanner struct {
	*predictor
	window
	vectorised bool
	keepText   bool
	omit       event.Omissions
	bare       bool    // the event array is the whole document
	loose      bool    // and has no brackets: commas are optional, and it ends with the file
	separator  literal // what last lay between two events, with the second's brace
	scratch    []byte  // an event that is not in the window, padded
}

// scan replaces the contents of out by the events that start before the
// offset stop.
func (s *scanner) scan(out *block, stop int64) error {
	s.use(s.builder.Dictionary())
	s.favourCommonEdges()
	out.reset()
	start := s.offset()
	for out.state == arrayOpen && s.offset() < stop {
		s.readPredicted(out, int(min(stop-s.base, int64(len(s.buf)))))
		if s.offset() >= stop {
			break
		}
		if err := s.readElement(out); err != nil {
			return err
		}
	}
	if s.isVerbatim(out, s.offset()-start) {
		out.TextOffset = start
	}
	out.Seal(s.dictionary)
	return s.err
}

func (s *scanner) use(d *event.Dictionary) {
	if s.predictor == nil || s.dictionary != d {
		s.predictor = newPredictor(d)
	}
}

// release gives up the scanner's memory for reuse.
func (s *scanner) release() {
	if s.predictor != nil {
		*s.predictor = predictor{}
		sparePredictors.Put(s.predictor)
	}
	if len(s.room) == windowSize+windowPadding {
		spareRooms.Put((*[windowSize + windowPadding]byte)(s.room))
	}
	s.predictor, s.room, s.buf = nil, nil, nil
}

// readPredicted reads events for as long as their layout is known and a comma and
// another event follow in the window.
func (s *scanner) readPredicted(out *block, stop int) {
	buf := s.padded()
	s.reach = len(s.buf)
	if s.keepText {
		// The events lie one after the other, so their text is copied in one piece.
		defer func(from int) { out.Text = append(list.Grow(out.Text, s.pos-from), buf[from:s.pos]...) }(s.pos)
	}
	shift := len(out.Text) - s.pos
	for s.pos < stop {
		end := s.matchMany(buf, stop, shift, out)
		if end == 0 {
			return
		}
		rows := len(out.Rows) - 1
		cells := out.Rows[rows].Cells
		next := end + s.separator.size - 1
		if s.separator.size == 0 || s.separator.differs(textAt(buf, end)) {
			next = s.findNext(end)
		}
		if next == 0 || next >= len(s.buf) || next-s.pos > maxEventSize || s.mustRewrite(&out.Rows[rows]) {
			out.Rows, out.Cells = out.Rows[:rows], out.Cells[:cells]
			return
		}
		if s.omits(&out.Rows[rows], out.Cells) {
			out.Rows, out.Cells, s.pos = out.Rows[:rows], out.Cells[:cells], next
			out.omitted++
			continue
		}
		if r := &out.Rows[rows]; s.ending.isIrregular || r.Start == noTime || !hasDuration(r) {
			s.finishIrregular(out, s.offset())
		}
		if s.keepText {
			out.Spans = list.Append(out.Spans, event.TextSpan{Start: s.pos + shift, End: end + shift, SeparatorEnd: next + shift})
		}
		s.pos = next
	}
}

// findNext returns the position of the brace behind the comma at or after
// s.buf[at], or 0. It expects the same separator next time.
func (s *scanner) findNext(at int) int {
	buf := s.buf
	next := jsonscan.Space(buf, min(at, len(buf)))
	if next < len(buf) && buf[next] == ',' {
		next = jsonscan.Space(buf, next+1)
	} else if !s.loose {
		return 0
	}
	if next == len(buf) || buf[next] != '{' {
		return 0
	}
	if next-at < edgeSize {
		s.separator = literalOf(buf[at : next+1])
	}
	return next
}

// omits reports whether the row just matched is to be left out.
func (s *scanner) omits(r *event.Row, cells []event.Cell) bool {
	end := s.ending.arrowIDEnd
	return end != 0 && cells[int(r.Cells)+end-1]&event.GraphEdgeBits == 0 && r.Start != noTime && hasDuration(r)
}

// mustRewrite reports whether the text of the row just matched is wanted, and
// cannot be kept as it is.
func (s *scanner) mustRewrite(r *event.Row) bool { return s.keepText && r.Duration == notANumber }

// learntFieldsPerEvent is how many fields of a new layout count as a further event.
const learntFieldsPerEvent = 2

// add appends an event that is known to be valid.
func (s *scanner) add(out *block, object []byte, offset int64) error {
	s.scratch = append(append(s.scratch[:0], object...), make([]byte, windowPadding)...)
	s.reach = len(object)
	if s.match(s.scratch, 0, &out.Page) == 0 {
		if !s.learn(object, s.omit) || s.match(s.scratch, 0, &out.Page) == 0 {
			return event.LimitError(offset, "an event has more than %d fields", maxFields)
		}
		s.countEvents(len(s.ending.layout.fields) / learntFieldsPerEvent)
	}
	if r := out.Rows[len(out.Rows)-1]; s.omits(&r, out.Cells) {
		out.Rows, out.Cells = out.Rows[:len(out.Rows)-1], out.Cells[:r.Cells]
		out.omitted++
		return nil
	}
	if s.mustRewrite(&out.Rows[len(out.Rows)-1]) {
		var patch Patch
		patch.SetInt("dur", 0)
		object = patch.Apply(nil, object)
	}
	s.finishIrregular(out, offset)
	if s.keepText {
		out.addText(object)
	}
	return nil
}

func (b *block) addText(object []byte) {
	start := len(b.Text)
	b.Text = append(b.Text, object...)
	b.Spans = append(b.Spans, event.TextSpan{Start: start, End: len(b.Text), SeparatorEnd: len(b.Text)})
}

func (b *block) addSeparator(separator []byte) {
	b.Text = append(b.Text, separator...)
	b.Spans[len(b.Spans)-1].SeparatorEnd = len(b.Text)
}

// separatorAt returns the white space, with at most one comma, at the start of b.
func separatorAt(b []byte) []byte {
	end := jsonscan.Space(b, 0)
	if bytes.HasPrefix(b[end:], []byte(",")) {
		end = jsonscan.Space(b, end+1)
	}
	return b[:end]
}
