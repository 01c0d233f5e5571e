// Package cli is the command line. It only parses flags into the engine's
// requests, and prints the reports that come back. Each command has a file here
// with its help and flags, and a case in commands.go.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/base/safetext"
	"github.com/kinetrace/kinetrace/internal/cluster/slurm"
	"github.com/kinetrace/kinetrace/internal/engine"
)

const (
	exitDone        = 0
	exitFailed      = 1 // a check or gate failed
	exitError       = 2 // wrong usage or no usable input
	exitInterrupted = 130
)

// errFailed ends a command whose report already says which check failed.
var errFailed = errors.New("a check failed")

// Main runs the program as this process and returns its exit status.
func Main() int {
	releaseStartUpPages()
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
	return withSignals(Run)
}

type program func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int

// withSignals turns the signals that end a program into the end of its context,
// so that temporary files are removed.
func withSignals(run program) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it, and Notify would undo that
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		if received := <-signals; received == syscall.SIGHUP {
			// A closing terminal can send it twice, so later signals stay caught.
			cancel(slurm.ErrDetached)
			return
		}
		signal.Stop(signals) // so that a second signal kills
		cancel(nil)
	}()
	// A write to a closed pipe now fails instead of killing us before clean-up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run runs the program with args, less its own name, and returns the exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return execute(ctx, newRoot(groups()), args, stdin, stdout, stderr)
}

func execute(ctx context.Context, root *cobra.Command, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	out := &output{ctx: ctx, w: stdout}
	root.SetArgs(append([]string{}, withDefaultCommand(root, args)...)) // cobra takes nil to mean os.Args
	root.SetIn(interruptible(ctx, stdin))
	root.SetOut(out)
	root.SetErr(stderr)
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		// Cobra checks these only later, when a mistake would pass for the command's own error.
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if out.err != nil && !isClosedPipe(out.err) {
		err, started = fmt.Errorf("cannot write the output: %w", out.err), true
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return exitInterrupted
	case errors.Is(err, errFailed):
		return exitFailed
	case err == nil || out.err != nil && errors.Is(err, out.err) && isClosedPipe(err):
		return exitDone
	}
	message := err.Error()
	if !started || errors.As(err, new(engine.UsageError)) {
		message = fmt.Sprintf("%s (see '%s --help')", strings.Join(strings.Fields(message), " "), cmd.CommandPath())
	}
	fmt.Fprintln(stderr, "kinetrace:", safetext.Escape(strings.ReplaceAll(message, "\n", "; ")))
	return exitError
}

func init() { cobra.EnableCommandSorting = false } // the help keeps the order of groups

func newRoot(groups []group) *cobra.Command {
	root := &cobra.Command{
		Use:   "kinetrace",
		Short: "Check, explain and edit PyTorch profiler traces",
		Long: `Check, explain and edit PyTorch profiler traces.

PATH is a trace (plain, gzip or zstd), a folder of traces, a glob, s3://BUCKET/PREFIX,
or - for standard input. "kinetrace PATH" is short for "kinetrace summary PATH".
Exit status: 0 done; 1 a check or gate failed; 2 wrong usage or no usable input.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// Cobra's own flag would need a template, which keeps every method of every library in the program: 14 MB.
	wantsVersion, help := root.Flags().Bool("version", false, "print the version"), root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if *wantsVersion {
			fmt.Fprintln(cmd.OutOrStdout(), "kinetrace", buildDescription())
			return
		}
		help(cmd, args)
	})
	for _, g := range groups {
		if len(g.commands) == 0 {
			continue
		}
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for _, cmd := range g.commands {
			cmd.GroupID = g.title
			root.AddCommand(cmd)
		}
		// The last group keeps these two.
		root.SetHelpCommandGroupID(g.title)
		root.SetCompletionCommandGroupID(g.title)
	}
	return root
}
