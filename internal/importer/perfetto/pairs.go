package perfetto

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

// Begins and ends are paired in one of two ways.
//
// PyTorch writes a group's begins, and then its ends in the same order, so the k-th
// end closes the k-th begin. That is exact even where slices overhang each other. A
// group is released once all its ends have come, each on its begin's track.
//
// In any other file, or once a group departs from that, they are paired as Perfetto
// does: each track is sorted by time, and an end closes the latest open begin. A file
// need not be in order of time, so nothing is released before its last packet.

// A half is a begin or an end.
type half struct {
	time     int64
	end      int64 // of a begin's slice; noTime until it is paired
	track    trackID
	name     uint32
	category categoryID
	layout   uint32
	cells    uint32 // where they start in held.cells
	cellSize uint32
	isEnd    bool
}

const halvesPerChunk = 1 << 10

// held is the halves that have not been released, in the file's order.
type held struct {
	chunks       []*[halvesPerChunk]half
	count        int
	cells        []byte       // as varints, since they can be those of the whole file
	released     []event.Cell // scratch
	isInRowOrder bool
	ended        int   // in row order: how many of the first begins have their end
	offset       int64 // of the first half
}

func (h *held) at(i int) *half { return &h.chunks[i/halvesPerChunk][i%halvesPerChunk] }

// add returns a new half to fill in.
func (h *held) add() *half {
	if h.count == len(h.chunks)*halvesPerChunk {
		h.chunks = append(h.chunks, new([halvesPerChunk]half))
	}
	item := h.at(h.count)
	*item = half{}
	h.count++
	return item
}

func (h *held) all() iter.Seq[*half] {
	return func(yield func(*half) bool) {
		for i := 0; i < h.count && yield(h.at(i)); i++ {
		}
	}
}

func (h *held) cellsOf(item *half) []byte { return h.cells[item.cells:][:item.cellSize] }

func (h *held) decodeCells(item *half, cells []event.Cell) []event.Cell {
	for rest := h.cellsOf(item); len(rest) > 0; {
		c, size := binary.Uvarint(rest)
		cells, rest = append(cells, event.Cell(c)), rest[size:]
	}
	return cells
}

func (r *reader) hold(e *trackEvent) {
	h, a := &r.held, &r.args
	isEnd := e.phase == event.End
	if h.isInRowOrder {
		if isEnd && h.isNextRow(e.track) && len(a.cells) == 0 {
			r.endNextRow(e.time)
			return
		}
		if isEnd || h.ended > 0 || r.sequence.names.isEmpty() { // PyTorch interns all names
			h.leaveRowOrder()
		}
	}
	if h.count == 0 {
		h.offset = r.offset
	}
	if h.count >= maxHeldEvents || len(h.cells) > maxHeldSize {
		r.exceed("more than %d begin and end events, or %d GiB of their args, await pairing", maxHeldEvents, maxHeldSize>>30)
	}
	item := h.add()
	item.time, item.end, item.isEnd = e.time, noTime, isEnd
	item.track, item.name, item.category = e.track, e.name, e.category
	cells := list.Grow(h.cells, len(a.cells)*binary.MaxVarintLen64)
	for _, c := range a.cells {
		cells = binary.AppendUvarint(cells, uint64(c))
	}
	item.layout, item.cells, item.cellSize = a.layout.id, uint32(len(h.cells)), uint32(len(cells)-len(h.cells))
	h.cells = cells
}

func (h *held) isNextRow(on trackID) bool {
	return h.isInRowOrder && h.ended < h.count && h.at(h.ended).track == on
}

func (r *reader) endNextRow(time int64) {
	h := &r.held
	h.at(h.ended).end = time
	h.ended++
	if h.ended == h.count {
		r.release()
	}
}

// leaveRowOrder takes back the ends that have been paired in the group.
func (h *held) leaveRowOrder() {
	for i := range h.ended {
		begin, end := h.at(i), h.add()
		end.time, end.track, end.isEnd = begin.end, begin.track, true
		begin.end = noTime
	}
	h.isInRowOrder, h.ended = false, 0
}

// releaseRest is called after the last packet.
func (r *reader) releaseRest() {
	h, damage := &r.held, &r.builder.Damage
	switch {
	case !h.isInRowOrder:
		r.pairByTime()
	case h.count > 0 && !damage.Has(event.CutFile) && !damage.Has(event.BrokenPacket):
		damage.Add(event.CutFile, r.offset, 0) // PyTorch ends every slice, so the cut fell between packets
	}
	r.release()
}

func (r *reader) pairByTime() {
	h := &r.held
	order := make([][]int32, len(r.tracks.all))
	for i := range h.count {
		if item := h.at(i); item.time != noTime {
			order[item.track] = list.Append(order[item.track], int32(i))
		}
	}
	for _, halves := range order {
		slices.SortFunc(halves, func(a, b int32) int {
			return cmp.Or(cmp.Compare(h.at(int(a)).time, h.at(int(b)).time), cmp.Compare(a, b))
		})
		var open []*half
		for _, i := range halves {
			switch item := h.at(int(i)); {
			case !item.isEnd:
				open = append(open, item)
			case len(open) == 0:
				r.builder.Damage.Add(event.Unpaired, h.offset, 0)
			default:
				r.join(open[len(open)-1], item)
				open = open[:len(open)-1]
			}
		}
	}
}

// join gives a begin the time and args of its end.
func (r *reader) join(begin, end *half) {
	begin.end = end.time
	if end.cellSize == 0 || r.err != nil {
		return
	}
	h, l := &r.held, r.layoutWithAll(r.layouts.all[begin.layout], r.layouts.all[end.layout].fields())
	start := len(h.cells)
	h.cells = append(append(h.cells, h.cellsOf(begin)...), h.cellsOf(end)...)
	begin.layout, begin.cells, begin.cellSize = l.id, uint32(start), uint32(len(h.cells)-start)
}

// release adds the held slices. A begin without an end stays a begin, as in JSON.
func (r *reader) release() {
	h := &r.held
	for item := range h.all() {
		if item.time == noTime {
			r.builder.Damage.Add(event.Untimed, h.offset, 0)
		}
		if item.time == noTime || item.isEnd {
			continue
		}
		phase, row := event.Slice, event.Row{Start: item.time, Duration: item.end - item.time, Name: item.name, Lane: r.laneOf(item.track)}
		if item.end == noTime {
			phase, row.Duration = event.Begin, 0
			r.builder.Damage.Add(event.Unpaired, h.offset, 0)
		}
		h.released = h.decodeCells(item, h.released[:0])
		r.addRow(&row, r.shapeOf(r.layouts.all[item.layout], phase, item.category), h.released)
	}
	h.count, h.ended, h.cells = 0, 0, h.cells[:0]
}
