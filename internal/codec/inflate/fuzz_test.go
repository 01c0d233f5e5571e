package inflate

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
)

func seeds() [][]byte {
	text := sample(5, 3000)
	return [][]byte{
		packed(text),
		packed([]byte("fixed codes, fixed codes, fixed codes, and enough of them for the fast loop")),
		pack(text[:400], gzip.HuffmanOnly, gzip.Header{Name: "n", Comment: "c", Extra: []byte("x")}),
		pack(text[:50], gzip.NoCompression, gzip.Header{}),
		slices.Concat(withHeaderCRC(packed(text[:300]), 0), packed(make([]byte, 2000))),
	}
}

// agree checks that data gives the same text and verdict as with compress/gzip.
func agree(t *testing.T, data []byte) {
	got, err := unpack(bytes.NewReader(data))
	want, wantErr := unpackStandard(data)
	switch {
	case !bytes.HasPrefix(got, want):
		t.Fatalf("%x: the text differs from that of compress/gzip", data)
	case wantErr == nil && err != nil:
		t.Fatalf("%x: refused with %v", data, err)
	case errors.Is(wantErr, io.ErrUnexpectedEOF) && err != nil:
		// Near a cut, compress/gzip gives up a few symbols early.
	case errors.Is(wantErr, gzip.ErrHeader) || errors.Is(wantErr, io.ErrUnexpectedEOF):
		if (err == nil || len(got) > len(want)) && !hasPaddingOrLongName(data) {
			t.Fatalf("%x: read on past %v", data, wantErr)
		}
	case (err == nil) != (wantErr == nil) || len(got) != len(want):
		t.Fatalf("%x: %d bytes, %v; want %d, %v", data, len(got), err, len(want), wantErr)
	}
	// Byte by byte, little is left for the fast loop.
	if slow, slowErr := unpack(iotest.OneByteReader(bytes.NewReader(data))); !bytes.Equal(slow, got) || !errors.Is(slowErr, err) {
		t.Fatalf("%x: the result depends on the size of reads", data)
	}
	portable := NewReader(bytes.NewReader(data))
	defer portable.Close()
	portable.vectorised = false
	if twin, twinErr := io.ReadAll(portable); !bytes.Equal(twin, got) || !errors.Is(twinErr, err) {
		t.Fatalf("%x: vector and portable code disagree", data)
	}
	salvage(t, data)
}

// hasPaddingOrLongName reports whether compress/gzip stops at one of the two
// things that we allow and it does not.
func hasPaddingOrLongName(data []byte) bool {
	const nameLimit = 512
	r := bytes.NewReader(data)
	for {
		before := r.Len()
		z, err := gzip.NewReader(r)
		if err != nil {
			return before > 0 && before < len(data) && data[len(data)-before] == 0 || before-r.Len() > nameLimit
		}
		z.Multistream(false)
		if _, err := io.Copy(io.Discard, z); err != nil {
			return false
		}
	}
}

func FuzzAgainstStandardLibrary(f *testing.F) {
	for _, seed := range seeds() {
		f.Add(seed)
	}
	f.Fuzz(agree)
}

func TestMutationsAgainstStandardLibrary(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 0))
	for _, seed := range seeds() {
		for range 1500 {
			data := slices.Clone(seed)
			for range 1 + rng.IntN(2) {
				// Favour the start, where the codes are described.
				switch i := rng.IntN(1 + rng.IntN(len(data))); rng.IntN(6) {
				case 0:
					data = slices.Delete(data, i, i+1)
				case 1:
					data = slices.Insert(data, len(data)-i, byte(rng.IntN(3)))
				default:
					data[i] ^= 1 << rng.IntN(8)
				}
			}
			agree(t, data)
		}
	}
}
