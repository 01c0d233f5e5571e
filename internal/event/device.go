package event

// Device returns the device that a device-side event ran on.
func (e Event) Device() int64 {
	if device, ok := e.Arg(Device).Int(); ok {
		return device
	}
	// Peer copies and MTIA tasks have no such arg.
	return e.Arg(InDevice).IntOr(e.Lane().Pid.Number)
}

// IsOnDevice reports whether a slice is device work, or is drawn among it.
func (e Event) IsOnDevice() bool {
	if kind := e.Kind(); kind != Other {
		return kind.IsDeviceWork() || kind == GPUAnnotation
	}
	return e.Lane().Pid.Text == "CUDA functions" // the profiler before Kineto
}

// Stream returns the stream that a device-side event really ran on, wherever
// annotate has drawn it since.
func (e Event) Stream() int64 {
	if e.Has(OriginalStream) {
		if stream, ok := e.Arg(OriginalStream).Int(); ok {
			return stream
		}
	}
	return e.Arg(Stream).IntOr(e.Lane().Tid.Number)
}

// RecordedStart returns the start that the profiler recorded, before annotate
// shifted it. Shifting keeps the end, so End needs no such counterpart.
func (e Event) RecordedStart() int64 {
	if e.Has(OriginalStart) {
		if start, ok := e.Arg(OriginalStart).Nanos(); ok && start <= e.End() {
			return start
		}
	}
	return e.Start()
}

// RecordedDuration is the time from RecordedStart to End.
func (e Event) RecordedDuration() int64 { return e.End() - e.RecordedStart() }

// GraphNode returns the packed id (graph << 32 | node) of the CUDA-graph node
// that the event replays, or 0 for eager work. Writers store either that id or
// its two halves.
func (e Event) GraphNode() uint64 {
	node, ok := e.Arg(GraphNodeID).Uint()
	if !ok || node >= 1<<32 {
		return node
	}
	graph, _ := e.Arg(GraphID).Uint()
	return graph<<32 | node
}
