package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

// group is a heading in the help, and the commands beneath it.
type group struct {
	title    string
	commands []*cobra.Command
}

// groups puts each of the engine's commands under the question that it answers.
func groups() (groups []group) {
	for _, c := range engine.Commands() {
		if len(groups) == 0 || groups[len(groups)-1].title != c.Question {
			groups = append(groups, group{title: c.Question})
		}
		cmd, run := commandFor(c.New())
		cmd.Short = c.Summary
		last := &groups[len(groups)-1]
		last.commands = append(last.commands, reporting(cmd, run, c.Tables...))
		if c.Name == "report" { // view serves the same page, and returns no tables
			last.commands = append(last.commands, viewCommand())
		}
	}
	return append(groups, group{"How do I let an agent read my traces?", []*cobra.Command{mcpCommand()}},
		group{"About kinetrace:", []*cobra.Command{versionCommand()}})
}

// commandFor returns the command whose flags fill in the request.
func commandFor(request engine.Request) (*cobra.Command, reportFunc) {
	switch r := request.(type) {
	case *engine.Summary:
		return summaryCommand(r)
	case *engine.WhatIf:
		return whatIfCommand(r)
	case *engine.Report:
		return reportCommand(r)
	case *engine.Demo:
		return demoCommand(r)
	case *engine.Info:
		return infoCommand(r)
	case *engine.Validate:
		return validateCommand(r)
	case *engine.Breakdown:
		return breakdownCommand(r)
	case *engine.CriticalPath:
		return criticalPathCommand(r)
	case *engine.Kernels:
		return kernelsCommand(r)
	case *engine.Ops:
		return opsCommand(r)
	case *engine.Roofline:
		return rooflineCommand(r)
	case *engine.Memory:
		return memoryCommand(r)
	case *engine.Stragglers:
		return stragglersCommand(r)
	case *engine.Collectives:
		return collectivesCommand(r)
	case *engine.Map:
		return mapCommand(r)
	case *engine.Reduce:
		return reduceCommand(r)
	case *engine.Diff:
		return diffCommand(r)
	case *engine.Annotate:
		return annotateCommand(r)
	case *engine.GraphEvents:
		return graphEventsCommand(r)
	case *engine.Repair:
		return repairCommand(r)
	case *engine.Trim:
		return trimCommand(r)
	case *engine.Merge:
		return mergeCommand(r)
	case *engine.LeafOps:
		return leafOpsCommand(r)
	case *engine.Query:
		return queryCommand(r)
	case *engine.Export:
		return exportCommand(r)
	}
	panic(fmt.Sprintf("cli: no command for %T", request))
}
