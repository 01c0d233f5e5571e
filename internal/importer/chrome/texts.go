package chrome

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/event"
)

// texts recognises the strings, arrays and other values that a scanner has met
// before. Equal bytes need no validating, decoding or interning. It holds no
// pointers, however many texts there are.
type texts struct {
	guesses [1 << guessBits]textID // the value last met in each context
	// For each text, the arena has its cell, its size, and its bytes as the file
	// spells them. At least windowPadding bytes of capacity are spare.
	arena []byte
	// slots is an open-addressed table, at most half full, of hashes above textIDs.
	slots   []uint64
	count   int
	scratch []byte
	_       [48]byte // to a whole line of the cache
}

// A textID is a position in texts.arena. No text has the position 0.
type textID uint32

const (
	guessBits    = 14
	textSizeAt   = 8
	textBytesAt  = 12
	maxTextCache = 8 << 20
	maxTexts     = 1 << 14 // so that the slots stay in the processor's cache
)

var textSeed = maphash.MakeSeed()

func (t *texts) forget() {
	if t.count > 0 {
		clear(t.guesses[:])
		clear(t.slots)
	} else {
		t.arena, t.slots = make([]byte, textBytesAt, 4<<10), make([]uint64, 256)
		binary.LittleEndian.PutUint32(t.arena[textSizeAt:], math.MaxInt32) // no text has that size, so an empty guess never matches
	}
	t.arena, t.count = t.arena[:textBytesAt], 0
}

func (t *texts) guess(context uint64, e *edge) *textID {
	return &t.guesses[(uint32(context*longSpread>>(64-guessBits))^e.salt)%(1<<guessBits)]
}

func (t *texts) cell(id textID) event.Cell {
	return event.Cell(binary.LittleEndian.Uint64(t.arena[id:]))
}

func (t *texts) raw(id textID) []byte {
	return t.arena[id+textBytesAt:][:binary.LittleEndian.Uint32(t.arena[id+textSizeAt:])]
}

// match returns the cell and the end of a text if it is the value at buf[at:].
// Position 0 means failure, here and below.
func (t *texts) match(id textID, buf []byte, at int) (c event.Cell, end int) {
	if id == 0 {
		return 0, 0
	}
	raw := t.raw(id)
	end = at + len(raw)
	if end >= len(buf) || string(buf[at:end]) != string(raw) || continuesNumber[buf[end]] {
		return 0, 0
	}
	return t.cell(id), end
}

func (t *texts) find(raw []byte) (id textID, hash uint32) {
	hash = uint32(maphash.Bytes(textSeed, raw))
	for at := hash; ; at++ {
		slot := t.slots[at&uint32(len(t.slots)-1)]
		if slot == 0 || uint32(slot>>32) == hash && string(t.raw(textID(slot))) == string(raw) {
			return textID(slot), hash
		}
	}
}

func (t *texts) remember(raw []byte, hash, interned uint32) textID {
	if t.count == maxTexts || t.count > 0 && len(t.arena)+len(raw) > maxTextCache {
		t.forget()
	}
	if t.count++; 2*t.count > len(t.slots) {
		old := t.slots
		t.slots = make([]uint64, 4*len(old))
		for _, slot := range old {
			t.place(slot)
		}
	}
	id := textID(len(t.arena))
	t.arena = list.Grow(t.arena, textBytesAt+len(raw)+windowPadding)
	t.arena = binary.LittleEndian.AppendUint64(t.arena, uint64(event.InternedCell(interned)))
	t.arena = append(binary.LittleEndian.AppendUint32(t.arena, uint32(len(raw))), raw...)
	t.place(uint64(hash)<<32 | uint64(id))
	return id
}

func (t *texts) place(slot uint64) {
	for at := slot >> 32; slot != 0; at++ {
		if free := &t.slots[at&uint64(len(t.slots)-1)]; *free == 0 {
			*free = slot
			return
		}
	}
}

func valueSpan(buf []byte, at int) (jsonscan.Span, bool) {
	at = jsonscan.Space(buf, at)
	end, status := jsonscan.Value(buf, at)
	return jsonscan.Span{Start: at, End: end}, status == jsonscan.OK
}

// lookUp finds the extent of the value at buf[at:] and, if it was met before, its id.
func (t *texts) lookUp(buf []byte, at int) (found textID, span jsonscan.Span, hash uint32) {
	var quoted jsonscan.Span
	if buf[at] == '"' {
		// Only valid strings are known, so a hit needs no validation.
		quoted = jsonscan.Span{Start: at, End: at + 2 + bytes.IndexByte(buf[at+1:], '"')}
		if found, hash = t.find(quoted.Of(buf)); found != 0 {
			return found, quoted, hash
		}
	}
	span, ok := valueSpan(buf, at)
	if !ok {
		return 0, jsonscan.Span{}, 0
	}
	if span != quoted {
		found, hash = t.find(span.Of(buf))
	}
	return found, span, hash
}

func (p *predictor) readName(buf []byte, at int, guess *textID) (name event.Cell, end int) {
	found, span, hash := p.names.lookUp(buf, at)
	if span.End == 0 {
		return 0, 0
	}
	if found == 0 {
		raw := span.Of(buf)
		found = p.names.remember(raw, hash, p.dictionary.NameOfBytes(nameOf(raw)))
	}
	*guess = found
	return p.names.cell(found), span.End
}

// nameOf decodes a name. One that is no string stands for itself.
func nameOf(json []byte) []byte {
	switch {
	case json[0] != '"':
		return json
	case bytes.IndexByte(json, '\\') < 0:
		return json[1 : len(json)-1]
	}
	return []byte(jsonscan.Unquote(string(json)))
}

func (p *predictor) readValue(buf []byte, at int, guess *textID) (c event.Cell, end int) {
	if at = jsonscan.Space(buf, at); at >= p.reach {
		return 0, 0
	}
	c, end = readInteger(buf, at)
	if end > 0 {
		return c, end
	}
	t := &p.values
	found, span, hash := t.lookUp(buf, at)
	if span.End == 0 {
		return 0, 0
	}
	if found == 0 {
		raw := span.Of(buf)
		compact := raw
		if raw[0] == '[' || raw[0] == '{' {
			t.scratch = jsonscan.AppendCompact(t.scratch[:0], raw)
			compact = t.scratch
		}
		found = t.remember(raw, hash, p.dictionary.ValueOfBytes(compact))
	}
	*guess = found
	return t.cell(found), span.End
}

// readInteger reads one that fits in a cell, or else returns position 0.
func readInteger(buf []byte, at int) (c event.Cell, end int) {
	if buf[at] == '-' {
		c, at = event.CellNegative, at+1
	}
	value, digits := jsonscan.Digits(binary.LittleEndian.Uint64(buf[at:]))
	if digits == 8 {
		low, more := jsonscan.Digits(binary.LittleEndian.Uint64(buf[at+8:]))
		value, digits = value*powersOfTen[more]+low, 8+more
	}
	if digits == 0 || buf[at] == '0' && (digits > 1 || c != 0) || continuesNumber[buf[at+digits]] {
		return 0, 0
	}
	return c | event.Cell(value)<<event.CellShift, at + digits
}

// readOddTime reads microseconds in any spelling. A value that is no time
// gives noTime or notANumber.
func readOddTime(buf []byte, at int, r role) (ns int64, end int) {
	span, ok := valueSpan(buf, at)
	if !ok {
		return 0, 0
	}
	if ns, ok := event.ParseValue(span.Of(buf)).Nanos(); ok {
		return ns, span.End
	}
	if first := buf[span.Start]; r == roleDuration && first != '-' && !jsonscan.IsDigit(first) {
		return notANumber, span.End
	}
	return noTime, span.End
}
