// Package criticalpath reports the chain of host work, launches, device work and
// waits that sets the length of each step.
package criticalpath

import (
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Options say what a summary covers.
type Options struct {
	Steps []int // ascending step numbers; none means all
	// Detail keeps Step.Runs and Summary.Events, which grow with the trace.
	Detail bool
	// Visit, if set, is given each segment of the averaged steps, which it must not keep.
	Visit func(*depgraph.Segment)
}

// A Summary is the critical paths of one trace. Times are nanoseconds.
type Summary struct {
	StepSource index.StepSource
	Chosen     index.StepCount
	Steps      []Step
	// Names divides the time of the steps that averages cover, of which there
	// are Averaged. The smallest are folded into one for each class.
	Names       map[Label]int64
	Averaged    int
	Events      []int // the positions in the trace of the events on a path, ascending
	Collectives comm.Summary
	Pieces      Pieces // empty without collectives or messages
	Route       []Run  // the parts of the job's path that are on this rank; see AcrossRanks
	Warnings    []table.Warning
}

// A Label is what segments that are alike have in common.
type Label struct {
	Class depgraph.Cause
	Name  string
}

// A Step is one step's path.
type Step struct {
	*index.StepInfo
	Classes  depgraph.CauseTimes // add up to the window; RankWait is not told apart
	Inferred int                 // how many of the path's links are
	Averaged bool
	Runs     []Run
}

// A Run is adjacent segments that are alike.
type Run struct {
	interval.Interval
	Label
	Inferred bool
}

const (
	maxNames   = 100 // keeps a summary small
	otherNames = "(others)"
)

// Summarise finds the path of each step.
func Summarise(x *index.Index, options Options) Summary {
	return Follow(x, options, comm.Summarise(x))
}

// Follow is Summarise for a caller that has the trace's collectives already.
func Follow(x *index.Index, options Options, collectives comm.Summary) Summary {
	graph := depgraph.Of(x)
	s := Summary{StepSource: x.StepSource, Collectives: collectives, Warnings: graph.Warnings}
	choice := x.ChooseSteps(options.Steps)
	s.Chosen, s.Steps = choice.StepCount, slices.Grow(s.Steps, choice.Covered)
	tree, usual := graph.NewPathTree(), x.CoveredSteps(&choice)
	var names list.Tally[Label, int64]
	var segment depgraph.Segment // declared once, so that it is allocated once
	var pieces *cutter
	if len(collectives.Calls) > 0 {
		pieces = newCutter(x, collectives.Calls, options.Detail)
	}
	for id := range x.Steps {
		step := &x.Steps[id]
		if !choice.Has(index.StepID(id)) {
			continue
		}
		path := Step{StepInfo: &step.StepInfo}
		path.Averaged = len(usual) > 0 && usual[0] == index.StepID(id)
		if path.Averaged {
			usual = usual[1:]
			s.Averaged++
		}
		tree.Reset(*step)
		isCut := path.Averaged && pieces != nil
		if isCut {
			pieces.beginStep(tree)
		}
		for segment = range graph.Segments(tree.Branches[0]) {
			nameID, name := segment.NameWithID(x)
			path.Classes[segment.Cause] += segment.Length()
			if segment.Inferred {
				path.Inferred++
			}
			if path.Averaged {
				*names.RowBy(nameID, Label{segment.Cause, name}, 0) += segment.Length()
			}
			if path.Averaged && options.Visit != nil {
				options.Visit(&segment)
			}
			if isCut {
				pieces.add(&segment, nameID, name)
			}
			if options.Detail {
				path.Runs = appendRun(path.Runs, Run{segment.Interval, Label{segment.Cause, name}, segment.Inferred})
				s.addEvents(x, segment)
			}
		}
		if isCut {
			pieces.endStep(tree)
		}
		s.Steps = append(s.Steps, path)
	}
	s.Names = list.Folded(&names, maxNames, compareLabels, foldLabel)
	if pieces != nil {
		s.Pieces = pieces.finish()
	}
	slices.Sort(s.Events)
	s.Events = slices.Compact(s.Events)
	return s
}

// foldLabel spares the names of collectives, from which waits are taken later.
func foldLabel(label Label) Label {
	if label.Name != "" && label.Class.Side() != depgraph.InCollectives {
		label.Name = otherNames
	}
	return label
}

// appendRun joins a run to the last if they are adjacent and alike.
func appendRun(runs []Run, run Run) []Run {
	if run.Length() == 0 {
		return runs
	}
	if n := len(runs); n > 0 && runs[n-1].Label == run.Label && runs[n-1].End == run.Start {
		last := &runs[n-1]
		last.End, last.Inferred = run.End, last.Inferred || run.Inferred
		return runs
	}
	return append(runs, run)
}

func (s *Summary) addEvents(x *index.Index, segment depgraph.Segment) {
	if segment.IsWork() {
		s.Events = append(s.Events, x.WorkEventIndex(segment.Work))
	}
	for _, node := range []index.NodeID{segment.Node, segment.Op} {
		if node != index.NoNode {
			s.Events = append(s.Events, x.EventIndex(node))
		}
	}
}

func compareLabels(a, b Label) int {
	if a.Class != b.Class {
		return a.Class.Compare(b.Class)
	}
	return strings.Compare(a.Name, b.Name)
}
