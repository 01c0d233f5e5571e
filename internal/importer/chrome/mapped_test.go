package chrome

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

func TestAFileOnDiskReadsAsItsBytesDo(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 0))
	text := makeSample(randomEvents(rng, 3000), layoutStyles["kineto"], false).text
	want, _ := mustRead(t, text, serial)
	path := filepath.Join(t.TempDir(), "t.json")
	for _, start := range []string{"", "\xef\xbb\xbf"} {
		stored := append([]byte(start), text...)
		if err := os.WriteFile(path, stored, 0o666); err != nil {
			t.Fatal(err)
		}
		for _, options := range []readOptions{{Jobs: 1, piece: 280_000}, {Jobs: 3, piece: 50_001}, {Jobs: 2, piece: 250_000, portable: true}} {
			loaded, err := options.load(t.Context(), source.Local(path))
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, e := range loaded.Events() {
				got = append(got, describe(e))
			}
			if after, _ := os.ReadFile(path); !slices.Equal(got, want) || loaded.Meta().Damaged() || !bytes.Equal(after, stored) {
				t.Fatalf("%+v: %d events of %d, damage %v", options, len(got), len(want), loaded.Meta().Damage)
			}
		}
	}
}

func TestAFileThatIsCutWhileItIsReadIsACutFile(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 0))
	s := makeSample(randomEvents(rng, 8000), layoutStyles["kineto"], false)
	path := filepath.Join(t.TempDir(), "t.json")
	if err := os.WriteFile(path, s.text, 0o666); err != nil {
		t.Fatal(err)
	}
	const kept = 7000
	r, options := readOptions{Jobs: 2, piece: 50_000}.reader()
	count := 0
	meta, err := event.Scan(t.Context(), source.Local(path), options, r.read, func(event.Event) error {
		if count++; count == 1 {
			return os.Truncate(path, int64(s.ends[kept-1]+20))
		}
		return nil
	})
	if err != nil || count != kept || !meta.Damaged() {
		t.Fatalf("%d events, %v", count, err)
	}
}
