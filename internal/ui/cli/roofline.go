package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func rooflineCommand(r *engine.Roofline) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "roofline PATH...",
		Long: `Work out the FLOPs and bytes of each op from its shapes, and compare its time
with the best that the GPU's peak rate and memory bandwidth allow. Shapes are
ranked by the time that reaching that bound would save.

It needs a trace recorded with record_shapes=True. Sizes that a server's trace
lacks, such as a sliding window, come from --model. The peaks are the vendor's
dense figures, which no real kernel quite reaches. An unknown GPU, or a CPU,
gets rates without percentages; --specs adds GPUs and formulas.`,
		Example: `  kinetrace roofline trace.json.gz
  kinetrace roofline trace.json.gz --model config.json
  kinetrace roofline traces/ --step 12 --table ops
  kinetrace roofline trace.json.gz --peak-tflops bf16=700 --peak-gbps 3000`,
		Args: needs("PATH..."),
	}
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	addPeakFlags(cmd, &r.Peaks)
	return cmd, running(r, &r.Paths)
}
