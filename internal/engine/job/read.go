package job

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/kinetrace/kinetrace/internal/base/relay"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
)

// A ReadFunc reduces one file to a value. It runs beside other calls of itself,
// and passes options on to package store.
type ReadFunc[T any] func(ctx context.Context, file source.File, options event.ReadOptions) (T, *event.Meta, error)

// Load loads each trace whole and reduces it with summarise, which must not
// keep the trace.
func Load[T any](ctx context.Context, j *Job, summarise func(*event.Trace) (T, error)) (*Result[T], error) {
	return Read(ctx, j, Loading(summarise))
}

// Loading returns the ReadFunc with which Load reads.
func Loading[T any](summarise func(*event.Trace) (T, error)) ReadFunc[T] {
	return func(ctx context.Context, file source.File, options event.ReadOptions) (value T, meta *event.Meta, err error) {
		t, err := importer.Load(ctx, file, options)
		if err != nil {
			return value, nil, err
		}
		if value, err = summarise(t); err != nil {
			return value, nil, Fatal(err)
		}
		return value, t.Meta(), nil
	}
}

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// Fatal marks an error of a ReadFunc as one that stops the whole job, such as
// a full disk. Any other error costs only its own file.
func Fatal(err error) error { return fatalError{err} }

// Read applies read to each file. It fails only if no file is a usable trace,
// or on a Fatal error.
func Read[T any](ctx context.Context, j *Job, read ReadFunc[T]) (*Result[T], error) {
	outcomes := make([]*Outcome[T], len(j.files))
	err := ReadEach(ctx, j, read, func(i int, o *Outcome[T]) error {
		outcomes[i] = o
		return nil
	})
	if err != nil {
		return nil, err
	}
	return Assemble(j, outcomes)
}

// An Outcome is what came of reading one file, here or in another process.
type Outcome[T any] struct {
	Value   T
	Meta    *event.Meta
	Err     error
	Skipped bool // Err only says that the file is of another kind, or need not be read
}

// ReadEach passes each file's outcome to take, from the workers' goroutines.
func ReadEach[T any](ctx context.Context, j *Job, read ReadFunc[T], take func(int, *Outcome[T]) error) error {
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	j.each(working, func(i int, options event.ReadOptions) {
		file, o := j.files[i], &Outcome[T]{}
		if j.hasCurrentCopy(working, file) {
			o.Err, o.Skipped = errAnnotated, true
		} else {
			o.Value, o.Meta, o.Err = read(working, file, options)
			o.Skipped = o.Err != nil && isOfAnotherKind(file, o.Err)
		}
		if errors.As(o.Err, new(fatalError)) {
			stop(o.Err)
		} else if err := take(i, o); err != nil {
			stop(err)
		}
	})
	return context.Cause(working)
}

// each calls work for every file, sharing the cores and the memory among them. A
// worker's panic goes on in the caller, where a server can confine it to one request.
func (j *Job) each(ctx context.Context, work func(i int, options event.ReadOptions)) {
	w := &workers{Options: j.options}
	for _, file := range j.files {
		w.total += file.Size
	}
	var next atomic.Int64
	var group sync.WaitGroup
	var panicked relay.Panic
	count := w.Memory.workers(min(w.Jobs, len(j.files)))
	for worker := range count {
		cores := (w.Jobs + worker) / count
		group.Go(func() {
			var c claim
			for i := int(next.Add(1)) - 1; i < len(j.files) && ctx.Err() == nil && !panicked.Happened(); i = int(next.Add(1)) - 1 {
				panicked.Catch(func() { work(i, w.readOptions(ctx, j.files[i], cores, &c)) })
				w.finished.Add(1)
				w.Memory.end(&c)
			}
		})
	}
	group.Wait()
	panicked.Resume()
}

// workers is what those of one pass over a job share.
type workers struct {
	Options
	total    int64        // bytes
	done     atomic.Int64 // bytes
	finished atomic.Int64 // files
}

// readOptions follow the reading of one file, to report progress and to claim memory.
func (w *workers) readOptions(ctx context.Context, file source.File, cores int, c *claim) event.ReadOptions {
	const revisionStep = 1 << 20 // asking Go for the heap's size takes microseconds
	var read, nextRevision int64
	return event.ReadOptions{
		Jobs: cores, Omit: w.Omit,
		Progress: func(bytes int64) {
			if w.Progress != nil {
				w.Progress(w.done.Add(bytes-read), w.total)
			}
			read = bytes
		},
		Loaded: func(events int, bytes int64) error {
			need := bytes + analysisBytes*int64(events)
			if need < nextRevision {
				return nil
			}
			nextRevision = need + revisionStep
			share := 1.0
			if 0 < read && read < file.Size {
				share = float64(read) / float64(file.Size)
			}
			fits, err := w.Memory.revise(ctx, c, stillNeeded(events, bytes, share))
			// The first trace always runs, as it does for any other command. An estimate is
			// reason enough to wait, but only what has been read is a reason to refuse.
			if err == nil && !fits && w.KeepsTraces && w.finished.Load() > 0 && !w.Memory.holds(stillNeeded(events, bytes, 1)) {
				return Fatal(fmt.Errorf("this command holds all its traces at once, and %s does not fit beside the others in the %d MB of memory available; "+
					"choose some with --ranks, export them and query the Parquet files, or set GOMEMLIMIT if more memory is free", file.Path, w.Memory.limit()/1e6))
			}
			return err
		},
	}
}
