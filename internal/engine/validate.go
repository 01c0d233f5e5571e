package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/kinetrace/kinetrace/internal/analysis/health"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/check"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// Validate checks traces for damage and for faults that spoil their numbers.
type Validate struct {
	Paths []string `json:"paths,omitempty"`
	// ListRules asks for a description of the rules instead, and needs no trace.
	ListRules bool     `json:"list_rules,omitempty"`
	Only      []string `json:"only,omitempty"` // names of rules; none means all
	Skip      []string `json:"skip,omitempty"`
	Strict    bool     `json:"strict,omitempty"` // a warning fails the report too
	// MaxSkewMicros is the clock skew up to which a device earns a warning, not an error.
	MaxSkewMicros float64 `json:"max_skew_us"`
	// MaxEvents is how many flagged events to list for each rule and trace; 0 means all.
	MaxEvents int `json:"max_events"`
}

func newValidate() Request {
	return &Validate{MaxSkewMicros: float64(check.DefaultMaxSkew.Microseconds()), MaxEvents: 20}
}

func (r *Validate) options() (health.Options, error) {
	options := health.Options{Only: r.Only, Skip: r.Skip, Strict: r.Strict}
	if err := options.Validate(); err != nil {
		return options, UsageError{err}
	}
	if isTime := r.MaxSkewMicros >= 0 && r.MaxSkewMicros <= 1e15; !isTime {
		return options, Usagef("--max-skew-us is %v: give a number of microseconds, 0 or more", r.MaxSkewMicros)
	}
	if r.MaxEvents < 0 {
		return options, Usagef("--max-events is %d: give a number of events, or 0 for all", r.MaxEvents)
	}
	options.MaxSkew = cmp.Or(time.Duration(r.MaxSkewMicros*1e3), -1)
	options.MaxEvents = cmp.Or(r.MaxEvents, table.All)
	return options, nil
}

func (r *Validate) run(ctx context.Context, s *Session) (*table.Report, error) {
	options, err := r.options()
	if err != nil {
		return nil, err
	}
	if r.ListRules {
		return health.Catalogue(options), nil
	}
	j, err := s.Open(ctx, Input{Paths: r.Paths}, OpenOptions{EveryFile: true, Omit: event.BookkeepingArgs}) // a copy has none of its original's faults of syntax
	if err != nil {
		return nil, err
	}
	defer j.Close()
	result, err := job.Read(ctx, j.Job, loading(j, func(t *event.Trace) (health.Summary, error) { return health.Summarise(t, options), nil }))
	if err != nil {
		return nil, err
	}
	report := health.Report(healthJob(result, func(s health.Summary) health.Summary { return s }), options)
	report.Warnings = result.RankWarnings()
	return report, nil
}

// healthJob gives package health its view of a job whose values hold its summaries.
func healthJob[T any](result *job.Result[T], summary func(T) health.Summary) health.Job {
	j := health.Job{WorldSize: result.WorldSize, Missing: result.Missing}
	for _, t := range result.Files {
		j.Files = append(j.Files, summary(t.Value))
	}
	for _, t := range result.Traces() {
		j.Traces = append(j.Traces, pertrace.Result[health.Summary]{Rank: t.Rank, Meta: t.Meta, Value: summary(t.Value)})
	}
	for _, d := range result.Duplicates {
		j.Duplicates = append(j.Duplicates, health.Duplicate{Rank: d.Trace.Rank, Path: d.Trace.File.Path, Of: d.Of.File.Path})
	}
	for _, file := range result.Unreadable {
		j.Unreadable = append(j.Unreadable, health.Unreadable(file))
	}
	return j
}
