package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A collection costs time for the part of the heap that has pointers, and a trace is
// mostly pages without any. Go's default lets the heap double between collections,
// whatever it holds. Here it may grow by what a collection has to scan, which keeps
// their cost in proportion to the program's allocations just the same.
const leastHeadroom = 4 << 20

// Go takes the growth as a percentage, and a new one comes a little after each collection.
// Never touched, the ballast takes no memory, but keeps that percentage low and steady
// while the heap is small.
const ballastSize = 20 << 20

// paceCollector sets how far the heap may grow, now and after each collection.
func paceCollector() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	ballast := make([]byte, ballastSize)
	var pace func(percent int)
	pace = func(percent int) {
		debug.SetGCPercent(percent)
		runtime.AddCleanup(new(*byte), func([]byte) {
			metrics.Read(samples)
			pace(growthPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()))
		}, ballast)
	}
	pace(growthPercent(0, 0))
}

func growthPercent(live, scanned uint64) int {
	live = max(live, ballastSize)
	return int(100 * max(leastHeadroom, live/16, scanned) / live)
}
