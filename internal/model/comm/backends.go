package comm

import (
	"iter"
	"slices"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Every backend puts an annotation around each of its calls. If the call has
// device work, that work is the communication. If not, the call itself is the
// communication for a backend that works on the host, as gloo and MPI do, and
// for oneCCL, which records its own time there. For a backend such as NCCL the
// call is only a launch, and its work is missing from the trace.

// backendCalls are the calls that have no device work.
type backendCalls struct {
	onHost     []index.NodeID
	unrecorded int
}

// OnHost yields the annotations that are communication on a host thread.
func OnHost(x *index.Index) iter.Seq[index.NodeID] {
	return slices.Values(index.Derived(x, findBackendCalls).onHost)
}

func findBackendCalls(x *index.Index) (calls backendCalls) {
	hasWork := map[index.NodeID]bool{}
	for _, w := range x.Work {
		if w.Class == index.Communication {
			hasWork[backendCallAround(x, w.Launch)] = true
		}
	}
	for thread := range x.Threads {
		for id, end := x.Range(index.ThreadID(thread), index.Annotations); id < end; id++ {
			if !x.Is(id, event.CommRange) {
				continue
			}
			switch {
			case hasWork[id]:
			case x.Is(id, event.HostCollective) || holdsLibraryCall(x, id):
				calls.onHost = append(calls.onHost, id)
			default:
				calls.unrecorded++
			}
			// What is inside is the same call, but a host's sends and receives only overlap.
			if !x.Is(id, event.HostCollective) {
				id = x.Nodes[id].Next - 1
			}
		}
	}
	return calls
}

// backendCallAround returns the outermost annotation of a backend around a launch, or NoNode.
func backendCallAround(x *index.Index, launch index.NodeID) index.NodeID {
	return x.Farthest(x.Around(launch, index.Annotations), "backend call", func(id index.NodeID) bool { return x.Is(id, event.CommRange) })
}

func holdsLibraryCall(x *index.Index, id index.NodeID) bool {
	for inner := id; inner < x.Nodes[id].Next; inner++ {
		if x.Is(inner, event.LibraryCall) {
			return true
		}
	}
	return false
}
