package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Bounds confine reading to what lies beneath some folders, once links are
// resolved. Every look at the disk for an input goes through them, and a File
// keeps its bounds for the side files around it. Nil bounds allow everything.
type Bounds struct {
	folders []string // absolute, and without links
}

// ErrOutOfBounds is the same whether or not the path exists.
var ErrOutOfBounds error = outOfBounds{}

type outOfBounds struct{}

func (outOfBounds) Error() string        { return "it leads outside the folders that may be read" }
func (outOfBounds) Is(target error) bool { return target == fs.ErrPermission }

// NewBounds returns the bounds of some folders, which must exist.
func NewBounds(folders ...string) (*Bounds, error) {
	b := &Bounds{}
	for _, folder := range folders {
		resolved, err := realPath(folder)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", folder, cause(err))
		}
		if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s is not a folder", folder)
		}
		if !slices.Contains(b.folders, resolved) {
			b.folders = append(b.folders, resolved)
		}
	}
	return b, nil
}

// Folders returns the folders as absolute paths.
func (b *Bounds) Folders() []string { return b.folders }

// realPath resolves links before it cleans, since "link/.." is not ".".
func realPath(path string) (string, error) {
	if path == "" {
		return "", fs.ErrNotExist
	}
	if !filepath.IsAbs(path) && filepath.VolumeName(path) == "" && !os.IsPathSeparator(path[0]) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = Resolve(here, path)
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(resolved)
}

// locate returns the folder that holds a path, and the path from there.
func (b *Bounds) locate(path string) (folder, inside string, err error) {
	resolved, err := realPath(path)
	if err != nil {
		if !b.breaksWithin(path) {
			err = ErrOutOfBounds
		}
		return "", "", err
	}
	return b.holder(resolved)
}

// holder is locate for a path that is absolute and has no links.
func (b *Bounds) holder(resolved string) (folder, inside string, err error) {
	for _, folder := range b.folders {
		if inside, err := filepath.Rel(folder, resolved); err == nil && filepath.IsLocal(inside) {
			return folder, inside, nil
		}
	}
	return "", "", ErrOutOfBounds
}

// breaksWithin reports whether a path that cannot be resolved stays within the bounds
// as far as it can be followed. Only then may the reason be told.
func (b *Bounds) breaksWithin(path string) bool {
	const mostLinks = 255 // more must be a loop
	for links := 0; links < mostLinks; {
		parent, name := filepath.Split(strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator)))
		parent = cmp.Or(parent, ".")
		if parent == path {
			return false
		}
		dir, err := realPath(parent)
		if err != nil {
			path = parent
			continue
		}
		if _, _, err := b.holder(dir); err != nil {
			return false
		}
		target, err := os.Readlink(filepath.Join(dir, name))
		if err != nil {
			return true
		}
		if !filepath.IsAbs(target) {
			target = Resolve(dir, target)
		}
		path, links = target, links+1
	}
	return true
}

// Stat is os.Stat within the bounds.
func (b *Bounds) Stat(path string) (fs.FileInfo, error) {
	if b == nil {
		return os.Stat(path)
	}
	folder, inside, err := b.locate(path)
	if err != nil {
		return nil, err
	}
	return os.Stat(filepath.Join(folder, inside))
}

var errNotRegular = errors.New("it is a pipe or a device, and only files are read here")

// open goes through os.Root, which holds even if a link has changed since it was resolved.
func (b *Bounds) open(path string) (*os.File, error) {
	if b == nil {
		return os.Open(path)
	}
	folder, inside, err := b.locate(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(filepath.Join(folder, inside)); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil, errNotRegular // opening it could block for ever
	}
	return os.OpenInRoot(folder, inside)
}

// readDir returns a folder's entries, sorted by name.
func (b *Bounds) readDir(dir string) ([]fs.DirEntry, error) {
	if b == nil {
		return os.ReadDir(dir)
	}
	return fs.ReadDir(boundedFS{b}, dir)
}

// glob returns nothing for a malformed pattern.
func (b *Bounds) glob(pattern string) (paths []string) {
	if b == nil {
		paths, _ = filepath.Glob(pattern)
		return paths
	}
	paths, _ = fs.Glob(boundedFS{b}, filepath.ToSlash(pattern))
	for i, path := range paths {
		paths[i] = filepath.FromSlash(path)
	}
	return paths
}

// A boundedFS takes the system's own paths.
type boundedFS struct{ bounds *Bounds }

func (d boundedFS) Open(path string) (fs.File, error) { return d.bounds.open(path) }

// Local returns the file at path. One that is missing or out of bounds is reported by Open.
func (b *Bounds) Local(path string) File {
	info, _ := b.Stat(path)
	return b.local(path, info, true)
}

// Names returns nil if Find would find something for arg, and otherwise why not. It opens no file.
func (b *Bounds) Names(arg string) error {
	_, err := b.Stat(arg)
	if _, isInside := b.referenceTo(arg); err == nil || isInside || !errors.Is(err, fs.ErrPermission) && len(b.glob(arg)) > 0 {
		return nil
	}
	return cause(err)
}
