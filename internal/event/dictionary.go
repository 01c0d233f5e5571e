package event

import (
	"hash/maphash"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
)

// A Dictionary numbers the names, values, lanes and shapes that events repeat.
// The goroutines that read one file share it, each behind its own caches, so
// their results need no merging. The name "" has the id 0.
type Dictionary struct {
	mu            sync.Mutex
	names, values stringSet
	shapes        []storedShape
	lanes         []Lane
	shapeIDs      map[string]uint32
	laneIDs       map[Lane]uint32
	size          atomic.Int64 // grows with every entry
}

// entries is a snapshot of a dictionary. The dictionary only appends, so a
// snapshot can be read without its lock.
type entries struct {
	names  stringList
	values stringList // compact JSON
	shapes []storedShape
	lanes  []Lane
	traits []atomic.Uint64 // by name, filled on first use; the Builder provides it
}

// EntryOverhead is roughly what an entry of a table costs beside its text.
const EntryOverhead = 64

func newDictionary() *Dictionary {
	d := &Dictionary{shapeIDs: map[string]uint32{}, laneIDs: map[Lane]uint32{}}
	d.Name("")
	return d
}

// Size returns roughly how much memory the dictionary holds.
func (d *Dictionary) Size() int64 { return d.size.Load() }

// Name returns the id of an event's name.
func (d *Dictionary) Name(text string) uint32 {
	return internIn(d, &d.names, text, maphash.String(hashSeed, text))
}

// NameOfBytes is Name for text that the caller will overwrite.
func (d *Dictionary) NameOfBytes(text []byte) uint32 {
	return internIn(d, &d.names, text, maphash.Bytes(hashSeed, text))
}

// Value returns the id of a value, given as compact JSON.
func (d *Dictionary) Value(json string) uint32 {
	return internIn(d, &d.values, json, maphash.String(hashSeed, json))
}

// ValueOfBytes is Value for text that the caller will overwrite.
func (d *Dictionary) ValueOfBytes(json []byte) uint32 {
	return internIn(d, &d.values, json, maphash.Bytes(hashSeed, json))
}

// CellValue returns the value that a cell stands for.
func (d *Dictionary) CellValue(c Cell) Value {
	known := d.snapshot()
	return c.value(&known)
}

func (d *Dictionary) cell(v Value) Cell {
	if v.inline && v.number >= 0 && v.number < 1<<(64-CellShift) {
		return Cell(v.number) << CellShift
	}
	return InternedCell(d.Value(v.JSON()))
}

var hashSeed = maphash.MakeSeed()

func internIn[T string | []byte](d *Dictionary, set *stringSet, text T, hash uint64) uint32 {
	d.mu.Lock()
	defer d.mu.Unlock()
	id, isNew := addString(set, text, uint32(hash))
	if isNew {
		d.size.Add(int64(len(text) + EntryOverhead))
	}
	return id
}

// Lane returns the id of a lane.
func (d *Dictionary) Lane(lane Lane) uint32 {
	size := len(lane.Pid.Text) + len(lane.Tid.Text) + EntryOverhead
	return intern(d, d.laneIDs, &d.lanes, lane, size, func() Lane { return lane })
}

// A ShapeRef is the id of a shape, with what an importer needs to know of it.
type ShapeRef struct {
	ID ShapeID
	// HasQuirks is set if events of this shape must go through a Normaliser.
	HasQuirks bool
}

// Shape returns the shape of events with this phase, this category in any
// spelling, and a cell for each of the fields. It keeps fields.
func (d *Dictionary) Shape(phase Phase, category string, fields []Field) ShapeRef {
	category = Category(category)
	phase, kind := classify(phase, category)
	if phase == Slice && category == AscendEnqueue && slices.Contains(fields, Field{ascendQueueID.String(), InArgs}) {
		kind = Runtime // other tools use the word too
	}
	id := d.internShape(shape{phase: phase, kind: kind, category: category, fields: fields})
	return ShapeRef{id, d.snapshot().shapes[id.position()].hasQuirks}
}

func (d *Dictionary) internShape(s shape) ShapeID {
	key := strconv.AppendQuote([]byte{byte(s.phase), byte(s.kind)}, s.category)
	for _, f := range s.fields {
		key = strconv.AppendQuote(append(key, byte(f.Place)), f.Key)
	}
	size := 4*len(key) + 2*int(keyCount) + EntryOverhead
	position := intern(d, d.shapeIDs, &d.shapes, string(key), size, func() storedShape {
		added := s
		added.findKeys()
		return storedShape{shape: &added}
	})
	return shapeID(int(position), s.kind)
}

func intern[K comparable, E any](d *Dictionary, ids map[K]uint32, list *[]E, key K, size int, entry func() E) uint32 {
	d.mu.Lock()
	defer d.mu.Unlock()
	id, ok := ids[key]
	if !ok {
		id = uint32(len(*list))
		ids[key] = id
		*list = append(*list, entry())
		d.size.Add(int64(size + EntryOverhead))
	}
	return id
}

func (d *Dictionary) snapshot() entries {
	d.mu.Lock()
	defer d.mu.Unlock()
	return entries{names: d.names.stringList, values: d.values.stringList, shapes: d.shapes, lanes: d.lanes}
}
