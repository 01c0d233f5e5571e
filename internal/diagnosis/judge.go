package diagnosis

import (
	"maps"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// A result is what one rule has found in a job.
type result struct {
	*rule
	// remedy is the rule's scenario, but for its changes within traces.
	remedy replay.Scenario
	cost   int64 // per step

	// The rest covers the ranks on which the fault mainly is.
	ranks   []int
	sites   []Site // the longest first, with times per step
	time    int64  // per step, of all its sites, even those too short to keep
	removed StepTimes
}

// judge returns the results that are findings, in the order of the rules.
//
// A cost is what the replay gains from one remedy alone. One cause can show in
// several ways: a rank that recompiles is also a straggler, and its step an outlier.
// So the rules are taken in order, causes before symptoms, and a result is dropped
// if those already kept explain it.
func (j *job) judge() (kept []*result) {
	for _, rule := range rules {
		r, applies := j.resultOf(rule)
		if !applies {
			continue
		}
		r.cost, _ = j.gain(r)
		if least := max(1, int64(rule.minShare*float64(j.meanStep()))); r.cost >= least && !j.isExplained(r, kept, least) {
			kept = append(kept, r)
		}
	}
	return kept
}

// isExplained reports whether other remedies leave a result too little to gain.
//
// A remedy for whole ranks or steps removes only a part of a fault: spreading a pause
// over two ranks leaves half of it. So against those, most of the gain must be left.
func (j *job) isExplained(r *result, others []*result, least int64) bool {
	rivals := slices.DeleteFunc(slices.Clone(others), func(other *result) bool { return !r.mayRepeat(other.rule) })
	if j.gainBeyond(rivals, r) < least {
		return true
	}
	rivals = slices.DeleteFunc(rivals, func(other *result) bool { return !r.isBroad() && !other.isBroad() })
	return 5*j.gainBeyond(rivals, r) < 3*r.cost
}

// gainBeyond returns what a remedy adds to others.
func (j *job) gainBeyond(others []*result, r *result) int64 {
	if len(others) == 0 {
		gain, _ := j.gain(r)
		return gain
	}
	with, complete := j.gain(append(slices.Clip(others), r)...)
	if !complete { // the traces do not have that combination, so leave their other changes out
		if rest := slices.DeleteFunc(slices.Clone(others), (*result).changesTraces); len(rest) < len(others) {
			return j.gainBeyond(rest, r)
		}
	}
	without, _ := j.gain(others...)
	return with - without
}

// mayRepeat reports whether two rules can find the same time. Others are different
// causes, even if both gains end at the same limit.
func (r *rule) mayRepeat(other *rule) bool {
	return r.isBroad() || other.isBroad() || r.transfer != nil && other.transfer != nil ||
		r.exposesHost && other.host != nil || other.exposesHost && r.host != nil
}

func (r *rule) isBroad() bool { return r.job != nil || r.wholeStep }

func (r *rule) changesTraces() bool { return r.host != nil || r.device != nil || r.trace != nil }

// gain replays some remedies together. It is not complete if a trace lacks their
// combination, and makes only a part of the changes.
func (j *job) gain(results ...*result) (gain int64, complete bool) {
	key := strings.Join(codesOf(results), codeSeparator)
	known, found := j.gains[key]
	if !found {
		var scenario replay.Scenario
		scenario, known.complete = j.scenarioOf(results)
		known.gain = j.replay.Predict(scenario).Gain
		j.gains[key] = known
	}
	return known.gain, known.complete
}

type knownGain struct {
	gain     int64
	complete bool
}

func codesOf(results []*result) (codes []string) {
	for _, r := range results {
		codes = append(codes, r.code)
	}
	return codes
}

func (j *job) scenarioOf(results []*result) (s replay.Scenario, complete bool) {
	for _, r := range results {
		s = s.With(r.remedy)
	}
	names, codes := make([]string, len(j.traces)), codesOf(results)
	complete = true
	for i := range j.traces {
		var whole bool
		names[i], whole = largestCombination(j.traces[i].Value.Replay.Changes, codes)
		complete = complete && whole
	}
	if slices.Max(names) != "" {
		s.ChangeOf = func(trace int) string { return names[trace] }
	}
	return s, complete
}

// largestCombination returns the name that has most of the codes and no others, and
// whether that is all of the codes which the names have.
func largestCombination(names, codes []string) (best string, whole bool) {
	most, present := 0, 0
	for _, name := range names {
		parts := strings.Split(name, codeSeparator)
		if slices.ContainsFunc(parts, func(code string) bool { return !slices.Contains(codes, code) }) {
			continue
		}
		if len(parts) == 1 {
			present++
		}
		if len(parts) > most {
			best, most = name, len(parts)
		}
	}
	return best, most == present
}

// resultOf gathers a rule's sites and its remedy, if it finds anything.
func (j *job) resultOf(rule *rule) (r *result, applies bool) {
	r = &result{rule: rule}
	if rule.job != nil {
		r.remedy, applies = rule.job(j)
		return r, applies
	}
	inTraces := rule.changesTraces() && j.gatherSites(r)
	inCalls := rule.transfer != nil && j.gatherCalls(r)
	return r, inTraces || inCalls
}

// gatherSites adds up a rule's sites over the ranks that have at least half as much
// of its time as the rank with the most. Ranks that have it on their path come first.
func (j *job) gatherSites(r *result) (found bool) {
	times := map[int]int64{}
	onPath := slices.ContainsFunc(j.traces, func(t pertrace.Result[Summary]) bool { return t.Value.Sites[r.code].OnPath })
	for _, t := range j.traces {
		if sites, has := t.Value.Sites[r.code]; has && sites.OnPath == onPath {
			times[t.Rank] += sites.Time
		}
	}
	if len(times) == 0 {
		return false
	}
	most := slices.Max(slices.Collect(maps.Values(times)))
	maps.DeleteFunc(times, func(_ int, time int64) bool { return 2*time < most })
	sums, steps := siteSums{}, 0
	r.ranks, r.removed = slices.Sorted(maps.Keys(times)), nil
	for _, t := range j.traces {
		if _, counts := times[t.Rank]; !counts {
			continue
		}
		sites := t.Value.Sites[r.code]
		r.time, steps = r.time+sites.Time, steps+t.Value.CriticalPath.Averaged
		for _, site := range sites.Longest {
			sums.add(site)
		}
		r.removed = append(r.removed, sites.Removed...)
	}
	r.removed.settle()
	r.time, r.sites = r.time/int64(max(1, steps)), sums.perStep(steps)
	return true
}

// gatherCalls asks a rule about every call of the job. A site's time is the
// transfer that no compute hides.
func (j *job) gatherCalls(r *result) (found bool) {
	claimOf, sums := r.transfer(j), siteSums{}
	for p, transfer := range j.replay.Transfers {
		if c := claimOf(p); c.share > 0 && p.Exposed > 0 {
			place := Place{What: string(p.Form.Kind), Detail: c.Detail, Group: groupName(p.Form.Group.Name, p.Form.Group.Description)}
			sums.add(Site{Place: place, Time: min(p.Unhidden, transfer)})
		}
	}
	r.sites = slices.SortedFunc(slices.Values(append(r.sites, sums.perStep(len(j.steps))...)), compareSites)
	r.remedy.Transfer = func(p *comm.Part) float64 { return 1 - claimOf(p).share }
	return len(sums) > 0
}
