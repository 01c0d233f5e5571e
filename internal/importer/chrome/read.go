// Package chrome reads and rewrites traces in Chrome's JSON format, which is
// what PyTorch's profiler writes. It recovers what it can of a damaged file.
//
// [Read] and [Rewrite] run the same scanner, and give the same events however
// many cores they use. Reading has three layers: document.go reads the text
// around the event array, predict.go reads events whose layout it has seen
// before, and recover.go reads all others, with repairs if need be.
package chrome

import (
	"cmp"
	"context"
	"io"
	"math"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/codec/vector"
	"github.com/kinetrace/kinetrace/internal/event"
)

// Read is the event.Reader for Chrome's JSON.
func Read(ctx context.Context, in event.Input, b *event.Builder) error {
	return newReader().read(ctx, in, b)
}

// A reader takes one file from its first byte to its last.
type reader struct {
	pieceSize  int64                      // of a plain file that is read on several cores
	keepHalves bool                       // end events keep their own text when they become slices
	vectorised bool                       // the assembly may run
	opened     func()                     // called, if set, once the text before the events is read
	copyKnown  func(*source.Stream) error // called, if set, at the first event; it may read on

	builder  *event.Builder
	options  event.ReadOptions
	scanner  *scanner
	document document
	pairs    pairs
	state    arrayState
}

func newReader() *reader {
	return &reader{pieceSize: 1 << 20, vectorised: vector.AVX2, pairs: pairs{open: map[event.Lane][]openSlice{}}}
}

func (r *reader) read(ctx context.Context, in event.Input, b *event.Builder) error {
	if err := source.RefuseForeign(in.File.Path, in.Head); err != nil {
		return err
	}
	r.builder, r.options = b, b.Options()
	var text io.Reader = in.Stream
	if r.options.Cores() > 1 && in.Stream.Compression() != "" {
		ahead := source.NewReadAhead(in.Stream)
		defer ahead.Close()
		text = ahead
	}
	s := r.newScanner()
	defer s.release()
	s.reset(ctx, text, 0)
	r.scanner, r.document.window = s, &s.window

	if err := r.document.readHead(in.File.Named); err != nil {
		return cmp.Or(s.err, err)
	}
	s.bare, s.loose = r.document.bare, r.document.loose
	if r.opened != nil {
		r.opened()
	}
	if err := r.readEvents(ctx, in.Stream); err != nil {
		return err
	}
	err := r.document.readTail(r.state)
	for _, begin := range r.pairs.unended() {
		b.Damage.Add(event.Unpaired, begin.offset, 0)
	}
	b.Members = r.document.members
	b.Damage.Merge(r.document.damage...)
	b.Advance(s.offset())
	return cmp.Or(s.err, err)
}

func (r *reader) readEvents(ctx context.Context, stream *source.Stream) error {
	s := r.scanner
	var b block
	s.separate(&b, 0)
	if err := r.deliver(&b, s.offset()); err != nil {
		return err
	}
	if r.copyKnown != nil {
		if err := r.copyKnown(stream); err != nil {
			return err
		}
	}
	if plain, size, isPlain := stream.Plain(); r.state == arrayOpen && isPlain && size > 2*r.pieceSize {
		mapper := stream.Mapper(windowPadding)
		defer mapper.Close()
		if r.options.Cores() > 1 || mapper != nil {
			if err := r.readSplit(ctx, plainFile{plain, size, mapper}); err != nil {
				return err
			}
		}
	}
	return r.readUpTo(&b, math.MaxInt64)
}

// readUpTo reads, on one core, the events that start before the offset stop.
func (r *reader) readUpTo(b *block, stop int64) error {
	s := r.scanner
	for r.state == arrayOpen && s.offset() < stop {
		if err := s.scan(b, min(s.offset()+windowSize, stop)); err != nil {
			return err
		}
		if err := r.deliver(b, s.offset()); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) newScanner() *scanner {
	return &scanner{
		window: window{builder: r.builder}, vectorised: r.vectorised, keepText: r.options.Text, omit: r.options.Omit,
		bare: r.document.bare, loose: r.document.loose,
	}
}

// deliver passes on the next block of the file, which ends at offset.
func (r *reader) deliver(b *block, offset int64) error {
	if len(b.halves) > 0 {
		if err := r.join(b); err != nil {
			return err
		}
	}
	r.state = b.state
	r.builder.Damage.Merge(b.damage...)
	r.builder.Advance(offset)
	if err := r.builder.CountOmitted(b.omitted); err != nil {
		return err
	}
	return r.builder.AddPage(&b.Page)
}
