package deflate

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

const (
	minMatch, maxMatch = 3, 258
	historySize        = 32 << 10 // the farthest that a match reaches back

	endOfBlock      = 256
	litLenSymbols   = 286
	distanceSymbols = 30
	maxCodeLength   = 15
)

// A sequence is some literals and the match after them.
type sequence struct {
	literals         uint32
	length, distance uint16
}

// codeOf codes a number from 0 on (RFC 1951, section 3.2.5). After the first two groups of
// symbols, each group has one more extra bit. Groups have 1<<groupBits symbols.
func codeOf(n uint32, groupBits int) (symbol, extraBits uint32) {
	extraBits = uint32(bits.Len32(n|1<<groupBits) - 1 - groupBits)
	return extraBits<<groupBits + n>>(extraBits&31), extraBits
}

func lengthCode(length int) (symbol, extraBits uint32) {
	if length == maxMatch {
		return litLenSymbols - 1, 0
	}
	symbol, extraBits = codeOf(uint32(length-minMatch), 2)
	return endOfBlock + 1 + symbol, extraBits
}

// A bitWriter stores whole words, so out needs eight bytes to spare.
type bitWriter struct {
	out   []byte
	at    uint
	bits  uint64
	count uint // of bits; below 8
}

// write takes up to 56 bits.
func (w *bitWriter) write(value uint64, width uint) {
	w.bits, w.count = w.bits|value<<w.count, w.count+width
	binary.LittleEndian.PutUint64(w.out[w.at:], w.bits)
	w.at, w.bits, w.count = w.at+w.count/8, w.bits>>(w.count&^7), w.count%8
}

// A blockCoder writes blocks, none of them final.
type blockCoder struct {
	bitWriter
	litLen   [litLenSymbols]codeword
	distance [32]codeword
	byLength [maxMatch + 1]codeword // with the extra bits
}

func (c *blockCoder) reserve(bytes int) {
	c.out = slices.Grow(c.out[:c.at], bytes+1024)
	c.out = c.out[:cap(c.out)]
}

// writeBlock codes text, which is the sequences and then literals.
func (c *blockCoder) writeBlock(text []byte, sequences []sequence) {
	var litLen [litLenSymbols]uint32
	var byLength [512]uint32
	var distance [32]uint32
	rest, size := text, uint(0)
	for _, s := range sequences {
		for _, literal := range rest[:s.literals] {
			litLen[literal]++
		}
		rest = rest[s.literals+uint32(s.length):]
		symbol, extraBits := codeOf(uint32(s.distance-1), 1)
		byLength[s.length%512]++
		distance[symbol%32]++
		size += uint(extraBits)
	}
	for _, literal := range rest {
		litLen[literal]++
	}
	litLen[endOfBlock] = 1
	for length := minMatch; length <= maxMatch; length++ {
		symbol, extraBits := lengthCode(length)
		litLen[symbol] += byLength[length]
		size += uint(byLength[length] * extraBits)
	}
	buildCode(c.litLen[:], litLen[:], maxCodeLength)
	buildCode(c.distance[:distanceSymbols], distance[:distanceSymbols], maxCodeLength)
	size += sizeOf(c.litLen[:], litLen[:]) + sizeOf(c.distance[:], distance[:])
	if int(size/8) >= len(text) {
		c.writeStored(text)
		return
	}
	for length := minMatch; length <= maxMatch; length++ {
		symbol, extraBits := lengthCode(length)
		word := c.litLen[symbol]
		c.byLength[length] = word + codeword((length-minMatch)%(1<<extraBits))<<(8+word.width()) + codeword(extraBits)
	}
	c.reserve(int(size / 8))
	c.writeCodes()
	c.writeSequences(text, sequences)
	for _, literal := range rest {
		c.write(c.litLen[literal].bits(), c.litLen[literal].width())
	}
	c.write(c.litLen[endOfBlock].bits(), c.litLen[endOfBlock].width())
}

func sizeOf(code []codeword, counts []uint32) (bits uint) {
	for symbol, count := range counts {
		bits += uint(count) * code[symbol].width()
	}
	return bits
}

func (c *blockCoder) writeSequences(text []byte, sequences []sequence) {
	for _, s := range sequences {
		for _, literal := range text[:s.literals] {
			c.write(c.litLen[literal].bits(), c.litLen[literal].width())
		}
		text = text[s.literals+uint32(s.length):]
		symbol, extraBits := codeOf(uint32(s.distance-1), 1)
		length, distance := c.byLength[s.length], c.distance[symbol%32]
		extra := uint64(s.distance-1) & (1<<extraBits - 1)
		c.write(length.bits()|(distance.bits()|extra<<distance.width())<<length.width(), length.width()+distance.width()+uint(extraBits))
	}
}

// writeStored ends at a whole byte. Without text it writes one empty block.
func (c *blockCoder) writeStored(text []byte) {
	for isFirst := true; isFirst || len(text) > 0; isFirst = false {
		size := min(len(text), math.MaxUint16)
		c.reserve(size)
		c.write(0, 3)
		c.write(0, -c.count%8)
		c.write(uint64(size)|uint64(^uint16(size))<<16, 32)
		c.at += uint(copy(c.out[c.at:], text[:size]))
		text = text[size:]
	}
}

var codeLengthOrder = [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}

// writeCodes starts a dynamic block (RFC 1951, section 3.2.7). Blocks are so long
// that only runs of zeros are worth shortening.
func (c *blockCoder) writeCodes() {
	const dynamic, manyZeros, leastZeros, mostZeros = 2 << 1, 18, 11, 138
	var room [litLenSymbols + distanceSymbols]codeword
	words := append(append(room[:0], c.litLen[:]...), c.distance[:distanceSymbols]...)
	eachSymbol := func(visit func(symbol uint, zeros int)) {
		for i := 0; i < len(words); {
			zeros := 0
			for zeros < mostZeros && i+zeros < len(words) && words[i+zeros] == 0 {
				zeros++
			}
			if zeros >= leastZeros {
				visit(manyZeros, zeros)
				i += zeros
			} else {
				visit(words[i].width(), 0)
				i++
			}
		}
	}
	var counts [len(codeLengthOrder)]uint32
	var code [len(codeLengthOrder)]codeword
	eachSymbol(func(symbol uint, _ int) { counts[symbol]++ })
	buildCode(code[:], counts[:], 7)

	c.write(dynamic, 3)
	c.write(litLenSymbols-257|(distanceSymbols-1)<<5|uint64(len(code)-4)<<10, 5+5+4)
	for _, symbol := range codeLengthOrder {
		c.write(uint64(code[symbol].width()), 3)
	}
	eachSymbol(func(symbol uint, zeros int) {
		c.write(code[symbol].bits(), code[symbol].width())
		if symbol == manyZeros {
			c.write(uint64(zeros-leastZeros), 7)
		}
	})
}
