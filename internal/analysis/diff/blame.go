package diff

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// A Blame says for whom the ranks wait more, or less, in the new run.
type Blame struct {
	// Ranks are those that changed, ascending. There are none if the change is in
	// ranks that are late in turn.
	Ranks []int
	// Explained is the part of the step's change that the replay puts down to them.
	Explained int64
	// Own is the change in their own time, and Ops that in their mean step, by op.
	Own int64
	Ops []Change
}

// findBlame looks for the ranks behind a change in the step.
//
// When one rank slows down, the others spend the difference waiting, so the mean
// rank's largest change is in a collective that did not change at all. Both runs
// are therefore replayed with a suspect taken out. It is to blame if most of the
// difference between the runs goes with it, and its own time changed by that much
// more than the others'.
func findBlame(p pairing, base, next phase) *Blame {
	total := p.all.total()
	if len(p.byRank) < 2 || base.job == nil || next.job == nil || total.Delta() == 0 || !total.isClear() {
		return nil
	}
	explainedBy := func(s replay.Scenario) int64 { return next.job.Predict(s).Gain - base.job.Predict(s).Gain }
	if suspects, others := p.splitByChange(total.Delta()); len(suspects) > 0 {
		changed := pair{base.group(suspects...), next.group(suspects...)}
		excess := changed.ownDelta() - pair{base.group(others...), next.group(others...)}.ownDelta()
		// The others are evened out, or pauses that the suspects hid would take their place.
		explained := explainedBy(replay.Scenario{Without: suspects, EvenRanks: true})
		if isMostOf(excess, total.Delta()) && isMostOf(explained, total.Delta()) {
			return &Blame{suspects, explained, changed.ownDelta(), changed.compare(false).Ops}
		}
	}
	// Evening ranks out removes the waiting for a pause, and keeps the pause itself.
	// So it is weighed against the change in what is not the ranks' own time.
	waiting := total.Delta() - p.all.ownDelta()
	if explained := explainedBy(replay.Scenario{EvenRanks: true}); isMostOf(explained, waiting) && isMostOf(2*explained, total.Delta()) {
		return &Blame{Explained: explained, Own: p.all.ownDelta()}
	}
	return nil
}

// isMostOf reports whether a change goes the same way as another, by over half as much.
func isMostOf(part, whole int64) bool { return (part > 0) == (whole > 0) && 2*abs(part) > abs(whole) }

// splitByChange finds the suspects: the ranks whose own time moved with the step,
// and more like that of the rank that moved most than that of the one that moved least.
func (p pairing) splitByChange(delta int64) (suspects, others []int) {
	moved := stats.Of(p.byRank, pair.ownDelta)
	least, most := slices.Min(moved), slices.Max(moved)
	if delta < 0 {
		least, most = most, least
	}
	for i, rank := range p.byRank {
		if isMostOf(moved[i]-least, most-least) {
			suspects = append(suspects, rank.base.ranks[0])
		} else {
			others = append(others, rank.base.ranks[0])
		}
	}
	slices.Sort(suspects)
	return suspects, others
}

// mark notes, on the rows of the mean rank, which changed on the blamed ranks and
// which are the others' waiting for them.
func (b *Blame) mark(changes []Change, ranks int) {
	theirs := map[Key]int64{} // their part in the mean rank's change
	for _, c := range b.Ops {
		theirs[c.Key] = c.Delta() * int64(len(b.Ranks)) / int64(ranks)
	}
	all := map[Key]int64{}
	for _, c := range changes {
		all[c.op()] += c.Delta()
	}
	awaited := "varying ranks"
	if b.Ranks != nil {
		awaited = comm.NameRanks(b.Ranks)
	}
	for i := range changes {
		c := &changes[i]
		switch delta, own := all[c.op()], theirs[c.op()]; {
		case c.Delta() == 0 || (c.Delta() > 0) != (b.Explained > 0) || (delta > 0) != (b.Explained > 0):
		case c.Kind == Communication:
			// A wait that moves from rank to rank looks like noise on each.
			if c.isClear() || isMostOf(delta, b.Explained) {
				c.WaitsFor = awaited
			}
		case (own > 0) == (delta > 0) && 4*abs(own) > 3*abs(delta):
			c.OnRanks = b.Ranks
		}
	}
}
