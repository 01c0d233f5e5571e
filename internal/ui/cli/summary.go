package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

const summaryName = "summary"

func summaryCommand(r *engine.Summary) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: summaryName + " PATH...",
		Long: `Say on one screen what was recorded, whether it can be trusted, how long a step takes and
where that time goes. Then list the problems found, largest saving first, each with its
evidence, advice and the command that shows the details.

Each saving comes from a replay of the job with that one fix. Savings can overlap, so the
summary also says what all the fixes would save together.
"kinetrace PATH" is short for this command.`,
		Example: `  kinetrace trace.json.gz
  kinetrace summary traces/ --step 10-14
  kinetrace summary traces/ --table findings --format json`,
		Args: needs("PATH..."),
	}
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	addPeakFlags(cmd, &r.Peaks)
	addWorkloadFlags(cmd, &r.Workload)
	return cmd, orOnSlurm(cmd, &r.Input, &r.Peaks, running(r, &r.Paths))
}

// withDefaultCommand puts summary before arguments that name traces and no
// command. A bare word that is no file stays a mistyped command.
func withDefaultCommand(root *cobra.Command, args []string) []string {
	summary, _, err := root.Find([]string{summaryName})
	if err != nil || len(args) == 0 {
		return args
	}
	if cmd, _, _ := root.Find(args); cmd != root {
		return args
	}
	for i := 0; i < len(args); i++ {
		word := args[i]
		if word == "-" || !strings.HasPrefix(word, "-") {
			if _, err := os.Lstat(word); (err == nil || word == "-" || strings.ContainsAny(word, `./\*?[`)) && !isBuiltIn(word) {
				return append([]string{summaryName}, args...)
			}
			break
		}
		if flag := summary.Flags().Lookup(strings.TrimPrefix(word, "--")); flag != nil && flag.NoOptDefVal == "" {
			i++ // its value
		}
	}
	return args
}

// isBuiltIn recognises the commands that cobra adds only when it runs.
func isBuiltIn(word string) bool { return word == "help" || word == "completion" }
