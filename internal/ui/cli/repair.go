package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func repairCommand(r *engine.Repair) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "repair PATH... -o OUT",
		Long: `Rewrite a trace as strict JSON that trace viewers open, and say what changed.

Undamaged events are copied byte for byte. Every kinetrace command reads damaged traces as they
are: repair is for other programs.`,
		Example: `  kinetrace repair killed.json -o fixed.json.gz
  kinetrace repair traces/ -o fixed/
  ssh node7 cat trace.json.tmp | kinetrace repair - -o - > fixed.json`,
		Args: needs("PATH..."),
	}
	requireOutputFlag(cmd, &r.Output)
	return cmd, running(r, &r.Paths)
}
