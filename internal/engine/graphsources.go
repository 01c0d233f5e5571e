package engine

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/graphs"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// graphSources are the files that say what is inside a job's CUDA graphs. The
// workers share them.
type graphSources struct {
	captures *graphs.Captures
	beside   map[string]*graphs.Beside // by the traces' folder, if no captures were named
	labels   map[int][]source.File     // by the rank in their names
	chosen   map[string]bool           // the labels that were named or globbed, not found in a folder
	oneTrace bool

	captureFiles []source.File
	files        []source.File // the captures' and the labels'
	version      string        // differs between sources that could give different indexes
	cancelled    func() error  // of the request, under which captures are read when an index needs them
}

func (s *Session) openGraphSources(ctx context.Context, input Input, traces *job.Job) (*graphSources, error) {
	oneTrace := traces.IsOneTrace()
	sources, err := s.findGraphSources(ctx, input, traces)
	if err != nil {
		return nil, err
	}
	sources.oneTrace, sources.cancelled = oneTrace, ctx.Err
	for _, file := range sources.files {
		sources.version += fmt.Sprintf(" %q %q %t %t", file.Path, file.Stamp(), sources.chosen[file.Path], oneTrace)
	}
	for _, file := range sources.captureFiles { // whose manifest is read even if a glob leaves it out
		manifest, _ := file.Tree().Lookup(filepath.Join(filepath.Dir(file.Path), graphs.ManifestName))
		sources.version += " " + manifest.Stamp()
	}
	if len(sources.captureFiles) > 0 {
		if sources.captures, err = graphs.LoadCaptures(ctx, sources.captureFiles); err != nil {
			return nil, fmt.Errorf("--capture: %w", err)
		}
	}
	return sources, nil
}

// findGraphSources lists the files, and reads none.
func (s *Session) findGraphSources(ctx context.Context, input Input, traces *job.Job) (_ *graphSources, err error) {
	sources := &graphSources{labels: map[int][]source.File{}, chosen: map[string]bool{}, beside: map[string]*graphs.Beside{}}
	if len(input.Captures) > 0 {
		if sources.captureFiles, err = s.findSideFiles(ctx, traces, input.Captures); err != nil {
			return nil, fmt.Errorf("--capture: %w", err)
		}
		sources.files = slices.Clone(sources.captureFiles)
	} else {
		sources.findBeside(ctx, traces.Files())
	}
	for _, path := range input.Annotations {
		files, err := s.findSideFiles(ctx, traces, []string{path})
		if err != nil {
			return nil, fmt.Errorf("--annotations: %w", err)
		}
		// In a folder only the usual names count; a glob has made its own choice.
		files = slices.DeleteFunc(files, func(file source.File) bool {
			if globbed, _ := filepath.Match(path, file.Path); globbed || file.Named {
				sources.chosen[file.Path] = true
			}
			return !sources.chosen[file.Path] && !graphs.IsLabelFile(file.Path)
		})
		if len(files) == 0 {
			return nil, fmt.Errorf("--annotations: %s holds no kernel_annotations*.pkl (or .json); pass the files by name", path)
		}
		sources.files = append(sources.files, files...)
		for _, file := range files {
			rank := graphs.RankOf(file.Path)
			sources.labels[rank] = append(sources.labels[rank], file)
		}
	}
	return sources, nil
}

// findBeside looks for captures next to the traces that are on this machine or in archives.
func (s *graphSources) findBeside(ctx context.Context, traces []source.File) {
	for _, trace := range traces {
		dir := filepath.Dir(trace.Path)
		if _, listed := s.beside[dir]; listed || !trace.Tree().IsArchive() && (source.IsURL(trace.Path) || trace.Version() == "") {
			continue
		}
		if s.beside[dir] = graphs.FindBeside(ctx, trace.Tree(), trace.Folder()); s.beside[dir] != nil {
			s.files = append(s.files, s.beside[dir].Files...)
		}
	}
}

func (s *Session) findSideFiles(ctx context.Context, traces *job.Job, paths []string) ([]source.File, error) {
	if slices.Contains(paths, "-") {
		return nil, Usagef("give a file, not standard input")
	}
	return traces.FindMore(ctx, paths, s.Remote())
}

// build indexes a trace with the captures and labels of its rank.
func (s *graphSources) build(t *event.Trace, options index.Options) (*index.Index, error) {
	rank := rankForLabels(t.Meta().Path, t.Meta())
	if s.captures != nil {
		options.Graphs = append(options.Graphs, s.captures.ForRank(rank))
	} else if beside := s.beside[filepath.Dir(t.Meta().Path)]; beside != nil {
		options.Graphs = append(options.Graphs, beside)
	}
	world, _ := t.Meta().WorldSize()
	ofRank := s.labelsOf(rank, world)
	files := s.ofSameRun(ofRank, t.Meta().Path)
	if len(files) > 0 {
		labels, err := graphs.LoadLabels(files...)
		if err != nil {
			return nil, job.Fatal(fmt.Errorf("--annotations: %w", err))
		}
		options.Graphs = append(options.Graphs, labels)
	}
	x := index.Build(t, options)
	if err := s.cancelled(); err != nil && len(options.Graphs) > 0 {
		return nil, err // it may lack a capture, so no later request must get it
	}
	if len(s.labels) > 0 && len(files) == 0 && len(x.GraphMatch) > 0 {
		message := "no file of --annotations is named for this trace's rank, as in kernel_annotations_rank3.pkl; node ids differ between ranks, so none was used"
		if len(ofRank) > 0 {
			message = "this rank's files in --annotations were saved with other traces; node ids differ between runs, so none was used: if the trace was renamed, pass its file by name"
		}
		x.Warnings = append(x.Warnings, table.Warning{Code: "missing_annotations", Message: message})
	}
	return x, nil
}

// ofSameRun leaves out the labels that were saved with other traces, unless they
// were chosen and this trace has none of its own. Its own come last, and so win.
func (s *graphSources) ofSameRun(files []source.File, tracePath string) (kept []source.File) {
	var own []source.File
	for _, file := range s.labels[graphs.RankOf(tracePath)] {
		if graphs.IsCompanionOf(file.Path, tracePath) {
			own = append(own, file)
		}
	}
	for _, file := range files {
		if !graphs.IsCompanion(file.Path) || len(own) == 0 && s.chosen[file.Path] {
			kept = append(kept, file)
		}
	}
	return append(kept, own...)
}

// labelsOf never gives one rank the labels of another: they would match the wrong nodes.
func (s *graphSources) labelsOf(rank, worldSize int) []source.File {
	alone := s.oneTrace || rank <= 0 && worldSize <= 1
	if rank == graphs.NoRank {
		var ranks []int
		for named := range s.labels {
			if named != graphs.NoRank {
				ranks = append(ranks, named)
			}
		}
		if !alone || len(ranks) > 1 {
			return nil
		}
		rank = 0
		if len(ranks) == 1 && s.oneTrace {
			rank = ranks[0]
		}
	}
	if alone {
		return slices.Concat(s.labels[graphs.NoRank], s.labels[rank])
	}
	return s.labels[rank]
}
