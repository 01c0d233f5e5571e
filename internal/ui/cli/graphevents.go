package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func graphEventsCommand(r *engine.GraphEvents) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "graph-events TRACE",
		Long: `Match CUDA event records to the event-record nodes of CUDA graphs.

The k-th record of a launch, by sync id, belongs to the k-th event-record node of its graph.
Traces hold no sync ids, so without --records only those cuda_event slices are resolved whose
node can be proved. Nothing is guessed: each unresolved record has a reason.

Without --graphs, the graphs and records are those that kinetrace.capture saved with the trace.
With -o, a copy of the trace is written with the resolved records as slices.

--graphs holds dicts from PyTorch's get_graph_data(). Each line of --records has correlation_id and
cuda_event_sync_id, and optionally device_id, stream_id and start_ns (since the epoch). Only records
that have a time are drawn.`,
		Example: `  kinetrace graph-events traces/rank0.1766658000123456789.pt.trace.json
  kinetrace graph-events trace.json.gz --graphs graphs.jsonl
  kinetrace graph-events trace.json.gz --graphs graphs.jsonl --records records.jsonl -o out.json.gz`,
		Args: needs("TRACE"),
	}
	set := cmd.Flags()
	set.StringArrayVar(&r.Graphs, "graphs", nil, "`FILE` of get_graph_data() dicts: JSON, JSON Lines or pickle (repeatable; default: found beside the trace)")
	set.StringVar(&r.Records, "records", "", "JSON Lines `FILE` of records with correlation_id and cuda_event_sync_id")
	addOutputFlag(cmd, &r.Output, "default: write nothing")
	return cmd, running(r, &r.Paths)
}
