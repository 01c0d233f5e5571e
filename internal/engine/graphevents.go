package engine

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/edit"
	"github.com/kinetrace/kinetrace/internal/edit/eventnode"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/graphs"
)

// GraphEvents matches CUDA event records to the graph nodes that made them.
type GraphEvents struct {
	Paths []string `json:"paths"` // must name one trace
	// Graphs and Records are files. By default they are those saved with the trace.
	Graphs  []string `json:"graphs,omitempty"`
	Records string   `json:"records,omitempty"`
	Output  string   `json:"output,omitempty"` // if set, gets a copy with the records as slices
}

func (r *GraphEvents) run(ctx context.Context, s *Session) (*table.Report, error) {
	j, err := s.findFiles(ctx, r.Paths, job.Options{Reread: r.Output != ""})
	if err != nil {
		return nil, err
	}
	defer j.Close()
	read, err := job.Read(ctx, j, func(ctx context.Context, file source.File, options event.ReadOptions) (*eventnode.Trace, *event.Meta, error) {
		t, err := eventnode.Read(ctx, file, options)
		if err != nil {
			return nil, nil, err
		}
		return t, t.Meta, nil
	})
	if err != nil {
		return nil, err
	}
	if len(read.Files) > 1 {
		return nil, Usagef("%s holds %d traces, but graphs and records belong to one process: name one trace", r.Paths[0], len(read.Files))
	}
	sideFiles, described, records, err := r.readSideFiles(read.Files[0].File)
	if err != nil {
		return nil, err
	}
	join, err := read.Files[0].Value.Resolve(described, records)
	if err != nil {
		return nil, err
	}
	report := graphEventsReport(join, read.Warnings)
	if r.Output != "" {
		spec := outputSpec{path: r.Output, args: r.Paths, traces: []source.File{read.Files[0].File}, protected: slices.Concat(j.Inputs(), sideFiles)}
		err = writeEventNodes(ctx, s, join, report, spec)
	}
	return report, err
}

// readSideFiles reads the files that the flags name, or else those saved with the trace.
func (r *GraphEvents) readSideFiles(trace source.File) (files []source.File, described []eventnode.Graph, records []eventnode.Record, err error) {
	files = localFiles(r.Graphs)
	file, hasRecords := source.Local(r.Records), r.Records != ""
	if len(files) == 0 {
		saved, ok := graphs.Companion(trace, graphs.GraphsCompanion)
		if !ok {
			return nil, nil, nil, Usagef("missing --graphs FILE: kinetrace.capture saved no graphs with %s", trace.Path)
		}
		files = []source.File{saved}
		if !hasRecords {
			file, hasRecords = graphs.Companion(trace, graphs.RecordsCompanion)
		}
	}
	described, err = eventnode.ReadGraphs(files...)
	if err != nil || !hasRecords {
		return files, described, nil, err
	}
	records, err = eventnode.ReadRecords(file)
	return append(files, file), described, records, err
}

func writeEventNodes(ctx context.Context, s *Session, join *eventnode.Join, report *table.Report, spec outputSpec) error {
	outs, err := s.planOutputs(spec)
	if err != nil {
		return err
	}
	defer outs.close()
	var written eventnode.Written
	path, err := outs.write(ctx, spec.traces[0], s.Cores, nil, func(out io.Writer) (err error) {
		written, err = join.Write(ctx, edit.Marking(out, "graph-events"), event.ReadOptions{Jobs: s.Cores})
		return err
	})
	if err != nil {
		return err
	}
	report.Headlinef("Wrote %s with %s.", edit.OutputName(path), table.Plural(written.Slices, "new graph_event_node slice"))
	if written.Untimed > 0 {
		report.Warnf("untimed_records", "no slice for %s: start_ns is missing or before the trace's base time; it counts from the epoch",
			table.Plural(written.Untimed, "resolved record"))
	}
	return nil
}

func graphEventsReport(join *eventnode.Join, warnings []table.Warning) *table.Report {
	report := &table.Report{Warnings: warnings}
	outcomes := report.Add("outcomes", "Outcomes",
		table.Text("outcome"), table.Count("records").Sum(), table.Count("launches"), table.Prose("meaning"))
	outcomes.Top = table.All
	rows := report.Add("records", "Records, in input order",
		table.Uint64("correlation"), table.Uint64("sync_id"), table.Uint64("graph_node_id").Optional(),
		table.ID("graph"), table.ID("node"), table.Text("reason"), table.Timestamp("start_us").Optional(), table.Text("source").Optional())
	counts, launches := map[eventnode.Reason]int{}, map[eventnode.Reason]map[uint64]bool{}
	for _, r := range join.Records {
		resolved := r.Reason == ""
		rows.Row(r.Correlation, table.If(r.Source == eventnode.FromRecords, r.SyncID), table.If(resolved, r.Node),
			table.If(resolved, int64(r.Node>>32)), table.If(resolved, int64(uint32(r.Node))),
			table.NonZero(string(r.Reason)), table.NonZero(r.StartNanos), r.Source)
		counts[r.Reason]++
		if launches[r.Reason] == nil {
			launches[r.Reason] = map[uint64]bool{}
		}
		launches[r.Reason][r.Correlation] = true
	}
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		outcomes.Row(cmp.Or(string(reason), "resolved"), counts[reason], len(launches[reason]), cmp.Or(reason.Meaning(), "matched to a node"))
	}
	report.Headlinef("Resolved %s of %s.", table.FormatCount(counts[""]), table.Plural(len(join.Records), "event record"))
	switch {
	case len(join.Records) == 0:
		report.Warnf("no_event_records", "there are no event records: give them with --records, or profile on CUDA 13 with enable_cuda_sync_events")
	case len(join.Replayed) == 0:
		report.Warnf("no_graph_ids", "no event of the trace has a graph node id, so no launch's graph is known")
	case counts[eventnode.UnknownGraph] > 0:
		report.Warnf("unknown_graphs", "the trace replays graphs %s, but --graphs describes %s for its rank", graphList(join.Replayed), graphList(join.Known))
	}
	if join.Disagreements > 0 {
		report.Warnf("records_disagree", "the trace already draws the nodes of %s at other times; check that the records are from this run",
			table.Plural(join.Disagreements, "record"))
	}
	return report
}
