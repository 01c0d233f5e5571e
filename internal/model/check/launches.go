package check

import (
	"fmt"
	"math"
	"time"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

const (
	slightSkewImpact = "The device's clock is slightly off the host's. Durations are correct; launch latency and the causes of short idle gaps are off by about this much."
	largeSkewImpact  = "The device's clock is far off the host's, or ids are mixed up. Do not trust figures that compare host and device times: launch latency, idle causes, step windows, the critical path."
)

var kernelCausality = Rule{
	Name:    "gpu_kernel_causality",
	Summary: "Device work starts after the call that launched it.",
	Doc: "Each kernel, copy and memset is matched to its launch by correlation id, whatever the API or vendor. " +
		"Starting early by less than the skew tolerance is a warning, and by more an error. " +
		"Work whose call is not in the trace is counted in a note.",
	check: checkCausality,
}

var (
	slightlyEarly = fault{"clock_skew", Warning, "device events start slightly before their launch", slightSkewImpact}
	farTooEarly   = fault{"before_launch", Error, "device events start before their launch by more than the skew tolerance", largeSkewImpact}
)

func checkCausality(p *pass) {
	for _, w := range p.work {
		if w.Launch != noEvent {
			p.checked++
			p.flagSkew(&slightlyEarly, &farTooEarly, w.Event, w.Launch, p.at(w.Launch).Start()-p.at(w.Event).RecordedStart())
		}
	}
	if unchecked := len(p.work) - p.checked; unchecked > 0 {
		p.findings = append(p.findings, Finding{
			Code: "no_launch", Severity: Note, Count: unchecked,
			Message: fmt.Sprintf("%s of %s device events have no launch in the trace, and were not checked.",
				table.FormatCount(unchecked), table.FormatCount(len(p.work))),
			Impact: "Their time counts, but belongs to no op. This is normal for work queued before profiling began, and where a kind of call is not recorded.",
		})
	}
	p.describe = func(f flag) string {
		work, launch := p.at(f.event), p.at(f.other)
		return fmt.Sprintf("GPU kernel '%s' %s starts %sus before its %s %s, gpu_ts=%s, cpu_ts=%s", work.Name(), idsOf(work),
			micros(f.by), launch.Name(), idsOf(launch), micros(work.RecordedStart()), micros(launch.Start()))
	}
}

func idsOf(e event.Event) string {
	return fmt.Sprintf("(External id=%s, correlation=%s)", pythonText(e.Arg(event.ExternalID)), pythonText(e.Arg(event.Correlation)))
}

var launchWithoutKernel = Rule{
	Name:    "launch_without_kernel",
	Summary: "Each kernel or graph launch has its device work.",
	Doc: "A launch with no work is a warning: the profiler lost the record, or the launch failed. " +
		"It is a note for a launch whose work would have come after the last device event of the trace. " +
		"Launches during CUDA graph capture run nothing, and are not checked.",
	check: checkLaunchesHaveWork,
}

var (
	workLost = fault{"work_missing", Warning, "launches have no device work",
		"Device time is too low and idle time too high, unless these launches failed or were being captured into a graph."}
	workAfterEnd = fault{"work_after_end", Note, "launches come so late that their work would follow the last device event",
		"The steps that made them lack some of their device time. Synchronising before the profiler stops records work that is still queued."}
	noWorkAtAll = fault{"no_device_work", Warning, "launches have no device work, and neither has the whole trace", ""}
)

// usualLatency bounds the time from a launch to the start of its work on an idle device.
const usualLatency = int64(time.Millisecond)

func checkLaunchesHaveWork(p *pass) {
	if unread := p.trace.Meta().DescribeUnreadWork(); unread != "" {
		p.checked, p.unplaced = 1, 1
		p.findings = append(p.findings, Finding{
			Code: event.UnreadWork, Severity: Warning, Count: 1, Message: unread,
			Impact: "Step times are correct. The device's busy time is too high, and the kernels inside the graphs are in no table.",
		})
	}
	var withoutWork []index.Launch
	lastLaunch := int64(math.MinInt64)
	for launch := range p.links.Launches() {
		p.checked++
		lastLaunch = max(lastLaunch, launch.Start)
		if !launch.HasWork {
			withoutWork = append(withoutWork, launch)
		}
	}
	if len(withoutWork) == 0 {
		return
	}
	lost, late, none := workLost, workAfterEnd, noWorkAtAll
	none.impact = "There are no device times: " + index.WhyNoDeviceWork(p.trace.Meta()) + "."
	if loss := p.laterLoss(); loss != "" {
		lost.impact = "Device time is too low and idle time too high. " + loss
		late.impact = "The steps that made them lack some of their device time. " + loss
	}
	tail := p.tailStart(lastLaunch)
	for _, launch := range withoutWork {
		kind := &lost
		if len(p.links.Work) == 0 {
			kind = &none
		} else if launch.Start >= tail {
			kind = &late
		}
		p.flag(kind, launch.Event, noEvent, 0)
	}
	p.describe = func(f flag) string {
		e := p.at(f.event)
		return fmt.Sprintf("%s at ts=%sus %s has no device work", e.Name(), micros(e.Start()), idsOf(e))
	}
}

// tailStart returns the time from which a launch's work may have come too late
// to be recorded. The device's record ends with its last work, or with the last
// launch if that is sooner, and work can take as long to finish after its launch
// as any in the trace did.
func (s *survey) tailStart(lastLaunch int64) int64 {
	var lastEnd, longest int64
	for _, w := range s.work {
		end := s.at(w.Event).End()
		lastEnd = max(lastEnd, end)
		if w.Launch != noEvent {
			longest = max(longest, end-s.at(w.Launch).Start())
		}
	}
	return min(lastEnd, lastLaunch) - longest - usualLatency
}

// laterLoss returns a sentence that says how the file has lost events since the
// profiler wrote it, or "". Advice on how to profile would then be wrong.
func (s *survey) laterLoss() string {
	switch meta := s.trace.Meta(); {
	case index.HasLostEvents(meta):
		return "The work may have been in the part of the file that is lost."
	case meta.Trims > 0:
		return "The file is a trimmed copy, which may have left the work out."
	}
	return ""
}
