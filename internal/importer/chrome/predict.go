package chrome

import (
	"encoding/binary"
	"math"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A predictor reads events whose layout it has seen before.
//
// A trace has few layouts of event, usually under a hundred. They are kept as a
// trie whose edges are the literal bytes between values: keys, punctuation and
// white space. Reading an event is then comparing an edge, reading a value, and
// so on to the closing brace. A string or array is first compared with the one
// last met in the same context, that is, at the same edge and after the same
// names. So every byte is either validated, or equal to one that was. If no edge
// matches, the scanner validates the event in full and adds its layout (learn.go).
type predictor struct {
	names, values texts // first, so that their guesses are aligned
	dictionary    *event.Dictionary
	normaliser    *event.Normaliser
	root          edge // its next is the first edge of each layout
	cellRoom      int  // the most cells that an event of a known layout has
	trieSize      int
	forks         []*edge // those after which several edges can follow
	recentNames   uint32  // a hash of the last few names: the context of the next
	knownLanes    map[laneCells]uint32

	// The event being read.
	reach   int             // in its text, beyond which no value is searched for its end
	columns [roleEnd]uint64 // by role: nanoseconds, or a cell
	cells   []event.Cell    // the page's, and then its own
	context uint64          // of the next guess: a hash of its name and the texts since
	ending  *ending

	lanes [1 << laneBits]laneGuess
}

// An edge is a stretch of literal text, and what to do after it.
type edge struct {
	literal
	role    role
	salt    uint32 // sets its guesses apart from other edges', within a line of the cache
	hits    uint32 // how often it has matched of late
	next    *edge  // the first edge that can follow
	sibling *edge  // the edge to try if this one does not match
	ending  *ending
	guesses guesses
	last    number
}

// A literal is a short text in a form that can be compared without a call.
type literal struct {
	// words is padded with 0x01, which JSON never has, so a vector compare that matches gives exactly bits.
	masks, words [edgeSize / 8]uint64
	size         int
	bits         uint32 // one for each byte of the text
}

func literalOf(text []byte) literal {
	l := literal{size: len(text), bits: 1<<len(text) - 1}
	for i := range edgeSize {
		c, mask := byte(1), byte(0)
		if i < len(text) {
			c, mask = text[i], 0xff
		}
		l.words[i/8] |= uint64(c) << (i % 8 * 8)
		l.masks[i/8] |= uint64(mask) << (i % 8 * 8)
	}
	return l
}

// edgeSize is the most text in an edge; more takes a chain of them.
const edgeSize = 32

type role uint8

const (
	roleNone role = iota // more literal text follows
	roleCell
	roleOmitted // it is checked like a cell, but not kept
	rolePid
	roleTid
	roleStart
	roleDuration
	roleName
	roleEnd // the text closes the event
)

// A number is the digits last met at an edge, as a masked word. Pids, streams
// and the leading digits of times rarely change.
type number struct {
	word, mask uint64
	digits     int
	value      uint64
	more       int // digits in the next word
}

// An ending is what is known once an event has matched to its end.
type ending struct {
	shape       event.ShapeRef
	layout      layout
	arrowIDEnd  int           // see layout.arrowIDEnd
	untimed     event.ShapeID // 1 + the shape that such an event has without a time, once that is needed
	isIrregular bool
}

type laneCells struct{ pid, tid event.Cell }

type laneGuess struct {
	laneCells
	lane uint32
}

const (
	laneBits      = 11
	maxKnownLanes = 1 << 17
)

const (
	noTime     = math.MinInt64
	notANumber = noTime + 1 // a "dur" that is null, or text
	nameShift  = 11         // so that three names make a context

	spread, longSpread = 0x9e3779b1, 0x9e3779b97f4a7c15 // multipliers that mix bits well
)

// Predictors and windows are reused, since they outweigh the events of a small
// file, and a job can have thousands of files.
var (
	sparePredictors = sync.Pool{New: func() any { return new(predictor) }}
	spareRooms      = sync.Pool{New: func() any { return new([windowSize + windowPadding]byte) }}
)

func newPredictor(d *event.Dictionary) *predictor {
	p := sparePredictors.Get().(*predictor)
	p.dictionary, p.normaliser, p.knownLanes = d, event.NewNormaliser(d), map[laneCells]uint32{}
	p.names.forget()
	p.values.forget()
	none := d.Lane(event.Lane{})
	for i := range p.lanes {
		p.lanes[i].lane = none
	}
	return p
}

// match reads the event at buf[at:] onto the end of out, if its layout is
// known, and returns the position after it. Otherwise it returns 0 and leaves
// out as it was. The text in buf must be followed by windowPadding.
func (p *predictor) match(buf []byte, at int, out *event.Page) int {
	p.begin(out)
	for e := &p.root; ; {
		e, at = p.follow(e, buf, at)
		switch {
		case e == nil:
			return 0
		case e.role == roleEnd:
			p.finish(e.ending, out)
			return at
		case e.role == roleName:
			p.context = uint64(p.recentNames)
		}
		if at = p.readHole(e, buf, at); at == 0 {
			return 0
		}
	}
}

func (p *predictor) begin(out *event.Page) {
	if cap(out.Cells)-len(out.Cells) < p.cellRoom {
		out.Cells = list.Grow(out.Cells, p.cellRoom)
	}
	clear(p.columns[:])
	p.cells, p.columns[roleStart], p.context = out.Cells, -noTime, 0
}

// readHole reads the value after an edge, whatever it is, and returns the
// position after it, or 0.
func (p *predictor) readHole(e *edge, buf []byte, at int) (end int) {
	if at >= p.reach {
		return 0
	}
	buf = buf[:p.reach+windowPadding]
	var c event.Cell
	switch e.role {
	case roleStart, roleDuration:
		var ns int64
		ns, end = readOddTime(buf, at, e.role)
		p.columns[e.role] = uint64(ns)
	case roleName:
		guess := p.names.guess(p.context, e)
		if c, end = p.names.match(*guess, buf, at); end == 0 {
			c, end = p.readName(buf, at, guess)
		}
		p.columns[roleName] = uint64(c >> event.CellShift)
		p.recentNames = p.recentNames<<nameShift ^ uint32(*guess)
		p.context = uint64(p.recentNames)
	default:
		guess := p.values.guess(p.context, e)
		if c, end = p.values.match(*guess, buf, at); end == 0 {
			c, end = p.readValue(buf, at, guess)
		}
		p.put(e.role, c)
		p.context = p.context*spread + uint64(*guess)
	}
	return end
}

// follow walks on from an edge for as long as the values are plain numbers. It
// returns the edge before any other value, or the last edge, with the position
// after that edge; or nil if no edge matches. This loop reads most of a trace,
// and it calls nothing so that its variables stay in registers. It advances by
// the length that a number had last time, and only checks that, so that the
// processor need not wait for the digits before it goes on.
func (p *predictor) follow(e *edge, buf []byte, at int) (*edge, int) {
	for {
		text := textAt(buf, at)
		for e = e.next; ; e = e.sibling {
			if e == nil {
				return nil, 0
			}
			if !e.differs(text) {
				break
			}
		}
		at += e.size
		e.hits++
		if e.role == roleNone {
			continue
		}
		if e.role >= roleName {
			return e, at
		}

		text = textAt(buf, at)
		word, last := binary.LittleEndian.Uint64(text[:]), &e.last
		if word&last.mask != last.word {
			count := jsonscan.CountDigits(word)
			if count == 0 || byte(word) == '0' && count > 1 {
				return e, at
			}
			if count != last.digits {
				last.digits, last.mask = count, digitMasks[count&15]
			}
			last.word, last.value = word&last.mask, jsonscan.DigitsValue(word, last.digits)
		}
		value, digits := last.value, last.digits
		if digits == 8 {
			word := binary.LittleEndian.Uint64(text[8:])
			if count := jsonscan.CountDigits(word); count != last.more {
				last.more = count
			}
			if more := last.more; more > 0 {
				value, digits = value*powersOfTen[more&15]+jsonscan.DigitsValue(word, more), 8+more
			}
		}

		if e.role < roleStart {
			if continuesNumber[text[digits&31]] {
				return e, at
			}
			p.put(e.role, event.Cell(value<<event.CellShift))
			at += digits
			continue
		}
		if value >= event.MaxTime/1000 {
			return e, at
		}
		value *= 1000
		if text[digits&31] == '.' {
			fraction := binary.LittleEndian.Uint64(textAt(buf, at+digits+1)[:])
			switch jsonscan.CountDigits(fraction) {
			case 3:
				value, digits = value+fraction&15*100+fraction>>8&15*10+fraction>>16&15, digits+4
			case 2:
				value, digits = value+fraction&15*100+fraction>>8&15*10, digits+3
			case 1:
				value, digits = value+fraction&15*100, digits+2
			default:
				return e, at
			}
		}
		if continuesNumber[text[digits&31]] {
			return e, at
		}
		p.columns[e.role%roleEnd] = value
		at += digits
	}
}

func (l *literal) differs(text *[edgeSize]byte) bool {
	le := binary.LittleEndian
	return (le.Uint64(text[:])^l.words[0])&l.masks[0]|(le.Uint64(text[8:])^l.words[1])&l.masks[1]|
		(le.Uint64(text[16:])^l.words[2])&l.masks[2]|(le.Uint64(text[24:])^l.words[3])&l.masks[3] != 0
}

func (p *predictor) put(r role, c event.Cell) {
	if r != roleCell {
		p.columns[r%roleEnd] = uint64(c)
		return
	}
	p.cells = p.cells[:len(p.cells)+1] // begin has made room
	p.cells[len(p.cells)-1] = c
}

func (p *predictor) finish(end *ending, out *event.Page) {
	cells := laneCells{event.Cell(p.columns[rolePid]), event.Cell(p.columns[roleTid])}
	lane := &p.lanes[uint32(cells.pid*31+cells.tid)*spread>>(32-laneBits)]
	if lane.laneCells != cells {
		*lane = laneGuess{cells, p.laneOf(cells)}
	}
	out.Rows = list.Append(out.Rows, event.Row{})
	r := &out.Rows[len(out.Rows)-1]
	r.Start, r.Duration, r.Name = int64(p.columns[roleStart]), int64(p.columns[roleDuration]), uint32(p.columns[roleName])
	r.Lane, r.Shape, r.Cells = lane.lane, end.shape.ID, uint32(len(out.Cells))
	out.Cells, p.ending = out.Cells[:len(p.cells)], end
}

// laneOf asks the dictionary, which other cores share, only about a new lane.
func (p *predictor) laneOf(cells laneCells) uint32 {
	lane, known := p.knownLanes[cells]
	if !known {
		if len(p.knownLanes) == maxKnownLanes {
			clear(p.knownLanes)
		}
		d := p.dictionary
		lane = d.Lane(event.Lane{Pid: idOf(d.CellValue(cells.pid)), Tid: idOf(d.CellValue(cells.tid))})
		p.knownLanes[cells] = lane
	}
	return lane
}

var (
	powersOfTen = [16]uint64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}
	// digitMasks cover so many digits and, within the word, the byte after them.
	digitMasks = [16]uint64{0, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1, 1<<64 - 1}
	// continuesNumber marks the bytes that would make a number longer.
	continuesNumber = func() (set [256]bool) {
		for _, c := range []byte("0123456789.eE") {
			set[c] = true
		}
		return set
	}()
)
