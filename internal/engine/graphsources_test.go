package engine

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/kinetrace/kinetrace/internal/model/graphs"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// writeReplay returns a trace that replays a graph, and a file in the folder of captures beside it.
func writeReplay(t *testing.T) (trace, capture string) {
	captures := filepath.Join(t.TempDir(), "capture_traces")
	if err := os.Mkdir(captures, 0o755); err != nil {
		t.Fatal(err)
	}
	trace = writeFile(t, filepath.Join(captures, "..", "t.json"), []byte(`[
{"ph":"X","cat":"cuda_runtime","name":"cudaGraphLaunch","pid":9,"tid":9,"ts":1,"dur":1,"args":{"correlation":1}},
{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":5,"dur":1,"args":{"device":0,"stream":7,"correlation":1,"graph node id":4294967297}}]`))
	return trace, writeFile(t, filepath.Join(captures, "graph_capture_rank0.json"), kernelTrace(0, 1))
}

func TestARequestCancelledBeforeItsCapturesSpoilsNoOther(t *testing.T) {
	trace, _ := writeReplay(t)
	e := New(Config{CacheBytes: 1 << 30})
	ctx, cancel := context.WithCancel(t.Context())
	j := must(e.Session(Caller{}).Open(ctx, inputOf(trace), OpenOptions{}))
	defer j.Close()
	must(j.sources())
	cancel()
	_, _ = Summarise(t.Context(), j, itself) // as if the workers had not seen it yet

	got, want := indexOf(t, e, inputOf(trace)).Warnings, indexOf(t, New(Config{}), inputOf(trace)).Warnings
	if len(want) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAChangedManifestIsReadAgain(t *testing.T) {
	trace, capture := writeReplay(t)
	e, input := New(Config{CacheBytes: 1 << 30}), inputOf(trace)
	input.Captures = []string{capture}
	withBatch := func(size string) *index.Index {
		writeFile(t, filepath.Join(filepath.Dir(capture), graphs.ManifestName), []byte(`[{"file":"graph_capture_rank0.json","mode":"FULL","batch_size":`+size+`}]`))
		return indexOf(t, e, input)
	}
	if before, after := withBatch("1"), withBatch("16"); before == after {
		t.Error("the index is the old one")
	}
}
