package graphs

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// As in capture, capture_traces and graph_capture_profile.
var captureFolder = lazy.Regexp(`(?i)^((cuda)?[-_]?graphs?[-_])?captures?([-_](trace|profile)s?)?$`)

func isCaptureFolder(name string) bool {
	return strings.Contains(strings.ToLower(name), "capture") && captureFolder().MatchString(name)
}

// IsCaptureFile reports whether a file's folder and name are those that a server gives its captures.
func IsCaptureFile(file source.File) bool {
	folder, name := filepath.Dir(file.Path), filepath.Base(file.Path)
	if !isCaptureFolder(filepath.Base(folder)) {
		return false
	}
	_, hasManifest := file.Tree().Lookup(filepath.Join(folder, ManifestName))
	return hasManifest || strings.Contains(name, "graph_capture") || batchInFileName().MatchString(name)
}

// Beside are the captures in the folders next to some traces. Nobody asked for
// them, so they are read only for a trace that replays graphs, and are used only
// where they account for the whole of a replay.
type Beside struct {
	Files []source.File
	load  func() (*Captures, error)
}

// FindBeside lists the capture folders in dir. It returns nil if they hold nothing.
func FindBeside(ctx context.Context, tree *source.Tree, dir string) *Beside {
	b := &Beside{}
	for _, folder := range tree.List(dir) {
		if !isCaptureFolder(folder) {
			continue
		}
		for _, name := range tree.List(filepath.Join(dir, folder)) {
			if file, ok := tree.Lookup(filepath.Join(dir, folder, name)); ok {
				file.Named = false
				b.Files = append(b.Files, file)
			}
		}
	}
	if len(b.Files) == 0 {
		return nil
	}
	b.load = sync.OnceValues(func() (*Captures, error) { return LoadCaptures(ctx, b.Files) })
	return b
}

// Attribute is Captures.Attribute, for those that match.
func (b *Beside) Attribute(x *index.Index, attributions []index.Attribution) []table.Warning {
	var doubts table.Report
	folder := filepath.Dir(b.Files[0].Path)
	captures, err := b.load()
	if err != nil {
		doubts.Warnf("unused_capture", "%s was not used: %v", folder, err)
		return doubts.Warnings
	}
	rank, stated := x.Trace.Meta().Rank()
	if !stated {
		rank = RankOf(x.Trace.Meta().Path)
	}
	m := newMatcher(x, attributions, captures.ForRank(rank))
	m.found = true
	if !m.matchAll() {
		m.doubts.Warnf("unused_capture", "%s was not used: none of its graphs has all the kernels of a replay, at the step's batch size, "+
			"on the same GPUs; pass it to --capture to accept a partial match", folder)
	}
	return m.doubts.Warnings
}

// sameSetUp compares what two traces say of their GPUs and of the size of their job.
func sameSetUp(a, b *event.Meta) bool {
	worldA, statedA := a.WorldSize()
	worldB, statedB := b.WorldSize()
	if statedA && statedB && worldA != worldB {
		return false
	}
	return len(a.GPUs()) == 0 || len(b.GPUs()) == 0 || slices.ContainsFunc(b.GPUs(), func(g event.GPU) bool {
		own := a.GPUs()[0]
		return g.Name == own.Name && g.Multiprocessors == own.Multiprocessors
	})
}
