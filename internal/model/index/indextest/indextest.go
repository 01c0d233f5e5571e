// Package indextest builds indexes for tests: from a few made-up events, from a
// simulated rank, and from the real traces. Times are microseconds.
package indextest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/simulate"
	"github.com/kinetrace/kinetrace/internal/testenv"
)

const hostPid = 100

// Slice returns an event. Each arg is a JSON member, such as `"bytes":4`.
func Slice(category, name string, pid, tid, start, end int, args ...string) string {
	return fmt.Sprintf(`{"ph":"X","cat":%q,"name":%q,"pid":%d,"tid":%d,"ts":%d,"dur":%d,"args":{%s}}`,
		category, name, pid, tid, start, end-start, strings.Join(args, ","))
}

// Host returns a slice on a host thread; the other helpers use thread 1.
func Host(category, name string, thread, start, end int, args ...string) string {
	return Slice(category, name, hostPid, thread, start, end, args...)
}

// Op returns an operator.
func Op(name string, start, end int) string { return Host("cpu_op", name, 1, start, end) }

// Annotation returns a record_function range.
func Annotation(name string, start, end int) string {
	return Host("user_annotation", name, 1, start, end)
}

// Call returns an API call.
func Call(name string, correlation, start, end int) string {
	return Host("cuda_runtime", name, 1, start, end, fmt.Sprintf(`"correlation":%d`, correlation))
}

// Launch returns a kernel's launch.
func Launch(correlation, start, end int) string {
	return Call("cudaLaunchKernel", correlation, start, end)
}

// Device returns an event on a stream of device 0.
func Device(category, name string, stream, correlation, start, end int, args ...string) string {
	return Slice(category, name, 0, stream, start, end, append(args, fmt.Sprintf(`"device":0,"stream":%d,"correlation":%d`, stream, correlation))...)
}

// Kernel returns a kernel.
func Kernel(name string, stream, correlation, start, end int) string {
	return Device("kernel", name, stream, correlation, start, end)
}

// Events indexes a trace of these events.
func Events(tb testing.TB, events ...string) *index.Index {
	tb.Helper()
	return File(tb, source.FromBytes("made-up.json", []byte(`{"traceEvents":[`+strings.Join(events, ",\n")+`]}`)))
}

// File indexes a trace.
func File(tb testing.TB, file source.File) *index.Index {
	tb.Helper()
	trace, err := importer.Load(tb.Context(), file, event.ReadOptions{Jobs: 4}) // so that the race detector sees analyses run together
	if err != nil {
		tb.Fatal(err)
	}
	return index.Build(trace, index.Options{})
}

// Simulate runs a job and indexes each rank.
func Simulate(tb testing.TB, config simulate.Config) (job *simulate.Job, ranks []*index.Index) {
	tb.Helper()
	job, err := simulate.Run(config)
	if err != nil {
		tb.Fatal(err)
	}
	for rank := range job.Ranks {
		var text bytes.Buffer
		if err := job.WriteRank(&text, rank); err != nil {
			tb.Fatal(err)
		}
		ranks = append(ranks, File(tb, source.FromBytes(simulate.FileName(rank), text.Bytes())))
	}
	return job, ranks
}

// RandomJob returns a small noisy job that depends only on the seed.
func RandomJob(seed uint64) simulate.Config {
	r := rand.New(rand.NewPCG(seed, 0))
	coin := func() bool { return r.IntN(2) == 0 }
	c := simulate.Config{
		Seed: seed, TP: 1 + r.IntN(2), DP: 1 + r.IntN(2), PP: 1 + r.IntN(2), Microbatches: 1 + r.IntN(2),
		SyncEachStep: coin(), PageableInput: coin(), GraphStreams: r.IntN(3), Noise: simulate.TypicalNoise(),
		Detail: simulate.Detail{Stacks: coin(), SyncRecords: coin()},
	}
	if coin() {
		c.Model = simulate.Model{Hidden: 256, Sequence: 128}
	}
	return c
}

// Jumble returns events with no regard for causality, as a broken profiler might.
func Jumble(seed uint64) (events []string) {
	r := rand.New(rand.NewPCG(seed, 1))
	calls := []string{"cudaLaunchKernel", "cudaMemcpy", "cudaStreamSynchronize", "cudaEventSynchronize", "cudaFree", "cudaStreamWaitEvent"}
	syncs := []string{"Stream Wait Event", "Stream Sync", "Event Sync", "Context Sync"}
	for range 60 {
		start, id, lane := r.IntN(1000), 1+r.IntN(15), 1+r.IntN(3)
		end := start + r.IntN(3)*r.IntN(100)
		events = append(events, []string{
			Kernel("k", lane, id, start, end), Kernel("ncclKernel", lane, id, start, end),
			Device("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", lane, id, start, end),
			Device("cuda_sync", syncs[r.IntN(len(syncs))], lane, id, start, end,
				fmt.Sprintf(`"wait_on_stream":%d,"wait_on_cuda_event_record_corr_id":%d`, 1+r.IntN(3), 1+r.IntN(15))),
			Host("cuda_runtime", calls[r.IntN(len(calls))], lane, start, end, fmt.Sprintf(`"correlation":%d`, id)),
			Call(calls[r.IntN(len(calls))], id, start, end),
			Host("cpu_op", event.BackwardPrefix+"MmBackward0", 2, start, end),
			Host("user_annotation", "gloo:all_reduce", lane+1, start, end),
			Annotation(fmt.Sprintf("ProfilerStep#%d", start), start, end+50),
		}[r.IntN(8+int(seed%2))])
	}
	return events
}

// DeepOps returns ops of thirty names that nest at random, to a depth of about a
// quarter of their number. Their kernels overlap, and run in no order.
func DeepOps(seed uint64, count int) (events []string) {
	r := rand.New(rand.NewPCG(seed, 2))
	var starts []int
	for time := 10; count > 0 || len(starts) > 0; time += 10 {
		if count > 0 && (len(starts) == 0 || r.IntN(7) < 4) {
			starts, count = append(starts, time), count-1
		} else {
			last := len(starts) - 1
			events, starts = append(events, Op(fmt.Sprintf("op%d", r.IntN(30)), starts[last], time)), starts[:last]
		}
		start := time + 5 + r.IntN(300)
		events = append(events, Launch(time, time+2, time+4), Kernel("k", 7+r.IntN(4), time, start, start+r.IntN(3)*r.IntN(20)))
	}
	return events
}

// EachReal runs a subtest on each real trace, with its known answers.
func EachReal[T any](t *testing.T, test func(t *testing.T, x *index.Index, want T)) {
	t.Helper()
	text, err := os.ReadFile(testenv.Shared(t, "traces.json"))
	if err != nil {
		t.Fatal(err)
	}
	var answers map[string]T
	if err := json.Unmarshal(text, &answers); err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(answers)) {
		t.Run(name, func(t *testing.T) { test(t, File(t, source.Local(testenv.Shared(t, "traces", name))), answers[name]) })
	}
}
