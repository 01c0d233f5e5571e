package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func leafOpsCommand(r *engine.LeafOps) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "leaf-ops PATH... --model-name NAME --ml-task TASK --is-training True|False",
		Long: `Export the innermost ops of each trace, with their input shapes and types, to NAME_ops.csv.

By default the CSV and the summary are those of parse_trace.py, whose leaves are the ops with
no child at all. Most of those are views; --leaves work gives the ops that do the work.
With --format, --table or --top the summary is printed as tables.

The CSV is UTF-8 with CRLF line ends. Cells are in Python's syntax, with N/A for what was not
recorded. Like the script, the default leaves out ops with cuda in their name or with empty shapes.
If two traces have the same name, their CSVs also get the folder's name or a number.

A list has one whole name on each line, in UTF-8 or UTF-16. A blacklisted leaf still hides its parent.`,
		Example: `  kinetrace leaf-ops trace.json.gz --model-name bert --ml-task qa --is-training False
  kinetrace leaf-ops traces/ --leaves work --with-duration --output-dir ops \
      --model-name llama --ml-task pretraining --is-training True`,
		Args: needs("PATH..."),
	}
	set := cmd.Flags()
	set.StringVar(&r.ModelName, "model-name", "", "the `TEXT` of the Model Name column (required)")
	set.StringVar(&r.Task, "ml-task", "", "the `TEXT` of the ML Task column (required)")
	set.StringVar(&r.IsTraining, "is-training", "", "the `TEXT` of the Is Training column, such as True (required)")
	set.StringVar(&r.OutputDir, "output-dir", "", "write to the folder `DIR` (default: the current one)")
	set.StringVar(&r.Blacklist, "blacklist", "", "leave out the ops named in `FILE`, one on each line")
	set.StringVar(&r.Whitelist, "whitelist", "", "treat the slices named in `FILE` as leaves, whatever they contain")
	set.StringVar(&r.Leaves, "leaves", "strict", "`RULE` for a leaf: strict (no child at all) or work (no child that does work)")
	set.BoolVar(&r.WithDuration, "with-duration", false, "add a Duration column: host time in microseconds")
	completeFlag(cmd, "leaves", "strict", "work")
	for _, name := range []string{"model-name", "ml-task", "is-training"} {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd, running(r, &r.Paths)
}
