package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// FindOptions configures Find.
type FindOptions struct {
	// Stdin is what "-" stands for.
	Stdin io.Reader
	// Reread copies standard input, FIFOs and the like to temporary files, so
	// that they can be opened more than once.
	Reread bool
	// Remote holds what s3:// URLs name. Without one, they are an error.
	Remote Remote
	// Bounds, if set, confine the files on disk.
	Bounds *Bounds
}

// A Set is the files that a command line names.
type Set struct {
	Files []File

	// References are for the caller to follow.
	References []Reference
	// Temp holds the temporary files, and is closed with the set.
	Temp
}

// Find expands files, folders (recursively), globs, s3:// addresses and "-" into
// a list of distinct files in natural order: rank2 comes before rank10. An
// argument is a glob only if no such path exists. One that yields no file is an
// error. Objects can be read only while ctx lasts.
//
// An unreadable subfolder or a broken link is listed as a file whose Open
// fails, so that it neither vanishes nor stops the rest of a job.
func Find(ctx context.Context, args []string, opts FindOptions) (*Set, error) {
	f := finder{opts: opts, set: &Set{}, seen: map[stamp][]sighting{}, objects: map[string]int{}}
	for _, arg := range args {
		if err := f.expand(ctx, arg); err != nil {
			return nil, errors.Join(err, f.set.Close())
		}
	}
	f.set.Add()
	return f.set, nil
}

type finder struct {
	opts     FindOptions
	set      *Set
	seen     map[stamp][]sighting
	objects  map[string]int // positions in Set.Files, by address
	links    []string       // links met in folders and not yet followed
	matched  bool           // the current argument led to a file, new or not
	hasStdin bool
}

// A stamp narrows the search for a file's earlier sighting, since the portable
// test of identity, os.SameFile, offers nothing to hash.
type stamp struct{ size, modified int64 }

type sighting struct {
	info  fs.FileInfo
	index int // in Set.Files; unused for a folder
}

// sight returns the index of info's first sighting, and whether this is it.
func (f *finder) sight(info fs.FileInfo) (index int, first bool) {
	var key stamp
	if info.Mode().IsRegular() || info.IsDir() {
		key = stamp{info.Size(), info.ModTime().UnixNano()}
	}
	for _, s := range f.seen[key] {
		if os.SameFile(s.info, info) {
			return s.index, false
		}
	}
	f.seen[key] = append(f.seen[key], sighting{info, len(f.set.Files)})
	return len(f.set.Files), true
}

func (f *finder) add(file File) {
	f.matched = true
	f.set.Files = append(f.set.Files, file)
}

func (f *finder) expand(ctx context.Context, arg string) error {
	if arg == "-" {
		return f.addStdin(ctx)
	}
	if IsURL(arg) {
		if err := f.addURL(ctx, arg); err != nil {
			return fmt.Errorf("%s: %w", arg, err)
		}
		return nil
	}
	info, err := f.opts.Bounds.Stat(arg)
	switch {
	case err == nil && info.IsDir():
		return f.addFolder(ctx, arg, info)
	case err == nil:
		return f.addNamed(ctx, arg, info)
	}
	if reference, ok := f.opts.Bounds.referenceTo(arg); ok {
		f.set.References = append(f.set.References, reference)
		return nil
	}
	if strings.ContainsAny(arg, "*?[") && !errors.Is(err, fs.ErrPermission) {
		return f.addGlob(ctx, arg)
	}
	return fmt.Errorf("%s: %w", arg, cause(err))
}

func (f *finder) addFolder(ctx context.Context, path string, info fs.FileInfo) error {
	f.matched = false
	if err := f.walk(ctx, path, info); err != nil {
		return fmt.Errorf("%s: %w", path, cause(err))
	}
	return f.finish(ctx, path, "the folder holds no files")
}

func (f *finder) addGlob(ctx context.Context, pattern string) error {
	f.matched = false
	paths := f.opts.Bounds.glob(pattern)
	slices.SortFunc(paths, compareNatural)
	for _, path := range paths {
		f.visit(ctx, path, os.Lstat)
	}
	return f.finish(ctx, pattern, "no such file, and nothing matches it as a pattern")
}

// finish follows links last, so that a file is listed under its own name
// rather than as, say, "latest".
func (f *finder) finish(ctx context.Context, arg, ifEmpty string) error {
	for i := 0; i < len(f.links); i++ {
		f.visit(ctx, f.links[i], f.opts.Bounds.Stat)
	}
	f.links = nil
	if err := ctx.Err(); err != nil {
		return err
	}
	if !f.matched {
		return fmt.Errorf("%s: %s", arg, ifEmpty)
	}
	return nil
}

func (f *finder) walk(ctx context.Context, dir string, info fs.FileInfo) error {
	if _, first := f.sight(info); !first {
		f.matched = f.matched || len(f.set.Files) > 0
		return nil
	}
	entries, err := f.opts.Bounds.readDir(dir)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return compareNatural(a.Name(), b.Name()) })
	for _, entry := range entries {
		f.visit(ctx, filepath.Join(dir, entry.Name()), os.Lstat)
	}
	return err
}

// visit takes in a path found in a folder or by a glob.
func (f *finder) visit(ctx context.Context, path string, stat func(string) (fs.FileInfo, error)) {
	if ctx.Err() != nil || isScratch(filepath.Base(path)) {
		return
	}
	info, err := stat(path)
	switch {
	case err != nil:
	case info.Mode()&fs.ModeSymlink != 0:
		f.links = append(f.links, path)
	case info.IsDir():
		err = f.walk(ctx, path, info)
	case info.Mode().IsRegular():
		f.matched = true
		if _, first := f.sight(info); first {
			f.add(f.opts.Bounds.local(path, info, false))
		}
	}
	if err != nil {
		f.add(Unreadable(path, err))
	}
}

func (f *finder) addNamed(ctx context.Context, path string, info fs.FileInfo) error {
	if index, first := f.sight(info); !first {
		f.set.Files[index].Named = true
		return nil
	}
	if info.Mode().IsRegular() {
		f.add(f.opts.Bounds.local(path, info, true))
		return nil
	}
	return f.addPipe(ctx, f.opts.Bounds.local(path, info, true))
}

func (f *finder) addStdin(ctx context.Context) error {
	if f.opts.Stdin == nil {
		return errors.New("-: standard input is not available here")
	}
	if f.hasStdin {
		return nil
	}
	f.hasStdin = true
	if file, ok := redirected(f.opts.Stdin); ok {
		f.add(file)
		return nil
	}
	return f.addPipe(ctx, FromReader("-", f.opts.Stdin))
}

// redirected recognises standard input that is a regular file, which needs no
// copy and must not be overwritten by an output.
func redirected(stdin io.Reader) (File, bool) {
	osFile, ok := stdin.(*os.File)
	if !ok {
		return File{}, false
	}
	info, err := osFile.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return File{}, false
	}
	offset, err := osFile.Seek(0, io.SeekCurrent)
	if err != nil || offset >= info.Size() {
		return File{}, false
	}
	file := fromSection("-", osFile, offset, info.Size()-offset)
	file.info = info
	return file, true
}

func (f *finder) addPipe(ctx context.Context, pipe File) error {
	if !f.opts.Reread {
		f.add(openOnce(pipe))
		return nil
	}
	file, err := f.set.copiedAsStored(ctx, pipe)
	if err != nil {
		return fmt.Errorf("%s: %w", pipe.Path, err)
	}
	f.add(file)
	return nil
}

// ModTime returns when a file on disk was last written, or the zero time.
func (f File) ModTime() time.Time {
	if f.info == nil || !f.modified.IsZero() {
		return f.modified
	}
	return f.info.ModTime()
}
