package stragglers

import (
	"fmt"
	"math"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/comm"
)

var causePhrases = map[Cause]string{
	DataLoader: "its data loader", Host: "its host code", GPUCompute: "its GPU kernels", GPUMemcpy: "its GPU copies", Unknown: "an unknown cause",
}

func (r *Result) addHeadlines(report *table.Report) {
	switch {
	case len(r.Verdict) > 0:
		r.addVerdictHeadlines(report)
	case r.Uneven != nil && len(r.Suspects) == 0:
		report.Headlinef("No single rank is to blame.")
	case r.Imbalance != nil && len(r.Alone) == len(r.Accounts):
	case r.Doubt != "":
		report.Headlinef("Inconclusive: %s.%s", r.Doubt, r.stepSentence())
	case len(r.Suspects) > 0:
		report.Headlinef("Inconclusive: rank %d stands out, but %s.%s", r.Suspects[0].Rank, r.Suspects[0].Doubt, r.stepSentence())
	case r.Parts > 0:
		report.Headlinef("No straggler: over %d time windows (there are no step markers), none of the %d ranks is significantly slower than its peers.",
			r.Parts, len(r.Accounts)-len(r.Alone))
	default:
		report.Headlinef("No straggler: over %s, none of the %d ranks is significantly slower than its peers.%s",
			table.Plural(len(r.Steps), "step"), len(r.Accounts)-len(r.Alone), r.stepSentence())
	}
	if u := r.Uneven; u != nil {
		report.Headlinef("%s Balancing the ranks would save %s.", u.Evidence(), r.share(u.Cost))
	}
	if b := r.Imbalance; b != nil {
		report.Headlinef("%s Balancing the stages would save %s.", b.Evidence(), r.share(b.Cost))
	}
	if len(r.Alone) > 0 && len(r.Alone) < len(r.Accounts) {
		report.Headlinef("Not checked, because they have no peer to compare with: %s.", comm.NameRanks(r.Alone))
	}
	if r.Short != nil {
		report.Headlinef("Not checked, because they lack complete steps: %s.", comm.NameRanks(r.Short))
	}
	if unseen := r.Comm.WorldSize - len(r.Accounts); unseen > 0 && len(r.Verdict) == 0 && r.Doubt == "" {
		report.Headlinef("That leaves %d of the job's %d ranks unchecked, and the straggler may be among them.", unseen, r.Comm.WorldSize)
	}
	if len(r.SlowGroups) > 0 {
		g := r.SlowGroups[0]
		report.Headlinef("Network bottleneck: transfers in group %s (%s) are slow for all its ranks, which costs about %s per step.",
			g.Group.Label(), comm.NameRanks(g.Group.Members), table.FormatDuration(g.Cost))
	} else if len(r.Verdict) == 0 {
		r.addTransferHeadline(report)
	}
}

// stepSentence follows another sentence, or is empty.
func (r *Result) stepSentence() string {
	if r.Parts > 0 || len(r.Steps) == 0 {
		return ""
	}
	return " A step takes " + table.FormatDuration(r.MeanStep) + "."
}

// WhenLate says how often a rank is late, as in "4 of 5 steps".
func (r *Result) WhenLate(s Straggler) string {
	if r.Parts > 0 {
		return fmt.Sprintf("%d of %d time windows (there are no step markers)", s.LateParts, r.Parts)
	}
	return fmt.Sprintf("%d of %s", len(s.LateSteps), table.Plural(len(r.Steps), "step"))
}

// share words a cost, as in "43.4 ms a step, 35.1% of 124 ms".
func (r *Result) share(cost int64) string {
	text := table.FormatDuration(cost)
	if r.IsBound {
		text = "up to " + text
	}
	if r.Parts == 0 {
		text += " per step"
	}
	return fmt.Sprintf("%s, %s of %s", text, table.FormatShare(cost, r.MeanStep), table.FormatDuration(r.MeanStep))
}

func (r *Result) addVerdictHeadlines(report *table.Report) {
	s := r.Verdict[0]
	report.Headlinef("The job waits for rank %d, in %s, because of %s. That costs %s.", s.Rank, r.WhenLate(s), causePhrases[s.Cause], r.share(s.Cost))
	if len(r.Verdict) > 1 {
		report.Headlinef("There are %d stragglers in total. Delays in the same steps overlap, so their costs do not add up.", len(r.Verdict))
	}
	if r.SharedHost != "" {
		report.Headlinef("All the late ranks are on host %s: check that node.", r.SharedHost)
	}
}

// addTransferHeadline covers a slow group that has no similar one to be compared with.
func (r *Result) addTransferHeadline(report *table.Report) {
	const notable = 0.25
	if len(r.Steps) == 0 {
		return
	}
	var worst *comm.Total
	for _, t := range r.Comm.Totals(slices.Sorted(slices.Values(r.Steps))) {
		if worst == nil || t.Measured.Exposed > worst.Measured.Exposed {
			worst = t
		}
	}
	if worst == nil {
		return
	}
	if exposed := worst.Measured.Exposed / int64(len(r.Steps)); float64(exposed) > notable*float64(r.MeanStep) {
		rate := ""
		if _, bus := worst.Bandwidths(); !math.IsNaN(bus) {
			rate = fmt.Sprintf(", at a bus bandwidth of %.3g GB/s", bus)
		}
		report.Headlinef("All ranks of group %s spend %s per step in exposed %s transfers%s: the cause is the network or the message sizes. See kinetrace collectives.",
			worst.Group.Label(), table.FormatDuration(exposed), worst.Kind, rate)
	}
}
