package perfetto

import (
	"bytes"
	"context"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kinetrace/kinetrace/internal/event"
)

// A packet is the fields of one that come before its content is read.
type packet struct {
	time, clock, sequence, flags uint64
	hasTime, afterLoss           bool
	interned, defaults           []byte
	kind                         tag
	content                      []byte
}

const (
	stateCleared = 1 << iota
	needsState
)

// latestPacket is the event read last. The next packet mostly differs only in its time and content.
type latestPacket struct {
	packet
	middle []byte // its bytes between those; empty if it cannot be repeated
	// end is its content, if that is an end on endTrack. Nearly half of PyTorch's packets repeat one.
	end      []byte
	endTrack trackID
}

// repeat takes the time and content of a packet that is otherwise the latest.
func (l *latestPacket) repeat(message []byte) bool {
	if len(l.middle) == 0 || len(message) == 0 || tag(message[0]) != packetTime {
		return false
	}
	time, size := protowire.ConsumeVarint(message[1:])
	if size < 0 || !bytes.HasPrefix(message[1+size:], l.middle) {
		return false
	}
	rest := message[1+size+len(l.middle):]
	l.time = time
	l.content, size = protowire.ConsumeBytes(rest)
	return size == len(rest)
}

// remember prepares repeat, unless the packet does more than hold an event.
func (r *reader) remember(p *packet, message []byte) {
	f := r.fieldsOf(message)
	if p.flags&stateCleared != 0 || p.interned != nil || p.defaults != nil || !f.next() || f.tag != packetTime {
		return
	}
	from := f.at
	for at := from; f.next() && f.tag != packetTime; at = f.at {
		if f.at == len(message) && f.tag == p.kind {
			_, tagSize := protowire.ConsumeVarint(message[at:])
			r.latest.packet, r.latest.middle = *p, append(r.latest.middle, message[from:at+tagSize]...)
		}
	}
}

func (r *reader) readPacket(ctx context.Context, message []byte) {
	r.packets++
	if r.latest.repeat(message) {
		r.readEvent(&r.latest.packet)
		return
	}
	r.latest.middle, r.latest.end = r.latest.middle[:0], r.latest.end[:0]
	var p packet
	for f := r.fieldsOf(message); f.next(); {
		switch f.tag {
		case packetTime:
			p.time, p.hasTime = f.number, true
		case packetClock:
			p.clock = f.number
		case packetSequence:
			p.sequence = f.number
		case packetFlags:
			p.flags |= f.number
		case packetCleared:
			p.flags |= f.number & stateCleared
		case packetAfterLoss:
			p.afterLoss = f.number != 0
		case packetInterned:
			p.interned = f.bytes()
		case packetDefaults:
			p.defaults = f.bytes()
		case packetTrackEvent, packetRenderStage, packetTrack, packetProcess, packetThread, packetClocks, packetChromeEvents, packetZlib, packetZstd:
			p.kind, p.content = f.tag, f.bytes()
		}
	}
	if r.err != nil {
		return
	}
	r.enterSequence(&p)
	switch p.kind {
	case packetTrackEvent, packetRenderStage:
		r.remember(&p, message)
		r.readEvent(&p)
	case packetClocks:
		r.readSnapshot(&p)
	case packetZlib, packetZstd:
		r.readCompressed(ctx, &p)
	default:
		r.timeOf(&p) // an incremental clock counts every packet
		r.readDescription(&p)
	}
}

func (r *reader) readEvent(p *packet) {
	if !r.hasEvents && p.time > 0 && p.time < uint64(r.baseTime) {
		r.dropBaseTime()
	}
	switch {
	case p.flags&needsState != 0 && !r.sequence.isValid:
		r.builder.Damage.Add(event.OrphanPacket, r.offset, 0)
	case p.kind == packetTrackEvent:
		r.readTrackEvent(p)
	default:
		r.readRenderStage(p)
	}
	r.hasEvents = r.hasEvents || r.err == nil
}

func (r *reader) readDescription(p *packet) {
	switch p.kind {
	case packetTrack:
		r.describeTrack(p.content)
	case packetProcess:
		r.describeProcess(&track{}, p.content)
	case packetThread:
		r.describeSequenceThread(p.content)
	case packetChromeEvents:
		r.readMetadata(p.content)
	}
}
