package diff

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/kinetrace/kinetrace/internal/simulate"
)

var layouts = map[string]simulate.Config{
	"ddp":      {DP: 4},
	"fsdp":     {DP: 4, Sharded: true},
	"tp":       {TP: 4},
	"1f1b":     {PP: 4, Microbatches: 4},
	"pp by dp": {PP: 2, DP: 2, Microbatches: 2, GPipe: true},
}

func withFaults(t *testing.T, config simulate.Config, seed uint64, faults ...simulate.Fault) side {
	t.Helper()
	config.Seed, config.Steps, config.Faults, config.SyncEachStep, config.Noise.Jitter = seed, 4, faults, true, 0.02
	_, s := simulated(t, config)
	return s
}

func TestTheRankThatChangedIsBlamedInEveryLayout(t *testing.T) {
	for name, config := range layouts {
		t.Run(name, func(t *testing.T) {
			healthy := withFaults(t, config, 1)
			faulty := withFaults(t, config, 2, simulate.Fault{Kind: simulate.SlowKernels, Ranks: []int{2}, Factor: 2})
			for _, r := range []*Result{compared(t, healthy, faulty), compared(t, faulty, healthy)} {
				if b := r.Blame; b == nil || !slices.Equal(b.Ranks, []int{2}) || math.Abs(float64(b.Explained)/float64(r.Total.Delta())-1) > 0.15 {
					t.Errorf("a change of %d ns: %s", r.Total.Delta(), r.describeRanks())
				}
			}
			for what, next := range map[string]side{
				"noise":          withFaults(t, config, 3),
				"all ranks slow": withFaults(t, config, 4, simulate.Fault{Kind: simulate.SlowKernels, Ranks: []int{0, 1, 2, 3}, Factor: 2}),
			} {
				if r := compared(t, healthy, next); r.Blame != nil {
					t.Errorf("%s: %s", what, r.describeRanks())
				}
			}
		})
	}
}

func TestRanksThatPauseInTurnAreNotSingledOut(t *testing.T) {
	healthy := withFaults(t, layouts["ddp"], 1)
	paused := withFaults(t, layouts["ddp"], 2,
		simulate.Fault{Kind: simulate.RotatingPause, Ranks: []int{0, 1, 2, 3}, Delay: 40 * time.Millisecond, Where: simulate.DataLoaderAnnotation})
	r := compared(t, healthy, paused)
	// Each rank pauses in one step of four, and waits in the other three.
	if b := r.Blame; b == nil || b.Ranks != nil || math.Abs(float64(b.Explained)-30e6) > 3e6 {
		t.Fatal(r.describeRanks())
	}
	if got := r.Leaves[0].Reason(); got != "more waiting for varying ranks" {
		t.Errorf("the largest change is %q", got)
	}
}

func TestARankThatSlowsDownWithinItsSlackIsNotBlamed(t *testing.T) {
	slow := func(rank int, factor float64) simulate.Fault {
		return simulate.Fault{Kind: simulate.SlowKernels, Ranks: []int{rank}, Factor: factor}
	}
	// Rank 1 changes most, but rank 2 holds everyone up in both runs, and the network has slowed down.
	base := withFaults(t, layouts["ddp"], 1, slow(2, 3))
	next := withFaults(t, layouts["ddp"], 2, slow(2, 3), slow(1, 2),
		simulate.Fault{Kind: simulate.SlowNetwork, Ranks: []int{0}, Factor: 10, Axis: simulate.DataParallel})
	if r := compared(t, base, next); r.Blame != nil || !r.Total.Test.Significant() || r.Worst.rank() != "1" {
		t.Error(r.describeTotal(), r.describeRanks())
	}
}
