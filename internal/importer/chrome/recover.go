package chrome

import (
	"bytes"

	"github.com/kinetrace/kinetrace/internal/codec/jsonrepair"
	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/event"
)

// lookahead is how far past a value the scanner looks to see what follows it.
const lookahead = 4 << 10

// damagedBytesPerEvent is how much text to be repaired counts as a further event.
const damagedBytesPerEvent = 128

// readElement reads one element of the array that prediction could not, sound or
// damaged, and the separator after it.
func (s *scanner) readElement(out *block) error {
	offset := s.offset()
	s.countEvents(1) // beside its row, as it takes far longer
	end, status := s.window.scan(func(b []byte) (int, jsonscan.Status) { return jsonscan.Value(b, 0) })
	switch {
	case s.err != nil:
		return s.err
	case status == jsonscan.TooDeep:
		return tooDeep(offset + int64(end))
	case status == jsonscan.Incomplete && end >= maxEventSize:
		if _, found := s.nextEvent(); !found {
			return tooLarge(offset)
		}
	case status == jsonscan.OK:
		text := s.peek(end + lookahead)
		if text[0] == '{' && startsDocument(text[:end]) && !jsonrepair.IsEvent(text[:end]) {
			s.stopAtSecondTrace(out, 0)
			return nil
		}
		if text[0] == '{' && s.standsAlone(text, end) {
			return s.accept(out, text[:end], end)
		}
		if next := jsonscan.Space(text, end); text[0] != '{' && (bytes.HasPrefix(text[next:], []byte(",")) || s.closesArray(text, next)) {
			out.damage.Add(event.NotAnEvent, offset, int64(end))
			s.pos += end
			s.separate(out, 1)
			return nil
		}
	}
	return s.recover(out, end, status)
}

// standsAlone reports whether what follows the valid object text[:end] shows
// that it is a whole event. A stray quote can end one early.
func (s *scanner) standsAlone(text []byte, end int) bool {
	next := end + len(separatorAt(text[end:]))
	if next == len(text) || text[next] == '{' {
		return true
	}
	if text[next] == ']' && jsonrepair.IsTail(text[next+1:]) {
		return true
	}
	if s.strayClosers(text[next:]) > 0 && jsonrepair.IsEvent(text[:end]) {
		return true
	}
	return s.closesArray(text, next) && (jsonrepair.IsEvent(text[:end]) || !hasEvent(text[next:]))
}

func (s *scanner) closesArray(text []byte, at int) bool {
	return jsonrepair.ClosesArray(text, at, s.bare)
}

// accept adds an event that took up size bytes of the window.
func (s *scanner) accept(out *block, object []byte, size int) error {
	if err := s.add(out, object, s.offset()); err != nil {
		return err
	}
	s.pos += size
	if s.keepText {
		out.addSeparator(separatorAt(s.peek(lookahead)))
	}
	s.separate(out, 1)
	return nil
}

// recover deals with text that is not simply an event. A strict scan of it
// stopped at end with status.
func (s *scanner) recover(out *block, end int, status jsonscan.Status) error {
	offset := s.offset()
	limit, more := s.nextEvent()
	s.countBraces(limit)
	s.countEvents(limit / damagedBytesPerEvent)
	text := s.peek(max(limit, end) + lookahead)
	whole := status == jsonscan.OK && text[0] == '{' && jsonrepair.IsEvent(text[:end])
	if whole && bytes.HasPrefix(text[jsonscan.Space(text, end):], []byte(",")) {
		return s.accept(out, text[:end], end) // the fault lies in what follows
	}
	// Text that is valid as far as it goes was cut, and must not be made whole.
	cut := status == jsonscan.Incomplete && !more
	if repaired, ok := jsonrepair.Event(text[:limit], s.bare); ok && (!cut || s.closesArray(text, jsonscan.Space(text, repaired.Size))) {
		addRepairs(&out.damage, repaired.Repairs, offset)
		return s.accept(out, repaired.JSON, repaired.Size)
	}
	if whole {
		return s.accept(out, text[:end], end)
	}
	if cut {
		s.discard()
		out.damage.Add(event.CutEvent, offset, s.offset()-offset)
		out.state = arrayCut
		return nil
	}
	s.resynchronise(out)
	return nil
}

// nextEvent returns how far from the present position the next event starts.
// If none does nearby, it returns how much text there is to repair it from.
func (s *scanner) nextEvent() (distance int, found bool) {
	for size := lookahead; ; size *= 4 {
		text := s.peek(min(size, maxEventSize))
		final := len(text) < size
		if at, found := jsonrepair.Extent(text, final); found || final {
			return at, found
		}
	}
}

// resynchronise drops text up to the next event or the end of the array.
func (s *scanner) resynchronise(out *block) {
	offset := s.offset()
	for size := lookahead; ; size = min(4*size, maxEventSize) {
		text := s.peek(size)
		final := len(text) < size
		if at, found := jsonrepair.FindEvent(text, 1, final); found {
			if start, found := jsonrepair.FindDocument(text, at); found {
				s.stopAtSecondTrace(out, start)
				return
			}
			s.countBraces(at)
			s.pos += at
			break
		}
		if final {
			at, found := jsonrepair.FindArrayEnd(text, s.bare)
			s.pos += at
			out.state = arrayCut
			if found || s.loose && bytes.HasSuffix(text, []byte("\n")) {
				out.state = arrayClosed
			}
			break
		}
		if size == maxEventSize {
			s.pos += size / 2
		}
	}
	out.damage.Add(event.UnreadableEvent, offset, s.offset()-offset)
}

// stopAtSecondTrace ends a cut trace to which another was appended, distance
// bytes ahead. Reading on would mix two traces, or count one's events twice.
func (s *scanner) stopAtSecondTrace(out *block, distance int) {
	if distance > 0 {
		out.damage.Add(event.CutEvent, s.offset(), int64(distance))
	}
	s.pos += distance
	out.damage.Merge(s.discardLeftovers())
	out.state = arrayCut
}

// findDocument returns where a trace starts, if the first event of text is in one.
func findDocument(text []byte) (start int, found bool) {
	if first, found := jsonrepair.FindEvent(text, 1, true); found {
		return jsonrepair.FindDocument(text, first)
	}
	return 0, false
}

func startsDocument(text []byte) bool {
	if !bytes.Contains(text, []byte(eventsKey)) {
		return false
	}
	start, found := findDocument(text)
	return found && start == 0
}

// separate moves to the next element, or past the end of the array. It counts
// a repair unless it meets the wanted number of commas on the way to an
// element, or none on the way to the end.
func (s *scanner) separate(out *block, wanted int) {
	offset := s.offset()
	commas, hasStrays := 0, false
	for {
		c, ok := s.next()
		switch {
		case s.err != nil:
			return
		case !ok && s.loose:
			out.state = arrayClosed
			return
		case !ok:
			out.state = arrayCut
			return
		case c == ',':
			s.pos, commas = s.pos+1, commas+1
			if commas > 1 {
				s.countEvents(1) // an empty one
			}
			continue
		case c == ']' || c == '}':
			text := s.peek(lookahead)
			if size := s.strayClosers(text); size > 0 {
				s.pos, hasStrays = s.pos+size, true
				continue
			}
			if c == ']' && s.endsEvents(text) {
				s.pos++
				out.state, wanted = arrayClosed, 0
			}
		}
		if hasStrays || commas > wanted || commas < wanted && !s.loose {
			out.damage.Add(jsonrepair.Punctuation, offset, 0)
		}
		return
	}
}

// strayClosers returns how many bytes at the start of text only seem to close
// the event array: brackets and braces before another event, or before the
// array's real end. What a second writer leaves behind differs in that it comes
// after the trace's last members, and starts anywhere in an event.
func (s *scanner) strayClosers(text []byte) int {
	rest := bytes.TrimLeft(text, "]}, \t\r\n")
	closers := text[:len(text)-len(rest)]
	last := bytes.LastIndexByte(closers, ']')
	switch {
	case !bytes.HasPrefix(closers, []byte("]")) && !bytes.HasPrefix(closers, []byte("}")):
		return 0
	case bytes.HasPrefix(rest, []byte("{")) && jsonrepair.StartsLikeEvent(rest) && jsonrepair.HasPhase(rest) && !startsDocument(rest):
		return len(closers)
	case last > 0 && s.closesArray(text, last):
		return last
	}
	return 0
}

// endsEvents reports whether the bracket that starts text closes the array. A
// bare array can be followed by anything that a second writer left.
func (s *scanner) endsEvents(text []byte) bool {
	return s.closesArray(text, 0) || s.bare && !jsonrepair.ContinuesEvent(text, 1) || !hasEvent(text)
}

// hasEvent reports whether an event starts in text, after its first byte.
func hasEvent(text []byte) bool {
	_, found := jsonrepair.FindEvent(text, 1, true)
	return found
}
