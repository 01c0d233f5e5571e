//go:build !purego

package chrome

import (
	"bytes"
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

// guesses are what followMany met last at an edge.
//
//nolint:unused // the assembly uses it
type guesses struct {
	form     *integerForm // always in tables, so storing it needs no write barrier
	toKeyEnd uint32       // how far behind a text the next key ended

	// A pid or tid, with the byte that followed it.
	idBits uint32 // one for each of those bytes
	idText [16]byte
	idSize int
	id     event.Cell
}

func firstGuesses() guesses { return guesses{form: &tables.forms[0], idBits: math.MaxUint32} }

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
type vectorTables struct {
	forms [2 * 16]integerForm // by size less one, and then by sign
	// A window of 64 that starts so many bytes before the middle masks all but so many.
	prefixes  [128]byte
	factors   [32]uint16 // of a hash
	continues [256]bool
	afterKey  [16]byte // by its lower half, a byte that may follow a key
	unread    [4]int64 // the columns from rolePid on, before an event is read

	// By the count of digits before the point, there are so many sound times from the least on.
	least, counts [33]uint64
	// A window of 16 from that count on moves so many digits to the end of a vector.
	alignment [48]byte
	decimals  [33]uint32 // by their count with the point: the mask of their values, or 0

	spread, maxDuration uint64
}

// An integerForm is the integers of one size and sign.
type integerForm struct {
	// Each byte, and the one that follows, less the lowest and plus the slack, is below 128.
	lowest, slack [16]byte
	alignment     [16]byte   // moves the digits to the end of a vector
	least         event.Cell // the one that lowest spells
	size          int
}

func formOf(size int, isNegative bool) integerForm {
	f := integerForm{size: size}
	// What follows is at most a comma, as white space is. Any other ending takes the slow way.
	copy(f.slack[:], append(bytes.Repeat([]byte{127 - 9}, size), 127-','))
	copy(f.lowest[:], strings.Repeat("0", size))
	for i := range f.alignment {
		f.alignment[i] = byte(i - len(f.alignment) + size)
	}
	first := 0
	if isNegative {
		f.lowest[0], f.slack[0], f.least, first = '-', 127, event.CellNegative, 1
	}
	if size > 1 {
		f.lowest[first], f.slack[first] = '1', 127-8
		f.least |= event.Cell(math.Pow10(size-first-1)) << event.CellShift
	}
	return f
}

var tables = func() (t vectorTables) {
	for i := range t.forms {
		t.forms[i] = formOf(1+i/2, i%2 == 1)
	}
	for i := range t.alignment {
		t.alignment[i] = byte(i - 16)
	}
	for digits, least, end := 1, uint64(0), uint64(10); digits <= 16; digits, least, end = digits+1, end, end*10 {
		t.least[digits], t.counts[digits] = least, min(end, event.MaxTime/1000)-least
	}
	copy(t.decimals[2:], []uint32{0x0f, 0x0f0f, 0x0f0f0f})
	for i := range len(t.prefixes) / 2 {
		t.prefixes[i] = 0xff
	}
	random := rand.NewPCG(1, 1)
	for i := range t.factors {
		t.factors[i] = uint16(random.Uint64() | 1)
	}
	t.continues, t.unread[roleStart-rolePid] = continuesNumber, noTime
	t.afterKey[' '%16], t.afterKey[':'%16] = ' ', ':'
	t.spread, t.maxDuration = longSpread, event.MaxDuration
	return t
}()
