package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/edit"
	"github.com/kinetrace/kinetrace/internal/edit/annotate"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/model/graphs"
)

// annotated is what became of one trace.
type annotated struct {
	annotate.Result
	output     string
	labelFiles []source.File
	warnings   []table.Warning
}

var annotateChanges = []struct {
	change, meaning string
	count           func(annotated) int
}{
	{"labelled", "graphed events that have a label", func(a annotated) int { return a.Labelled }},
	{"moved", "events moved to their label's stream, or the default one", func(a annotated) int { return a.Moved }},
	{"separated", "overlapping events moved to a free lane", func(a annotated) int { return a.Separated }},
	{"shifted", "starts delayed to remove a small overlap; ends are kept", func(a annotated) int { return a.Shifted }},
	{"flows_moved", "flow arrows moved with their event", func(a annotated) int { return a.FlowsMoved }},
	{"flows_removed", "flow arrows with nothing left to point at", func(a annotated) int { return a.FlowsRemoved }},
	{"ranges_moved", "GPU annotations moved with their kernels", func(a annotated) int { return a.RangesMoved }},
	{"ranges_widened", "GPU annotations widened to span their replicas", func(a annotated) int { return a.RangesWidened }},
	{"ranges_removed", "replicas of GPU annotations, and those on lanes without work", func(a annotated) int { return a.RangesRemoved }},
	{"lanes_named", "lanes given a name", func(a annotated) int { return a.LanesNamed }},
	{"lanes_emptied", "lanes left with no event, whose names were removed", func(a annotated) int { return a.LanesEmptied }},
}

func annotateReport(result *job.Result[annotated], onlyLanes bool) *table.Report {
	report := &table.Report{Warnings: slices.Concat(result.Warnings, groupedWarnings(result.Files))}
	changes := report.Add("changes", "Changes", table.Text("change"), table.Count("count"), table.Prose("meaning"))
	changes.Top = table.All
	for _, kind := range annotateChanges {
		total := 0
		for _, t := range result.Files {
			total += kind.count(t.Value)
		}
		changes.Row(kind.change, total, kind.meaning)
	}
	files := report.Add("files", "Files written", table.ID("rank"), table.Path("path").Hidden(), table.Path("output"),
		table.Count("graphed").Sum(), table.Count("labelled").Sum(), table.Percent("labelled_pct").As("share"))
	used := report.Add("annotations", "Annotation files used", table.ID("rank"), table.Path("path").Hidden(), table.Path("annotations"))
	graphed, labelled := 0, 0
	for _, t := range result.Files {
		rank, a := table.If(t.Rank != job.NoRank, t.Rank), t.Value
		files.Row(rank, t.File.Path, a.output, a.Graphed, a.Labelled, table.Share(a.Labelled, a.Graphed))
		for _, file := range a.labelFiles {
			used.Row(rank, t.File.Path, file.Path)
		}
		graphed, labelled = graphed+a.Graphed, labelled+a.Labelled
	}

	written := table.Plural(len(result.Files), "trace")
	files.Hidden = len(result.Files) == 1
	if files.Hidden {
		written = edit.OutputName(result.Files[0].Value.output)
	}
	if len(result.Unreadable) > 0 {
		written += fmt.Sprintf(", and left out %d", len(result.Unreadable))
	}
	if onlyLanes {
		report.Headlinef("Laid out %s. Wrote %s.", table.Plural(graphed, "graphed event"), written)
	} else {
		report.Headlinef("Labelled %s of %s. Wrote %s.", table.FormatCount(labelled), table.Plural(graphed, "graphed event"), written)
	}
	return report
}

// groupedWarnings gives each code once, with the first file's message.
func groupedWarnings(traces []*job.Trace[annotated]) (warnings []table.Warning) {
	counts := map[string]int{}
	for _, t := range traces {
		for _, w := range t.Value.warnings {
			counts[w.Code]++
			if counts[w.Code] == 1 {
				warnings = append(warnings, table.Warning{Code: w.Code, Message: t.File.Path + ": " + w.Message})
			}
		}
	}
	for i, w := range warnings {
		if others := counts[w.Code] - 1; others > 0 {
			warnings[i].Message += fmt.Sprintf(" (and %s like it)", table.Plural(others, "trace"))
		}
	}
	return warnings
}

func annotateWarnings(survey *annotate.Survey, labels *graphs.Labels, done annotated, rank int) []table.Warning {
	var report table.Report
	inTrace, inLabels := survey.Graphs(), labels.Graphs()
	unlabelled := slices.DeleteFunc(slices.Clone(inTrace), func(graph int) bool {
		_, found := slices.BinarySearch(inLabels, graph)
		return found
	})
	switch {
	case done.Graphed == 0 || done.Labelled == 0 && len(done.labelFiles) > 0:
		report.Warnf("nothing_matched", "nothing matched: %s", whyNothingMatched(survey, inTrace, inLabels, unlabelled))
	case done.Labelled > 0 && len(unlabelled) > 0:
		report.Warnf("unlabelled_graphs", "the annotations have no label for %d of the %d graphs replayed: %s", len(unlabelled), len(inTrace), graphList(unlabelled))
	}
	if i := slices.IndexFunc(done.labelFiles, func(file source.File) bool { return isOfOtherRank(file, rank) }); i >= 0 {
		report.Warnf("annotations_of_other_rank", "it is rank %d, but %s is named for another; node ids repeat from rank to rank, so labels may be wrong",
			rank, done.labelFiles[i].Path)
	}
	if labels.Conflicts > 0 {
		report.Warnf("conflicting_annotations", "the annotation files disagree on %s, so the later file was used; if they are from different runs, choose with -a",
			table.Plural(labels.Conflicts, "node"))
	}
	if len(labels.Placeholders) > 0 {
		report.Warnf("placeholder_values", "pickles are read as data only, so objects of these classes became text: %.300s", strings.Join(labels.Placeholders, ", "))
	}
	if len(labels.Renamed) > 0 {
		report.Warnf("profiler_keys", "these label keys belong to the profiler, and were written with the prefix %s: %s",
			graphs.RenamedPrefix, strings.Join(labels.Renamed, ", "))
	}
	return report.Warnings
}

func whyNothingMatched(survey *annotate.Survey, inTrace, inLabels, unlabelled []int) string {
	switch {
	case len(inTrace) == 0 && survey.HIPLaunches > 0:
		return "the trace replays HIP graphs, and ROCm records no graph node ids"
	case len(inTrace) == 0 && survey.CUDALaunches > 0 && !survey.HasGraphIDs:
		return "the trace replays graphs but has no graph node ids, which need CUDA 12 and a PyTorch built after February 2026"
	case len(inTrace) == 0:
		return "the trace holds no work of a CUDA graph replay"
	case len(inLabels) == 0:
		return "the annotations are empty; mark_kernels needs enable_annotations=True, cuda-bindings and a driver of 13.1 or newer"
	case len(unlabelled) < len(inTrace):
		return "the annotations name the trace's graphs but none of its nodes, so they are probably from another run"
	}
	return fmt.Sprintf("the trace replays graphs %s, but the annotations are for graphs %s; save them in the same process, after the graphs are instantiated",
		graphList(inTrace), graphList(inLabels))
}

// graphList names the first few of some ascending graph ids.
func graphList(ids []int) string {
	const most = 8
	switch {
	case len(ids) == 0:
		return "none"
	case len(ids) > most:
		return fmt.Sprintf("%s and %d more", table.FormatNumbers(ids[:most]), len(ids)-most)
	}
	return table.FormatNumbers(ids)
}
