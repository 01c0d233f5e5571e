package source

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// maxGzipTailZeros is a little more than the nine zeros that end an empty
// gzip member.
const maxGzipTailZeros = 12

// A zeroTailReader shortens the run of zeros that ends a gzip file. A crash can
// leave a file's unwritten end as zeros, and those are valid codes: they would
// decode to the last match over and over, which can repeat whole events.
type zeroTailReader struct {
	in   *bufio.Reader
	held int64 // zeros taken from in and not yet delivered
}

func newZeroTailReader(r io.Reader) *zeroTailReader {
	return &zeroTailReader{in: bufio.NewReaderSize(r, 64<<10)}
}

func (r *zeroTailReader) Read(p []byte) (int, error) {
	if r.held == 0 && r.in.Buffered() == 0 { // a long read then spares the copy through the buffer
		n, err := r.in.Read(p)
		data := bytes.TrimRight(p[:n], "\x00")
		if r.held = int64(n - len(data)); r.held > 0 && errors.Is(err, io.EOF) {
			err = nil // until the zeros are delivered
		}
		return len(data), err
	}
	for {
		_, err := r.in.Peek(1)
		if errors.Is(err, io.EOF) && r.held > 0 {
			r.held = min(r.held, maxGzipTailZeros)
			return r.deliverZeros(p), nil
		}
		if err != nil {
			return 0, err
		}
		buffered, _ := r.in.Peek(r.in.Buffered())
		switch data := bytes.TrimRight(buffered, "\x00"); {
		case len(data) == 0:
			r.held += int64(len(buffered))
			_, _ = r.in.Discard(len(buffered))
		case r.held > 0:
			return r.deliverZeros(p), nil
		default:
			return r.in.Discard(copy(p, data))
		}
	}
}

func (r *zeroTailReader) deliverZeros(p []byte) int {
	n := min(int64(len(p)), r.held)
	clear(p[:n])
	r.held -= n
	return int(n)
}
