package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

func exportCommand(r *engine.Export) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "export PATH... --to FORMAT -o OUT",
		Long: `Write a trace or a whole job for other tools.

parquet   The tables of 'kinetrace query', as OUT/TABLE/rank=N/*.parquet, for DuckDB, Polars
          or Spark. An earlier export at OUT is replaced whole.
pprof     Kernel time by Python stack, module, op and kernel, for 'go tool pprof'. Backward
          work is under its forward op. Copies and memsets are the sample type copy_time.
folded    The same stacks as text, for speedscope or flamegraph.pl: kernels only, in
          nanoseconds.

Each Parquet file's metadata has kinetrace.table and kinetrace.format_version. The sample types of
a pprof profile, for -sample_index, are kernel_time, kernels, copy_time and copies. Stacks add up
all ranks and steps, and kernels that overlap both count.`,
		Example: `  kinetrace export traces/ --to parquet -o tables/
  kinetrace export trace.json.gz --to pprof -o gpu.pb.gz
  kinetrace export traces/ --rank 0 --to folded -o - | flamegraph.pl > gpu.svg`,
		Args: needs("PATH..."),
	}
	addInputFlags(cmd, &r.Input)
	cmd.Flags().StringVar(&r.To, "to", "", "the `FORMAT` to write: parquet, pprof or folded")
	cmd.Flags().StringVarP(&r.Output, outputFlag, "o", "", "write to `OUT`: a folder for parquet; otherwise a file, compressed if it ends in .gz, or -")
	completeFlag(cmd, "to", engine.Parquet, engine.Pprof, engine.Folded)
	return cmd, running(r, &r.Paths)
}
