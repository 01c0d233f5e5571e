package chrome

import (
	"unsafe"

	"github.com/kinetrace/kinetrace/internal/event"
)

// This is the project's only use of unsafe. The portable inner loop touches
// memory three times for each value, and checking bounds there is measurably slower.

// textAt returns the edgeSize bytes from buf[at] on. The scanner advances only
// over bytes that it has matched, and nothing matches the zeros of
// windowPadding, so at never passes the end of the text and they are in buf.
func textAt(buf []byte, at int) *[edgeSize]byte {
	return (*[edgeSize]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(buf)), at))
}

// wordAfter returns the spare bytes behind cells. Before each event, begin makes
// room for a word in each field of the widest layout that has been learnt.
func wordAfter(cells []byte) *[event.CellPadding]byte {
	return (*[event.CellPadding]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(cells)), len(cells)))
}
