package source

import (
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"github.com/kinetrace/kinetrace/internal/codec/deflate"
)

// maxCompressingCores is more than one writer can keep busy.
const maxCompressingCores = 8

// newCompressor returns the compressor that path's suffix asks for, or nil.
func newCompressor(path string, w io.Writer, jobs int) (io.WriteCloser, error) {
	if jobs <= 0 {
		jobs = runtime.GOMAXPROCS(0)
	}
	jobs = min(jobs, maxCompressingCores)
	switch strings.ToLower(filepath.Ext(path)) {
	case ".gz":
		return deflate.NewWriter(w, jobs), nil
	case ".zst":
		z, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(jobs), zstd.WithZeroFrames(true))
		if err != nil {
			return nil, err
		}
		return z, nil
	}
	return nil, nil
}

// A sink records the first write error, discards what follows, and reports
// success, so that a compressor always ends its goroutines in the usual way.
type sink struct {
	w   io.Writer
	err atomic.Pointer[error]
}

func (s *sink) Write(p []byte) (int, error) {
	if s.failure() == nil {
		if _, err := s.w.Write(p); err != nil {
			s.fail(err)
		}
	}
	return len(p), nil
}

func (s *sink) fail(err error) { s.err.CompareAndSwap(nil, &err) }

func (s *sink) failure() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}
