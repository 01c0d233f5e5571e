package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
)

func reduceCommand(r *engine.Reduce) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "reduce DIR",
		Long: `Print the whole job's summary from the shards that map left in DIR or, with --as, the output
of another command. The traces are not read again, apart from the few ranks whose
timelines the HTML report draws.

Shards that are missing, damaged or older than their traces are named, and are an error unless
--partial is given. Of several runs in one DIR, the latest counts.`,
		Example: `  kinetrace reduce parts
  kinetrace reduce s3://runs/42/parts --as stragglers --partial
  kinetrace reduce parts --as report -o report.html`,
		Args: needs("DIR"),
	}
	addRankFlag(cmd, &r.Ranks)
	addWorkloadFlags(cmd, &r.Workload)
	cmd.Flags().StringVar(&r.As, "as", summaryName, "give the result of this `COMMAND`: "+strings.Join(engine.ReduceTargets(), ", "))
	completeFlag(cmd, "as", engine.ReduceTargets()...)
	cmd.Flags().BoolVar(&r.Partial, "partial", false, "continue without the missing shards")
	output := cmd.Flags().StringP(outputFlag, "o", engine.DefaultReportName, "with --as report, write to `OUT`: a file, a folder, or - for standard output")
	return cmd, func(ctx context.Context, in invocation) (*table.Report, error) {
		r.WorkDir = in.args[0]
		if cmd.Flags().Changed(outputFlag) {
			r.Output = *output
		}
		return in.session.Run(ctx, r)
	}
}
