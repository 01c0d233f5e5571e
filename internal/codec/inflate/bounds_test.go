package inflate

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/vector"
)

// Random bits under the fixed codes are mostly valid, with every length and distance.
func TestVectorCodeStaysWithinItsBuffers(t *testing.T) {
	if !vector.AVX2 {
		t.Log("there is no vector code to test")
		return
	}
	rng := rand.New(rand.NewPCG(8, 0))
	fenced := new(struct {
		buffers
		fence [1024]byte
	})
	z := Reader{buffers: &fenced.buffers, vectorised: true}
	z.useFixedCodes()
	for i := range z.in {
		z.in[i], z.out[i] = byte(rng.Uint32()), byte(rng.Uint32())|1
	}
	twin := fenced.buffers
	for range 20_000 {
		pos, op := rng.UintN((inSize-fastMargin)*8), rng.UintN(40)
		if rng.IntN(2) == 0 {
			op = outLimit - op
		}
		from := max(op, historySize) - historySize
		copy(twin.out[from:op], z.out[from:op])
		const posLimit = (inSize - fastMargin) * 8
		newPos, newOp := decodeVector(z.buffers, pos, posLimit, z.out[:], op, outLimit)
		_, twinOp := twin.decodeFast(pos, posLimit, op)
		both := min(newOp, twinOp)
		if newPos > inSize*8 || newOp < op || !bytes.Equal(z.out[op:both], twin.out[op:both]) || fenced.fence != [1024]byte{} {
			t.Fatalf("from bit %d and byte %d, it reaches bit %d and byte %d", pos, op, newPos, newOp)
		}
	}
}

func TestLargeReadsStayWithinTheirBuffer(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 0))
	text := sample(9, 1<<20)
	sound := slices.Concat(packed(text[:600<<10]), pack(text[600<<10:800<<10], gzip.NoCompression, gzip.Header{}), packed(text[800<<10:]))
	buf, fence := make([]byte, 300<<10), bytes.Repeat([]byte{0xaa}, 512)
	for trial := range 60 {
		data := slices.Clone(sound)
		if trial > 10 {
			data[rng.IntN(len(data))] ^= 1 << rng.IntN(8)
		}
		portable, z := NewReader(bytes.NewReader(data)), NewReader(bytes.NewReader(data))
		portable.vectorised = false
		want, wantErr := io.ReadAll(portable)
		var got []byte
		var err error
		for err == nil {
			size, n := rng.IntN(len(buf)-len(fence)), 0
			copy(buf[size:], fence)
			n, err = z.Read(buf[:size])
			if got = append(got, buf[:n]...); !bytes.HasPrefix(buf[size:], fence) {
				t.Fatalf("trial %d writes past %d bytes", trial, size)
			}
		}
		if !bytes.Equal(got, want) || !errors.Is(err, cmp.Or(wantErr, io.EOF)) || trial <= 10 && !bytes.Equal(got, text) {
			t.Fatalf("trial %d: %d bytes, %v; want %d, %v", trial, len(got), err, len(want), wantErr)
		}
		portable.Close()
		z.Close()
	}
}
