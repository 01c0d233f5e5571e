package source

import "fmt"

// A ratio of bytes does not bound what a compressed file demands, since "{}" costs
// a reader as much as a whole event. But real events differ, if only in their times,
// and so take at least several bytes each however well they are packed.

// freeEvents is how many events any file may hold, however small it is.
const freeEvents = 1 << 18

// CountEvents notes that a reader has met so many more events, sound or not. It returns
// an ErrLimit once they outnumber the bytes that are stored. It is safe for concurrent use.
func (s *Stream) CountEvents(count int) error {
	stored := s.Consumed()
	if s.stored.random != nil && s.compression == "" {
		stored = s.stored.random.Size() // not all of it is read through Read
	}
	if s.archiveSize > 0 {
		stored = min(stored, s.archiveSize)
	}
	if s.events.Add(int64(count)) > freeEvents+stored {
		return fmt.Errorf("%w: the file unpacks to more events, or scraps of them, than it has bytes, which no recording does; "+
			"if it is genuine, unpack it first", ErrLimit)
	}
	return nil
}
