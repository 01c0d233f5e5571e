package source

import (
	"bytes"
	"os"
	"path/filepath"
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
	m := stream.Mapper()
	if m == nil {
		t.Log("files are not mapped on this file system")
		return
	}
	v := m.View()
	defer v.Close()
	v.With(4000, 9000, func(seen []byte) { clear(seen) }) // which the next use must not see
	isEqual := false
	if !v.With(5000, 90_000, func(seen []byte) { isEqual = bytes.Equal(seen, text[5000:95_000]) }) || !isEqual {
		t.Fatal("the text differs")
	}
	commas := -1
	isSound := v.With(5000, 90_000, func(seen []byte) {
		if err := os.Truncate(path, 100); err != nil {
			t.Fatal(err)
		}
		commas = bytes.Count(seen, []byte(","))
	})
	if isSound || commas >= 0 {
		t.Fatalf("it counted %d commas that are gone", commas)
	}
}
