package timeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// otherLanes draws every event with a time that no other lane has, by its category and
// the lane that the file gives it. Arrows are left out: they are drawn for the selection.
func (l *Layout) otherLanes() (lanes []*Lane) {
	x := l.x
	drawn := make([]bool, x.Trace.Len())
	for id := range x.Nodes {
		drawn[x.EventIndex(index.NodeID(id))] = true
	}
	for id := range x.Work {
		drawn[x.WorkEventIndex(index.WorkID(id))] = true
	}
	type key struct {
		lane     int
		category string
	}
	type other struct {
		interval.Interval
		position int32
	}
	var groups [][]other
	groupOf := map[key]int{}
	for position, isDrawn := range drawn {
		if isDrawn {
			continue
		}
		e := x.Trace.At(position)
		if phase := e.Phase(); phase == event.Metadata || phase == event.FlowStart || phase == event.FlowFinish || !x.Trace.HasTime(e) {
			continue
		}
		k := key{e.LaneID(), e.Category()}
		if isProfilers(e) {
			k = key{lane: -1}
		}
		at, known := groupOf[k]
		if !known {
			at, groups = len(groups), append(groups, nil)
			groupOf[k], lanes = at, append(lanes, &Lane{Label: l.otherLabel(e), Kind: Others})
		}
		groups[at] = append(groups[at], other{interval.Interval{Start: e.Start(), End: max(e.Start(), e.End())}, int32(position)})
	}
	for i, group := range groups {
		slices.SortFunc(group, func(a, b other) int {
			return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End), cmp.Compare(a.position, b.position))
		})
		for _, o := range group {
			lanes[i].Rows = stack(lanes[i].Rows, holdsEvents, o.Interval, o.position)
		}
	}
	lanes = append(lanes, l.waitLanes()...)
	slices.SortStableFunc(lanes, func(a, b *Lane) int { return cmp.Compare(a.Label, b.Label) })
	return lanes
}

// waitLanes has the work that keeps no device busy, as a stream's waits do, if it has a time.
func (l *Layout) waitLanes() (lanes []*Lane) {
	byLabel := map[string]*Lane{}
	for id := range index.WorkID(len(l.x.Work)) {
		switch w := &l.x.Work[id]; {
		case w.OnTimeline:
		case !l.x.Trace.HasTime(l.x.WorkEvent(id)):
			l.Untimed++
		default:
			label := fmt.Sprintf("%s stream %d waits", l.deviceLabel(w.Device), w.Stream)
			if byLabel[label] == nil {
				byLabel[label] = &Lane{Label: label, Kind: Others}
				lanes = append(lanes, byLabel[label])
			}
			byLabel[label].Rows = stack(byLabel[label].Rows, holdsWork, w.Interval, int32(id))
		}
	}
	return lanes
}

// isProfilers reports whether an event is about the recording, rather than the program.
func isProfilers(e event.Event) bool {
	return e.Kind() == event.Span || e.Kind() == event.Overhead || e.Category() == "" && e.Phase() == event.Instant
}

var kindLabels = map[event.Kind]string{event.GPUAnnotation: "ranges", event.Memory: "allocations", event.Sync: "syncs"}

func (l *Layout) otherLabel(e event.Event) string {
	owner := "Thread " + e.Lane().Tid.String()
	switch thread := l.x.ThreadOf(e.Lane()); {
	case isProfilers(e):
		return "Profiler"
	case thread != index.NoThread:
		owner = l.threadLabel(thread)
	case e.IsOnDevice() && e.Stream() == event.NoStream:
		owner = l.deviceLabel(e.Device())
	case e.IsOnDevice():
		owner = fmt.Sprintf("%s stream %d", l.deviceLabel(e.Device()), e.Stream())
	}
	return owner + " " + cmp.Or(kindLabels[e.Kind()], e.Category(), "events")
}
