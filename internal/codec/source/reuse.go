package source

import (
	"io"

	"github.com/kinetrace/kinetrace/internal/codec/deflate"
	"github.com/kinetrace/kinetrace/internal/codec/inflate"
)

// A Block is a stretch of a gzip file's text, and where its compressed form lies.
type Block = inflate.Block

// BlockHistory is how much of the text before a Block its compressed form may refer to.
const BlockHistory = 32 << 10

// inflater returns the stream's decoder if that alone stands between a file and its text.
func (s *Stream) inflater() (z *inflate.Reader, ok bool) {
	if len(s.layers) == 1 && s.stored.random != nil && s.bomSize == 0 && !s.utf16 {
		z, ok = s.layers[0].decoder.(*inflate.Reader)
	}
	return z, ok
}

// LogBlocks makes Blocks list those that are read from now on.
func (s *Stream) LogBlocks() {
	if z, ok := s.inflater(); ok {
		z.LogBlocks()
	}
}

// Blocks returns, in order, those that Reuse can take when the file is read again.
func (s *Stream) Blocks() []Block {
	if z, ok := s.inflater(); ok && len(s.faults) == 0 {
		return z.Blocks()
	}
	return nil
}

// Reuse spares a gzip Output the work of compressing a block of this stream, and does
// nothing to any other writer. What was last written to out must be the BlockHistory
// bytes before the block, and what is written next must be its text. A writer that
// passes all on at once and unchanged can lead to the Output with a method Unwrap.
// Like Consumed, Reuse may be called while another goroutine reads.
func (s *Stream) Reuse(b Block, out io.Writer) error {
	if wrapper, ok := out.(interface{ Unwrap() io.Writer }); ok {
		return s.Reuse(b, wrapper.Unwrap())
	}
	o, isOutput := out.(*Output)
	if !isOutput || s.stored.random == nil {
		return nil
	}
	z, isGzip := o.compressor.(*deflate.Writer)
	if !isGzip {
		return nil
	}
	first := b.FirstBit / 8
	o.block = append(o.block[:0], make([]byte, (b.EndBit+7)/8-first)...)
	if _, err := s.stored.random.ReadAt(o.block, first); err != nil {
		return cause(err)
	}
	if err := o.buffer.Flush(); err != nil {
		return o.named(err)
	}
	z.Reuse(o.block, int(b.FirstBit-8*first), int(b.EndBit-8*first), b.End-b.Start)
	return nil
}
