package event

import (
	"sync"
	"sync/atomic"

	"github.com/kinetrace/kinetrace/internal/base/relay"
)

// An assembler makes the pages of a Trace from those of an importer, which have any
// size. Packing them and touching fresh memory are a large part of loading, and on the importer's
// goroutine they would bound the gain from more cores. So the assembler only takes the
// importer's buffers there, in return for spare ones, and fills each page on the side.
type assembler struct {
	trace    *Trace
	gathered []stretch // for the next page
	kinds    [][]Kinds // of each page's blocks
	turns    chan struct{}
	running  sync.WaitGroup
	panicked relay.Panic

	bytes atomic.Int64 // of the pages, packed or not yet

	deliveries spares[delivery]
	packers    spares[packer]
}

// spares keeps things for reuse. Unlike a sync.Pool, it keeps them through a collection.
type spares[T any] struct {
	mu    sync.Mutex
	items []*T
}

func (s *spares[T]) take() *T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.items) == 0 {
		return new(T)
	}
	item := s.items[len(s.items)-1]
	s.items = s.items[:len(s.items)-1]
	return item
}

func (s *spares[T]) put(item *T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.items = append(s.items, item)
}

// A delivery is an importer's page, for as long as some of it is still to be copied.
type delivery struct {
	Page
	uncopied atomic.Int64 // rows
}

type stretch struct {
	*delivery
	first, end int
}

func newAssembler(t *Trace, cores int) *assembler {
	const mostPagesAtOnce = 16
	a := &assembler{trace: t}
	if cores > 2 { // two are kept busy by the importer
		a.turns = make(chan struct{}, min(cores/2, mostPagesAtOnce))
	}
	return a
}

// add puts a page's events at the end of the trace, and leaves it without them.
func (a *assembler) add(from *Page) {
	t, count := a.trace, len(from.Rows)
	a.bytes.Add(sizeOf(from))
	d := a.deliveries.take()
	rows, cells := d.Rows[:0], d.Cells[:0]
	if rows == nil { // the next page will be much like this one, and growing by steps takes twice the memory
		rows, cells = make([]Row, 0, count+count/4), make([]Cell, 0, cap(from.Cells))
	}
	d.Page, from.Rows, from.Cells = *from, rows, cells
	d.uncopied.Store(int64(count))
	for first := 0; first < count; {
		end := min(count, first+pageRows-t.count%pageRows)
		a.gathered = append(a.gathered, stretch{d, first, end})
		t.count += end - first
		first = end
		if t.count%pageRows == 0 {
			a.startPage()
		}
	}
}

func sizeOf(p *Page) int64 { return int64(rowSize*len(p.Rows) + cellSize*len(p.Cells)) }

func (a *assembler) startPage() {
	stretches, rows := a.gathered, (a.trace.count-1)%pageRows+1
	p, kinds := &packedPage{}, make([]Kinds, (rows+blockRows-1)/blockRows)
	a.gathered, a.trace.pages, a.kinds = nil, append(a.trace.pages, p), append(a.kinds, kinds)
	// With no turn free, the importer's goroutine has nothing better to do.
	select {
	case a.turns <- struct{}{}:
		a.running.Go(func() {
			a.panicked.Catch(func() { a.fill(p, kinds, rows, stretches) })
			<-a.turns
		})
	default:
		a.fill(p, kinds, rows, stretches)
	}
}

func (a *assembler) fill(p *packedPage, kinds []Kinds, rows int, stretches []stretch) {
	k := a.packers.take()
	k.pack(p, kinds, rows, stretches)
	a.packers.put(k)
	a.bytes.Add(int64(p.bytes()))
	for _, s := range stretches {
		if s.uncopied.Add(int64(s.first-s.end)) == 0 {
			a.bytes.Add(-sizeOf(&s.Page))
			a.deliveries.put(s.delivery)
		}
	}
}

// finish returns once the trace has all its pages.
func (a *assembler) finish() {
	if len(a.gathered) > 0 {
		a.startPage()
	}
	a.running.Wait()
	a.panicked.Resume()
	a.trace.pageBytes = a.bytes.Load()
	for _, kinds := range a.kinds {
		a.trace.blocks = append(a.trace.blocks, kinds...)
	}
}
