package event

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
)

// A packer fills packed pages, one at a time. It keeps its memory from each to the next.
type packer struct {
	groups   []shapeGroup         // in the order of the page's shapes
	groupIDs []uint32             // 1 + the position in groups, by a shape's position in the dictionary
	rows     []Row                // until the page is full, with the dictionary's ids of shapes
	rowSlots [2 * pageRows]uint16 // an open-addressed table of 1 + positions in rows
}

// A shapeGroup is a page's events of one shape.
type shapeGroup struct {
	storedShape
	position int      // in the dictionary
	starts   []uint32 // of each event's cells
	bundles  []bundle
}

// A bundle is some events of a group whose cells stay in the nearest cache while they are
// packed a field at a time. Such loops are twice as fast as one over each event's fields.
type bundle struct {
	cells      []Cell
	first, end int // in the group
}

const bundleSize = 128

// pack fills a page with some events, and notes the kinds in each of its blocks.
func (k *packer) pack(p *packedPage, kinds []Kinds, count int, stretches []stretch) {
	p.rests = make([]rest, count)
	at := 0
	for _, s := range stretches {
		k.groupIDs = append(k.groupIDs, make([]uint32, max(0, len(s.entries.shapes)-len(k.groupIDs)))...)
		for rows := s.Rows[s.first:s.end]; len(rows) > 0; {
			row, g := k.findRow(&s.Page, &rows[0])
			run := g.addRun(rows[:min(len(rows), blockRows-at%blockRows)], p.rests[at:], row)
			kinds[at/blockRows] |= 1 << (g.kind & 31)
			rows, at = rows[run:], at+run
		}
		for i := range k.groups {
			k.groups[i].bundle(s.Cells)
		}
	}
	p.Rows, p.entries.shapes = slices.Clone(k.rows), k.packCells()
	for i, r := range p.Rows {
		p.Rows[i].Shape = shapeID(int(k.groupIDs[r.Shape.position()]-1), r.Shape.Kind())
	}
	for _, g := range k.groups {
		k.groupIDs[g.position] = 0
	}
	k.groups, k.rows = k.groups[:0], k.rows[:0]
	clear(k.rowSlots[:])
}

func shareRow(a, b *Row) bool {
	return uint64(a.Start^b.Start|(a.Duration^b.Duration))>>32|uint64(a.Lane^b.Lane|uint32(a.Shape^b.Shape)) == 0
}

// rowSpread is random so that no file can make its rows collide.
var rowSpread = rand.Uint64() | 1

// findRow returns the position of the row that r shares, and r's group. It adds them if they are new.
func (k *packer) findRow(p *Page, r *Row) (uint16, *shapeGroup) {
	const slotBits = pageBits + 1
	start, duration := r.Start&^math.MaxUint32, r.Duration&^math.MaxUint32
	hash := (uint64(start+duration>>12)*rowSpread>>32 + uint64(r.Shape)<<32 + uint64(r.Lane)) * rowSpread
	for at := hash >> (64 - slotBits); ; at++ {
		slot := &k.rowSlots[at%(1<<slotBits)]
		if *slot == 0 {
			k.rows = append(k.rows, Row{Start: start, Duration: duration, Lane: r.Lane, Shape: r.Shape})
			*slot = uint16(len(k.rows))
			k.addGroup(p, r.Shape.position())
		}
		if shareRow(&k.rows[*slot-1], r) {
			return *slot - 1, &k.groups[k.groupIDs[r.Shape.position()]-1]
		}
	}
}

func (k *packer) addGroup(p *Page, position int) {
	if k.groupIDs[position] != 0 {
		return
	}
	k.groups = slices.Grow(k.groups, 1)[:len(k.groups)+1]
	g := &k.groups[len(k.groups)-1]
	*g = shapeGroup{storedShape: p.entries.shapes[position], position: position, starts: g.starts[:0], bundles: g.bundles[:0]}
	k.groupIDs[position] = uint32(len(k.groups))
}

// addRun adds the first event and the next that share its row, and returns how many they are.
func (g *shapeGroup) addRun(events []Row, rests []rest, row uint16) (count int) {
	rank := len(g.starts)
	if cap(g.starts)-rank < len(events) {
		g.starts = list.Grow(g.starts, len(events))
	}
	starts, rests := g.starts[rank:][:len(events)], rests[:len(events)]
	for ; count < len(events) && shareRow(&events[count], &events[0]); count++ {
		// A literal would be put together on the stack, and loading it from there stalls.
		e, r := &events[count], &rests[count]
		r.start, r.duration, r.name, r.row, r.rank = uint32(e.Start), uint32(e.Duration), e.Name, row, uint16(rank+count)
		starts[count] = e.Cells
	}
	g.starts = g.starts[:rank+count]
	return count
}

// bundle notes the cells of the events that were added since its last call.
func (g *shapeGroup) bundle(cells []Cell) {
	first := 0
	if len(g.bundles) > 0 {
		first = g.bundles[len(g.bundles)-1].end
	}
	for ; first < len(g.starts); first += bundleSize {
		g.bundles = append(g.bundles, bundle{cells, first, min(first+bundleSize, len(g.starts))})
	}
}

// packCells returns the page's shapes with their words.
func (k *packer) packCells() []storedShape {
	ends := make([]int, len(k.groups)+1)
	for i := range k.groups {
		ends[i+1] = ends[i] + k.groups[i].findColumns()
	}
	words, shapes := make([]byte, ends[len(k.groups)]), make([]storedShape, len(k.groups))
	for i := range k.groups {
		g := &k.groups[i]
		g.words = words[ends[i]:ends[i+1]]
		for _, b := range g.bundles {
			g.writeWords(b)
		}
		shapes[i] = g.storedShape
	}
	return shapes
}

// findColumns puts the fields' varying bits side by side in words, and returns the bytes that these take.
func (g *shapeGroup) findColumns() (size int) {
	g.columns = make([]column, len(g.fields))
	first := g.bundles[0].cells[g.starts[0]:]
	for _, b := range g.bundles {
		for field := range g.columns {
			g.columns[field].mask |= differingBits(b.cells[field:], g.starts[b.first:b.end], first[field])
		}
	}
	for left := g.columns; len(left) > 0; {
		count, used := 0, 0
		for ; count < len(left); count++ {
			c := &left[count]
			lowest := bits.TrailingZeros64(uint64(c.mask))
			width := bits.Len64(uint64(c.mask) >> lowest)
			if used+width > 64 {
				break
			}
			c.shared, c.rotation, used = first[count]&^c.mask, int8(lowest-used), used+width
		}
		stride := (used + 7) / 8
		for i := range left[:count] {
			left[i].offset, left[i].stride = uint32(size), uint8(stride)
		}
		// Words are read and written whole, whatever their stride.
		left, first, size = left[count:], first[count:], size+len(g.starts)*stride+wordSize
	}
	return size
}

func (g *shapeGroup) writeWords(b bundle) {
	var room [bundleSize]uint64
	starts, words := g.starts[b.first:b.end], room[:b.end-b.first]
	for field, c := range g.columns {
		if c.mask != 0 {
			addBits(words, b.cells[field:], starts, c.mask, -int(c.rotation))
		}
		if field+1 == len(g.columns) || g.columns[field+1].offset != c.offset {
			moveWords(g.words[int(c.offset)+b.first*int(c.stride):], words, uint(c.stride))
		}
	}
}

// The loops below keep their variables in registers only as functions of their own.

//go:noinline
func differingBits(cells []Cell, starts []uint32, from Cell) (differing Cell) {
	for _, at := range starts {
		differing |= cells[at] ^ from
	}
	return differing
}

//go:noinline
func addBits(words []uint64, cells []Cell, starts []uint32, mask Cell, rotation int) {
	for i, at := range starts[:len(words)] {
		words[i] |= bits.RotateLeft64(uint64(cells[at]&mask), rotation)
	}
}

//go:noinline
func moveWords(to []byte, words []uint64, stride uint) {
	at := uint(0)
	for i, word := range words {
		binary.LittleEndian.PutUint64(to[at:at+wordSize], word)
		words[i], at = 0, at+stride
	}
}
