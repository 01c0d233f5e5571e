package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func criticalPathCommand(r *engine.CriticalPath) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "critical-path PATH...",
		Long: `Find the chain of host work, launches, kernels, syncs and stream waits that sets the
length of each step. Only time on this path can be saved.

The path is traced back from the end of the step, always to the dependency that finished last, and
its segments cover the step exactly. Dependencies that no sync event records are inferred from
timing, and marked. On a job, the path crosses to the rank that a collective or a message waited
for; with --rank it stays on those ranks, and names the one waited for.`,
		Example: `  kinetrace critical-path trace.json.gz
  kinetrace critical-path trace.json.gz --step 12 --table segments --top 0
  kinetrace critical-path trace.json.gz -o marked.json.gz
  kinetrace critical-path traces/ --rank 5`,
		Args: needs("PATH..."),
	}
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	addOutputFlag(cmd, &r.Output, "a copy with the path marked; default: none")
	return cmd, running(r, &r.Paths)
}
