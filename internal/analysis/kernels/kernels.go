// Package kernels sums device work by kernel name and by class, and finds the
// runs of kernels that repeat most.
package kernels

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// A Summary is the device work of one trace, or of several merged.
type Summary struct {
	Kernels   []Kernel   // most time first
	Copies    []Kernel   // copies, memsets and a stream's waits; most time first
	Sequences []Sequence // candidates for fusion
	Layers    []Sequence // of graph replays
	Steps     index.StepCount
	Ranks     int
	// NoWork says why kernels may be missing from a trace, or is "".
	NoWork string
}

// A Kernel is all the calls of one name.
type Kernel struct {
	Name string
	Durations
	// Uses has one entry for each class: a GEMM kernel can also serve a convolution.
	Uses []Use
	// Launchers are the ops that launched it, where that is known.
	Launchers []Launcher
	// OccupancyTime is the time of the calls that state an occupancy, and
	// OccupancyProduct the sum of their durations times their percentages.
	OccupancyTime    int64
	OccupancyProduct float64
	Bytes, BytesTime int64 // of the copies that state a size
}

// A Use is the calls of one class.
type Use struct {
	Class index.Class
	Calls int
	Total int64
}

// A Launcher is the innermost op around some of a kernel's launches.
type Launcher struct {
	Op    string
	Total int64
}

// Ops lists the ops that launched the kernel, most time first.
func (k *Kernel) Ops() string {
	var ops []string
	for _, l := range list.Sorted(k.Launchers, func(a, b *Launcher) int { return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Op, b.Op)) }) {
		ops = append(ops, l.Op)
	}
	return strings.Join(ops, ", ")
}

// Class returns the class in which the kernel spends most time.
func (k *Kernel) Class() index.Class { return slices.MinFunc(k.Uses, mostTimeFirst).Class }

func mostTimeFirst(a, b Use) int {
	return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Class, b.Class))
}

func addUse(uses []Use, u Use) []Use {
	at := slices.IndexFunc(uses, func(have Use) bool { return have.Class == u.Class })
	if at < 0 {
		return append(uses, u)
	}
	uses[at].Calls += u.Calls
	uses[at].Total += u.Total
	return uses
}

// Classes returns all the work by class, most time first.
func (s *Summary) Classes() (uses []Use) {
	for _, k := range slices.Concat(s.Kernels, s.Copies) {
		for _, u := range k.Uses {
			uses = addUse(uses, u)
		}
	}
	slices.SortFunc(uses, mostTimeFirst)
	return uses
}

// Summarise covers the steps with these ascending numbers, or with none the whole trace.
func Summarise(x *index.Index, steps []int) Summary {
	chosen := x.ChooseSteps(steps)
	s := Summary{Steps: chosen.StepCount, Ranks: 1}
	work := sync.OnceValue(func() []index.WorkID { return byStream(x) })
	x.Trace.Together(
		func() { s.Kernels, s.Copies = sumByName(x, &chosen) },
		func() { s.Sequences = findSequences(x, &chosen, work()) },
		func() { s.Layers = findLayers(x, &chosen, work(), false) },
	)
	if len(x.Work) == 0 || index.HasLostEvents(x.Trace.Meta()) {
		s.NoWork = index.WhyNoDeviceWork(x.Trace.Meta())
	}
	return s
}

func sumByName(x *index.Index, chosen *index.StepChoice) (ofKernels, ofCopies []Kernel) {
	kernels, copies := byName{}, byName{}
	for id, w := range x.Work {
		if !chosen.Has(w.Step) {
			continue
		}
		e := x.WorkEvent(index.WorkID(id))
		var k *Kernel
		if x.IsKernel(index.WorkID(id)) {
			k = kernels.get(e.NameID(), e.Name())
			if from := x.Origin(index.WorkID(id)); from.Op != index.NoNode {
				kernels.addLauncher(k, from.In.Name(from.Op), w.Length())
			}
			// The profiler writes 0 where it could not work the occupancy out.
			if percent, _ := e.Arg(event.Occupancy).Float(); percent > 0 && percent <= 100 || percent == 0 && isTiny(e) {
				k.OccupancyTime += w.Length()
				k.OccupancyProduct += percent * float64(w.Length())
			}
		} else {
			k = copies.get(e.NameID(), e.Name())
			if bytes, _ := x.Bytes(index.WorkID(id)); bytes > 0 {
				k.Bytes, k.BytesTime = k.Bytes+bytes, k.BytesTime+w.Length()
			}
		}
		k.add(w.Length())
		k.Uses = addUse(k.Uses, Use{w.Class, 1, w.Length()})
	}
	return kernels.sorted(), copies.sorted()
}

// isTiny reports whether a kernel has so few warps that its occupancy rounds to 0.
func isTiny(e event.Event) bool {
	warps, stated := e.Arg(event.WarpsPerSM).Float()
	return stated && warps < 0.5 && e.Arg(event.Occupancy).Exists()
}

// Merge sums the summaries of a job, and leaves them as they are.
func Merge(traces []pertrace.Result[Summary]) (merged Summary) {
	ranks := map[int]bool{}
	var kernels, copies [][]Kernel
	var sequences, layers []Sequence
	for _, t := range traces {
		kernels, copies = append(kernels, t.Value.Kernels), append(copies, t.Value.Copies)
		sequences, layers = append(sequences, t.Value.Sequences...), append(layers, t.Value.Layers...)
		merged.Steps.Add(t.Value.Steps)
		merged.NoWork = cmp.Or(merged.NoWork, t.Value.NoWork)
		ranks[t.Rank] = true
	}
	merged.Kernels, merged.Copies, merged.Ranks = mergeKernels(kernels), mergeKernels(copies), len(ranks)
	merged.Sequences, merged.Layers = mergeSequences(sequences), mergeLayers(layers)
	return merged
}

func mergeKernels(lists [][]Kernel) []Kernel {
	if len(lists) == 1 {
		return lists[0]
	}
	var all byName
	for _, kernels := range lists {
		all.merge(kernels)
	}
	return all.sorted()
}

type byName struct {
	list.Tally[string, Kernel]
	later list.Tally[launch, int] // the position in Kernel.Launchers of those but the first
}

type launch struct{ kernel, op string }

func (m *byName) addLauncher(k *Kernel, op string, time int64) {
	at := 0
	if len(k.Launchers) > 0 && k.Launchers[0].Op != op {
		at = *m.later.Row(launch{k.Name, op}, len(k.Launchers))
	}
	if at == len(k.Launchers) {
		k.Launchers = append(k.Launchers, Launcher{Op: strings.Clone(op)})
	}
	k.Launchers[at].Total += time
}

func (m *byName) get(id int, name string) *Kernel {
	k := m.RowBy(id, name, Kernel{})
	if k.Calls == 0 {
		k.Name = strings.Clone(name)
	}
	return k
}

func (m *byName) merge(kernels []Kernel) {
	for _, other := range kernels {
		k := m.get(list.NoID, other.Name)
		k.merge(other.Durations)
		for _, u := range other.Uses {
			k.Uses = addUse(k.Uses, u)
		}
		for _, l := range other.Launchers {
			m.addLauncher(k, l.Op, l.Total)
		}
		k.OccupancyTime, k.OccupancyProduct = k.OccupancyTime+other.OccupancyTime, k.OccupancyProduct+other.OccupancyProduct
		k.Bytes, k.BytesTime = k.Bytes+other.Bytes, k.BytesTime+other.BytesTime
	}
}

func (m *byName) sorted() []Kernel {
	return list.Sorted(m.Rows, func(a, b *Kernel) int {
		if a.Total != b.Total {
			return cmp.Compare(b.Total, a.Total)
		}
		return cmp.Compare(a.Name, b.Name)
	})
}
