package engine

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/engine/job"
)

// An outputSpec is what a request means to write.
type outputSpec struct {
	path      string   // a file, a folder, "-" for standard output, or "" for the default
	args      []string // the paths that named the traces
	traces    []source.File
	protected []source.File // never overwritten
	// rename, if set, changes the name that a copy has in a folder. Without -o,
	// the copy has that name beside its trace.
	rename func(path string) string
	// joined, if set, is the name in a folder of the one output of all the traces.
	joined string
}

// outputs are the places that -o stands for. They must be finished and closed.
type outputs struct {
	paths    map[string]string // by the trace's path
	options  source.CreateOptions
	folders  []string // made for them
	inFolder bool

	// held has an entry for each output that several parts of a file share, with their copies so far.
	held map[string][]source.File
	mu   sync.Mutex
	temp source.Temp
}

// planOutputs decides where each trace goes, and makes the folders that are needed.
func (s *Session) planOutputs(r outputSpec) (_ *outputs, err error) {
	o := &outputs{options: source.CreateOptions{Inputs: r.protected}}
	if isStdout(r.path) {
		r.path, o.options.Stdout = "-", s.takeStdout()
	}
	if o.paths, o.inFolder, err = r.paths(); err != nil {
		return nil, err
	}
	if !o.inFolder {
		o.held = r.shared(o.paths)
		return o, nil
	}
	if o.folders, err = makeFolders(o.paths); err != nil {
		o.close()
	}
	return o, err
}

// shared returns the outputs that are planned for more than one part.
func (r outputSpec) shared(paths map[string]string) map[string][]source.File {
	seen, shared := map[string]bool{}, map[string][]source.File{}
	for _, path := range paths {
		if seen[path] && r.joined == "" {
			shared[path] = nil
		}
		seen[path] = true
	}
	return shared
}

// paths maps each trace's path to its output's. In a folder, copies keep their
// names and their subfolders.
func (r outputSpec) paths() (paths map[string]string, inFolder bool, err error) {
	if inFolder, err = r.isFolder(); err != nil {
		return nil, false, err
	}
	paths, inputs, root := map[string]string{}, map[string]string{}, commonFolder(r.args, r.traces)
	for _, file := range r.protected {
		inputs[absolutePath(file.Path)] = file.Path
	}
	for _, trace := range r.traces {
		path := r.path
		switch {
		case inFolder && r.joined != "":
			path = filepath.Join(r.path, r.joined)
		case trace.Path == "-" && inFolder || trace.Whole().Path == "-" && path == "":
			return nil, false, Usagef("standard input has no name to derive the output's from: pass it alone, with -o naming a file")
		case inFolder:
			path = filepath.Join(r.path, strings.TrimPrefix(absolutePath(trace.Path), root))
			if trace.IsPart() && source.Suffix(path) != ".json" {
				path += ".json"
			}
			path = r.renamed(path)
		case path == "" && trace.Tree().IsArchive():
			return nil, false, Usagef("%s is inside an archive, so no copy can be written next to it: name a folder with -o", trace.Path)
		case path == "":
			path = r.renamed(trace.Whole().Path)
		}
		// Find a clash before any other output is written.
		if input, clash := inputs[absolutePath(path)]; clash && inFolder {
			return nil, false, fmt.Errorf("write %s: it is the input %s, and inputs are never changed: choose another folder", path, input)
		}
		paths[trace.Path] = path
	}
	return paths, inFolder, nil
}

func (r outputSpec) renamed(path string) string {
	if r.rename == nil {
		return job.JSONPath(path)
	}
	return r.rename(path)
}

// isFolder goes by what exists, then by the spelling of -o, then by whether
// the arguments could stand for several traces.
func (r outputSpec) isFolder() (bool, error) {
	info, err := os.Stat(r.path)
	switch {
	case r.path == "":
		return false, nil
	case r.path != "-" && (err == nil && info.IsDir() || os.IsPathSeparator(r.path[len(r.path)-1])):
		return true, nil
	}
	isFile := r.path == "-" || err == nil || slices.Contains([]string{".json", ".gz", ".zst"}, strings.ToLower(filepath.Ext(r.path)))
	files := len(slices.CompactFunc(slices.Clone(r.traces), func(a, b source.File) bool { return a.Whole().Path == b.Whole().Path }))
	if isFile && files > 1 && r.joined == "" {
		return false, Usagef("there are %d input files, so -o must name a folder", files)
	}
	return !isFile && (files != 1 || !r.traces[0].Named), nil
}

var errNoOutput = Usagef("missing -o OUT")

func isStdout(path string) bool { return path == "-" || path == "/dev/stdout" }

// takeStdout returns nil if the caller has no standard output to give.
func (s *Session) takeStdout() io.Writer {
	if s.TakeStdout == nil {
		return nil
	}
	return s.TakeStdout()
}

// Create starts a request's one output file, which may be "-". It must not
// replace any of protected.
func (s *Session) Create(ctx context.Context, path string, protected []source.File) (*source.Output, error) {
	options := source.CreateOptions{Inputs: protected, Jobs: s.Cores}
	if isStdout(path) {
		path, options.Stdout = "-", s.takeStdout()
	}
	return source.Create(ctx, path, options)
}

// commonFolder returns the folder that an output folder mirrors: the deepest
// that holds all the arguments.
func commonFolder(args []string, traces []source.File) (root string) {
	folders := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !isExistingFolder(arg) })
	for _, trace := range traces {
		folders = append(folders, filepath.Dir(trace.Path))
	}
	for i, folder := range folders {
		folder = absolutePath(folder)
		if i == 0 {
			root = folder
		}
		for folder != root && !strings.HasPrefix(folder, root+string(os.PathSeparator)) && root != filepath.Dir(root) {
			root = filepath.Dir(root)
		}
	}
	return root
}

func absolutePath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func isExistingFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// makeFolders creates the folders that paths need, and returns the new ones.
func makeFolders(paths map[string]string) (made []string, err error) {
	for _, path := range paths {
		for folder := filepath.Dir(path); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
			if _, err := os.Lstat(folder); err == nil {
				break
			}
			made = append(made, folder)
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return made, err
		}
	}
	return made, nil
}

// close removes the new folders that nothing was written to.
func (o *outputs) close() {
	_ = o.temp.Close()
	slices.Sort(o.folders)
	for _, folder := range slices.Backward(o.folders) {
		_ = os.Remove(folder) // fails, as it should, on one that holds an output
	}
}

// replacing adjusts what one output may replace.
type replacing struct {
	sideFiles     []source.File          // are spared too
	isEarlierCopy func(source.File) bool // see source.CreateOptions
}

// write fills a trace's output, whole or not at all, and returns its path.
// terms may be nil. A failure to write stops the whole job.
func (o *outputs) write(ctx context.Context, trace source.File, jobs int, terms *replacing, fill func(io.Writer) error) (string, error) {
	path := o.paths[trace.Path]
	return path, o.writeAs(ctx, trace, path, jobs, terms, fill)
}

// writeAs is write to a given path.
func (o *outputs) writeAs(ctx context.Context, trace source.File, path string, jobs int, terms *replacing, fill func(io.Writer) error) error {
	o.mu.Lock()
	_, isShared := o.held[path]
	o.mu.Unlock()
	if isShared {
		return o.hold(trace, path, fill)
	}
	return o.writeTo(ctx, path, jobs, terms, fill)
}

func (o *outputs) writeTo(ctx context.Context, path string, jobs int, terms *replacing, fill func(io.Writer) error) error {
	const maxCompressors = 8 // each holds megabytes
	options := o.options
	options.Jobs = min(jobs, maxCompressors)
	if terms != nil {
		options.Inputs, options.IsEarlierCopy = slices.Concat(options.Inputs, terms.sideFiles), terms.isEarlierCopy
	}
	out, err := source.Create(ctx, path, options)
	if err != nil {
		return job.Fatal(err)
	}
	defer out.Abort()
	if err := fill(fatalWriter{out}); err != nil {
		return err
	}
	if err := out.Commit(); err != nil {
		return job.Fatal(err)
	}
	return nil
}

type fatalWriter struct{ io.Writer }

// Unwrap is for source.Stream.Reuse.
func (w fatalWriter) Unwrap() io.Writer { return w.Writer }

func (w fatalWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		return n, job.Fatal(err)
	}
	return n, nil
}
