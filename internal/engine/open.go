package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Job is the files that a request's Input names. It must be closed.
type Job struct {
	*job.Job
	session      *Session
	input        Input
	options      index.Options
	keep         bool // its traces, for Revisit
	microbatches bool // as in OpenOptions
	byPath       func() map[string]source.File
	// sources is lazy, since a job that comes from shards seldom needs them.
	sources func() (*graphSources, error)
}

// OpenOptions say how a request will use a job.
type OpenOptions struct {
	// Reread lets every file, standard input too, be read more than once.
	Reread bool
	// Revisit announces a call of Job.Revisit. If the workers hold all of the job's
	// traces at once anyway, those stay in memory for it, whatever the cache's budget.
	Revisit bool
	// Omit is what the request does not need of the traces.
	Omit event.Omissions
	// AnyRuns accepts traces of several runs, for a result whose rows keep files apart.
	AnyRuns bool
	// EveryFile reads a trace even if its annotated copy stands for it.
	EveryFile bool
	// Microbatches keeps the profiler's own steps where gradients accumulate over several.
	Microbatches bool
	// KeepsTraces says that the summaries hold their traces. The job is refused if those do not fit in memory.
	KeepsTraces bool
}

// omissionsFor omits nothing if there is an output, since writing copies finds events by their positions.
func omissionsFor(output string) event.Omissions {
	if output != "" {
		return 0
	}
	return event.Unanalysed
}

// Open finds a job's files, and reads none of them. The job can be used while ctx lasts.
func (s *Session) Open(ctx context.Context, input Input, options OpenOptions) (*Job, error) {
	if s.shards != nil {
		input.Captures = resolve(s.shards.Dir(), input.Captures)
		input.Annotations = resolve(s.shards.Dir(), input.Annotations)
		return s.newJob(ctx, s.shards.Job(), input)
	}
	if s.engine.config.CacheBytes > 0 {
		options.Omit = 0 // a trace that is kept must serve any later request
	}
	files, err := s.findFiles(ctx, input.Paths, job.Options{
		Reread: options.Reread || options.Revisit, AnyRuns: options.AnyRuns, EveryFile: options.EveryFile, WithoutCaptures: !options.EveryFile,
		KeepsTraces: options.KeepsTraces, Omit: options.Omit,
	})
	if err != nil {
		return nil, err
	}
	j, err := s.newJob(ctx, files, input)
	if err != nil {
		return nil, errors.Join(err, files.Close())
	}
	j.keep = options.Revisit && len(files.Files()) <= s.Cores
	j.microbatches = options.Microbatches
	return j, nil
}

// findFiles is for the requests that stream their traces. The caller closes the job.
func (s *Session) findFiles(ctx context.Context, paths []string, options job.Options) (*job.Job, error) {
	if len(paths) == 0 {
		return nil, Usagef("missing PATH")
	}
	options.Jobs, options.Stdin, options.Progress, options.Remote = s.Cores, s.Stdin, s.Progress, s.Remote()
	options.Seen, options.Memory, options.Bounds = s.recorders.note, s.engine.memory, s.engine.config.Bounds
	return job.Open(ctx, paths, options)
}

func (s *Session) newJob(ctx context.Context, files *job.Job, input Input) (*Job, error) {
	options, err := input.indexOptions()
	if err != nil {
		return nil, err
	}
	byPath := sync.OnceValue(func() map[string]source.File {
		inputs := map[string]source.File{}
		for _, file := range slices.Backward(files.Inputs()) {
			inputs[file.Path] = file
		}
		return inputs
	})
	return &Job{Job: files, session: s, input: input, options: options, byPath: byPath, sources: sync.OnceValues(func() (*graphSources, error) {
		return s.openGraphSources(ctx, input, files)
	})}, nil
}

func resolve(dir string, paths []string) (resolved []string) {
	for _, path := range paths {
		resolved = append(resolved, source.Resolve(dir, path))
	}
	return resolved
}

// Close removes temporary files, and frees the traces that the cache has no room for.
func (j *Job) Close() error {
	j.session.engine.cache.forget(j)
	return j.Job.Close()
}

// Paths returns the paths of the job's Input as they are found from here.
func (j *Job) Paths() []string {
	if j.session.shards != nil {
		return resolve(j.session.shards.Dir(), j.input.Paths)
	}
	return j.input.Paths
}

// SideFiles returns the files of the Input's captures and annotations.
func (j *Job) SideFiles(ctx context.Context) ([]source.File, error) {
	sources, err := j.session.findGraphSources(ctx, j.input, j.Job)
	if err != nil {
		return nil, err
	}
	return sources.files, nil
}

// Protected returns every file that the job reads, none of which an output may replace.
func (j *Job) Protected(ctx context.Context) []source.File {
	side, _ := j.SideFiles(ctx) // reading them reports the error
	return slices.Concat(j.Inputs(), side)
}

// MayBeChosen reports whether a trace can turn out to be one of the Input's ranks.
func (j *Job) MayBeChosen(x *index.Index) bool { return job.MayBeChosen(x.Trace.Meta(), j.input.Ranks) }

// FileNumbers numbers the job's files by path, for ids that are unique across them.
func (j *Job) FileNumbers() map[string]int {
	numbers := map[string]int{}
	for i, file := range j.Files() {
		numbers[file.Path] = i
	}
	return numbers
}

// file returns the job's file at path, which must be one of them.
func (j *Job) file(path string) source.File { return j.byPath()[path] }

// Revisit calls visit with the index of the trace at each of paths, one after
// the other. It passes over a trace that can no longer be read.
func (j *Job) Revisit(ctx context.Context, paths []string, visit func(*index.Index)) error {
	read, err := indexing(j, func(x *index.Index) struct{} {
		visit(x)
		return struct{}{}
	})
	if err != nil {
		return err
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		_, _ = job.Read(ctx, j.Only(j.file(path)), read)
	}
	j.session.engine.cache.trim()
	return ctx.Err()
}

// loading returns a worker's task of reducing a whole trace, which it does not index.
func loading[T any](j *Job, summarise func(*event.Trace) (T, error)) job.ReadFunc[T] {
	return cached(j, lookup{}, func(t *event.Trace, _ *index.Index) (T, error) { return summarise(t) })
}

// indexing returns a worker's task of indexing a trace and reducing the index.
func indexing[T any](j *Job, summarise func(*index.Index) T) (job.ReadFunc[T], error) {
	l, err := j.indexLookup()
	if err != nil {
		return nil, err
	}
	return cached(j, l, func(_ *event.Trace, x *index.Index) (T, error) {
		if j.microbatches {
			return summarise(x.ByMicrobatch()), nil
		}
		return summarise(x.ForSteps(j.input.Steps)), nil
	}), nil
}

func (j *Job) indexLookup() (lookup, error) {
	sources, err := j.sources()
	if err != nil {
		return lookup{}, err
	}
	return lookup{
		build:    func(t *event.Trace) (*index.Index, error) { return sources.build(t, j.options) },
		indexKey: fmt.Sprintf("%q %q %q %s", j.input.StepMarker, j.input.Classes, j.input.Phases, sources.version),
	}, nil
}

// cached completes the lookup for each file. An error of summarise stops the whole job.
func cached[T any](j *Job, template lookup, summarise func(*event.Trace, *index.Index) (T, error)) job.ReadFunc[T] {
	return func(ctx context.Context, file source.File, options event.ReadOptions) (value T, meta *event.Meta, err error) {
		l := template
		l.file, l.options, l.owner, l.keep = file, options, j, j.keep
		err = j.session.engine.cache.use(ctx, l, func(t *event.Trace, x *index.Index) (err error) {
			if value, err = summarise(t, x); err != nil {
				return job.Fatal(err)
			}
			meta = t.Meta()
			return nil
		})
		return value, meta, err
	}
}
