//go:build !amd64 || purego

package inflate

// decodeVector leaves every symbol to its caller.
func decodeVector(_ *buffers, pos, _ uint, _ []byte, op, _ uint) (newPos, newOp uint) { return pos, op }
