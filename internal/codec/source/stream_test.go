package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/klauspost/compress/zstd"

	"github.com/kinetrace/kinetrace/internal/testenv"
)

func events(n int) []byte {
	text := []byte("\n{\n  \"traceEvents\": [\n")
	for i := range n {
		text = fmt.Appendf(text, `{"ph": "X", "name": "op", "ts": %d},`+"\n", i*i*7919%1_000_003)
	}
	return append(text, "{}]}"...)
}

func gz(b []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(b)
	_ = w.Close()
	return out.Bytes()
}

// zst makes one frame of small blocks, with a checksum.
func zst(b []byte) []byte {
	var out bytes.Buffer
	w, _ := zstd.NewWriter(&out, zstd.WithWindowSize(1<<10), zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	_, _ = w.Write(b)
	_ = w.Close()
	return out.Bytes()
}

var compressors = map[string]func([]byte) []byte{"gzip": gz, "zstd": zst}

func wide(order binary.AppendByteOrder, text string) (b []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return b
}

func flipped(data []byte, i int, mask byte) []byte {
	data = slices.Clone(data)
	data[i] ^= mask
	return data
}

func read(t *testing.T, f File) ([]byte, []Fault) {
	t.Helper()
	s, err := f.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	text, err := io.ReadAll(s)
	if err != nil {
		t.Fatal(err)
	}
	return text, s.Faults()
}

func TestFormsOfOneText(t *testing.T) {
	text := slices.Concat(events(200), []byte("é😀"))
	skippable := []byte("\x53\x2a\x4d\x18\x03\x00\x00\x00abc")
	little, big := binary.LittleEndian, binary.BigEndian
	for _, c := range []struct {
		name, compression string
		plain             bool
		data              []byte
	}{
		{"plain", "", true, text},
		{"BOM", "", true, slices.Concat([]byte(utf8BOM), text)},
		{"LE", "", false, wide(little, string(text))},
		{"BE", "", false, wide(big, string(text))},
		{"LE with BOM", "", false, wide(little, "\ufeff"+string(text))},
		{"BE with BOM in gzip", "gzip", false, gz(wide(big, "\ufeff"+string(text)))},
		{"BOM in zstd", "zstd", false, zst(slices.Concat([]byte(utf8BOM), text))},
		{"members", "gzip", false, slices.Concat(gz(text[:1]), gz(text[1:]), make([]byte, 700))},
		{"frames", "zstd", false, slices.Concat(skippable, zst(text[:99]), skippable, zst(text[99:]), make([]byte, 700))},
		{"nested", "zstd", false, zst(gz(gz(text)))},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, err := FromBytes("misleading.pftrace", c.data).Open()
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = s.Close() }()
			r, size, plain := s.Plain()
			if plain != c.plain || s.Compression() != c.compression {
				t.Fatalf("plain %v, compression %q", plain, s.Compression())
			}
			if plain {
				if got, _ := io.ReadAll(io.NewSectionReader(r, 0, size)); !bytes.Equal(got, text) {
					t.Error("random access gives other text")
				}
			}
			if err := iotest.TestReader(s, text); err != nil || len(s.Faults()) > 0 {
				t.Errorf("%.200v, faults %v", err, s.Faults())
			}
			if got, _ := read(t, FromReader("-", iotest.OneByteReader(bytes.NewReader(c.data)))); !bytes.Equal(got, text) {
				t.Error("a slow pipe gives other text")
			}
		})
	}
}

func TestOutputOfTheZstdProgram(t *testing.T) {
	text := slices.Concat(events(9000), bytes.Repeat([]byte(" "), 400_000)) // the spaces make run-length blocks
	compress := func(flag string) File {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "zstd"), flag)
		cmd.Stdin = bytes.NewReader(text)
		data, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return FromBytes("x", data)
	}
	for _, flag := range []string{"-3", "--no-check"} {
		if got, faults := read(t, compress(flag)); !bytes.Equal(got, text) || faults != nil {
			t.Errorf("%s: %d bytes, faults %v", flag, len(got), faults)
		}
	}
}

func TestEveryPrefixIsCut(t *testing.T) {
	text := events(120)
	for name, data := range map[string][]byte{"gzip": gz(text), "zstd": zst(text), "nested": gz(gz(text))} {
		previous := 0
		for cut := 4; cut < len(data); cut++ {
			got, faults := read(t, FromBytes("x", data[:cut]))
			if string(got) == "\x1f" {
				continue // too little of the inner file to recognise
			}
			if !bytes.HasPrefix(text, got) || len(got) < previous || len(faults) != 1 || faults[0].Kind != FaultCut {
				t.Fatalf("%s cut at %d: %d bytes (before: %d), faults %v", name, cut, len(got), previous, faults)
			}
			if name != "nested" && faults[0].Offset != int64(len(got)) {
				t.Fatalf("%s cut at %d: %d bytes, faults %v", name, cut, len(got), faults)
			}
			previous = len(got)
		}
		if previous != len(text) {
			t.Errorf("%s: with only its last byte cut, %d of %d bytes", name, previous, len(text))
		}
	}
}

func TestZerosAfterACutAreNotDecoded(t *testing.T) {
	data := gz(events(3000))
	cut := data[:len(data)/2]
	short, _ := read(t, FromBytes("x", cut))
	got, faults := read(t, FromBytes("x", slices.Concat(cut, make([]byte, 200_000))))
	// No symbol of this sample has under two bits or stands for over 40 bytes.
	if invented := len(got) - len(short); invented < 0 || invented > maxGzipTailZeros*8/2*40 || len(faults) != 1 {
		t.Errorf("%d more bytes than from the cut file, faults %v", invented, faults)
	}
	for _, text := range [][]byte{nil, make([]byte, 1<<20)} { // these hold genuine runs of zeros
		if got, faults := read(t, FromBytes("x", gz(text))); !bytes.Equal(got, text) || faults != nil {
			t.Errorf("%d of %d bytes, faults %v", len(got), len(text), faults)
		}
	}
}

func TestOnlyTheLastZerosAreShortenedHoweverTheyArrive(t *testing.T) {
	body := slices.Concat([]byte("a"), make([]byte, 100_000), []byte("b"))
	for _, zeros := range []int{0, 3, maxGzipTailZeros + 1, 100_000} {
		for name, wrap := range map[string]func(io.Reader) io.Reader{
			"with the end": iotest.DataErrReader, "by halves": iotest.HalfReader, "by bytes": iotest.OneByteReader,
		} {
			var got bytes.Buffer
			got.Grow(1 << 20) // so that reads are long
			_, err := got.ReadFrom(newZeroTailReader(wrap(bytes.NewReader(slices.Concat(body, make([]byte, zeros))))))
			if want := slices.Concat(body, make([]byte, min(zeros, maxGzipTailZeros))); err != nil || !bytes.Equal(got.Bytes(), want) {
				t.Errorf("%d zeros %s: %d bytes and %v, want %d", zeros, name, got.Len(), err, len(want))
			}
		}
	}
}

func TestFaults(t *testing.T) {
	a, b, gap := events(100), events(50), make([]byte, 16)
	end := int64(len(a))
	for name, compress := range compressors {
		first, second := compress(a), compress(b)
		badHeader := flipped(second, 4, 0x08) // zstd's reserved bit
		if name == "gzip" {
			badHeader = flipped(second, 10, 0x02) // block type 3
		}
		for _, c := range []struct {
			name       string
			data, text []byte
			fault      Fault
		}{
			{"checksum", slices.Concat(flipped(first, len(first)-2, 1), second), slices.Concat(a, b), Fault{FaultChecksum, end}},
			{"trailing", slices.Concat(first, []byte("\x00leftovers")), a, Fault{FaultTrailing, end}},
			{"trailing, BOM", slices.Concat(compress(slices.Concat([]byte(utf8BOM), a)), []byte("x")), a, Fault{FaultTrailing, end}},
			{"trailing, UTF-16", slices.Concat(compress(wide(binary.BigEndian, string(a))), []byte("x")), a, Fault{FaultTrailing, end}},
			{"corrupt last", slices.Concat(first, badHeader), a, Fault{FaultCorrupt, end}},
			{"corrupt middle", slices.Concat(first, badHeader, second), slices.Concat(a, gap, b), Fault{FaultCorrupt, end}},
			{"junk between", slices.Concat(first, bytes.Repeat([]byte("junk"), 100_000), second), slices.Concat(a, gap, b), Fault{FaultCorrupt, end}},
		} {
			if got, faults := read(t, FromBytes("x", c.data)); !bytes.Equal(got, c.text) || !slices.Equal(faults, []Fault{c.fault}) {
				t.Errorf("%s %s: %d bytes, %v; want %d, %v", name, c.name, len(got), faults, len(c.text), c.fault)
			}
		}
	}
}

func TestDamageIsNeverSilent(t *testing.T) {
	text, rng := events(100), rand.New(rand.NewPCG(1, 0))
	for _, compress := range []func([]byte) []byte{gz, zst} {
		data := slices.Concat(compress(text[:2000]), compress(text[2000:]))
		for range 1000 {
			i := 6 + rng.IntN(len(data)-6)
			got, faults := read(t, FromBytes("x", flipped(data, i, 1<<rng.IntN(8))))
			if len(faults) == 0 && !bytes.Equal(got, text) {
				t.Fatalf("a flipped bit at %d changed the text with no fault", i)
			}
		}
	}
}

func TestReadErrorsAreErrors(t *testing.T) {
	broken := errors.New("disk failed")
	for name, compress := range compressors {
		data := compress(events(3000))
		for _, n := range []int{0, 20, len(data) / 2, len(data)} {
			f := FromReader("x", io.MultiReader(bytes.NewReader(data[:n]), iotest.ErrReader(broken)))
			if _, err := ReadAll(f, 1<<20); !errors.Is(err, broken) {
				t.Errorf("%s failing at %d: %v", name, n, err)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	for name, data := range map[string][]byte{
		"ratio":  bytes.Repeat(gz(bytes.Repeat([]byte(" "), 4<<20)), 80),
		"layers": gz(gz(gz(gz(gz(events(1)))))),
		"window": []byte(zstdMagic + "\x00\xa0\x09\x00\x00x"), // 1 GiB
	} {
		s, err := FromBytes("x", data).Open()
		if err == nil {
			_, err = io.Copy(io.Discard, s)
			_ = s.Close()
		}
		if !errors.Is(err, ErrLimit) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestForeignFormats(t *testing.T) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	_ = w.WriteHeader(&tar.Header{Name: "rank0.json"})
	_ = w.Close()
	for _, c := range []struct{ path, data, format string }{
		{"x", "NVIDIA Tegra Profiler Report 2024@4", "Nsight"},
		{"x.qdrep", "\x01\x02", "Nsight"},
		{"x", "SQLite format 3\x00", "SQLite"},
		{"x", "\x80\x04\x95\x02\x00", "pickle"},
		{"x", "PK\x03\x04", "zip"},
		{"x", string(gz(archive.Bytes())), "tar"},
		{"x", "\xfd7zXZ\x00", "xz"},
		{"x", "BZh91AY&SY", "bzip2"},
		{"x", "\n<!DOCTYPE HTML>", "HTML"},
		{"x", string(wide(binary.LittleEndian, "<html>")), "HTML"},
		{"x", "version https://git-lfs.github.com/spec/v1\n", "LFS"},
		{"x.nsys-rep", "\n{\n  \"a\": \"\x01\"}", ""},
		{"x.pkl", "[]", ""},
		{"x", "\nplain words", ""},
		{"x.tar", "", ""},
	} {
		s, err := FromBytes(c.path, []byte(c.data)).Open()
		foreign, ok := errors.AsType[*ForeignError](err)
		if ok != (c.format != "") || ok && !strings.Contains(foreign.Format, c.format) {
			t.Errorf("%s %.20q: %v, want %q", c.path, c.data, err, c.format)
		}
		if err == nil {
			_ = s.Close()
		}
	}
}

func TestReadAll(t *testing.T) {
	pickle, ops := "\x80\x04\x95\x00\x00\xff\xfe.", "aten::mm\r\n"
	for want, data := range map[string][]byte{pickle: gz([]byte(pickle)), ops: wide(binary.LittleEndian, "\ufeff"+ops)} {
		if got, err := ReadAll(FromBytes("x", data), int64(len(want))); string(got) != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
		if _, err := ReadAll(FromBytes("x", data), int64(len(want))-1); !errors.Is(err, ErrLimit) {
			t.Errorf("over the limit: %v", err)
		}
	}
	if _, err := ReadAll(FromBytes("x", gz([]byte(ops))[:20]), 100); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("cut file: %v", err)
	}
}
