package stragglers

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/stats"
)

// An outlierTest looks for ranks that stand out in one measure.
type outlierTest struct {
	*peerGroup
	measure
	excess     grid
	noise      float64
	typical    []float64 // each peer's usual excess
	threshold  float64   // the typical excess from which a peer is persistently late
	hasHotSpot []bool    // whether each peer spends far longer in one place in every step
	peer       int       // the position of the median peer

	stalls    [][]int        // each peer's steps that stand out
	allStalls int            // with the lesser ones that show how common stalls are
	lesser    []int          // each peer's part of those
	together  map[string]int // the part of all peers that stall in the same steps
}

func (g *peerGroup) newOutlierTest(m measure) *outlierTest {
	values := gridOf(g.peers, m.of)
	t := &outlierTest{peerGroup: g, measure: m, excess: values.excess(), noise: values.noise(), together: map[string]int{}}
	steps := float64(len(g.numbers))
	threshold := max(stallDeviations*min(t.noise, calmNoise(values, t.excess)), stallShare*g.step)
	totals := make([]float64, len(g.peers))
	for i, excess := range t.excess {
		totals[i] = stats.Sum(excess)
		t.typical = append(t.typical, stats.InterquartileMean(excess))
		var stalls []int
		lesser := 0
		for s, over := range excess {
			if over > threshold {
				stalls = append(stalls, s)
			}
			if over > threshold*2/3 {
				lesser++
			}
		}
		if g.nearlyAll(len(stalls)) && len(excess) >= minSteps {
			lesser = 0 // a persistent straggler does not make stalls common
		}
		t.stalls, t.lesser, t.allStalls = append(t.stalls, stalls), append(t.lesser, lesser), t.allStalls+lesser
		if len(stalls) > 1 {
			t.together[fmt.Sprint(stalls)] += lesser
		}
	}
	t.peer = slices.Index(totals, stats.LowMedian(totals))
	t.hasHotSpot = g.findHotSpots(m.cause)
	meanNoise := t.noise / math.Sqrt(steps)
	t.threshold = outlierThreshold(t.typical, meanNoise)
	if len(g.numbers) > 1 {
		t.threshold = max(t.threshold, significance(len(g.peers), len(g.numbers))*meanNoise*math.Sqrt(1+1/float64(len(g.peers)-1)))
	}
	return t
}

// calmNoise is the noise of the steps in which the rank with the worst stall
// had none. Among few peers, its stalls would otherwise pass for noise.
func calmNoise(values, excess grid) float64 {
	worst := slices.MaxFunc(excess, func(a, b []float64) int { return cmp.Compare(slices.Max(a), slices.Max(b)) })
	calm, limit := make(grid, len(values)), slices.Max(worst)/2
	for s, over := range worst {
		for i := range values {
			if over < limit {
				calm[i] = append(calm[i], values[i][s])
			}
		}
	}
	if len(calm[0]) < minSteps {
		return math.Inf(1)
	}
	return calm.noise()
}

// nearlyAll reports whether so many steps make lateness persistent.
func (g *peerGroup) nearlyAll(steps int) bool { return 5*steps >= 4*len(g.numbers) }

// check decides whether a peer is late in nearly every step, or stalls more often than chance allows.
func (t *outlierTest) check(i int) (c outlier, found bool) {
	c = outlier{outlierTest: t, position: i, doubt: t.doubt}
	if t.typical[i] >= t.threshold && t.typical[i] > 0 {
		for s, over := range t.excess[i] {
			if over > t.typical[i]/3 {
				c.late = append(c.late, s)
			}
		}
		if t.nearlyAll(len(c.late)) {
			c.persistent = len(t.numbers) >= minSteps
			return c, true
		}
	}
	if t.hasHotSpot[i] {
		c.late, c.persistent = nil, true
		for s := range t.numbers {
			c.late = append(c.late, s)
		}
		return c, true
	}
	// Stalls earn blame if chance would not have put so many on one rank. Those
	// that strike all ranks alike are noise.
	c.late = t.stalls[i]
	if len(c.late) == 0 || t.nearlyAll(len(c.late)) && t.typical[i] < t.threshold {
		return c, false
	}
	others := t.allStalls - max(t.lesser[i], t.together[fmt.Sprint(c.late)])
	if chance := concentration(len(c.late), len(c.late)+others, len(t.peers)); len(c.late) > 1 && chance < 1 && chance*t.coincidence(i) <= maxChance {
		return c, true
	}
	c.doubt = cmp.Or(c.doubt, "it stalled too rarely to rule out chance; record more steps to be sure")
	return c, others == 0 && slices.Max(t.excess[i]) > loneShare*t.step
}

// coincidence returns the chance that unrelated stalls are as alike as a peer's.
func (t *outlierTest) coincidence(i int) float64 {
	var places []string
	var sizes []float64
	for _, s := range t.stalls[i] {
		place := explainWork(t.cause, t.peers[i], t.peers[t.peer], []int{s}).key
		places, sizes = append(places, place), append(sizes, t.excess[i][s])
	}
	repeats := float64(min(len(places)-1, 2))
	switch {
	case places[0] == "" || len(slices.Compact(places)) > 1:
		return 1
	case slices.Max(sizes) <= sameSize*slices.Min(sizes):
		return math.Pow(sameSizeChance, repeats)
	}
	return math.Pow(samePlaceChance, repeats)
}
