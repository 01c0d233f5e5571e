package depgraph

import (
	"cmp"
	"iter"
	"slices"

	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Cause is what a piece of a step's time goes to.
type Cause int8

// NoCause is the zero value.
const NoCause Cause = 0

// A host thread is in some slices of its own.
const (
	InDataLoader = Cause(index.InDataLoader)
	InSync       = Cause(index.InSync)
	InOp         = Cause(index.InOp)
	InPython     = Cause(index.InPython)
	InAnnotation = Cause(index.InAnnotation)
	Untraced     = Cause(index.Untraced)
)

// The other causes.
const (
	// OnThread stands for all those above in a coarse Split.
	OnThread Cause = Untraced + 1 + iota

	// A host thread is held.

	InCollective // waiting for a collective on another thread, as gloo's are
	InModuleLoad // the driver loads or compiles a kernel for its first use
	InProfiler   // the profiler holds an API call, to get or flush a buffer

	// A device is running work.

	Compute
	Communication
	Memcpy

	// Work has been launched, and has not begun.

	LaunchLatency // it is on its way to the device
	KernelGap     // it is next on its stream
	StreamWait    // it waits for work on another stream
	HostCallback  // its stream waits for a CUDA graph's host node
	Stall         // it is queued, and waits long for something unrecorded
	NoLaunch      // its launch is not in the trace, and no work explains its start

	// LostWork is idle time in which the device may have run work that the trace lacks.
	LostWork
	// RankWait is the part of a collective or a message that is spent waiting for the last
	// rank to arrive. One trace cannot show it, so no Segment has this cause.
	RankWait

	causeCount
)

var causeNames = [causeCount]string{
	InDataLoader: "dataloader", InSync: "sync", InOp: "op", InPython: "python", InAnnotation: "annotation", Untraced: "untraced",
	OnThread: "host", InCollective: "collective", InModuleLoad: "module_load", InProfiler: "profiler",
	Compute: "compute", Communication: "communication", Memcpy: "memcpy",
	LaunchLatency: "launch_latency", KernelGap: "kernel_gap", StreamWait: "stream_wait", HostCallback: "host_callback",
	Stall: "stall", NoLaunch: "no_launch", LostWork: "lost_work", RankWait: "rank_wait",
}

// String returns what tables show.
func (c Cause) String() string { return causeNames[c] }

// CauseNamed undoes String. It returns NoCause for any other text.
func CauseNamed(name string) Cause { return Cause(max(0, slices.Index(causeNames[:], name))) }

// Compare orders causes by name.
func (c Cause) Compare(other Cause) int { return cmp.Compare(c.String(), other.String()) }

// CauseTimes has a time for each cause.
type CauseTimes [causeCount]int64

// All yields the causes that have any time.
func (c *CauseTimes) All() iter.Seq2[Cause, int64] {
	return func(yield func(Cause, int64) bool) {
		for cause, time := range c {
			if time != 0 && !yield(Cause(cause), time) {
				return
			}
		}
	}
}

// Sides adds the times up by side.
func (c *CauseTimes) Sides() (times [SideCount]int64) {
	for cause, time := range c.All() {
		times[cause.Side()] += time
	}
	return times
}

// Ranked returns the causes that have any time, the longest first.
func (c *CauseTimes) Ranked() (causes []Cause) {
	for cause := range c.All() {
		causes = append(causes, cause)
	}
	slices.SortFunc(causes, func(a, b Cause) int { return cmp.Or(cmp.Compare(c[b], c[a]), a.Compare(b)) })
	return causes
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
