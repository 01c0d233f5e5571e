//go:build !purego

package chrome

import (
	"math"
	"math/rand/v2"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A run is what followMany needs beside the predictor.
type run struct {
	text      []byte
	at        int // the next byte
	first     int // where the event being read starts
	stop      int // an event is finished only if the next starts before this
	separator literal

	rows      []event.Row
	spans     []event.TextSpan // nil unless text is kept; with at least the room of rows
	shift     int              // from a position in text to one in a span
	cellsKept int              // how many of the predictor's cells belong to finished events
	cellLimit int
	omitted   int // arrows
}

// These let the assembler see the layouts and values of package event.
//
//nolint:unused // the assembly uses them
type (
	row      event.Row
	span     event.TextSpan
	shapeRef event.ShapeRef
)

//nolint:unused // the assembly uses them
const (
	cellShift     = event.CellShift
	eightDigits   = 100_000_000 << cellShift // what moves the digits of a cell up by eight
	graphEdgeBits = event.GraphEdgeBits
	maxMicros     = int64(event.MaxTime / 1000)
	maxDuration   = int64(event.MaxDuration)
	maxHashed     = 2 << 10 // bytes of a text
)

// followMany is the vector twin of follow, readHole, finish and readPredicted,
// as far as all goes as predicted. It walks on from an edge, and adds to r.rows
// each regular event whose lane and separator are as guessed. It returns the edge
// before a value that it cannot read, the last edge of an event that it cannot
// finish, or nil if no edge matches.
//
// It guesses a text by a hash of its bytes, which is right far more often than the names
// before it, but takes too long without vectors. It leaves that hash in p.context.
//
//go:noescape
func followMany(p *predictor, r *run, from *edge) (last *edge)

// matchMany is match at the scanner's position. Before the event whose end it returns,
// it may read others in full, as readPredicted would, and move the scanner past them.
func (s *scanner) matchMany(buf []byte, stop, shift int, out *block) int {
	if !s.vectorised || s.root.next == nil {
		return s.match(buf, s.pos, &out.Page)
	}
	p := s.predictor
	p.begin(&out.Page)
	r := run{
		text: buf, at: s.pos, first: s.pos, separator: s.separator,
		rows: out.Rows, shift: shift, cellsKept: len(out.Cells), cellLimit: cap(out.Cells) - p.cellRoom,
	}
	if s.separator.size > 0 {
		r.stop = min(stop, s.pos+maxEventSize)
	}
	if s.keepText {
		r.spans = list.Grow(out.Spans, 1+cap(out.Rows)-len(out.Rows))
	}
	e := followMany(p, &r, &p.root)
	for e != nil && e.role != roleEnd {
		if r.at = p.readHole(e, buf, r.at); r.at == 0 {
			break
		}
		e = followMany(p, &r, e)
	}
	s.pos, out.Rows, out.Cells = r.first, r.rows, out.Cells[:r.cellsKept]
	out.omitted += r.omitted
	if s.keepText {
		out.Spans = r.spans
	}
	if e == nil || r.at == 0 {
		return 0
	}
	p.finish(e.ending, &out.Page)
	return r.at
}

// vectorTables has what followMany looks up.
//
//nolint:unused // the assembly uses it
type vectorTables struct {
	forms [2 * 16]integerForm // by size less one, and then by sign
	// A window of 16 from the count on moves so many digits to the end of a vector.
	alignment [32]byte
	least     [17]uint64 // below which a number has a leading zero
	continues [256]bool
	afterKey  [16]byte // by its lower half, a byte that may follow a key
	// A window of 64 that starts so many bytes before the middle masks all but so many.
	prefixes [128]byte
	factors  [32]uint16 // of a hash
}

// An integerForm is the integers of one size and sign.
//
//nolint:unused // the assembly uses it
type integerForm struct {
	// Each byte, and the one that follows, is at most its span above the lowest.
	lowest, spans [16]byte
	alignment     [16]byte   // moves the digits to the end of a vector
	least         event.Cell // the one that lowest spells
	size          int
}

//nolint:unused // the assembly uses it
func formOf(size int, isNegative bool) integerForm {
	f := integerForm{size: size}
	// What follows is at most a comma, as white space is. Any other ending takes the slow way.
	copy(f.spans[:], strings.Repeat("\x09", size)+","+strings.Repeat("\xff", len(f.spans)))
	copy(f.lowest[:], strings.Repeat("0", size))
	for i := range f.alignment {
		f.alignment[i] = byte(i - len(f.alignment) + size)
	}
	first := 0
	if isNegative {
		f.lowest[0], f.spans[0], f.least, first = '-', 0, event.CellNegative, 1
	}
	if size > 1 {
		f.lowest[first], f.spans[first] = '1', 8
		f.least |= event.Cell(math.Pow10(size-first-1)) << event.CellShift
	}
	return f
}

//nolint:unused // the assembly uses it
var tables = func() (t vectorTables) {
	for i := range t.forms {
		t.forms[i] = formOf(1+i/2, i%2 == 1)
	}
	for i := range t.alignment {
		t.alignment[i] = byte(i - 16)
	}
	for digits, least := 2, uint64(10); digits < len(t.least); digits, least = digits+1, least*10 {
		t.least[digits] = least
	}
	for i := range len(t.prefixes) / 2 {
		t.prefixes[i] = 0xff
	}
	random := rand.NewPCG(1, 1)
	for i := range t.factors {
		t.factors[i] = uint16(random.Uint64() | 1)
	}
	t.continues, t.afterKey[' '%16], t.afterKey[':'%16] = continuesNumber, ' ', ':'
	return t
}()
