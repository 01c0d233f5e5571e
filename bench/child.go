//go:build unix

package main

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"

	klauspost "github.com/klauspost/compress/gzip"

	"github.com/kinetrace/kinetrace/internal/codec/inflate"
	"github.com/kinetrace/kinetrace/internal/simulate"
	"github.com/kinetrace/kinetrace/trace"
)

// childFlag makes this program do one task and exit, to be measured.
const childFlag = "-child"

func runChild(task string, args []string) error {
	ctx, path, oneCore := context.Background(), args[0], trace.Options{Jobs: 1}
	switch task {
	case "load":
		_, err := trace.Load(ctx, trace.File(path), oneCore)
		return err
	case "scan":
		_, err := trace.Scan(ctx, trace.File(path), oneCore, func(trace.Event) error { return nil })
		return err
	case "footprint":
		before := liveHeap()
		t := must(trace.Load(ctx, trace.File(path), oneCore))
		used := liveHeap() - before
		fmt.Println(used / uint64(t.Len()))
		return nil
	case "encoding-json":
		return decodeEvents(must(os.Open(path)))
	case "inflate":
		return drain(inflate.NewReader(must(os.Open(path))))
	case "klauspost":
		return drain(must(klauspost.NewReader(bufio.NewReaderSize(must(os.Open(path)), 256<<10))))
	case "gzip":
		return create(args[1], func(w io.Writer) error {
			packed := gzip.NewWriter(w)
			_, err := io.Copy(packed, must(os.Open(path)))
			return errors.Join(err, packed.Close())
		})
	case "simulate":
		job := must(simulate.Run(simulate.Config{
			Steps: must(strconv.Atoi(args[1])), Model: simulate.Model{Layers: 32}, Noise: simulate.TypicalNoise(),
			Detail: simulate.Detail{Stacks: true, Shapes: true, Memory: true},
		}))
		return create(path, func(w io.Writer) error { return job.WriteRank(w, 0) })
	case "job":
		return writeJob(path, must(strconv.Atoi(args[1])))
	case "awkward":
		return writeShape(path, args[1], must(strconv.Atoi(args[2])))
	case "long-job":
		return writeLongJob(path)
	}
	return fmt.Errorf("unknown task %s", task)
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func create(path string, write func(io.Writer) error) error {
	file := must(os.Create(path))
	w := bufio.NewWriter(file)
	return errors.Join(write(w), w.Flush(), file.Close())
}

func drain(r io.Reader) error {
	_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{r}, make([]byte, 256<<10))
	return err
}

// decodeEvents is the standard library's way to stream the events.
func decodeEvents(r io.Reader) error {
	decoder := json.NewDecoder(r)
	for must(decoder.Token()) != "traceEvents" {
	}
	must(decoder.Token())
	for decoder.More() {
		var event struct {
			Ph, Cat, Name string
			Ts, Dur       json.Number
			Args          struct{ Correlation json.Number }
		}
		if err := decoder.Decode(&event); err != nil {
			return err
		}
	}
	return nil
}
