package check

import (
	"cmp"
	"fmt"
	"slices"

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

type sliceStack []openSlice

// push adds a slice if it nests, and otherwise returns the one that it outlives.
func (s *sliceStack) push(e event.Event, position int32) (outlived int32, nests bool) {
	stack := *s
	for len(stack) > 0 && stack[len(stack)-1].end <= e.Start() {
		stack = stack[:len(stack)-1]
	}
	if top := len(stack) - 1; top >= 0 && e.End() > stack[top].end {
		*s = stack
		return stack[top].event, false
	}
	*s = append(stack, openSlice{e.End(), position})
	return 0, true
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
			lane := &lanes[drawnLane(e)]
			*lane = list.Append(*lane, int32(i))
		}
	}
	return lanes
}

// hiddenIn flags the slices of a drawn lane that do not nest. It sorts the lane.
func (s *survey) hiddenIn(lane []int32) (flags []flag) {
	var stack sliceStack
	var lastStart, lastDuration int64
	for i, position := range lane {
		e := s.at(position)
		// The longest lanes, those of Python's frames, are written in order.
		if i > 0 && (e.Start() < lastStart || e.Start() == lastStart && e.Duration() > lastDuration) {
			list.SortRuns(lane, s.drawingOrder)
			return s.hiddenIn(lane)
		}
		lastStart, lastDuration = e.Start(), e.Duration()
		parent, nests := stack.push(e, position)
		if nests {
			continue
		}
		kind := &hiddenOther
		if e.Kind().IsDeviceWork() {
			kind = &hiddenWork
		}
		flags = append(flags, flag{kind, position, parent, e.Duration()})
	}
	return flags
}

func checkNesting(p *pass) {
	t := p.trace
	flags := make([][]flag, 2*t.LaneCount())
	parts := t.Parts(event.AllKinds&^event.KindsOf(event.Memory, event.LaunchFlow, event.BackwardFlow), len(flags))
	byLane := make([][][]int32, len(parts))
	t.Each(len(parts), func(i int) { byLane[i] = slicesByLane(t, parts[i]) })
	t.Each(len(flags), func(lane int) {
		pieces := make([][]int32, len(parts))
		for i := range pieces {
			pieces[i] = byLane[i][lane]
		}
		flags[lane] = p.hiddenIn(slices.Concat(pieces...))
	})
	p.checked, p.flags = t.Meta().Slices-len(p.untimed), slices.Concat(flags...)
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
