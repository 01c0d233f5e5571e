package deflate

import "math/bits"

// tokens are the literals and matches of a block. Both have one form, so that the
// loops that count and write them need no branch that cannot be predicted.
type tokens struct {
	values    []byte   // the literal, or the length less minMatch
	distances []uint32 // 0 for a literal
	count     int
	// How often each distance symbol occurs, by its slot.
	slotCounts [slots]uint32
}

// A match's distance is stored as a slot, which is its symbol plus one, isMatch, and its extra bits.
const (
	slots      = 32
	isMatch    = 1 << 8
	extraShift = 16
)

// shortRun is how many literals are copied whether or not there are so many.
const shortRun = 16

// reset makes room for the tokens of so many bytes, of which little is ever touched.
func (t *tokens) reset(size int) {
	clear(t.distances[:t.count])
	t.count, t.slotCounts = 0, [slots]uint32{}
	if size += shortRun; size > len(t.values) {
		t.values, t.distances = make([]byte, size), make([]uint32, size)
	}
}

// addLiterals adds text[from:to].
func (t *tokens) addLiterals(text []byte, from, to int) {
	*(*[shortRun]byte)(t.values[t.count:]) = [shortRun]byte(text[from:])
	if to-from > shortRun {
		copy(t.values[t.count:], text[from:to])
	}
	t.count += to - from
}

func (t *tokens) addMatch(length, distance int) {
	symbol, extraBits := codeOf(uint32(distance-1), 1)
	t.values[t.count] = byte(length - minMatch)
	t.distances[t.count] = uint32(distance-1)&(1<<(extraBits&31)-1)<<extraShift + isMatch + symbol + 1
	t.slotCounts[(symbol+1)%slots]++
	t.count++
}

// codeOf codes a number from 0 on (RFC 1951, section 3.2.5). Symbols come in groups of
// 1<<groupBits. After the first two, each group has one more extra bit.
func codeOf(n, groupBits uint32) (symbol, extraBits uint32) {
	extraBits = uint32(bits.Len32(n|1<<groupBits)) - 1 - groupBits
	return extraBits<<groupBits + n>>(extraBits&31), extraBits
}

// lengthCode codes a match's value.
func lengthCode(value uint32) (symbol, extraBits uint32) {
	if value == maxMatch-minMatch {
		return litLenSymbols - 1, 0
	}
	symbol, extraBits = codeOf(value, 2)
	return endOfBlock + 1 + symbol, extraBits
}
