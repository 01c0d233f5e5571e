package source

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kinetrace/kinetrace/internal/base/relay"
)

// A bundle is a file that stands for several: an archive for its members, or a
// recording of several processes for its parts. Each of those is a File whose
// path goes on from the bundle's, as if that were a folder.

// inner returns a file inside f. An output that would replace f is refused for its sake.
func (f File) inner(name string, size int64, open func() (content, error)) File {
	in := File{Path: f.Path + "/" + name, Size: size, open: open, info: f.info, modified: f.ModTime(), tree: f.tree, allowance: f.allowance}
	if f.allowance != nil {
		in.charged = new(atomic.Int64)
	}
	if !IsURL(f.Path) {
		in.Path = f.Path + filepath.FromSlash("/"+name)
	}
	if f.version != "" {
		in.version = f.version + " " + name
	}
	return in
}

// Part returns one of the traces in f. It has the bytes of f, from which its
// reader picks what belongs to key.
func (f File) Part(name, key string) File {
	part := f.inner(name, f.Size, f.open)
	part.Key, part.Named, part.whole = key, f.Named, &f
	return part
}

// Damage counts the faults of one kind that were met in taking a part out of its file.
type Damage struct {
	Kind          string
	Count         int
	Offset, Bytes int64
}

// Extracted is Part for a trace whose text has to be made. Each opening calls text.
// The size need only be in proportion.
func (f File) Extracted(name string, size int64, text func() (*io.SectionReader, []Damage, error)) File {
	part := f.Part(name, "")
	part.Size, part.open = size, func() (content, error) {
		section, damage, err := text()
		return content{ReadCloser: io.NopCloser(section), random: section, damage: damage}, err
	}
	return part
}

// Failing returns f as a file whose Open fails.
func (f File) Failing(err error) File {
	f.open, f.isPipe = failing(err), false
	return f
}

// Folder returns the folder in f's Tree that holds its side files.
func (f File) Folder() string { return filepath.Dir(f.Whole().Path) }

// Whole returns the file of which f is a part, or else f.
func (f File) Whole() File {
	if f.whole != nil {
		return *f.whole
	}
	return f
}

// IsPart reports whether f is one of the traces of a file that holds several.
func (f File) IsPart() bool { return f.whole != nil }

// Peek returns the start of f's text, or nil if it cannot be read. The file that
// it returns takes f's place, since a pipe gives its bytes only once.
func (f File) Peek(ctx context.Context) (File, []byte) {
	look, replaced := f, f
	var text []byte
	if err := relay.Await(ctx, func() error {
		if f.isPipe {
			c, err := f.open()
			var seen bytes.Buffer
			look.open = func() (content, error) { return content{ReadCloser: io.NopCloser(io.TeeReader(c, &seen))}, err }
			replaced.open = func() (content, error) {
				return content{ReadCloser: struct {
					io.Reader
					io.Closer
				}{io.MultiReader(&seen, c), c}}, err
			}
			replaced = openOnce(replaced)
		}
		// Reading the file in earnest reports any error.
		if stream, _, err := look.openText(); err == nil {
			text, _ = io.ReadAll(io.LimitReader(stream, inspectSize))
			_ = stream.Close()
		}
		return nil
	}); err != nil {
		return f.Failing(err), nil
	}
	return replaced, text
}

// Head returns as much of a file's text as its format is told by.
func Head(text []byte) []byte { return text[:min(len(text), headSize)] }

// A Reference is an argument that goes on inside a file, as job.zip/rank0.json does.
type Reference struct {
	File File
	Arg  string
}

// referenceTo returns the file on disk that a path leads through, if any.
func (b *Bounds) referenceTo(arg string) (Reference, bool) {
	for end := len(arg) - 1; end > 0; end-- {
		if !os.IsPathSeparator(arg[end]) {
			continue
		}
		if info, err := b.Stat(arg[:end]); err == nil {
			return Reference{b.local(arg[:end], info, true), arg}, info.Mode().IsRegular()
		}
	}
	return Reference{}, false
}

// referenceToObject is referenceTo for a URL. It tries only names with a suffix.
func referenceToObject(ctx context.Context, remote Remote, url string) (Reference, bool) {
	bucket, key := SplitURL(url)
	for end, c := range key {
		if c != '/' || path.Ext(key[:end]) == "" {
			continue
		}
		if o, found, _ := remote.Stat(ctx, JoinURL(bucket, key[:end])); found {
			file := o.file(ctx)
			file.Named = true
			return Reference{file, url}, true
		}
	}
	return Reference{}, false
}

// A Match is what a reference says of a file.
type Match int

// The matches.
const (
	NoMatch Match = iota
	Names
	Includes     // as a folder or a pattern
	LeadsThrough // to something inside the file
)

// Match is for a file inside the reference's File.
func (r Reference) Match(file File) Match {
	inside := func(p string) string { return path.Clean("/" + filepath.ToSlash(p[len(r.File.Path):])) }
	switch pattern, name := inside(r.Arg), inside(file.Path); {
	case pattern == name:
		return Names
	case strings.HasPrefix(name, folderPrefix(pattern)) || matchesOrLiesIn(pattern, name):
		return Includes
	case strings.HasPrefix(pattern, name+"/"):
		return LeadsThrough
	}
	return NoMatch
}

// Add puts more files in the set, which stays in order and without repeats.
func (s *Set) Add(files ...File) {
	s.Files = append(s.Files, files...)
	slices.SortStableFunc(s.Files, func(a, b File) int { return compareNatural(a.Path, b.Path) })
	// Files that could not be examined have no identity but their path.
	s.Files = slices.CompactFunc(s.Files, func(a, b File) bool { return a.Path == b.Path })
}

// A Tree is where the files around a trace are looked for: an archive, the disk within
// bounds or, if it is nil, the whole disk.
type Tree struct {
	bounds  *Bounds
	files   map[string]File     // by clean path
	entries map[string][]string // names, by their folder's clean path
}

// Tree returns the tree that f lies in.
func (f File) Tree() *Tree { return f.tree }

func (t *Tree) add(file File) {
	at := filepath.Clean(file.Path)
	t.files[at] = file
	for dir := filepath.Dir(at); dir != at; at, dir = dir, filepath.Dir(dir) {
		isKnown := t.entries[dir] != nil
		t.entries[dir] = append(t.entries[dir], filepath.Base(at))
		if isKnown {
			return
		}
	}
}

// IsArchive reports whether the tree is not the disk.
func (t *Tree) IsArchive() bool { return t != nil && t.bounds == nil }

func (t *Tree) disk() *Bounds {
	if t == nil {
		return nil
	}
	return t.bounds
}

// List returns the sorted names in a folder. One that cannot be listed has none.
func (t *Tree) List(dir string) (names []string) {
	if t.IsArchive() {
		return slices.Sorted(slices.Values(t.entries[filepath.Clean(dir)]))
	}
	entries, _ := t.disk().readDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Lookup returns the file at path, and whether there is one. A folder does not
// count, nor does a pipe, which could block for ever.
func (t *Tree) Lookup(path string) (File, bool) {
	if t.IsArchive() {
		file, ok := t.files[filepath.Clean(path)]
		file.Named = true
		return file, ok
	}
	info, err := t.disk().Stat(path)
	return t.disk().local(path, info, true), err == nil && info.Mode().IsRegular() || errors.Is(err, os.ErrPermission)
}
