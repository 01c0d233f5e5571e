package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func annotateCommand(r *engine.Annotate) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "annotate PATH...",
		Long: `Label the kernels of CUDA graph replays, and lay them out so that viewers hide none.

The labels come from the rank's kernel_annotations_rank<N>_*.pkl files, beside the trace or one
folder up, which are read as data only. Each graphed event moves to its label's stream, or else
to the default stream. A small overlap delays its start; a larger one moves it to a free lane.
The recorded values stay in original_stream and original_ts, and eager work is never changed.

The copy of x.json.gz is x.annotated.json.gz. Given a folder, every rank is annotated.

Label files may end in .pkl, .pickle or .json, and may be compressed. Those in the folder above
are read first, in name order, and later files win. A file without a rank in its name is used only
for a job of one process.`,
		Example: `  kinetrace annotate traces/step_14/000000.77.pt.trace.json.gz
  kinetrace annotate trace.json.gz -a forward.pkl -a backward.pkl -o labelled.json.gz
  kinetrace annotate traces/ -o annotated/
  kinetrace annotate trace.json.gz --no-annotations`,
		Args: needs("PATH..."),
	}
	set := cmd.Flags()
	set.StringArrayVarP(&r.Annotations, "annotations", "a", nil, "pickle or JSON `FILE` of labels (repeatable; default: found by rank)")
	addOutputFlag(cmd, &r.Output, "default: beside each trace")
	set.Int64Var(&r.DefaultStream, "default-stream", r.DefaultStream, "`STREAM` of graphed events whose label names none")
	set.Float64Var(&r.MaxAdjustMicros, "max-adjust-us", r.MaxAdjustMicros, "delay a start to remove an overlap of up to `US` microseconds")
	set.BoolVar(&r.NoAnnotations, "no-annotations", false, "only tidy the lanes")
	set.BoolVar(&r.KeepLanes, "keep-lanes", false, "only write the labels")
	return cmd, running(r, &r.Paths)
}
