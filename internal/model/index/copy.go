package index

import (
	"cmp"

	"github.com/kinetrace/kinetrace/internal/event"
)

// IsKernel tells kernels from copies, memsets and a stream's waits. It goes by
// the trace's category; MTIA has only one, so there the class decides.
func (x *Index) IsKernel(id WorkID) bool { return isKernel(x.Work[id].Kind, x.Work[id].Class) }

// IsKernelEvent is IsKernel for an event that is in no index.
func IsKernelEvent(e event.Event) bool {
	class := OtherCompute
	if e.Kind() == event.DeviceTask {
		class = classOfKernel(e.Name())
	}
	return isKernel(e.Kind(), class)
}

func isKernel(kind event.Kind, class Class) bool {
	if kind == event.DeviceTask {
		return class != Memcpy && class != Memset && class != StreamSync
	}
	return kind == event.Kernel || kind == event.Collective
}

// Bytes returns how much a copy or memset wrote, if the trace says.
func (x *Index) Bytes(id WorkID) (size int64, known bool) {
	const largest = 1 << 44 // beyond any memory, so that sums cannot overflow
	size, known = x.WorkEvent(id).CopyBytes()
	if launch := x.Work[id].Launch; size == 0 && launch != NoNode {
		if ofCall, ok := x.Event(launch).CopyBytes(); ok {
			size, known = ofCall, true
		}
	}
	if size < 0 || size > largest {
		return 0, false
	}
	return size, known
}

// Copy describes a copy. Where it does not state its direction, its launch may.
func (x *Index) Copy(id WorkID) event.Copy {
	c := x.WorkEvent(id).Copy()
	if launch := x.Work[id].Launch; c.Direction == "" && launch != NoNode {
		c.Direction = x.Event(launch).Copy().Direction
	}
	return c
}

// Direction returns a copy's direction in CUDA's spelling, such as "HtoD", or "unknown".
func (x *Index) Direction(id WorkID) string { return cmp.Or(string(x.Copy(id).Direction), "unknown") }
