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

// inReport runs a test in each browser, on the file that kinetrace report writes with these arguments.
func inReport(t *testing.T, args []string, test func(tab)) {
	t.Run("report", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "report.html")
		execute(t, append([]string{"report", "-o", path}, args...)...)
		inBrowsers(t, (&url.URL{Scheme: "file", Path: path}).String(), test)
	})
}

// inViewer does the same for the page that kinetrace view serves.
func inViewer(t *testing.T, args []string, test func(tab)) {
	t.Run("view", func(t *testing.T) {
		address, stop, err := launch(command(t, append([]string{"view", "--no-open"}, args...)...), `^(http://\S+)$`)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := stop(); err != nil {
				t.Errorf("after Ctrl-C: %v", err)
			}
		})
		inBrowsers(t, address+"#overview", test)
	})
}

func inBothForms(t *testing.T, args []string, test func(tab)) {
	inReport(t, args, test)
	inViewer(t, args, test)
}

func inBrowsers(t *testing.T, address string, test func(tab)) {
	for _, b := range browsers {
		if *onlyBrowser == "" || *onlyBrowser == b.name {
			t.Run(b.name, func(t *testing.T) {
				t.Parallel() // with the other browser only
				test(openTab(t, b, address))
			})
		}
	}
}
