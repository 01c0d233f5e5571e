package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/base/safetext"
	"github.com/kinetrace/kinetrace/internal/cluster/s3"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/ui/view"
)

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
	flags := addServerFlags(cmd)
	instanceCredentials := set.Bool(instanceFlag, false, instanceHelp)
	addInputFlags(cmd, &r.Input)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	addPeakFlags(cmd, &r.Peaks)
	addWorkloadFlags(cmd, &r.Workload)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := flags.check(); err != nil {
			return err
		}
		r.Paths, r.Budget = args, flags.cacheBytes()
		e := engine.New(engine.Config{CacheBytes: r.Budget, Remote: s3.New(s3.Options{InstanceCredentials: *instanceCredentials})})
		server, err := view.Listen(cmd.Context(), e, engine.Caller{Cores: flags.jobs, Stdin: cmd.InOrStdin(), Suggest: suggester(cmd.Root())}, r)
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
