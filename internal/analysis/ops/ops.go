// Package ops charges CPU and GPU time to the host code that caused it: to ops,
// or to their shapes, modules, layers, annotations or source lines. In every view, each
// piece of device work is in exactly one row.
package ops

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/moduletree"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// A View is what time is grouped by.
type View string

// The views.
const (
	ByName       View = "name"
	ByShape      View = "shape"
	ByModule     View = "module"
	ByLayer      View = "layer"
	ByAnnotation View = "annotation"
	BySource     View = "source"
)

// A Kind is what a row stands for.
type Kind string

// The kinds. Those from Communication on hold what the view cannot place.
const (
	Op            Kind = "op"
	Module        Kind = "module"
	Layer         Kind = "layer"
	Repeat        Kind = "repeat" // of the same kernels, which stands in for a layer
	Annotation    Kind = "annotation"
	Source        Kind = "source"
	GraphLabel    Kind = "graph_label"
	Communication Kind = "communication"
	Outside       Kind = "outside"      // launched outside any op, module, annotation or user's frame
	GraphReplay   Kind = "graph_replay" // replayed and not attributed
	NoLaunch      Kind = "no_launch"    // its launch is not in the trace
)

// A Key identifies a row.
type Key struct {
	Kind        Kind
	Name        string // for a module, its path
	Dims, Types string // by shape: the op's inputs, as JSON
}

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Name, other.Name), cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Dims, other.Dims), cmp.Compare(k.Types, other.Types))
}

// A Phase is a part of a training step.
type Phase = moduletree.Phase

// The phases.
const (
	Forward   = moduletree.Forward
	Backward  = moduletree.Backward
	Recompute = moduletree.Recompute
)

// Phases is a time split by Phase. Only the module and layer views tell them apart.
type Phases [3]int64

// Sum returns the time of all phases.
func (p Phases) Sum() int64 { return p[Forward] + p[Backward] + p[Recompute] }

func (p *Phases) add(other Phases) {
	for i := range p {
		p[i] += other[i]
	}
}

// A Row is the time of one key. Times are a row's own, unless named Total.
type Row struct {
	Key
	Calls     int    // those that launched device work
	GPUEvents int    // kernels, copies and memsets
	GPU       Phases // the union of each call's work, summed over calls
	GPUSum    int64  // the plain sum of that work
	Comm      int64  // the part of GPU that is communication
	GPUTotal  int64  // with the ops or annotations inside it
	CPUCalls  int
	CPUSelf   Phases
	CPUTotal  int64 // a call inside another of the same row is not counted again
	Instances int   // by module: how many were folded into the row
}

func (r *Row) add(other *Row) {
	r.Calls, r.GPUEvents, r.CPUCalls = r.Calls+other.Calls, r.GPUEvents+other.GPUEvents, r.CPUCalls+other.CPUCalls
	r.GPUSum, r.Comm, r.GPUTotal, r.CPUTotal = r.GPUSum+other.GPUSum, r.Comm+other.Comm, r.GPUTotal+other.GPUTotal, r.CPUTotal+other.CPUTotal
	r.GPU.add(other.GPU)
	r.CPUSelf.add(other.CPUSelf)
	r.Instances = max(r.Instances, other.Instances)
}

func mostTimeFirst(a, b *Row) int {
	if order := cmp.Or(cmp.Compare(b.GPU.Sum(), a.GPU.Sum()), cmp.Compare(b.CPUSelf.Sum(), a.CPUSelf.Sum())); order != 0 {
		return order
	}
	return a.compare(b.Key)
}

// A Summary is one view of a trace, or of several merged.
type Summary struct {
	View  View
	Rows  []Row // most GPU time first, then most CPU time
	Steps index.StepCount
	Ranks int
	// Kernels divide the GPU time of the rows by module, most time first.
	Kernels []ModuleKernel
}

// Total returns the sum of the rows.
func (s *Summary) Total() (total Row) {
	for i := range s.Rows {
		total.add(&s.Rows[i])
	}
	return total
}

// Merge sums the summaries of a job, which are all of one view.
func Merge(traces []pertrace.Result[Summary]) (merged Summary) {
	if len(traces) == 1 {
		return traces[0].Value
	}
	all, ranks := &rows{}, map[int]bool{}
	for _, t := range traces {
		for i, row := range t.Value.Rows {
			all.get(row.Key).add(&t.Value.Rows[i])
		}
		merged.View, ranks[t.Rank] = t.Value.View, true
		merged.Steps.Add(t.Value.Steps)
	}
	merged.Kernels = mergeKernels(traces)
	merged.Rows, merged.Ranks = all.sorted(), len(ranks)
	return merged
}

type rows struct{ tally list.Tally[Key, *Row] }

func (m *rows) get(key Key) *Row {
	row := m.tally.Row(key, nil)
	if *row == nil {
		*row = &Row{Key: key}
	}
	return *row
}

// sorted leaves out the rows that have nothing in the chosen steps.
func (m *rows) sorted() (sorted []Row) {
	used := slices.DeleteFunc(slices.Clone(m.tally.Rows), func(row *Row) bool { return *row == Row{Key: row.Key} })
	list.SortRuns(used, func(a, b **Row) int { return mostTimeFirst(*a, *b) })
	sorted = slices.Grow(sorted, len(used))
	for _, row := range used {
		sorted = append(sorted, *row)
	}
	return sorted
}
