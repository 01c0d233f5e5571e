package diff

import (
	"slices"
	"strconv"

	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
)

// Regressions returns the phases whose mean step got longer by more than a
// percentage. Significance plays no part: a large stall in a few steps widens the
// spread as much as it raises the mean, so a t-test would excuse the worst cases.
func (r *Result) Regressions(percent float64) (failed []PhaseChange) {
	for _, p := range r.Phases {
		if p.Total.Percent() > percent || p.WithPartial.Percent() > percent || p.WithIdle.Percent() > percent {
			failed = append(failed, p)
		}
	}
	return failed
}

// withPartial is the change in the mean step if long partial steps count too. A
// partial step took at least its recorded time, so one that is above the mean is
// evidence of a stall, which leaving it out would hide.
func (p pair) withPartial() Change {
	mean := func(g group) Figure {
		long := slices.DeleteFunc(slices.Clone(g.PartialTimes), func(time int64) bool { return time <= g.stepTime() })
		return Figure{Time: (g.Total.Time + stats.Sum(long)) / int64(g.Steps+len(long))}
	}
	return Change{Base: mean(p.base), New: mean(p.new)}
}

// withIdle is the change in the mean step if a server's silences count too. A trace cannot
// tell a stall before a prefill from a lack of requests. But if the base run never lacked
// any, then under the same load neither does a new run that gets through fewer.
func (p pair) withIdle() Change {
	if p.base.Idle > 0 {
		return p.total()
	}
	return Change{Base: Figure{Time: p.base.stepTime()}, New: Figure{Time: (p.new.Total.Time + p.new.Idle) / int64(p.new.Steps)}}
}

// gate adds the verdict of --fail-above to a report.
func (r *Result) gate(report *table.Report, percent float64) {
	limit := strconv.FormatFloat(percent, 'f', -1, 64) + "%"
	failed := r.Regressions(percent)
	for _, p := range failed {
		if p.Total.Percent() <= percent && p.WithPartial.Percent() <= percent {
			report.Headlinef("Gate failed: a %s is slower by more than %s%s, including the idle time before it. "+
				"The base run has none, so the server stalled or was sent fewer requests.", stepOf(p.Phase), limit, inBrackets(p.WithIdle))
			continue
		}
		if p.Total.Percent() <= percent {
			report.Headlinef("Gate failed: a %s is slower by more than %s%s, including partial steps that ran long.", stepOf(p.Phase), limit, inBrackets(p.WithPartial))
			continue
		}
		doubt := ""
		if !p.Total.Test.Significant() {
			doubt = " That may be noise: profile more steps to be sure."
			report.Warnf("inconclusive", "the average %s is slower by more than %s, but the steps are too few or too variable to rule out noise; profile more steps", stepOf(p.Phase), limit)
		}
		report.Headlinef("Gate failed: a %s is slower by more than %s%s.%s", stepOf(p.Phase), limit, inBrackets(p.Total), doubt)
	}
	report.Failed = len(failed) > 0 || r.Understated
	switch {
	case len(failed) > 0:
	case r.Understated:
		report.Headlinef("Gate failed: the new run has no complete step, so it may be slower than it seems.")
	default:
		report.Headlinef("Gate passed: a step is not slower by more than %s.", limit)
	}
}
