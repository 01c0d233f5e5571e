// Package shard reads a job in parts, in processes that share only a folder.
package shard

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/engine/job"
)

// A Recipe is everything besides the traces that decides what a shard holds.
type Recipe struct {
	Build string
	// Request has the options that change results, and no paths or shard.
	Request engine.Map
	// SideFiles are the versions of the files that those options name.
	SideFiles []string
}

// A Run is a job that is read in shards, by processes that share only a folder.
//
// The folder holds the plan of the latest run, and a file for each finished
// shard. A shard carries the stamp of its plan and the versions of its own
// inputs, so rewriting one trace makes only one shard stale.
type Run struct {
	Job *job.Job

	dir      *source.Scratch
	plan     plan
	stamp    string
	verified map[int]verdict
	warnings []table.Warning
}

type plan struct {
	Recipe Recipe
	Shards int
	Dir    string   // where map ran
	Paths  []string // its arguments
	Inputs []input
}

type input struct {
	Path, Version string
	Size          int64
	Named         bool
}

const planName = "plan"

// MaxShards is far above the limit of any scheduler's arrays.
const MaxShards = 1 << 20

// NewRun divides j into shards whose results go to the folder dir. It writes
// nothing.
func NewRun(j *job.Job, dir string, shards int, recipe Recipe) (*Run, error) {
	if len(j.Files()) == 0 {
		return nil, fmt.Errorf("%s: no trace found", job.ListPaths(j.Paths()))
	}
	here, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	p := plan{Recipe: recipe, Shards: shards, Dir: here, Paths: j.Paths()}
	for _, f := range j.Files() {
		if f.Version() == "" {
			return nil, fmt.Errorf("%s: shards need files that other processes can read: save it to a file first", f.Path)
		}
		p.Inputs = append(p.Inputs, input{f.Path, f.Version(), f.Size, f.Named})
	}
	return newRun(j, source.NewScratch(dir, j.Remote()), p), nil
}

func newRun(j *job.Job, dir *source.Scratch, p plan) *Run {
	hash := sha256.New()
	recipe, _ := json.Marshal(p.Recipe) // its numbers have been checked, so it cannot fail
	fmt.Fprintf(hash, "%s %d", recipe, p.Shards)
	for _, in := range p.Inputs {
		fmt.Fprintf(hash, "%q %t", in.Path, in.Named)
	}
	return &Run{Job: j, dir: dir, plan: p, stamp: fmt.Sprintf("%x", hash.Sum(nil)[:8]), verified: map[int]verdict{}}
}

// resolve returns what paths meant where the run was planned.
func (r *Run) resolve(paths ...string) (resolved []string) {
	for _, path := range paths {
		resolved = append(resolved, source.Resolve(r.plan.Dir, path))
	}
	return resolved
}

// Announce makes this the run that OpenRun finds in the folder.
func (r *Run) Announce(ctx context.Context) error {
	files, err := r.dir.List(ctx)
	if err != nil {
		return err
	}
	return r.announce(ctx, files)
}

func (r *Run) announce(ctx context.Context, files map[string]source.File) error {
	if file, ok := files[planName]; ok {
		var present plan
		if unseal(file, &present) == nil && reflect.DeepEqual(present, r.plan) {
			return nil // spare the folder a write from every task
		}
	}
	return seal(ctx, r.dir, planName, r.plan)
}

// OpenRun returns the latest run in the folder dir. The traces need not exist
// any more; those that do are listed, to learn whether they have changed.
func OpenRun(ctx context.Context, dir, build string, options job.Options) (*Run, error) {
	scratch := source.NewScratch(dir, options.Remote)
	files, err := scratch.List(ctx)
	if err != nil {
		return nil, err
	}
	file, ok := files[planName]
	if !ok {
		return nil, fmt.Errorf("%s: no results of map are here; pass the folder that was its --work-dir", dir)
	}
	var p plan
	if err := unseal(file, &p); err != nil {
		return nil, fmt.Errorf("%s: %w; run map again", file.Path, err)
	}
	if p.Recipe.Build != build {
		return nil, fmt.Errorf("%s: another build of kinetrace wrote this (%s, not %s); use that one, or run map again", dir, p.Recipe.Build, build)
	}
	r := newRun(nil, scratch, p)
	r.Job = job.Restore(p.Paths, r.findAgain(ctx, options.Remote), options)
	return r, ctx.Err()
}

var errGone = errors.New("it was mapped, but cannot be found from here")

// findAgain returns the plan's files, and brings their versions up to date.
func (r *Run) findAgain(ctx context.Context, remote source.Remote) (files []source.File) {
	found, toRead := r.findRemaining(ctx, remote, r.plan.Paths)
	// A trace that has since gained an annotated copy is still the one that was mapped.
	present, unmapped := byPath(found), byPath(toRead)
	for i, in := range r.plan.Inputs {
		path := filepath.Clean(source.Resolve(r.plan.Dir, in.Path))
		delete(unmapped, path)
		file, ok := present[path]
		if ok {
			r.plan.Inputs[i].Version = file.Version()
		} else {
			file = source.Unreadable(in.Path, errGone)
		}
		file.Path, file.Named = in.Path, in.Named
		files = append(files, file)
	}
	r.warnOfNew(unmapped)
	return files
}

func byPath(files []source.File) map[string]source.File {
	found := map[string]source.File{}
	for _, file := range files {
		found[filepath.Clean(file.Path)] = file
	}
	return found
}

// findRemaining passes over the paths that lead nowhere any more.
func (r *Run) findRemaining(ctx context.Context, remote source.Remote, paths []string) (found, toRead []source.File) {
	j, err := job.Open(ctx, r.resolve(paths...), job.Options{Remote: remote})
	switch {
	case err == nil:
		_ = j.Close() // of the files in a bundle, only the versions are needed
		return j.Inputs(), j.Files()
	case errors.As(err, new(*source.RemoteError)) || source.IsTemporary(err):
		r.warnings = append(r.warnings, table.Warning{Code: "unchecked_files", Message: "cannot tell whether the traces have changed since map ran: " + err.Error()})
	case len(paths) > 1:
		for path := range slices.Chunk(paths, 1) {
			more, moreToRead := r.findRemaining(ctx, remote, path)
			found, toRead = append(found, more...), append(toRead, moreToRead...)
		}
	}
	return found, toRead
}

func (r *Run) warnOfNew(files map[string]source.File) {
	var traces []string
	for _, file := range files {
		if job.IsNamedLikeTrace(file.Path) {
			traces = append(traces, file.Path)
		}
	}
	slices.Sort(traces)
	if len(traces) > 0 {
		r.warnings = append(r.warnings, table.Warning{Code: "unmapped_files", Message: "left out " + job.ListPaths(traces) + ", which came after map ran"})
	}
}

// span returns the positions of a shard's files. Neighbours stay together, so
// a missing shard is a range of ranks.
func (r *Run) span(shard int) (from, to int) {
	n := len(r.plan.Inputs)
	return shard * n / r.plan.Shards, (shard + 1) * n / r.plan.Shards
}
