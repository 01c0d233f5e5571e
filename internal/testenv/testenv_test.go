package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// An outcome stands in for a test, and notes how it was stopped.
type outcome struct {
	testing.TB
	ended string
}

func (o *outcome) Skip(...any)  { o.ended = "skipped"; runtime.Goexit() }
func (o *outcome) Fatal(...any) { o.ended = "failed"; runtime.Goexit() }

func TestWhatMayBeMissing(t *testing.T) {
	const noMaterial = "needs the reference material (set KINETRACE_SHARED)"
	trace := func(tb testing.TB) { Shared(tb, "trace.json") }
	program := func(tb testing.TB) { Program(tb, "no-such-program") }
	empty := t.TempDir()
	for name, c := range map[string]struct {
		need               func(testing.TB)
		shared, requireAll string
		ended, logged      string
	}{
		"no_material":          {trace, filepath.Join(empty, "absent"), "1", "skipped", noMaterial},
		"incomplete_material":  {trace, empty, "1", "failed", ""},
		"required_program":     {program, empty, "1", "failed", ""},
		"program_not_required": {program, empty, "", "skipped", "needs no-such-program on the PATH"},
	} {
		t.Run(name, func(t *testing.T) {
			log := filepath.Join(t.TempDir(), "skipped")
			t.Setenv("KINETRACE_SKIP_LOG", log)
			t.Setenv("KINETRACE_SHARED", c.shared)
			t.Setenv("KINETRACE_REQUIRE_ALL", c.requireAll)
			o, done := &outcome{TB: t}, make(chan struct{})
			go func() {
				defer close(done)
				c.need(o)
			}()
			<-done

			want := ""
			if c.logged != "" {
				want = "internal/testenv " + t.Name() + ": " + c.logged + "\n"
			}
			if logged, _ := os.ReadFile(log); o.ended != c.ended || string(logged) != want {
				t.Errorf("the test %s and logged %q, want %s and %q", o.ended, logged, c.ended, want)
			}
		})
	}
}
