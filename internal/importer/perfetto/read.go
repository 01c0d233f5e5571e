// Package perfetto reads Perfetto's protobuf format: PyTorch's .pftrace, and the
// track events of any other writer. It gives the events that PyTorch's JSON export
// of the same recording has.
//
// A file is a list of packets. A packet may refer to text that an earlier one of its
// sequence interned, and to a track that any other describes. Host slices come as
// begins and ends (pairs.go), and GPU work as whole render stages (gpu.go).
package perfetto

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A reader takes one file from its first packet to its last.
type reader struct {
	packets int // since countPackets
	builder *event.Builder
	stream  *source.Stream
	offset  int64 // of the current packet, or of the compressed one around it
	err     error

	stateSize int
	expanded  int64
	hasEvents bool

	// isPyTorch is set if the file starts as PyTorch's do. Times then count from baseTime.
	isPyTorch bool
	baseTime  int64

	latest    latestPacket
	sequences map[uint64]*sequence
	sequence  *sequence // of the current packet
	clocks    clocks
	tracks    tracks
	layouts   layouts
	args      args
	held      held
	gpu       gpu
	output    output
	unpacker  unpacker

	noText text

	// Scratch.
	numbers    []uint64
	categories []categoryID
}

// Read is the event.Reader for Perfetto's protobuf.
func Read(ctx context.Context, in event.Input, b *event.Builder) error {
	r := &reader{
		builder: b, stream: in.Stream, sequences: map[uint64]*sequence{},
		clocks: newClocks(), tracks: newTracks(), layouts: newLayouts(), args: newArgs(), gpu: newGPU(), output: newOutput(b),
	}
	defer r.unpacker.close()
	var content io.Reader = in.Stream
	if b.Options().Cores() > 1 && in.Stream.Compression() != "" {
		ahead := source.NewReadAhead(in.Stream)
		defer ahead.Close()
		content = ahead
	}
	r.readPackets(ctx, content)
	if kind, isDamage := damageOf(r.err); isDamage {
		b.Damage.Add(kind, r.offset, 0)
		r.err = nil
	}
	switch {
	case r.err != nil:
		return r.err
	case !r.hasEvents && r.isPyTorch:
		return fmt.Errorf("byte %d: the file ends before its first event; copy it again", r.offset)
	case !r.hasEvents:
		return fmt.Errorf("%w: it is protobuf, but holds none of Perfetto's track events or GPU work", event.ErrNotTrace)
	}
	r.releaseRest()
	r.addGraphEdges()
	r.flush()
	b.Advance(r.offset)
	return r.err
}

var errSecondTrace = errors.New("another trace follows")

// damageOf tells the errors that keep what was read before them. Reading cannot go
// on after one: without one begin or end, all later ones would pair wrongly.
func damageOf(err error) (kind string, isDamage bool) {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return event.CutFile, true
	case errors.Is(err, errBroken):
		return event.BrokenPacket, true
	case errors.Is(err, errSecondTrace):
		return event.TrailingEvents, true
	}
	return "", false
}

const windowSize = 64 << 10 // stays in the processor's cache

// readPackets reads the outermost message, a window at a time.
func (r *reader) readPackets(ctx context.Context, content io.Reader) {
	windows := bufio.NewScanner(content)
	windows.Buffer(make([]byte, windowSize), maxPacketSize+windowSize)
	windows.Split(wholeFields)
	for r.err == nil && windows.Scan() {
		start := r.offset
		for f := r.fieldsOf(windows.Bytes()); r.err == nil && f.next(); {
			if f.tag == tracePacket {
				r.readPacket(ctx, f.bytes())
			}
			if r.err == nil {
				r.offset = start + int64(f.at)
			}
		}
		r.builder.Advance(r.offset)
		r.countPackets()
		r.fail(ctx.Err())
	}
	if errors.Is(windows.Err(), bufio.ErrTooLong) {
		r.tooLarge()
	}
	r.fail(windows.Err())
}

// wholeFields is a bufio.SplitFunc for as many whole fields as the data holds.
func wholeFields(data []byte, atEOF bool) (advance int, token []byte, err error) {
	size := 0
	for size >= 0 && advance < len(data) {
		rest := data[advance:]
		if _, size = shortField(rest, tracePacket); size == 0 {
			_, _, size = protowire.ConsumeField(rest)
		}
		advance += max(size, 0)
	}
	switch {
	case advance > 0:
		return advance, data[:advance], nil
	case size < 0 && !errors.Is(protowire.ParseError(size), io.ErrUnexpectedEOF):
		return 0, nil, errBroken
	case size < 0 && atEOF:
		return 0, nil, io.ErrUnexpectedEOF
	}
	return 0, nil, nil
}
