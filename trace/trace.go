// Package trace reads and rewrites the JSON traces of PyTorch's profiler.
//
// It opens what every writer since 2020 has produced, plain or compressed with
// gzip or zstd, and recovers what it can of a damaged file. Legacy categories
// are given today's spelling. Times are integer nanoseconds, read from the
// digits; they never pass through a float.
//
// [Load] keeps a whole trace in about 25 bytes per event, [Scan] streams one in
// constant memory, and [Rewrite] streams one to a changed copy.
package trace

import (
	"context"
	"io"
	"iter"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
)

// An Input is where a trace comes from. Compression and text encoding are
// found from its content.
type Input source.Sealed

// File returns the trace in the file at path.
func File(path string) Input { return Input(source.Seal(source.Local(path))) }

// Bytes returns the trace in b. Errors call it name.
func Bytes(name string, b []byte) Input { return Input(source.Seal(source.FromBytes(name, b))) }

// Stream returns the trace that r yields, which can be read once. Errors call
// it name.
func Stream(name string, r io.Reader) Input { return Input(source.Seal(source.FromReader(name, r))) }

func (in Input) file() source.File { return source.Sealed(in).File() }

// Options adjust a read. The zero value is the default.
type Options struct {
	// Jobs is how many cores may work on the trace; 0 means all. It changes no result.
	Jobs int
}

func (o Options) read() event.ReadOptions { return event.ReadOptions{Jobs: o.Jobs} }

// IsNotTrace reports whether err says that an input is no trace at all, rather
// than a trace that could not be read.
func IsNotTrace(err error) bool { return importer.IsNotTrace(err) }

// A Trace holds every event of a file with all its args. It never changes, so
// it can be read from many goroutines.
type Trace event.Trace

// Load reads a whole trace. Damage is not an error: see [Info.Damage].
func Load(ctx context.Context, in Input, options Options) (*Trace, error) {
	t, err := importer.LoadAny(ctx, in.file(), options.read())
	return (*Trace)(t), err
}

// Info returns what the file says beside its events.
func (t *Trace) Info() Info { return Info{(*event.Trace)(t).Meta()} }

// Len returns the number of events.
func (t *Trace) Len() int { return (*event.Trace)(t).Len() }

// At returns the event at a position in the file's event array.
func (t *Trace) At(index int) Event { return Event{(*event.Trace)(t).At(index)} }

// Events yields each event with its index, in file order, which is not time order.
func (t *Trace) Events() iter.Seq2[int, Event] {
	return func(yield func(int, Event) bool) {
		for i, e := range (*event.Trace)(t).Events() {
			if !yield(i, Event{e}) {
				return
			}
		}
	}
}

// Scan calls visit for each event in file order, on the calling goroutine, and
// stops at its first error. An event is valid only until visit returns; the
// strings and values taken from it can be kept.
func Scan(ctx context.Context, in Input, options Options, visit func(Event) error) (Info, error) {
	meta, err := importer.Scan(ctx, in.file(), options.read(), func(e event.Event) error { return visit(Event{e}) })
	return Info{meta}, err
}
