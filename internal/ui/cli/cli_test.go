package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

// runFrame is the program with one made-up command, to test what all share.
func runFrame(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	var fail bool
	cmd := &cobra.Command{Use: "sample PATH", Short: "Print a sample", Args: needs("PATH")}
	cmd.Flags().BoolVar(&fail, "fail", false, "fail the check")
	reporting(cmd, func(_ context.Context, in invocation) (*table.Report, error) {
		switch in.args[0] {
		case "bad":
			return nil, errors.New("bad\x1b[2J: not a trace")
		case "-":
			if _, err := io.WriteString(stderr, "reading"); err != nil {
				return nil, err
			}
			if _, err := io.Copy(io.Discard, in.session.Stdin); err != nil {
				return nil, err
			}
		}
		r := sampleReport()
		r.Command, r.Failed = "sample", fail
		return r, nil
	}, "kernels", "verdict", "detail")
	return execute(ctx, newRoot([]group{{"Samples:", []*cobra.Command{cmd}}}), args, stdin, stdout, stderr)
}

func sampleReport() *table.Report {
	var r table.Report
	r.Headlinef("Kernels ran for %s.", table.FormatDuration(4*time.Millisecond))
	r.Warnf("missing_ranks", "rank %d is missing", 3)
	kernels := r.Add("kernels", "Kernels", table.Name("name"), table.ID("rank"), table.Count("calls").Sum(),
		table.Duration("total_us").Sum(), table.Percent("share_pct").Sum().Bar())
	kernels.Top = 1
	kernels.Row("void ns::fill_kernel<float>(int)", nil, 1200, 3_000_000, 75)
	kernels.Row("=a|b", nil, 2, 1_000_001, 25)
	kernels.Row("c", nil, 3, -1, 0)
	r.Add("verdict", "Verdict", table.ID("rank")).Empty = "No straggler."
	detail := r.Add("detail", "Detail", table.Bool("damaged"))
	detail.Hidden = true
	detail.Row(true)
	return &r
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestFailedWriteIsAnError(t *testing.T) {
	for _, line := range []string{"sample x", "sample x --fail", "--help"} {
		var stderr strings.Builder
		status := runFrame(t.Context(), strings.Fields(line), nil, fullDisk{}, &stderr)
		if status != exitError || !strings.Contains(stderr.String(), "kinetrace: cannot write the output") {
			t.Errorf("%s: status %d, stderr %q", line, status, &stderr)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestClosedPipeIsQuiet(t *testing.T) {
	for line, want := range map[string]int{"sample x": exitDone, "sample x --fail": exitFailed} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		r.Close()
		defer w.Close()
		var stderr strings.Builder
		cmd := exec.Command("frame", strings.Fields(line)...)
		cmd.Stdout, cmd.Stderr = w, &stderr
		err = cmd.Run()
		if cmd.ProcessState.ExitCode() != want || strings.Contains(stderr.String(), "kinetrace:") {
			t.Errorf("%s: %v, stderr %q", line, err, &stderr)
		}
	}
}

func TestSignalEndsABlockedRead(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix signals")
	}
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if ossignal.Ignored(signal) { // as under nohup, which the child inherits
			continue
		}
		cmd := exec.CommandContext(t.Context(), "frame", "sample", "-")
		defer must(cmd.StdinPipe()).Close()
		stderr := must(cmd.StderrPipe())
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		must(stderr.Read(make([]byte, 64))) // it has started reading
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitInterrupted {
			t.Errorf("%v: %v", signal, err)
		}
	}
}

func TestProgressAppearsOnlyAfterItsDelay(t *testing.T) {
	screen := must(os.Create(filepath.Join(t.TempDir(), "screen")))
	defer screen.Close()
	shown := func() string { return string(must(os.ReadFile(screen.Name()))) }

	p := startProgress(screen, time.Hour)
	p.update(1, 2)
	p.stop()
	if shown() != "" {
		t.Fatalf("a quick command showed %q", shown())
	}

	p = startProgress(screen, 0)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() { p.update(1024, 4096) })
	}
	workers.Wait()
	defer p.stop()
	for start := time.Now(); !strings.Contains(shown(), "1.00 KiB of 4.00 KiB"); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("no bar in %q", shown())
		}
	}
}
