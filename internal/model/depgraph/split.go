package depgraph

import (
	"iter"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Split gives each nanosecond of a device's time to exactly one segment. Every
// command that divides a step's time sums these segments, so they all agree.
//
// While the device is busy, the time goes to one piece of the work that runs: to
// compute if there is any, else to communication, else to a copy, and among equals
// to the first that started. Communication and copies thus get only the time in which
// they are exposed.
//
// An idle gap is cut where the call that launches the next work begins. The part
// before goes to what the launching thread was doing, and the part after to what
// that work waited for. Where the trace has lost work, a gap has no known cause.
type Split struct {
	g                   *Graph
	runs                runs
	comm                interval.Set // exposed or not
	lost                interval.Set
	coarse, unexplained bool
}

// A run is the time that goes to one piece of work.
type run struct {
	interval.Interval
	work index.WorkID
}

// Split returns the split of some devices, which count as one. Without any, all
// time is idle, and so goes to what the main thread did.
func (g *Graph) Split(devices ...index.Device) *Split {
	var work []index.WorkID
	if len(devices) == 1 {
		work = devices[0].Work
	} else {
		for _, device := range devices {
			work = append(work, device.Work...)
		}
		slices.Sort(work) // which is by start
	}
	s := &Split{g: g, lost: g.lost()}
	var comm, copies runs
	for _, id := range work {
		switch w := &g.work[id]; w.Class {
		case index.Communication:
			comm.add(run{w.Interval, id})
			s.comm = s.comm.Append(w.Interval)
		case index.Memcpy:
			copies.add(run{w.Interval, id})
		default:
		}
	}
	hidden := layer{runs: make(runs, 0, 2*len(comm)+len(copies)), below: copies}
	for _, r := range comm {
		hidden.cover(r)
	}
	all := layer{below: hidden.finish()}
	all.runs = make(runs, 0, len(work)+len(all.below))
	for _, id := range work {
		if w := &g.work[id]; CauseOf(w.Class) == Compute {
			all.cover(run{w.Interval, id})
		}
	}
	s.runs = all.finish()
	return s
}

// Coarse returns the same split without the costly look at what the host ran. Its
// time in ops, syncs, the loader or Python all has the cause OnThread.
func (s *Split) Coarse() *Split {
	coarse := *s
	coarse.coarse = true
	return &coarse
}

// Unexplained returns the same split with each idle gap as one segment of NoCause.
func (s *Split) Unexplained() *Split {
	bare := *s
	bare.unexplained = true
	return &bare
}

// runs are disjoint, and in order of time.
type runs []run

// add appends what is left of a run after those before it.
func (all *runs) add(r run) {
	if n := len(*all); n > 0 {
		r.Start = max(r.Start, (*all)[n-1].End)
	}
	if r.Length() > 0 {
		list.Push(all, r)
	}
}

// A layer is runs whose gaps are filled from those below.
type layer struct {
	runs, below runs
	passed      int // of the runs below
}

// cover adds a run on top. They must come in order of start.
func (l *layer) cover(top run) {
	if top.Length() == 0 {
		return
	}
	for ; l.passed < len(l.below) && l.below[l.passed].End <= top.Start; l.passed++ {
		l.runs.add(l.below[l.passed])
	}
	if l.passed < len(l.below) {
		next := l.below[l.passed]
		l.runs.add(run{interval.Interval{Start: next.Start, End: top.Start}, next.work})
	}
	l.runs.add(top)
}

func (l *layer) finish() runs {
	for _, r := range l.below[l.passed:] {
		l.runs.add(r)
	}
	return l.runs
}

// Segments yields the segments that tile a window, in time order.
func (s *Split) Segments(window interval.Interval) iter.Seq[Segment] {
	return func(yield func(Segment) bool) {
		runs := s.runs[sort.Search(len(s.runs), func(i int) bool { return s.runs[i].End > window.Start }):]
		for rest := window; rest.Length() > 0; runs = runs[1:] {
			if len(runs) == 0 {
				s.idle(rest, index.NoWork, yield)
				return
			}
			r := runs[0]
			if r.Start > rest.Start && !s.idle(interval.Interval{Start: rest.Start, End: min(r.Start, rest.End)}, r.work, yield) {
				return
			}
			if span := r.Clip(rest); span.Length() > 0 && !yield(bareSegment(span, CauseOf(s.g.work[r.work].Class), r.work)) {
				return
			}
			rest.Start = r.End
		}
	}
}

// idle yields the segments of a gap that the next work, if any, ends. It reports
// whether more are wanted.
func (s *Split) idle(gap interval.Interval, next index.WorkID, yield func(Segment) bool) bool {
	if s.unexplained {
		return yield(bareSegment(gap, NoCause, index.NoWork))
	}
	for _, lost := range s.lost.Overlapping(gap) {
		lost = lost.Clip(gap)
		if !s.idleBefore(next, interval.Interval{Start: gap.Start, End: lost.Start}, yield) || !yield(bareSegment(lost, LostWork, index.NoWork)) {
			return false
		}
		gap.Start = lost.End
	}
	return s.idleBefore(next, gap, yield)
}

func (s *Split) idleBefore(next index.WorkID, gap interval.Interval, yield func(Segment) bool) bool {
	g := s.g
	if next == index.NoWork {
		return s.hostTime(g.x.MainThread, gap, yield)
	}
	w := &g.work[next]
	if w.Launch == index.NoNode {
		return g.delay(next, NoLaunch, gap, yield)
	}
	launched := min(max(w.Call.Start, gap.Start), gap.End)
	return s.hostTime(w.Thread, interval.Interval{Start: gap.Start, End: launched}, yield) &&
		g.delay(next, delayCauses[g.deps[next].delay], interval.Interval{Start: launched, End: gap.End}, yield)
}

func (s *Split) hostTime(thread index.ThreadID, span interval.Interval, yield func(Segment) bool) bool {
	if !s.coarse {
		return s.g.hostTime(thread, span, yield)
	}
	for _, o := range s.g.overridesFrom(thread, span.Start) {
		held := o.Clip(span)
		if held.Length() == 0 {
			break
		}
		if !yieldAny(yield, bareSegment(interval.Interval{Start: span.Start, End: held.Start}, OnThread, index.NoWork)) ||
			!yield(bareSegment(held, o.cause, index.NoWork)) {
			return false
		}
		span.Start = held.End
	}
	return yieldAny(yield, bareSegment(span, OnThread, index.NoWork))
}

// Parts are the sums of a Split's segments. Compute, ExposedComm, ExposedMemcpy and
// Idle add up to Length.
type Parts struct {
	Length, Compute, ExposedComm, ExposedMemcpy, Idle int64

	Comm   int64      // exposed or not
	Causes CauseTimes // add up to Idle
}

// Sum adds up the segments of a window, and shows each to visit on the way.
func (s *Split) Sum(window interval.Interval, visit func(Segment)) Parts {
	p := Parts{Length: window.Length(), Comm: s.comm.LengthWithin(window)}
	for segment := range s.Segments(window) {
		switch time := segment.Length(); segment.Cause {
		case Compute:
			p.Compute += time
		case Communication:
			p.ExposedComm += time
		case Memcpy:
			p.ExposedMemcpy += time
		default:
			p.Idle += time
			p.Causes[segment.Cause] += time
		}
		visit(segment)
	}
	return p
}

// Add adds other to p.
func (p *Parts) Add(other Parts) {
	p.Length += other.Length
	p.Compute += other.Compute
	p.ExposedComm += other.ExposedComm
	p.ExposedMemcpy += other.ExposedMemcpy
	p.Idle += other.Idle
	p.Comm += other.Comm
	for cause, time := range &other.Causes {
		p.Causes[cause] += time
	}
}
