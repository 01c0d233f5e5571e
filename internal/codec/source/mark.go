package source

import (
	"bytes"
	"path/filepath"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
)

// WrittenByKey starts every trace that kinetrace writes, and names the command.
// It is the first key of the trace, or of the first event in a bare array.
const WrittenByKey = "kinetraceWrittenBy"

const mergeCommand = "merge"

var writtenBy = lazy.Regexp(`"` + WrittenByKey + `"\s*:\s*"([a-z-]+)"`)

// WrittenBy returns the command that wrote the trace at path, whose text starts
// with head, or "" if the trace is not known to be kinetrace's.
func WrittenBy(path string, head []byte) string {
	if bytes.Contains(head, []byte(WrittenByKey)) {
		if match := writtenBy().FindSubmatch(head); match != nil {
			return string(match[1])
		}
	}
	// Stored files from before the key existed have these signs.
	switch {
	case bytes.Contains(head, []byte(`"kinetraceMerged"`)):
		return mergeCommand
	case strings.Contains(filepath.Base(path), ".annotated"):
		return "annotate"
	}
	return ""
}

// WrittenBy opens the file to apply the function of that name. It returns "" for
// a file that cannot be read.
func (f File) WrittenBy() string {
	stream, head, err := f.openText()
	if err != nil {
		return ""
	}
	defer stream.Close()
	return WrittenBy(f.Path, head)
}
