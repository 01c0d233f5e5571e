package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func mergeCommand(r *engine.Merge) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "merge PATH... -o OUT",
		Long: `Write the ranks of a job as one trace for Perfetto, with each rank's host and GPUs together.

Clocks are aligned on the ends of collectives; a rank that shares none is said to be unaligned.
Processes are named by rank, and pids, device numbers and ids are made distinct. --step keeps
what trim would: the steps, and the GPU work that they launched.

Other kinetrace commands read the result as they read the ranks' own traces.

In the copy, times count from one baseTimeNanoseconds. A GPU's pid and device number become
1000 x rank + device, and other processes start at 1000 x rank + 500. Correlation, external and
arrow ids get the trace's id_offset added, and those that were strings or over 32 bits are
renumbered. Thread, stream and graph ids stay. The tables files and processes give the offsets
and the original pids.`,
		Example: `  kinetrace merge traces/ -o all.json.gz
  kinetrace merge traces/ --rank 0,5 --step 12 -o pair.json.gz`,
		Args: needs("PATH..."),
	}
	requireOutputFlag(cmd, &r.Output)
	addRankFlag(cmd, &r.Ranks)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	addStepMarkerFlag(cmd, &r.StepMarker)
	cmd.Flags().BoolVar(&r.NoAlign, "no-align", false, "keep each rank's clock as it was recorded")
	return cmd, running(r, &r.Paths)
}
