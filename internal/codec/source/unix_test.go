//go:build unix

package source

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/kinetrace/kinetrace/internal/testenv"
)

func TestLinksAndSpecialFilesInAFolder(t *testing.T) {
	inFolderWith(t, "job/r0", "elsewhere/r1")
	for link, target := range map[string]string{"job/latest": "r0", "job/loop": ".", "job/more": "../elsewhere", "job/broken": "absent"} {
		must(t, os.Symlink(target, link))
	}
	must(t, syscall.Mkfifo("job/fifo", 0o600))
	files := find(t, FindOptions{}, "job")
	if got, want := listing(files), "job/broken,job/more/r1,job/r0"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	if _, err := files[0].Open(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("broken link: %v", err)
	}
}

func TestUnreadableSubfolderIsListed(t *testing.T) {
	if os.Geteuid() == 0 {
		testenv.Skip(t, "root can read any folder")
	}
	inFolderWith(t, "job/r0")
	must(t, os.Mkdir("job/locked", 0))
	files := find(t, FindOptions{}, "job")
	if _, err := files[0].Open(); len(files) != 2 || !errors.Is(err, fs.ErrPermission) {
		t.Errorf("%s: %v", listing(files), err)
	}
}

func TestThroughAFIFO(t *testing.T) {
	inFolderWith(t)
	t.Setenv("TMPDIR", ".")
	must(t, syscall.Mkfifo("fifo", 0o600))
	written := make(chan error)
	go func() {
		out, err := Create(t.Context(), "fifo", CreateOptions{})
		if err == nil {
			_, _ = out.Write([]byte("[1]"))
			err = out.Commit()
		}
		written <- err
	}()
	file := find(t, FindOptions{Reread: true}, "fifo")[0]
	must(t, <-written)
	for range 2 {
		if text, _ := read(t, file); string(text) != "[1]" {
			t.Errorf("got %q", text)
		}
	}
	folderHolds(t, "fifo")
	if info, err := os.Lstat("fifo"); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		t.Errorf("the FIFO was replaced (%v)", err)
	}
}

// otherGroup returns a group that this process may give a file, other than its
// own if there is one.
func otherGroup() int {
	if os.Geteuid() == 0 {
		return 4321
	}
	groups, _ := os.Getgroups()
	for _, group := range groups {
		if group != os.Getegid() {
			return group
		}
	}
	return os.Getegid()
}

func hasAccess(t *testing.T, path string, mode fs.FileMode, group int) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if got := int(info.Sys().(*syscall.Stat_t).Gid); info.Mode()&^fs.ModeDir != mode || group >= 0 && got != group {
		t.Errorf("%s has mode %v and group %d, want %v and %d", path, info.Mode(), got, mode, group)
	}
}

func TestFileAccess(t *testing.T) {
	inFolderWith(t, "real")
	must(t, os.Symlink("real", "link"))
	defer syscall.Umask(syscall.Umask(0o027))
	must(t, os.Chown("real", -1, otherGroup()))
	for _, mode := range []fs.FileMode{0o600, 0o666} {
		must(t, os.Chmod("real", mode))
		must(t, begin(t.Context(), t, "link", CreateOptions{}, []byte(mode.String())).Commit())
		fileHolds(t, "real", mode.String())
		hasAccess(t, "real", mode, otherGroup())
	}
	must(t, begin(t.Context(), t, "new", CreateOptions{}, nil).Commit())
	hasAccess(t, "new", 0o640, -1)
}

func TestFolderAccess(t *testing.T) {
	inFolderWith(t)
	defer syscall.Umask(syscall.Umask(0o027))
	export := func(names ...string) error {
		f, err := CreateFolder("out", func(path string) bool { return path != "notes" })
		if err != nil {
			return err
		}
		defer f.Close()
		for _, name := range names {
			must(t, os.WriteFile(f.Dir()+"/"+name, nil, 0o666))
		}
		return f.Commit()
	}
	must(t, export("kept", "dropped"))
	hasAccess(t, "out", 0o750, -1)

	must(t, os.Chown("out", -1, otherGroup()))
	must(t, os.Chmod("out", 0o770|fs.ModeSetgid))
	must(t, os.Chmod("out/kept", 0o600))
	must(t, export("kept", "added"))
	hasAccess(t, "out", 0o770|fs.ModeSetgid, otherGroup())
	hasAccess(t, "out/kept", 0o600, -1)
	hasAccess(t, "out/added", 0o640, otherGroup())
	if _, err := os.Stat("out/dropped"); err == nil {
		t.Error("a file of the earlier folder is left")
	}

	must(t, os.Chmod("out", 0o555))
	if err := export(); !errors.Is(err, errReadOnly) {
		t.Errorf("a read-only folder: %v", err)
	}
	must(t, os.Chmod("out", 0o755))
	must(t, os.WriteFile("out/notes", nil, 0o666))
	if err := export(); err == nil {
		t.Error("a folder with somebody's notes was replaced")
	}
	folderHolds(t, "out")
}

func TestLinksDoNotHideARecording(t *testing.T) {
	inFolderWith(t)
	const trace = `{"traceEvents": []}`
	must(t, os.WriteFile("trace", []byte(trace), 0o666))
	must(t, os.Symlink("trace", "soft.annotated.json"))
	must(t, os.Link("trace", "hard.html"))
	for _, path := range []string{"soft.annotated.json", "hard.html"} {
		if _, err := Create(t.Context(), path, CreateOptions{}); err == nil {
			t.Errorf("%s was accepted", path)
		}
	}
	fileHolds(t, "trace", trace)
}
