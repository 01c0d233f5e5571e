package chrome

import (
	"context"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

// guarded returns memory that is followed by a page which cannot be read.
func guarded(t *testing.T, size int) []byte {
	page := os.Getpagesize()
	size = (size/page + 1) * page
	memory, err := syscall.Mmap(-1, 0, size+page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Munmap(memory) })
	if err := syscall.Mprotect(memory[size:], syscall.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	return memory[:size:size]
}

// A mapped piece can end anywhere in an event, with nothing behind its padding.
func TestPredictionReadsNothingBeyondThePadding(t *testing.T) {
	events := randomEvents(rand.New(rand.NewPCG(7, 0)), 6)
	for _, size := range []int{61, 62, 63, 126, 127} {
		events = append(events, withArgs(`"a":"`+strings.Repeat("n", size)+`"`))
	}
	for name, style := range layoutStyles {
		s := makeSample(events, style, true)
		text, memory := s.text[s.starts[0]:], guarded(t, len(s.text)+windowPadding)
		for _, portable := range []bool{false, true} {
			r, options := readOptions{Jobs: 1, portable: portable}.reader()
			read := func(ctx context.Context, _ event.Input, b *event.Builder) error {
				r.builder = b
				scanner := r.newScanner()
				defer scanner.release()
				var out block
				for size := len(text); size > 0; size-- { // the first pass learns the layouts
					padded := memory[len(memory)-windowPadding-size:]
					clear(padded[copy(padded, text[:size]):])
					scanner.reset(ctx, io.MultiReader(), 0)
					scanner.buf, scanner.eof, scanner.bare = padded[:size], true, true
					if err := scanner.scan(&out, int64(size)); err != nil {
						return err
					}
					whole, _ := slices.BinarySearch(s.ends, s.starts[0]+size+1)
					if len(out.Rows) != whole {
						t.Fatalf("%s: %d events in %d bytes, want %d", name, len(out.Rows), size, whole)
					}
				}
				return nil
			}
			if _, err := event.Load(t.Context(), source.FromBytes("t", s.text), options, read); err != nil {
				t.Fatal(err)
			}
		}
	}
}
