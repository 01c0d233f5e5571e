package cli

import "testing"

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
		if got := growthPercent(c.live, c.scanned, 1<<40); got != c.percent {
			t.Errorf("%s: got %d%%, want %d%%", c.name, got, c.percent)
		}
	}
}

func TestGarbageStaysWithinTheMemoryLimit(t *testing.T) {
	const live, scanned = 1600 << 20, 1000 << 20
	for limit, want := range map[uint64]int{1 << 40: 62, 2000 << 20: 25, 1000 << 20: 6} { // the last is a sixteenth
		if got := growthPercent(live, scanned, limit); got != want {
			t.Errorf("with a limit of %d MB, the heap may grow by %d%%, want %d%%", limit>>20, got, want)
		}
	}
}
