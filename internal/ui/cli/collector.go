package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/kinetrace/kinetrace/internal/engine/job"
)

// A collection costs time for the part of the heap that has pointers, and a trace is
// mostly pages without any. Go's default lets the heap double between collections,
// whatever it holds. Here it may grow by what a collection has to scan, which keeps
// their cost in proportion to the program's allocations just the same. The least
// headroom pays for scanning the program's own variables, about a millisecond each time.
const leastHeadroom = 10 << 20

// Memory that the heap has had before costs nothing to fill again, as between the traces of a
// job. So it may also grow to a little over the most that has been live, which starts as firstPeak.
// Beyond mostRegrowth that saves little, and a server should give such memory back.
const firstPeak, mostRegrowth = 20 << 20, 40 << 20

// Go takes the growth as a percentage, and returns to the system what lies more than a tenth
// above the heap. Never touched, a ballast takes no memory, but keeps the percentage steady,
// and spares a small heap from giving back the pages that its next trace needs.
const leastBallast, mostBallast = 20 << 20, 100 << 20

// paceCollector sets how far the heap may grow, now and after each collection.
func paceCollector() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	debug.SetGCPercent(-1) // until the heap is laid out
	var ballast []byte
	if hasAddressesToSpare() {
		ballast = make([]byte, min(max(job.MemoryLimit()/32, leastBallast), mostBallast)) // it counts against that limit
		askForHugePages()
	} else {
		ballast = make([]byte, leastBallast)
	}
	p := pacer{peak: uint64(len(ballast)) + firstPeak}
	var pace func(percent int)
	pace = func(percent int) {
		debug.SetGCPercent(percent)
		afterCollection(func() {
			metrics.Read(samples)
			pace(p.growthPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64(), uint64(job.MemoryLimit())))
			runtime.KeepAlive(ballast)
		})
	}
	pace(p.growthPercent(uint64(len(ballast)), 0, uint64(job.MemoryLimit())))
}

// afterCollection calls f soon after the next one ends. Large objects with pointers are swept
// first, and a finalizer then runs at once, whereas a cleanup waits until all is swept.
func afterCollection(f func()) {
	type sentinel [5 << 10]*byte
	runtime.SetFinalizer(new(sentinel), func(*sentinel) { f() })
}

type pacer struct{ peak uint64 }

// growthPercent collects sooner where garbage would take the heap over its limit.
func (p *pacer) growthPercent(live, scanned, limit uint64) int {
	p.peak = max(p.peak, live)
	regrowth := min(p.peak+leastHeadroom*2/3-live, mostRegrowth)
	return int(100 * max(leastHeadroom, live/16, min(max(scanned, regrowth), limit-min(limit, live))) / live)
}
