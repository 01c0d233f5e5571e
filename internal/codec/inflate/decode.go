package inflate

import "encoding/binary"

const (
	outLimit   = outSize - 8 // decoding pauses here, so that a step's writes all start below outSize
	fastMargin = 16          // more bytes of input than one step of decodeFast looks at
)

// decodeCoded decodes until the block ends or the output is full.
func (z *Reader) decodeCoded() error {
	for z.state == inCoded {
		switch {
		case !z.fill(fastMargin):
		case z.vectorised:
			z.pos, z.decoded = decodeVector(z.buffers, z.pos, (z.end-fastMargin)*8, z.target, z.decoded, z.limit)
		default:
			z.pos, z.decoded = z.decodeFast(z.pos, (z.end-fastMargin)*8, z.decoded)
		}
		if z.decoded >= z.limit {
			break
		}
		if err := z.decodeSymbol(); err != nil {
			return err
		}
	}
	return nil
}

// decodeSymbol decodes one literal, match or end of block, with every check.
func (z *Reader) decodeSymbol() error {
	b := z.peekBits()
	e := z.litLen.decode(b)
	if err := z.skipBits(e.width()); err != nil {
		return err
	}
	switch {
	case e&isLiteral != 0:
		z.target[z.decoded] = byte(e >> 16)
		z.decoded++
		return nil
	case e&isEnd != 0:
		z.endBlock()
		return nil
	case e&isMatch == 0:
		return ErrCorrupt
	}
	length := e.value(b)
	b >>= e.width()
	e = z.distance.decode(b)
	if err := z.skipBits(e.width()); err != nil {
		return err
	}
	distance := e.value(b)
	if e&isMatch == 0 || distance > z.decoded {
		return ErrCorrupt
	}
	// Each copy doubles what an overlapping match has to copy from.
	from, end := z.decoded-distance, z.decoded+length
	for z.decoded < end {
		z.decoded += uint(copy(z.target[z.decoded:end], z.target[from:z.decoded]))
	}
	return nil
}

// decodeFast decodes from bit pos of the input to byte op of the output, and
// returns both when it nears a limit or meets a symbol that it leaves to
// decodeSymbol. It makes no calls, so its state stays in registers.
//
// The indexes are always within inSize and outSize. Taking the remainder
// proves it to the compiler, which then drops the bounds checks.
func (m *buffers) decodeFast(pos, posLimit, op uint) (uint, uint) {
	b := m.bitsAt(pos)
	e := m.litLen.lookup(b)
	for pos < posLimit && op < outLimit {
		if e&isLiteral != 0 {
			// 57 bits hold three literals and the code that follows them.
			m.out[op%outSize] = byte(e >> 16)
			op, pos, b = op+1, pos+e.width(), b>>e.width()
			e = m.litLen.lookup(b)
			if e&isLiteral != 0 {
				m.out[op%outSize] = byte(e >> 16)
				op, pos, b = op+1, pos+e.width(), b>>e.width()
				e = m.litLen.lookup(b)
				if e&isLiteral != 0 {
					m.out[op%outSize] = byte(e >> 16)
					op, pos, b = op+1, pos+e.width(), b>>e.width()
					e = m.litLen.lookup(b)
				}
			}
			b = m.bitsAt(pos)
			if e&isLiteral != 0 {
				continue
			}
		}

		// 57 bits also hold a match (at most 16 + 24 bits) and the next code.
		afterLength := b >> e.width()
		d := m.distance.lookup(afterLength)
		length, distance := e.value(b), d.value(afterLength)
		if e&d&isMatch == 0 || distance > op {
			break
		}
		pos += e.width() + d.width()
		e = m.litLen.lookup(afterLength >> d.width())
		b = m.bitsAt(pos)

		to := (*[outSlack]byte)(m.out[op%outSize:])
		from := (*[outSlack]byte)(m.out[(op-distance)%outSize:])
		op += length
		if distance < 16 {
			for i := range length {
				to[i] = from[i]
			}
			continue
		}
		// Copying too much is cheaper than a branch that cannot be predicted.
		// Walking slices, unlike indexing, compiles to plain moves: pointer
		// arithmetic through package unsafe measured no faster.
		for t, f := to[:], from[:]; ; t, f, length = t[64:], f[64:], length-64 {
			copy64((*[64]byte)(t), (*[64]byte)(f))
			if length <= 64 {
				break
			}
		}
	}
	return pos, op
}

// bitsAt returns 57 bits or more, from bit pos on.
func (m *buffers) bitsAt(pos uint) uint64 {
	i := pos / 8 % inSize
	return binary.LittleEndian.Uint64(m.in[i:i+8]) >> (pos % 8)
}

// copy64 copies forwards, so to may start as little as 16 bytes after from.
func copy64(to, from *[64]byte) {
	*(*[16]byte)(to[0:]) = *(*[16]byte)(from[0:])
	*(*[16]byte)(to[16:]) = *(*[16]byte)(from[16:])
	*(*[16]byte)(to[32:]) = *(*[16]byte)(from[32:])
	*(*[16]byte)(to[48:]) = *(*[16]byte)(from[48:])
}
