package graphs

import (
	"path/filepath"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/codec/source"
)

// The files that the Python package's trace_handler writes beside a trace. The
// star is the part that they share with the trace's name: its rank and time.
const (
	labelsCompanion  = "kernel_annotations_*.json.gz"
	GraphsCompanion  = "cuda_graphs_*.jsonl.gz"
	RecordsCompanion = "cuda_event_records_*.jsonl.gz"
)

var stampInName = lazy.Regexp(`(?:^|_)(rank\d+\.\d{19})\.`)

// stampOf returns the rank and time in a name such as rank3.TIME.pt.trace.json, or "".
func stampOf(path string) string {
	if match := stampInName().FindStringSubmatch(filepath.Base(path)); match != nil {
		return match[1]
	}
	return ""
}

// Companion returns the file of that kind which was saved with a trace, if any.
// Graph ids repeat from run to run, so the files of other traces never count.
func Companion(trace source.File, kind string) (source.File, bool) {
	stamp := stampOf(trace.Path)
	if stamp == "" {
		return source.File{}, false
	}
	return trace.Tree().Lookup(filepath.Join(trace.Folder(), strings.Replace(kind, "*", stamp, 1)))
}

// IsCompanion reports whether path holds the labels that were saved with some trace.
func IsCompanion(path string) bool { return IsCompanionOf(path, path) }

// IsCompanionOf reports whether path holds the labels that were saved with that trace.
func IsCompanionOf(path, tracePath string) bool {
	stamp := stampOf(tracePath)
	return stamp != "" && filepath.Base(path) == strings.Replace(labelsCompanion, "*", stamp, 1)
}
