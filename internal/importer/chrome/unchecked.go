package chrome

import "unsafe"

// This is the project's only use of unsafe. The portable inner loop touches
// memory twice for each value, and checking bounds there is measurably slower.

// textAt returns the edgeSize bytes from buf[at] on. The scanner advances only
// over bytes that it has matched, and nothing matches the zeros of
// windowPadding, so at never passes the end of the text and they are in buf.
func textAt(buf []byte, at int) *[edgeSize]byte {
	return (*[edgeSize]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(buf)), at))
}
