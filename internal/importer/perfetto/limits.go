package perfetto

import "github.com/kinetrace/kinetrace/internal/event"

// The first three are the limits of JSON. Far more slices may be open than there,
// since PyTorch writes all its begins before any end.
const (
	maxPacketSize = 32 << 20 // and of one value or one event's keys, written out
	maxStateSize  = 256 << 20
	maxFields     = 10_000
	maxHeldEvents = 1 << 26
	maxHeldSize   = 2 << 30 // of their cells
)

// fail keeps the first error, which ends the read after this packet. It returns false.
func (r *reader) fail(err error) bool {
	if r.err == nil {
		r.err = err
	}
	return false
}

func (r *reader) exceed(format string, args ...any) {
	r.fail(event.LimitError(r.offset, format, args...))
}

func (r *reader) tooLarge() { r.exceed("one event or value is larger than %d MiB", maxPacketSize>>20) }

// keep accounts for an entry of a table that later packets may refer to, and returns its cost.
func (r *reader) keep(textSize int) int {
	cost := textSize + event.EntryOverhead
	r.stateSize += cost
	if r.stateSize > maxStateSize {
		r.exceed("tracks, interned names and metadata take more than %d MiB", maxStateSize>>20)
	}
	return cost
}

// expand accounts for bytes that the file does not spell out: those of compressed
// packets, and interned text each time that it is copied.
func (r *reader) expand(size int) {
	r.expanded += int64(size)
	if err := r.stream.CheckExpansion(r.expanded); err != nil {
		r.fail(err)
	}
}

// countPackets counts those read since its last call, since begins are held and other packets never
// become events. A slice takes two.
func (r *reader) countPackets() {
	r.fail(r.builder.CountEvents(r.packets/2, r.offset))
	r.packets %= 2
}
