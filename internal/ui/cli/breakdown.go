package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func breakdownCommand(r *engine.Breakdown) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "breakdown PATH...",
		Long: `Split the time of each device and step into compute, exposed communication, exposed
copies and idle. The parts add up to the whole.

Idle time is attributed to its cause: what the launching thread was doing until it launched the
next work, and from then on the launch or another stream. For a job, the median, minimum and
maximum over ranks are shown. A CPU-only trace gets the same breakdown of its main thread.

In the table passes, optimizer includes zero_grad, unscaling and gradient clipping, and forward
includes the loss and any evaluation. In launches, the delay runs from a call's return to the start
of its work, so a long one means that the host is ahead. Queue depth counts work that is launched
and not yet started, weighted by time.`,
		Example: `  kinetrace breakdown trace.json.gz
  kinetrace breakdown trace.json.gz --step 12 --table idle --top 30
  kinetrace breakdown traces/ --rank 5
  kinetrace breakdown traces/ --table steps --format csv`,
		Args: needs("PATH..."),
	}
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	return cmd, running(r, &r.Paths)
}
