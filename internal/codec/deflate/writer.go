// Package deflate writes gzip streams (RFC 1951 and 1952). On traces it is faster
// than the fastest level of Go's libraries, and nearly as tight as their default. It
// takes any other data too, but packs it loosely. The bytes written depend on nothing
// but the text and the blocks reused: not on the processor, the cores or the sizes of writes.
package deflate

import (
	"encoding/binary"
	"io"
	"io/fs"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/relay"
	"github.com/kinetrace/kinetrace/internal/codec/checksum"
	"github.com/kinetrace/kinetrace/internal/codec/vector"
)

const (
	chunkSize = 2 * blockSize
	header    = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff" // no name, no time, an unknown system
	lastBlock = "\x03\x00"                                 // empty, in the fixed codes
)

// A chunk is a stretch of text that one core compresses, with the history before it.
type chunk struct {
	text     []byte
	start    int // of the stretch
	matcher  matcher
	coder    blockCoder
	running  sync.WaitGroup
	panicked relay.Panic
}

// addHistory moves the start of a chunk that has no text of its own yet.
func (c *chunk) addHistory(text []byte) {
	text = text[max(0, len(text)-historySize):]
	c.text = append(append(c.text[:0], c.text[len(text):]...), text...)
}

// compress ends at a whole byte, so that the outputs of chunks can be joined.
func (c *chunk) compress() {
	end := len(c.text)
	text := append(c.text, make([]byte, textPadding)...)
	if c.start < end {
		c.matcher.reset()
		c.matcher.survey(text, 0, c.start)
	}
	for from := c.start; from < end; from += blockSize {
		to := min(from+blockSize, end)
		c.coder.writeBlock(text[from:to], c.matcher.parse(text, from, to))
	}
	c.coder.writeStored(nil)
}

// A Writer compresses to one gzip member. It writes only on its caller's goroutine.
type Writer struct {
	out        io.Writer
	vectorised bool
	chunks     []*chunk // a ring, with nil for those not needed yet
	turn       int
	isStarted  bool
	crc        checksum.Digest
	size       uint32
	reused     int64 // how much of the text to come is in a reused block
	err        error
}

// NewWriter returns a Writer that compresses on so many cores.
func NewWriter(out io.Writer, cores int) *Writer {
	w := &Writer{out: out, vectorised: vector.AVX2, chunks: make([]*chunk, 1)}
	if cores > 1 {
		w.chunks = make([]*chunk, cores+1)
	}
	w.chunks[0] = new(chunk) // its text grows, since many outputs are small
	return w
}

// Write implements io.Writer.
func (w *Writer) Write(p []byte) (n int, err error) {
	for n < len(p) && w.err == nil {
		c := w.chunks[w.turn]
		more := p[n:min(len(p), n+c.start+chunkSize-len(c.text))]
		if w.reused > 0 {
			more = p[n:][:min(int64(len(p)-n), w.reused)]
			w.reused -= int64(len(more))
			c.addHistory(more)
		} else {
			c.text = append(c.text, more...)
		}
		w.crc.Add(more)
		w.size, n = w.size+uint32(len(more)), n+len(more)
		if len(c.text) == c.start+chunkSize {
			w.startNext(c)
		}
	}
	return n, w.err
}

// Reuse takes a block of another stream, from bit first of packed to bit end, for the next
// size bytes of the text. They must still be written. The block must not be a stored one, and
// must have followed the same 32 KiB of text.
func (w *Writer) Reuse(packed []byte, first, end int, size int64) {
	if w.err == nil {
		w.startNext(w.chunks[w.turn])
		w.chunks[w.turn].coder.copyBlock(packed, first, end)
		w.reused = size
	}
}

func (w *Writer) startNext(full *chunk) {
	history := full.text[len(full.text)-historySize:]
	w.compress(full)
	w.turn = (w.turn + 1) % len(w.chunks)
	if w.chunks[w.turn] == nil {
		w.chunks[w.turn] = &chunk{text: make([]byte, 0, historySize+chunkSize+textPadding)}
	}
	c := w.chunks[w.turn]
	w.drain(c)
	c.text, c.start = append(c.text[:0], history...), historySize
}

func (w *Writer) compress(c *chunk) {
	c.matcher.vectorised, c.coder.vectorised = w.vectorised, w.vectorised
	if len(w.chunks) == 1 {
		c.compress()
	} else {
		c.running.Go(func() { c.panicked.Catch(c.compress) })
	}
}

// drain waits for what a chunk has been given to do, and writes the result.
func (w *Writer) drain(c *chunk) {
	c.running.Wait()
	if c.panicked.Happened() {
		w.chunks, w.err = nil, fs.ErrClosed // so that a deferred Close does nothing
		c.panicked.Resume()
	}
	w.emit(c.coder.out[:c.coder.at])
	c.coder.at = 0
}

func (w *Writer) emit(p []byte) {
	if len(p) > 0 && !w.isStarted {
		w.isStarted = true
		w.emit([]byte(header))
	}
	if len(p) > 0 && w.err == nil {
		_, w.err = w.out.Write(p)
	}
}

// Close ends the member. It does not close the writer below.
func (w *Writer) Close() error {
	if w.chunks == nil {
		return w.err
	}
	w.compress(w.chunks[w.turn])
	for i := range w.chunks {
		if c := w.chunks[(w.turn+1+i)%len(w.chunks)]; c != nil {
			w.drain(c)
		}
	}
	w.emit(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32([]byte(lastBlock), w.crc.Sum()), w.size))
	err := w.err
	w.chunks, w.err = nil, fs.ErrClosed
	return err
}
