package deflate

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/kinetrace/kinetrace/internal/base/list"
)

// A matcher finds repeats as a trace has them. A usual one hashes every position.
// But a trace is segments from comma to comma, each a key and a value, and a match
// breaks off only inside a value. So this one hashes just the segments, and where
// a match has ended, it tries the few distances that are likely to hold at the next comma.
type matcher struct {
	vectorised bool // the assembly may run
	tables
	commas []uint32
	links  []link
	tokens tokens
	recent [2]uint32 // the last distances
	cursor
}

// A cursor is how far a block has been parsed.
type cursor struct {
	at    int // no match starts earlier
	coded int // where the literals before the next match start
	next  int // of the commas
	to    int // the block's end
}

// tables give the last position that had each hash.
type tables struct{ segments, keys, novel [1 << hashBits]int32 }

// A link is how far back a segment was last seen whole, and with any value. A
// distance that is not known is 1, which is always allowed.
type link struct{ segment, key uint16 }

const (
	hashBits = 12
	spread   = 0x1e3779b97f4a7c15 // a multiplier that mixes bits well

	blockSize   = 256 << 10
	textPadding = 2 * window // zeros after a text, so that loads need not stop at its end
	window      = 128        // bytes compared for each distance tried
	keyReach    = 32         // how far after a comma its colon is looked for
	maxGap      = 16         // the most bytes before a comma that are not searched by themselves
	firstComma  = 2 * maxGap // earlier ones are ignored, so that no match starts before the text
	minUseful   = 4          // the shortest match that costs less than its literals
)

func (m *matcher) reset() {
	for i := range m.segments {
		m.segments[i] = -2 * historySize
	}
	m.keys, m.novel, m.recent = m.segments, m.segments, [2]uint32{1, 1}
}

func load(text []byte, at int) uint64 { return binary.LittleEndian.Uint64(text[at : at+8]) }

// survey finds and links the segments of text[from:to]. The first comma stands for all
// that is before them, and the last few for the end.
func (m *matcher) survey(text []byte, from, to int) {
	from = min(max(from, firstComma), to)
	m.commas = append(list.Grow(m.commas[:0], to-from+window), 0)
	if m.vectorised {
		m.commas = m.commas[:1+findCommasVector(text, from, to, m.commas[1:])]
	} else {
		m.commas = findCommas(text, from, to, m.commas)
	}
	m.commas = append(m.commas, uint32(to))
	m.links = list.Grow(m.links[:0], len(m.commas))[:len(m.commas)]
	m.links[0], m.links[len(m.links)-1] = link{1, 1}, link{1, 1}
	if m.vectorised {
		linkSegmentsVector(&m.tables, text, m.commas[1:], m.links[1:])
	} else {
		linkSegments(&m.tables, text, m.commas[1:], m.links[1:])
	}
	for range lookAhead {
		m.commas = append(m.commas, uint32(to))
	}
}

func findCommas(text []byte, from, to int, commas []uint32) []uint32 {
	for {
		gap := bytes.IndexByte(text[from:to], ',')
		if gap < 0 {
			return commas
		}
		commas, from = append(commas, uint32(from+gap)), from+gap+1
	}
}

func linkSegments(t *tables, text []byte, commas []uint32, links []link) {
	for i, next := range commas[1:] {
		start, end := int(commas[i]), int(next)
		colon := int(min(uint(bytes.IndexByte(text[start:start+keyReach], ':')), keyReach))
		whole := load(text, start) + bits.RotateLeft64(load(text, (start+end)/2-4), 21) + bits.RotateLeft64(load(text, end-8), 42) + uint64(end-start)
		links[i] = link{visit(&t.segments, whole, start), visit(&t.keys, load(text, start+colon-8)+uint64(colon), start)}
	}
}

// visit notes that a word is at a position, and returns how far back it last was.
func visit(table *[1 << hashBits]int32, word uint64, at int) uint16 {
	last := &table[word*spread>>(64-hashBits)]
	distance := int32(at) - *last
	*last = int32(at)
	if uint32(distance-1) >= historySize {
		return 1
	}
	return uint16(distance)
}

// parse finds the matches in text[from:to], which is followed by textPadding at least.
func (m *matcher) parse(text []byte, from, to int) *tokens {
	m.survey(text, from, to)
	m.tokens.reset(to - from)
	for m.cursor = (cursor{at: max(from, 1), coded: from, to: to}); m.at < to; {
		if comma := m.seekComma(); comma-m.at > maxGap {
			if start, end, distance := m.matchWithin(text, m.at, comma, int(m.links[m.next-1].segment)); end != 0 {
				m.take(text, start, end, distance)
				continue
			}
		}
		if m.vectorised {
			matchAtCommasVector(m, text)
		} else {
			m.matchAtCommas(text)
		}
	}
	m.tokens.addLiterals(text, m.coded, to)
	return &m.tokens
}

// seekComma returns the first comma that is not behind the cursor.
func (m *matcher) seekComma() int {
	for m.next += countBelow((*[lookAhead]uint32)(m.commas[m.next:]), uint32(m.at)); int(m.commas[m.next]) < m.at; {
		m.next++
	}
	return int(m.commas[m.next])
}

// matchAtCommas takes the best match at the next comma, and goes on while that ends near another.
func (m *matcher) matchAtCommas(text []byte) {
	for comma := int(m.commas[m.next]); ; {
		from, last, next := max(m.at, comma-maxGap), m.links[m.next-1], m.links[m.next]
		best := choose(text, from, comma-from, &candidates{uint32(last.segment), uint32(next.segment), uint32(next.key), m.recent[0], m.recent[1]})
		start, end, distance := from+best.start(), from+best.end(), best.distance()
		if best.end() == window {
			end = extend(text, end, min(start+maxMatch, m.to), distance)
		}
		if m.take(text, start, end, distance); m.at >= m.to {
			return
		}
		if comma = m.seekComma(); comma-m.at > maxGap {
			return
		}
	}
}

// take moves past a match, or past the next comma if the match is not worth its cost.
func (m *matcher) take(text []byte, start, end, distance int) {
	end = min(end, start+maxMatch, m.to)
	if end-start < minUseful {
		m.at = int(m.commas[m.next]) + 1
		return
	}
	m.tokens.addLiterals(text, m.coded, start)
	m.tokens.addMatch(end-start, distance)
	m.at, m.coded = end, end
	older := m.recent[1]
	if uint32(distance) != m.recent[0] {
		older = m.recent[0]
	}
	m.recent[0], m.recent[1] = uint32(distance), older
}

const lookAhead = 8

// countBelow counts without a branch, as a match can pass any number of commas.
func countBelow(c *[lookAhead]uint32, at uint32) int {
	return int((c[0]-at)>>31 + (c[1]-at)>>31 + ((c[2]-at)>>31 + (c[3]-at)>>31) + ((c[4]-at)>>31 + (c[5]-at)>>31 + ((c[6]-at)>>31 + (c[7]-at)>>31)))
}

// extend returns the first position from at on that differs from the one a
// distance before it. It may stop anywhere from limit on.
func extend(text []byte, at, limit, distance int) int {
	for ; at < limit; at += 8 {
		if difference := load(text, at) ^ load(text, at-distance); difference != 0 {
			return at + bits.TrailingZeros64(difference)/8
		}
	}
	return at
}

// matchWithin finds a match that starts well before the next comma, or returns
// zeros. A segment that is new is searched position by position, as any text can be.
func (m *matcher) matchWithin(text []byte, from, comma, present int) (start, end, distance int) {
	limit := min(from+maxMatch, comma+window)
	if end := extend(text, from, limit, present); end >= min(comma, limit) {
		return from, end, present
	}
	for at := from; at < comma-minUseful; at += 1 + (at-from)>>6 { // ever faster through noise
		const hashed = 6
		word := load(text, at) << (64 - 8*hashed)
		distance = int(visit(&m.novel, word, at))
		if load(text, at-distance)<<(64-8*hashed) != word {
			continue
		}
		for start = at; start > max(from, distance) && text[start-1] == text[start-1-distance]; {
			start--
		}
		return start, extend(text, at, min(start+maxMatch, comma+window), distance), distance
	}
	return 0, 0, 0
}

// candidates are distances. The first is tried where the text starts, and the others at the comma.
type candidates [5]uint32

// A choice is a match in a window. The greater is the better: it reaches further,
// less twice the literals that it leaves before it, or else is nearer.
type choice uint32

const (
	startBits    = 8
	distanceBits = 16
	meritShift   = startBits + distanceBits
)

func (c choice) start() int    { return int(uint8(c)) }
func (c choice) distance() int { return int(^uint16(c >> startBits)) }
func (c choice) end() int      { return int(c>>meritShift) + 2*c.start() - 2*maxGap }

func choose(text []byte, from, comma int, tried *candidates) (best choice) {
	for i, d := range tried {
		distance, start := int(d), from+min(i, 1)*comma
		end := min(extend(text, start, from+window, distance), from+window) - from
		for start > from && text[start-1] == text[start-1-distance] {
			start--
		}
		start -= from
		best = max(best, choice(end-2*start+2*maxGap)<<meritShift|choice(^uint16(d))<<startBits|choice(start))
	}
	return best
}
