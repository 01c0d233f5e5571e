package depgraph

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Cause is what a piece of a step's time goes to. Its text is what tables show.
type Cause string

// A device is running work.
const (
	Compute       Cause = "compute"
	Communication Cause = "communication"
	Memcpy        Cause = "memcpy"
)

// Work has been launched, and has not begun.
const (
	LaunchLatency Cause = "launch_latency" // it is on its way to the device
	KernelGap     Cause = "kernel_gap"     // it is next on its stream
	StreamWait    Cause = "stream_wait"    // it waits for work on another stream
	HostCallback  Cause = "host_callback"  // its stream waits for a CUDA graph's host node
	Stall         Cause = "stall"          // it is queued, and waits long for something unrecorded
	NoLaunch      Cause = "no_launch"      // its launch is not in the trace, and no work explains its start
)

// A host thread is busy or waiting.
const (
	InDataLoader       = Cause(index.InDataLoader)
	InSync             = Cause(index.InSync)
	InOp               = Cause(index.InOp)
	InPython           = Cause(index.InPython)
	InAnnotation       = Cause(index.InAnnotation)
	Untraced           = Cause(index.Untraced)
	InCollective Cause = "collective"  // waiting for a collective on another thread, as gloo's are
	InModuleLoad Cause = "module_load" // the driver loads or compiles a kernel for its first use
	InProfiler   Cause = "profiler"    // the profiler holds an API call, to get or flush a buffer
)

// OnThread stands, in a coarse Split, for the causes that the thread's own slices show.
const OnThread Cause = "host"

// LostWork is idle time in which the device may have run work that the trace lacks.
const LostWork Cause = "lost_work"

// RankWait is the part of a collective or a message that is spent waiting for the last
// rank to arrive. One trace cannot show it, so no Segment has this cause.
const RankWait Cause = "rank_wait"

// CauseTimes adds up time by cause, and allocates nothing until it is asked for a Map.
type CauseTimes struct {
	count  int
	causes [causeCount]Cause
	times  [causeCount]int64
}

// causeCount is at least how many causes there are.
const causeCount = 24

// Add adds time to a cause.
func (c *CauseTimes) Add(cause Cause, time int64) {
	at := slices.Index(c.causes[:c.count], cause)
	if at < 0 {
		at, c.causes[c.count] = c.count, cause
		c.count++
	}
	c.times[at] += time
}

// Map returns the times.
func (c *CauseTimes) Map() map[Cause]int64 {
	times := make(map[Cause]int64, c.count)
	for i, cause := range c.causes[:c.count] {
		times[cause] = c.times[i]
	}
	return times
}

// A Side is a group of causes.
type Side int

// The sides.
const (
	OnDevice Side = iota
	InCollectives
	OnHost
	InGaps // launches, and the gaps between work
	SideCount
)

// Side returns the group that a cause belongs to.
func (c Cause) Side() Side {
	switch c {
	case Compute, Memcpy:
		return OnDevice
	case Communication, InCollective, RankWait:
		return InCollectives
	case LaunchLatency, KernelGap, StreamWait, Stall, NoLaunch, LostWork:
		return InGaps
	}
	return OnHost
}

// CauseOf returns the cause of the time in which work of a class runs.
func CauseOf(class index.Class) Cause {
	switch class {
	case index.Communication:
		return Communication
	case index.Memcpy:
		return Memcpy
	default:
		return Compute
	}
}

// A Segment is a piece of a step's time that has one cause. It is never empty.
type Segment struct {
	// Stretch has the time, and for host time the thread and the slices that it
	// was in. Otherwise its thread is NoThread and its nodes are NoNode.
	index.Stretch
	Cause Cause
	Work  index.WorkID // the work that runs or is delayed; NoWork for host time and LostWork
	Node  index.NodeID // what names host time, or the launch that is under way; or NoNode
	// Inferred is set, on a critical path, if timing suggests that the next segment
	// waited for this one, but no record states it.
	Inferred bool
}

// bareSegment returns a segment that is on no thread.
func bareSegment(span interval.Interval, cause Cause, work index.WorkID) Segment {
	stretch := index.Stretch{Interval: span, Thread: index.NoThread, Op: index.NoNode, Annotation: index.NoNode, Frame: index.NoNode}
	return Segment{Stretch: stretch, Cause: cause, Work: work, Node: index.NoNode}
}

// yieldAny yields a segment unless it is empty, and reports whether more are wanted.
func yieldAny(yield func(Segment) bool, s Segment) bool { return s.Length() == 0 || yield(s) }

// IsWork reports whether the device is running the segment's work.
func (s *Segment) IsWork() bool {
	return s.Cause == Compute || s.Cause == Communication || s.Cause == Memcpy
}

// Name returns the name of a segment's node or running work, or "".
func (s *Segment) Name(x *index.Index) string {
	_, name := s.NameWithID(x)
	return name
}

// NameWithID is Name with the name's id in the trace, or list.NoID.
func (s *Segment) NameWithID(x *index.Index) (id int, name string) {
	var e event.Event
	switch {
	case s.Node != index.NoNode:
		e = x.Event(s.Node)
	case s.IsWork():
		e = x.WorkEvent(s.Work)
	default:
		return list.NoID, ""
	}
	return e.NameID(), e.Name()
}
