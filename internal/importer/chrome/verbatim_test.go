package chrome

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

// stretchesOf returns those that a first pass finds, in pieces of a few events.
func stretchesOf(t *testing.T, text []byte) (stretches []Stretch) {
	r, options := split.reader()
	options.Text = true
	first := 0
	_, err := event.ScanPages(t.Context(), source.FromBytes("t", text), options, r.read, func(p *event.Page) error {
		if stretch, ok := StretchOf(p, first); ok {
			stretches = append(stretches, stretch)
		}
		first += len(p.Rows)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return stretches
}

func TestCopyingStretchesGivesWhatScanningThemDoes(t *testing.T) {
	oddities := []string{
		`{"ph":"B","name":"b","ts":1},`, `{"ph":"E","ts":2},`, `{"ph":"X","ts":1,"dur":null},`, `{"ph":"X","name":"a"b","ts":1,"dur":1},`,
		`{"ph":"i","ts":1} `, `,`, `7,`, "\x00\x00", string(bytes.Repeat([]byte(" "), 2*lookahead)),
	}
	forEachSample(t, 120, func(t *testing.T, rng *rand.Rand, s sample) {
		for range trials(4) {
			text := slices.Clone(s.text)
			for i := len(s.starts) - 1; i > 0; i -= 1 + rng.IntN(30) {
				text = slices.Insert(text, s.starts[i], []byte(oddities[rng.IntN(len(oddities))])...)
			}
			text = text[:len(text)-rng.IntN(2)*rng.IntN(2000)]
			untouched := slices.DeleteFunc(stretchesOf(t, text), func(Stretch) bool { return rng.IntN(3) == 0 })
			visits := 0
			edits := Edits{Event: func(index int, _ event.Event, patch *Patch) error {
				visits++
				switch {
				case slices.ContainsFunc(untouched, func(s Stretch) bool { return s.First <= index && index < s.First+s.Count }):
				case index%3 == 0:
					patch.Drop()
				default:
					patch.SetArgInt("index", int64(index))
				}
				return nil
			}}
			want, scanned := rewrite(t, text, serial, edits), visits
			visits, edits.Untouched = 0, untouched
			// A scan may shorten white space that is longer than its lookahead.
			if got := rewrite(t, text, serial, edits); !slices.EqualFunc(bytes.Fields(got), bytes.Fields(want), bytes.Equal) || visits >= scanned {
				t.Fatalf("after %d of %d visits, got\n%s\nwant\n%s", visits, scanned, got, want)
			}
		}
	})
}
