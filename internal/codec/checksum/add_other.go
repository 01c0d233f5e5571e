//go:build !amd64 || purego

package checksum

func addVectors([]byte, *byte, *byte, *byte, *byte) (done int) { return 0 }

func fold(*[foldSize]byte, []byte) { panic("checksum: no vectors") }
