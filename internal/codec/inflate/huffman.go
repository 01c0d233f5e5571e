package inflate

import "math/bits"

const (
	maxCodeLength = 15
	tableBits     = 11

	endOfBlock      = 256
	litLenSymbols   = 288 // the last two are in the fixed code, but never valid
	distanceSymbols = 32  // likewise
)

// An entry is a decoded symbol:
//
//	bits 0-7    bits to consume: the code and its extra bits
//	bits 8-12   the code's length
//	bits 13-15  flags
//	bits 16-31  the literal, or the base to which the extra bits are added
type entry uint32

const (
	isLiteral entry = 1 << 13
	isMatch   entry = 1 << 15 // a length or a distance
	isEnd     entry = 1 << 14
	// An entry with no flag is invalid or, in a table, a code too long for it.
)

func (e entry) width() uint { return uint(e & 63) }

// value returns a length or a distance, given the bits that start with its code.
func (e entry) value(b uint64) uint {
	return uint(e>>16) + uint(b&(1<<(e&63)-1)>>(e>>8&31))
}

var litLenMeanings, distanceMeanings, codeLengthMeanings = meanings()

// meanings returns each symbol's entry, less its code's length (RFC 1951,
// section 3.2.5).
func meanings() (litLen, distance, codeLength []entry) {
	litLen, distance = make([]entry, litLenSymbols), make([]entry, distanceSymbols)
	for s := range endOfBlock {
		litLen[s] = isLiteral | entry(s)<<16
	}
	litLen[endOfBlock] = isEnd
	fillRanges(litLen[257:285], 3, 4)
	litLen[285] = isMatch | 258<<16
	fillRanges(distance[:30], 1, 2)
	return litLen, distance, litLen[:len(codeLengthOrder)]
}

// fillRanges gives symbols consecutive ranges from base on. After the first two
// groups, each group of symbols has one more extra bit.
func fillRanges(symbols []entry, base entry, group int) {
	for s := range symbols {
		extra := entry(max(s/group-1, 0))
		symbols[s] = isMatch | base<<16 | extra
		base += 1 << extra
	}
}

// A code is a canonical Huffman code. Codes too long for the table are rare
// enough to be decoded bit by bit.
type code struct {
	table  [1 << tableBits]entry
	counts [maxCodeLength + 1]uint16 // codes of each length
	sorted [litLenSymbols]entry      // in the order of their codes
}

// build makes the code with the given lengths, and reports whether they are
// valid: complete or, as zlib allows, empty or a single code of one bit.
func (c *code) build(lengths []uint8, meanings []entry) bool {
	c.counts = [maxCodeLength + 1]uint16{}
	for _, n := range lengths {
		c.counts[n]++
	}
	var next [maxCodeLength + 1]int
	used, space := 0, 0
	for n := 1; n <= maxCodeLength; n++ {
		next[n] = used
		used += int(c.counts[n])
		space += int(c.counts[n]) << (maxCodeLength - n)
	}
	if space != 1<<maxCodeLength && used != 0 && (used != 1 || c.counts[1] != 1) {
		return false
	}
	for s, n := range lengths {
		if n != 0 {
			c.sorted[next[n]] = meanings[s] + entry(n)<<8 + entry(n)
			next[n]++
		}
	}
	c.fill(c.table[:])
	return true
}

// fill makes a table of the codes that fit it. It doubles the table for each length,
// which repeats the shorter codes under every value of the bits that follow them.
func (c *code) fill(table []entry) {
	table[0] = 0
	symbols, word := c.sorted[:], uint16(0)
	for n := 1; 1<<n <= len(table); n++ {
		copy(table[1<<(n-1):], table[:1<<(n-1)])
		for _, e := range symbols[:c.counts[n]] {
			table[bits.Reverse16(word)>>(16-n)] = e
			word++
		}
		symbols, word = symbols[c.counts[n]:], word<<1
	}
}

// lookup returns the entry for the code with which b starts, if the table has it.
func (c *code) lookup(b uint64) entry { return c.table[b%(1<<tableBits)] }

// decode is lookup for codes of any length.
func (c *code) decode(b uint64) entry {
	if e := c.lookup(b); e != 0 {
		return e
	}
	rank, shorter := uint(0), uint(0) // among the codes of this length; codes before them
	for _, count := range c.counts[1:] {
		rank, b = rank<<1|uint(b&1), b>>1
		if rank < uint(count) {
			return c.sorted[shorter+rank]
		}
		rank, shorter = rank-uint(count), shorter+uint(count)
	}
	return 1 // invalid, as its first bit shows
}
