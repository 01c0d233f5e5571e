package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func collectivesCommand(r *engine.Collectives) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "collectives PATH...",
		Long: `Match each collective across its process group, and split its time into transfer and waiting for
the last rank. Sends and receives are listed, but are not barriers.

Shows how much of each group's time is exposed, what that blocked, which parallelism the group
serves, and how unevenly experts are loaded. Also estimates how far the ranks' clocks differ, from
the median difference between the ends of their collectives. To learn why a rank is late, use
stragglers.

  transfer_us   the shortest member's duration; with members missing, transfer_at_most_us
  wait_us       the average member's duration minus the shortest
  bytes         the input; for an all-gather, the output
  algbw_gbps    bytes over transfer time, in 10^9 bytes per second
  busbw_gbps    that times 2(n-1)/n for all-reduce, 1 for broadcast and reduce, and otherwise
                (n-1)/n, as in nccl-tests
  imbalance     an all-to-all's largest input over the average`,
		Example: "  kinetrace collectives traces/\n  kinetrace collectives traces/ --table experts\n  kinetrace collectives traces/ --table clocks",
		Args:    needs("PATH..."),
	}
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	return cmd, orOnSlurm(cmd, &r.Input, &engine.Peaks{}, running(r, &r.Paths))
}
