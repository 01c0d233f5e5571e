package sql

import (
	"context"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/out/dataset"
)

// Run is the engine's Query plugin. It holds all the chosen traces in memory.
func Run(ctx context.Context, s *engine.Session, request *engine.Query) (*table.Report, error) {
	if request.Schema {
		return dataset.Schema(), nil
	}
	// A mistake in the query is better known before a long read.
	if err := Check(ctx, request.SQL); err != nil {
		return nil, err
	}
	j, err := s.Open(ctx, request.Input, engine.OpenOptions{AnyRuns: true, Microbatches: true, KeepsTraces: true})
	if err != nil {
		return nil, err
	}
	defer j.Close()
	numbers := j.FileNumbers()
	loaded, err := engine.Summarise(ctx, j, engine.Analysis[*dataset.Trace]{Summarise: func(x *index.Index) *dataset.Trace {
		if !j.MayBeChosen(x) {
			return nil // so that choosing ranks saves memory
		}
		return dataset.NewTrace(x, numbers[x.Trace.Meta().Path])
	}})
	if err != nil {
		return nil, err
	}
	traces := make([]*dataset.Trace, len(loaded.Traces))
	for i, c := range loaded.Traces {
		traces[i] = c.Value
		traces[i].Rank = c.Rank
	}
	result, err := Query(ctx, traces, request.SQL, request.Limits)
	if err != nil {
		return nil, err
	}
	report := loaded.Qualify(&table.Report{Tables: []*table.Table{result}})
	for _, t := range report.Tables[1:] {
		t.Hidden = true
	}
	return report, nil
}
