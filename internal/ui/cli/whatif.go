package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/engine"
)

func whatIfCommand(r *engine.WhatIf) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "what-if PATH...",
		Long: `Replay the job with some times changed, and predict its step. With no change, rank the possible
speed-ups: kernel classes, the top ops, process groups, the host, the data loader, and balancing
ranks or pipeline stages.

--scale multiplies the time that a selector picks: 0.5 is twice as fast, and 0 eliminates it.

  op:REGEX       device work launched under matching ops or annotations
  kernel:REGEX   kernels, copies and memsets by name
  class:NAME     device work of a class, such as gemm or attention
  comm[:GROUP]   the transfer time of communication, in one process group or all
  host[:REGEX]   host time, inside matching slices or anywhere
  dataloader     host time in the data loader

Waiting is never scaled: it follows from the replay. @RANKS limits a change to some ranks.`,
		Example: `  kinetrace what-if traces/
  kinetrace what-if traces/ --scale class:gemm=0.5 --scale comm=2
  kinetrace what-if traces/ --scale 'host=0.5@0,4-7' -o predicted/
  kinetrace what-if traces/ --fix straggler`,
		Args: needs("PATH..."),
	}
	set := cmd.Flags()
	set.StringArrayVar(&r.Scales, "scale", nil, "multiply some time: `SELECTOR=FACTOR[@RANKS]` (repeatable)")
	set.StringArrayVar(&r.Fixes, "fix", nil, "apply the fix for the summary's finding with this `CODE` (repeatable)")
	completeFlag(cmd, "fix", diagnosis.Codes()...)
	addOutputFlag(cmd, &r.Output, "the predicted timeline; default: none")
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	addPeakFlags(cmd, &r.Peaks)
	return cmd, running(r, &r.Paths)
}
