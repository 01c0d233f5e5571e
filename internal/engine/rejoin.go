package engine

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/edit/merge"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A file that holds several ranks has one file for its copy. Each rank's copy is
// made by itself, in a temporary file, and those are merged.

// hold writes the copy of a part where finish will find it.
func (o *outputs) hold(part source.File, path string, fill func(io.Writer) error) error {
	spool, err := o.temp.NewSpool()
	if err != nil {
		return job.Fatal(err)
	}
	if err := fill(fatalWriter{spool}); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.held[path] = append(o.held[path], spool.File(part.Path))
	return nil
}

// finish writes the outputs that several parts share.
func (o *outputs) finish(ctx context.Context, cores int) error {
	for _, path := range slices.Sorted(maps.Keys(o.held)) {
		if len(o.held[path]) == 0 { // its file could not be read
			continue
		}
		copies := source.Set{}
		copies.Add(o.held[path]...)
		traces, _, err := (&Merge{NoAlign: true}).read(ctx, job.FromFiles(copies.Files, job.Options{Jobs: cores}))
		if err != nil {
			return err
		}
		if len(traces) < len(copies.Files) {
			return errors.New("not every trace of the input is a rank, so their copies cannot be merged: name a folder with -o")
		}
		merge.KeepClocks(traces)
		plan, err := merge.Plan(traces, nil, nil)
		if err != nil {
			return err
		}
		if err := o.writeTo(ctx, path, cores, nil, func(out io.Writer) error {
			return plan.Write(ctx, out, event.ReadOptions{Jobs: cores}, func(int64, int64) {})
		}); err != nil {
			return err
		}
	}
	return nil
}
