//go:build !purego

package deflate

// These are the twins of findCommas, linkSegments and choose.

// findCommasVector returns how many positions it has put in commas, which has the
// capacity for every byte and a window more.
//
//go:noescape
func findCommasVector(text []byte, from, to int, commas []uint32) int

//go:noescape
func linkSegmentsVector(t *tables, text []byte, commas []uint32, links []link)

//go:noescape
func chooseVector(from *byte, comma int, tried *candidates) choice
