package engine

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/criticalpath"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/edit"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// MaxDetailedPaths is how many traces' segments are held at once.
const MaxDetailedPaths = 32

// Detail says whether to list each segment of a critical path.
type Detail string

// The choices. Segments are listed for up to MaxDetailedPaths traces.
const (
	NoSegments       Detail = ""
	SegmentsIfFew    Detail = "if_few" // with more traces, warn
	SegmentsRequired Detail = "required"
)

// CriticalPath finds the chain of work and waits that sets each step's length.
type CriticalPath struct {
	Input
	Segments Detail `json:"segments,omitempty"`
	Output   string `json:"output,omitempty"` // if set, gets copies of the traces with the path marked
}

type pathSummaries = []pertrace.Result[criticalpath.Summary]

func (r *CriticalPath) detail() Detail {
	if r.Output != "" {
		return SegmentsRequired
	}
	return r.Segments
}

func (r *CriticalPath) run(ctx context.Context, s *Session) (*table.Report, error) {
	everyRank := r.Input // any rank may be the one that the chosen ones wait for
	everyRank.Ranks = nil
	j, err := s.Open(ctx, everyRank, OpenOptions{Reread: r.detail() != NoSegments, Omit: omissionsFor(r.Output)})
	if err != nil {
		return nil, err
	}
	defer j.Close()
	all, err := r.findPaths(ctx, j)
	if err != nil {
		return nil, err
	}
	jobPath := r.joinRanks(all)
	chosen, err := r.choose(all.Traces)
	if err != nil {
		return nil, err
	}
	report, err := criticalpath.Report(chosen, jobPath, criticalpath.Options{Steps: all.Steps})
	if err != nil {
		return nil, err
	}
	all.Qualify(report)
	if r.Output != "" {
		err = r.writeMarked(ctx, j, chosen, report)
	}
	return report, err
}

// findPaths returns the paths of all ranks, with the segments of the chosen ones if they are wanted.
func (r *CriticalPath) findPaths(ctx context.Context, j *Job) (*Summarised[criticalpath.Summary], error) {
	atOnce := r.detail() != NoSegments && len(j.Inputs()) <= MaxDetailedPaths
	all, err := Summarise(ctx, j, r.analysis(atOnce))
	if err == nil && r.detail() != NoSegments && !atOnce {
		err = r.addSegments(ctx, j, all)
	}
	return all, err
}

// joinRanks finds the waits for other ranks. It returns the job's path, unless ranks are chosen.
func (r *CriticalPath) joinRanks(all *Summarised[criticalpath.Summary]) *criticalpath.JobPath {
	traces := all.Traces
	if len(traces) == 0 || traces[0].Rank == traces[len(traces)-1].Rank {
		return nil
	}
	matched := comm.Match(criticalpath.Collectives(traces))
	own, path := criticalpath.AcrossRanks(traces, matched)
	all.Traces = own
	all.Warnings = append(all.Warnings, matched.Warnings()...)
	if len(r.Ranks) > 0 {
		return nil
	}
	return path
}

func (r *CriticalPath) analysis(detail bool) Analysis[criticalpath.Summary] {
	return Analysis[criticalpath.Summary]{Summarise: func(x *index.Index) criticalpath.Summary {
		return criticalpath.Summarise(x, criticalpath.Options{Steps: r.Steps, Detail: detail})
	}}
}

// addSegments takes a second look at the chosen ranks of a large job.
func (r *CriticalPath) addSegments(ctx context.Context, j *Job, all *Summarised[criticalpath.Summary]) error {
	chosen, err := r.choose(all.Traces)
	switch {
	case err != nil:
		return err
	case len(chosen) > MaxDetailedPaths && r.detail() == SegmentsRequired:
		return Usagef("-o and --table segments take up to %d traces, not %d: choose some with --rank", MaxDetailedPaths, len(chosen))
	case len(chosen) > MaxDetailedPaths:
		all.Warnings = append(all.Warnings, table.Warning{Code: "segments_left_out",
			Message: fmt.Sprintf("segments are listed for up to %d traces: choose some with --rank", MaxDetailedPaths)})
		return nil
	}
	read, err := indexing(j, r.analysis(true).Summarise)
	if err != nil {
		return err
	}
	detailed, err := job.Read(ctx, j.Only(filesOf(j, chosen)...), read)
	if err != nil {
		return err
	}
	byPath := map[string]criticalpath.Summary{}
	for _, d := range detailed.Files {
		byPath[d.Meta.Path] = d.Value
	}
	for i, t := range all.Traces {
		if value, found := byPath[t.Meta.Path]; found {
			all.Traces[i].Value = value
		}
	}
	return nil
}

func (r *CriticalPath) choose(all pathSummaries) (chosen pathSummaries, err error) {
	var present []int
	for _, c := range all {
		present = append(present, c.Rank)
		if len(r.Ranks) == 0 || slices.Contains(r.Ranks, c.Rank) {
			chosen = append(chosen, c)
		}
	}
	for _, rank := range r.Ranks {
		if _, found := slices.BinarySearch(present, rank); !found {
			return nil, Usagef("there is no trace of rank %d; the ranks are %s", rank, table.FormatNumbers(slices.Compact(present)))
		}
	}
	return chosen, nil
}

func filesOf[T any](j *Job, traces []pertrace.Result[T]) (files []source.File) {
	for _, c := range traces {
		files = append(files, j.file(c.Meta.Path))
	}
	return files
}

func (r *CriticalPath) writeMarked(ctx context.Context, j *Job, traces pathSummaries, report *table.Report) error {
	files, cores := filesOf(j, traces), j.session.Cores
	outs, err := j.session.planOutputs(outputSpec{path: r.Output, args: r.Paths, traces: files, protected: j.Protected(ctx)})
	if err != nil {
		return err
	}
	defer outs.close()
	for i, file := range files {
		if _, err := outs.write(ctx, file, cores, nil, func(out io.Writer) error {
			_, err := importer.Rewrite(ctx, file, edit.Marking(out, "critical-path"), event.ReadOptions{Jobs: cores}, criticalpath.Marks(traces[i].Value))
			return err
		}); err != nil {
			return err
		}
	}
	report.Headlinef("Wrote %s with a lane called Critical path to %s.", table.Plural(len(files), "trace"), r.Output)
	return outs.finish(ctx, cores)
}
