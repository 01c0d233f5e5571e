// Package memory follows PyTorch's allocators through a trace: how much each
// device held over time, what was live at the peak, and what grows.
package memory

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Options choose part of a trace. The zero value takes all of it.
type Options struct {
	Steps []int // ascending step numbers
	// LevelsOnly asks only for the level at each step's start and end, from which Growth follows.
	LevelsOnly bool
}

// Summary is the memory use of one trace. Times are ns from its start.
type Summary struct {
	Devices     []Device // accelerators first, then by peak
	Calls       []AllocatorCall
	OutOfMemory []Failure
	Chosen      index.StepCount
}

// A DeviceID is a c10::DeviceType and an index, which is -1 for the CPU.
type DeviceID struct{ Type, Index int64 }

var deviceTypes = map[int64]string{0: "cpu", 1: "cuda", 6: "hip", 12: "xpu", 13: "mps", 17: "hpu", 19: "mtia"}

// IsCPU reports whether this is host memory.
func (d DeviceID) IsCPU() bool { return d.Type == 0 }

func (d DeviceID) typeName() string {
	return cmp.Or(deviceTypes[d.Type], fmt.Sprintf("type%d", d.Type))
}

func (d DeviceID) String() string {
	if d.Index < 0 {
		return d.typeName()
	}
	return fmt.Sprintf("%s:%d", d.typeName(), d.Index)
}

// A Point is an allocator's totals at a time. Reserved is 0 if it keeps no cache.
type Point struct{ Time, Allocated, Reserved int64 }

// Device is what one allocator did.
type Device struct {
	ID       DeviceID
	Capacity int64 // 0 if unknown
	// Summed is set when the trace has no totals. Levels are then sums of the
	// events, and lack whatever was allocated before the trace and never freed.
	Summed bool

	Start, Peak, End Point
	PeakReserved     int64
	PeakIn           Owner // of the allocation that set the peak
	Allocations      int64
	Curve            []Point

	ByOp, ByModule []Holding // each adds up to Peak.Allocated
	Retained       []Holding // allocated in the trace, and live at its end
	Steps          []Step
}

// An Owner is where an allocation was made. Parts that the trace lacks are "".
type Owner struct{ Op, Module, Source string }

// A Holding is the live blocks of one owner.
type Holding struct {
	Owner
	Bytes, Blocks int64
}

// Step is a device's memory over the host time that a step owns.
type Step struct {
	Number, Last     int // of the profiler's steps that it is made of
	Partial          bool
	Start, End, Peak int64 // allocated
	Reserved         int64 // at the end
	Allocations      int64
}

// An AllocatorCall counts the calls of one driver function that takes or returns memory.
type AllocatorCall struct {
	Name               string
	Calls, Time, Steps int64 // Steps is how many made such a call
}

// A Failure is an out-of-memory event.
type Failure struct {
	Device DeviceID
	Point
	Requested int64
	Owner
}

// Summarise follows each device's allocations.
func Summarise(x *index.Index, options Options) Summary {
	choice := x.ChooseSteps(options.Steps)
	s, within := Summary{Chosen: choice.StepCount}, scope{x, &choice}
	owner := newOwners(x)
	x.Trace.Together(func() {
		allocations, failures := findEvents(x, owner, within)
		s.OutOfMemory = failures
		for i, id := range allocations.Keys {
			var changes []change
			if options.LevelsOnly {
				changes = readAtSteps(x, allocations.Rows[i])
			}
			if changes == nil {
				changes = readChanges(x, allocations.Rows[i])
			}
			if d, ok := follow(x, owner, id, changes, within, options.LevelsOnly); ok {
				s.Devices = append(s.Devices, d)
			}
		}
	}, func() {
		if options.LevelsOnly {
			return
		}
		if x.Trace.Has(event.KindsOf(event.Memory)) && x.Trace.Has(event.KindsOf(event.Python)) {
			owner.modules.Prepare()
		}
		s.Calls = AllocatorCalls(x, options.Steps)
	})
	slices.SortFunc(s.Devices, func(a, b Device) int { return compareDevices(&a, &b) })
	return s
}

func compareDevices(a, b *Device) int {
	return cmp.Or(cmp.Compare(min(b.ID.Type, 1), min(a.ID.Type, 1)), cmp.Compare(b.Peak.Allocated, a.Peak.Allocated),
		cmp.Compare(a.ID.Type, b.ID.Type), cmp.Compare(a.ID.Index, b.ID.Index))
}

// A scope is the time that the user asked about.
type scope struct {
	x     *index.Index
	steps *index.StepChoice
}

func (s scope) has(t int64) bool { return s.steps.IsAll() || s.steps.Has(s.x.StepAt(t)) }

// AllocatorCalls counts the calls that take memory from the driver or return it,
// in the steps with these ascending numbers or, with none, in the whole trace.
func AllocatorCalls(x *index.Index, steps []int) []AllocatorCall {
	type inStep struct {
		name string
		step index.StepID
	}
	var calls callTally
	choice, seen := x.ChooseSteps(steps), map[inStep]bool{}
	within := scope{x, &choice}
	for _, id := range x.CallsWith(event.AllocatorCall) {
		node := &x.Nodes[id]
		if !within.has(node.Start) {
			continue
		}
		if node.Parent != index.NoNode && x.Nodes[node.Parent].Kind.IsAPICall() {
			continue // the driver's part of a runtime call
		}
		one := AllocatorCall{x.Name(id), 1, node.Length(), 0}
		if key := (inStep{one.Name, x.StepAt(node.Start)}); key.step != index.NoStep && !seen[key] {
			seen[key], one.Steps = true, 1
		}
		calls.add(one)
	}
	return calls.Rows
}

type callTally struct {
	list.Tally[string, AllocatorCall]
}

func (t *callTally) add(c AllocatorCall) {
	sum := t.Row(c.Name, AllocatorCall{Name: c.Name})
	sum.Calls, sum.Time, sum.Steps = sum.Calls+c.Calls, sum.Time+c.Time, sum.Steps+c.Steps
}

// A change is an allocation, or a free if bytes is negative, with the totals after it.
type change struct {
	Point
	bytes     int64
	address   uint64 // 0 in old traces
	thread    index.ThreadID
	hasTotals bool
}

// findEvents returns the positions in the trace of each device's allocations and frees.
func findEvents(x *index.Index, owner owners, within scope) (allocations list.Tally[DeviceID, []int32], failures []Failure) {
	for position, e := range x.Trace.EventsOf(event.KindsOf(event.Memory)) {
		id := DeviceID{e.Arg(event.MemoryDeviceType).IntOr(0), e.Arg(event.MemoryDevice).IntOr(-1)}
		switch {
		case e.Is(event.Allocation):
			positions := allocations.Row(id, nil)
			*positions = list.Append(*positions, int32(position))
		case e.Is(event.OutOfMemory) && within.has(e.Start()):
			c := changeOf(x, e)
			failures = append(failures, Failure{id, sinceStart(x, c.Point), c.bytes, owner.of(&c)})
		}
	}
	return allocations, failures
}

func readChanges(x *index.Index, positions []int32) []change {
	changes := make([]change, len(positions))
	x.Trace.EachRun(len(positions), func(first, end int) {
		for i := first; i < end; i++ {
			changes[i] = changeOf(x, x.Trace.At(int(positions[i])))
		}
	})
	return slices.DeleteFunc(changes, func(c change) bool { return c.bytes == 0 })
}

// readAtSteps returns the first change, and the last before each step starts or ends.
// It returns nil if those do not give the levels. It sorts positions by time.
func readAtSteps(x *index.Index, positions []int32) (changes []change) {
	at := func(i int) event.Event { return x.Trace.At(int(positions[i])) }
	list.SortRuns(positions, func(a, b *int32) int { return cmp.Compare(x.Trace.At(int(*a)).Start(), x.Trace.At(int(*b)).Start()) })
	changes, taken := []change{changeOf(x, at(0))}, 1
	for i := range x.Steps {
		for _, t := range [...]int64{x.Steps[i].Host.Start, x.Steps[i].Host.End} {
			if before := list.SearchNear(len(positions), taken, func(i int) bool { return at(i).Start() >= t }); before > taken {
				changes, taken = append(changes, changeOf(x, at(before-1))), before
			}
		}
	}
	if slices.ContainsFunc(changes, func(c change) bool { return !c.hasTotals || c.bytes == 0 }) {
		return nil
	}
	return changes
}

func changeOf(x *index.Index, e event.Event) change {
	c := change{bytes: e.Arg(event.Bytes).IntOr(0), address: uint64(e.Arg(event.Address).IntOr(0)), thread: x.ThreadOfEvent(e)}
	c.Time, c.Reserved = e.Start(), e.Arg(event.TotalReserved).IntOr(0)
	c.Allocated, c.hasTotals = e.Arg(event.TotalAllocated).Int()
	c.hasTotals = c.hasTotals && c.Allocated >= 0
	return c
}

func sinceStart(x *index.Index, p Point) Point {
	p.Time -= x.Extent.Start
	return p
}
