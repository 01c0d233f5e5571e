package importer

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

const (
	soundEvent = `{"ph":"X","cat":"cpu_op","name":"a","pid":1,"tid":1,"ts":1,"dur":1}`
	soundStart = `{"traceEvents":[` + soundEvent + ","
)

func gzipOf(text string) []byte {
	var packed bytes.Buffer
	z, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = z.Write([]byte(text))
	_ = z.Close()
	return packed.Bytes()
}

func zstdOf(text string) []byte {
	z, _ := zstd.NewWriter(nil)
	return z.EncodeAll([]byte(text), nil)
}

func mustRefuse(t *testing.T, file source.File) {
	t.Helper()
	for _, jobs := range []int{1, 2} {
		_, err := Scan(t.Context(), file, event.ReadOptions{Jobs: jobs}, func(event.Event) error { return nil })
		if !errors.Is(err, source.ErrLimit) || !strings.Contains(err.Error(), "more events") {
			t.Errorf("on %d cores: %v", jobs, err)
		}
	}
}

// All of these are far below the 256 MiB up to which any ratio of bytes is allowed.
func TestASmallFileCannotDemandEndlessEvents(t *testing.T) {
	for name, c := range map[string]struct{ start, repeated string }{
		"empty events":    {soundStart, `{},`},
		"equal events":    {soundStart, soundEvent + ","},
		"numbers":         {soundStart, `1,`},
		"commas":          {soundStart, `,`},
		"scraps":          {soundStart, `{"`},
		"nothing else":    {"", `{"`},
		"after the trace": {soundStart + soundEvent + "]}", `{"`},
		"members":         {"{", `"a":1,`},
		"protobuf":        {"\n\x0a\x40\x01\x50\x01\x5a\x04\x48\x03\x58\x01", "\n\x0a\x40\x01\x50\x01\x5a\x04\x48\x03\x58\x01"},
	} {
		t.Run(name, func(t *testing.T) {
			packed := slices.Concat(zstdOf(c.start), bytes.Repeat(zstdOf(strings.Repeat(c.repeated, 1<<16)), 40))
			mustRefuse(t, source.FromBytes("t", packed))
		})
	}
}

func TestASmallFileCannotDemandEndlessLayouts(t *testing.T) {
	var events strings.Builder
	for i := range 100 { // more than are remembered
		fmt.Fprintf(&events, `{"k%d":0,"args":{%s"b":0}},`, i, strings.Repeat(`"a":0,`, 1000))
	}
	mustRefuse(t, source.FromBytes("t", zstdOf(soundStart+strings.Repeat(events.String(), 10))))
}

func TestManyMembersShareTheArchivesLimit(t *testing.T) {
	var zipped bytes.Buffer
	z := zip.NewWriter(&zipped)
	for i := range 12 {
		member, _ := z.Create(fmt.Sprintf("%d.json", i))
		_, _ = member.Write([]byte(soundStart + strings.Repeat("{},", 250_000) + "{}]}"))
	}
	_ = z.Close()
	var temp source.Temp
	defer temp.Close()
	files, err := source.Unarchive(t.Context(), source.FromBytes("a", zipped.Bytes()), &temp)
	if err != nil {
		t.Fatal(err)
	}
	// Reading a member again costs the archive nothing.
	for _, file := range append(slices.Repeat(files[:1], 3), files[1:8]...) {
		if _, err := Load(t.Context(), file, event.ReadOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	mustRefuse(t, files[8])
}

func TestAMonotonousStartIsNoBomb(t *testing.T) {
	const count = 400_000
	rng := rand.New(rand.NewPCG(2, 0))
	text := []byte(soundStart + strings.Repeat(soundEvent+",", count))
	for range 10_000 {
		text = fmt.Appendf(text, `{"ph":"X","name":"b","ts":%d,"dur":%d},`, rng.Uint32(), rng.Uint32())
	}
	file := source.FromBytes("t", zstdOf(string(text)+soundEvent+"]}"))
	if loaded, err := Load(t.Context(), file, event.ReadOptions{Jobs: 1}); err != nil || loaded.Len() != count+10_002 {
		t.Fatal(err)
	}
}

func TestAnArchiveCannotDemandEndlessEvents(t *testing.T) {
	text := []byte(soundStart + strings.Repeat("{},", 1<<19) + "{}]}")
	var zipped, tarred bytes.Buffer
	z := zip.NewWriter(&zipped)
	member, _ := z.Create("t.json")
	_, _ = member.Write(text)
	w := tar.NewWriter(&tarred)
	_ = w.WriteHeader(&tar.Header{Name: "t.json", Size: int64(len(text))})
	_, _ = w.Write(text)
	if err := errors.Join(z.Close(), w.Close()); err != nil {
		t.Fatal(err)
	}
	for _, archive := range [][]byte{zipped.Bytes(), gzipOf(tarred.String())} {
		var temp source.Temp
		files, err := source.Unarchive(t.Context(), source.FromBytes("a", archive), &temp)
		if err != nil {
			t.Fatal(err)
		}
		mustRefuse(t, files[0])
		_ = temp.Close()
	}
}

func TestATraceThatIsDamagedThroughoutIsNoBomb(t *testing.T) {
	const count = 100_000 // which count as several times so many
	rng := rand.New(rand.NewPCG(1, 0))
	text := []byte(soundStart)
	for i := range count {
		text = fmt.Appendf(text, `{"ph":"X","cat":"kernel","name":"f("x", {lambda()#1})","pid":0,"tid":7,"ts":%d.%03d,"dur":%d,"args":{"correlation":%d}},`,
			10*i, rng.IntN(1000), rng.IntN(9), i)
	}
	text = append(append(text, make([]byte, 8<<20)...), soundEvent+"]}"...)
	loaded, err := Load(t.Context(), source.FromBytes("t", zstdOf(string(text))), event.ReadOptions{})
	if err != nil || loaded.Len() != count+2 {
		t.Fatal(err)
	}
}
