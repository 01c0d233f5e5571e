package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/out/render"
	"github.com/kinetrace/kinetrace/internal/ui/mcp"
)

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp [FOLDER...]",
		Short: "Serve the analyses to a coding agent over MCP",
		Long: `Run a Model Context Protocol server on standard input and output. Your agent's client starts it.

Each analysis is a tool, whose result is the command's JSON, cut to fit a context. Traces stay
open between calls, and are read again when they change. The server only reads, and only beneath
the FOLDERs (default: the current one), with symbolic links resolved.`,
		Example: `  kinetrace mcp
  kinetrace mcp before/ after/ --cache-gib 8`,
	}
	const cacheFlag = "cache-gib"
	cacheGiB := cmd.Flags().Float64(cacheFlag, 0, "keep up to `N` GiB of traces open between calls (default: a quarter of the available memory)")
	jobs := cmd.Flags().Int("jobs", 0, "use `N` cores (default: all)")
	cmd.RunE = func(cmd *cobra.Command, folders []string) error {
		if isSize := *cacheGiB >= 0 && *cacheGiB < 1<<30; !isSize {
			return engine.Usagef("--%s is %v: give a number of GiB, 0 or more", cacheFlag, *cacheGiB)
		}
		if *jobs < 0 {
			return engine.Usagef("--jobs is %d: give a number of cores, or 0 for all", *jobs)
		}
		// Desktop clients start their servers there, and nobody means to share the whole disk.
		if here, err := os.Getwd(); len(folders) == 0 && err == nil && filepath.Dir(here) == here {
			return engine.Usagef("missing FOLDER: the current one is %s, which holds every file", here)
		}
		options := mcp.Options{Folders: either(folders, []string{"."}), Cores: *jobs, CacheBytes: int64(*cacheGiB * (1 << 30))}
		if !cmd.Flags().Changed(cacheFlag) {
			// The server lives on beside the job that the agent records again.
			options.CacheBytes = engine.DefaultCacheBytes() / 2
		}
		server, err := mcp.New(options)
		if err != nil {
			return err
		}
		if out, ok := cmd.OutOrStdout().(*output); ok && render.ScreenOf(out.w).Terminal {
			fmt.Fprintln(cmd.ErrOrStderr(), "kinetrace: waiting for an MCP client on standard input. Add this command to your agent's MCP servers; Ctrl-C ends it.")
		}
		return server.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
	}
	return cmd
}
