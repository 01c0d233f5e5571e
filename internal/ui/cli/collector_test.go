package cli

import (
	"runtime"
	"testing"
)

func TestHeadroomFollowsWhatACollectionScans(t *testing.T) {
	const mb = 1 << 20
	for _, c := range []struct {
		name          string
		live, scanned uint64
		percent       int
	}{
		{"at the start", 20 * mb, 0, 50},
		{"a small trace", 40 * mb, mb, 25},
		{"a large trace", 1600 * mb, 10 * mb, 6},
		{"many names", 400 * mb, 200 * mb, 50},
	} {
		if got := new(pacer).growthPercent(c.live, c.scanned, 1<<40); got != c.percent {
			t.Errorf("%s: got %d%%, want %d%%", c.name, got, c.percent)
		}
	}
}

func TestGarbageStaysWithinTheMemoryLimit(t *testing.T) {
	const live, scanned = 1600 << 20, 1000 << 20
	for limit, want := range map[uint64]int{1 << 40: 62, 2000 << 20: 25, 1000 << 20: 6} { // the last is a sixteenth
		if got := new(pacer).growthPercent(live, scanned, limit); got != want {
			t.Errorf("with a limit of %d MB, the heap may grow by %d%%, want %d%%", limit>>20, got, want)
		}
	}
}

func TestHeapMayRegrowToItsPeak(t *testing.T) {
	const mb = 1 << 20
	var p pacer
	for _, c := range []struct {
		name        string
		live, limit uint64
		percent     int
	}{
		{"a first trace", 50 * mb, 1 << 40, 20},
		{"after it", 25 * mb, 1 << 40, 126},                 // to 56.7 MB
		{"after it, short of memory", 25 * mb, 40 * mb, 60}, // to the limit
		{"a large trace", 1600 * mb, 1 << 40, 6},
		{"after that", 20 * mb, 1 << 40, 200}, // by 40 MB, and the rest goes back
	} {
		if got := p.growthPercent(c.live, 0, c.limit); got != c.percent {
			t.Errorf("%s: got %d%%, want %d%%", c.name, got, c.percent)
		}
	}
}

func TestAfterCollectionFollowsOne(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	done := make(chan struct{})
	afterCollection(func() {
		runtime.ReadMemStats(&after)
		close(done)
	})
	runtime.GC()
	<-done
	if after.NumGC <= before.NumGC {
		t.Errorf("it was called after %d collections, as many as before", after.NumGC)
	}
}
