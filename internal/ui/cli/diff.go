package cli

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
)

func diffCommand(r *engine.Diff) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "diff BASE NEW",
		Long: `Compare the average step of two runs, each a trace or a job, on any GPUs or PyTorch versions.

The change splits into compute, communication, copies and idle, then into ops and shapes,
separating more calls from slower calls. The rows add up. A job is shown as the average of its
ranks, and as its worst rank. Significance comes from Welch's t-test on the step times.

With --fail-above, the exit status is 1 if the average step is slower by more than that.
The output says if the slowdown may be noise.

from_calls_us is the change in calls times the average time per call, and from_speed_us is the rest.
Addresses, hashes and generated numbers in names become *, so that they match across runs. Shapes
are compared only if both runs recorded them. With a single step, significance is unknown.`,
		Example: `  kinetrace diff before.json.gz after.json.gz
  kinetrace diff before/ after/ --fail-above 5% --format markdown > comment.md
  kinetrace diff h100.json.gz mi300.json.gz --table changes --top 40
  kinetrace diff old-server/ new-server/ --phase prefill`,
		Args: needs("BASE", "NEW"),
	}
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	cmd.Flags().Func("fail-above", "exit with status 1 if the average step is slower by more than `PERCENT`, as in 5%", func(text string) error {
		percent, err := parsePercent(text)
		r.FailAbove = &percent
		return err
	})
	return cmd, func(ctx context.Context, in invocation) (*table.Report, error) {
		r.Base, r.Paths = in.args[0], in.args[1:]
		return in.session.Run(ctx, r)
	}
}

// parsePercent insists on the sign, since 0.05 could mean either 5% or 0.05%.
func parsePercent(text string) (float64, error) {
	number, hasSign := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(number, 64)
	if !hasSign || err != nil || percent < 0 || math.IsNaN(percent) || math.IsInf(percent, 0) {
		return 0, errors.New("give a percentage with its sign, as in 5%")
	}
	return percent, nil
}
