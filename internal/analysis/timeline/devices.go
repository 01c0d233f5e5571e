package timeline

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

func (l *Layout) deviceLanes() (lanes []*Lane) {
	for _, device := range l.x.Devices {
		if l.options.Prediction == nil {
			lanes = append(lanes, l.idleLane(device))
		}
		streams := map[int64][]*Row{}
		for _, id := range device.Work {
			if stream, span := l.x.Work[id].Stream, l.timeOfWork(id); l.shows(span) {
				streams[stream] = stack(streams[stream], holdsWork, span, int32(id))
			}
		}
		for _, stream := range slices.Sorted(maps.Keys(streams)) {
			lanes = append(lanes, &Lane{Label: fmt.Sprintf("%s stream %d", l.deviceLabel(device.ID), stream), Kind: Stream, Rows: streams[stream]})
		}
	}
	return lanes
}

func (l *Layout) timeOfWork(id index.WorkID) interval.Interval {
	if l.options.Prediction != nil {
		return l.options.Prediction.Work(id)
	}
	return l.x.Work[id].Interval
}

func (l *Layout) deviceLabel(id int64) string {
	if len(l.x.Devices) > 1 {
		return fmt.Sprintf("GPU %d", id)
	}
	return "GPU"
}

// idleLane tiles a device's idle time with its causes, over its own work and all steps.
func (l *Layout) idleLane(device index.Device) *Lane {
	steps, row, split := l.x.Steps, &Row{holds: holdsStretches}, depgraph.Of(l.x).Split(device)
	span := interval.Interval{Start: min(device.Span.Start, steps[0].Window.Start), End: max(device.Span.End, steps[len(steps)-1].Window.End)}
	for s := range split.Segments(l.covered(span)) {
		if !s.IsWork() {
			row.extend(s.Interval, l.idleLabel(s))
		}
	}
	return &Lane{Label: l.deviceLabel(device.ID) + " idle: why", Kind: Idle, Rows: []*Row{row}, device: device.ID, split: split}
}

func (l *Layout) idleLabel(s depgraph.Segment) Label {
	if l.options.IdleDetail != nil {
		return Label{l.options.IdleDetail(s), s.Cause.String()}
	}
	return Label{s.Name(l.x), s.Cause.String()}
}
