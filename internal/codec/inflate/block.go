package inflate

import (
	"encoding/binary"
	"slices"
)

var codeLengthOrder = [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}

func (z *Reader) readBlockHeader() error {
	const stored, fixed, dynamic = 0, 1, 2
	z.log.start(z.bitOffset())
	header, err := z.readBits(3)
	if err != nil {
		return err
	}
	z.finalBlock, z.state = header&1 != 0, inCoded
	switch header >> 1 {
	case stored:
		return z.readStoredHeader()
	case fixed:
		z.useFixedCodes()
		return nil
	case dynamic:
		return z.readCodes()
	}
	return ErrCorrupt
}

func (z *Reader) endBlock() {
	z.state = atBlock
	if z.finalBlock {
		z.state = atTrailer
	}
}

func (z *Reader) readStoredHeader() error {
	z.alignToByte()
	b, err := z.readBytes(4)
	if err != nil {
		return err
	}
	size := binary.LittleEndian.Uint16(b)
	if size != ^binary.LittleEndian.Uint16(b[2:]) {
		return ErrCorrupt
	}
	z.state, z.storedLeft = inStored, int(size)
	return nil
}

func (z *Reader) copyStored() error {
	if z.storedLeft == 0 {
		z.endBlock()
		return nil
	}
	if !z.fill(1) {
		return z.endError(ErrCut)
	}
	rest := z.rest()
	n := copy(z.target[z.decoded:z.limit], rest[:min(len(rest), z.storedLeft)])
	z.skipBytes(n)
	z.decoded += uint(n)
	z.storedLeft -= n
	z.floor = z.offset() // a header in here belongs to a gzip file inside this one
	return nil
}

// The fixed codes of RFC 1951, section 3.2.6.
var (
	fixedLitLenLengths   = slices.Concat(repeated(8, 144), repeated(9, 112), repeated(7, 24), repeated(8, 8))
	fixedDistanceLengths = repeated(5, distanceSymbols)
)

func repeated(length uint8, count int) []uint8 { return slices.Repeat([]uint8{length}, count) }

func (z *Reader) useFixedCodes() {
	if !z.fixedCodes {
		z.fixedCodes = z.buildCodes(fixedLitLenLengths, fixedDistanceLengths)
	}
}

// buildCodes reports whether the lengths are valid.
func (z *Reader) buildCodes(litLen, distance []uint8) bool {
	if !z.litLen.build(litLen, litLenMeanings) || !z.distance.build(distance, distanceMeanings) {
		return false
	}
	if z.vectorised {
		z.short.build(&z.litLen, &z.distance)
	}
	return true
}

// readCodes reads the codes of a dynamic block (RFC 1951, section 3.2.7).
func (z *Reader) readCodes() error {
	z.fixedCodes = false
	counts, err := z.readBits(5 + 5 + 4)
	if err != nil {
		return err
	}
	litLens, distances, codeLengths := 257+counts&31, 1+counts>>5&31, 4+counts>>10
	if litLens > litLenSymbols-2 || distances > distanceSymbols-2 {
		return ErrCorrupt
	}
	var lengths [litLenSymbols + distanceSymbols]uint8
	for _, s := range codeLengthOrder[:codeLengths] {
		n, err := z.readBits(3)
		if err != nil {
			return err
		}
		lengths[s] = uint8(n)
	}
	lengthCode := &z.distance // free until the lengths are read
	if !lengthCode.build(lengths[:len(codeLengthOrder)], codeLengthMeanings) {
		return ErrCorrupt
	}
	if err := z.readLengths(lengthCode, lengths[:litLens+distances]); err != nil {
		return err
	}
	if !z.buildCodes(lengths[:litLens], lengths[litLens:][:distances]) {
		return ErrCorrupt
	}
	return nil
}

// lengthRuns describes the symbols from repeatPrevious on.
var lengthRuns = [...]struct{ least, extraBits uint }{{3, 2}, {3, 3}, {11, 7}}

func (z *Reader) readLengths(c *code, lengths []uint8) error {
	const repeatPrevious = 16
	for i := 0; i < len(lengths); {
		e := c.decode(z.peekBits())
		if err := z.skipBits(e.width()); err != nil {
			return err
		}
		symbol := uint8(e >> 16)
		if e&isLiteral == 0 || symbol == repeatPrevious && i == 0 {
			return ErrCorrupt
		}
		if symbol < repeatPrevious {
			lengths[i] = symbol
			i++
			continue
		}
		run := lengthRuns[symbol-repeatPrevious]
		extra, err := z.readBits(run.extraBits)
		if err != nil {
			return err
		}
		end := i + int(run.least+extra)
		if end > len(lengths) {
			return ErrCorrupt
		}
		var length uint8
		if symbol == repeatPrevious {
			length = lengths[i-1]
		}
		for ; i < end; i++ {
			lengths[i] = length
		}
	}
	return nil
}
