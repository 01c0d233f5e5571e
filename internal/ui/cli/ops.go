package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/analysis/ops"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
)

func opsCommand(r *engine.Ops) (*cobra.Command, reportFunc) {
	views := ops.Views()
	cmd := &cobra.Command{
		Use: "ops PATH...",
		Long: `Attribute each kernel, copy and memset to the host code that launched it, over one trace or a
whole job. Every one is in exactly one row; rows in [brackets] hold what cannot be attributed.

  --by name         the innermost op
  --by shape        that op and its inputs (needs record_shapes=True)
  --by module       a tree of nn.Modules, forward and backward (needs with_stack=True)
  --by layer        each layer of the model, from modules, graph labels or what repeats
  --by annotation   the innermost record_function range
  --by source       the innermost Python frame of your own code (needs with_stack=True)

Kernels that a CUDA graph replays are attributed by their labels, --annotations or --capture.

gpu_us counts each call's overlapping kernels once, and gpu_sum_us is their plain sum.
gpu_total_us and cpu_total_us include what is nested inside, so those columns do not add up.

A capture's batch size and mode (FULL or PIECEWISE) come from execution_details.json beside it, a
list of {"file", "batch_size", "mode"}. Without that, they come from capture_BATCH_MODE annotations,
bs_N in the file's name, or the shapes. A server's step uses the smallest batch that holds its tokens.`,
		Example: `  kinetrace ops trace.json.gz
  kinetrace ops traces/ --by module --rank 0 --step 12
  kinetrace ops replay.json.gz --by shape --capture captures/`,
		Args: needs("PATH..."),
	}
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	cmd.Flags().StringVar(&r.By, "by", views[0], "group by `VIEW`: "+strings.Join(views, ", "))
	completeFlag(cmd, "by", views...)
	return cmd, func(ctx context.Context, in invocation) (*table.Report, error) {
		if !cmd.Flags().Changed("by") {
			r.By = "" // --table may choose it
		}
		return running(r, &r.Paths)(ctx, in)
	}
}
