package depgraph

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

func TestTailsAreTheLastWorkLaunchedToEachStream(t *testing.T) {
	const count = 2000
	random := rand.New(rand.NewPCG(1, 2))
	for _, streamCount := range []int64{1, 3, 40, count} {
		var s streams
		var device index.Device
		for id := range index.WorkID(count) {
			launched := 10 * int64(id)
			s.work = append(s.work, index.Work{
				Interval: interval.Interval{Start: launched + 500, End: launched + 500 + random.Int64N(3000)},
				Call:     interval.Interval{Start: launched, End: launched + 1},
				Stream:   random.Int64N(streamCount), Launch: index.NodeID(id),
			})
			device.Work = append(device.Work, id)
		}
		s.addDevices([]index.Device{device})
		for range 100 {
			at, from, to := random.Int64N(11*count), random.Int64N(5*count), random.Int64N(14*count)
			last := map[int64]index.WorkID{}
			for id := range index.WorkID(min(count, (at+9)/10)) {
				last[s.work[id].Stream] = id
			}
			var want []index.WorkID
			for _, id := range last {
				if end := s.work[id].End; from < end && end <= to {
					want = append(want, id)
				}
			}
			slices.SortFunc(want, func(a, b index.WorkID) int { return s.compareEnds(b, a) })
			if got := slices.Collect(s.tails(at, from, to)); !slices.Equal(got, want) {
				t.Fatalf("%d streams: the tails at %d that end in (%d, %d] are %v, want %v", streamCount, at, from, to, got, want)
			}
		}
	}
}
