package timeline

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/interval"
)

// randomRow has lengths and gaps of every size, instants among them, from before time 0.
func randomRow(random *rand.Rand, n int) (*Row, []interval.Interval) {
	row, spans, at := &Row{}, make([]interval.Interval, n), int64(-5000)
	for i := range spans {
		at += random.Int64N(1 << random.IntN(10))
		spans[i] = interval.Interval{Start: at, End: at + random.Int64N(1<<random.IntN(12))}
		row.add(spans[i], int32(i))
		at = spans[i].End
	}
	row.seal()
	return row, spans
}

func TestBarsSumUpTheirSlices(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		row, spans := randomRow(random, 1+random.IntN(3000))
		start := spans[random.IntN(len(spans))].Start - random.Int64N(3)
		window, grain := interval.Interval{Start: start, End: start + 1 + random.Int64N(400_000)}, random.Int64N(1<<random.IntN(19))
		var matches []int32
		for i := range spans {
			if random.IntN(200) == 0 {
				matches = append(matches, int32(i))
			}
		}
		drawn, bars := make([]bool, len(spans)), int64(0)
		for bar := range row.Bars(window, grain, matches) {
			own := spans[bar.First : bar.First+bar.Count]
			want := Bar{Interval: interval.Interval{Start: own[0].Start, End: own[len(own)-1].End}, First: bar.First, Count: bar.Count, Shown: bar.First}
			for i, s := range own {
				if drawn[bar.First+i] || len(own) > 1 && s.Length() >= grain {
					t.Fatalf("seed %d: %v is drawn twice, or merged at a grain of %d", seed, s, grain)
				}
				drawn[bar.First+i], want.Busy = true, want.Busy+s.Length()
				if isMatch := slices.Contains(matches, int32(bar.First+i)); !want.Matches && (isMatch || s.Length() > spans[want.Shown].Length()) {
					want.Shown, want.Matches = bar.First+i, isMatch
				}
			}
			if bar != want {
				t.Fatalf("seed %d: got %+v, want %+v", seed, bar, want)
			}
			bars++
		}
		for i, s := range spans {
			if !drawn[i] && (s.Clip(window).Length() > 0 || window.Contains(s.Start)) {
				t.Fatalf("seed %d: %v is in %v, and not drawn", seed, s, window)
			}
		}
		if grain > 0 && bars > 2*(window.Length()/grain+2)+1 {
			t.Fatalf("seed %d: %d bars for %d grains", seed, bars, window.Length()/grain)
		}
	}
}

// BenchmarkBars draws a whole row in 1,500 grains. Its time should hardly grow with the row.
func BenchmarkBars(b *testing.B) {
	for _, n := range []int{1e4, 1e6, 1e7} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			row, spans := randomRow(rand.New(rand.NewPCG(1, 0)), n)
			window := interval.Interval{Start: spans[0].Start, End: spans[n-1].End}
			for b.Loop() {
				for range row.Bars(window, window.Length()/1500, nil) {
				}
			}
		})
	}
}
