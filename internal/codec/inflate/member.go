package inflate

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/kinetrace/kinetrace/internal/codec/checksum"
)

const (
	magic       = "\x1f\x8b\x08" // with the only compression method
	headerSize  = 10
	trailerSize = 8

	flagHeaderCRC = 1 << 1
	flagExtra     = 1 << 2
	flagName      = 1 << 3
	flagComment   = 1 << 4
	flagsReserved = 0xe0

	mostEffort, leastEffort = 2, 4
)

// atMagic reports whether what is left of the stream starts as a member does.
func (z *Reader) atMagic() bool {
	z.fill(len(magic))
	n := min(len(z.rest()), len(magic))
	return string(z.rest()[:n]) == magic[:n]
}

func (z *Reader) readHeader() error {
	if !z.atMagic() {
		return ErrCorrupt
	}
	z.floor = z.offset() + 1
	z.delivered, z.decoded, z.crc, z.size = 0, 0, checksum.Digest{}, 0
	h := headerReader{input: &z.input}
	fixed := h.read(headerSize)
	flags := fixed[3]
	z.log.isHasty = fixed[8] == leastEffort
	if flags&flagExtra != 0 {
		for n := h.uint16(); n > 0 && h.err == nil; n-- {
			h.read(1)
		}
	}
	if flags&flagName != 0 {
		h.skipString()
	}
	if flags&flagComment != 0 {
		h.skipString()
	}
	want := uint16(h.crc)
	mismatch := flags&flagHeaderCRC != 0 && h.uint16() != want
	z.state = atBlock
	if h.err == nil && mismatch {
		return ErrChecksum
	}
	return h.err
}

// A headerReader keeps the CRC of what it reads, and gives zeros after an error.
type headerReader struct {
	*input
	crc uint32
	err error
}

func (h *headerReader) read(n int) []byte {
	b, err := h.readBytes(n)
	if h.err == nil {
		h.err = err
	}
	if h.err != nil {
		return make([]byte, n)
	}
	h.crc = crc32.Update(h.crc, crc32.IEEETable, b)
	return b
}

func (h *headerReader) uint16() uint16 { return binary.LittleEndian.Uint16(h.read(2)) }

func (h *headerReader) skipString() {
	for h.read(1)[0] != 0 {
		continue
	}
}

func (z *Reader) readTrailer() error {
	z.alignToByte()
	b, err := z.readBytes(trailerSize)
	if err != nil {
		return err
	}
	z.state = afterMember
	if binary.LittleEndian.Uint32(b) != z.crc.Sum() || binary.LittleEndian.Uint32(b[4:]) != z.size {
		return ErrChecksum
	}
	z.floor = z.offset()
	return nil
}

func (z *Reader) skipPadding() error {
	for z.fill(1) {
		rest := z.rest()
		zeros := len(rest) - len(bytes.TrimLeft(rest, "\x00"))
		z.skipBytes(zeros)
		if zeros == len(rest) {
			continue
		}
		if !z.atMagic() {
			return ErrTrailing
		}
		z.state = atHeader
		return nil
	}
	return z.endError(io.EOF)
}

// Resync looks for another member after Read has reported ErrCut, ErrCorrupt or
// ErrTrailing. If it finds none, the stream is at its end. Its errors are the
// source's.
//
// When a member is cut and another appended, the decoder reads into the second
// for a while before it fails, so the search starts a little way back. It never
// goes back over the same bytes twice, which keeps the total time linear.
func (z *Reader) Resync() (found bool, err error) {
	failedAt := z.offset()
	from := max(z.floor, z.searched, failedAt-lookBehind, z.start)
	z.pos = min(uint(from-z.start), z.end) * 8
	z.searched = max(z.searched, failedAt)
	for z.fill(headerSize) {
		rest := z.rest()
		switch i := bytes.Index(rest, []byte(magic)); {
		case i < 0:
			z.skipBytes(len(rest) - len(magic) + 1)
		case i > 0:
			z.skipBytes(i)
		case isUsualHeader(rest):
			z.state, z.err = atHeader, nil
			return true, nil
		default:
			z.skipBytes(1)
		}
	}
	z.err = z.endError(io.EOF)
	return false, z.endError(nil)
}

// isUsualHeader is stricter than readHeader, since the magic number alone
// turns up by chance in every 16 MB of compressed data.
func isUsualHeader(h []byte) bool {
	const lastKnownOS, unknownOS = 19, 255 // zlib numbers macOS 19
	flags, effort, system := h[3], h[8], h[9]
	return flags&flagsReserved == 0 && (effort == 0 || effort == mostEffort || effort == leastEffort) && (system <= lastKnownOS || system == unknownOS)
}
