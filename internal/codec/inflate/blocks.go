package inflate

import "github.com/kinetrace/kinetrace/internal/codec/checksum"

// A Block locates one of a stream's compressed blocks, which a copy of the stream can reuse.
type Block struct {
	Start, End       int64  // in the text
	FirstBit, EndBit int64  // in the compressed stream
	CRC              uint32 // of the member up to End, so that equal Blocks mean equal text
}

// A blockLog notes the blocks that are worth reusing: long ones that were compressed with some effort.
type blockLog struct {
	isOn    bool
	isHasty bool  // the member says that it was compressed at the fastest level
	present Block // End is how much text there has been
	blocks  []Block
}

// LogBlocks makes Blocks list those that end from now on.
func (z *Reader) LogBlocks() { z.log.isOn = true }

// Blocks returns some of the blocks read so far, in order. Their places in the text hold only if there was no damage.
func (z *Reader) Blocks() []Block { return z.log.blocks }

func (l *blockLog) start(bit int64) { l.present.Start, l.present.FirstBit = l.present.End, bit }

func (l *blockLog) end(bit int64, crc *checksum.Digest) {
	l.present.EndBit = bit
	if b := l.present; l.isOn && !l.isHasty && b.End-b.Start >= historySize && b.EndBit-b.FirstBit <= maxLoggedBits {
		b.CRC = crc.Sum()
		l.blocks = append(l.blocks, b)
	}
}

// maxLoggedBits bounds what it takes to hold a block. zlib's are under a tenth of it.
const maxLoggedBits = 8 << 20
