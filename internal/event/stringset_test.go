package event

import (
	"strconv"
	"testing"
)

func TestStringsKeepTheirPositionsWhenHashesCollide(t *testing.T) {
	var set stringSet
	for round := range 2 {
		for i := range uint32(2000) {
			// Few hashes, and the highest, so that probing wraps around.
			position, isNew := addString(&set, strconv.Itoa(int(i)), ^(i % 50))
			if position != i || isNew != (round == 0) {
				t.Fatalf("round %d, string %d: position %d, new %v", round, i, position, isNew)
			}
		}
	}
}

func TestTheDictionaryKeepsItsOwnCopyOfBytes(t *testing.T) {
	const count = 40_000 // enough for slabs
	d := newDictionary()
	var text []byte
	for i := range count {
		text = strconv.AppendInt(text[:0], int64(i), 10)
		if i%1000 == 999 {
			d.Name(string(text)) // which takes a slab of its own
		}
		id := d.NameOfBytes(text)
		if known := d.snapshot(); known.names.at(id) != string(text) {
			t.Fatalf("name %d is %q", i, known.names.at(id))
		}
	}
	names := d.snapshot().names
	for i := range count {
		if want := strconv.Itoa(i); names.at(d.Name(want)) != want || int(d.Name(want)) != i+1 {
			t.Fatalf("name %d has the id %d", i, d.Name(want))
		}
	}
}
