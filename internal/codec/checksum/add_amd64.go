//go:build !purego

package checksum

// addVectors adds the bytes at text, a, b and c to those of sum, from the first
// on and a cache line at a time. It returns how many it has done, which may not be all.
//
//go:noescape
func addVectors(sum []byte, text, a, b, c *byte) (done int)

// fold replaces remainder by one that has the same CRC as it and text have together.
// The length of text is a positive multiple of foldSize.
//
//go:noescape
func fold(remainder *[foldSize]byte, text []byte)
