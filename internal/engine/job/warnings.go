package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
)

// maxNamed is how many files a warning names before it counts the rest.
const maxNamed = 5

func (r *Result[T]) readWarnings(skipped []Unreadable) []table.Warning {
	var report table.Report
	for _, file := range r.Unreadable {
		report.Warnf("unreadable_file", "left out %v", file.Err)
	}
	metas := make([]*event.Meta, len(r.Files))
	var empty, ignored []string
	for i, t := range r.Files {
		metas[i] = t.Meta
		if t.Meta.Events == 0 {
			empty = append(empty, t.File.Path)
		}
	}
	report.Warnings = append(report.Warnings, DamageWarnings(metas...)...)
	warnOfFiles(&report, event.InheritedLoss, metas, (*event.Meta).DescribeInheritedLosses)
	warnOfFiles(&report, event.UnreadWork, metas, (*event.Meta).DescribeUnreadWork)
	if len(empty) > 0 {
		report.Warnf("empty_trace", "no events in %s; check that the profiler's schedule reached an active step", ListPaths(empty))
	}
	for _, file := range skipped {
		if !isSideFile(file.Path) { // a command that copies every input meets these too
			ignored = append(ignored, file.Path)
		}
	}
	if len(ignored) > 0 {
		report.Warnf("skipped_files", "skipped %s of other kinds: %s", table.Plural(len(ignored), "file"), ListPaths(ignored))
	}
	return report.Warnings
}

// warnOfFiles gives one warning for all the files of which describe says anything.
func warnOfFiles(report *table.Report, code string, metas []*event.Meta, describe func(*event.Meta) string) {
	var paths []string
	var first string
	for _, meta := range metas {
		if text := describe(meta); text != "" {
			paths, first = append(paths, meta.Path), cmp.Or(first, text)
		}
	}
	if paths != nil {
		report.Warnf(code, "%s: %s", ListPaths(paths), first)
	}
}

// DamageWarnings returns a warning for each kind of fault in the files, with
// the kind as its code. A kind that many files share is reported once.
func DamageWarnings(metas ...*event.Meta) []table.Warning {
	type tally struct {
		first       string
		others      []string
		othersCount int
	}
	var kinds []string
	tallies := map[string]*tally{}
	for _, meta := range metas {
		for _, damage := range meta.Damage {
			if t := tallies[damage.Kind]; t != nil {
				t.others, t.othersCount = append(t.others, meta.Path), t.othersCount+damage.Count
				continue
			}
			kinds = append(kinds, damage.Kind)
			tallies[damage.Kind] = &tally{first: fmt.Sprintf("%s: %v", meta.Path, damage)}
		}
	}
	var warnings []table.Warning
	for _, kind := range kinds {
		t := tallies[kind]
		message := t.first
		if len(t.others) > 0 {
			message += fmt.Sprintf("; also %s in %s", table.Plural(t.othersCount, "time"), ListPaths(t.others))
		}
		warnings = append(warnings, table.Warning{Code: kind, Message: message})
	}
	return warnings
}

// RankWarnings returns Warnings, and what else a command that works by rank
// must say: ranks that are missing, duplicated or guessed. A single trace is
// not expected to be the whole job.
func (r *Result[T]) RankWarnings() []table.Warning {
	report := table.Report{Warnings: slices.Clone(r.Warnings)}
	if len(r.Missing) > 0 && len(r.Ranks)+len(r.Unreadable) > 1 {
		report.Warnf("missing_ranks", "%d of %d ranks have no trace: %s", len(r.Missing), r.WorldSize, table.FormatNumbers(r.Missing))
	}
	if len(r.Duplicates) > 0 {
		d := r.Duplicates[0]
		more := ""
		if len(r.Duplicates) > 1 {
			more = fmt.Sprintf(" (and %s more)", table.FormatCount(len(r.Duplicates)-1))
		}
		report.Warnf("duplicate_ranks", "left out %s%s: it covers the same time of rank %d as %s",
			d.Trace.File.Path, more, d.Trace.Rank, d.Of.File.Path)
	}
	if len(r.runs) > 1 {
		report.Warnf("mixed_jobs", "%s", describeRuns(r.runs))
	}
	var numbered []string
	for _, rank := range r.Ranks {
		first := rank.Cycles[0]
		if first.RankFrom == FromPosition && len(r.Ranks) > 1 {
			numbered = append(numbered, fmt.Sprintf("%s (%d)", first.File.Path, rank.Number))
		}
	}
	if at := slices.IndexFunc(r.Files, func(t *Trace[T]) bool { return t.Meta.Get(event.LacksKey).Exists() }); at >= 0 {
		t := r.Files[at]
		report.Warnf(string(isMerge), "%s: %s; results that need those are missing or inferred, so pass the ranks' own traces if you have them",
			t.File.Whole().Path, t.Meta.Get(event.LacksKey))
	}
	if len(numbered) > 0 {
		report.Warnf("rank_by_position", "no rank is recorded in %s, so ranks were assigned by file order", ListPaths(numbered))
	}
	for _, out := range []struct {
		reason
		explanation string
	}{
		{isMerge, "a merge of ranks would count them twice; pass it alone to analyse it"},
		{isStale, "written by kinetrace from recordings other than these"},
		{isNoRank, "no rank is stated, and the job's ranks are in the other traces"},
		{isForeign, "not written by PyTorch's profiler"},
	} {
		var paths []string
		for _, rec := range r.recordings {
			if rec.leftOut == out.reason {
				paths = append(paths, rec.Path)
			}
		}
		if len(paths) > 0 {
			report.Warnf(string(out.reason), "left out %s: %s", ListPaths(paths), out.explanation)
		}
	}
	return report.Warnings
}

// ListPaths names the first few paths, and counts the rest.
func ListPaths(paths []string) string {
	if len(paths) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:maxNamed], ", "), len(paths)-maxNamed)
	}
	return strings.Join(paths, ", ")
}
