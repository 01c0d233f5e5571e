package list

import (
	"hash/maphash"
	"slices"
)

// A Tally keeps a row for each key, in order of first appearance. The zero
// value is empty.
type Tally[K comparable, Row any] struct {
	Keys []K
	Rows []Row

	// The keys of an id form a chain: firstOfID is by id, and nextOfID by position. Both hold a position plus one.
	firstOfID, nextOfID []int32
	// slots is an open-addressed table of the other keys, at most half full. A map would
	// hold each key a second time, hash it again to grow, and be scanned by the collector.
	slots  []slot
	hashed int
}

type slot struct {
	hash  uint32
	place int32 // a position plus one, or 0 if the slot is free
}

// NoID is the id of a key that has none.
const NoID = -1

// So many keys, in all or of one id, are quicker to search than to hash.
const searchedKeys, chainedKeys = 12, 4

// Position finds a key's row, which starts as blank.
func (t *Tally[K, Row]) Position(key K, blank Row) int { return t.PositionBy(NoID, key, blank) }

// Row is Position for those who need the row, which stays in place until the next is added.
func (t *Tally[K, Row]) Row(key K, blank Row) *Row { return t.RowBy(NoID, key, blank) }

// PositionNear is Position for a caller that can guess the answer, and keeps it for the next time.
func (t *Tally[K, Row]) PositionNear(guess *int, key K, blank Row) int {
	if *guess >= len(t.Keys) || t.Keys[*guess] != key {
		*guess = t.Position(key, blank)
	}
	return *guess
}

// PositionBy is Position for a key that has a small number, such as the id of a
// name in it. The first few keys of each id are found without hashing, so equal keys
// must always come with the same id.
func (t *Tally[K, Row]) PositionBy(id int, key K, blank Row) int {
	if id != NoID {
		if missing := id + 1 - len(t.firstOfID); missing > 0 {
			t.firstOfID = Grow(t.firstOfID, missing)[:id+1]
		}
		link := &t.firstOfID[id]
		for range chainedKeys {
			position := int(*link) - 1
			if position < 0 {
				*link = t.add(key, blank) + 1
				t.nextOfID = Grow(t.nextOfID, len(t.Keys)-len(t.nextOfID))[:len(t.Keys)]
				return len(t.Keys) - 1
			}
			if t.Keys[position] == key {
				return position
			}
			link = &t.nextOfID[position]
		}
	}
	if len(t.Keys) <= searchedKeys {
		if position := slices.Index(t.Keys, key); position >= 0 {
			return position
		}
	}
	return t.lookUp(key, blank)
}

var hashSeed = maphash.MakeSeed()

func (t *Tally[K, Row]) lookUp(key K, blank Row) int {
	if 2*t.hashed >= len(t.slots) {
		t.growSlots()
	}
	hash := uint32(maphash.Comparable(hashSeed, key))
	for at := hash; ; at++ {
		s := &t.slots[at&uint32(len(t.slots)-1)]
		if s.place == 0 {
			*s = slot{hash, t.add(key, blank) + 1}
			t.hashed++
			return len(t.Keys) - 1
		}
		if s.hash == hash && t.Keys[s.place-1] == key {
			return int(s.place - 1)
		}
	}
}

func (t *Tally[K, Row]) growSlots() {
	old := t.slots
	t.slots = make([]slot, max(8, 2*len(old)))
	mask := uint32(len(t.slots) - 1)
	for _, s := range old {
		if s.place == 0 {
			continue
		}
		at := s.hash & mask
		for t.slots[at].place != 0 {
			at = (at + 1) & mask
		}
		t.slots[at] = s
	}
}

// Reserve makes room for so many more keys, with ids below a bound.
func (t *Tally[K, Row]) Reserve(keys, ids int) {
	t.Keys, t.Rows, t.firstOfID = Grow(t.Keys, keys), Grow(t.Rows, keys), Grow(t.firstOfID, ids)
}

// RowBy is to Row what PositionBy is to Position.
func (t *Tally[K, Row]) RowBy(id int, key K, blank Row) *Row {
	position := t.PositionBy(id, key, blank)
	return &t.Rows[position]
}

// Map returns the rows by key.
func (t *Tally[K, Row]) Map() map[K]Row {
	rows := make(map[K]Row, len(t.Keys))
	for i, key := range t.Keys {
		rows[key] = t.Rows[i]
	}
	return rows
}

func (t *Tally[K, Row]) add(key K, row Row) int32 {
	t.Keys, t.Rows = Append(t.Keys, key), Append(t.Rows, row)
	return int32(len(t.Rows) - 1)
}
