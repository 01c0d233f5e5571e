package stragglers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// unevenShare of the step is what ranks that are late in turn must cost, beyond any
// stragglers, to be reported. Ordinary jitter costs less.
const unevenShare = 0.05

// schedulerNoise is what ranks that compute on shared cores cost each other by chance, in ns.
const schedulerNoise = 5_000_000

// Uneven says that a different rank is late each time.
type Uneven struct {
	// Cost is what the step would gain from Remedy, in which all but the stragglers
	// have the mean work of their peers in every step.
	Cost   int64
	Remedy replay.Scenario
	// Ranks were last in some step, by Delay on average. They are none if no one
	// rank is late for a whole step, but the last changes from collective to collective.
	Ranks  []int
	Delay  int64
	Cause  Cause
	Detail string
	Place  []string // as in a Straggler
}

// Evidence returns a sentence on who is late, and where.
func (u *Uneven) Evidence() string {
	if u.Ranks == nil {
		return "The last rank to arrive changes from one collective to the next, and waiting for it takes " + table.FormatDuration(u.Cost) + " per step."
	}
	return fmt.Sprintf("In different steps, %s take %s longer than their peers, because of %s: %s.",
		comm.NameRanks(u.Ranks), table.FormatDuration(u.Delay), sharedCausePhrases[u.Cause], u.Detail)
}

var sharedCausePhrases = map[Cause]string{
	DataLoader: "the data loader", Host: "host code", GPUCompute: "GPU kernels", GPUMemcpy: "GPU copies", Unknown: "an unknown cause",
}

// A lateTurn is the peer that took longest in one step.
type lateTurn struct {
	explanation
	rank   int
	cause  Cause
	excess float64
}

// canBeUneven reports whether there is evidence enough. A stage's only rank has no
// peers, but can still be compared with its own other steps.
func (r *Result) canBeUneven(ranks []*rank) bool {
	return r.Doubt == "" || len(ranks) > 1 && len(r.Stages) == len(ranks) && len(ranks) == r.Comm.WorldSize && len(r.Steps) >= minSteps
}

func (r *Result) findUneven(ranks []*rank, groups []*peerGroup, job *replay.Job) *Uneven {
	if !r.canBeUneven(ranks) {
		return nil
	}
	late := Remedy(r.Verdict...).LikePeers
	beyond := job.Predict(replay.Scenario{LikePeers: late, EvenRanks: true}).Gain - job.Predict(replay.Scenario{LikePeers: late}).Gain
	if float64(beyond) < unevenShare*float64(r.MeanStep) || !ranks[0].steps[0].of.HasGPU && beyond < schedulerNoise {
		return nil
	}
	u := &Uneven{Cause: Unknown, Remedy: replay.Scenario{EvenRanks: true}}
	for _, peer := range ranks {
		if !slices.Contains(late, peer.id) {
			u.Remedy.Levelled = append(u.Remedy.Levelled, peer.id)
		}
		if slices.Contains(r.Alone, peer.id) {
			groups = append(slices.Clip(groups), newPeerGroup([]*rank{peer, usualSelf(peer)}, ""))
		}
	}
	u.Cost = job.Predict(u.Remedy).Gain
	var turns []lateTurn
	for step := range ranks[0].steps {
		if turn, found := lastInStep(groups, step, late); found && 2*turn.excess > float64(beyond) {
			turns = append(turns, turn)
		}
	}
	inTurn := slices.Compact(slices.Sorted(slices.Values(stats.Of(turns, func(t lateTurn) int { return t.rank }))))
	switch len(inTurn) {
	case 0:
		return u
	case 1: // the stalls of one rank make a suspect
		return nil
	}
	byKey := map[string]float64{}
	for _, t := range turns {
		byKey[string(t.cause)+t.key] += t.excess
	}
	most := slices.Max(slices.Collect(maps.Values(byKey)))
	chief := slices.MaxFunc(turns, func(a, b lateTurn) int {
		return cmp.Or(cmp.Compare(byKey[string(a.cause)+a.key], byKey[string(b.cause)+b.key]), cmp.Compare(a.excess, b.excess))
	})
	excesses := stats.Of(turns, func(t lateTurn) float64 { return t.excess })
	u.Ranks, u.Delay, u.Cause, u.Detail, u.Place = inTurn, int64(stats.Mean(excesses)), chief.cause, chief.detail, chief.place.Names()
	if 2*most < stats.Sum(excesses) {
		u.Detail, u.Place = "a different place each time, such as "+chief.detail, nil
	}
	return u
}

// usualSelf returns a peer for a rank that has none: one whose every step is the rank's median one.
func usualSelf(r *rank) *rank {
	usual := stats.MedianItem(r.steps, rankStep.own)
	return &rank{id: NoPeer, steps: slices.Repeat([]rankStep{usual}, len(r.steps))}
}

// lastInStep explains the peer with the most time of its own in a step, among those that are not stragglers.
func lastInStep(groups []*peerGroup, step int, stragglers []int) (turn lateTurn, found bool) {
	var group *peerGroup
	var position int
	for _, g := range groups {
		for at, peer := range g.peers {
			if peer.id != NoPeer && !slices.Contains(stragglers, peer.id) && g.own[at][step] > turn.excess {
				group, position, turn.excess = g, at, g.own[at][step]
			}
		}
	}
	if group == nil {
		return turn, false
	}
	t, _ := group.largestExcess(position, []int{step})
	column := stats.Of(t.excess, func(row []float64) float64 { return row[step] })
	usual := group.peers[slices.Index(column, stats.LowMedian(column))]
	turn.rank, turn.cause = group.peers[position].id, t.cause
	turn.explanation = explain(t.cause, group.peers[position], usual, []int{step})
	return turn, true
}
