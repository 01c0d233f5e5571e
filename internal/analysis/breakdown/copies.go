package breakdown

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Copies are the copies in one direction, to or from one sort of host memory.
type Copies struct {
	Direction string // such as HtoD, or "unknown"
	Memory    string // "pinned", "pageable", or "" if the trace does not say
	Count     int64
	Time      int64
	// Bytes and SizedTime cover the copies whose size is recorded.
	Bytes, SizedTime int64
}

func measureCopies(x *index.Index, work []index.WorkID) (all []Copies) {
	for _, id := range work {
		w := &x.Work[id]
		if w.Class != index.Memcpy {
			continue
		}
		c := Copies{Direction: x.Direction(id), Memory: HostMemoryOf(x, id), Count: 1, Time: w.Length()}
		if size, _ := x.Bytes(id); size > 0 {
			c.Bytes, c.SizedTime = size, c.Time
		}
		all = addCopies(all, c)
	}
	sortCopies(all)
	return all
}

var hostMemory = map[event.HostMemory]string{event.Pageable: "pageable", event.Pinned: "pinned"}

// HostMemoryOf returns the Memory of the Copies that a copy is among.
func HostMemoryOf(x *index.Index, id index.WorkID) string { return hostMemory[x.Copy(id).Host] }

func addCopies(all []Copies, c Copies) []Copies {
	at := slices.IndexFunc(all, func(o Copies) bool { return o.Direction == c.Direction && o.Memory == c.Memory })
	if at < 0 {
		return append(all, c)
	}
	sum := &all[at]
	sum.Count, sum.Time, sum.Bytes, sum.SizedTime = sum.Count+c.Count, sum.Time+c.Time, sum.Bytes+c.Bytes, sum.SizedTime+c.SizedTime
	return all
}

func sortCopies(all []Copies) {
	slices.SortFunc(all, func(a, b Copies) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Direction, b.Direction), cmp.Compare(a.Memory, b.Memory))
	})
}
