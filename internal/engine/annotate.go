package engine

import (
	"context"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/edit"
	"github.com/kinetrace/kinetrace/internal/edit/annotate"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/graphs"
)

// Annotate labels the kernels of CUDA graph replays, and tidies their lanes.
type Annotate struct {
	Paths  []string `json:"paths"`
	Output string   `json:"output,omitempty"` // a file, a folder or "-"; "" means beside each trace
	// Annotations are the files of labels. By default they are found by rank.
	Annotations []string `json:"annotations,omitempty"`
	// DefaultStream takes the graphed events whose label names no stream.
	DefaultStream int64 `json:"default_stream"`
	// MaxAdjustMicros is the longest overlap that is removed by delaying a start.
	MaxAdjustMicros float64 `json:"max_adjust_us"`
	NoAnnotations   bool    `json:"no_annotations,omitempty"` // only tidy the lanes
	KeepLanes       bool    `json:"keep_lanes,omitempty"`     // only write the labels
}

func newAnnotate() Request {
	return &Annotate{DefaultStream: annotate.DefaultStream, MaxAdjustMicros: annotate.DefaultMaxShift / 1e3}
}

func (r *Annotate) check() error {
	switch {
	case r.NoAnnotations && len(r.Annotations) > 0:
		return Usagef("give either --annotations or --no-annotations")
	case r.NoAnnotations && r.KeepLanes:
		return Usagef("--no-annotations with --keep-lanes leaves nothing to do")
	case r.DefaultStream < 0 || r.DefaultStream > graphs.MaxStream:
		return Usagef("--default-stream is %d: give a number from 0 to %d", r.DefaultStream, graphs.MaxStream)
	case !(r.MaxAdjustMicros >= 0 && r.MaxAdjustMicros <= 1e12):
		return Usagef("--max-adjust-us is %v: give a number of microseconds from 0 to 1e12", r.MaxAdjustMicros)
	case slices.Contains(r.Paths, "-") && len(r.Annotations) == 0 && !r.NoAnnotations:
		return Usagef("standard input has no folder to search for annotations: pass -a or --no-annotations")
	}
	return nil
}

// An annotation is one run of the command.
type annotation struct {
	*Annotate
	finder  graphs.LabelFinder
	outputs *outputs
	several bool // the arguments can stand for many traces
}

func (r *Annotate) run(ctx context.Context, s *Session) (*table.Report, error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	j, err := s.findFiles(ctx, r.Paths, job.Options{Originals: true, Reread: true})
	if err != nil {
		return nil, err
	}
	defer j.Close()
	traces := slices.DeleteFunc(slices.Clone(j.Files()), isByproduct)
	outs, err := s.planOutputs(outputSpec{path: r.Output, args: r.Paths, traces: traces, protected: traces, rename: job.AnnotatedPath})
	if err != nil {
		return nil, err
	}
	defer outs.close()
	a := &annotation{Annotate: r, outputs: outs, several: len(traces) != 1 || !traces[0].Named}
	result, err := job.Read(ctx, j.Only(traces...), a.annotateFile)
	if err != nil {
		return nil, err
	}
	if err := outs.finish(ctx, s.Cores); err != nil {
		return nil, err
	}
	return annotateReport(result, r.NoAnnotations), nil
}

// isByproduct reports whether a file found in a folder holds labels, or is the
// output of an earlier run, even one that lies apart from its original.
func isByproduct(file source.File) bool {
	return !file.Named && (strings.Contains(filepath.Base(file.Path), ".annotated") || graphs.IsLabelFile(file.Path))
}

func (a *annotation) annotateFile(ctx context.Context, file source.File, reading event.ReadOptions) (done annotated, _ *event.Meta, _ error) {
	survey, err := annotate.Read(ctx, file, reading)
	if err != nil {
		return done, nil, err
	}
	if err := edit.RefuseUnread(survey.Meta); err != nil {
		return done, nil, err
	}
	rank := rankForLabels(file.Path, survey.Meta)
	files, err := a.labelFiles(file, rank, survey.Meta)
	if err != nil {
		return done, nil, fmt.Errorf("%s: %w; name a file with -a, or only tidy the lanes with --no-annotations", file.Path, err)
	}
	labels, err := graphs.LoadLabels(files...)
	if err != nil {
		return done, nil, fmt.Errorf("%s: %w", file.Path, err)
	}
	reading.Progress = nil
	options := annotate.Options{
		Labels: labels, KeepLanes: a.KeepLanes, DefaultStream: a.DefaultStream, MaxShift: int64(math.Round(a.MaxAdjustMicros * 1e3)),
	}
	terms := &replacing{files, func(old source.File) bool { return survey.HasLabelledCopyIn(ctx, old, reading, options) }}
	done.output, err = a.outputs.write(ctx, file, reading.Jobs, terms, func(out io.Writer) (err error) {
		done.Result, err = survey.Write(ctx, edit.Marking(out, "annotate"), reading, options)
		return err
	})
	if err != nil {
		return done, nil, err
	}
	done.labelFiles = files
	done.warnings = annotateWarnings(survey, labels, done, rank)
	return done, survey.Meta, nil
}

// rankForLabels never goes by a file's position, as the labels would be a guess.
func rankForLabels(path string, meta *event.Meta) int {
	if rank, ok := meta.Rank(); ok {
		return rank
	}
	if rank, ok := job.RankInPath(path); ok {
		return rank
	}
	if match := regexp.MustCompile(`^(\d{1,6})_`).FindStringSubmatch(filepath.Base(path)); match != nil {
		rank, _ := strconv.Atoi(match[1])
		return rank
	}
	return graphs.NoRank
}

func (a *annotation) labelFiles(trace source.File, rank int, meta *event.Meta) ([]source.File, error) {
	switch {
	case a.NoAnnotations:
		return nil, nil
	case len(a.Annotations) == 0:
		worldSize, _ := meta.WorldSize()
		return a.finder.Find(trace, rank, worldSize)
	}
	files := slices.DeleteFunc(localFiles(a.Annotations), func(file source.File) bool { return a.several && isOfOtherRank(file, rank) })
	if len(files) == 0 {
		return nil, fmt.Errorf("it is rank %d, and every -a file is named for another rank", rank)
	}
	return files, nil
}

func isOfOtherRank(labels source.File, rank int) bool {
	named := graphs.RankOf(labels.Path)
	return named != graphs.NoRank && rank != graphs.NoRank && named != rank
}

func localFiles(paths []string) []source.File {
	files := make([]source.File, len(paths))
	for i, path := range paths {
		files[i] = source.Local(path)
	}
	return files
}
