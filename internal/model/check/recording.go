package check

import (
	"fmt"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

var recordingStopped = Rule{
	Name:    "recording_stopped",
	Summary: "Device work is recorded for as long as ops are.",
	Doc: "When its buffers are full, the profiler stops recording API calls and device work, but keeps recording ops. " +
		fmt.Sprintf("It is a warning if %d or more ops that launched work every time before come after the last API call.", index.LeastUnrecorded),
	check: checkRecordingLasts,
}

var opsUnrecorded = fault{"device_not_recorded", Warning, "ops are missing the device work that they usually launch, and no API call is recorded around them",
	"The device only appears idle there, and averages leave those steps out; " + index.UnrecordedAdvice + "."}

func checkRecordingLasts(p *pass) {
	lastCall, hasCalls := p.links.LastCall()
	if len(p.work) == 0 || !hasCalls {
		return
	}
	p.checked = p.trace.Meta().Ops
	// Nearly every trace is cleared here, without the cost of an index.
	if p.lastOpStart <= lastCall || p.opsAfter(lastCall) < index.LeastUnrecorded {
		return
	}
	x := p.indexed()
	kind := opsUnrecorded
	if loss := p.laterLoss(); loss != "" {
		kind.impact = "The device only appears idle there. " + loss
	}
	for _, op := range x.Unrecorded {
		p.flag(&kind, int32(x.EventIndex(op)), noEvent, 0)
	}
	p.describe = func(f flag) string {
		e := p.at(f.event)
		return fmt.Sprintf("'%s' at ts=%sus has no recorded launch; the last API call is at ts=%sus", e.Name(), micros(e.Start()), micros(lastCall))
	}
}

func (s *survey) opsAfter(t int64) (count int) {
	for _, e := range s.trace.EventsOf(event.KindsOf(event.Op)) {
		if e.Start() > t {
			count++
		}
	}
	return count
}
