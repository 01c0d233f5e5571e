package event

import (
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/codec/source"
)

// Meta is what a file says beside its events, and how reading it went. It is
// known only at the end of a read, since any key can follow the events.
type Meta struct {
	Path        string
	Compression string // "", "gzip" or "zstd"
	Bytes       int64  // of decompressed text
	Extent
	Members []Member // the top-level keys but traceEvents, in file order
	Damage  []Damage // losses first
	// Blocks are those of a gzip file that a copy can reuse. Only a pass with ReadOptions.Text lists them.
	Blocks []source.Block
}

// A Member is a top-level key and its value.
type Member struct {
	Key   string
	Value Value
}

// Get returns a top-level value; of repeated keys, the last.
func (m *Meta) Get(key string) Value {
	for _, member := range slices.Backward(m.Members) {
		if member.Key == key {
			return member.Value
		}
	}
	return Value{}
}

// Damaged reports whether the file needed repair or lost anything.
func (m *Meta) Damaged() bool {
	return slices.ContainsFunc(m.Damage, func(d Damage) bool { return d.Effect() != Tolerated })
}

// LossesKey is the top-level key in which a copy lists the kinds of damage that
// cost its original events. The copy is sound JSON, but lacks those events too.
const LossesKey = "kinetraceLost"

// InheritedLosses returns the kinds of damage under LossesKey.
func (m *Meta) InheritedLosses() (kinds []string) {
	for kind := range m.Get(LossesKey).Elements() {
		if name := kind.String(); faults[name].effect == Lost {
			kinds = append(kinds, name)
		}
	}
	return kinds
}

// Losses returns the kinds of damage that cost the file, or its original, events.
func (m *Meta) Losses() []string {
	kinds := m.InheritedLosses()
	for _, d := range m.Damage {
		if d.Effect() == Lost && !slices.Contains(kinds, d.Kind) {
			kinds = append(kinds, d.Kind)
		}
	}
	return kinds
}

// TrimName is that of the metadata event in which trim says what its copy lacks.
const TrimName = "kinetrace_trim"

// MergedKey is the first top-level key of a trace that merge wrote. Its value
// lists the traces that went in.
const MergedKey = "kinetraceMerged"

// LacksKey is the top-level key in which a trace from a merged file says, in a
// clause, what the merge did not keep.
const LacksKey = "kinetraceLacks"

// FusedPid is the arg in which TraceLens keeps an event's own pid when it merges ranks.
const FusedPid = "pid_raw"

// IsMerged reports whether the file holds several ranks on one timeline.
func (m *Meta) IsMerged() bool { return m.IsFused || m.Get(MergedKey).Exists() }

// IsSimulated reports whether kinetrace's simulator wrote the trace.
func (m *Meta) IsSimulated() bool { return m.Get("simulated").IntOr(0) != 0 }

// maxRank is far above any cluster, and keeps a table of ranks small.
const maxRank = 1 << 24

// distributed stops at the first match: the groups' rank lists, which follow the
// rank, grow with the job.
func (m *Meta) distributed(key string) Value {
	for name, value := range m.Get("distributedInfo").Unwrap().Members() {
		if name == key {
			return value
		}
	}
	return Value{}
}

// Rank returns the rank that the file states.
func (m *Meta) Rank() (int, bool) {
	rank := m.distributed("rank").IntOr(-1)
	return int(rank), rank >= 0 && rank < maxRank
}

// WorldSize returns the number of ranks in the job, if the file states it.
func (m *Meta) WorldSize() (int, bool) {
	size := m.distributed("world_size").IntOr(0)
	return int(size), size > 0 && size <= maxRank
}

// Backend returns the name of the distributed backend, or "".
func (m *Meta) Backend() string { return m.distributed("backend").String() }

// Host returns the name of the machine, or "".
func (m *Meta) Host() string { return m.Get("host_name").String() }

// BaseTime returns the epoch nanoseconds that event times count from, or 0.
func (m *Meta) BaseTime() int64 {
	if base := m.Get("baseTimeNanoseconds").IntOr(0); base > 0 && base < MaxTime {
		return base
	}
	return 0
}

// A Group is a process group that the rank belongs to.
type Group struct {
	Name, Description string
	Size              int
	Ranks             []int // nil unless the file lists them all
}

// Groups returns the process groups that the file describes.
func (m *Meta) Groups() (groups []Group) {
	for config := range m.distributed("pg_config").Elements() {
		// One pass, since the list of ranks is as long as the job is large.
		members := maps.Collect(config.Members())
		g := Group{Name: members["pg_name"].String(), Description: members["pg_desc"].String(), Ranks: Ranks(members["ranks"])}
		g.Size = int(members["pg_size"].IntOr(int64(len(g.Ranks))))
		groups = append(groups, g)
	}
	return groups
}

// Ranks reads a list of ranks, written as an array or as a string. It returns
// nil for a list that the profiler has shortened with "...".
func Ranks(list Value) (ranks []int) {
	for element := range list.Unwrap().Elements() {
		rank := element.IntOr(-1)
		if rank < 0 || rank >= maxRank {
			return nil
		}
		ranks = append(ranks, int(rank))
	}
	return ranks
}

// A GPU is what a trace says of a device. What it does not say is zero.
type GPU struct {
	Name                       string
	ComputeMajor, ComputeMinor int64
	Multiprocessors            int64
	MemoryBytes                int64
}

func gpuOf(properties Value) GPU {
	p := maps.Collect(properties.Members())
	return GPU{p["name"].String(), p["computeMajor"].IntOr(0), p["computeMinor"].IntOr(0), p["numSms"].IntOr(0), p["totalGlobalMem"].IntOr(0)}
}

// GPU describes the device that events give this number.
func (m *Meta) GPU(device int64) GPU { return gpuOf(m.DeviceProperties(device)) }

// GPUs describes every device that the process could see, used or not.
func (m *Meta) GPUs() (gpus []GPU) {
	for properties := range m.Get("deviceProperties").Elements() {
		gpus = append(gpus, gpuOf(properties))
	}
	return gpus
}

// DeviceProperties returns the entry of deviceProperties for a device. ROCm
// numbers devices otherwise in its events, so if no id fits and all the entries
// have one name, it returns the first.
func (m *Meta) DeviceProperties(device int64) Value {
	var first Value
	alike := true
	for properties := range m.Get("deviceProperties").Elements() {
		if id, ok := properties.Get("id").Int(); ok && id == device {
			return properties
		}
		if !first.Exists() {
			first = properties
		}
		alike = alike && properties.Get("name") == first.Get("name")
	}
	if !alike {
		return Value{}
	}
	return first
}
