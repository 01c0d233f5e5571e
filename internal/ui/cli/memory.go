package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func memoryCommand(r *engine.Memory) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "memory PATH...",
		Long: `Follow PyTorch's allocator on each device: allocated and reserved memory over
time, the ops and modules that hold it at the peak, growth from step to step,
calls to cudaMalloc and cudaFree, and out-of-memory events.

It needs a trace recorded with profile_memory=True. Modules and source lines
need with_stack=True as well.

A block belongs to the outermost ATen op that allocated it. Growth is the median change between
complete steps, leaving out the first, which fills caches.`,
		Example: `  kinetrace memory trace.json.gz
  kinetrace memory traces/ --rank 3 --step 12
  kinetrace memory trace.json.gz --table timeline --format csv`,
		Args: needs("PATH..."),
	}
	addRankFlag(cmd, &r.Ranks)
	addStepMarkerFlag(cmd, &r.StepMarker)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	return cmd, running(r, &r.Paths)
}
