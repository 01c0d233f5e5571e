package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/analysis/health"
	"github.com/kinetrace/kinetrace/internal/engine"
)

func validateCommand(r *engine.Validate) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "validate PATH...",
		Long: `Check traces for damage and for errors that distort their numbers.

Each rule reports how many events it checked and flagged; one with nothing to check is
not_applicable. Each finding is an error, a warning or a note, and says what it means for
your numbers. The exit status is 1 on an error, and with --strict on a warning too.

For one trace, text shows the tables findings and rules. For several it shows job_findings and
job_rules, which add them up. In events, index is the position in the trace's event array.`,
		Example: `  kinetrace validate trace.json.gz
  kinetrace validate traces/ --strict --skip nccl_metadata
  kinetrace validate trace.json.gz --rule gpu_kernel_causality --table events
  kinetrace validate --list-rules`,
		Args: func(cmd *cobra.Command, args []string) error {
			if r.ListRules {
				return needs()(cmd, args)
			}
			return needs("PATH...")(cmd, args)
		},
	}
	set := cmd.Flags()
	set.BoolVar(&r.ListRules, "list-rules", false, "describe the rules instead of applying them")
	set.StringSliceVar(&r.Only, "rule", nil, "apply only these `RULES` (default: all)")
	set.StringSliceVar(&r.Skip, "skip", nil, "leave out these `RULES`")
	set.BoolVar(&r.Strict, "strict", false, "exit with 1 on a warning too")
	set.Float64Var(&r.MaxSkewMicros, "max-skew-us", r.MaxSkewMicros,
		"device clock skew up to `US` microseconds is a warning, not an error")
	set.IntVar(&r.MaxEvents, "max-events", r.MaxEvents, "list `N` flagged events for each rule and trace, 0 for all")
	completeFlag(cmd, "rule", health.RuleNames()...)
	completeFlag(cmd, "skip", health.RuleNames()...)
	return cmd, running(r, &r.Paths)
}
