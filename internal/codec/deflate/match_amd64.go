//go:build !purego

package deflate

// These are the twins of findCommas, linkSegments, matchAtCommas and writeTokens.

// findCommasVector returns how many positions it has put in commas, which has the
// capacity for every byte and a window more.
//
//go:noescape
func findCommasVector(text []byte, from, to int, commas []uint32) int

//go:noescape
func linkSegmentsVector(t *tables, text []byte, commas []uint32, links []link)

//go:noescape
func matchAtCommasVector(m *matcher, text []byte)

//go:noescape
func writeTokensVector(c *blockCoder, values []byte, distances []uint32)
