package source

import (
	"fmt"
	"sync/atomic"
)

// A ratio of bytes does not bound what a compressed file demands, since "{}" costs
// a reader as much as a whole event. But events differ, if only in their times. A
// recorded one takes several bytes however well it is packed, and a simulated one
// whose times are evenly spaced can take less than one.
const (
	eventsPerByte = 4
	// So many more are allowed in any file, and in all the members of any archive.
	freeEvents        = 1 << 18
	freeArchiveEvents = 1 << 21
)

// An effort is the events that one read of a file has met.
type effort struct {
	events atomic.Int64
	size   int64 // of the file as stored; 0 if unknown
	// These are set for a file in an archive.
	archive *allowance
	charged *atomic.Int64 // the most that any read of the file has met
}

var errTooManyEvents = fmt.Errorf("%w: the file unpacks to far more events, or scraps of them, than it has bytes, which no recording does; "+
	"if it is genuine, unpack it first", ErrLimit)

// CountEvents notes that a reader has met so many more events, sound or not. It returns
// an ErrLimit once the bytes that are stored cannot account for them. It is safe for concurrent use.
func (s *Stream) CountEvents(count int) error {
	e := &s.effort
	// The size comes first, since how far a reader has read ahead varies.
	events, stored := e.events.Add(int64(count)), max(e.size, s.Consumed())
	if e.archive != nil && e.archive.stored > 0 {
		if e.chargeArchive(events) > freeArchiveEvents+eventsPerByte*e.archive.stored {
			return errTooManyEvents
		}
		stored = min(stored, e.archive.stored)
	}
	if events > freeEvents+eventsPerByte*stored {
		return errTooManyEvents
	}
	return nil
}

// chargeArchive returns the events of all members, each counted once however often it is read.
func (e *effort) chargeArchive(events int64) int64 {
	for {
		charged := e.charged.Load()
		if events <= charged {
			return e.archive.events.Load()
		}
		if e.charged.CompareAndSwap(charged, events) {
			return e.archive.events.Add(events - charged)
		}
	}
}
