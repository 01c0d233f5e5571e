//go:build unix

package source

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// boundedFolders makes "in" and "inner" under the working folder, and bounds of the first.
func boundedFolders(t *testing.T) *Bounds {
	t.Chdir(t.TempDir())
	here, _ := os.Getwd()
	err := errors.Join(os.MkdirAll("in/job", 0o755), os.MkdirAll("inner/deep", 0o755),
		os.WriteFile("in/job/a.json", []byte("ours"), 0o644), os.WriteFile("inner/b.json", []byte("theirs"), 0o644),
		os.Symlink(filepath.Join(here, "in/job/a.json"), "in/latest"), os.Symlink("in", "alias"),
		os.Symlink("../../inner/b.json", "in/job/b.json"), os.Symlink("../inner", "in/away"), os.Symlink("../inner/deep", "in/deep"),
		syscall.Mkfifo("in/pipe", 0o644))
	b, errBounds := NewBounds("alias")
	if err = errors.Join(err, errBounds); err != nil {
		t.Fatal(err)
	}
	return b
}

func TestBoundsResolveLinks(t *testing.T) {
	b := boundedFolders(t)
	for path, want := range map[string]error{
		"in/job/a.json": nil, "in/latest": nil, "alias/job/../latest": nil,
		"in/job/missing": fs.ErrNotExist, "in/pipe": errNotRegular,
		"inner/b.json": ErrOutOfBounds, "in/../inner/b.json": ErrOutOfBounds, "in/job/b.json": ErrOutOfBounds,
		"in/away/b.json": ErrOutOfBounds, "in/deep/../b.json": ErrOutOfBounds,
		"inner/missing/x": ErrOutOfBounds, "in/away/missing": ErrOutOfBounds, "missing": ErrOutOfBounds,
	} {
		if text, err := ReadAll(b.Local(path), 100); !errors.Is(err, want) || err == nil && string(text) != "ours" {
			t.Errorf("%s: got %q, %v; want %v", path, text, err, want)
		}
	}
}

func TestBoundsHoldForWhatIsFound(t *testing.T) {
	b := boundedFolders(t)
	for _, arg := range []string{"in", "in/*", "in/*/*.json"} {
		set, err := Find(t.Context(), []string{arg}, FindOptions{Bounds: b})
		if err != nil {
			t.Fatal(err)
		}
		var read []string
		for _, file := range set.Files {
			if _, err := ReadAll(file, 100); err == nil {
				read = append(read, file.Path)
			} else if filepath.Dir(file.Path) == "in/away" {
				t.Errorf("%s lists %s", arg, file.Path)
			}
		}
		if !slices.Equal(read, []string{"in/job/a.json"}) {
			t.Errorf("%s reads %q", arg, read)
		}
	}
	tree := b.Local("in/job/a.json").Tree()
	if names := slices.Concat(tree.List("in/away"), tree.List(".")); len(names) > 0 {
		t.Errorf("listed %q", names)
	}
	side, _ := tree.Lookup("in/job/b.json")
	if _, err := ReadAll(side, 100); !errors.Is(err, ErrOutOfBounds) {
		t.Errorf("a side file: %v", err)
	}
}

func TestBoundsHoldWhenALinkChangesLater(t *testing.T) {
	file := boundedFolders(t).Local("in/job/a.json")
	if err := errors.Join(os.Remove(file.Path), os.Symlink("b.json", file.Path)); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadAll(file, 100); !errors.Is(err, ErrOutOfBounds) {
		t.Error(err)
	}
}
