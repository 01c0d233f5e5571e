package stragglers

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// waitedShare of the step is how long all its peers must wait for a rank to make it
// a suspect on that alone.
const waitedShare = 0.1

// soleWaits returns, by rank and step number, how long even the second-last member
// of its collectives waited for the rank, with no compute to hide that.
func (r *Result) soleWaits() map[int]map[int]int64 {
	waits, steps := map[int]map[int]int64{}, slices.Sorted(slices.Values(r.Steps))
	for _, c := range r.Comm.Collectives {
		if _, compared := slices.BinarySearch(steps, c.Step); !compared || !c.HasWaits() || c.Group.SpansStages {
			continue
		}
		shortest := int64(math.MaxInt64)
		for _, p := range c.Parts {
			if p != c.Last {
				shortest = min(shortest, p.Duration-c.Last.Duration, p.Exposed)
			}
		}
		if waits[c.Last.Rank] == nil {
			waits[c.Last.Rank] = map[int]int64{}
		}
		waits[c.Last.Rank][c.Step] += shortest
	}
	return waits
}

// suspectLastArrival names the rank that the others waited for in most steps,
// although its own time does not stand clear of theirs. That happens when it began
// later and stays behind, or when every host is nearly as slow as it is.
func (r *Result) suspectLastArrival(groups []*peerGroup, job *replay.Job) {
	waits := r.soleWaits()
	if len(waits) == 0 {
		return
	}
	total := func(rank int) int64 { return stats.Sum(slices.Collect(maps.Values(waits[rank]))) }
	worst := slices.MaxFunc(slices.Sorted(maps.Keys(waits)), func(a, b int) int { return cmp.Compare(total(a), total(b)) })
	share := waitedShare
	if r.Doubt != "" {
		share = minShare // with too little evidence for anything else, any lead is of use
	}
	late := slices.DeleteFunc(slices.Clone(r.Steps), func(step int) bool { return float64(waits[worst][step]) <= share*float64(r.MeanStep) })
	if 3*len(late) < 2*len(r.Steps) {
		return
	}
	wait := stats.Mean(stats.Of(late, func(step int) int64 { return waits[worst][step] }))
	s := Straggler{
		Rank: worst, Cause: Unknown, Peer: NoPeer, LateSteps: late, Wait: wait, Cost: min(wait, job.Predict(replay.Scenario{Without: []int{worst}}).Gain),
		Doubt: cmp.Or(r.Doubt, "its peers need nearly as long for their own work, so fixing it may gain little"),
	}
	why := "none of its work is unusually slow, so it may just have started later"
	for _, g := range groups {
		at := slices.IndexFunc(g.peers, func(p *rank) bool { return p.id == worst })
		if at < 0 {
			continue
		}
		s.Host = g.peers[at].traces[0].Meta.Host()
		t := slices.MaxFunc(g.tests, func(a, b *outlierTest) int { return cmp.Compare(a.typical[at], b.typical[at]) })
		if 2*t.typical[at] > float64(wait) {
			s.Cause, s.Peer = t.cause, g.peers[t.peer].id
			why = explain(t.cause, g.peers[at], g.peers[t.peer], g.allSteps()).detail
		}
	}
	s.Detail = fmt.Sprintf("all its peers wait %s or more per step for it; %s", table.FormatDuration(wait), why)
	r.Suspects = []Straggler{s}
}
