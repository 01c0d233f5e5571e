package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

var hiddenSlices = Rule{
	Name:    "hidden_slices",
	Summary: "The slices of a lane nest, so that viewers can draw them.",
	Doc: "A slice that starts inside another on its lane and ends after it cannot be drawn in a stack, and viewers may drop or displace it. " +
		"This is a note: it is common in healthy traces. Slices are checked on the lane where they are drawn, so annotate can fix it for the kernels of CUDA graphs. " +
		"Python frames are checked separately from other slices, since every annotation starts in one frame and ends in another.",
	OnlyNotes: true,
	check:     checkNesting,
}

var (
	hiddenWork = fault{"hidden_device_work", Note, "slices are device work that starts inside another slice and ends after it",
		"No figure is affected, but a viewer may hide them and show the device as idle. " +
			"'kinetrace annotate --no-annotations' makes room between the kernels of CUDA graphs."}
	hiddenOther = fault{"hidden_slice", Note, "slices start inside another and end after it",
		"Their durations are correct, but a viewer may hide them."}
)

type openSlice struct {
	end   int64
	event int32
}

// A nesting stacks the slices of one drawn lane, which come in drawingOrder.
type nesting struct {
	open   []openSlice
	last   interval.Interval
	hidden []flag
}

// add reports whether the slice did come in that order.
func (n *nesting) add(e event.Event, position int32) bool {
	start, end, top := e.Start(), e.End(), len(n.open)-1
	if top >= 0 && (start < n.last.Start || start == n.last.Start && end > n.last.End) {
		return false
	}
	n.last.Start, n.last.End = start, end
	for top >= 0 && n.open[top].end <= start {
		top--
	}
	n.open = n.open[:top+1]
	switch {
	case top < 0 || end <= n.open[top].end:
		n.open = append(n.open, openSlice{end, position})
	case e.Kind().IsDeviceWork():
		n.hidden = append(n.hidden, flag{&hiddenWork, position, n.open[top].event, end - start})
	default:
		n.hidden = append(n.hidden, flag{&hiddenOther, position, n.open[top].event, end - start})
	}
	return true
}

// drawnLane numbers the lanes that are judged: the Python frames of each, and its other slices.
func drawnLane(e event.Event) int {
	if e.Kind() == event.Python {
		return 2 * e.LaneID()
	}
	return 2*e.LaneID() + 1
}

// slicesByLane returns the slices whose time is known, by drawnLane.
func slicesByLane(t *event.Trace, part event.Part) [][]int32 {
	lanes := make([][]int32, 2*t.LaneCount())
	for i, e := range part.Events() {
		if e.Phase() == event.Slice && t.HasTime(e) {
			list.Push(&lanes[drawnLane(e)], int32(i))
		}
	}
	return lanes
}

// nestFrames takes Python's frames as they are written, and reports whether that was in order, as it mostly is.
func nestFrames(t *event.Trace, lanes []nesting) bool {
	for i, e := range t.EventsOf(event.KindsOf(event.Python)) {
		if t.HasTime(e) && !lanes[drawnLane(e)].add(e, int32(i)) {
			clear(lanes)
			return false
		}
	}
	return true
}

func checkNesting(p *pass) {
	t := p.trace
	lanes, unsorted := make([]nesting, 2*t.LaneCount()), event.AllKinds&^event.KindsOf(event.Memory, event.LaunchFlow, event.BackwardFlow)
	if nestFrames(t, lanes) {
		unsorted &^= event.KindsOf(event.Python)
	}
	parts := t.Parts(unsorted, len(lanes))
	byLane := make([][][]int32, len(parts))
	t.Each(len(parts), func(i int) { byLane[i] = slicesByLane(t, parts[i]) })
	t.Each(len(lanes), func(lane int) {
		pieces := make([][]int32, len(parts))
		for i := range pieces {
			pieces[i] = byLane[i][lane]
		}
		positions, n := slices.Concat(pieces...), lanes[lane] // a copy, since neighbours share a cache line
		list.SortRuns(positions, p.drawingOrder)
		for _, position := range positions {
			n.add(p.at(position), position)
		}
		lanes[lane] = n
	})
	p.checked = t.Meta().Slices - len(p.untimed)
	for i := range lanes {
		p.flags = append(p.flags, lanes[i].hidden...)
	}
	p.describe = func(f flag) string {
		e, parent := p.at(f.event), p.at(f.other)
		return fmt.Sprintf("'%s' on %s at ts=%sus starts %.3fus before '%s' ends, and ends %.3fus after it", e.Name(), laneOf(e),
			micros(e.Start()), float64(parent.End()-e.Start())/1e3, parent.Name(), float64(e.End()-parent.End())/1e3)
	}
}

// drawingOrder compares slices by start, the longer first.
func (s *survey) drawingOrder(i, j *int32) int {
	a, b := s.at(*i), s.at(*j)
	if a.Start() != b.Start() {
		return cmp.Compare(a.Start(), b.Start())
	}
	return cmp.Compare(b.Duration(), a.Duration())
}
