package breakdown

import (
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A PhasePart is one part of the host's work in a server's steps of one phase.
type PhasePart struct {
	Phase event.BatchPhase
	Part  event.ServerPart
}

// A PartTime is the time of a PhasePart, summed over steps.
type PartTime struct {
	Host    int64 // the main thread was in it, and not blocked
	Blocked int64 // it waited there for the GPU or for another thread
	GPUWait int64 // the GPU was idle for want of a launch meanwhile
}

// PartTimes has an entry for each part that takes time.
type PartTimes map[PhasePart]PartTime

func (p PartTimes) add(key PhasePart, t PartTime) {
	sum := p[key]
	p[key] = PartTime{sum.Host + t.Host, sum.Blocked + t.Blocked, sum.GPUWait + t.GPUWait}
}

func (p PartTimes) merge(other PartTimes) {
	for key, t := range other {
		p.add(key, t)
	}
}

// A scheduler charges time to the parts of a server's steps.
type scheduler struct {
	spans []index.ServerSpan
	times PartTimes
}

// newScheduler returns nil unless the trace names some parts.
func newScheduler(x *index.Index, steps []index.Step) *scheduler {
	s := &scheduler{x.ServerSpans(), PartTimes{}}
	if len(s.spans) == 0 {
		return nil
	}
	blocked := blockedTime(x)
	for _, step := range index.AveragedSteps(steps, (*index.Step).Info) {
		s.divide(step.Host, func(part event.ServerPart, span interval.Interval) {
			waited := blocked.LengthWithin(span)
			s.times.add(PhasePart{step.Batch.Phase, part}, PartTime{Host: span.Length() - waited, Blocked: waited})
		})
	}
	return s
}

// addIdle adds a segment of a step's window to times.
func (s *scheduler) addIdle(times PartTimes, phase event.BatchPhase, segment depgraph.Segment) {
	if segment.Cause.Side() == depgraph.OnHost {
		s.divide(segment.Interval, func(part event.ServerPart, span interval.Interval) {
			times.add(PhasePart{phase, part}, PartTime{GPUWait: span.Length()})
		})
	}
}

// divide tiles a span with the parts that the host was in.
func (s *scheduler) divide(whole interval.Interval, take func(event.ServerPart, interval.Interval)) {
	rest := s.spans[sort.Search(len(s.spans), func(i int) bool { return s.spans[i].End > whole.Start }):]
	for now := whole.Start; now < whole.End; {
		part, end := event.OtherPart, whole.End
		if len(rest) > 0 && rest[0].Start <= now {
			part, end, rest = rest[0].Part, min(end, rest[0].End), rest[1:]
		} else if len(rest) > 0 {
			end = min(end, rest[0].Start)
		}
		take(part, interval.Interval{Start: now, End: end})
		now = end
	}
}

// blockedTime returns when the main thread was in a sync, or asleep on a lock.
func blockedTime(x *index.Index) interval.Set {
	const shortestSleep = 10_000 // ns; a lock that is free takes less
	var syncs, sleeps interval.Set
	for id, end := x.Range(x.MainThread, index.Ops); id < end; id++ {
		if x.IsBlockingCall(id) {
			syncs = syncs.Append(x.Nodes[id].Interval)
		}
	}
	for id, end := x.Range(x.MainThread, index.Frames); id < end; id++ {
		if x.Nodes[id].Length() >= shortestSleep && x.Is(id, event.ThreadWait) {
			sleeps = sleeps.Append(x.Nodes[id].Interval)
		}
	}
	return syncs.Plus(sleeps)
}
