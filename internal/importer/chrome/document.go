package chrome

import (
	"bytes"
	"fmt"

	"github.com/kinetrace/kinetrace/internal/codec/jsonrepair"
	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/event"
)

const eventsKey = "traceEvents"

// A document is the text around the event array.
type document struct {
	*window
	bare    bool // the file is just the event array
	loose   bool // the file is just events, as in JSON Lines: no brackets, and commas optional
	members []event.Member
	damage  event.DamageList
	// head and tail are strict JSON: the file's own text, where that is sound,
	// up to the first event and from the array's closing bracket on.
	head, tail []byte
}

func notTrace(offset int64, why string) error {
	return fmt.Errorf("byte %d: %w: %s; %s", offset, event.ErrNotTrace, why, giveTheTrace)
}

// readHead reads up to the bracket that opens the event array. Only in a file
// that the user named does it look for a trace behind other text.
func (d *document) readHead(named bool) error {
	d.head = append(d.head, d.space()...)
	c, ok := d.next()
	switch {
	case !ok:
		return notTrace(d.offset(), "the file is empty")
	case c == '{' && startsWithEvent(d.peek(windowSize)):
		d.damage.Add(event.MissingArray, d.offset(), 0)
		d.head, d.bare, d.loose = append(d.head, "[\n  "...), true, true
		return nil
	case c == '{':
		d.head = append(d.head, '{')
		d.pos++
		return d.readLeadingMembers()
	case c == '[':
		return d.readBareHead()
	case named || c == 0:
		return d.skipToEvents()
	}
	return notTrace(d.offset(), "it is not JSON")
}

// startsWithEvent tells JSON Lines of events from a document, and from other
// JSON Lines, in which "ph" and "ts" may mean something else.
func startsWithEvent(text []byte) bool {
	if !jsonrepair.StartsLikeEvent(text) {
		return false
	}
	end, status := jsonscan.Value(text, 0)
	if status != jsonscan.OK || !jsonrepair.IsEvent(text[:end]) {
		return false
	}
	first := event.ParseValue(text[:end])
	return first.Get("ph").IsString() && first.Get("pid").Exists() && !first.Get(eventsKey).Exists()
}

// space returns the white space at the present position.
func (d *document) space() []byte {
	text := d.peek(lookahead)
	return text[:jsonscan.Space(text, 0)]
}

// readBareHead reads the start of a file that begins with a bracket.
func (d *document) readBareHead() error {
	text := d.peek(windowSize)
	switch start, found := findDocument(text); {
	case found && start == jsonscan.Space(text, 1):
		return fmt.Errorf("byte %d: %w: it is a list of whole traces; keep each in a file of its own, and pass the folder", d.offset(), event.ErrNotTrace)
	case found:
		return d.skipToEvents() // the bracket starts a log line, as in "[rank0]: ..."
	case !hasEvent(text) || !jsonrepair.HasPhase(text):
		return notTrace(d.offset(), "it is an array of something other than trace events")
	}
	d.bare = true
	d.openArray(1)
	return nil
}

// openArray consumes size bytes that end with the array's bracket.
func (d *document) openArray(size int) {
	d.head = append(d.head, d.rest()[:size]...)
	d.pos += size
	d.head = append(d.head, d.space()...)
}

// A scannedMember locates a top-level member that has been found sound.
type scannedMember struct {
	key, value jsonscan.Span
	isEvents   bool // the value is the event array, and only its bracket is covered
}

// scanMember scans a member with the comma before it, if one is due, and makes
// sure that another member or the closing brace comes next.
func scanMember(b []byte, wantComma bool, m *scannedMember) (int, jsonscan.Status) {
	i := jsonscan.Space(b, 0)
	if wantComma {
		if i == len(b) || b[i] != ',' {
			return jsonscan.Unexpected(b, i)
		}
		i = jsonscan.Space(b, i+1)
	}
	keyEnd, start, status := jsonscan.Key(b, i)
	if status != jsonscan.OK {
		return start, status
	}
	*m = scannedMember{key: jsonscan.Span{Start: i, End: keyEnd}, value: jsonscan.Span{Start: start, End: start + 1}}
	m.isEvents = m.name(b) == eventsKey && start < len(b) && b[start] == '['
	if m.isEvents {
		return start + 1, jsonscan.OK
	}
	m.value.End, status = jsonscan.Value(b, start)
	if status != jsonscan.OK {
		return m.value.End, status
	}
	next := jsonscan.Space(b, m.value.End)
	if next < len(b) && b[next] == ',' {
		next = jsonscan.Space(b, next+1)
	} else if next < len(b) && b[next] == '"' {
		return next, jsonscan.Invalid
	}
	if next == len(b) || b[next] != '"' && b[next] != '}' {
		return jsonscan.Unexpected(b, next)
	}
	return m.value.End, jsonscan.OK
}

func (m *scannedMember) name(b []byte) string { return jsonscan.Unquote(string(m.key.Of(b))) }

// readMembers copies sound members to out. It stops before the event array,
// which it returns, or before anything else that is not a sound member.
func (d *document) readMembers(out *[]byte, wantComma bool) (scannedMember, error) {
	for ; ; wantComma = true {
		var m scannedMember
		if out == &d.head {
			if err := d.refuseOtherJSON(); err != nil {
				return m, err
			}
		}
		end, status := d.scan(func(b []byte) (int, jsonscan.Status) { return scanMember(b, wantComma, &m) })
		switch {
		case status == jsonscan.TooDeep:
			return m, tooDeep(d.offset() + int64(end))
		case status != jsonscan.OK:
			return scannedMember{}, nil
		case m.isEvents:
			return m, nil
		case len(*out)+event.EntryOverhead*len(d.members) > maxMetadataSize:
			return m, event.LimitError(d.offset(), "the keys beside the events take more than %d MiB", maxMetadataSize>>20)
		}
		d.countEvents(1)
		text := d.rest()
		d.members = append(d.members, event.Member{Key: m.name(text), Value: event.ParseValue(m.value.Of(text))})
		*out = append(*out, text[:end]...)
		d.pos += end
	}
}

func (d *document) readLeadingMembers() error {
	m, err := d.readMembers(&d.head, false)
	if err != nil {
		return err
	}
	if m.isEvents {
		d.openArray(m.value.End)
		return nil
	}
	return d.salvageHead()
}

// readTail reads what follows the event array.
func (d *document) readTail(state arrayState) error {
	d.tail = append(d.tail, ']')
	if state == arrayCut {
		d.damage.Add(event.CutFile, d.offset(), 0)
	}
	if !d.bare {
		if _, err := d.readMembers(&d.tail, true); err != nil {
			return err
		}
		space := d.space()
		if text := d.peek(len(space) + 1); bytes.HasSuffix(text, []byte("}")) && !d.membersFollow(len(text)) {
			d.tail = append(d.tail, d.peek(len(space)+1)...)
			d.pos += len(space) + 1
		} else {
			if state != arrayCut {
				d.salvageTail()
			}
			d.tail = append(d.tail, "\n}"...)
		}
	}
	space := bytes.Clone(d.space())
	if _, more := d.next(); more {
		d.damage.Merge(d.discardLeftovers())
		return nil
	}
	d.tail = append(d.tail, space...)
	return nil
}

// membersFollow reports whether the brace before position at is a stray one:
// members of the document, up to the end of the file, come after it.
func (d *document) membersFollow(at int) bool {
	text := d.peek(windowSize)
	return len(text) < windowSize && jsonrepair.IsTail(text[at:])
}
