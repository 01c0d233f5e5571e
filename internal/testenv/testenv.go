// Package testenv finds the real traces and outside programs that some tests
// need. Without them a test skips with a reason. KINETRACE_REQUIRE_ALL=1 makes
// a missing program a failure instead.
package testenv

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// packageDir is read before any test changes its folder. Source paths would not
// do: -trimpath removes them.
var packageDir, _ = os.Getwd()

var checkout = func() string {
	dir := packageDir
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Shared returns the path of a file or folder in the reference material: the
// folder KINETRACE_SHARED, or else "shared" beside the checkout. That material
// cannot be installed, so a clone without it always skips. An incomplete copy
// is treated like a missing program.
func Shared(tb testing.TB, elem ...string) string {
	tb.Helper()
	root := os.Getenv("KINETRACE_SHARED")
	if root == "" {
		root = filepath.Join(checkout, "..", "shared")
	}
	if _, err := os.Stat(root); err != nil {
		Skip(tb, "needs the reference material (set KINETRACE_SHARED)")
	}
	path := filepath.Join(append([]string{root}, elem...)...)
	if _, err := os.Stat(path); err != nil {
		missing(tb, "the reference material is incomplete: "+err.Error())
	}
	return path
}

// Program returns the path of an outside program.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(tb, "needs "+name+" on the PATH")
	}
	return path
}

// Setting returns an environment variable that says where something is installed.
func Setting(tb testing.TB, name, what string) string {
	tb.Helper()
	value := os.Getenv(name)
	if value == "" {
		missing(tb, "needs "+what+" in "+name)
	}
	return value
}

// RunPyTorch runs a Python script that needs PyTorch.
func RunPyTorch(tb testing.TB, script string, args ...string) {
	tb.Helper()
	output, err := exec.CommandContext(tb.Context(), Program(tb, "python3"), append([]string{script}, args...)...).CombinedOutput() //nolint:gosec // the test's own script
	if bytes.Contains(output, []byte("No module named 'torch'")) {
		missing(tb, "needs PyTorch in python3")
	}
	if err != nil {
		tb.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func missing(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("KINETRACE_REQUIRE_ALL") == "1" {
		tb.Fatal(reason)
	}
	Skip(tb, reason)
}

// Skip skips a test, and adds it to the file KINETRACE_SKIP_LOG if that is set,
// because go test names skipped tests only with -v.
func Skip(tb testing.TB, reason string) {
	tb.Helper()
	if path := os.Getenv("KINETRACE_SKIP_LOG"); path != "" {
		log, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
		if err != nil {
			tb.Fatal(err)
		}
		defer log.Close()
		pkg, _ := filepath.Rel(checkout, packageDir)
		if _, err := fmt.Fprintf(log, "%s %s: %s\n", filepath.ToSlash(pkg), tb.Name(), reason); err != nil {
			tb.Fatal(err)
		}
	}
	tb.Skip(reason)
}
