package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/edit"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/model/replay"
	"github.com/kinetrace/kinetrace/internal/whatif"
)

// WhatIf predicts the step after some changes. With none, it ranks what could be gained.
type WhatIf struct {
	Input
	Peaks           // for the findings that Fixes names
	Scales []string `json:"scales,omitempty"` // each as SELECTOR=FACTOR[@RANKS]
	Fixes  []string `json:"fixes,omitempty"`  // codes of the summary's findings
	Output string   `json:"output,omitempty"` // if set, gets the predicted timeline of each trace
}

func (r *WhatIf) plan(s *Session) (plan *whatif.Plan, err error) {
	plan = &whatif.Plan{}
	if plan.Scales, err = whatif.ParseScales(r.Scales); err != nil {
		return nil, Usagef("%w", err)
	}
	for _, code := range r.Fixes {
		if !slices.Contains(diagnosis.Codes(), code) {
			return nil, Usagef("--fix %s: the codes of findings are %s", code, strings.Join(diagnosis.Codes(), ", "))
		}
		if !slices.Contains(plan.Fixes, code) { // a remedy is applied once
			plan.Fixes = append(plan.Fixes, code)
		}
	}
	if r.Output != "" && len(r.Scales)+len(r.Fixes) == 0 {
		return nil, Usagef("-o needs a change to predict: pass --scale or --fix")
	}
	plan.Options, err = s.DiagnosisOptions(r.Input, r.Peaks)
	return plan, err
}

func (r *WhatIf) run(ctx context.Context, s *Session) (*table.Report, error) {
	plan, err := r.plan(s)
	if err != nil {
		return nil, err
	}
	j, err := s.Open(ctx, r.Input, OpenOptions{Revisit: plan.NeedsSurvey() || r.Output != "", Omit: omissionsFor(r.Output)})
	if err != nil {
		return nil, err
	}
	defer j.Close()
	result, summarised, err := predict(ctx, j, plan)
	if one, isOne := errors.AsType[whatif.OnePhaseError](err); isOne {
		return r.runForPhase(ctx, s, one)
	}
	if err != nil {
		return nil, err
	}
	report := summarised.warn(result.Report())
	if r.Output != "" {
		err = r.writeTimelines(ctx, j, result, report)
	}
	return report, err
}

func predict(ctx context.Context, j *Job, plan *whatif.Plan) (*whatif.Result, *Summarised[whatif.Summary], error) {
	if plan.NeedsSurvey() {
		surveys, err := Summarise(ctx, j, Analysis[whatif.Survey]{Summarise: plan.Survey})
		if err != nil {
			return nil, nil, err
		}
		if err := plan.Settle(surveys.Traces); err != nil {
			return nil, nil, err
		}
	}
	summarised, err := Summarise(ctx, j, Analysis[whatif.Summary]{Summarise: plan.Summarise})
	if err != nil {
		return nil, nil, err
	}
	plan.Options.Steps = summarised.Steps
	result, err := plan.Predict(summarised.Traces)
	return result, summarised, err
}

func (r *WhatIf) runForPhase(ctx context.Context, s *Session, one whatif.OnePhaseError) (*table.Report, error) {
	if slices.Contains(r.Paths, "-") { // which has been read
		return nil, Usagef("%w: pass --phase %s", one, one.Phase)
	}
	narrowed := *r
	narrowed.Phases = Phases{one.Phase}
	report, err := narrowed.run(ctx, s)
	if err == nil {
		scope := []string{fmt.Sprintf("This is for %s steps, where those findings occur.", one.Phase)}
		for _, other := range one.Others {
			scope = append(scope, fmt.Sprintf("They also occur in %[1]s steps: pass --phase %[1]s.", other))
		}
		report.Headlines = slices.Insert(report.Headlines, 0, strings.Join(scope, " "))
	}
	return report, err
}

func rereading[T any](ctx context.Context, j *Job) func(func(*index.Index) T) ([]pertrace.Result[T], error) {
	return func(summarise func(*index.Index) T) ([]pertrace.Result[T], error) {
		summarised, err := Summarise(ctx, j, Analysis[T]{Summarise: summarise})
		if err != nil {
			return nil, err
		}
		return summarised.Traces, nil
	}
}

func (r *WhatIf) writeTimelines(ctx context.Context, j *Job, result *whatif.Result, report *table.Report) error {
	timelines, err := result.Timelines(whatif.Reader{Work: rereading[*whatif.LikeWork](ctx, j), Graphs: rereading[replay.Summary](ctx, j)})
	if err != nil {
		return err
	}
	files := filesOf(j, result.Traces)
	outs, err := j.session.planOutputs(outputSpec{path: r.Output, args: r.Paths, traces: files, protected: j.Protected(ctx)})
	if err != nil {
		return err
	}
	defer outs.close()
	write, err := indexing(j, func(x *index.Index) error {
		file := j.file(x.Trace.Meta().Path)
		_, err := outs.write(ctx, file, 1, nil, func(out io.Writer) error {
			_, err := importer.Rewrite(ctx, file, edit.Marking(out, "what-if"), event.ReadOptions{Jobs: 1}, timelines.Edits(x))
			return err
		})
		return err
	})
	if err != nil {
		return err
	}
	// A job with one rank's timeline missing would mislead, so any failure stops it.
	_, err = job.Read(ctx, j.Only(files...), func(ctx context.Context, file source.File, options event.ReadOptions) (struct{}, *event.Meta, error) {
		failure, meta, err := write(ctx, file, options)
		if err = cmp.Or(err, failure); err != nil {
			return struct{}{}, nil, job.Fatal(err)
		}
		return struct{}{}, meta, nil
	})
	if err != nil {
		return err
	}
	wrote := fmt.Sprintf("Wrote the predicted timeline of %s to %s. %s", table.Plural(len(files), "trace"), edit.OutputName(r.Output), timelines.Caveat)
	report.Headlines = append(report.Headlines, strings.TrimSpace(wrote))
	return outs.finish(ctx, j.session.Cores)
}
