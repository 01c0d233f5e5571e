package stragglers

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/model/pipeline"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// A Result compares the ranks of a job.
type Result struct {
	// Verdict is the ranks that the job waits for, costliest first. Their costs
	// overlap, and do not add up.
	Verdict []Straggler
	// Suspects stand out, but on too little evidence.
	Suspects []Straggler
	// Uneven is set if ranks are late in turn, and Imbalance if a pipeline stage is slow.
	Uneven       *Uneven
	Imbalance    *Imbalance
	Stages       []replay.Stage
	Pipeline     *pipeline.Result // nil if no schedule is found
	Microbatches []pipeline.TaskTimes
	// IsBound is set if ranks are absent, so that a cost is at most what is stated.
	IsBound bool
	// Doubt says why there can be no verdict, or is empty.
	Doubt string
	// SharedHost is set if several ranks are late, all on one of several hosts.
	SharedHost string
	SlowGroups []SlowGroup
	// Alone is the ranks that have no peer to be compared with.
	Alone []int
	// Short is the ranks that lack so many steps that the others are judged
	// without them. They have no Accounts.
	Short []int
	// Parts is into how many parts traces without steps were cut to be judged, or 0.
	Parts int

	Steps    []int // the numbers of the steps that were compared
	MeanStep int64
	Accounts []RankAccounts // by rank
	Totals   []RankTotal
	Kernels  []KernelSpread
	Comm     *comm.Result
	Warnings []table.Warning
}

// RankAccounts has one rank's account of each of Result.Steps.
type RankAccounts struct {
	Rank  int
	Steps []*Account
}

// Analyse compares the ranks on the given steps, in ascending order, or on all.
// The matched collectives and the replay are of the same traces and steps.
func Analyse(traces []pertrace.Result[Summary], matched *comm.Result, job *replay.Job, steps []int) (*Result, error) {
	ranks := gatherRanks(traces)
	common, leftOut := chooseSteps(ranks, steps)
	if len(steps) > 0 && len(common) == 0 {
		return nil, fmt.Errorf("no step of %s was recorded completely by every rank; kinetrace info lists the steps", table.FormatNumbers(steps))
	}
	r := &Result{Steps: common, Comm: matched, Stages: job.Stages(), IsBound: job.IsBound}
	r.Totals, r.Kernels = sumKernels(ranks, len(steps) == 0 && (!leftOut || len(common) == 0))
	if len(common) < minSteps {
		if rest, out := withoutShortRanks(ranks, steps); out != nil {
			ranks, r.Short = rest, out
			r.Steps, _ = chooseSteps(ranks, steps)
		}
	}
	if leftOut {
		r.Warnings = append(r.Warnings, r.stepsWarning(common))
	}
	r.Warnings = append(r.Warnings, slices.Concat(matched.Warnings(), job.Warnings)...)
	r.findSchedule(traces)
	r.keepAccounts(ranks)
	r.judge(ranks, job)
	return r, nil
}

func (r *Result) keepAccounts(ranks []*rank) {
	var total float64
	for _, rank := range ranks {
		accounts := RankAccounts{Rank: rank.id}
		for _, step := range rank.steps {
			accounts.Steps, total = append(accounts.Steps, &step.Account), total+float64(step.Window)
		}
		r.Accounts = append(r.Accounts, accounts)
	}
	r.MeanStep = int64(total / float64(max(1, len(ranks)*len(r.Steps))))
}

// peerSets also notes the ranks that are alone.
func (r *Result) peerSets(ranks []*rank) (sets [][]*rank) {
	byID := map[int]*rank{}
	for _, rank := range ranks {
		byID[rank.id] = rank
	}
	for _, ids := range r.Comm.Peers() {
		var peers []*rank
		for _, id := range ids {
			if peer := byID[id]; peer != nil {
				peers = append(peers, peer)
			}
		}
		if len(peers) == 1 {
			r.Alone = append(r.Alone, peers[0].id)
		} else if peers != nil {
			sets = append(sets, peers)
		}
	}
	slices.Sort(r.Alone)
	return sets
}

func (r *Result) judge(ranks []*rank, job *replay.Job) {
	r.Imbalance = r.findImbalance(ranks, job)
	if cut := inParts(ranks); cut != nil {
		ranks, r.Parts = cut, len(cut[0].steps)
	}
	sets := r.peerSets(ranks)
	r.Doubt = r.doubt(ranks)
	if len(r.Steps) == 0 {
		return
	}
	var groups []*peerGroup
	var outliers []Straggler
	for _, peers := range sets {
		g := newPeerGroup(peers, r.Doubt)
		groups, outliers = append(groups, g), append(outliers, g.findOutliers()...)
	}
	if r.Parts > 0 {
		for i := range outliers {
			outliers[i].overWholeTrace(r.Parts, r.Steps)
		}
	}
	for _, s := range price(outliers, job) {
		if s.Doubt == "" {
			r.Verdict = append(r.Verdict, s)
		} else {
			r.Suspects = append(r.Suspects, s)
		}
	}
	r.Uneven = r.findUneven(ranks, groups, job)
	if r.Uneven != nil { // which explains the ranks that stalled once
		r.Suspects = slices.DeleteFunc(r.Suspects, func(s Straggler) bool { return slices.Contains(r.Uneven.Ranks, s.Rank) })
	}
	r.SlowGroups = r.findSlowGroups(job)
	if len(r.Verdict)+len(r.Suspects)+len(r.SlowGroups) == 0 && r.Uneven == nil {
		r.suspectLastArrival(groups, job)
	}
	for _, list := range [][]Straggler{r.Verdict, r.Suspects} {
		for i := range list {
			list[i].Step = r.MeanStep
		}
		slices.SortFunc(list, func(a, b Straggler) int { return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(a.Rank, b.Rank)) })
	}
	r.SharedHost = r.sharedHost()
}

func (r *Result) doubt(ranks []*rank) string {
	switch {
	case len(ranks) == 1 && r.Comm.WorldSize <= 1:
		return "there is only one rank"
	case len(r.Steps) == 0:
		return "no step was recorded by every rank"
	case len(ranks) == 1:
		return fmt.Sprintf("only 1 of the %d ranks was analysed", r.Comm.WorldSize)
	case len(r.Alone) == len(ranks):
		return "no collective links two ranks of one pipeline stage, so there are no peers to compare"
	case 2*len(ranks) < r.Comm.WorldSize:
		return fmt.Sprintf("only %d of the %d ranks were analysed", len(ranks), r.Comm.WorldSize)
	case r.Parts > 0:
	case len(r.Steps) == 1 && ranks[0].steps[0].of.Source == index.WholeTrace:
		return "the traces have no step markers; profile with a schedule, or pass --step-marker"
	case len(r.Steps) < minSteps:
		return fmt.Sprintf("the ranks have only %s in common, and %d are needed", table.Plural(len(r.Steps), "complete step"), minSteps)
	}
	return ""
}

func (r *Result) sharedHost() string {
	if len(r.Verdict) < 2 {
		return ""
	}
	host := r.Verdict[0].Host
	if slices.ContainsFunc(r.Verdict, func(s Straggler) bool { return s.Host != host }) ||
		!slices.ContainsFunc(r.Totals, func(t RankTotal) bool { return t.Host != host }) {
		return ""
	}
	return host
}
