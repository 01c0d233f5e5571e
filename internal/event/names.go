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

func callTraits(api string) Traits {
	isAsync := contains(api, "Async")
	isGraphLaunch := contains(api, "GraphLaunch", "EnqueueCommandBuffer", "CommandBufferEnqueue")
	return when(contains(api, "Launch") && contains(api, "Kernel") || api == "Enqueue" || hasPrefix(api, "Enqueue@"), KernelLaunch) |
		when(isGraphLaunch, GraphLaunch) |
		when(contains(api, "Memcpy", "AppendMemoryCopy"), CopyCall) |
		when(contains(api, "Memset", "USMFill", "AppendMemoryFill"), FillCall) |
		when(contains(api, "StreamBeginCapture"), CaptureBegin) |
		when(contains(api, "StreamEndCapture"), CaptureEnd) |
		when(contains(api, "EventRecord"), RecordsEvent) |
		when(contains(api, "StreamWaitEvent"), StreamWaitCall) |
		when(contains(api, "DeviceSynchronize", "CtxSynchronize", "aclrtSynchronizeDevice"), DeviceSyncCall) |
		when(contains(api, "Event"), EventCall) |
		when(contains(api, "Query"), QueryCall) |
		when(contains(api, "Synchronize") || hasPrefix(api, "synchronize", "urQueueFinish", "urEventWait", "piQueueFinish", "piEventsWait"), BlockingCall) |
		when(hasPrefix(api, "cudaMemcpy", "hipMemcpy", "cuMemcpy", "aclrtMemcpy") && !isAsync, BlockingCall) |
		when(hasPrefix(api, allocatorFunctions...), AllocatorCall) |
		when(hasPrefix(api, "cudaFree", "hipFree", "cuMemFree", "hipHostFree") && !isAsync, BlockingFree) |
		when(hasPrefix(api, "hip"), HIPCall)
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
