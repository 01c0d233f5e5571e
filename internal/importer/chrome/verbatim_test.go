package chrome

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

// firstPass finds stretches, which in a plain file have a few events.
func firstPass(t *testing.T, text []byte) (stretches []Stretch, meta *event.Meta) {
	r, options := split.reader()
	options.Text = true
	first := 0
	meta, err := event.ScanPages(t.Context(), source.FromBytes("t", text), options, r.read, func(p *event.Page) error {
		if stretch, ok := StretchOf(p, first); ok {
			stretches = append(stretches, stretch)
		}
		first += len(p.Rows)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return stretches, meta
}

func editsOutside(untouched []Stretch, visits *int) Edits {
	return Edits{Event: func(index int, _ event.Event, patch *Patch) error {
		*visits++
		switch {
		case slices.ContainsFunc(untouched, func(s Stretch) bool { return s.First <= index && index < s.First+s.Count }):
		case index%3 == 0:
			patch.Drop()
		default:
			patch.SetArgInt("index", int64(index))
		}
		return nil
	}}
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
			untouched, _ := firstPass(t, text)
			untouched = slices.DeleteFunc(untouched, func(Stretch) bool { return rng.IntN(3) == 0 })
			visits := 0
			edits := editsOutside(untouched, &visits)
			want, scanned := rewrite(t, text, serial, edits), visits
			visits, edits.Untouched = 0, untouched
			// A scan may shorten white space that is longer than its lookahead.
			if got := rewrite(t, text, serial, edits); !slices.EqualFunc(bytes.Fields(got), bytes.Fields(want), bytes.Equal) || visits >= scanned {
				t.Fatalf("after %d of %d visits, got\n%s\nwant\n%s", visits, scanned, got, want)
			}
		}
	})
}

// gzipInMembers also ends blocks at random, and puts stored ones among them.
func gzipInMembers(rng *rand.Rand, text []byte, level int) []byte {
	var packed bytes.Buffer
	for member := range slices.Chunk(text, 900_001) {
		z, _ := gzip.NewWriterLevel(&packed, level)
		for piece := range slices.Chunk(member, 40_000+rng.IntN(60_000)) {
			_, _ = z.Write(piece)
			_ = z.Flush()
		}
		_ = z.Close()
	}
	return packed.Bytes()
}

// rewriteToGzip returns the file's size, and its text according to compress/gzip.
func rewriteToGzip(t *testing.T, input []byte, jobs int, edits Edits) (size int, text []byte) {
	path := filepath.Join(t.TempDir(), "copy.json.gz")
	out, err := source.Create(t.Context(), path, source.CreateOptions{Jobs: jobs})
	if err != nil {
		t.Fatal(err)
	}
	meta, err := Rewrite(t.Context(), source.FromBytes("t", input), nil, out, event.ReadOptions{Jobs: jobs}, edits)
	if err := errors.Join(err, out.Commit()); err != nil || edits.Blocks != nil && !slices.Equal(meta.Blocks, edits.Blocks) {
		t.Fatal("the second pass differs:", err)
	}
	packed, _ := os.ReadFile(path)
	z, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		text, err = io.ReadAll(z)
	}
	if err != nil {
		t.Fatal(err)
	}
	return len(packed), text
}

func TestAGzipCopyReusesTheBlocksOfUntouchedStretches(t *testing.T) {
	rng := rand.New(rand.NewPCG(8, 0))
	text := makeSample(randomEvents(rng, 14_000), layoutStyles["kineto"], false).text
	for name, c := range map[string]struct {
		input    []byte
		isReused bool
	}{
		"usual":             {gzipInMembers(rng, text, gzip.DefaultCompression), true},
		"fastest":           {gzipInMembers(rng, text, gzip.BestSpeed), false},
		"stored":            {gzipInMembers(rng, text, gzip.NoCompression), false},
		"a byte order mark": {gzipInMembers(rng, append([]byte("\xef\xbb\xbf"), text...), 2), false},
		"damaged":           {append(gzipInMembers(rng, text, 2), "stray"...), false},
	} {
		stretches, meta := firstPass(t, c.input)
		untouched := slices.Delete(stretches, 3, 4)
		edits := editsOutside(untouched, new(int))
		usualSize, want := rewriteToGzip(t, c.input, 1, edits)
		edits.Untouched, edits.Blocks = untouched, meta.Blocks
		for _, jobs := range []int{1, 3} {
			if size, got := rewriteToGzip(t, c.input, jobs, edits); !bytes.Equal(got, want) || (size != usualSize) != c.isReused {
				t.Errorf("%s, on %d cores: %d bytes in %d, against %d in %d", name, jobs, len(got), size, len(want), usualSize)
			}
		}
	}
}
