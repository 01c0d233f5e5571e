package cli

import "testing"

func TestHeadroomFollowsWhatACollectionScans(t *testing.T) {
	const mb = 1 << 20
	for _, c := range []struct {
		name          string
		live, scanned uint64
		percent       int
	}{
		{"at the start", 0, 0, 400},
		{"a small trace", 40 * mb, mb, 10},
		{"a large trace", 1600 * mb, 10 * mb, 6},
		{"many names", 400 * mb, 200 * mb, 100},
	} {
		if got := growthPercent(c.live, c.scanned, 1<<40); got != c.percent {
			t.Errorf("%s: got %d%%, want %d%%", c.name, got, c.percent)
		}
	}
}
