package source

import (
	"io"

	"github.com/kinetrace/kinetrace/internal/base/relay"
)

// A ReadAhead reads a stream on a goroutine of its own, so that one core
// decompresses while another scans.
type ReadAhead struct {
	full, empty chan *chunk
	stop, done  chan struct{}
	current     *chunk
	panicked    relay.Panic
}

type chunk struct {
	buf    []byte
	unread []byte
	err    error
}

const (
	chunksAhead    = 4
	chunkAheadSize = 512 << 10
	// A chunk has this much room on each side of its text, for Borrow.
	chunkMargin = 16 << 10
)

// NewReadAhead starts reading. The caller closes it.
func NewReadAhead(stream io.Reader) *ReadAhead {
	r := &ReadAhead{
		full: make(chan *chunk, chunksAhead), empty: make(chan *chunk, chunksAhead),
		stop: make(chan struct{}), done: make(chan struct{}),
		current: &chunk{},
	}
	for range chunksAhead - 1 {
		r.empty <- &chunk{}
	}
	go func() {
		defer close(r.done)
		defer close(r.full)
		r.panicked.Catch(func() { r.run(stream) })
	}()
	return r
}

func (r *ReadAhead) run(stream io.Reader) {
	for {
		select {
		case <-r.stop:
			return
		case c := <-r.empty:
			if c.buf == nil {
				c.buf = make([]byte, chunkAheadSize+2*chunkMargin)
			}
			text := c.buf[chunkMargin:][:chunkAheadSize]
			var size int
			var err error
			for size < len(text) && err == nil {
				var n int
				n, err = stream.Read(text[size:])
				size += n
			}
			c.unread, c.err = text[:size], err
			r.full <- c
			if err != nil {
				return
			}
		}
	}
}

// next returns the chunk after the current one, or resumes the panic that took its place.
func (r *ReadAhead) next() *chunk {
	c, ok := <-r.full
	if !ok {
		r.panicked.Resume()
	}
	return c
}

// Read implements io.Reader.
func (r *ReadAhead) Read(p []byte) (int, error) {
	for len(r.current.unread) == 0 {
		if r.current.err != nil {
			return 0, r.current.err
		}
		r.empty <- r.current
		r.current = r.next()
	}
	n := copy(p, r.current.unread)
	r.current.unread = r.current.unread[n:]
	return n, nil
}

// Borrow is a Read that saves the copy. It returns prefix and then the next bytes,
// with kilobytes of capacity to spare. The caller may change them all, until the
// next call of any method. It returns nil if Read must be used instead.
func (r *ReadAhead) Borrow(prefix []byte) []byte {
	if len(r.current.unread) > 0 || r.current.err != nil || len(prefix) > chunkMargin {
		return nil
	}
	next := r.next()
	text := next.buf[chunkMargin-len(prefix) : chunkMargin+len(next.unread)]
	copy(text, prefix) // which may lie in the present chunk
	r.empty <- r.current
	r.current, next.unread = next, nil
	return text
}

// Close returns once the stream is no longer being read.
func (r *ReadAhead) Close() {
	close(r.stop)
	<-r.done
}
