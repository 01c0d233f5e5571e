// Package index works out, once, the structure that every analysis needs: how
// host slices nest, which call and op launched each piece of device work, what
// class that work is, and where the steps are.
//
// An Index never changes after Build, and may be read from many goroutines.
package index

import (
	"math"
	"regexp"
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
)

// Options adjust how a trace is interpreted.
type Options struct {
	// StepMarker, if set, matches the names of the host slices that are steps.
	StepMarker *regexp.Regexp
	// ClassRules are the user's; they come before the built-in name rules.
	ClassRules []ClassRule
	// Graphs attribute the work that CUDA graphs replay. A later one overrides an earlier.
	Graphs []GraphSource
	// Phases, if any, are the only ones whose steps ChooseSteps picks.
	Phases []event.BatchPhase
	// Microbatches keeps the profiler's steps apart where gradients accumulate over several.
	Microbatches bool

	wanted []int // see ForSteps
}

// An Index is a trace with its structure.
type Index struct {
	Trace *event.Trace
	Links *Links

	Threads []Thread // ordered by pid and tid
	Nodes   []Node   // by thread, then layer, then start; parents before children
	// MainThread is the thread with the steps, or else the one with the most
	// ops and calls. It is NoThread in a trace without host slices.
	MainThread ThreadID

	Work    []Work   // every kernel, copy and memset, by start
	Devices []Device // those that did work, by id

	GraphMatch GraphMatch // how much of the replayed work is attributed

	Steps      []Step // in time order, and never empty
	StepSource StepSource

	// Unrecorded are the ops whose launches and work the profiler did not record, ascending.
	Unrecorded []NodeID
	// Trimmed is set if trim has left out a part of some step, and Thinned if it
	// did so by length or category.
	Trimmed, Thinned bool

	// Extent runs from the first host slice or device work to the end of the last.
	Extent interval.Interval
	// Warnings qualify every result that is based on the index.
	Warnings []table.Warning

	options         Options
	threadOfLane    []ThreadID // by LaneID
	names           []int32    // NameIDs by NodeID, since most questions are about names
	notable         []NodeID   // see NodesWith
	nodeTraits      traits     // those of any node
	calls           []call
	attributions    []Attribution // by WorkID; nil without replayed work
	backwardThreads []ThreadID
	backwardOps     func() []NodeID // those threads' ops and calls, by start
	trim            Trim            // the cut in time and the step marker, which a further copy must record
	derived         sync.Map        // see Derived and Nearest
	backward        sync.Once
	forward         []NodeID // by the NodeID of a backward function
	callStacksOnce  sync.Once
	callStacks      bool
}

// Build indexes a trace.
func Build(t *event.Trace, options Options) *Index {
	x := &Index{Trace: t, options: options}
	var callNodes []NodeID
	t.Together(func() { callNodes = x.buildTrees() }, func() { x.Links = NewLinks(t) })
	x.calls = x.Links.calls
	for i := range x.calls {
		x.calls[i].node = callNodes[x.calls[i].event]
	}
	x.interpret()
	return x
}

// withOptions is Build for x's trace. The trees and links do not depend on options, and are shared.
func (x *Index) withOptions(options Options) *Index {
	other := &Index{
		Trace: x.Trace, Links: x.Links, Threads: slices.Clone(x.Threads), Nodes: x.Nodes,
		options: options, threadOfLane: x.threadOfLane, names: x.names, notable: x.notable, nodeTraits: x.nodeTraits, calls: x.calls,
	}
	other.interpret()
	return other
}

// interpret classes the work and finds the steps.
func (x *Index) interpret() {
	classes := newClassifier(x, x.options.ClassRules)
	x.buildWork(classes)
	x.measureExtent()
	x.buildStepsOfCopy(x.options.StepMarker)
	x.joinCycles()
	x.followRequests()
	x.attributeReplays(x.options, classes)
	x.findPadding()
}

func (x *Index) measureExtent() {
	first := true
	include := func(i interval.Interval) {
		if first {
			x.Extent, first = i, false
		}
		x.Extent = interval.Interval{Start: min(x.Extent.Start, i.Start), End: max(x.Extent.End, i.End)}
	}
	for thread := range ThreadID(len(x.Threads)) {
		include(x.lifetime(thread))
	}
	for _, device := range x.Devices {
		include(device.Span)
	}
}

// lifetime runs from the start of a thread's first slice to the end of its last.
func (x *Index) lifetime(thread ThreadID) interval.Interval {
	life := interval.Interval{Start: math.MaxInt64, End: math.MinInt64}
	for _, r := range x.Threads[thread].layers {
		if r.first < r.end {
			// Nodes nest exactly, so the last root ends last.
			life = interval.Interval{Start: min(life.Start, x.Nodes[r.first].Start), End: max(life.End, x.Nodes[x.rootOf(r.end-1)].End)}
		}
	}
	return life
}

func (x *Index) warn(code, message string) {
	x.Warnings = append(x.Warnings, table.Warning{Code: code, Message: message})
}
