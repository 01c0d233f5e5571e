// Package source finds input files, opens them as UTF-8 text whatever their
// compression and encoding, and writes outputs that appear whole or not at all
// and never replace a recording.
package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"
)

// A File is an input that has not been opened yet.
type File struct {
	Path  string // shown to users; "-" for standard input
	Named bool   // given by name, not found in a folder or by a glob
	Size  int64  // on disk; 0 if unknown
	Key   string // tells a reader which Part to read; "" means all

	open    func() (content, error)
	info    fs.FileInfo // identity on disk; nil if there is none
	version string
	isPipe  bool // it can be opened once

	// These are set for a file inside another.
	whole     *File
	tree      *Tree
	allowance *allowance
	charged   *atomic.Int64 // the events that allowance counts for it
	modified  time.Time
}

// Version changes when the file does. It is "" for one that another process
// could not read, such as a pipe.
func (f File) Version() string { return f.version }

// Resolve returns what a path or address means to a process that works in dir.
func Resolve(dir, path string) string {
	if IsURL(path) || filepath.IsAbs(path) {
		return path
	}
	return dir + string(filepath.Separator) + path // not cleaned: "link/.." is the OS's to resolve
}

// IsTemporary reports whether err may be temporary: a fault of the network or the
// machine, which says nothing about the file that was being read.
func IsTemporary(err error) bool {
	if e, ok := errors.AsType[*RemoteError](err); ok {
		return !e.Permanent
	}
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && errno != syscall.ELOOP && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist)
}

// content is a file's bytes as stored.
type content struct {
	io.ReadCloser
	random *io.SectionReader // nil without random access
	damage []Damage
}

var errReadOnce = errors.New("this input can be read only once: save it to a file first")

// Local returns the file at path. A missing file is reported by Open.
func Local(path string) File { return (*Bounds)(nil).Local(path) }

func (b *Bounds) local(path string, info fs.FileInfo, named bool) File {
	f := File{Path: path, Named: named, info: info, open: func() (content, error) { return b.openLocal(path) }}
	if b != nil {
		f.tree = &Tree{bounds: b}
	}
	if info != nil && info.Mode().IsRegular() {
		f.Size, f.version = info.Size(), fmt.Sprint(info.Size(), info.ModTime().UnixNano(), info.Mode())
		if IsNamedLikeDatabase(path) { // its write-ahead log is part of it
			f.version += b.Local(path + "-wal").version
		}
	}
	return f
}

// IsNamedLikeDatabase reports whether a path has a suffix that SQLite's files are given.
func IsNamedLikeDatabase(path string) bool {
	suffix := Suffix(path)
	return suffix == ".sqlite" || suffix == ".sqlite3" || suffix == ".db"
}

// Companion returns the file whose name is f's with a suffix, if one with content lies beside
// it on this machine or in its archive.
func (f File) Companion(suffix string) (File, bool) {
	whole := f.Whole()
	if whole.tree == nil && whole.info == nil {
		return File{}, false
	}
	companion, ok := whole.tree.Lookup(whole.Path + suffix)
	return companion, ok && companion.Size > 0
}

func (b *Bounds) openLocal(path string) (content, error) {
	f, err := b.open(path)
	if err != nil {
		return content{}, err
	}
	c := content{ReadCloser: f}
	// Some virtual files have content but report no size.
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		c.random = io.NewSectionReader(f, 0, info.Size())
	}
	return c, nil
}

// FromReader returns a file that can be opened once. It never closes r.
func FromReader(name string, r io.Reader) File {
	return openOnce(File{Path: name, Named: true, open: func() (content, error) {
		return content{ReadCloser: io.NopCloser(r)}, nil
	}})
}

// openOnce makes a second Open fail, where it would hang or find no data.
func openOnce(f File) File {
	var opened atomic.Bool
	open := f.open
	f.isPipe = true
	f.open = func() (content, error) {
		if opened.Swap(true) {
			return content{}, errReadOnce
		}
		return open()
	}
	return f
}

// FromBytes returns a file held in memory. It can be opened any number of
// times.
func FromBytes(name string, b []byte) File {
	return fromSection(name, bytes.NewReader(b), 0, int64(len(b)))
}

func fromSection(name string, r io.ReaderAt, offset, size int64) File {
	return File{Path: name, Named: true, Size: size, open: func() (content, error) {
		section := io.NewSectionReader(r, offset, size)
		return content{ReadCloser: io.NopCloser(section), random: section}, nil
	}}
}

// Unreadable stands for something that could not be examined, so that it is
// reported like any other bad file.
func Unreadable(path string, err error) File {
	return File{Path: path, version: "unreadable", open: func() (content, error) { return content{}, err }}
}

// cause strips the operation and path from an error of package os, for
// messages that name the file themselves.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	if e, ok := errors.AsType[*os.LinkError](err); ok {
		return e.Err
	}
	return err
}
