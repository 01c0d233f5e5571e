package event

import (
	"iter"
	"sync/atomic"
)

// pageRows is the number of events in each page of a Trace but the last.
const (
	pageBits = 12
	pageRows = 1 << pageBits
)

// A Trace holds every event of a file with all its args. It never changes, so
// it can be read from many goroutines.
type Trace struct {
	meta           *Meta
	pages          []*packedPage
	entries        entries
	count          int
	dictionarySize int64
	pageBytes      int64
	blocks         []Kinds // see blockRows
	cores          corePool
}

// Meta returns what the file says beside its events.
func (t *Trace) Meta() *Meta { return t.meta }

// HasTime reports whether a slice's start is a real time: see Extent.HasTime.
func (t *Trace) HasTime(e Event) bool { return e.Start() != 0 || t.believesZero(e) }

//go:noinline
func (t *Trace) believesZero(e Event) bool { return t.meta.HasTime(e) } // apart, so that HasTime can be inlined

// Len returns the number of events.
func (t *Trace) Len() int { return t.count }

// At returns the event at a position in the file's event array.
func (t *Trace) At(index int) Event {
	return t.pages[uint(index)/pageRows].event(int(uint(index) % pageRows))
}

// Events yields each event with its index, in file order, which is not time order.
func (t *Trace) Events() iter.Seq2[int, Event] {
	return func(yield func(int, Event) bool) {
		for n, p := range t.pages {
			for i := range p.rests {
				if !yield(n*pageRows+i, p.event(i)) {
					return
				}
			}
		}
	}
}

// Bytes returns roughly how much memory the trace holds.
func (t *Trace) Bytes() int64 { return t.dictionarySize + t.pageBytes }

// NameCount returns a bound on Event.NameID.
func (t *Trace) NameCount() int { return t.entries.names.count() }

// Name returns the name that Event.NameID gives an id.
func (t *Trace) Name(id int) string { return t.entries.names.at(uint32(id)) }

// LaneCount returns a bound on Event.LaneID.
func (t *Trace) LaneCount() int { return len(t.entries.lanes) }

// Lane returns the lane that Event.LaneID gives an id.
func (t *Trace) Lane(id int) Lane { return t.entries.lanes[id] }

// finish points the pages at the complete dictionary, but for their own shapes.
func (t *Trace) finish(meta *Meta, d *Dictionary) {
	t.meta, t.entries, t.dictionarySize = meta, d.snapshot(), d.Size()
	t.entries.traits = make([]atomic.Uint64, t.entries.names.count())
	for _, p := range t.pages {
		shapes := p.entries.shapes
		p.entries = t.entries
		p.entries.shapes = shapes
	}
}
