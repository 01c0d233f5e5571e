package event

// Traits are what an event's name says about it. Each is worked out once for a
// name, so asking costs no string comparison. The rules are in names.go.
type Traits uint64

// The traits of API calls, of any vendor.
const (
	KernelLaunch   Traits = 1 << iota // launches one kernel
	GraphLaunch                       // replays a graph
	CopyCall                          // starts a copy
	FillCall                          // starts a memset
	CaptureBegin                      // begins to capture a graph
	CaptureEnd                        // ends a capture
	RecordsEvent                      // records a CUDA event
	EventCall                         // acts on a CUDA event in any way
	StreamWaitCall                    // tells a stream to wait for a CUDA event
	DeviceSyncCall                    // waits for all the streams of a device
	QueryCall                         // polls without waiting
	BlockingCall                      // returns only when device work is done
	AllocatorCall                     // takes memory from the driver, or returns it
	BlockingFree                      // frees memory, and waits for the device as a side effect
	HIPCall                           // belongs to ROCm

	// The traits of ops.

	ATenOp           // is in the aten namespace
	ReadsBack        // reads a result back from the device, and so waits for it
	EmbeddingLookup  // reads rows of an embedding table
	BackwardWrapper  // is the autograd engine's wrapper around one backward function
	BackwardFunction // is that wrapper, or a bare backward function of an old trace
	CollectiveOp     // issues a collective or waits for one
	CollectiveRecord // is record_param_comms, which carries a collective's args
	MonitoredBarrier // is a barrier made of sends and receives
	OutputFirst      // is a collective whose first argument is its output
	Bookkeeping      // is a view, allocation or query, or a wrapper whose children do any work
	Allocates        // is aten::empty or one of its variants
	BasicView        // is one of the few ops that every view or transpose goes through
	EagerLayer       // is the eager call of a linear or convolution layer
	ManyTensors      // is a foreach or fused op, which updates a list of tensors
	CopyOrFill       // is work, but often just a part of the op that calls it
	Anonymous        // says nothing of what it does, so the op around it owns its work
	TritonKernel     // is named after the Inductor kernel that it launches; true of that kernel too
	LegacyAnnotation // is an annotation, which traces before 2022 file under ops

	// The traits of annotations, and of the ops and frames that mean the same.

	StepRange      // is ProfilerStep#N
	DataFetch      // waits for the next batch, in any framework
	InProcessFetch // is a DataFetch of a DataLoader that has no workers
	OptimizerStep  // is the optimizer's step
	CommRange      // spans one call of any distributed backend, as nccl:all_reduce does
	HostCollective // is a CommRange whose backend does the work on that host thread: gloo, MPI, UCC
	LibraryCall    // is a CommRange that the communication library itself records: oneCCL
	Compiling      // is torch.compile or Triton at work
	CompiledRegion // is a function that torch.compile has rewritten
	CompiledGraph  // is the call of one compiled graph
	GraphEntry     // checks guards, or otherwise prepares that call
	GarbageCollection

	// The traits of kernels.

	NCCLKernel // is NCCL's or RCCL's own, and so serves a process group

	// The traits of Python frames.

	UserFrame   // is the user's own code, rather than PyTorch's or Python's
	ModuleFrame // is the call of an nn.Module
	ThreadWait  // sleeps until another thread wakes it

	// The traits of overhead events.

	ModuleLoading   // the driver loaded or compiled a kernel on its first use
	LaunchQueueFull // a launch had to wait for room in the queue

	// The traits of memory events.

	Allocation  // is an allocation or a free
	OutOfMemory // is an allocation that failed

	traitsEnd

	// Launch is either way to start kernels.
	Launch = KernelLaunch | GraphLaunch
)

// A cached word holds a name's traits, and above them 1 + the kind that they
// were worked out for. Few names occur with more than one kind.
const cachedKindShift = 56

const _ = 1<<cachedKindShift - traitsEnd // fails to compile once the traits reach those bits

// Traits returns what the event's name says about it.
func (e Event) Traits() Traits { return e.page.entries.traitsOf(e.Kind(), e.NameID()) }

// TraitsOfName is Event.Traits for an event's Kind and NameID.
func (t *Trace) TraitsOfName(kind Kind, id int) Traits { return t.entries.traitsOf(kind, id) }

func (in *entries) traitsOf(kind Kind, name int) Traits {
	if traitRules[kind] == nil {
		return 0
	}
	cached, tag := &in.traits[name], uint64(kind)+1
	word := cached.Load()
	if word>>cachedKindShift != tag {
		word = tag<<cachedKindShift | uint64(TraitsOf(kind, in.names.at(uint32(name))))
		cached.Store(word)
	}
	return Traits(word &^ (tag << cachedKindShift))
}

// Is reports whether the event has any of the traits.
func (e Event) Is(traits Traits) bool { return e.Traits()&traits != 0 }

// TraitsOf is Event.Traits for a name that has been taken from its event.
func TraitsOf(kind Kind, name string) Traits {
	if rule := traitRules[kind]; rule != nil {
		return rule(name)
	}
	return 0
}

var traitRules = [Span + 1]func(name string) Traits{
	Runtime: callTraits, Driver: callTraits, Op: opTraits, Annotation: annotationTraits, Python: frameTraits,
	Overhead: overheadTraits, Memory: memoryTraits, Kernel: kernelTraits,
	// A slice without a known category may be any of these, as in a trace made by hand.
	Other: func(name string) Traits { return callTraits(name) | opTraits(name) },
}

// when returns the traits if the condition holds.
func when(condition bool, traits Traits) Traits {
	if condition {
		return traits
	}
	return 0
}
