//go:build !amd64 || purego

package checksum

func addVectors([]byte, *byte, *byte, *byte, *byte) (done int) { return 0 }
