package chrome

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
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
			got, meta := loadDescribed(t, path, options)
			if after, _ := os.ReadFile(path); !slices.Equal(got, want) || meta.Damaged() || !bytes.Equal(after, stored) {
				t.Fatalf("%+v: %d events of %d, damage %v", options, len(got), len(want), meta.Damage)
			}
		}
	}
}

func TestWhatReachesPastAMappedPieceReadsAsItsBytesDo(t *testing.T) {
	const layout = `{"ph":"X","cat":"cpu_op","name":"%s","pid":1,"tid":1,"ts":%d,"dur":5,"args":{"a":%s[1]}}%s,`
	rng, path := rand.New(rand.NewPCG(7, 0)), filepath.Join(t.TempDir(), "t.json")
	for range trials(5) {
		text := []byte("[")
		for i := range 3000 {
			var parts [3]string // a long name, and long spaces inside an event and behind it
			if rng.IntN(150) == 0 {
				parts[rng.IntN(3)] = strings.Repeat(" ", rng.IntN(100_000))
			}
			text = fmt.Appendf(text, layout, parts[0], i, parts[1], parts[2])
			if i == 2000 {
				text = text[:len(text)-len("1]}},")-len(parts[2])] // cut inside an array
			}
		}
		text[len(text)-1] = ']'
		if err := os.WriteFile(path, text, 0o666); err != nil {
			t.Fatal(err)
		}
		want, wantMeta := mustRead(t, text, serial)
		for _, portable := range []bool{false, true} {
			got, meta := loadDescribed(t, path, readOptions{Jobs: 2, piece: 20_000 + rng.Int64N(20_000), portable: portable})
			if len(want) != 2999 || !slices.Equal(got, want) || !reflect.DeepEqual(meta.Damage, wantMeta.Damage) {
				t.Fatalf("%d events of %d, damage %v against %v", len(got), len(want), meta.Damage, wantMeta.Damage)
			}
		}
	}
}

func loadDescribed(t *testing.T, path string, options readOptions) (events []string, _ *event.Meta) {
	t.Helper()
	loaded, err := options.load(t.Context(), source.Local(path))
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range loaded.Events() {
		events = append(events, describe(e))
	}
	return events, loaded.Meta()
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
