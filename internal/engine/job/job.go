// Package job reads the traces of a job, one file per worker, and works out
// which rank each belongs to. Only the workers hold whole traces: each reduces
// its own to a small value, and the caller merges those.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
)

// Options adjust how a job is found and read.
type Options struct {
	Jobs     int // cores; 0 means all
	Stdin    io.Reader
	Remote   source.Remote  // holds what s3:// paths name
	Bounds   *source.Bounds // if set, confine the traces and their side files
	Progress func(doneBytes, totalBytes int64)
	// Reread lets every file, standard input too, be read more than once.
	Reread bool
	// Originals takes a trace rather than its annotated copy when both are there.
	Originals bool
	// EveryFile reads a trace even if its annotated copy stands for it.
	EveryFile bool
	// WithoutCaptures leaves out the captures of CUDA graphs in a folder beside the traces.
	WithoutCaptures bool
	// WholeMerges takes a merge of ranks as one file, rather than as the traces in it.
	WholeMerges bool
	// AnyRuns accepts traces of several runs, for a caller that keeps files apart.
	AnyRuns bool
	// Omit is passed on to the importer.
	Omit event.Omissions
	// Memory is shared by the jobs of a process. If nil, the job has one of its own.
	Memory *Memory
	// KeepsTraces says that the workers' values hold their traces, so that waiting frees no memory.
	KeepsTraces bool
	// Seen, if set, is told of each trace that has been read.
	Seen func(*event.Meta)
}

// A Job is a set of files, some of which may turn out not to be traces.
type Job struct {
	paths   []string
	options Options
	set     *source.Set
	files   []source.File
	bundles *opener
	// annotated holds, by a trace's path, the copy that may stand for it.
	annotated map[string]source.File
}

// Open finds the files that paths name. It reads only the start of one, unless it has to open bundles.
func Open(ctx context.Context, paths []string, options Options) (*Job, error) {
	set, err := source.Find(ctx, paths, source.FindOptions{Stdin: options.Stdin, Reread: options.Reread, Remote: options.Remote, Bounds: options.Bounds})
	if err != nil {
		return nil, err
	}
	bundles := newOpener(set, options)
	found, err := bundles.expand(ctx, set)
	if err != nil {
		return nil, errors.Join(err, set.Close())
	}
	set.Files = withoutAppleDoubles(found)
	files := worthReading(set.Files, options.Originals)
	if options.WithoutCaptures {
		files = withoutCaptures(files)
	}
	j := Restore(paths, files, options)
	j.set, j.bundles = set, bundles
	return j, nil
}

// FromFiles is Open for files that are already at hand.
func FromFiles(files []source.File, options Options) *Job {
	options.Jobs = cmp.Or(options.Jobs, runtime.GOMAXPROCS(0))
	if options.Memory == nil {
		options.Memory = NewMemory(0, nil)
	}
	set := &source.Set{Files: files}
	return &Job{options: options, set: set, files: files, bundles: newOpener(set, options)}
}

// Restore returns the job that paths once named, given the files that it had then.
func Restore(paths []string, files []source.File, options Options) *Job {
	j := FromFiles(files, options)
	j.paths = paths
	if !options.Originals && !options.EveryFile {
		j.annotated = annotatedCopies(files)
	}
	return j
}

// Paths returns the arguments that named the job.
func (j *Job) Paths() []string { return j.paths }

// Remote returns the object store in which the job looks up URLs.
func (j *Job) Remote() source.Remote { return j.options.Remote }

// Close removes temporary files.
func (j *Job) Close() error { return j.set.Close() }

// Inputs returns every file found, none of which an output may replace.
func (j *Job) Inputs() []source.File { return j.set.Files }

// Files returns the files that will be read: Inputs, less side files and leftovers.
func (j *Job) Files() []source.File { return j.files }

// IsOneTrace reports whether the job is one file, or a trace and its annotated copy.
func (j *Job) IsOneTrace() bool {
	return len(j.files) == 1 || len(j.files) == 2 && len(annotatedCopies(j.files)) == 1
}

// Only returns a job of some of the files, for a second look at a few ranks.
// It is closed with j.
func (j *Job) Only(files ...source.File) *Job {
	return &Job{paths: j.paths, options: j.options, set: j.set, files: files, bundles: j.bundles, annotated: j.annotated}
}

// A Trace is one file and what a worker made of it.
type Trace[T any] struct {
	File  source.File
	Meta  *event.Meta
	Value T

	Rank     int // NoRank for a file that is not a rank
	RankFrom RankSource
}

// A Result is what was read of a job.
type Result[T any] struct {
	Files []*Trace[T] // every trace, in path order
	Ranks []Rank[T]   // ascending
	// WorldSize is the number of ranks that the traces say the job has, or 0.
	WorldSize int
	Missing   []int // ranks below WorldSize that have no trace
	// Duplicates are traces of a rank that cover the same time as another.
	Duplicates []Duplicate[T]
	// Unreadable has an error for each file that seems to be a trace but could
	// not be read.
	Unreadable []Unreadable
	// Warnings are about reading: damage, and files skipped or unreadable.
	// Every command shows them.
	Warnings []table.Warning

	recordings []*recording // of Files
	runs       []*run
	anyRuns    bool
}

// An Unreadable is a file that was left out, and why.
type Unreadable struct {
	Path string
	Err  error
}

// isOfAnotherKind reports whether a file that could not be read was never meant as a trace.
func isOfAnotherKind(file source.File, err error) bool {
	return importer.IsNotTrace(err) && !file.Named && (errors.Is(err, event.ErrOtherTool) || !IsNamedLikeTrace(file.Path))
}

// Assemble makes a job of its files' outcomes. A file without one is left out.
func Assemble[T any](j *Job, outcomes []*Outcome[T]) (*Result[T], error) {
	result := &Result[T]{anyRuns: j.options.AnyRuns}
	var skipped []Unreadable
	for i, o := range outcomes {
		switch file := j.files[i]; {
		case o == nil:
		case o.Err == nil:
			result.Files = append(result.Files, &Trace[T]{File: file, Meta: o.Meta, Value: o.Value, Rank: NoRank})
			if j.options.Seen != nil {
				j.options.Seen(o.Meta)
			}
		case o.Skipped && j.annotated[file.Path].Path != "":
		case o.Skipped:
			skipped = append(skipped, Unreadable{file.Path, o.Err})
		default:
			result.Unreadable = append(result.Unreadable, Unreadable{file.Path, o.Err})
		}
	}
	if len(result.Files) == 0 {
		return nil, j.nothingUsable(slices.Concat(result.Unreadable, skipped))
	}
	result.assignRanks()
	result.Warnings = result.readWarnings(skipped)
	return result, nil
}

func (j *Job) nothingUsable(failures []Unreadable) error {
	if len(failures) == 1 {
		return failures[0].Err
	}
	where := strings.Join(j.paths[:min(len(j.paths), 3)], ", ")
	if len(failures) == 0 {
		return fmt.Errorf("%s: no trace found", where)
	}
	return fmt.Errorf("%s: none of the %d files is a usable trace; the first: %w", where, len(failures), failures[0].Err)
}
