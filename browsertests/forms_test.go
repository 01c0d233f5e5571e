package browsertests

import (
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return exec.Command(path, args...)
}

func execute(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := command(t, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("kinetrace %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

// A form opens the page for some arguments, and returns its address.
type form struct {
	name string
	open func(t *testing.T, args []string) string
}

var report = form{"report", func(t *testing.T, args []string) string {
	path := filepath.Join(t.TempDir(), "report.html")
	execute(t, append([]string{"report", "-o", path}, args...)...)
	return (&url.URL{Scheme: "file", Path: path}).String()
}}

var viewer = form{"view", func(t *testing.T, args []string) string {
	address, stop, err := launch(command(t, append([]string{"view", "--no-open"}, args...)...), `^(http://\S+)$`)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := stop(); err != nil {
			t.Errorf("after Ctrl-C: %v", err)
		}
	})
	return address + "#overview"
}}

func inReport(t *testing.T, args []string, test func(tab))    { inForms(t, args, test, report) }
func inViewer(t *testing.T, args []string, test func(tab))    { inForms(t, args, test, viewer) }
func inBothForms(t *testing.T, args []string, test func(tab)) { inForms(t, args, test, report, viewer) }

// inForms runs a test in the browsers side by side. Unless every pair is asked for, they
// share out the forms, in a way that is fixed for each test and differs between tests.
func inForms(t *testing.T, args []string, test func(tab), forms ...form) {
	addresses := make([]string, len(forms))
	for i, f := range forms {
		addresses[i] = f.open(t, args)
	}
	for i, b := range browsers {
		if *onlyBrowser != "" && *onlyBrowser != b.name {
			continue
		}
		t.Run(b.name, func(t *testing.T) {
			t.Parallel() // with the other browser only
			name, _, _ := strings.Cut(t.Name(), "/")
			for n, f := range forms {
				if *everyPair || *onlyBrowser != "" || n == (i+len(name))%len(forms) {
					t.Run(f.name, func(t *testing.T) { test(openTab(t, b, addresses[n])) })
				}
			}
		})
	}
}
