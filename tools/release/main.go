// Release builds everything that a release is made of: for each platform an
// archive and a wheel, and their checksums. Run it from the root of a checkout:
//
//	go run ./tools/release [-version v1.2.3] [-platform linux/amd64] [-out dist]
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func main() {
	name := flag.String("version", "", "the `VERSION`, as in v1.2.3 or v1.2.3-rc.1 (default: the commit's tag, or a development version)")
	only := flag.String("platform", "", "build only for `OS/ARCH`, or for this machine with \"host\" (default: all)")
	out := flag.String("out", "dist", "write to this `FOLDER`, which must be empty or absent")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*name, *only, *out); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

// A file is a member of an archive or a wheel, or one of the release's own.
type file struct {
	name       string // with forward slashes
	data       []byte
	executable bool
}

// A release is what all platforms share.
type release struct {
	version version
	time    time.Time // of the commit, so that a rebuild gives the same bytes
	scratch string
	manual  []file // man pages, completions and the skill
	python  []file
	readme  []byte
}

func run(name, only, out string) error {
	chosen, err := choosePlatforms(only)
	if err != nil {
		return err
	}
	// Files of an earlier build would be published with this one.
	if entries, err := os.ReadDir(out); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not an empty folder: remove it, or choose another with -out", out)
	}
	scratch, err := os.MkdirTemp("", "kinetrace-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	r, err := prepare(name, scratch)
	if err != nil {
		return err
	}
	var products []file
	for _, p := range chosen {
		fmt.Fprintln(os.Stderr, "building", r.version.tag, "for", p)
		files, err := r.build(p)
		if err != nil {
			return fmt.Errorf("%s: %w", p, err)
		}
		products = append(products, files...)
	}
	return write(out, append(products, checksums(products)))
}

func prepare(name, scratch string) (r *release, err error) {
	r = &release{scratch: scratch}
	if r.python, err = pythonPackage(os.DirFS("python")); err != nil {
		return nil, fmt.Errorf("%w; run this from the root of a checkout", err)
	}
	if r.readme, err = os.ReadFile("python/README.md"); err != nil {
		return nil, err
	}
	skill := file{name: "skills/kinetrace/SKILL.md"}
	if skill.data, err = os.ReadFile(skill.name); err != nil {
		return nil, err
	}
	if r.version, err = chooseVersion(name); err != nil {
		return nil, err
	}
	if r.time, err = commitTime(); err != nil {
		return nil, err
	}
	binary, err := r.compile(host())
	if err != nil {
		return nil, err
	}
	r.manual, err = manual(func(args ...string) (string, error) { return output(nil, binary, args...) }, r.version.tag, r.time)
	r.manual = append(r.manual, skill)
	return r, err
}

// compile returns the path of a platform's binary, which it builds only once.
func (r *release) compile(p platform) (string, error) {
	path := filepath.Join(r.scratch, p.os+"-"+p.arch, p.binaryName())
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	_, err := output(p.environment(), "go", "build", "-trimpath", "-o", path,
		"-ldflags", "-s -w -X github.com/kinetrace/kinetrace/internal/base/version.tag="+r.version.tag, mainPackage)
	return path, err
}

const mainPackage = "./cmd/kinetrace"

// build returns a platform's archive and wheel.
func (r *release) build(p platform) ([]file, error) {
	path, err := r.compile(p)
	if err != nil {
		return nil, err
	}
	binary := file{name: p.binaryName(), executable: true}
	if binary.data, err = os.ReadFile(path); err != nil {
		return nil, err
	}
	legal, err := licences(p)
	if err != nil {
		return nil, err
	}
	archive, err := r.archive(p, slices.Concat([]file{binary}, legal, r.manual))
	if err != nil {
		return nil, err
	}
	wheel, err := r.wheel(p, binary, legal)
	return []file{archive, wheel}, err
}

// checksums lists files as sha256sum does.
func checksums(files []file) file {
	sums := file{name: "SHA256SUMS"}
	for _, f := range files {
		sums.data = fmt.Appendf(sums.data, "%x  %s\n", sha256.Sum256(f.data), f.name)
	}
	return sums
}

func write(folder string, files []file) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for _, f := range files {
		path := filepath.Join(folder, f.name)
		if err := os.WriteFile(path, f.data, 0o644); err != nil {
			return err
		}
		fmt.Println(path)
	}
	return nil
}

// output runs a program with env added to the environment.
func output(env []string, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(text)), nil
}
