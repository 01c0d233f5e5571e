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
  kinetrace mcp before/ after/ --memory 8`,
	}
	flags := addServerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, folders []string) error {
		if err := flags.check(); err != nil {
			return err
		}
		// Desktop clients start their servers there, and nobody means to share the whole disk.
		if here, err := os.Getwd(); len(folders) == 0 && err == nil && filepath.Dir(here) == here {
			return engine.Usagef("missing FOLDER: the current one is %s, which holds every file", here)
		}
		server, err := mcp.New(mcp.Options{Folders: either(folders, []string{"."}), Cores: flags.jobs, CacheBytes: flags.cacheBytes()})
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
