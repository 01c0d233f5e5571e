package cli

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/kinetrace/kinetrace/internal/simulate"
)

func TestAnnotateKeepsTheCompressionOfWhatItLeavesAlone(t *testing.T) {
	_, folder := writeSimulated(t, simulate.Config{Steps: 40})
	text := must(os.ReadFile(filepath.Join(folder, simulate.FileName(0))))
	var sizes []int
	for _, level := range []int{2, gzip.BestCompression} {
		var packed bytes.Buffer
		z := must(gzip.NewWriterLevel(&packed, level))
		must(z.Write(text))
		input := filepath.Join(t.TempDir(), "trace.json.gz")
		if err := errors.Join(z.Close(), os.WriteFile(input, packed.Bytes(), 0o600)); err != nil {
			t.Fatal(err)
		}
		output := filepath.Join(t.TempDir(), "out.json.gz")
		tablesOf(t, "annotate", input, "--no-annotations", "-o", output)
		if copied := readGzip(output); !bytes.Contains(copied, text[len(text)/4:len(text)/2]) {
			t.Fatalf("level %d: the events were changed", level)
		}
		sizes = append(sizes, len(must(os.ReadFile(output))))
	}
	if sizes[1] > sizes[0]*9/10 {
		t.Errorf("the copies have %d bytes, as if both were compressed again", sizes)
	}
}

func readGzip(path string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))
}
