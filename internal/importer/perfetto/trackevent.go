package perfetto

import (
	"bytes"
	"strings"

	"github.com/kinetrace/kinetrace/internal/event"
)

// A trackEvent is one as its packet states it. Its args are the reader's.
type trackEvent struct {
	phase          event.Phase
	time, duration int64
	track          trackID
	name           uint32
	category       categoryID
	launches       bool // it is linked to GPU work
}

// phases are by TrackEvent.Type. The next is a counter, which no analysis uses.
var phases = [...]event.Phase{1: event.Begin, 2: event.End, 3: event.Instant}

func (r *reader) readTrackEvent(p *packet) {
	s, l, time := r.sequence, &r.latest, r.timeOf(p)
	if len(l.end) > 0 && bytes.Equal(p.content, l.end) && r.held.isNextRow(l.endTrack) {
		r.endNextRow(time)
		return
	}
	e := trackEvent{time: time}
	if s.hasTrack {
		e.track = s.track
	}
	r.startArgs()
	r.categories = r.categories[:0]
	for f := r.fieldsOf(p.content); r.err == nil && f.next(); {
		switch f.tag {
		case eventArg:
			r.addArgs(f)
		case eventType:
			if f.number < uint64(len(phases)) {
				e.phase = phases[f.number]
			}
		case eventTrack:
			e.track = r.trackOf(f.number)
		case eventNameID:
			e.name = r.nameOf(s.names.get(f.number))
		case eventName:
			e.name = r.output.dictionary.Name(r.stringOf(f.bytes()))
		case eventCategoryID:
			r.categories = append(r.categories, r.categoryOf(s.categories.get(f.number)))
		case eventCategoryIDs:
			r.numbers = f.appendNumbers(r.numbers[:0])
			for _, id := range r.numbers {
				r.categories = append(r.categories, r.categoryOf(s.categories.get(id)))
			}
		case eventCategory:
			r.categories = append(r.categories, r.categoryNamed(r.stringOf(f.bytes())))
		case eventLaunched:
			e.launches = true
		case eventDeltaMicros, eventMicros, eventLegacy:
			r.readLegacyField(&e, f)
		}
	}
	e.category = r.eventCategory(e.track)
	l.end = l.end[:0]
	if e.phase == event.End && e.time == time && len(r.args.cells) == 0 {
		l.end, l.endTrack = append(l.end, p.content...), e.track
	}
	if r.err == nil && e.phase != event.NoPhase {
		r.addTrackEvent(&e)
	}
}

// readLegacyField reads the fields with which Chrome's own events are carried.
func (r *reader) readLegacyField(e *trackEvent, field *fields) {
	switch field.tag {
	case eventDeltaMicros:
		r.sequence.micros += int64(field.number)
		e.time = r.legacyTime(uint64(r.sequence.micros))
	case eventMicros:
		e.time = r.legacyTime(field.number)
	default:
		for f := r.fieldsOf(field.bytes()); f.next(); {
			switch phase := event.Phase(f.number); {
			case f.tag == legacyNameID:
				e.name = r.nameOf(r.sequence.names.get(f.number))
			case f.tag == legacyMicros:
				e.duration = nanos(f.number, microsecond)
			case f.tag == legacyPhase && strings.ContainsRune("BEXiI", rune(phase)):
				e.phase = phase
			}
		}
	}
}

// eventCategory joins an event's categories as JSON does, or works out the one that PyTorch left out.
func (r *reader) eventCategory(on trackID) categoryID {
	switch {
	case len(r.categories) == 1:
		return r.categories[0]
	case len(r.categories) > 1:
		var joined strings.Builder
		for _, id := range r.categories {
			if joined.Len() > maxPacketSize {
				r.tooLarge()
				return noCategory
			}
			joined.WriteByte(',')
			joined.WriteString(r.layouts.categories[id])
		}
		r.expand(joined.Len())
		return r.categoryNamed(joined.String()[1:])
	case r.args.layout.has(syncKind):
		return syncCategory
	case r.isPyTorch && r.tracks.all[on].pid == overheadPid:
		return overheadCategory
	}
	return noCategory
}

func (r *reader) addTrackEvent(e *trackEvent) {
	a := &r.args
	switch {
	case e.phase == event.Begin || e.phase == event.End:
		r.hold(e)
	case e.time == noTime:
		r.builder.Damage.Add(event.Untimed, r.offset, 0)
	default:
		row := event.Row{Start: e.time, Duration: e.duration, Name: e.name, Lane: r.laneOf(e.track)}
		r.addRow(&row, r.shapeOf(a.layout, e.phase, e.category), a.cells)
	}
	if e.launches && a.layout.has(correlation) && e.time != noTime {
		r.addLaunchArrow(event.FlowStart, a.byRole[correlation], r.laneOf(e.track), e.time)
	}
}
