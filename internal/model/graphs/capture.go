package graphs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/importer/sidefile"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// ManifestName is the file in which vLLM describes the captures of a folder.
const ManifestName = "execution_details.json"

// How much of a model one graph holds, in vLLM's terms.
const (
	fullMode      = "FULL"
	piecewiseMode = "PIECEWISE"
)

// Captures are traces that were recorded while CUDA graphs were captured. They
// are safe for concurrent use, and each file is read at most once.
type Captures struct{ sets []*graphSet }

// A graphSet is the graphs that run a model once at one batch size.
type graphSet struct {
	batch  int // 0 if unknown
	mode   string
	rank   int
	graphs func() ([]*capturedGraph, error)
}

func (s *graphSet) String() string {
	if s.batch == 0 {
		return s.mode
	}
	return fmt.Sprintf("batch %d %s", s.batch, s.mode)
}

// LoadCaptures opens capture traces. A server leaves hundreds, of which a trace
// replays a few, so those that a manifest describes are read only when needed.
func LoadCaptures(ctx context.Context, files []source.File) (*Captures, error) {
	c := &Captures{}
	manifests := map[string]map[string]graphSet{}
	for _, file := range files {
		folder, name := filepath.Split(file.Path)
		if name == ManifestName {
			continue
		}
		if _, read := manifests[folder]; !read {
			var err error
			if manifests[folder], err = readManifest(file.Tree(), filepath.Join(folder, ManifestName)); err != nil {
				return nil, err
			}
		}
		if set, listed := manifests[folder][name]; listed {
			set.rank = RankOf(name)
			set.graphs = sync.OnceValues(func() ([]*capturedGraph, error) { return loadGraphs(ctx, file) })
			c.sets = append(c.sets, &set)
			continue
		}
		graphs, err := loadGraphs(ctx, file)
		if err != nil && (file.Named || !importer.IsNotTrace(err)) {
			return nil, err
		}
		c.sets = append(c.sets, describeGraphs(graphs, name)...)
	}
	if len(c.sets) == 0 {
		return nil, errors.New("found no StreamBeginCapture call; give traces recorded while the graphs were captured, with both CPU and CUDA activities")
	}
	slices.SortStableFunc(c.sets, func(a, b *graphSet) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.batch, b.batch)) })
	return c, nil
}

// readManifest returns the batch size and mode by file name, if there is a manifest.
func readManifest(tree *source.Tree, path string) (map[string]graphSet, error) {
	sets := map[string]graphSet{}
	file, ok := tree.Lookup(path)
	if !ok {
		return sets, nil
	}
	documents, _, err := sidefile.Read(file)
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 || !documents[0].IsArray() {
		return nil, fmt.Errorf("%s: want a list of objects with file, batch_size and mode", path)
	}
	for entry := range documents[0].Elements() {
		batch, mode := entry.Get("batch_size").IntOr(0), strings.ToUpper(entry.Get("mode").String())
		if batch > 0 && (mode == fullMode || mode == piecewiseMode) {
			sets[filepath.Base(entry.Get("file").String())] = graphSet{batch: int(batch), mode: mode}
		}
	}
	return sets, nil
}

func loadGraphs(ctx context.Context, file source.File) ([]*capturedGraph, error) {
	t, err := importer.Load(ctx, file, event.ReadOptions{})
	if err != nil {
		return nil, err
	}
	return capturedGraphs(index.Build(t, index.Options{})), nil
}

// ForRank returns a rank's own captures or, failing those, the lowest rank's: the
// ranks of a tensor-parallel model run the same graphs.
func (c *Captures) ForRank(rank int) *Captures {
	if !slices.ContainsFunc(c.sets, func(s *graphSet) bool { return s.rank == rank }) {
		rank = c.sets[0].rank
	}
	return &Captures{slices.DeleteFunc(slices.Clone(c.sets), func(s *graphSet) bool { return s.rank != rank })}
}
