package inflate

import (
	"encoding/binary"
	"errors"
	"io"
)

const (
	inSize     = 256 << 10 // a power of two, for masking
	inSlack    = 16        // lets a 64-bit load start at any byte
	lookBehind = 96 << 10  // consumed bytes kept for Resync
)

// input is a window on the compressed stream, addressed by bit.
type input struct {
	src    io.Reader
	srcErr error
	buf    []byte
	start  int64 // the stream offset of buf[0]
	pos    uint  // the next bit
	end    uint  // bytes in buf
}

// offset returns the stream offset of the next byte.
func (in *input) offset() int64 { return in.start + int64(in.pos/8) }

func (in *input) bitOffset() int64 { return 8*in.start + int64(in.pos) }

// rest returns the buffered bytes from the next one on.
func (in *input) rest() []byte { return in.buf[in.pos/8 : in.end] }

func (in *input) skipBytes(n int) { in.pos += uint(n) * 8 }

func (in *input) alignToByte() { in.pos = (in.pos + 7) &^ 7 }

// fill tries to buffer n bytes, a small number, and reports whether it could.
func (in *input) fill(n int) bool {
	const maxEmptyReads = 100
	for empty := 0; len(in.rest()) < n; {
		if in.srcErr != nil {
			return false
		}
		if in.end == inSize {
			drop := in.pos/8 - lookBehind
			copy(in.buf, in.buf[drop:])
			in.start, in.pos, in.end = in.start+int64(drop), in.pos-drop*8, in.end-drop
		}
		got, err := in.src.Read(in.buf[in.end:])
		in.end, in.srcErr = in.end+uint(got), err
		if got == 0 && err == nil {
			empty++
			if empty == maxEmptyReads {
				in.srcErr = io.ErrNoProgress
			}
		}
	}
	return true
}

// endError returns the error for running out of input: the source's own, or
// atEOF if the source simply ended.
func (in *input) endError(atEOF error) error {
	if errors.Is(in.srcErr, io.EOF) {
		return atEOF
	}
	return in.srcErr
}

// peekBits returns the next 57 bits or more. Those past the end of the stream
// are arbitrary, so they count only once skipBits has succeeded.
func (in *input) peekBits() uint64 {
	in.fill(8)
	return binary.LittleEndian.Uint64(in.buf[in.pos/8:][:8]) >> (in.pos % 8)
}

// skipBits consumes n bits of those that peekBits returned.
func (in *input) skipBits(n uint) error {
	if in.pos+n > in.end*8 {
		return in.endError(ErrCut)
	}
	in.pos += n
	return nil
}

func (in *input) readBits(n uint) (uint, error) {
	value := uint(in.peekBits() & (1<<n - 1))
	return value, in.skipBits(n)
}

// readBytes returns the next n bytes, a small number, valid until the next
// read.
func (in *input) readBytes(n int) ([]byte, error) {
	if !in.fill(n) {
		return nil, in.endError(ErrCut)
	}
	b := in.rest()[:n]
	in.skipBytes(n)
	return b, nil
}
