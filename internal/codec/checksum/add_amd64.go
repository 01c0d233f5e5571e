//go:build !purego

package checksum

// addVectors adds the bytes at text, a, b and c to those of sum, from the first
// on and a cache line at a time. It returns how many it has done, which may not be all.
//
//go:noescape
func addVectors(sum []byte, text, a, b, c *byte) (done int)
