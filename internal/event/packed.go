package event

import (
	"encoding/binary"
	"math/bits"
)

// Neighbouring events have most of their bits in common: the lane, the upper halves of
// their times, many args whole, and all but the lowest bits of an id. A Trace stores those
// once for each page. That takes under half the memory, and any arg is still one load away.

// A packedPage is a page of a Trace. Its Rows are those that its events share, and its
// shapes are its own. Only amended events have Cells.
type packedPage struct {
	Page
	rests []rest // by event
}

// A rest is what an event adds to its row.
type rest struct {
	start, duration, name uint32
	row                   uint16
	rank                  uint16 // among the page's events of its shape
}

// noRest is that of each event in an importer's page.
var noRest rest

func (p *packedPage) event(at int) Event {
	r := &p.rests[at]
	return Event{&p.Page, &p.Rows[r.row], r, at}
}

func (p *packedPage) bytes() int {
	const restSize, shapeSize, columnSize = 16, 64, 24
	size := restSize*len(p.rests) + rowSize*len(p.Rows)
	for _, s := range p.entries.shapes {
		size += shapeSize + columnSize*len(s.columns) + len(s.words)
	}
	return size
}

// A storedShape is a shape, with where the cells of its events are. Without
// columns, they are in the page's Cells.
type storedShape struct {
	*shape
	columns []column // by field
	// words has the bits of the cells that vary. Those of some neighbouring fields make a
	// word, which is cut to the bytes that it needs and followed by that of the next event.
	words []byte
}

// A column says how to get one field's cells.
type column struct {
	mask, shared Cell   // the bits that vary, and the others
	offset       uint32 // of the first event's word
	stride       uint8
	rotation     int8 // from the word to the cell
}

const wordSize = 8

func (s *storedShape) cell(rank uint16, field int) Cell {
	c := &s.columns[field]
	at := int(c.offset) + int(rank)*int(c.stride)
	return Cell(bits.RotateLeft64(binary.LittleEndian.Uint64(s.words[at:at+wordSize]), int(c.rotation)))&c.mask | c.shared
}
