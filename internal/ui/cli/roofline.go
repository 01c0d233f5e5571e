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
gets rates without percentages; --specs adds GPUs and formulas.

An op's roofline time is the larger of FLOPs / peak rate and bytes / bandwidth.
  matmul        2MNK, plus MN for a bias
  convolution   2 x output elements x weights for each output channel; backward
                counts that once for each gradient
  attention     2 x batch x heads x unmasked pairs x (key + value width); backward
                counts twice that, and the scores again
  experts       2 x tokens x top-k x one expert's weights
FLOP utilisation is the share of the steps that these would fill at peak rates.
Unlike MFU, it counts recompute. Other ops are compared with the fp32 or fp64 peak.`,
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
