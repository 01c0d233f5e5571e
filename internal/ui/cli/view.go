package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/base/safetext"
	"github.com/kinetrace/kinetrace/internal/cluster/s3"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/ui/view"
)

// usualViewerBytes spares a shared machine, where half of the memory is too much to take unasked.
const usualViewerBytes = 4e9

func viewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "view PATH...",
		Short: "Browse a trace or a job of any size in your browser",
		Long: `Serve the report's page with a timeline of the whole job, and open it in a browser. The first
line of output is its address. It runs until Ctrl-C.

It listens on 127.0.0.1 only, and the address has a random token. On a remote machine, give
--no-open and --port 8700, forward that port with "ssh -L 8700:127.0.0.1:8700 HOST", and open
the address on your own machine.`,
		Example: `  kinetrace view trace.json.gz
  kinetrace view after/ --base before/
  kinetrace view traces/ --no-open`,
		Args: needs("PATH..."),
	}
	var r view.Request
	set := cmd.Flags()
	set.StringVar(&r.Base, "base", "", "show the run at `PATH` beneath this one, and what changed since")
	noOpen := set.Bool("no-open", false, "only print the address")
	set.IntVar(&r.Port, "port", 0, "listen on port `N` (default: any that is free)")
	memory := set.Float64("memory", 0, "keep up to `GB` of traces open (default: 4, or half of what is available if that is less)")
	jobs := set.Int("jobs", 0, "use `N` cores (default: all)")
	instanceCredentials := set.Bool(instanceFlag, false, instanceHelp)
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	addPeakFlags(cmd, &r.Peaks)
	addWorkloadFlags(cmd, &r.Workload)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r.Paths, r.Budget = args, min(usualViewerBytes, engine.DefaultCacheBytes())
		switch {
		case *jobs < 0:
			return engine.Usagef("--jobs is %d: give a number of cores, or 0 for all", *jobs)
		case !(*memory >= 0 && *memory < 1e6):
			return engine.Usagef("--memory is %v: give a number of GB", *memory)
		case *memory > 0:
			r.Budget = max(1, int64(*memory*1e9))
		}
		e := engine.New(engine.Config{CacheBytes: r.Budget, Remote: s3.New(s3.Options{InstanceCredentials: *instanceCredentials})})
		server, err := view.Listen(cmd.Context(), e, engine.Caller{Cores: *jobs, Stdin: cmd.InOrStdin(), Suggest: suggester(cmd.Root())}, r)
		if err != nil {
			return err
		}
		defer server.Close()
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), server.URL()); err != nil {
			return err
		}
		if !*noOpen {
			if err := startBrowser(server.OneTimeURL()); err != nil {
				cmd.PrintErrf("kinetrace: cannot start a browser (%s): open the address yourself\n", safetext.Escape(err.Error()))
			}
		}
		cmd.PrintErrln("Press Ctrl-C to stop.")
		return server.Serve(cmd.Context())
	}
	return cmd
}
