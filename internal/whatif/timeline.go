package whatif

import (
	"errors"
	"fmt"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/importer/chrome"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// Timelines turns the traces of a prediction into those that the job would then give.
type Timelines struct {
	// Caveat is what a user should know of them, or "".
	Caveat string

	plan   *Plan
	work   map[string]*LikeWork // by the trace's path, if the remedies change whole ranks
	shifts map[string]replay.Shifts
}

// A Reader goes through the job's traces again, for each of two purposes.
type Reader struct {
	Work   func(func(*index.Index) *LikeWork) ([]pertrace.Result[*LikeWork], error)
	Graphs func(func(*index.Index) replay.Summary) ([]pertrace.Result[replay.Summary], error)
}

// ErrAnotherSchedule is why the remedy for a pipeline's bubble has no timeline.
var ErrAnotherSchedule = errors.New("the fix for pipeline_bubble is a different schedule, whose timeline cannot be derived from this one; remove -o or that fix")

// Timelines replays the job for the times of all its events. It reads the traces only
// if a remedy changes whole ranks.
func (r *Result) Timelines(read Reader) (*Timelines, error) {
	if r.scenario.NoBubble {
		return nil, ErrAnotherSchedule
	}
	t, job, scenario := &Timelines{plan: r.plan, shifts: map[string]replay.Shifts{}}, r.Job, r.scenario
	why := "the prediction is for the steady state, which the recorded steps had not reached."
	if scenario.ChangesRanks() {
		var err error
		if job, err = t.evenOut(r, read); err != nil {
			return nil, err
		}
		scenario = replay.Scenario{Change: together, Transfer: scenario.Transfer}
		why = "the timeline balances each op and kernel, whereas the prediction balances the time between collectives."
	}
	shifts, step := job.Shifts(scenario)
	for i, trace := range r.Traces {
		t.shifts[trace.Meta.Path] = shifts[i]
	}
	if miss := step - r.Prediction.Step; 50*max(miss, -miss) > step {
		t.Caveat = "Its steps take about " + table.FormatDuration(step) + ": " + why
	}
	return t, nil
}

// evenOut finds the events that the remedies change, and returns the job with that change.
func (t *Timelines) evenOut(r *Result, read Reader) (*replay.Job, error) {
	measured, err := read.Work(r.measureWork)
	if err != nil {
		return nil, err
	}
	if measured, err = inOrderOf(r.Traces, measured); err != nil {
		return nil, err
	}
	byRank := map[int][]*LikeWork{}
	t.work = map[string]*LikeWork{}
	for _, m := range measured {
		t.work[m.Meta.Path], byRank[m.Rank] = m.Value, append(byRank[m.Rank], m.Value)
	}
	r.evenOut(byRank)
	graphs, err := read.Graphs(func(x *index.Index) replay.Summary {
		return replay.Build(x, t.plan.Options.Steps).Contract(map[string]replay.Change{together: t.changeOf(x)})
	})
	if err != nil {
		return nil, err
	}
	if graphs, err = inOrderOf(r.Traces, graphs); err != nil {
		return nil, err
	}
	return replay.NewJob(graphs, r.matched), nil
}

// inOrderOf picks the results of the traces that were replayed.
func inOrderOf[T any](traces []pertrace.Result[Summary], results []pertrace.Result[T]) (picked []pertrace.Result[T], err error) {
	byPath := map[string]T{}
	for _, result := range results {
		byPath[result.Meta.Path] = result.Value
	}
	for _, t := range traces {
		value, found := byPath[t.Meta.Path]
		if !found {
			return nil, fmt.Errorf("%s could not be read again", t.Meta.Path)
		}
		picked = append(picked, pertrace.Result[T]{Rank: t.Rank, Meta: t.Meta, Value: value})
	}
	return picked, nil
}

func (t *Timelines) changeOf(x *index.Index) replay.Change {
	var remedies diagnosis.Remedies
	if len(t.plan.Fixes) > 0 {
		remedies = diagnosis.FindRemedies(x, t.plan.Options)
	}
	changes, _ := t.plan.changes(x, remedies)
	change := changes[together]
	if work := t.work[x.Trace.Meta().Path]; work != nil {
		change.Add(work.changeTo(newScope(x, t.plan.Options.Steps)))
	}
	return change
}

func (t *Timelines) retimer(x *index.Index) *retimer {
	return newRetimer(x, replay.Build(x, t.plan.Options.Steps).Timeline(t.changeOf(x), t.shifts[x.Trace.Meta().Path]))
}

// Times are the predicted times of what happens in one trace.
type Times struct{ r *retimer }

// Times returns those of a trace.
func (t *Timelines) Times(x *index.Index) Times { return Times{t.retimer(x)} }

// Work returns when work would run.
func (t Times) Work(id index.WorkID) interval.Interval { return t.r.line.Work(id) }

// HostTime returns when a thread would reach what it reached at a recorded time.
func (t Times) HostTime(thread index.ThreadID, recorded int64) int64 {
	return t.r.hostTime(thread, recorded)
}

// Has reports whether the trace at a path was replayed.
func (t *Timelines) Has(path string) bool {
	_, has := t.shifts[path]
	return has
}

// Edits returns those that turn a trace into its timeline. Workers may call it at the same time.
func (t *Timelines) Edits(x *index.Index) chrome.Edits { return chrome.Edits{Event: t.retimer(x).edit} }
