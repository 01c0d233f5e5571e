//go:build !amd64 || purego

package deflate

// Nothing calls these, since vector.AVX2 is false.

func findCommasVector([]byte, int, int, []uint32) int      { return 0 }
func linkSegmentsVector(*tables, []byte, []uint32, []link) {}
func matchAtCommasVector(*matcher, []byte)                 {}
func writeTokensVector(*blockCoder, []byte, []uint32)      {}
