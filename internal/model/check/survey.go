package check

import (
	"slices"
	"time"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

const noEvent = index.NoEvent

// A survey sorts a trace's slices, in one pass, into the short lists that the
// rules read. Events are given by their position in the trace.
type survey struct {
	trace *event.Trace
	links *index.Links
	// indexed returns the trace's index, which may have to be built first.
	indexed func() *index.Index

	sliceLists
	work    []index.Link // the device work whose time is known
	untimed []int32      // slices whose start is unknown

	// rounding is how far the writer's precision alone can put two times out of order.
	rounding int64
}

// sliceLists are what a survey finds in a trace, or in one part of it.
type sliceLists struct {
	lastOpStart            int64
	waits, streamSyncs     []int32
	collectives, backwards []int32
}

func newSurvey(t *event.Trace, links func() *index.Links, indexed func() *index.Index) *survey {
	parts := t.Parts(event.KindsOf(event.Op, event.Sync, event.Other), 0)
	s, found := &survey{trace: t, indexed: indexed, untimed: untimedSlices(t)}, make([]sliceLists, len(parts))
	t.Together(func() { s.links = links() }, func() {
		t.Each(len(parts), func(i int) { found[i] = surveyPart(parts[i]) })
	})
	for _, part := range found {
		s.add(part)
	}
	if !t.Meta().HasNanos {
		s.rounding = int64(time.Microsecond)
	}
	if s.work = s.links.Work; len(s.untimed) > 0 {
		s.work = slices.DeleteFunc(slices.Clone(s.work), func(w index.Link) bool { return s.isUntimed(w.Event) })
	}
	return s
}

func untimedSlices(t *event.Trace) (positions []int32) {
	if t.Meta().AtZero == 0 {
		return nil
	}
	for i, e := range t.Events() {
		if e.Phase() == event.Slice && !t.HasTime(e) {
			positions = list.Append(positions, int32(i))
		}
	}
	return positions
}

func surveyPart(part event.Part) (s sliceLists) {
	for i, e := range part.Events() {
		if e.Phase() != event.Slice {
			continue
		}
		if e.Kind() == event.Op {
			s.lastOpStart = max(s.lastOpStart, e.Start())
		}
		if events := s.listFor(e); events != nil {
			*events = list.Append(*events, int32(i))
		}
	}
	return s
}

func (s *sliceLists) add(later sliceLists) {
	s.lastOpStart = max(s.lastOpStart, later.lastOpStart)
	s.waits, s.streamSyncs = append(s.waits, later.waits...), append(s.streamSyncs, later.streamSyncs...)
	s.collectives, s.backwards = append(s.collectives, later.collectives...), append(s.backwards, later.backwards...)
}

func (s *sliceLists) listFor(e event.Event) *[]int32 {
	switch kind := e.Kind(); {
	case kind == event.Other && e.Category() == event.PathCategory:
		return nil
	case kind == event.Sync || kind == event.Other:
		switch e.Wait().Type {
		case event.StreamWaitEvent, event.EventSync:
			return &s.waits
		case event.StreamSync:
			return &s.streamSyncs
		}
	}
	switch traits := e.Traits(); {
	case traits&event.CollectiveRecord != 0:
		return &s.collectives
	case traits&event.BackwardWrapper != 0:
		return &s.backwards
	}
	return nil
}

func (s *survey) at(position int32) event.Event { return s.trace.At(int(position)) }

func (s *survey) isUntimed(position int32) bool {
	_, found := slices.BinarySearch(s.untimed, position)
	return found
}

// A stream is a queue that runs device work in order.
type stream struct {
	device, number int64
	// owner is set in a file of several processes, each of which numbers its own
	// devices and streams.
	owner event.ID
}

func (s *survey) streamOf(e event.Event) stream {
	key := stream{device: e.Device(), number: e.Stream()}
	if s.links.Processes > 1 {
		key.owner = e.Lane().Pid
	}
	return key
}
