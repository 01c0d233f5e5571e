package index

import (
	"cmp"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

// NoEvent stands for absence where an event is given by its position in the trace.
const NoEvent int32 = -1

// Links joins device work to the API calls that launched it. It needs none of
// an Index's trees, so checking a trace costs far less than indexing it. Like
// an Index, it may be read from many goroutines.
//
// Work and its call share a correlation id. Where either lacks one, the
// External id of their op stands in for it.
type Links struct {
	Trace *event.Trace
	Work  []Link // every kernel, copy and memset, in file order

	// Processes counts the processes that made API calls. Each numbers its own
	// calls, devices and streams.
	Processes int
	// idsCollide is set if two of them use one correlation id.
	idsCollide bool

	calls []call // by correlation id and then by time; those without an id are first
	// byOp has the positions in calls of those that have an External id. Few traces need it.
	byOp func() []opCall
}

// A Link is a piece of device work and its launch.
type Link struct {
	Event  int32 // the work's position in the trace
	Launch int32 // the call's, or NoEvent
	call   int32 // the call's position in Links.calls, or noCall
	byOp   bool  // whether the External id joined them
}

const noCall = -1

type call struct {
	correlation, start int64
	traits             event.Traits // kept here, since calls in this order lie all over the trace
	event              int32
	node               NodeID // set once an Index has its trees
}

// An opCall is an API call under the External id of the op that made it.
type opCall struct {
	opKey
	start int64
	call  int32
}

type opKey struct {
	id      int64
	purpose event.Traits // one of purposes
}

// purposes are the sorts of call that an External id can stand for.
var purposes = [...]event.Traits{event.Launch, event.CopyCall, event.FillCall, event.RecordsEvent}

// purposeOf returns that of the calls that launch a kind of device work.
func purposeOf(work event.Kind) event.Traits {
	switch work {
	case event.Memcpy:
		return event.CopyCall
	case event.Memset:
		return event.FillCall
	}
	return event.Launch
}

// NewLinks joins the device work of a trace to its launches.
func NewLinks(t *event.Trace) *Links {
	l := &Links{Trace: t}
	l.byOp = sync.OnceValue(l.callsByOp)
	t.Together(l.gatherCalls, func() {
		l.Work = make([]Link, 0, t.Meta().DeviceWork)
		for position := range t.EventsOf(event.DeviceWork) {
			l.Work = append(l.Work, Link{Event: int32(position)})
		}
	})
	t.EachRun(len(l.Work), func(first, end int) {
		near := 0
		for i := first; i < end; i++ {
			w := &l.Work[i]
			w.call, w.byOp = l.launchOf(l.at(w.Event), &near)
			w.Launch = l.eventOf(w.call)
		}
	})
	return l
}

func (l *Links) gatherCalls() {
	t := l.Trace
	l.calls = make([]call, 0, t.Meta().APICalls)
	processes, lastLane := map[event.ID]bool{}, list.NoID
	for position, e := range t.EventsOf(event.APICalls) {
		if !t.HasTime(e) {
			continue
		}
		l.calls = append(l.calls, call{})
		c := &l.calls[len(l.calls)-1]
		c.correlation, c.start, c.traits, c.event = correlationOf(e), e.Start(), e.Traits(), int32(position)
		if e.LaneID() != lastLane {
			lastLane, processes[e.Lane().Pid] = e.LaneID(), true
		}
	}
	list.SortRuns(l.calls, compareCalls)
	l.Processes = len(processes)
	l.idsCollide = l.Processes > 1 && l.haveCollidingIDs()
}

func compareCalls(a, b *call) int {
	switch {
	case a.correlation != b.correlation:
		return cmp.Compare(a.correlation, b.correlation)
	case a.start != b.start:
		return cmp.Compare(a.start, b.start)
	}
	return cmp.Compare(a.event, b.event)
}

// correlationOf returns an event's correlation id. The profiler writes 0 for none.
func correlationOf(e event.Event) int64 { return e.Arg(event.Correlation).IntOr(0) }

func (l *Links) at(position int32) event.Event { return l.Trace.At(int(position)) }

func (l *Links) eventOf(call int32) int32 {
	if call == noCall {
		return NoEvent
	}
	return l.calls[call].event
}

func (l *Links) haveCollidingIDs() bool {
	for i := 1; i < len(l.calls); i++ {
		a, b := &l.calls[i-1], &l.calls[i]
		if a.correlation == b.correlation && a.correlation != 0 && l.at(a.event).Lane().Pid != l.at(b.event).Lane().Pid {
			return true
		}
	}
	return false
}

func (l *Links) launchOf(work event.Event, near *int) (call int32, byOp bool) {
	id, start := correlationOf(work), work.RecordedStart()
	if call := l.withCorrelation(id, start, near); call != noCall {
		return call, false
	}
	call = l.withExternalID(opKey{work.Arg(event.ExternalID).IntOr(0), purposeOf(work.Kind())}, start)
	if call != noCall && id != 0 && l.calls[call].correlation != 0 {
		return noCall, false // both have an id, and it says that this call launched something else
	}
	return call, true
}

// CallOf returns the API call that shares an event's correlation id, such as
// the call that a sync record describes, or NoEvent.
func (l *Links) CallOf(e event.Event) int32 {
	return l.eventOf(l.withCorrelation(correlationOf(e), e.End(), new(int)))
}

// RecordOf returns the call that recorded the CUDA event for which a sync
// record waits, or NoEvent.
func (l *Links) RecordOf(wait event.Event) int32 {
	id := wait.Wait().Record
	call := l.withCorrelation(id, wait.Start(), new(int))
	if call == noCall {
		if byOp := l.withExternalID(opKey{id, event.RecordsEvent}, wait.Start()); byOp != noCall && l.calls[byOp].correlation == 0 {
			call = byOp
		}
	}
	return l.eventOf(call)
}

// withCorrelation finds the call with an id for something that began at time t.
// The search starts at *near and leaves its result there, since consecutive
// events have ids that are close together.
func (l *Links) withCorrelation(id, t int64, near *int) int32 {
	if id == 0 {
		return noCall
	}
	*near = list.SearchNear(len(l.calls), *near, func(i int) bool {
		c := &l.calls[i]
		return c.correlation > id || c.correlation == id && c.start > t
	})
	return l.choose(*near, func(i int) bool { return i < len(l.calls) && l.calls[i].correlation == id })
}

func (l *Links) withExternalID(key opKey, t int64) int32 {
	if key.id == 0 {
		return noCall
	}
	calls, sought := l.byOp(), opCall{opKey: key, start: t}
	later := list.SearchNear(len(calls), 0, func(i int) bool { return compareOpCalls(&calls[i], &sought) > 0 })
	at := l.choose(later, func(i int) bool { return i < len(calls) && calls[i].opKey == key })
	if at == noCall {
		return noCall
	}
	return calls[at].call
}

// choose picks among the calls that have one id, in a table where later is the
// first position after the time in question. It takes the last call that had
// begun by then. Failing that it takes the next, since the device's clock can be
// ahead of the host's. But where ids collide the next may be another process's,
// so it counts only if every process has a later call with the id.
func (l *Links) choose(later int, hasID func(position int) bool) int32 {
	last := later
	if l.idsCollide {
		last += l.Processes - 1
	}
	switch {
	case later > 0 && hasID(later-1):
		return int32(later - 1)
	case hasID(last):
		return int32(later)
	}
	return noCall
}

func (l *Links) callsByOp() (calls []opCall) {
	for i, c := range l.calls {
		id := l.at(c.event).Arg(event.ExternalID).IntOr(0)
		for _, purpose := range purposes {
			if id != 0 && c.traits&purpose != 0 {
				calls = list.Append(calls, opCall{opKey{id, purpose}, c.start, int32(i)})
			}
		}
	}
	list.SortRuns(calls, compareOpCalls)
	return calls
}

func compareOpCalls(a, b *opCall) int {
	return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.purpose, b.purpose), cmp.Compare(a.start, b.start))
}
