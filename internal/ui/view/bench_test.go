package view

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/out/html"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

var benchPath = flag.String("view", "", "measure the viewer on the trace or job at this `path` (default: a long simulated trace, and 512 simulated ranks)")

// BenchmarkViewer gives the viewer's times, and each over the time of summary on the same files.
func BenchmarkViewer(b *testing.B) {
	if *benchPath != "" {
		measure(b, *benchPath)
		return
	}
	long := simulate.Demo()
	long.TP, long.DP, long.Steps, long.Faults = 1, 1, 600, nil
	b.Run("one trace", func(b *testing.B) { measure(b, writeJob(b, long)) })
	b.Run("512 ranks", func(b *testing.B) { measure(b, writeJob(b, simulate.Config{TP: 8, DP: 64})) })
}

const screenPixels, screenRows = 1280, 80

// draw asks for a window as the page does: a quarter more on each side, in grains of one and a half pixels.
func (c client) draw(trace int, rows []string, from, length int64) {
	if answer := c.text("bars", "trace", trace, "rows", strings.Join(rows, ","), "from", from-length/4, "to", from+length+length/4, "grain", 3*length/2/screenPixels); !strings.HasPrefix(answer, `{"rows"`) {
		c.Fatal(answer)
	}
}

// firstPaint asks what the page asks before it draws. It returns the first track, with the rows of all its lanes unfolded.
func (c client) firstPaint() (trace int, head html.Head, rows []string) {
	type block struct {
		ID   string
		Data any
	}
	for _, section := range ask[struct{ Sections []struct{ Blocks []block } }](c, "page").Sections {
		if at := slices.IndexFunc(section.Blocks, func(b block) bool { return b.ID == "step" }); at >= 0 {
			for _, opening := range slices.Backward(section.Blocks[at].Data.(map[string]any)["served"].(map[string]any)["opening"].([]any)) {
				trace = slices.Index(ranksOf(c.viewing), int(opening.(map[string]any)["rank"].(float64)))
				head, rows = ask[html.Head](c, "head", "trace", trace), nil
				for _, lane := range head.Lanes {
					for range min(lane.Rows, screenRows-len(rows)) {
						rows = append(rows, fmt.Sprint(len(rows)))
					}
				}
				c.draw(trace, rows, head.Home[0], head.Home[1]-head.Home[0])
			}
		}
	}
	return trace, head, rows
}

func measure(b *testing.B, path string) {
	summarise := func() time.Duration {
		start := time.Now()
		if _, err := engine.New(engine.Config{}).Session(engine.Caller{}).Run(b.Context(), &engine.Summary{Input: of(path).Input}); err != nil {
			b.Fatal(err)
		}
		return time.Since(start)
	}
	summary := min(summarise(), summarise())
	report := func(b *testing.B) { b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/summary.Seconds(), "of-summary") }
	b.Run("first paint", func(b *testing.B) {
		for b.Loop() {
			c := serve(b, of(path))
			c.firstPaint()
			b.StopTimer()
			c.stop()
			b.StartTimer()
		}
		report(b)
	})
	c := serve(b, of(path))
	trace, head, rows := c.firstPaint()
	c.text("page", "whole", 1)
	for _, zoom := range []int64{1, 100, 10_000} {
		b.Run(fmt.Sprint("pan at zoom ", zoom), func(b *testing.B) {
			random, whole := rand.New(rand.NewPCG(1, 0)), head.Home[1]-head.Home[0]
			for b.Loop() {
				c.draw(trace, rows, head.Home[0]+random.Int64N(whole-whole/zoom+1), whole/zoom)
			}
			report(b)
		})
	}
}
