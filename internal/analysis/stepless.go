package analysis

import (
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// KeepWithSteps is WithSteps, with a warning in the report if it leaves a trace out.
func KeepWithSteps[T any](r *table.Report, traces []pertrace.Result[T], source func(T) index.StepSource) []pertrace.Result[T] {
	kept := pertrace.WithSteps(traces, source)
	if len(kept) == len(traces) {
		return kept
	}
	first := 0
	for first < len(kept) && kept[first].Meta == traces[first].Meta {
		first++
	}
	r.Warnf("traces_without_steps", "left out %s with none of the job's steps, such as %s; pass one by itself to analyse it, or with --capture if it is a CUDA graph's capture",
		table.Plural(len(traces)-len(kept), "trace"), traces[first].Meta.Path)
	return kept
}
