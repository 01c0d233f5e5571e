package deflate

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/kinetrace/kinetrace/internal/testenv"
)

func pack(tb testing.TB, text []byte, cores, writeSize int, portable bool) []byte {
	var packed bytes.Buffer
	w := NewWriter(&packed, cores)
	w.vectorised = w.vectorised && !portable
	for piece := range slices.Chunk(text, writeSize) {
		if n, err := w.Write(piece); n != len(piece) || err != nil {
			tb.Fatal(n, err)
		}
	}
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
	return packed.Bytes()
}

func unpack(tb testing.TB, packed []byte) []byte {
	z, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		tb.Fatal(err)
	}
	text, err := io.ReadAll(z)
	if err != nil {
		tb.Fatal(err)
	}
	return text
}

// roundTrip checks against compress/gzip, and that the bytes depend only on the text.
func roundTrip(t *testing.T, text []byte) {
	packed := pack(t, text, 1, 1<<30, false)
	if !bytes.Equal(unpack(t, packed), text) {
		t.Fatalf("%d bytes come back changed", len(text))
	}
	if !bytes.Equal(pack(t, text, 3, 1+len(text)/7, true), packed) {
		t.Fatalf("%d bytes are packed differently by portable code on three cores", len(text))
	}
	if len(packed) > len(text)+len(text)/1000+300 {
		t.Fatalf("%d bytes grow to %d", len(text), len(packed))
	}
}

// sample mixes events, noise, commas, runs and repeats at any distance.
func sample(rng *rand.Rand, size int) []byte {
	var b []byte
	for kinds := 1 + rng.IntN(63); len(b) < size; {
		switch kind := rng.IntN(6); {
		case kinds>>kind&1 == 0:
		case kind == 0:
			b = fmt.Appendf(b, `{"ph": "X", "name": "op%d", "ts": %d},`+"\n", rng.IntN(9), rng.Uint32())
		case kind == 1:
			b = append(b, byte(rng.Uint32()))
		case kind == 2:
			b = append(b, byte(rng.ExpFloat64()*2))
		case kind == 3:
			b = append(b, ",,:1\x00"[rng.IntN(5)])
		case kind == 4:
			b = append(b, bytes.Repeat([]byte{", \x00"[rng.IntN(3)]}, rng.IntN(1<<rng.IntN(12)))...)
		default:
			b = append(b, ',')
			distance := []int{1 + rng.IntN(1<<rng.IntN(16)), historySize, historySize + 1}[rng.IntN(3)]
			for n := rng.IntN(600); n > 0 && distance <= len(b); n-- {
				b = append(b, b[len(b)-distance])
			}
		}
	}
	return b[:size]
}

func TestAnyTextComesBackFromTheStandardLibrary(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for size := range 400 {
		roundTrip(t, sample(rng, size))
	}
	for _, size := range []int{historySize, blockSize, chunkSize, 5 * chunkSize} {
		for _, more := range []int{-1, 0, 1, 20, 40_000} {
			roundTrip(t, sample(rng, size+more))
		}
	}
}

func FuzzAgainstStandardLibrary(f *testing.F) {
	rng := rand.New(rand.NewPCG(2, 0))
	for range 10 {
		f.Add(sample(rng, 1000), uint8(0))
	}
	f.Fuzz(func(t *testing.T, text []byte, repeats uint8) { roundTrip(t, bytes.Repeat(text, 1+int(repeats))) })
}

func TestCodesAreCompleteAndWithinTheirLimit(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 0))
	for range 2000 {
		limit, counts := maxCodeLength, make([]uint32, litLenSymbols)
		if rng.IntN(2) == 0 {
			limit, counts = 7, counts[:len(codeLengthOrder)]
		}
		for range rng.IntN(2 * len(counts)) {
			counts[rng.IntN(len(counts))] = 1 << rng.IntN(22)
		}
		code, space := make([]codeword, len(counts)), 0
		buildCode(code, counts, limit)
		for symbol, word := range code {
			if int(word.width()) > limit || word == 0 && counts[symbol] > 0 {
				t.Fatalf("%v: symbol %d has %d bits", counts, symbol, word.width())
			}
			if word != 0 {
				space += 1 << (limit - int(word.width()))
			}
		}
		if space != 1<<limit {
			t.Fatalf("%v: the words cover %d of %d", counts, space, 1<<limit)
		}
	}
}

func TestAWriteErrorIsReported(t *testing.T) {
	reader, writer := io.Pipe()
	_ = reader.Close()
	w := NewWriter(writer, 2)
	_, err := w.Write(make([]byte, 4*chunkSize))
	if closeErr := w.Close(); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(closeErr, io.ErrClosedPipe) {
		t.Fatal(err, closeErr)
	}
}

func realText(tb testing.TB, name string) []byte {
	packed, err := os.ReadFile(testenv.Shared(tb, "traces", name+".json.gz"))
	if err != nil {
		tb.Fatal(err)
	}
	return unpack(tb, packed)
}

func TestARealTraceIsNearlyAsSmallAsWithGzipsDefault(t *testing.T) {
	text := realText(t, "resnet-ddp-nccl")[:2<<20]
	var usual bytes.Buffer
	z := gzip.NewWriter(&usual)
	_, _ = z.Write(text)
	_ = z.Close()
	if size := len(pack(t, text, 1, len(text), false)); size > usual.Len()*115/100 {
		t.Fatalf("%d bytes, against %d", size, usual.Len())
	}
}

func BenchmarkTraces(b *testing.B) {
	for _, name := range []string{"h100-owlv2", "vllm-cuda-graphs", "training-2022", "resnet-ddp-nccl", "resnet-2021"} {
		text := realText(b, name)
		for _, portable := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/portable=%v", name, portable), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					b.ReportMetric(float64(len(pack(b, text, 1, 256<<10, portable))), "bytes")
				}
			})
		}
	}
}
