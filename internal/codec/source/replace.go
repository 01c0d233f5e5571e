package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// This file decides which existing files an output may replace. It goes by
// content, because the file in danger is often no input: in "report -o job/*.gz"
// the shell makes the first trace the output, and only the others inputs.

// inspectSize is how much of an existing file is examined. A trace can start
// with a page or two of log text.
const inspectSize = 64 << 10

// An existing file is what an output would replace.
type existing struct {
	// recording describes content that kinetrace cannot make again: a trace, a
	// memory snapshot, an annotation file. It is "" for anything else.
	recording string
	// writtenBy is the command, if this is a trace that kinetrace wrote.
	writtenBy string
}

const aTrace = "a trace"

func inspect(path string) (existing, error) {
	stream, _, err := Local(path).openText()
	var text []byte
	if err == nil {
		defer stream.Close()
		text, err = io.ReadAll(io.LimitReader(stream, inspectSize))
	}
	if err != nil {
		return existing{}, fmt.Errorf("cannot check that it is not a recording: %w", cause(err))
	}
	head := text[:min(len(text), headSize)]
	if isHTML(head) {
		return existing{}, nil // a report, which holds JSON too
	}
	if foreign := recognise(path, head); foreign != nil {
		return existing{recording: "data of another program (" + foreign.Format + ")"}, nil
	}
	switch command := WrittenBy(path, head); {
	case command != "" && looksLikeJSON(head):
		return existing{writtenBy: command}, nil
	case bytes.Contains(text, []byte(`"traceEvents"`)), bytes.Contains(text, []byte(`"ph":`)):
		return existing{recording: aTrace}, nil
	case looksLikeJSON(text) && bytes.Contains(text, []byte(`"`)):
		return existing{recording: "JSON that may be a trace or its annotations"}, nil
	case startsAsTextPickle(head):
		return existing{recording: "a Python pickle"}, nil
	case len(stream.Faults()) > 0 || bytes.HasPrefix(text, make([]byte, gapSize)):
		return existing{recording: "damaged data that may be a trace"}, nil
	}
	return existing{}, nil
}

// startsAsTextPickle knows a dict or list in protocols 0 and 1, which have no magic number.
var startsAsTextPickle = startsWith("(dp", "(lp", "}q", "]q", "ccollections\n")

// refuseRecording is the check that can be made before the output is written.
func (e existing) refuseRecording() error {
	if e.recording == "" {
		return nil
	}
	return fmt.Errorf("it holds %s, and a recording is never replaced: choose another name, or delete the file first", e.recording)
}

// refuseOtherKind protects kinetrace's copies of traces, which may be all that
// is left of a job. A copy gives way only to another copy, and a merged trace to
// any trace. head is the start of the output.
func (e existing) refuseOtherKind(head []byte) error {
	command := WrittenBy("", head)
	if e.writtenBy == "" || command != "" && (command != mergeCommand || e.writtenBy == mergeCommand) {
		return nil
	}
	return fmt.Errorf("it holds a trace written by %s, and this output is of another kind: choose another name, or delete the file first", e.writtenBy)
}

func refuseInput(output fs.FileInfo, inputs []File) error {
	for _, in := range inputs {
		if in.info != nil && os.SameFile(in.info, output) {
			return fmt.Errorf("it is the input %s, and inputs are never changed: choose another name", in.Path)
		}
	}
	return nil
}

var errReadOnly = errors.New("it is read-only: choose another name, or make it writable first")

// refuseReadOnly is needed because renaming over a file takes no permission on
// the file itself. A file that nobody may write is refused to root as well.
func refuseReadOnly(path string, info fs.FileInfo) error {
	if info.Mode().Perm()&0o222 == 0 || !mayWrite(path) {
		return errReadOnly
	}
	return nil
}
