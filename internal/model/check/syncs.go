package check

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/event"
)

const needsSyncRecords = " Needs a trace recorded with enable_cuda_sync_events."

var waitIDPopulated = Rule{
	Name:    "stream_wait_corr_id_populated",
	Summary: "Each wait for a CUDA event names the call that recorded it.",
	Doc: "A Stream Wait Event or Event Sync with no wait_on_cuda_event_record_corr_id, or a negative one, is a warning. " +
		"The profiler writes -1 when the event was recorded before profiling began." + needsSyncRecords,
	check: checkWaitIDs,
}

const unknownDependency = "Durations and totals are correct. The dependencies of these waits are unknown, so a critical path through them is incomplete."

var waitIDUnset = fault{"wait_id_unset", Warning, "waits do not name the event record that they wait for", unknownDependency}

func checkWaitIDs(p *pass) {
	// Nsight Systems has the waits by default, and their records only with --cuda-event-trace.
	namesRecord := func(position int32) bool { return p.at(position).Wait().Record > 0 }
	if p.trace.Meta().Recorder() == event.NsightSystems && !slices.ContainsFunc(p.waits, namesRecord) {
		return
	}
	p.checked = len(p.waits)
	for _, position := range p.waits {
		if p.at(position).Arg(event.WaitOnRecord).IntOr(-1) < 0 {
			p.flag(&waitIDUnset, position, noEvent, 0)
		}
	}
	p.describe = func(f flag) string {
		e := p.at(f.event)
		id := pythonText(e.Arg(event.WaitOnRecord))
		if e.Arg(event.WaitOnRecord).IsString() {
			id = "'" + id + "'"
		}
		return fmt.Sprintf("'%s' event at ts=%sus on %s has invalid wait_on_cuda_event_record_corr_id=%s",
			syncName(e), micros(e.Start()), placeOf(e), id)
	}
}

func syncName(e event.Event) string { return cmp.Or(e.Arg(event.SyncKind).String(), e.Name()) }

func placeOf(e event.Event) string {
	return fmt.Sprintf("device=%s stream=%s", pythonText(e.Arg(event.Device)), pythonText(e.Arg(event.Stream)))
}

var waitIDInPast = Rule{
	Name:    "stream_wait_corr_id_in_past",
	Summary: "A wait refers to an event record made before it.",
	Doc: "The record is found by correlation, so it can be a runtime call, a driver call or a graph launch. " +
		"A record made after the wait had returned is an error. One made during the wait, or absent from the trace, is a warning." +
		needsSyncRecords,
	check: checkRecordsPrecedeWaits,
}

var (
	recordMissing = fault{"record_missing", Warning, "waits name an event record that is not in the trace", unknownDependency}
	recordDuring  = fault{"record_during_wait", Warning, "waits name an event record made while they were waiting",
		"Durations and totals are correct. Another thread may have reused the event, so a critical path through these waits may be wrong."}
	recordAfter = fault{"record_in_future", Error, "waits name an event record made after they had returned",
		"Durations and totals are correct, but dependencies between streams are wrong, and so is a critical path that follows them."}
)

func checkRecordsPrecedeWaits(p *pass) {
	for _, position := range p.waits {
		wait := p.at(position)
		if wait.Arg(event.WaitOnRecord).IntOr(-1) < 0 || p.isUntimed(position) {
			continue
		}
		p.checked++
		record := p.links.RecordOf(wait)
		if record == noEvent {
			p.flag(&recordMissing, position, noEvent, 0)
			continue
		}
		switch made := p.at(record).Start(); {
		case made > wait.End():
			p.flag(&recordAfter, position, record, made-wait.Start())
		case made > wait.Start():
			p.flag(&recordDuring, position, record, made-wait.Start())
		}
	}
	p.describe = func(f flag) string {
		wait := p.at(f.event)
		start, id := fmt.Sprintf("%s at ts=%sus references", syncName(wait), micros(wait.Start())), wait.Arg(event.WaitOnRecord)
		if f.other == noEvent {
			return fmt.Sprintf("%s corr_id=%s but no matching cudaEventRecord in trace", start, id)
		}
		return fmt.Sprintf("%s cudaEventRecord (corr_id=%s) %sus in the future (event_record_ts=%s)",
			start, id, micros(f.by), micros(p.at(f.other).Start()))
	}
}

var streamSyncOverlap = Rule{
	Name:    "stream_sync_overlap",
	Summary: "A stream synchronisation returns only after the work queued before it.",
	Doc: "A Stream Sync is flagged if work launched on its stream before the call is still running when the call returns. " +
		"Work that runs during the call is normal waiting, and a query does not wait. " +
		"Returning early by less than the skew tolerance is a warning, and by more an error." + needsSyncRecords,
	check: checkStreamSyncs,
}

var (
	syncSlightlyEarly = fault{"clock_skew", Warning, "stream synchronisations return slightly before their work ends", slightSkewImpact}
	syncFarTooEarly   = fault{"work_outlives_sync", Error, "stream synchronisations return before their work ends by more than the skew tolerance", largeSkewImpact}
)

func checkStreamSyncs(p *pass) {
	if len(p.streamSyncs) == 0 {
		return
	}
	queues := p.queues()
	for _, position := range p.streamSyncs {
		sync := p.at(position)
		if p.isUntimed(position) || p.isQuery(sync) {
			continue
		}
		p.checked++
		queue := queues[p.streamOf(sync)]
		if n := sort.Search(len(queue), func(i int) bool { return queue[i].since >= sync.Start() }); n > 0 {
			last := queue[n-1].lastToEnd
			p.flagSkew(&syncSlightlyEarly, &syncFarTooEarly, position, last, p.at(last).End()-sync.End())
		}
	}
	p.describe = func(f flag) string {
		sync, work := p.at(f.event), p.at(f.other)
		return fmt.Sprintf("StreamSynchronize on %s at ts=%sus but kernel '%s' (ends %sus) is still running (%sus overlap)",
			placeOf(sync), micros(sync.Start()), work.Name(), micros(work.End()), micros(f.by))
	}
}

// isQuery reports whether a sync record comes from a call that only polls.
func (s *survey) isQuery(sync event.Event) bool {
	call := s.links.CallOf(sync)
	return call != noEvent && s.at(call).Is(event.QueryCall)
}

// queued says which work ends last, of all that a stream had been given by some time.
type queued struct {
	since     int64
	lastToEnd int32
}

func (s *survey) queues() map[stream][]queued {
	queues := map[stream][]queued{}
	for _, w := range s.work {
		work := s.at(w.Event)
		since := work.RecordedStart()
		if w.Launch != noEvent {
			since = s.at(w.Launch).End() // another thread's launch may not have queued it until then
		}
		key := s.streamOf(work)
		queues[key] = append(queues[key], queued{since, w.Event})
	}
	for _, queue := range queues {
		slices.SortFunc(queue, func(a, b queued) int {
			return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.lastToEnd, b.lastToEnd))
		})
		for i := 1; i < len(queue); i++ {
			if before := queue[i-1].lastToEnd; s.at(before).End() > s.at(queue[i].lastToEnd).End() {
				queue[i].lastToEnd = before
			}
		}
	}
	return queues
}
