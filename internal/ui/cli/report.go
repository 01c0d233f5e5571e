package cli

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
)

func reportCommand(r *engine.Report) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "report PATH...",
		Long: `Write one HTML file with the findings, the ranks, a timeline of a representative step, and the
tables of ops, kernels, modules, roofline and memory.

The file is under 8 MB for any job, and needs no server and no network. It holds the names of
your ops, kernels, modules, hosts and files.`,
		Example: `  kinetrace report trace.json.gz --open
  kinetrace report traces/ -o slow-job.html
  kinetrace report after/ --base before/`,
		Args: needs("PATH..."),
	}
	cmd.Flags().StringVarP(&r.Output, outputFlag, "o", r.Output, "write to `OUT`: a file, a folder, or - for standard output")
	cmd.Flags().StringVar(&r.Base, "base", "", "show what changed since the run at `PATH`")
	open := cmd.Flags().Bool("open", false, "open the report in a browser")
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	addPeakFlags(cmd, &r.Peaks)
	addWorkloadFlags(cmd, &r.Workload)
	return cmd, orOnSlurm(cmd, &r.Input, &r.Peaks, func(ctx context.Context, in invocation) (*table.Report, error) {
		if *open && r.OutputFile() == "-" {
			return nil, engine.Usagef("--open needs a file, not standard output")
		}
		report, err := running(r, &r.Paths)(ctx, in)
		if err == nil && *open {
			if err := openInBrowser(r.OutputFile()); err != nil {
				report.Warnf("not_opened", "cannot start a browser (%v): open %s yourself", err, r.OutputFile())
			}
		}
		return report, err
	})
}

func openInBrowser(path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	return startBrowser(path)
}

// startBrowser does not wait, since some openers last as long as the browser.
func startBrowser(address string) error {
	opener := map[string]string{"darwin": "open", "windows": "explorer"}[runtime.GOOS]
	cmd := exec.Command(cmp.Or(os.Getenv("BROWSER"), opener, "xdg-open"), address) //nolint:noctx // the browser outlives the command
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}
