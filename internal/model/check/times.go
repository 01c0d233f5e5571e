package check

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

var zeroTimestamps = Rule{
	Name:    "zero_timestamps",
	Summary: "No slice has lost its start time.",
	Doc: "The profiler writes ts 0 for a time that it could not collect. That is a warning, " +
		"unless the trace itself begins at 0. Rules that compare times leave these slices out.",
	check: checkZeroTimestamps,
}

var startUnknown = fault{"zero_timestamps", Warning, "slices have a start time of 0",
	"When they ran is unknown and their durations are suspect, so totals may be off. Viewers stretch the timeline back to 0."}

func checkZeroTimestamps(p *pass) {
	p.checked = p.trace.Meta().Slices
	for _, position := range p.untimed {
		p.flag(&startUnknown, position, noEvent, 0)
	}
	p.describe = func(f flag) string {
		e := p.at(f.event)
		return fmt.Sprintf("'%s' on %s has ts=0 and dur=%sus", e.Name(), laneOf(e), micros(e.Duration()))
	}
}

func laneOf(e event.Event) string { return fmt.Sprintf("pid=%s tid=%s", e.Lane().Pid, e.Lane().Tid) }

var kernelOverrun = Rule{
	Name:    "kernel_overrun",
	Summary: "No kernel is still running after the next one on its stream has ended.",
	Doc: "A stream runs its work in order, so a kernel that outlasts the whole of the next by more than 100 µs has a wrong duration: a warning. " +
		"Neighbours that merely overlap are normal, as with programmatic dependent launch. " +
		"The kernels of one graph launch are not compared, nor are ROCm streams that share a lane.",
	check: checkOverruns,
}

var overrun = fault{"overrun", Warning, "device events are still running long after the next one on their stream has ended",
	"Their durations are probably wrong: their totals and the device's busy time are too high, and idle time too low."}

const overrunAllowance = int64(100 * time.Microsecond)

// A streamItem is a piece of work in its stream's order.
type streamItem struct {
	start, end, correlation int64
	event                   int32
}

func checkOverruns(p *pass) {
	for _, queue := range p.workByStream() {
		p.checked += len(queue)
		list.SortRuns(queue, func(a, b *streamItem) int { return cmp.Compare(a.start, b.start) })
		var next *streamItem // the nearest later work of another launch
		for i := len(queue) - 2; i >= 0; i-- {
			if queue[i].correlation != queue[i+1].correlation || queue[i].correlation == 0 {
				next = &queue[i+1]
			}
			if next != nil && queue[i].end-next.end > overrunAllowance {
				p.flag(&overrun, queue[i].event, next.event, queue[i].end-next.end)
			}
		}
	}
	p.describe = func(f flag) string {
		e, next := p.at(f.event), p.at(f.other)
		return fmt.Sprintf("'%s' on device=%d stream=%d at ts=%sus lasts %sus, but '%s' starts %sus after it and ends %sus sooner",
			e.Name(), e.Device(), e.Stream(), micros(e.RecordedStart()), micros(e.RecordedDuration()),
			next.Name(), micros(next.RecordedStart()-e.RecordedStart()), micros(f.by))
	}
}

// An orderedStream is a stream, told apart as finely as the trace allows.
type orderedStream struct {
	stream
	context int64
	handle  event.Value // ROCm names the real stream only in the launch
}

func (s *survey) workByStream() [][]streamItem {
	var queues list.Tally[orderedStream, []streamItem]
	last, hasHandles := 0, s.trace.KindsWith(event.Stream)&event.APICalls != 0
	for _, w := range s.work {
		e := s.at(w.Event)
		if e.Kind() == event.DeviceTask || e.Kind() == event.Collective {
			continue // these back ends do not promise an order
		}
		key := orderedStream{stream: s.streamOf(e), context: e.Arg(event.Context).IntOr(0)}
		if hasHandles && w.Launch != noEvent {
			key.handle = s.at(w.Launch).Arg(event.Stream)
		}
		queues.PositionNear(&last, key, nil)
		queue := &queues.Rows[last]
		*queue = list.Append(*queue, streamItem{e.RecordedStart(), e.End(), e.Arg(event.Correlation).IntOr(0), w.Event})
	}
	return queues.Rows
}
