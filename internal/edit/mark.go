package edit

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/codec/jsonscan"
	"github.com/kinetrace/kinetrace/internal/codec/source"
)

// Marking returns a writer that names a command in the trace that passes through
// it, so that the copy is never taken for a recording. The mark is the first key
// of the first object, which in a bare array is an event. That object's first
// key must come in one write with its brace.
func Marking(out io.Writer, command string) io.Writer { return &marker{out: out, command: command} }

type marker struct {
	out     io.Writer
	command string
	done    bool
}

var earlierMark = lazy.Regexp(`^\s*"` + source.WrittenByKey + `"\s*:\s*"[a-z-]+"\s*,`)

// Unwrap is for source.Stream.Reuse, which comes well after the mark.
func (m *marker) Unwrap() io.Writer { return m.out }

func (m *marker) Write(p []byte) (int, error) {
	if m.done {
		return m.out.Write(p)
	}
	start := bytes.IndexByte(p, '{') + 1
	if start == 0 {
		return m.out.Write(p)
	}
	m.done = true
	mark, rest := fmt.Appendf(nil, "%q: %q", source.WrittenByKey, m.command), p[start:]
	rest = rest[len(earlierMark().Find(rest)):]
	if !bytes.HasPrefix(rest[jsonscan.Space(rest, 0):], []byte("}")) {
		mark = append(mark, ',')
	}
	if _, err := m.out.Write(slices.Concat(p[:start], mark, rest)); err != nil {
		return 0, err
	}
	return len(p), nil
}
