package inflate

import "math/bits"

// vectorTables are what the vector code looks in first. They are shorter than a
// code's table, because the text that streams by evicts whatever is used rarely.
type vectorTables struct {
	pairs    pairTable
	litLen   [1 << shortLitLenBits]entry
	distance [1 << shortDistanceBits]entry
}

const (
	shortLitLenBits   = 10
	shortDistanceBits = 8 // the assembly takes a byte
)

func (t *vectorTables) build(litLen, distance *code) {
	t.pairs.build(litLen)
	litLen.fill(t.litLen[:])
	distance.fill(t.distance[:])
}

// A pairTable decodes the literals, none to two, with which some bits start. Most
// matches in a trace follow no more than two, so taking that step before each
// match spares the vector code a branch that cannot be predicted.
//
// An entry has the bits to consume in its lowest byte, the count of literals in
// the next, and then the literals.
type pairTable [1 << tableBits]uint32

// build fills the table by doubling, as code.fill does.
func (t *pairTable) build(c *code) {
	type literal struct{ word, value uint16 }
	var literals [endOfBlock]literal
	var ends [tableBits + 1]int // of those of each length
	t[0] = 0
	symbols, word, count := c.sorted[:], uint16(0), 0
	for n := 1; n <= tableBits; n++ {
		copy(t[1<<(n-1):], t[:1<<(n-1)])
		for _, e := range symbols[:c.counts[n]] {
			if e&isLiteral != 0 {
				l := literal{bits.Reverse16(word) >> (16 - n), uint16(e >> 16)}
				literals[count], t[l.word] = l, uint32(l.value)<<16|1<<8|uint32(n)
				count++
			}
			word++
		}
		symbols, word, ends[n] = symbols[c.counts[n]:], word<<1, count
		for size := 1; size < n; size++ {
			seconds := literals[ends[n-size-1]:ends[n-size]]
			for _, first := range literals[ends[size-1]:ends[size]] {
				for _, second := range seconds {
					t[first.word|second.word<<size] = uint32(second.value)<<24 | uint32(first.value)<<16 | 2<<8 | uint32(n)
				}
			}
		}
	}
}
