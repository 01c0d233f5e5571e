package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/criticalpath"
	"github.com/kinetrace/kinetrace/internal/analysis/stragglers"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// notes says what takes a substantial part of the step, or may, and yet has no finding.
func (j *job) notes(parts []Part, findings []*result) (notes []string) {
	note := func(command table.Suggestion, format string, args ...any) {
		notes = append(notes, fmt.Sprintf(format, args...)+" See "+j.suggest(command))
	}
	isSubstantial := func(time int64) bool { return float64(time) > substantial*float64(j.meanStep()) }
	timeIn := func(cause depgraph.Cause) int64 {
		if at := slices.IndexFunc(parts, func(p Part) bool { return p.Name == PartOf(cause) }); at >= 0 {
			return parts[at].Time
		}
		return 0
	}
	path := table.Suggestion{Command: "critical-path"}

	// A finding such as compilation may be why a rank is late.
	isLeft := func(remedy replay.Scenario, key string) bool {
		return isSubstantial(j.gainBeyond(findings, &result{rule: &rule{code: key}, remedy: remedy}))
	}
	switch r := j.stragglers; {
	case len(r.Verdict) > 0:
	case len(r.Suspects) > 0:
		s := r.Suspects[0]
		size := "it costs " + table.FormatDuration(s.Cost)
		if s.Wait > s.Cost {
			size = "the other ranks wait " + table.FormatDuration(s.Wait)
		}
		if !isSubstantial(s.Cost) || isLeft(stragglers.Remedy(s), "suspect") {
			note(table.Suggestion{Command: "stragglers"}, "Rank %d may be a straggler (%s per step), but %s.", s.Rank, size, s.Doubt)
		}
	case isSubstantial(j.path.Waiting/max(1, j.path.Steps)) && isLeft(replay.Scenario{EvenRanks: true}, "waiting"):
		note(path, "No finding explains the time spent waiting for other ranks. The critical path shows which ranks are waited for.")
	}
	if s := j.loneStall(); s != nil {
		note(table.Suggestion{Command: "critical-path", Ranks: []int{s.rank}, Steps: []int{s.Number}},
			"Step %d takes %s on rank %d, over twice as long as on the median rank.", s.Number, table.FormatDuration(s.time()), s.rank)
	}
	if late := j.replay.Unexplained; isSubstantial(late) {
		note(path, "For %s per step, launched kernels do not start, and the trace does not show why. No finding covers this. The GPU may be running another process's work.", table.FormatDuration(late))
	}
	unclear := func(w table.Warning) bool { return w.Code == "concurrent_threads" }
	if slices.ContainsFunc(j.paths, func(t pertrace.Result[criticalpath.Summary]) bool {
		return slices.ContainsFunc(t.Value.Warnings, unclear)
	}) {
		note(table.Suggestion{Command: "breakdown"}, "Host time on the critical path may include waiting for other threads, so GPU idle time is the more reliable figure.")
	}
	if isSubstantial(timeIn(depgraph.HostCallback)) {
		note(path, "The GPU waits for host callbacks in a CUDA graph. No finding covers this.")
	}
	if isSubstantial(timeIn(depgraph.InProfiler)) {
		note(path, "Profiler overhead is not listed as a finding, because it goes away when you stop profiling.")
	}
	return notes
}

// loneStall returns the step in which one rank most exceeds the median of the
// others, if it takes over twice as long and that shows in the mean step. The
// others wait for it in a later step, or after the recording.
func (j *job) loneStall() (worst *rankStep) {
	most := int64(substantial * float64(j.meanStep()) * float64(len(j.steps)))
	for _, steps := range byNumber(j.steps) {
		longest := slices.MaxFunc(steps, func(a, b *rankStep) int { return cmp.Compare(a.time(), b.time()) })
		others := slices.DeleteFunc(steps, func(s *rankStep) bool { return s.rank == longest.rank })
		if usual := medianTime(others); len(others) > 0 && longest.time()-usual > max(most, usual) {
			worst, most = longest, longest.time()-usual
		}
	}
	return worst
}
