package event

import "cmp"

// A SyncType is what a sync record says was waited for.
type SyncType uint8

// The types of sync.
const (
	OtherSync       SyncType = iota // the record does not say, as on an XPU
	EventSync                       // the host waited for a CUDA event
	StreamWaitEvent                 // a stream was told to wait for one
	StreamSync                      // the host waited for a stream
	ContextSync                     // the host waited for a device
)

var syncTypes = map[string]SyncType{
	"Event Sync": EventSync, "Stream Wait Event": StreamWaitEvent, "Stream Sync": StreamSync, "Context Sync": ContextSync,
}

// IsLaunchFlow reports whether events of a phase and category have the Kind LaunchFlow.
func IsLaunchFlow(phase Phase, category string) bool {
	return (phase == FlowStart || phase == FlowFinish) && KindOfCategory(category) == LaunchFlow
}

// IsGraphEdge reports whether the event is an end of an arrow from one node of a
// CUDA graph to a node that depends on it. The CUPTI monitor files those with the
// arrows of launches, under ids above any correlation id.
func (e Event) IsGraphEdge() bool {
	return e.Kind() == LaunchFlow && e.FlowID().IntOr(0) >= FirstGraphEdgeID
}

// FirstGraphEdgeID is the least id of such an arrow.
const FirstGraphEdgeID = 1 << 40

// GraphEdgeBits are all clear in the cell of an id that cannot be such an arrow's.
const GraphEdgeBits = ^Cell(FirstGraphEdgeID<<CellShift-1) | cellInterned

// A Wait is what a sync record says.
type Wait struct {
	Type SyncType
	// Record is the correlation id of the call that recorded the awaited CUDA
	// event, or 0 if the profiler did not see that call.
	Record int64
	// OnStream is the stream on which it was recorded, or NoStream. The CUPTI
	// monitor never states the stream, even where it knows the call.
	OnStream int64
}

// NoStream stands for a stream that is not stated.
const NoStream = -1

// Wait reads a sync record.
func (e Event) Wait() Wait {
	w := Wait{
		Type:   syncTypes[cmp.Or(e.Arg(SyncKind).String(), e.Name())],
		Record: max(e.Arg(WaitOnRecord).IntOr(0), 0), OnStream: e.Arg(WaitOnStream).IntOr(NoStream),
	}
	const unsignedNone = 1<<32 - 1 // -1, as writers before 2025 print it
	if w.OnStream < 0 || w.OnStream == unsignedNone {
		w.OnStream = NoStream
	}
	return w
}
