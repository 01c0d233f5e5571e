package comm

import (
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Exposures says what the calls of one trace cost.
type Exposures struct {
	Calls   []Exposure // one for each of Summary.Calls
	Waiters []Waiter   // the first is the zero value
}

// An Exposure is a call's part of the time that a depgraph.Split gives to communication,
// on the device or on the host. Unlike Call.Exposed, it counts overlapping calls once.
type Exposure struct {
	Time   int64
	Waiter int32 // position in Exposures.Waiters
}

// A Waiter is the first work that could not go ahead until a call had ended. Either name may be "".
type Waiter struct{ Op, Kernel string }

// MeasureExposures covers the windows of the given steps, in ascending order, or the whole trace.
func MeasureExposures(x *index.Index, steps []int) Exposures {
	s := index.Derived(x, summarise)
	e := Exposures{Calls: make([]Exposure, len(s.summary.Calls))}
	if len(e.Calls) == 0 {
		return e
	}
	callOf := map[int]int32{} // by position in the trace
	for call, first := range s.firsts {
		callOf[first.Position] = int32(call)
		// The host may wait for the range of a backend such as UCC, whose call is its device work.
		if around := backendCallAround(x, first.Issuer); around != index.NoNode && !s.summary.Forms[s.summary.Calls[call].Form].OnHost {
			callOf[x.EventIndex(around)] = int32(call)
		}
	}
	for _, p := range s.pieces {
		callOf[p.position] = p.call
	}
	g := depgraph.Of(x)
	finder := newWaiterFinder(x, g)
	var waiters list.Tally[Waiter, struct{}]
	waiters.Position(Waiter{}, struct{}{})
	charge := func(position int, time int64, waiter Waiter) {
		if call, found := callOf[position]; found {
			e.Calls[call].Time += time
			if waiter != (Waiter{}) {
				e.Calls[call].Waiter = int32(waiters.Position(waiter, struct{}{}))
			}
		}
	}
	devices := x.Devices
	if len(devices) == 0 {
		devices = []index.Device{{Span: interval.Interval{Start: x.Steps[0].Window.Start, End: x.Steps[len(x.Steps)-1].Window.End}}}
	}
	for _, device := range devices {
		split := g.Split(device).Coarse()
		for _, window := range windowsOf(x, steps, device) {
			for segment := range split.Segments(window) {
				switch segment.Cause {
				case depgraph.Communication:
					charge(x.WorkEventIndex(segment.Work), segment.Length(), finder.byWork[segment.Work])
				case depgraph.InCollective:
					for _, block := range finder.waitsIn(segment.Interval) {
						charge(x.EventIndex(block.Node), block.Clip(segment.Interval).Length(), finder.onHost(block))
					}
				}
			}
		}
	}
	e.Waiters = waiters.Keys
	return e
}

// hostWaits returns how long the main thread waited for each call on the host, by position in the trace.
func hostWaits(x *index.Index, calls []index.NodeID) map[int]int64 {
	waited := map[int]int64{}
	if len(calls) > 0 {
		for _, block := range depgraph.Of(x).Blocks(x.MainThread)[1] {
			waited[x.EventIndex(block.Node)] += block.Length()
		}
	}
	return waited
}

func windowsOf(x *index.Index, steps []int, device index.Device) (windows interval.Set) {
	choice := x.ChooseSteps(steps)
	if choice.IsAll() {
		return windows.Append(device.Span)
	}
	for _, step := range choice.Chosen(x.Steps) {
		windows = windows.Append(step.Window)
	}
	return windows
}

type waiterFinder struct {
	x     *index.Index
	waits []depgraph.Block // for collectives on the host
	// byWork has the waiter of each kernel or copy of a collective that held something up.
	byWork map[index.WorkID]Waiter
}

// newWaiterFinder follows each collective through those that were queued behind it, to the
// first other work that began when they ended, or else to the sync that they held.
func newWaiterFinder(x *index.Index, g *depgraph.Graph) *waiterFinder {
	f := &waiterFinder{x, g.Blocks(x.MainThread)[1], map[index.WorkID]Waiter{}}
	isCall := func(id index.WorkID) bool { return id != index.NoWork && x.Work[id].Class == index.Communication }
	for thread := range index.ThreadID(len(x.Threads)) {
		for _, block := range g.Blocks(thread)[0] {
			if isCall(block.Work) && !x.Is(block.Node, event.Launch) { // a full queue holds a launch for no one kernel
				f.byWork[block.Work] = Waiter{Op: x.Name(x.Focus(block.Node))}
			}
		}
	}
	// Backwards, so that a chain's end is known first, and the earliest waiter stays.
	for id := index.WorkID(len(x.Work)) - 1; id >= 0; id-- {
		if !x.Work[id].OnTimeline {
			continue
		}
		d := g.Dependencies(id)
		if !isCall(d.Last.Work) || d.Delay != depgraph.KernelGap && d.Delay != depgraph.StreamWait {
			continue
		}
		if !isCall(id) {
			from := x.Origin(id)
			f.byWork[d.Last.Work] = Waiter{from.In.Name(from.In.Focus(from.Op)), x.WorkName(id)}
		} else if further, found := f.byWork[id]; found && f.byWork[d.Last.Work].Kernel == "" {
			f.byWork[d.Last.Work] = further
		}
	}
	return f
}

func (f *waiterFinder) waitsIn(span interval.Interval) []depgraph.Block {
	waits := f.waits[sort.Search(len(f.waits), func(i int) bool { return f.waits[i].End > span.Start }):]
	return waits[:sort.Search(len(waits), func(i int) bool { return waits[i].Start >= span.End })]
}

// onHost returns the first op that does any work after a wait.
func (f *waiterFinder) onHost(wait depgraph.Block) Waiter {
	const searched = 256
	x := f.x
	first, end := x.Range(x.MainThread, index.Ops)
	first += index.NodeID(sort.Search(int(end-first), func(i int) bool { return x.Nodes[int(first)+i].Start >= wait.End }))
	for id := first; id < min(end, first+searched); id++ {
		switch {
		case x.Is(id, event.CollectiveOp):
			id = x.Nodes[id].Next - 1
		case x.Nodes[id].Kind == event.Op && !x.Is(id, event.Bookkeeping|event.CopyOrFill):
			return Waiter{Op: x.Name(x.Focus(id))}
		}
	}
	return Waiter{}
}
