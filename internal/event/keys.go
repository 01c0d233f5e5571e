package event

import "slices"

// Key names a well-known arg. Looking one up costs no string comparison, and
// finds every spelling that recorders have used for it.
type Key uint8

// The well-known args.
const (
	// Of most events.
	ExternalID Key = iota
	Correlation

	// Of ops.
	SequenceNumber
	ForwardThread
	InputDims
	InputType
	InputStrides
	ConcreteInputs
	CallStack    // before 2022; frames joined by ";", innermost first
	KernelFile   // the source of an Inductor kernel
	KernelKwargs // its tuning parameters

	// Of API calls.
	LaunchedKernel // the kernel's name; only ROCm gives it

	// Of device work. Event.Device, Stream, GraphNode and RecordedStart combine these.
	Device
	Stream
	Context
	GraphID
	GraphNodeID
	OriginalStream
	OriginalStart
	Grid
	Block
	Occupancy // in percent
	WarpsPerSM

	// Of copies and fills. Event.Copy and CopyBytes combine these.
	Bytes // of an allocation too
	FromDevice
	InDevice
	ToDevice
	copySize
	copyKind
	copyDirection
	sourceMemory
	targetMemory
	filledMemory

	// Of sync records. Event.Wait combines these.
	SyncKind
	WaitOnStream
	WaitOnRecord

	// Of collectives. Event.Collective combines these.
	CollectiveName
	GroupName
	GroupDescription
	GroupSize
	GroupRanks
	CollectiveSequence
	CollectiveID
	InElements
	OutElements
	ElementType
	SourceRank
	TargetRank
	inSplits // Event.Splits reads these two
	outSplits
	communicator

	// Of Ascend's tasks and calls.
	ascendTaskType
	ascendTaskID
	ascendThread
	ascendQueueID

	// Of graph nodes. Event.Label reads it.
	graphLabel

	// Of allocations.
	TotalAllocated
	TotalReserved
	Address
	MemoryDeviceType
	MemoryDevice

	// Of metadata events.
	LaneName // of a process or a thread
	LaneLabels
	SortIndex
	TrimLacks // what trim left out

	keyCount
)

// keyNames lists each key's spellings, today's first.
var keyNames = [keyCount][]string{
	ExternalID: {"External id", "external id"}, Correlation: {"correlation"},

	SequenceNumber: {"Sequence number", "seq_num"}, ForwardThread: {"Fwd thread id"},
	InputDims: {"Input Dims", "Input dims"}, InputType: {"Input type"}, InputStrides: {"Input Strides"},
	ConcreteInputs: {"Concrete Inputs"}, CallStack: {"Call stack"},
	KernelFile: {"kernel_file"}, KernelKwargs: {"kernel_kwargs"}, LaunchedKernel: {"kernel"},

	Device: {"device"}, Stream: {"stream"}, Context: {"context"}, GraphID: {"graph id"}, GraphNodeID: {"graph node id"},
	OriginalStream: {"original_stream"}, OriginalStart: {"original_ts"},
	Grid: {"grid"}, Block: {"block"}, Occupancy: {"est. achieved occupancy %"}, WarpsPerSM: {"warps per SM"},

	Bytes: {"bytes", "Bytes"}, FromDevice: {"fromDevice"}, InDevice: {"inDevice"}, ToDevice: {"toDevice"},
	copySize: {"size"}, copyKind: {"copy kind"}, copyDirection: {"direction"},
	sourceMemory: {"src kind"}, targetMemory: {"dst kind"}, filledMemory: {"memory kind"},

	SyncKind: {"cuda_sync_kind"}, WaitOnStream: {"wait_on_stream"}, WaitOnRecord: {"wait_on_cuda_event_record_corr_id"},

	CollectiveName: {"Collective name"}, GroupName: {"Process Group Name", "Process Group ID"},
	GroupDescription: {"Process Group Description"}, GroupSize: {"Group size"}, GroupRanks: {"Process Group Ranks"},
	CollectiveSequence: {"Seq"}, CollectiveID: {"Comms Id"},
	InElements: {"In msg nelems"}, OutElements: {"Out msg nelems"}, ElementType: {"dtype"},
	SourceRank: {"Src Rank"}, TargetRank: {"Dst Rank"}, communicator: {"Communicator_id"},
	inSplits: {"In split size"}, outSplits: {"Out split size"},

	ascendTaskType: {"Task Type"}, ascendTaskID: {"Task Id"}, ascendThread: {"Thread Id"}, ascendQueueID: {"correlation_id"},

	graphLabel: {"annotation"},

	TotalAllocated: {"Total Allocated"}, TotalReserved: {"Total Reserved"}, Address: {"Addr"},
	MemoryDeviceType: {"Device Type"}, MemoryDevice: {"Device Id"},

	LaneName: {"name"}, LaneLabels: {"labels"}, SortIndex: {"sort_index"}, TrimLacks: {"lacks"},
}

var keyOfName = func() map[string]Key {
	keys := map[string]Key{}
	for key, spellings := range keyNames {
		for _, name := range spellings {
			keys[name] = Key(key)
		}
	}
	return keys
}()

// IsBookkeeping reports whether an arg of a category's events is one of the numbers that
// the profiler keeps for itself. They are over half the args of a trace with stacks.
func IsBookkeeping(category, name string) bool {
	return slices.Contains(bookkeepingNames, name) && KindOfCategory(category) != Other
}

var bookkeepingNames = []string{"Ev Idx", "Record function id", "Python id", "Python parent id", "Python module id", "cbid", "queued"}

// String returns today's spelling of the key.
func (k Key) String() string { return keyNames[k][0] }

// KeyNamed returns the well-known arg that has this spelling.
func KeyNamed(name string) (Key, bool) {
	key, ok := keyOfName[name]
	return key, ok
}

// Spelling returns how the event writes a key, or today's spelling if it lacks
// the key. An edit that changes the arg needs it.
func (e Event) Spelling(key Key) string {
	if s := e.shape(); s.has(key) {
		return s.fields[s.slots[key]-1].Key
	}
	return key.String()
}

// The names of metadata events.
const (
	ProcessName      = "process_name"
	ProcessLabels    = "process_labels"
	ProcessSortIndex = "process_sort_index"
	ThreadName       = "thread_name"
	ThreadSortIndex  = "thread_sort_index"
)
