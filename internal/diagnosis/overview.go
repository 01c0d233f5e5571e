package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis"
	"github.com/kinetrace/kinetrace/internal/analysis/health"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/check"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// An Overview says what was recorded.
type Overview struct {
	Simulated bool
	GPUs      []string // the distinct names, ascending
	Devices   int
	Ranks     int
	WorldSize int    // 0 if the traces do not say
	Layout    string // such as "2 data x 4 pipeline", as far as it is known
	// Steps counts those that the figures cover, and LeftOut the partial ones.
	Steps, LeftOut int
	AllPartial     bool // the steps covered are partial, since there are no others
	StepSource     index.StepSource
	Idle           int64 // a server's time between those steps, on the mean rank
}

func (o *Overview) hasSteps() bool { return o.StepSource != index.WholeTrace }

// Trust says whether the figures can be relied on.
type Trust struct {
	Errors, Warnings []string // the rules of validate that found such, ascending
	HostNotJudged    string   // why host time was not judged, or ""
}

// A Spread is the lengths of the steps of one phase. For Median, a step is its
// median rank; the other figures take in every rank.
type Spread struct {
	Phase                     event.BatchPhase
	Steps                     int
	Mean, Median, Least, Most int64
	Rate                      analysis.Throughput
}

func (j *job) overview() Overview {
	o := Overview{Ranks: len(j.stragglers.Totals), WorldSize: j.stragglers.Comm.WorldSize, Layout: j.stragglers.Comm.Layout().String()}
	devices, steps := map[int]int{}, map[int]int{}
	for _, c := range j.traces {
		s := &c.Value
		o.Simulated = o.Simulated || s.Simulated
		if !o.StepSource.IsInferred() { // say so even if only one rank's steps are inferred
			o.StepSource = s.CriticalPath.StepSource
		}
		devices[c.Rank], steps[c.Rank] = max(devices[c.Rank], s.Devices), steps[c.Rank]+s.CriticalPath.Averaged
		o.Steps, o.LeftOut = max(o.Steps, steps[c.Rank]), max(o.LeftOut, len(s.CriticalPath.Steps)-s.CriticalPath.Averaged)
		if s.GPU != "" && !slices.Contains(o.GPUs, s.GPU) {
			o.GPUs = append(o.GPUs, s.GPU)
		}
	}
	o.AllPartial = len(j.steps) > 0 && !slices.ContainsFunc(j.steps, func(s *rankStep) bool { return !s.Partial })
	o.Idle = stats.Sum(stats.Of(j.steps, func(s *rankStep) int64 { return s.Idle })) / int64(max(1, len(steps)))
	for _, n := range devices {
		o.Devices += n
	}
	slices.Sort(o.GPUs)
	return o
}

func (j *job) trust(all []pertrace.Result[Summary]) Trust {
	checked := health.Job{Traces: pertrace.Select(all, func(s *Summary) health.Summary { return s.Health }), WorldSize: j.stragglers.Comm.WorldSize}
	present := map[int]bool{}
	for _, c := range checked.Traces {
		checked.Files, present[c.Rank] = append(checked.Files, c.Value), true
	}
	for rank := range min(checked.WorldSize, 1<<20) {
		if !present[rank] && !j.options.RanksChosen {
			checked.Missing = append(checked.Missing, rank)
		}
	}
	statuses, byStatus := health.Report(checked, health.Options{}).Table("rules"), map[any][]string{}
	for row := range statuses.Rows() {
		status := statuses.Cell(row, "status")
		byStatus[status] = append(byStatus[status], fmt.Sprint(statuses.Cell(row, "rule")))
	}
	distinct := func(s check.Status) []string {
		return slices.Compact(slices.Sorted(slices.Values(byStatus[string(s)])))
	}
	t := Trust{Errors: distinct(check.Failed), Warnings: distinct(check.Warned)}
	for _, c := range j.traces {
		t.HostNotJudged = cmp.Or(t.HostNotJudged, c.Value.HostNotJudged)
	}
	return t
}

func (j *job) spreads() (spreads []Spread) {
	phases := map[event.BatchPhase][][]*rankStep{} // each by position, as step numbers can repeat from one cycle of a rank to the next
	position := map[int]int{}
	for _, s := range j.steps {
		steps, at := phases[s.Batch.Phase], position[s.rank]
		for len(steps) <= at {
			steps = list.Append(steps, nil)
		}
		steps[at], phases[s.Batch.Phase], position[s.rank] = append(steps[at], s), steps, at+1
	}
	for _, phase := range slices.Sorted(maps.Keys(phases)) {
		steps := slices.DeleteFunc(phases[phase], func(steps []*rankStep) bool { return steps == nil })
		times := stats.Of(slices.Concat(steps...), (*rankStep).time)
		var infos []*index.StepInfo // of the steps that serve requests
		for _, s := range slices.Concat(steps...) {
			if s.Batch != (event.Batch{}) {
				infos = list.Append(infos, s.StepInfo)
			}
		}
		spreads = append(spreads, Spread{
			phase, len(steps), stats.Mean(times), stats.Median(stats.Of(steps, medianTime)), slices.Min(times), slices.Max(times), analysis.ThroughputOf(infos),
		})
	}
	return spreads
}
