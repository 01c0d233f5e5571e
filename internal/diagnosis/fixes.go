package diagnosis

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// A fix is what one rule would change in one trace.
type fix struct {
	*rule
	change replay.Change
	// removed is the time that the change takes away. The step can
	// shrink by no more, and usually does by less.
	removed StepTimes
	factors map[index.StepID]float64 // of the steps that shrink as a whole
	taken   threadTimes
	// The sites on the path, if there are any, replace the others.
	sites, sitesOnPath siteCounter
}

// findFixes divides the host time and device work of a trace's steps among the
// rules. Each piece goes to the first rule that claims it, whether or not it is on
// the critical path: what a fix is worth is for the replay to say.
func (p *pass) findFixes() []*fix {
	var all, onHost, onDevice []*fix
	judgeHost := p.hostNotJudged == ""
	for _, r := range rules {
		f := &fix{rule: r}
		if r.host != nil && judgeHost {
			onHost = append(onHost, f)
		}
		if r.device != nil {
			onDevice = append(onDevice, f)
		}
		if r.device != nil || judgeHost {
			all = append(all, f)
		}
		if r == &startup && len(p.stalls) > 0 {
			judgeHost = false // first calls allocate, sync and run slowly as no warm step does
		}
	}
	if p.couldSave(p.exposed, noticeable/2) {
		free := p.ownTime()
		for _, f := range onHost {
			p.takeHostTime(f, free)
		}
	}
	p.offerWork(onDevice)
	for i, f := range all {
		if f.trace != nil {
			f.trace(p, f, all[:i])
			p.shrinkWork(f)
		}
		f.removed.settle()
	}
	return slices.DeleteFunc(all, func(f *fix) bool { return !p.couldSave(f.bound(p), f.minShare) })
}

// couldSave reports whether a time is worth a replay. It asks for only half of a
// rule's share, so that a fix which matters in a job is made on all its ranks.
func (p *pass) couldSave(time int64, share float64) bool {
	return time > 0 && float64(time) >= share/2*float64(p.time)
}

// bound returns the most that a fix could save in all steps together.
func (f *fix) bound(p *pass) int64 {
	removed := f.removed.sum()
	switch {
	case len(f.change.Work) > 0:
		return removed
	case len(f.change.SkippedWaits) > 0:
		return p.exposed
	}
	return min(removed, p.exposed)
}

func (p *pass) offerWork(fixes []*fix) {
	for i := range p.Work {
		id, w := index.WorkID(i), &p.Work[i]
		if !w.OnTimeline || w.Class == index.Communication || !p.covers(w.Step) {
			continue
		}
		for _, f := range fixes {
			if c := f.device(p, id); c.share > 0 {
				f.change.ScaleWork(id, 1-c.share)
				f.sites.add(c, w.Length())
				f.removed.add(p.Steps[w.Step].Number, int64(c.share*float64(w.Length())))
				break
			}
		}
	}
}

// Remedies are the fixes for one trace, in all of its phases. They leave out those that are too small to matter.
type Remedies struct{ fixes []*fix }

// FindRemedies is for a caller that needs no Summary.
func FindRemedies(x *index.Index, options Options) (r Remedies) {
	whole, byPhase := newPass(x, options), stepsByPhase(x, options.Steps)
	if len(byPhase) < 2 {
		return Remedies{whole.findFixes()}
	}
	for _, phase := range slices.Sorted(maps.Keys(byPhase)) {
		r.fixes = append(r.fixes, whole.narrowed(byPhase[phase]).findFixes()...)
	}
	return r
}

// Of returns what the remedy of the finding with a code changes.
func (r Remedies) Of(code string) (change replay.Change) {
	for _, f := range r.fixes {
		if f.code == code {
			change.Add(f.change)
		}
	}
	return change
}

func changesOf(fixes []*fix) map[string]replay.Change {
	changes := map[string]replay.Change{}
	for _, f := range fixes {
		changes[f.code] = f.change
	}
	return changes
}

// A combination of fixes is named by their codes, in the order of the rules.
const codeSeparator = "+"

// mostCombined is how many of a trace's fixes are replayed in every combination.
const mostCombined = 4

// addCombinations adds the combinations of the largest fixes. Which fixes become
// findings is known only once the job is replayed, and by then the trace is gone.
func addCombinations(x *index.Index, changes map[string]replay.Change, fixes []*fix, graph *replay.Graph) {
	promise := make([]float64, len(fixes)) // in multiples of what makes a finding
	if len(fixes) > mostCombined {
		x.Trace.Each(len(fixes), func(i int) { promise[i] = float64(graph.Estimate(fixes[i].change)) / fixes[i].minShare })
	}
	largest := list.Top(promise, mostCombined, func(a, b *float64) int { return cmp.Compare(*b, *a) })
	slices.Sort(largest)
	for subset := range uint(1) << len(largest) {
		if bits.OnesCount(subset) < 2 {
			continue
		}
		var codes []string
		var combined replay.Change
		for bit, at := range largest {
			if subset&(1<<bit) != 0 {
				codes = append(codes, fixes[at].code)
				combined.Add(fixes[at].change)
			}
		}
		changes[strings.Join(codes, codeSeparator)] = combined
	}
}
