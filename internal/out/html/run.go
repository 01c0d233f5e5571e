// Package html writes one offline HTML file from the tables of the commands.
//
// The engine reduces each trace to its summaries, here or on a cluster. Those
// are merged into the tables, which also decide the one or two steps to draw.
// Only the traces of those steps are looked at again, for their timelines.
package html

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Run is the engine's Report plugin.
func Run(ctx context.Context, s *engine.Session, request *engine.Report) (*table.Report, error) {
	options, err := s.DiagnosisOptions(request.Input, request.Peaks)
	if err != nil {
		return nil, err
	}
	if options.Workload, err = request.Checked(); err != nil {
		return nil, err
	}
	streams := streamsAmong(append(slices.Clip(request.Paths), request.Base)...)
	options.Suggest = streams.reworded(options.Suggest, request.Paths)
	j, err := s.Open(ctx, request.Input, engine.OpenOptions{Revisit: true})
	if err != nil {
		return nil, err
	}
	defer j.Close()
	protected := j.Protected(ctx)
	var base *engine.Job
	if request.Base != "" {
		if base, err = s.From(nil).Open(ctx, request.At(request.Base), engine.OpenOptions{}); err != nil {
			return nil, fmt.Errorf("--base: %w", err)
		}
		defer base.Close()
		protected = append(protected, base.Inputs()...)
	}
	// An output that cannot be written is better known before a long read.
	out, path, err := create(ctx, s, request, protected)
	if err != nil {
		return nil, err
	}
	defer out.Abort()

	r, err := read(ctx, j, options, base != nil)
	if err != nil {
		return nil, err
	}
	if base != nil {
		if err := r.compare(ctx, base); err != nil {
			return nil, fmt.Errorf("--base: %w", err)
		}
		r.diff.command.Paths = append([]string{request.Base}, request.Paths...)
	}
	r.streams = streams
	if err := r.Write(out); err != nil {
		return nil, err
	}
	report := &table.Report{Warnings: r.Warnings()}
	if path != "-" {
		report.Headlinef("Wrote %s.", path)
	}
	return report, out.Commit()
}

func create(ctx context.Context, s *engine.Session, request *engine.Report, protected []source.File) (*source.Output, string, error) {
	path := request.OutputFile()
	if isInFolder := path != "-" && path != request.Output; isInFolder {
		if err := os.MkdirAll(request.Output, 0o777); err != nil {
			return nil, "", err
		}
	}
	out, err := s.Create(ctx, path, protected)
	return out, path, err
}

// read builds the report of a job, with its timelines.
func read(ctx context.Context, j *engine.Job, options diagnosis.Options, willCompare bool) (*Report, error) {
	summaries, err := j.Summaries(ctx, options, willCompare)
	if err != nil {
		return nil, err
	}
	r, err := analyse(titleOf(j.Paths()), summaries)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, t := range r.tracks {
		paths = append(paths, t.path)
	}
	return r, j.Revisit(ctx, paths, func(x *index.Index) {
		for _, t := range r.tracks {
			if t.path == x.Trace.Meta().Path {
				t.fill(x, summaries.Options, excerptBytes/len(r.tracks))
			}
		}
	})
}

func titleOf(paths []string) string {
	title := paths[0]
	if title == "-" {
		title = "Standard input"
	} else if absolute, err := filepath.Abs(title); err == nil {
		title = filepath.Base(absolute)
	}
	if len(paths) > 1 {
		title += " and " + table.Plural(len(paths)-1, "other")
	}
	return title
}
