package deflate

import (
	"encoding/binary"
	"math"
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
	vectorised bool // the assembly may run
	bitWriter
	litLen   [litLenSymbols]codeword
	distance [distanceSymbols]codeword
	// The same, as tokens need them.
	byValue [2 * isMatch]codeword // with the extra bits
	bySlot  [slots]slotCode
}

// A slotCode is the codeword of a distance symbol.
type slotCode struct {
	bits                 uint32
	width, widthAndExtra uint16
}

func (c *blockCoder) reserve(bytes int) {
	c.out = slices.Grow(c.out[:c.at], bytes+1024)
	c.out = c.out[:cap(c.out)]
}

// writeBlock codes the tokens of a text.
func (c *blockCoder) writeBlock(text []byte, t *tokens) {
	var counts [2 * isMatch]uint32
	distances := t.distances[:t.count]
	for i, value := range t.values[:len(distances)] {
		counts[uint32(value)|distances[i]&isMatch]++
	}
	var litLen [litLenSymbols]uint32
	copy(litLen[:], counts[:isMatch])
	litLen[endOfBlock] = 1
	for value, count := range counts[isMatch:] {
		symbol, _ := lengthCode(uint32(value))
		litLen[symbol] += count
	}
	buildCode(c.litLen[:], litLen[:], maxCodeLength)
	buildCode(c.distance[:], t.slotCounts[1:][:distanceSymbols], maxCodeLength)
	c.arrangeCodes()

	size := uint(0)
	for value, count := range counts {
		size += uint(count) * c.byValue[value].width()
	}
	for slot, count := range t.slotCounts {
		size += uint(count) * uint(c.bySlot[slot].widthAndExtra)
	}
	if int(size/8) >= len(text) {
		c.writeStored(text)
		return
	}
	c.reserve(int(size / 8))
	c.writeCodes()
	if c.vectorised {
		writeTokensVector(c, t.values, distances)
	} else {
		c.writeTokens(t.values, distances)
	}
	c.write(c.litLen[endOfBlock].bits(), c.litLen[endOfBlock].width())
}

func (c *blockCoder) arrangeCodes() {
	copy(c.byValue[:], c.litLen[:isMatch])
	for value := range uint32(isMatch) {
		symbol, extraBits := lengthCode(value)
		word := c.litLen[symbol]
		c.byValue[isMatch+value] = word + codeword(value%(1<<extraBits))<<(8+word.width()) + codeword(extraBits)
	}
	for symbol, word := range c.distance {
		slot := &c.bySlot[symbol+1]
		slot.bits, slot.width = uint32(word.bits()), uint16(word.width())
		slot.widthAndExtra = slot.width + uint16(max(symbol/2-1, 0))
	}
}

// writeTokens is write in a loop whose state stays in registers.
func (c *blockCoder) writeTokens(values []byte, distances []uint32) {
	out, at, pending, count := c.out, c.at, c.bits, c.count
	for i, value := range values[:len(distances)] {
		distance := distances[i]
		first, second := c.byValue[uint32(value)|distance&isMatch], &c.bySlot[distance%slots]
		word := uint64(second.bits) | uint64(distance>>extraShift)<<(second.width&63)
		pending |= (first.bits() | word<<(first&63)) << (count & 63)
		count += first.width() + uint(second.widthAndExtra)
		binary.LittleEndian.PutUint64(out[at:at+8], pending)
		at, pending, count = at+count/8, pending>>(count&56), count%8
	}
	c.at, c.bits, c.count = at, pending, count
}

// copyBlock writes a block that lies from bit first of packed to bit end.
func (c *blockCoder) copyBlock(packed []byte, first, end int) {
	c.reserve(len(packed))
	w, at := c.bitWriter, first+1
	w.write(0, 1) // it is not the final one here
	for ; at+64 <= end; at += 56 {
		w.write(binary.LittleEndian.Uint64(packed[at/8:])>>(at%8)%(1<<56), 56)
	}
	for ; at < end; at++ {
		w.write(uint64(packed[at/8]>>(at%8)&1), 1)
	}
	c.bitWriter = w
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
	words := append(append(room[:0], c.litLen[:]...), c.distance[:]...)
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
