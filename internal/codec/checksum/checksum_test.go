package checksum

import (
	"hash/crc32"
	"math/rand/v2"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/vector"
)

func TestTextsInAnyPartsAgreeWithTheStandardLibrary(t *testing.T) {
	checkParts(t)
	if vector.AVX512 {
		vector.AVX512 = false
		defer func() { vector.AVX512 = true }()
		checkParts(t)
	}
}

func checkParts(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random, text := rand.New(source), make([]byte, 8*ringSize)
	_, _ = source.Read(text)
	for range 300 {
		var d Digest
		for at := 0; at < len(text); {
			sizes := []int{random.IntN(70), random.IntN(8 * foldSize), ringSize - 1 + random.IntN(3), random.IntN(3 * ringSize)}
			end := min(len(text), at+sizes[random.IntN(len(sizes))])
			d.Add(text[at:end])
			if got, want := d.Sum(), crc32.ChecksumIEEE(text[:end]); got != want {
				t.Fatalf("after bytes %d to %d: got %08x, want %08x", at, end, got, want)
			}
			at = end
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	text := make([]byte, 128<<10+7)
	for name, add := range map[string]func([]byte){
		"own": new(Digest).Add, "standard": func(text []byte) { crc32.ChecksumIEEE(text) },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				add(text[3:])
			}
		})
	}
}
