package stragglers

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// imbalanceShare of the step is what uneven stages must cost to be reported.
const imbalanceShare = 0.05

// An Imbalance says that one pipeline stage has more to do than the others.
type Imbalance struct {
	// Cost is what the step would gain if every stage had the mean of their work.
	Cost        int64
	Stage       int
	Busy, Usual int64 // of that stage, and of the median one
	Detail      string
}

// Evidence returns a sentence on which stage is slow, and where.
func (b *Imbalance) Evidence() string {
	text := fmt.Sprintf("Stage %d is busy for %s per step, compared with %s for the median stage", b.Stage, table.FormatDuration(b.Busy), table.FormatDuration(b.Usual))
	if b.Detail != "" {
		text += " (" + b.Detail + ")"
	}
	return text + "."
}

func (r *Result) findImbalance(ranks []*rank, job *replay.Job) *Imbalance {
	if len(r.Stages) < 2 || len(r.Steps) == 0 {
		return nil
	}
	cost := job.Predict(replay.Scenario{EvenStages: true}).Gain
	if float64(cost) < imbalanceShare*float64(r.MeanStep) {
		return nil
	}
	busy := func(s replay.Stage) int64 { return s.Busy }
	slowest := slices.MaxFunc(r.Stages, func(a, b replay.Stage) int { return cmp.Compare(a.Busy, b.Busy) })
	usual := stats.MedianItem(r.Stages, busy)
	b := &Imbalance{Cost: cost, Stage: slices.Index(stats.Of(r.Stages, busy), slowest.Busy), Busy: slowest.Busy, Usual: usual.Busy}

	var pair []*rank
	for _, stage := range []replay.Stage{slowest, usual} {
		typical := stats.MedianItem(stage.Ranks, job.Busy)
		if at := slices.IndexFunc(ranks, func(r *rank) bool { return r.id == typical }); at >= 0 {
			pair = append(pair, ranks[at])
		}
	}
	if len(pair) == 2 {
		g := newPeerGroup(pair, "")
		t, _ := g.largestExcess(0, g.allSteps())
		b.Detail = explainWork(t.cause, pair[0], pair[1], g.allSteps()).detail
	}
	return b
}
