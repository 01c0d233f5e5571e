package event

import "iter"

// Kinds is a set of kinds.
type Kinds uint32

// The sets that IsAPICall and IsDeviceWork test for, and the set of all.
const (
	APICalls   Kinds = 1<<Runtime | 1<<Driver
	DeviceWork Kinds = 1<<(Collective+1) - 1<<Kernel
	AllKinds   Kinds = 1<<(Span+1) - 1
)

// KindsOf returns the set of some kinds.
func KindsOf(kinds ...Kind) (set Kinds) {
	for _, kind := range kinds {
		set |= 1 << kind
	}
	return set
}

// Has reports whether a kind is in the set.
func (k Kinds) Has(kind Kind) bool { return k>>(kind&31)&1 != 0 }

// blockRows is the number of events for which a Trace notes the kinds. Recorders
// write like events together, so a search for some kinds can skip most blocks.
const blockRows = 64

const blocksInPage = pageRows / blockRows

// EventsOf is Events for those of some kinds.
func (t *Trace) EventsOf(kinds Kinds) iter.Seq2[int, Event] {
	return Part{t, kinds, 0, len(t.blocks)}.Events()
}

// Has reports whether the trace has an event of any of some kinds.
func (t *Trace) Has(kinds Kinds) bool {
	for range t.EventsOf(kinds) {
		return true
	}
	return false
}

// KindsWith returns the kinds of which some event may have an arg. Few traces
// have most args, and this spares looking at every event for them.
func (t *Trace) KindsWith(key Key) (kinds Kinds) {
	for _, s := range t.entries.shapes {
		if s.has(key) {
			kinds |= KindsOf(s.kind)
		}
	}
	return kinds
}

// A Part is the events of some kinds in one stretch of a trace.
type Part struct {
	trace      *Trace
	kinds      Kinds
	first, end int // blocks
}

// Parts divides the events of some kinds among the trace's cores, in file order.
// There is at least one part. If the caller keeps a table of some rows for each,
// there are few enough that these tables have fewer rows than the trace has events.
func (t *Trace) Parts(kinds Kinds, tableRows int) []Part {
	const leastBlocks = 64 // fewer are not worth a core
	wanted := 0
	for _, block := range t.blocks {
		if block&kinds != 0 {
			wanted++
		}
	}
	most := 4*t.cores.count - 3 // with several to a core, all cores end at about the same time
	count := max(1, min(most, wanted/max(leastBlocks, tableRows/blockRows)))
	parts, passed := []Part{{t, kinds, 0, len(t.blocks)}}, 0
	for at := 0; len(parts) < count; at++ {
		if passed == wanted*len(parts)/count {
			parts[len(parts)-1].end = at
			parts = append(parts, Part{t, kinds, at, len(t.blocks)})
		}
		if t.blocks[at]&kinds != 0 {
			passed++
		}
	}
	return parts
}

// Events yields each of the part's events with its index in the trace, in file order.
func (p Part) Events() iter.Seq2[int, Event] {
	return func(yield func(int, Event) bool) {
		for block := p.first; block < p.end; block++ {
			if p.trace.blocks[block]&p.kinds == 0 {
				continue
			}
			page, first := p.trace.pages[block/blocksInPage], block%blocksInPage*blockRows
			for i, end := first, min(first+blockRows, len(page.rests)); i < end; i++ {
				if e := page.event(i); p.kinds.Has(e.Kind()) && !yield(block*blockRows+i-first, e) {
					return
				}
			}
		}
	}
}
