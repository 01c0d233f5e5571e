package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/replay"
	"github.com/kinetrace/kinetrace/internal/whatif"
)

// FixPrefix starts a change that is the remedy of a finding, whose code follows.
const FixPrefix = "fix:"

// A Prediction is the result of what-if for one change.
type Prediction struct {
	Report *table.Report
	// Caveat qualifies the predicted timelines or, if HasTimelines is not set, says why there are none.
	Caveat       string
	HasTimelines bool

	change    string
	timelines *whatif.Timelines
}

// predictions are the last few that were made. One is made at a time, since each reads the whole job.
type predictions struct {
	making sync.Mutex
	mu     sync.Mutex
	kept   []*Prediction
}

const keptPredictions = 8

func (p *predictions) find(change string) *Prediction {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := slices.IndexFunc(p.kept, func(kept *Prediction) bool { return kept.change == change }); at >= 0 {
		return p.kept[at]
	}
	return nil
}

func (p *predictions) keep(made *Prediction) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kept = append(slices.Clone(p.kept[max(0, len(p.kept)+1-keptPredictions):]), made)
}

// Predict replays the job after a change: a scale as what-if takes it, or
// FixPrefix and a code. With an empty change, it ranks the levers.
func (v *Viewing) Predict(ctx context.Context, change string) (*Prediction, error) {
	if kept := v.predictions.find(change); kept != nil {
		return kept, nil
	}
	v.predictions.making.Lock()
	defer v.predictions.making.Unlock()
	if kept := v.predictions.find(change); kept != nil {
		return kept, nil
	}
	plan := &whatif.Plan{Options: v.options}
	plan.Options.Steps = v.job.input.Steps
	if code, isFix := strings.CutPrefix(change, FixPrefix); isFix {
		plan.Fixes = []string{code}
	} else if change != "" {
		var err error
		if plan.Scales, err = whatif.ParseScales([]string{change}); err != nil {
			return nil, UsageError{err}
		}
	}
	result, summarised, err := predict(ctx, v.job, plan)
	if one, isOne := errors.AsType[whatif.OnePhaseError](err); isOne {
		return nil, Usagef("%w: start the viewer with --phase %s", one, one.Phase)
	} else if err != nil {
		return nil, err
	}
	p := &Prediction{Report: summarised.warn(result.Report()), change: change}
	if change != "" {
		p.timelines, err = result.Timelines(whatif.Reader{Work: rereading[*whatif.LikeWork](ctx, v.job), Graphs: rereading[replay.Summary](ctx, v.job)})
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, whatif.ErrAnotherSchedule):
			p.Caveat = "It has no timeline, because the fix is a different schedule."
		case err != nil:
			return nil, err
		default:
			p.Caveat, p.HasTimelines = p.timelines.Caveat, true
		}
	}
	v.predictions.keep(p)
	return p, nil
}

func (v *Viewing) timelinesAfter(ctx context.Context, change string, t *ViewedTrace) (*Prediction, error) {
	p, err := v.Predict(ctx, change)
	if err == nil && (!p.HasTimelines || !p.timelines.Has(t.Meta.Path)) {
		err = fmt.Errorf("there is no predicted timeline of %s", t.Meta.Path)
	}
	return p, err
}
