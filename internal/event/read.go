package event

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/kinetrace/kinetrace/internal/codec/source"
)

// Omissions are parts of a trace that a reader may do without.
type Omissions uint8

// The omissions.
const (
	// LaunchFlows are the arrows from launches to their work, which can be a third of the events and say
	// nothing that correlation ids do not. Without them, indexes do not follow the file, though Meta counts them.
	// The edges of graphs are of the same Kind, but keep their times, lanes and ids.
	LaunchFlows Omissions = 1 << iota
	// BookkeepingArgs are those for which IsBookkeeping holds. Only JSON is read faster without them.
	BookkeepingArgs
	// Unanalysed is all that no analysis reads.
	Unanalysed = LaunchFlows | BookkeepingArgs
)

// ReadOptions adjust a read.
type ReadOptions struct {
	// Jobs is how many cores may work on the file; 0 means all.
	Jobs int
	// Text makes Event.Text available while a file is streamed.
	Text bool
	// Omit leaves things out, unless Text is set.
	Omit Omissions
	// Progress, if set, is told roughly how many bytes of the file have been read.
	Progress func(bytes int64)
	// Loaded, if set, is told by Load what the trace holds so far. It may pause the read, or end it with an error.
	Loaded func(events int, bytes int64) error
}

// Cores returns how many cores may work on the file.
func (o ReadOptions) Cores() int { return cmp.Or(max(o.Jobs, 0), runtime.GOMAXPROCS(0)) }

// An Input is an opened file, decompressed.
type Input struct {
	File   source.File
	Stream *source.Stream
	Head   []byte // the start of the stream; valid until the first Read
}

// A Reader gives a Builder the events of a file, in the file's order. It stops
// at the Builder's first error, and soon after ctx is done.
type Reader func(ctx context.Context, in Input, b *Builder) error

// Load reads a whole trace into memory.
func Load(ctx context.Context, file source.File, options ReadOptions, read Reader, amendments ...Amendment) (*Trace, error) {
	options.Text = false
	t := &Trace{cores: corePool{count: options.Cores()}}
	a := newAssembler(t, options.Cores())
	b := newBuilder(options, func(p *Page) error {
		a.add(p)
		if options.Loaded == nil {
			return nil
		}
		return options.Loaded(t.Len(), a.bytes.Load()+p.dictionary.Size())
	})
	meta, err := b.run(ctx, file, read)
	a.finish()
	if err != nil {
		return nil, err
	}
	t.finish(meta, b.Dictionary())
	for _, amendment := range amendments {
		t.amend(amendment, b.Dictionary())
	}
	return t, nil
}

// Scan streams a file in constant memory. It calls visit for each event on the
// calling goroutine, and stops at its first error.
func Scan(ctx context.Context, file source.File, options ReadOptions, read Reader, visit func(Event) error) (*Meta, error) {
	return ScanPages(ctx, file, options, read, func(p *Page) error {
		for i := range p.Rows {
			if err := visit(p.Event(i)); err != nil {
				return err
			}
		}
		return nil
	})
}

// ScanPages is Scan for a page at a time.
func ScanPages(ctx context.Context, file source.File, options ReadOptions, read Reader, visit func(*Page) error) (*Meta, error) {
	b := newBuilder(options, visit)
	b.streaming = true
	return b.run(ctx, file, read)
}

func (b *Builder) run(ctx context.Context, file source.File, read Reader) (*Meta, error) {
	stream, head, err := file.OpenAny()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	defer stream.Close()
	b.stream = stream
	if b.options.Text {
		stream.LogBlocks()
	}
	err = read(ctx, Input{file, stream, head}, b)
	if err == nil {
		err = b.flush()
	}
	faults := stream.Faults()
	switch {
	case b.visitErr != nil:
		return nil, b.visitErr
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && len(faults) > 0 && !errors.Is(err, source.ErrLimit):
		return nil, fmt.Errorf("%s: byte %d: no event could be read: %s; copy the file again",
			file.Path, faults[0].Offset, Damage{Kind: faults[0].Kind}.Meaning())
	case err != nil:
		return nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	for _, fault := range faults {
		b.Damage.Add(fault.Kind, fault.Offset, 0)
	}
	for _, damage := range stream.Inherited() {
		b.Damage.Merge(Damage(damage))
	}
	return &Meta{
		Path: file.Path, Compression: stream.Compression(), Bytes: b.offset, Extent: b.extent,
		Members: b.Members, Damage: b.Damage.sorted(), Blocks: stream.Blocks(),
	}, nil
}
