//go:build !purego

package inflate

// decodeVector is the twin of decodeFast. It needs m.short, and as much room in
// out behind opLimit as m.out has behind outLimit.
//
//go:noescape
func decodeVector(m *buffers, pos, posLimit uint, out []byte, op, opLimit uint) (newPos, newOp uint)
