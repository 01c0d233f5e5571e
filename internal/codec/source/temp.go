package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/relay"
)

// A Temp holds temporary files until it is closed. Its zero value is ready, and
// safe for concurrent use.
type Temp struct {
	mu     sync.Mutex
	held   []io.Closer
	closed bool
}

// hold makes Close close c.
func (t *Temp) hold(c io.Closer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return errors.Join(fs.ErrClosed, c.Close())
	}
	t.held = append(t.held, c)
	return nil
}

// Close removes the files.
func (t *Temp) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var errs []error
	for _, c := range t.held {
		errs = append(errs, c.Close())
	}
	t.held, t.closed = nil, true
	return errors.Join(errs...)
}

// A Spool is a temporary file, which is written from start to end.
type Spool struct {
	file     *os.File
	size     int64
	unlinked bool
}

func tempError(err error) error {
	return fmt.Errorf("make a temporary copy (TMPDIR chooses where): %w", cause(err))
}

// NewSpool returns an empty temporary file.
func (t *Temp) NewSpool() (*Spool, error) {
	file, err := os.CreateTemp("", "kinetrace-input-*")
	if err != nil {
		return nil, tempError(err)
	}
	// Unlinked now, it disappears even if we are killed. Windows refuses.
	s := &Spool{file: file, unlinked: os.Remove(file.Name()) == nil}
	return s, t.hold(closerFunc(s.remove))
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

func (s *Spool) remove() error {
	err := s.file.Close()
	if !s.unlinked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}

func (s *Spool) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	s.size += int64(n)
	if err != nil {
		err = tempError(err)
	}
	return n, err
}

// ReadAt implements io.ReaderAt.
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) { return s.file.ReadAt(p, offset) }

// Size returns how many bytes have been written.
func (s *Spool) Size() int64 { return s.size }

// File returns what has been written, under a name.
func (s *Spool) File(name string) File { return fromSection(name, s, 0, s.size) }

// A contextReader stops once its context is done.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// copied returns f with the bytes that open gives in place of its own.
func (t *Temp) copied(ctx context.Context, f File, open func() (io.ReadCloser, error)) (File, error) {
	spool, err := t.NewSpool()
	if err != nil {
		return File{}, err
	}
	if err := relay.Await(ctx, func() error {
		r, err := open()
		if err != nil {
			return cause(err)
		}
		defer r.Close()
		_, err = io.Copy(spool, contextReader{ctx, r})
		return err
	}); err != nil {
		return File{}, err
	}
	f.open, f.Size, f.isPipe = spool.File(f.Path).open, spool.size, false
	return f, nil
}

// copiedAsStored returns f with a temporary copy of its bytes.
func (t *Temp) copiedAsStored(ctx context.Context, f File) (File, error) {
	return t.copied(ctx, f, func() (io.ReadCloser, error) { return f.open() })
}

// Keep returns f in a form that can be opened any number of times.
func (t *Temp) Keep(ctx context.Context, f File) (File, error) {
	if !f.isPipe {
		return f, nil
	}
	return t.copiedAsStored(ctx, f)
}

// Unpack returns f in a form whose streams are Plain. Damage to its compression
// is an error. Naming the file in an error is left to the caller.
func (t *Temp) Unpack(ctx context.Context, f File) (File, error) {
	f, err := t.Keep(ctx, f)
	if err != nil {
		return File{}, err
	}
	stream, _, err := f.openText()
	if err != nil {
		return File{}, err
	}
	if _, _, isPlain := stream.Plain(); isPlain {
		return f, stream.Close()
	}
	plain, err := t.copied(ctx, f, func() (io.ReadCloser, error) { return stream, nil })
	if err != nil {
		return File{}, err
	}
	return plain, stream.refuseFaults(FaultCut, FaultCorrupt, FaultChecksum)
}

// RandomAccess is Stream.Plain for any stream that has not been read yet. One
// that is not plain is copied to a temporary file.
func (t *Temp) RandomAccess(ctx context.Context, stream *Stream) (io.ReaderAt, int64, error) {
	if r, size, isPlain := stream.Plain(); isPlain {
		return r, size, nil
	}
	spool, err := t.NewSpool()
	if err != nil {
		return nil, 0, err
	}
	size, err := io.Copy(spool, contextReader{ctx, stream})
	return spool, size, err
}
