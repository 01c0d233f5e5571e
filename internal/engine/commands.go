package engine

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/analysis/collectives"
	"github.com/kinetrace/kinetrace/internal/analysis/criticalpath"
	"github.com/kinetrace/kinetrace/internal/analysis/diff"
	"github.com/kinetrace/kinetrace/internal/analysis/health"
	"github.com/kinetrace/kinetrace/internal/analysis/kernels"
	"github.com/kinetrace/kinetrace/internal/analysis/memory"
	"github.com/kinetrace/kinetrace/internal/analysis/ops"
	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/analysis/stragglers"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/whatif"
)

// A Command describes one kind of request to a front end.
type Command struct {
	Name    string
	Summary string // one line
	// Question is what the command helps to answer. Neighbours in the list share one.
	Question string
	// When tells an agent when to choose the command. Only a command that has
	// it is offered over MCP, so one whose purpose is to write has none.
	When string
	// Tables names every table that the command can return. It is empty if the
	// request decides that.
	Tables []string
	// New returns a request with the command's defaults.
	New func() Request
}

const (
	whySlow     = "Why is my step slow?"
	canTrust    = "Can I trust this trace?"
	whereTime   = "Where does the time go?"
	whichRank   = "Which of many ranks is slow?"
	whatChanged = "What changed between two runs?"
	whatInGraph = "What ran inside my CUDA graphs?"
	howToEdit   = "How do I edit or export a trace?"
)

// Commands returns every command, in the order in which to present them.
func Commands() []Command {
	return []Command{
		{Name: "summary", Question: whySlow, Summary: "Say why the step is slow, and what to do about it",
			When: "Start here, with one trace or a folder of ranks. Each finding has a code, a cost per step, advice, and in `command` the tool call that shows its evidence. To predict its fix, give the code to what_if. The arguments described here mean the same in the other tools.",
			New:  zero[Summary], Tables: diagnosis.Tables},
		{Name: "what-if", Question: whySlow, Summary: "Predict the step after a change, and rank what could be gained",
			When: "Use it before changing code, to learn whether a change is worth making. Without scale or fix, it ranks what each kind of speed-up would gain.",
			New:  zero[WhatIf], Tables: whatif.Tables},
		{Name: "report", Question: whySlow, Summary: "Write an HTML report to read and share",
			New: newReport},
		{Name: "demo", Question: whySlow, Summary: "Show the summary of a simulated job; needs no trace",
			New: zero[Demo], Tables: diagnosis.Tables},

		{Name: "info", Question: canTrust, Summary: "Show what each trace holds",
			When: "Use it to learn a trace's ranks, GPUs and steps, and whether shapes, stacks and memory were recorded.",
			New:  zero[Info], Tables: []string{"files", "categories", "devices"}},
		{Name: "validate", Question: canTrust, Summary: "Check traces for damage and for errors that distort their numbers",
			When: "Use it on a new recording, and when summary says that the checks warn or fail. Each finding says which numbers it affects.",
			New:  newValidate, Tables: health.Tables},

		{Name: "breakdown", Question: whereTime, Summary: "Split GPU time into compute, communication, copies and idle, with the cause",
			When: "Use it to learn why the GPU idles, or how a step divides into forward, backward and optimizer.",
			New:  zero[Breakdown], Tables: withGraphTables(breakdown.Tables...)},
		{Name: "critical-path", Question: whereTime, Summary: "Find the chain of work and waits that sets each step's length",
			When: "Use it to learn which ops are worth speeding up, or why one step was slow. Only time on this path can be saved.",
			New:  zero[CriticalPath], Tables: withGraphTables(criticalpath.Tables...)},
		{Name: "kernels", Question: whereTime, Summary: "Rank kernels and their classes by time; find candidates for fusion",
			When: "Use it when the GPU is busy and you need to know which kernels take the time. Times are sums over the chosen steps and ranks.",
			New:  zero[Kernels], Tables: withGraphTables(kernels.Tables()...)},
		{Name: "ops", Question: whereTime, Summary: "Attribute GPU and CPU time to ops, shapes, modules, annotations or source lines",
			When: "Use it to find the code to change: by=source gives files and lines, and by=module the model's modules, if stacks were recorded.",
			New:  zero[Ops], Tables: withGraphTables(ops.Tables()...)},
		{Name: "roofline", Question: whereTime, Summary: "Rank ops and shapes by how far they fall short of the GPU's peaks",
			When: "Use it to learn whether matrix multiplications and attention run efficiently. It needs a trace recorded with record_shapes=True.",
			New:  zero[Roofline], Tables: withGraphTables(roofline.Tables()...)},
		{Name: "memory", Question: whereTime, Summary: "Show memory over time, what is live at the peak, and what grows",
			When: "Use it for an out-of-memory error, a leak, or slow calls of cudaMalloc. It needs a trace recorded with profile_memory=True.",
			New:  zero[Memory], Tables: memory.Tables()},

		{Name: "stragglers", Question: whichRank, Summary: "Find the rank that the job waits for, and why",
			When: "Use it on the folder of a distributed job whose ranks wait for each other. It also gives a pipeline's stages and bubble.",
			New:  zero[Stragglers], Tables: withGraphTables(stragglers.Tables...)},
		{Name: "collectives", Question: whichRank, Summary: "Match collectives across ranks: transfer, waiting and bandwidth",
			When: "Use it when communication is exposed, to tell a slow network from waiting for a late rank.",
			New:  zero[Collectives], Tables: withGraphTables(collectives.Tables...)},
		{Name: "map", Question: whichRank, Summary: "Summarise one shard of a job's traces, for reduce",
			New: zero[Map], Tables: []string{"shards"}},
		{Name: "reduce", Question: whichRank, Summary: "Join the shards that map wrote into the job's summary",
			New: zero[Reduce]},

		{Name: "diff", Question: whatChanged, Summary: "Say what changed in a step between two runs, and fail on a regression",
			When: "Use it after a change, with the old recording as base and the new one as path. It says whether the difference may be noise.",
			New:  zero[Diff], Tables: withGraphTables(diff.Tables...)},

		{Name: "annotate", Question: whatInGraph, Summary: "Label the kernels of CUDA graph replays and tidy their lanes",
			New: newAnnotate, Tables: []string{"changes", "files", "annotations"}},
		{Name: "graph-events", Question: whatInGraph, Summary: "Match CUDA event records to the graph nodes that made them",
			New: zero[GraphEvents], Tables: []string{"outcomes", "records"}},

		{Name: "repair", Question: howToEdit, Summary: "Rewrite a damaged or truncated trace as strict JSON for viewers",
			New: zero[Repair], Tables: []string{"changes", "files"}},
		{Name: "trim", Question: howToEdit, Summary: "Cut a trace down to some steps, times or categories",
			New: zero[Trim], Tables: []string{"categories", "files"}},
		{Name: "merge", Question: howToEdit, Summary: "Put ranks on one timeline for a viewer, with clocks aligned",
			New: zero[Merge], Tables: []string{"files", "processes"}},
		{Name: "leaf-ops", Question: howToEdit, Summary: "Export the innermost ops, with shapes and types, as CSV",
			New: newLeafOps, Tables: []string{"ops", "files"}},
		{Name: "query", Question: howToEdit, Summary: "Ask a question in SQL",
			When: "Use it for what the other tools do not answer. Prefer them for step times and costs, since sums of events count overlapping work twice.",
			New:  zero[Query], Tables: withGraphTables("result", "columns", "tables")},
		{Name: "export", Question: howToEdit, Summary: "Write Parquet tables, or a flame graph of GPU time",
			New: zero[Export], Tables: withGraphTables("exported", "profile")},
	}
}

// zero is the New of a command whose defaults are zero values.
func zero[T any, P interface {
	*T
	Request
}]() Request {
	return P(new(T))
}

// withGraphTables adds the tables that say how replayed work was attributed.
func withGraphTables(tables ...string) []string {
	return slices.Concat(tables, []string{index.GraphMatchTable, index.GraphsTable})
}

// CommandOf returns the command that a request belongs to.
func CommandOf(request Request) Command {
	for _, command := range Commands() {
		if reflect.TypeOf(command.New()) == reflect.TypeOf(request) {
			return command
		}
	}
	panic(fmt.Sprintf("engine: %T is missing from Commands", request))
}
