package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/cluster/s3"
	"github.com/kinetrace/kinetrace/internal/cluster/shard"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/out/export"
	"github.com/kinetrace/kinetrace/internal/out/html"
	"github.com/kinetrace/kinetrace/internal/out/render"
	"github.com/kinetrace/kinetrace/internal/out/sql"
)

// invocation is what a command has to work with, besides its own flags.
type invocation struct {
	args    []string
	view    render.Options // what will be printed
	session *engine.Session
}

// reportFunc does a command's work. A nil report prints nothing.
type reportFunc func(ctx context.Context, in invocation) (*table.Report, error)

// running returns the work of a command whose arguments are its request's paths.
func running(request engine.Request, paths *[]string) reportFunc {
	return func(ctx context.Context, in invocation) (*table.Report, error) {
		*paths = in.args
		shown := engine.Shown{Table: in.view.Table, Rows: in.view.Top, Hidden: in.view.Format == render.JSON}
		if err := shown.Prepare(request); err != nil {
			return nil, err
		}
		return in.session.Run(ctx, request)
	}
}

var printReport = render.Report // a variable, for the test that records every table's columns

// reporting completes cmd: it adds the flags that all commands share, and
// prints the report that run returns. Naming the report's tables lets --table
// be completed, and checked before the work rather than after it.
func reporting(cmd *cobra.Command, run reportFunc, tables ...string) *cobra.Command {
	flags := sharedFlags{format: render.Text, tables: tables}
	flags.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opt, err := flags.options(cmd)
		if err != nil {
			return engine.UsageError{Err: err}
		}
		report, err := flags.run(cmd, run, invocation{args: args, view: opt})
		// An interrupted command's report may be partial.
		if err = cmp.Or(err, cmd.Context().Err()); err != nil || report == nil {
			return err
		}
		err = printReport(cmd.OutOrStdout(), cmd.ErrOrStderr(), report, opt)
		if report.Failed && (err == nil || isClosedPipe(err)) {
			return errFailed
		}
		return err
	}
	return cmd
}

// run does a command's work in an engine of its own, which keeps no trace open.
func (f *sharedFlags) run(cmd *cobra.Command, run reportFunc, in invocation) (*table.Report, error) {
	caller := engine.Caller{Cores: f.jobs, Stdin: cmd.InOrStdin(), Suggest: suggester(cmd.Root())}
	stdout := cmd.OutOrStdout()
	caller.TakeStdout = func() io.Writer {
		cmd.SetOut(cmd.ErrOrStderr()) // for the report
		return stdout
	}
	if render.ScreenOf(cmd.ErrOrStderr()).Terminal {
		p := startProgress(cmd.ErrOrStderr(), progressDelay)
		defer p.stop()
		caller.Progress = p.update
	}
	in.session = engine.New(engine.Config{
		Remote:  s3.New(s3.Options{InstanceCredentials: f.instanceCredentials}),
		Plugins: engine.Plugins{Report: html.Run, Export: export.Run, Query: sql.Run, Map: shard.RunMap, OpenShards: shard.Open},
	}).Session(caller)
	return run(cmd.Context(), in)
}

const (
	instanceFlag = "instance-credentials"
	instanceHelp = "for s3://, ask the machine or pod for its role if no other credentials are set"
)

type sharedFlags struct {
	format    render.Format
	table     string
	top, jobs int
	tables    []string

	instanceCredentials bool
}

func (f *sharedFlags) register(cmd *cobra.Command) {
	tableHelp := "print only the table of this `NAME`"
	if len(f.tables) > 0 {
		tableHelp += ": " + strings.Join(f.tables, ", ")
	}
	set := cmd.Flags()
	set.Var(&f.format, "format", strings.Join(render.Formats(), ", "))
	set.StringVar(&f.table, "table", "", tableHelp)
	set.IntVar(&f.top, "top", 0, "print `N` rows of each table, 0 for all (default: a screenful; all in JSON and CSV)")
	set.IntVar(&f.jobs, "jobs", 0, "use `N` cores (default: all)")
	if takesPaths := cmd.Use != cmd.Name(); takesPaths {
		set.BoolVar(&f.instanceCredentials, instanceFlag, false, instanceHelp)
	}
	completeFlag(cmd, "format", render.Formats()...)
	completeFlag(cmd, "table", f.tables...)
}

func (f *sharedFlags) options(cmd *cobra.Command) (render.Options, error) {
	opt := render.Options{Format: f.format, Table: f.table, Top: f.top}
	if out, ok := cmd.OutOrStdout().(*output); ok {
		opt.Screen = render.ScreenOf(out.w)
	}
	if f.top == 0 && cmd.Flags().Changed("top") {
		opt.Top = table.All
	}
	switch out := cmd.Flag(outputFlag); {
	case out != nil && out.Changed && out.Value.String() == "":
		return opt, errors.New("-o is empty")
	case f.top < 0:
		return opt, fmt.Errorf("--top is %d: give a number of rows, or 0 for all", f.top)
	case f.jobs < 0:
		return opt, fmt.Errorf("--jobs is %d: give a number of cores, or 0 for all", f.jobs)
	case f.table != "" && len(f.tables) > 0:
		return opt, render.CheckTable(f.table, f.tables)
	}
	return opt, nil
}

// completeFlag has the shell offer values for a flag that cmd already has.
func completeFlag(cmd *cobra.Command, flag string, values ...string) {
	if err := cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)); err != nil {
		panic(err)
	}
}

// needs checks a command's arguments against their names. A last name such as
// "PATH..." stands for one or more.
func needs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch n := len(names); {
		case len(args) < n:
			return engine.Usagef("missing %s", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > n && (n == 0 || !strings.HasSuffix(names[n-1], "...")):
			return engine.Usagef("unexpected argument %q", args[n])
		}
		return nil
	}
}
