package event

import (
	"slices"
	"strconv"
	"strings"
)

// This file and its neighbours opnames.go, fetchnames.go and framenames.go hold
// the rules that give names their traits.

func hasPrefix(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func contains(name string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
}

// A searchedName is one in which many parts are sought, each of two letters or more.
// It notes its pairs of letters, which rule most parts out.
type searchedName struct {
	text  string
	pairs [256]bool
}

func searching(text string) (name searchedName) {
	for at := range len(text) - 1 {
		name.pairs[pairAt(text, at)] = true
	}
	name.text = text
	return name
}

func pairAt(text string, at int) byte { return 29*text[at] + text[at+1] }

func (n *searchedName) mayContain(part string) bool { return n.pairs[pairAt(part, len(part)-2)] }

func (n *searchedName) contains(parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return n.mayContain(part) && strings.Contains(n.text, part) })
}

func (n *searchedName) hasPrefix(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return n.mayContain(prefix) && strings.HasPrefix(n.text, prefix) })
}

func callTraits(api string) Traits {
	name := searching(api)
	isAsync := name.contains("Async")
	isGraphLaunch := name.contains("GraphLaunch", "EnqueueCommandBuffer", "CommandBufferEnqueue")
	return when(name.contains("Launch") && name.contains("Kernel") || api == "Enqueue" || name.hasPrefix("Enqueue@"), KernelLaunch) |
		when(isGraphLaunch, GraphLaunch) |
		when(name.contains("Memcpy", "AppendMemoryCopy"), CopyCall) |
		when(name.contains("Memset", "USMFill", "AppendMemoryFill"), FillCall) |
		when(name.contains("StreamBeginCapture"), CaptureBegin) |
		when(name.contains("StreamEndCapture"), CaptureEnd) |
		when(name.contains("EventRecord"), RecordsEvent) |
		when(name.contains("StreamWaitEvent"), StreamWaitCall) |
		when(name.contains("DeviceSynchronize", "CtxSynchronize", "aclrtSynchronizeDevice"), DeviceSyncCall) |
		when(name.contains("Event"), EventCall) |
		when(name.contains("Query"), QueryCall) |
		when(name.contains("Synchronize") || name.hasPrefix("synchronize", "urQueueFinish", "urEventWait", "piQueueFinish", "piEventsWait"), BlockingCall) |
		when(name.hasPrefix("cudaMemcpy", "hipMemcpy", "cuMemcpy", "aclrtMemcpy") && !isAsync, BlockingCall) |
		when(name.hasPrefix(allocatorFunctions...), AllocatorCall) |
		when(name.hasPrefix("cudaFree", "hipFree", "cuMemFree", "hipHostFree") && !isAsync, BlockingFree) |
		when(name.hasPrefix("hip"), HIPCall)
}

var allocatorFunctions = []string{
	"cudaMalloc", "cudaFree", "cudaHostAlloc", "cuMemAlloc", "cuMemFree", "cuMemCreate", "cuMemRelease", "cuMemMap", "cuMemUnmap",
	"hipMalloc", "hipExtMalloc", "hipFree", "hipHostMalloc", "hipHostFree", "hipMemCreate", "hipMemRelease", "hipMemMap", "hipMemUnmap",
	"urUSMDeviceAlloc", "urUSMHostAlloc", "urUSMFree", "zeMemAlloc", "zeMemFree", "aclrtMalloc", "aclrtFree",
}

const stepPrefix = "ProfilerStep#"

// StepNumber returns N if a name is ProfilerStep#N.
func StepNumber(name string) (int, bool) {
	digits, ok := strings.CutPrefix(name, stepPrefix)
	if !ok {
		return 0, false
	}
	number, err := strconv.Atoi(digits)
	return number, err == nil
}

func annotationTraits(name string) Traits {
	return when(hasPrefix(name, stepPrefix), StepRange) |
		when(isFetchRange(name), DataFetch) |
		when(contains(name, "_SingleProcessDataLoaderIter"), InProcessFetch) |
		when(hasPrefix(name, "Optimizer.step#"), OptimizerStep) |
		backendTraits(name) | pythonRuntimeTraits(name)
}

// backendTraits recognises the range that a distributed backend opens around
// each call. It is named BACKEND:COLLECTIVE; oneCCL's own has two colons.
func backendTraits(name string) Traits {
	backend, call, _ := strings.Cut(name, ":")
	if call == "" || call[0] == ' ' {
		return 0
	}
	switch backend {
	case "gloo", "mpi", "ucc":
		return CommRange | HostCollective
	case "nccl", "ncclx", "rccl", "xccl", "hccl", "cncl", "mccl":
		return CommRange | when(hasPrefix(name, "xccl::"), LibraryCall)
	}
	return 0
}

// pythonRuntimeTraits covers what torch.compile and the interpreter record,
// which has moved between ops, annotations and frames over the releases.
func pythonRuntimeTraits(name string) Traits {
	switch {
	case strings.HasSuffix(name, " (dynamo_timed)"), name == "entire_frame_compile":
		return Compiling
	case name == "Python GC", name == "<built-in function collect>":
		return GarbageCollection
	case hasPrefix(name, "Torch-Compiled Region"):
		return CompiledRegion
	case hasPrefix(name, "## Call CompiledFxGraph"):
		return CompiledGraph
	case name == "TorchDynamo Cache Lookup", name == "Pregraph bytecode", name == "AOTDispatcher Runtime Wrapper Prologue":
		return GraphEntry
	}
	return 0
}

// overheadTraits reads CUPTI's kinds of overhead, as Kineto and the monitor
// spell them. The other kinds are the profiler's own cost.
func overheadTraits(name string) Traits {
	name = strings.ToLower(strings.ReplaceAll(name, "_", " "))
	return when(contains(name, "module loading", "function loading", "driver compiler"), ModuleLoading) |
		when(contains(name, "command buffer full"), LaunchQueueFull)
}

const allocationName = "[memory]"

func memoryTraits(name string) Traits {
	return when(name == allocationName, Allocation) | when(name == "[OutOfMemory]", OutOfMemory)
}

func kernelTraits(name string) Traits {
	return when(hasPrefix(name, "triton_"), TritonKernel) | when(hasPrefix(name, "nccl"), NCCLKernel)
}

// WithoutEnumerate leaves only the iterator's method of the range around a DataLoader's fetch.
func WithoutEnumerate(name string) string {
	if method, found := strings.CutPrefix(name, "enumerate(DataLoader)#"); found && strings.Contains(method, "DataLoader") {
		return method
	}
	return name
}
