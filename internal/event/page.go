package event

// Analyses never see what is in this file. It is exported for an importer that
// fills pages itself, because Builder.Add is too slow for its format.

// A Row is the fixed part of an event.
type Row struct {
	Start, Duration int64
	Name, Lane      uint32 // ids from the Dictionary
	Shape           ShapeID
	Cells           uint32 // where the event's cells begin in the page
}

// A ShapeID is a shape's position in a list, with its Kind in the lowest bits, since every pass asks for that.
type ShapeID uint32

const kindBits = 5 // enough for all that fit in Kinds

func shapeID(position int, kind Kind) ShapeID { return ShapeID(position)<<kindBits | ShapeID(kind) }

func (id ShapeID) position() int { return int(id >> kindBits) }

// Kind returns that of the events of the shape.
func (id ShapeID) Kind() Kind { return Kind(id % (1 << kindBits)) }

// A Cell is a stored value: an integer, or the id of a value in the Dictionary.
// Its lowest two bits are flags, and the rest is the number or the id.
type Cell uint64

// The layout of a Cell.
const (
	cellInterned Cell = 1 << 0
	CellNegative Cell = 1 << 1
	CellShift         = 2
)

const rowSize, cellSize = 32, 8 // in bytes

// InternedCell returns the cell that stands for an id from the Dictionary.
func InternedCell(id uint32) Cell { return Cell(id)<<CellShift | cellInterned }

func (c Cell) value(in *entries) Value {
	magnitude := int64(c >> CellShift)
	switch {
	case c&cellInterned != 0:
		return Value{text: in.values.at(uint32(magnitude))}
	case c&CellNegative != 0:
		return Value{number: -magnitude, inline: true}
	}
	return Value{number: magnitude, inline: true}
}

// A Page is a run of events whose ids come from one Dictionary.
type Page struct {
	Rows  []Row
	Cells []Cell // for each field of each row's shape

	// Only a pass with ReadOptions.Text fills these: each event's strict JSON and
	// the separator that followed it.
	Text  []byte
	Spans []TextSpan
	// TextOffset is where Text lies in the stream if it is the stream's own bytes, in
	// need of no repair and followed by another event. Otherwise it is 0.
	TextOffset int64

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
func (p *Page) Event(at int) Event { return Event{p, &p.Rows[at], &noRest, at} }
