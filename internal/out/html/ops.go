package html

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/ops"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// opsResult builds a view's table from only the rows that a page can hold, and
// one that sums the rest. Modules are a tree, whose totals need every row, and
// layers are not ranked.
func opsResult(traces []pertrace.Result[engine.Summaries], view ops.View, limit int) (result, error) {
	summary := traces[0].Value.Ops[view]
	if len(traces) > 1 {
		summary = ops.Merge(pertrace.Select(traces, func(s *engine.Summaries) ops.Summary { return s.Ops[view] }))
	}
	r := result{id: "ops", command: table.Suggestion{Command: "ops", By: string(view)}}
	if len(summary.Rows) > limit && view != ops.ByModule && view != ops.ByLayer {
		rest := ops.Summary{Rows: summary.Rows[limit:]}
		sum := rest.Total()
		sum.Key = richestKey(rest.Rows)
		summary.Rows, r.unbuilt = append(slices.Clip(summary.Rows[:limit]), sum), len(rest.Rows)-1
	}
	var err error
	r.Report, err = ops.Report(summary)
	return r, err
}

// richestKey returns the key that shows most of what the trace recorded. A view
// warns if no row has shapes, annotations or stacks, so the row that stands for
// these rows must have what they had.
func richestKey(rows []ops.Row) (key ops.Key) {
	for i := range rows {
		switch k := rows[i].Key; {
		case k.Dims != "":
			return k
		case k.Kind == ops.Op || k.Kind == ops.Annotation || k.Kind == ops.Source, key.Kind == "" && k.Kind == ops.GraphLabel:
			key = k
		}
	}
	return key
}
