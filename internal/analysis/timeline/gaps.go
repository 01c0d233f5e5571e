package timeline

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Gap is a time in which a device ran nothing.
type Gap struct {
	interval.Interval
	Device int64
	// Cause has the largest part of the gap, CauseTime. Name and Source are
	// those of the most time with that cause.
	Cause        depgraph.Cause
	CauseTime    int64
	Name, Source string

	lane    *Lane
	delayed index.WorkID // by that cause, or NoWork
}

// Gaps returns the longest idle gaps within some windows or, without any, in the steps
// and between a device's first work and its last.
func (l *Layout) Gaps(limit int, windows interval.Set) (gaps []Gap) {
	for _, lane := range l.Lanes {
		if lane.Kind != Idle {
			continue
		}
		scope, row := windows, lane.Rows[0]
		if len(scope) == 0 {
			scope = interval.Set{l.Window()}
			if l.x.StepSource == index.WholeTrace { // before and after its work, the program may not have been using the device
				scope[0] = l.x.Devices[slices.IndexFunc(l.x.Devices, func(d index.Device) bool { return d.ID == lane.device })].Span
			}
		}
		for _, window := range scope {
			for i, end := row.Within(window); i < end; i++ {
				span := row.At(i)
				for ; i+1 < end && row.starts[i+1] == span.End; i++ {
					span.End = row.end(i + 1)
				}
				span = span.Clip(window)
				at, _ := slices.BinarySearchFunc(gaps, span.Length(), func(g Gap, length int64) int { return cmp.Or(cmp.Compare(length, g.Length()), -1) })
				if at < limit && span.Length() > 0 {
					gaps = slices.Insert(gaps[:min(len(gaps), limit-1)], at, Gap{Interval: span, lane: lane})
				}
			}
		}
	}
	for i, gap := range gaps {
		gaps[i] = l.explain(gap.lane, gap.Interval)
	}
	return gaps
}

func (l *Layout) explain(lane *Lane, span interval.Interval) Gap {
	type charge struct {
		Label
		source string
	}
	gap := Gap{Interval: span, Device: lane.device, delayed: index.NoWork}
	causes, charges := depgraph.CauseTimes{}, map[charge]int64{}
	for s := range lane.split.Segments(span) {
		causes[s.Cause] += s.Length()
		charges[charge{l.idleLabel(s), l.sourceOf(s)}] += s.Length()
		if causes[s.Cause] > gap.CauseTime {
			gap.Cause, gap.CauseTime, gap.delayed = s.Cause, causes[s.Cause], s.Work
		}
	}
	var most int64
	for c, time := range charges {
		if c.Sort == gap.Cause.String() && cmp.Or(cmp.Compare(time, most), cmp.Compare(gap.Name, c.Name), cmp.Compare(gap.Source, c.source)) > 0 {
			gap.Name, gap.Source, most = c.Name, c.source, time
		}
	}
	return gap
}

// sourceOf returns the user's line that ran during a segment, or that launched the work which it delays.
func (l *Layout) sourceOf(s depgraph.Segment) string {
	x := l.x
	switch {
	case s.Work != index.NoWork:
		if in, anchor := x.Anchor(s.Work); anchor != index.NoNode {
			return in.ChargedSource(anchor)
		}
		return x.ChargedSource(x.Work[s.Work].Launch)
	case s.Op != index.NoNode:
		return x.ChargedSource(s.Op)
	}
	return x.Name(x.Focus(s.Frame))
}
