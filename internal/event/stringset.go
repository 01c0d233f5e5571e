package event

import (
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
)

// A stringList holds strings without a pointer to each, which every collection would follow.
// It only grows, so a copy of it can be read while more are added.
type stringList struct {
	places []stringPlace
	slabs  []string
	open   string // the slab after those, as far as it is filled
}

type stringPlace struct{ slab, start, end uint32 }

func (l *stringList) count() int { return len(l.places) }

func (l *stringList) at(position uint32) string {
	p, slab := l.places[position], l.open
	if int(p.slab) < len(l.slabs) {
		slab = l.slabs[p.slab]
	}
	return slab[p.start:p.end]
}

// A stringSet numbers distinct strings. A trace can have millions, and a map
// would read each again whenever it grew, and be scanned by every collection.
type stringSet struct {
	stringList
	// slots is an open-addressed table, at most half full. A slot holds a
	// string's hash above its position plus one, or is 0.
	slots []uint64
	room  strings.Builder // it ends with the open slab
}

// addString returns the position of a string with this hash, and whether it is new.
func addString[T string | []byte](s *stringSet, text T, hash uint32) (position uint32, isNew bool) {
	if 2*s.count() >= len(s.slots) {
		s.grow()
	}
	for at := hash; ; at++ {
		slot := &s.slots[at&uint32(len(s.slots)-1)]
		if *slot == 0 {
			keep(s, text)
			*slot = uint64(hash)<<32 | uint64(s.count())
			return uint32(*slot) - 1, true
		}
		position = uint32(*slot) - 1
		if uint32(*slot>>32) == hash && s.at(position) == string(text) {
			return position, false
		}
	}
}

// slabSize is small, because a result that keeps one name keeps its whole slab.
const slabSize = 4 << 10

// keep adds text to the list. Only once strings abound does it put several in a slab.
func keep[T string | []byte](s *stringSet, text T) {
	const few = 1 << 15
	raw, isBytes := any(text).([]byte)
	if !isBytes || s.count() < few || len(text) > slabSize/8 {
		s.closeSlab()
		s.places = list.Append(s.places, stringPlace{uint32(len(s.slabs)), 0, uint32(len(text))})
		s.slabs = list.Append(s.slabs, string(text))
		return
	}
	if s.room.Cap()-s.room.Len() < len(raw) {
		s.closeSlab()
		s.room.Reset()
		s.room.Grow(slabSize)
	}
	s.room.Write(raw)
	start := len(s.open)
	s.open = s.room.String()[s.room.Len()-len(raw)-start:]
	s.places = list.Append(s.places, stringPlace{uint32(len(s.slabs)), uint32(start), uint32(len(s.open))})
}

func (s *stringSet) closeSlab() {
	if s.open != "" {
		s.slabs, s.open = list.Append(s.slabs, s.open), ""
	}
}

func (s *stringSet) grow() {
	old := s.slots
	s.slots = make([]uint64, max(256, 2*len(old)))
	mask := uint64(len(s.slots) - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		at := slot >> 32 & mask
		for s.slots[at] != 0 {
			at = (at + 1) & mask
		}
		s.slots[at] = slot
	}
}
