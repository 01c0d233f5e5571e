package index

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
)

// WorkID is a position in Index.Work.
type WorkID int32

// NoWork is the WorkID for absence.
const NoWork WorkID = -1

// Work is a kernel, copy or memset, with the time and stream that the profiler
// recorded, whatever annotate has done since.
type Work struct {
	interval.Interval
	// Call is the time of Launch, or without one the instant Start. It is kept here
	// because most passes over the work want it, and launches lie far apart in memory.
	Call           interval.Interval
	Device, Stream int64
	Launch         NodeID   // the API call that launched it, or NoNode
	Op             NodeID   // the innermost op around that call; NoNode if none, or if Replayed: see Origin
	Thread         ThreadID // of Op, or else of Launch, or NoThread
	Step           StepID   // the step that launched it, or NoStep
	event, name    int32
	Kind           event.Kind
	Class          Class
	// OnTimeline is false for work without a timestamp and for a stream's waits.
	// Those count as calls, but keep no device busy.
	OnTimeline bool
	Replayed   bool // by a CUDA graph, whose launch is Launch
	Blocks     bool // Launch is a call that waits for the device
	Misfiled   bool // the profiler gave Launch another thread than Op
}

// A Device is a GPU or other accelerator.
type Device struct {
	ID   int64
	Span interval.Interval // from the first start of its work to the last end
	Work []WorkID          // what is OnTimeline, by start
}

// WorkEvent returns the event that a piece of work stands for.
func (x *Index) WorkEvent(id WorkID) event.Event { return x.Trace.At(int(x.Work[id].event)) }

// WorkName returns that event's name.
func (x *Index) WorkName(id WorkID) string { return x.Trace.Name(x.WorkNameID(id)) }

// WorkNameID returns that event's NameID.
func (x *Index) WorkNameID(id WorkID) int { return int(x.Work[id].name) }

// WorkIs reports whether that event has any of the traits.
func (x *Index) WorkIs(id WorkID, traits event.Traits) bool {
	return x.Trace.TraitsOfName(x.Work[id].Kind, x.WorkNameID(id))&traits != 0
}

// LaunchThread returns the thread under which the profiler filed a launch.
func (x *Index) LaunchThread(w *Work) ThreadID {
	if w.Misfiled {
		return x.Nodes[w.Launch].Thread
	}
	return w.Thread
}

// WorkEventIndex returns the position of that event in the trace.
func (x *Index) WorkEventIndex(id WorkID) int { return int(x.Work[id].event) }

func (x *Index) nodeOfCall(call int32) NodeID {
	if call == noCall {
		return NoNode
	}
	return x.calls[call].node
}

// Owner returns the innermost op at or above a node, or NoNode. It passes over
// the anonymous "execute" of cuDNN's front end.
func (x *Index) Owner(id NodeID) NodeID {
	return x.Nearest(id, "owner", func(id NodeID) bool { return x.Nodes[id].Kind == event.Op && !x.has(id, anonymous) })
}

func (x *Index) buildWork(classes *classifier) {
	x.Work = make([]Work, len(x.Links.Work))
	ops := opFinder{x, sync.OnceValue(x.opsByExternalID)}
	var untimed atomic.Int64
	x.Trace.EachRun(len(x.Work), func(first, end int) {
		for i, link := range x.Links.Work[first:end] {
			e := x.Trace.At(int(link.Event))
			w := &x.Work[first+i]
			w.Start, w.End, w.Device, w.Stream = e.RecordedStart(), e.End(), e.Device(), e.Stream()
			w.Launch, w.Op, w.Step = x.nodeOfCall(link.call), NoNode, NoStep
			w.event, w.name, w.Kind = link.Event, int32(e.NameID()), e.Kind()
			w.Replayed = link.call != noCall && x.calls[link.call].traits&event.GraphLaunch != 0 || e.GraphNode() != 0
			w.Call, w.Thread = interval.Interval{Start: w.Start, End: w.Start}, NoThread
			if w.Launch != NoNode {
				w.Call, w.Thread = x.Nodes[w.Launch].Interval, x.Nodes[w.Launch].Thread
				w.Blocks = x.IsBlockingCall(w.Launch)
				if !w.Replayed {
					w.Op = ops.of(w.Launch)
				}
			}
			if w.Op != NoNode && x.Nodes[w.Op].Thread != w.Thread {
				w.Thread, w.Misfiled = x.Nodes[w.Op].Thread, true
			}
			w.Class = classes.of(e, Origin{x, w.Launch, w.Op}, nil)
			w.OnTimeline = w.Class != StreamSync
			if !x.Trace.HasTime(e) {
				w.OnTimeline = false
				untimed.Add(1)
			}
		}
	})
	list.SortRuns(x.Work, func(a, b *Work) int { return cmp.Compare(a.Start, b.Start) })
	x.buildDevices()
	if untimed.Load() > 0 {
		x.warn("zero_timestamps", fmt.Sprintf("the profiler gave %s a start of 0; such events are counted as calls, but left off the timeline",
			table.Plural(untimed.Load(), "GPU event")))
	}
}

func (x *Index) buildDevices() {
	devices := map[int64]*Device{}
	var d *Device
	for id := range x.Work {
		w := &x.Work[id]
		if !w.OnTimeline {
			continue
		}
		if d == nil || d.ID != w.Device {
			d = devices[w.Device]
		}
		if d == nil {
			d = &Device{ID: w.Device, Span: w.Interval}
			devices[w.Device] = d
		}
		list.Push(&d.Work, WorkID(id))
		d.Span.End = max(d.Span.End, w.End)
	}
	for _, id := range slices.Sorted(maps.Keys(devices)) {
		x.Devices = append(x.Devices, *devices[id])
	}
}

// An opFinder finds the op that made a launch. That is the innermost op around
// it, but some profiler builds file launches under another thread id than their
// op, and then "External id" names it. That arg has meant different things over
// the years, so it is believed only if the op was running at the time.
type opFinder struct {
	x   *Index
	ops func() map[externalID]NodeID
}

// An externalID is unique only within a process.
type externalID struct {
	pid event.ID
	id  int64
}

func (x *Index) opsByExternalID() map[externalID]NodeID {
	ops := map[externalID]NodeID{}
	for id := range x.NodesIn(Ops) {
		if x.Nodes[id].Kind == event.Op {
			op := x.Event(id)
			ops[externalID{op.Lane().Pid, op.Arg(event.ExternalID).IntOr(0)}] = id
		}
	}
	return ops
}

func (f *opFinder) of(launch NodeID) NodeID {
	x := f.x
	if op := x.Owner(launch); op != NoNode {
		return op
	}
	e := x.Event(launch)
	id := e.Arg(event.ExternalID).IntOr(0)
	if id == 0 || id == e.Arg(event.Correlation).IntOr(0) {
		return NoNode
	}
	if op, ok := f.ops()[externalID{e.Lane().Pid, id}]; ok && x.Nodes[op].Contains(e.Start()) {
		return x.Owner(op)
	}
	return NoNode
}
