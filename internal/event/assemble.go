package event

import (
	"sync"
	"sync/atomic"

	"github.com/kinetrace/kinetrace/internal/base/relay"
)

// An assembler makes the pages of a Trace from those of an importer, which have any
// size. Touching fresh memory is a large part of loading, and on the importer's
// goroutine it would bound the gain from more cores. So the assembler only takes the
// importer's buffers there, in return for spare ones, and fills each page on the side.
type assembler struct {
	trace    *Trace
	gathered []stretch // for the next page
	kinds    [][]Kinds // of each page's blocks
	turns    chan struct{}
	running  sync.WaitGroup
	panicked relay.Panic

	mu    sync.Mutex
	spare []*delivery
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
	if cores > 1 {
		a.turns = make(chan struct{}, min(cores/2, mostPagesAtOnce))
	}
	return a
}

// add puts a page's events at the end of the trace, and leaves it without them.
func (a *assembler) add(from *Page) {
	const rowSize = 32
	t, count := a.trace, len(from.Rows)
	t.pageBytes += int64(count*rowSize + len(from.Cells))
	d := a.take()
	rows, cells := d.Rows[:0], d.Cells[:0]
	if rows == nil { // the next page will be much like this one, and growing by steps takes twice the memory
		rows, cells = make([]Row, 0, count+count/4), make([]byte, 0, cap(from.Cells))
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

func (a *assembler) take() *delivery {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.spare) == 0 {
		return &delivery{}
	}
	d := a.spare[len(a.spare)-1]
	a.spare = a.spare[:len(a.spare)-1]
	return d
}

func (a *assembler) startPage() {
	stretches, rows := a.gathered, (a.trace.count-1)%pageRows+1
	p, kinds := &Page{}, make([]Kinds, (rows+blockRows-1)/blockRows)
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

func (a *assembler) fill(p *Page, kinds []Kinds, rows int, stretches []stretch) {
	cells := CellPadding
	for _, s := range stretches {
		cells += len(s.cellsOf(s.first, s.end))
	}
	p.Rows, p.Cells = make([]Row, 0, rows), make([]byte, 0, cells)
	for _, s := range stretches {
		for i, r := range s.Rows[s.first:s.end] {
			kinds[uint(len(p.Rows)+i)/blockRows] |= 1 << (s.entries.shapes[r.Shape].kind & 31)
		}
		p.addEvents(&s.Page, s.first, s.end)
		if s.uncopied.Add(int64(s.first-s.end)) == 0 {
			a.mu.Lock()
			a.spare = append(a.spare, s.delivery)
			a.mu.Unlock()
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
	for _, kinds := range a.kinds {
		a.trace.blocks = append(a.trace.blocks, kinds...)
	}
}
