package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/kinetrace/kinetrace/internal/engine/job"
)

// A collection costs time for the part of the heap that has pointers, and a trace is
// mostly pages without any. Go's default lets the heap double between collections,
// whatever it holds. Here it may grow by twice what a collection has to scan,
// which keeps their cost in proportion to the program's allocations just the same.
const (
	firstCollection = 20 << 20 // bytes of heap
	leastHeadroom   = 4 << 20
	// Go collects no heap that is smaller than this, times the percentage.
	smallestHeap = 4 << 20
)

// paceCollector sets how far the heap may grow, now and after each collection.
func paceCollector() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	var pace func(percent int)
	pace = func(percent int) {
		debug.SetGCPercent(percent)
		runtime.AddCleanup(new(*byte), func(struct{}) {
			metrics.Read(samples)
			pace(growthPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64(), uint64(job.MemoryLimit())))
		}, struct{}{})
	}
	pace(growthPercent(0, 0, 0))
}

// growthPercent collects sooner where garbage would take the heap over its limit.
func growthPercent(live, scanned, limit uint64) int {
	live = max(live, smallestHeap)
	scanned = min(scanned, (limit-min(limit, live))/2)
	goal := max(firstCollection, live+max(leastHeadroom, live/16, 2*scanned))
	return int(100 * (goal - live) / live)
}
