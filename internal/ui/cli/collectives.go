package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func collectivesCommand(r *engine.Collectives) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "collectives PATH...",
		Long: "Match each collective across its process group, and split its time into transfer and waiting for the last rank. " +
			"Bandwidths are those of nccl-tests, in 10^9 bytes per second. Sends and receives are listed, but are not barriers.\n\n" +
			"Shows how much of each group's time is exposed, what that blocked, which parallelism the group serves, and how unevenly experts are loaded. " +
			"Also estimates how far the ranks' clocks differ. To learn why a rank is late, use stragglers.",
		Example: "  kinetrace collectives traces/\n  kinetrace collectives traces/ --table experts\n  kinetrace collectives traces/ --table clocks",
		Args:    needs("PATH..."),
	}
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	return cmd, orOnSlurm(cmd, &r.Input, &engine.Peaks{}, running(r, &r.Paths))
}
