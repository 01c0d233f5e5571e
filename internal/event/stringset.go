package event

import (
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
)

// A stringSet numbers distinct strings. A trace can have millions, and a map
// would read each again whenever it grew, and be scanned by every collection.
type stringSet struct {
	all []string
	// slots is an open-addressed table, at most half full. A slot holds a
	// string's hash above its position plus one, or is 0.
	slots []uint64
	// slab holds the latest strings, which so take one allocation for many.
	slab strings.Builder
}

// addString returns the position of a string with this hash, and whether it is new.
func addString[T string | []byte](s *stringSet, text T, hash uint32) (position uint32, isNew bool) {
	if 2*len(s.all) >= len(s.slots) {
		s.grow()
	}
	for at := hash; ; at++ {
		slot := &s.slots[at&uint32(len(s.slots)-1)]
		if *slot == 0 {
			s.all = list.Append(s.all, keep(s, text))
			*slot = uint64(hash)<<32 | uint64(len(s.all))
			return uint32(*slot) - 1, true
		}
		position = uint32(*slot) - 1
		if uint32(*slot>>32) == hash && s.all[position] == string(text) {
			return position, false
		}
	}
}

// slabSize is small, because a result that keeps one name keeps its whole slab.
const slabSize = 4 << 10

// keep returns text as a string that will not change. Only once strings abound
// does it put them in slabs.
func keep[T string | []byte](s *stringSet, text T) string {
	const few = 1 << 15
	raw, isBytes := any(text).([]byte)
	if !isBytes || len(s.all) < few || len(text) > slabSize/8 {
		return string(text)
	}
	if s.slab.Cap()-s.slab.Len() < len(raw) {
		s.slab.Reset()
		s.slab.Grow(slabSize)
	}
	s.slab.Write(raw)
	return s.slab.String()[s.slab.Len()-len(raw):]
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
