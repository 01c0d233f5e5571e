package event

import (
	"encoding/binary"
	"math/bits"

	"github.com/kinetrace/kinetrace/internal/base/list"
)

// Analyses never see what is in this file. It is exported for an importer that
// fills pages itself, because Builder.Add is too slow for its format.

// A Row is the fixed part of an event. It holds no pointers, so the collector
// never scans the bulk of a trace.
type Row struct {
	Start, Duration   int64
	Name, Lane, Shape uint32 // ids from the Dictionary
	Cells             uint32 // where the event's cells begin in the page
}

// A Cell is a stored value: an integer, or the id of a value in the Dictionary.
// In a page it takes one to eight bytes. Its lowest three bits say how many
// follow the first, then come two flags, and the rest is the number or the id.
type Cell uint64

// The layout of a Cell.
const (
	cellInterned Cell = 1 << 3
	CellNegative Cell = 1 << 4
	CellShift         = 5
	CellPadding       = 8 // a cell is read and written as a whole word
)

// Sized records in a cell how many bytes it needs.
func (c Cell) Sized() Cell { return c | Cell(bits.Len64(uint64(c)|1)-1)>>3 }

// InternedCell returns the cell that stands for an id from the Dictionary.
func InternedCell(id uint32) Cell { return (Cell(id)<<CellShift | cellInterned).Sized() }

func (c Cell) appendTo(cells []byte) []byte {
	return binary.LittleEndian.AppendUint64(cells, uint64(c))[:len(cells)+1+int(c&7)]
}

func (c Cell) value(in *entries) Value {
	magnitude := int64(c >> CellShift)
	switch {
	case c&cellInterned != 0:
		return Value{text: in.values[magnitude]}
	case c&CellNegative != 0:
		return Value{number: -magnitude, inline: true}
	}
	return Value{number: magnitude, inline: true}
}

// A Page is a run of events whose ids come from one Dictionary.
type Page struct {
	Rows  []Row
	Cells []byte // with CellPadding bytes of capacity to spare

	// Only a pass with ReadOptions.Text fills these: each event's strict JSON and
	// the separator that followed it.
	Text  []byte
	Spans []TextSpan
	// TextOffset is where Text lies in the stream if it is the stream's own bytes, in
	// need of no repair and followed by another event. Otherwise it is 0.
	TextOffset int64

	// Scattered is set if the events' cells do not lie in the order of their rows.
	Scattered bool

	dictionary *Dictionary
	entries    entries
	sealedSize int64 // the dictionary's, no later than entries was taken
}

// A TextSpan locates an event in Page.Text.
type TextSpan struct{ Start, End, SeparatorEnd int }

// Reset empties the page, and keeps its memory.
func (p *Page) Reset() {
	*p = Page{Rows: p.Rows[:0], Cells: p.Cells[:0], Text: p.Text[:0], Spans: p.Spans[:0]}
}

// Seal makes the events added so far readable, with all that d holds by now.
func (p *Page) Seal(d *Dictionary) {
	// A snapshot takes the lock that all cores share.
	if size := d.Size(); p.dictionary != d || p.sealedSize != size {
		p.dictionary, p.entries, p.sealedSize = d, d.snapshot(), size
	}
}

// Dictionary returns the one that the page was sealed with.
func (p *Page) Dictionary() *Dictionary { return p.dictionary }

// Event returns an event of a sealed page.
func (p *Page) Event(at int) Event { return Event{p, &p.Rows[at], at} }

func (p *Page) cellSize(at uint32) uint32 { return 1 + uint32(p.Cells[at]&7) }

func (p *Page) valueAt(at uint32) Value {
	word := binary.LittleEndian.Uint64(p.Cells[at : at+CellPadding])
	unused := 56 - 8*(word&7)
	return Cell(word << unused >> unused).value(&p.entries)
}

func (p *Page) appendCells(cells []byte) {
	p.Cells = append(list.Grow(p.Cells, len(cells)+CellPadding), cells...)
}

// cellsOf returns cells among which are all those of some rows.
func (p *Page) cellsOf(first, end int) []byte {
	switch {
	case p.Scattered:
		return p.Cells
	case end < len(p.Rows):
		return p.Cells[p.Rows[first].Cells:p.Rows[end].Cells]
	}
	return p.Cells[p.Rows[first].Cells:]
}

// addEvents copies events from a page with the same dictionary.
func (p *Page) addEvents(from *Page, first, end int) {
	if from.Scattered {
		for at := first; at < end; at++ {
			p.addEvent(from.Event(at))
		}
		return
	}
	shift := uint32(len(p.Cells)) - from.Rows[first].Cells
	p.appendCells(from.cellsOf(first, end))
	p.Rows = append(p.Rows, from.Rows[first:end]...)
	added := p.Rows[len(p.Rows)-(end-first):]
	for i := range added {
		added[i].Cells += shift
	}
}

func (p *Page) addEvent(e Event) {
	r := *e.row
	end := r.Cells
	for range e.shape().fields {
		end += e.page.cellSize(end)
	}
	cells := e.page.Cells[r.Cells:end]
	r.Cells = uint32(len(p.Cells))
	p.Rows = append(p.Rows, r)
	p.appendCells(cells)
}
