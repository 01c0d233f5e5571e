package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func stragglersCommand(r *engine.Stragglers) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "stragglers PATH...",
		Long: `Compare each rank with its peers, step by step, and name the ranks that the others wait for: what
that costs, in how many steps, and whether the cause is the data loader, host code, kernels or
copies. No rank is named in a healthy job. With too few steps or ranks to be sure, a possible
straggler is shown instead.

A persistent straggler is late in at least four steps out of five. An occasional one stalls more
often than chance would explain. Late ranks hide each other, so each one's cost assumes that the
others are fixed.

For a pipeline, shows the schedule, the busy time of each stage and microbatch, and the bubble
beside its theoretical size. Also lists each rank's communication time, and the kernels whose time
varies most across ranks. Only durations are compared, so the ranks' clocks need not agree.`,
		Example: "  kinetrace stragglers traces/\n  kinetrace stragglers traces/ --table steps --format csv",
		Args:    needs("PATH..."),
	}
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	return cmd, orOnSlurm(cmd, &r.Input, &engine.Peaks{}, running(r, &r.Paths))
}
