package chrome

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

const (
	windowSize = 256 << 10 // stays in the processor's cache
	// windowPadding zero bytes follow the text, so the scanner can load whole
	// words without asking where the text ends: no token contains a zero.
	windowPadding = 2 * edgeSize
)

// A window is the part of a stream that the scanner has in view.
type window struct {
	builder *event.Builder
	ctx     context.Context
	reader  io.Reader
	buf     []byte // in room, unless it is borrowed from reader
	room    []byte
	mapped  []byte // if set, buf is its start, and the padding follows this instead
	pos     int    // the first byte not yet consumed
	base    int64  // the offset of buf[0] in the stream
	eof     bool
	err     error // why the stream ended early
	// Before this offset, the braces of searched text have been counted.
	counted int64
}

// reset points the window at a stream whose next byte is at offset.
func (w *window) reset(ctx context.Context, reader io.Reader, offset int64) {
	if w.room == nil {
		w.room = spareRooms.Get().(*[windowSize + windowPadding]byte)[:]
	}
	*w = window{builder: w.builder, ctx: ctx, reader: reader, buf: w.room[:0], room: w.room, base: offset}
	clear(w.padded())
}

func (w *window) offset() int64 { return w.base + int64(w.pos) }
func (w *window) rest() []byte  { return w.buf[w.pos:] }

// padded returns buf and what follows it, up to the end of the padding.
func (w *window) padded() []byte {
	if w.mapped != nil {
		return w.mapped[:len(w.mapped)+windowPadding]
	}
	return w.buf[:len(w.buf)+windowPadding]
}

// fill brings more of the stream into view, and reports whether there was any.
// It at least doubles rest, so retrying a scan after each fill stays linear.
func (w *window) fill() bool {
	if w.eof {
		return false
	}
	w.err = w.ctx.Err()
	if w.err != nil {
		w.eof = true
		return false
	}
	rest := w.rest()
	w.base, w.pos, w.mapped = w.offset(), 0, nil
	ahead, isAhead := w.reader.(*source.ReadAhead)
	if isAhead {
		if text := ahead.Borrow(rest); text != nil {
			w.buf = text
			clear(w.padded()[len(text):])
			return len(text) > len(rest) || w.fill()
		}
	}
	if need := 2*len(rest) + windowPadding; need > len(w.room) {
		w.room = make([]byte, need)
	}
	room := w.room
	kept := copy(room, rest)
	size, want := kept, max(windowSize, 2*kept)
	// Stopping after a short read lets the next fill borrow again.
	for size < want && !w.eof && (size <= 2*kept || !isAhead) {
		n, err := w.reader.Read(room[size:want])
		size += n
		w.eof = err != nil
		if err != nil && !errors.Is(err, io.EOF) {
			w.err = fmt.Errorf("byte %d: %w", w.base+int64(size), err)
		}
	}
	w.buf = room[:size]
	clear(w.padded()[size:])
	return size > kept
}

// peek returns rest cut to n bytes, or fewer at the end of the stream. What
// it returns does not depend on how the stream was read so far.
func (w *window) peek(n int) []byte {
	for len(w.rest()) < n && w.fill() {
		if n > 2*lookahead {
			w.countBraces(min(n, len(w.rest())))
		}
	}
	return w.rest()[:min(n, len(w.rest()))]
}

// countBraces counts the scraps of events in the next n bytes, which are searched
// rather than read. A real event has two braces, or a few more in a kernel's name.
func (w *window) countBraces(n int) {
	const perEvent = 4
	if from := int(max(w.counted-w.offset(), 0)); from < n {
		w.counted = w.offset() + int64(n)
		w.countEvents(bytes.Count(w.rest()[from:n], []byte("{")) / perEvent)
	}
}

// countEvents ends the stream if the file demands too much.
func (w *window) countEvents(count int) {
	if err := w.builder.CountEvents(count, w.offset()); err != nil && w.err == nil {
		w.err, w.eof = err, true
	}
}

// next skips white space and returns the byte after it without consuming it.
func (w *window) next() (c byte, ok bool) {
	for {
		w.pos = jsonscan.Space(w.buf, w.pos)
		if w.pos < len(w.buf) {
			return w.buf[w.pos], true
		}
		if !w.fill() {
			return 0, false
		}
	}
}

// scan applies a scanning function to rest until it is no longer Incomplete
// for want of filling. It stays Incomplete past maxEventSize.
func (w *window) scan(token func([]byte) (int, jsonscan.Status)) (int, jsonscan.Status) {
	for {
		rest := w.rest()
		end, status := token(rest[:min(len(rest), maxEventSize)])
		if status != jsonscan.Incomplete || len(rest) >= maxEventSize || !w.fill() {
			return end, status
		}
	}
}

// take consumes size bytes, or fewer at the end of the stream, and yields them in pieces.
func (w *window) take(size int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for size > 0 && (len(w.rest()) > 0 || w.fill()) {
			piece := w.rest()[:min(size, int64(len(w.rest())))]
			w.pos, size = w.pos+len(piece), size-int64(len(piece))
			if !yield(piece) {
				return
			}
		}
	}
}

// discard consumes the rest of the stream.
func (w *window) discard() {
	for w.pos = len(w.buf); w.fill(); {
		w.pos = len(w.buf)
	}
}
