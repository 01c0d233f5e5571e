package source

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAMappedFileThatShrinksStopsOnlyItsUser(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.json")
	text := bytes.Repeat([]byte(`{"ph": "X"},`), 10_000)
	if err := os.WriteFile(path, text, 0o666); err != nil {
		t.Fatal(err)
	}
	stream, err := Local(path).Open()
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	m := stream.Mapper(64)
	if m == nil {
		t.Log("files are not mapped on this file system")
		return
	}
	defer m.Close()
	want := append(slices.Clone(text[:len(text)-64]), make([]byte, 64)...)
	for offset := int64(0); offset < 5000; offset += 1001 { // with pages dropped in between
		isEqual := false
		isSound := m.With(offset, mostShown, func(seen []byte) {
			isEqual = len(seen) == cap(seen)-64 && bytes.Equal(seen[:cap(seen)], want[offset:])
		})
		if !isSound || !isEqual {
			t.Fatalf("the text from %d on differs", offset)
		}
	}
	commas := -1
	isSound := m.With(5000, 90_000, func(seen []byte) {
		if err := os.Truncate(path, 100); err != nil {
			t.Fatal(err)
		}
		commas = bytes.Count(seen, []byte(","))
	})
	if isSound || commas >= 0 {
		t.Fatalf("it counted %d commas that are gone", commas)
	}
}
