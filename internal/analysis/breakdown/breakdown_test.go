package breakdown_test

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

const us = 1000

func accountOf(x *index.Index, steps ...int) breakdown.Account {
	return breakdown.Summarise(x, breakdown.Options{Steps: steps}).Accounts[0]
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestIdleCauses(t *testing.T) {
	// The device is busy from 10 to 100, and with late, idle until 205.
	first := []string{it.Launch(1, 1, 5), it.Kernel("first", 7, 1, 10, 100)}
	late := func(events ...string) []string {
		return append(events, it.Launch(2, 200, 203), it.Kernel("second", 7, 2, 205, 210))
	}
	const latency = "launch_latency second"
	for name, c := range map[string]struct {
		events []string
		want   map[string]int64
	}{
		"untraced":    {late(), map[string]int64{"untraced ": 100, latency: 5}},
		"data loader": {late(it.Annotation("enumerate(DataLoader)#next", 50, 180), it.Op("aten::stack", 120, 130)), map[string]int64{"dataloader enumerate(DataLoader)#next": 80, "untraced ": 20, latency: 5}},
		"sync":        {late(it.Op("aten::item", 20, 130), it.Call("cudaStreamSynchronize", 9, 25, 110)), map[string]int64{"sync aten::item": 30, "untraced ": 70, latency: 5}},
		"outer op":    {late(it.Op("aten::linear", 150, 204), it.Op("aten::addmm", 160, 204)), map[string]int64{"op aten::linear": 50, "untraced ": 50, "launch_latency aten::linear": 5}},
		"python":      {late(it.Host("python_function", "train.py(3): main", 1, 1, 300)), map[string]int64{"python train.py(3): main": 100, latency: 5}},
		"annotation":  {late(it.Annotation("augment", 110, 170)), map[string]int64{"annotation augment": 60, "untraced ": 40, latency: 5}},
		"collective":  {late(it.Host("user_annotation", "gloo:all_reduce", 2, 30, 190)), map[string]int64{"collective gloo:all_reduce": 90, "untraced ": 10, latency: 5}},
		"another thread launches": {
			[]string{it.Op("aten::main", 6, 300), it.Host("cpu_op", "aten::side", 2, 100, 204), it.Host("cuda_runtime", "cudaLaunchKernel", 2, 200, 203, `"correlation":2`), it.Kernel("second", 7, 2, 205, 210)},
			map[string]int64{"op aten::side": 100, "launch_latency aten::side": 5},
		},
		"launch filed under another thread": {
			[]string{it.Host("cpu_op", "aten::mm", 1, 100, 204, `"External id":5`), it.Host("cuda_runtime", "cudaLaunchKernel", 9, 200, 203, `"External id":5,"correlation":2`), it.Kernel("second", 7, 2, 205, 210)},
			map[string]int64{"op aten::mm": 100, "launch_latency aten::mm": 5},
		},
		"gap in a graph": {[]string{it.Call("cudaGraphLaunch", 2, 6, 9), it.Kernel("second", 7, 2, 102, 110)}, map[string]int64{"kernel_gap [graph replay]": 2}},
		"kernel gap":     {[]string{it.Launch(2, 6, 9), it.Kernel("second", 7, 2, 102, 110)}, map[string]int64{"kernel_gap second": 2}},
		"stream":         {[]string{it.Launch(2, 6, 9), it.Kernel("second", 8, 2, 108, 110)}, map[string]int64{"stream_wait first": 8}},
		"stall":          {[]string{it.Launch(2, 6, 9), it.Kernel("second", 7, 2, 400, 410)}, map[string]int64{"stall second": 300}},
		"no launch":      {[]string{it.Kernel("second", 7, 2, 400, 410)}, map[string]int64{"no_launch ": 300}},
		"skew":           {[]string{it.Launch(2, 250, 253), it.Kernel("second", 7, 2, 205, 210)}, map[string]int64{"untraced ": 105}},
	} {
		got := map[string]int64{}
		for _, charge := range accountOf(it.Events(t, slices.Concat(first, c.events)...)).Charges {
			got[charge.Cause.String()+" "+charge.Detail] += charge.Time / us
		}
		equal(t, name, got, c.want)
	}
}

func TestPartsLaunchesAndCopies(t *testing.T) {
	a := accountOf(it.Events(t,
		it.Launch(1, 2, 4), it.Kernel("gemm", 7, 1, 10, 50),
		it.Launch(2, 6, 10), it.Kernel("ncclKernel_AllReduce", 8, 2, 40, 80),
		it.Call("cudaMemcpyAsync", 3, 20, 26), it.Device("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 9, 3, 70, 90, `"bytes":400000`),
		it.Device("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", 9, 4, 100, 110, `"bytes":50000`),
	))
	equal(t, "parts", a.Total, depgraph.Parts{
		Length: 100 * us, Compute: 40 * us, ExposedComm: 30 * us, ExposedMemcpy: 20 * us, Idle: 10 * us, Comm: 40 * us,
		Causes: depgraph.CauseTimes{depgraph.NoLaunch: 10 * us},
	})
	// Within the span, the queue holds 1 from 10, 2 from 20, 1 from 40 and 0 from 70.
	equal(t, "launches", a.Launches, breakdown.Launches{
		Calls: 3, Unlaunched: 1, CallTime: 12 * us, Delay: (6 + 30 + 44) * us, MaxDelay: 44 * us,
		QueuedTime: (10 + 2*20 + 30) * us, MaxDepth: 2, EmptyTime: 40 * us,
	})
	equal(t, "copies", a.Copies, []breakdown.Copies{
		{Direction: "HtoD", Memory: "pinned", Count: 1, Time: 20 * us, Bytes: 400000, SizedTime: 20 * us},
		{Direction: "HtoD", Memory: "pageable", Count: 1, Time: 10 * us, Bytes: 50000, SizedTime: 10 * us},
	})
}

func TestXPU(t *testing.T) {
	a := accountOf(it.Events(t,
		it.Host("xpu_runtime", "urEnqueueKernelLaunch", 1, 1, 2, `"correlation":1`), it.Kernel("gemm", 0, 1, 10, 20),
		it.Host("collective_comm", "xccl::allreduce", 2, 3, 9), it.Kernel("oneccl_allreduce", 1, 2, 20, 50), it.Device("gpu_memcpy", "Memcpy M2D", 0, 3, 50, 55, `"bytes":8`),
	))
	equal(t, "parts", a.Total, depgraph.Parts{Length: 45 * us, Compute: 10 * us, ExposedComm: 30 * us, ExposedMemcpy: 5 * us, Comm: 30 * us})
	equal(t, "direction", a.Copies[0].Direction, "HtoD")
}

func TestServerStepsByPhase(t *testing.T) {
	x := it.Events(t,
		it.Annotation("step[EXTEND bs=1 toks=64]", 10, 50), it.Launch(1, 11, 12), it.Kernel("k", 7, 1, 20, 110),
		it.Annotation("step[DECODE bs=2]", 120, 140), it.Launch(2, 121, 122), it.Kernel("k", 7, 2, 125, 135),
		it.Annotation("step[DECODE bs=2]", 145, 185), it.Launch(3, 146, 147), it.Kernel("k", 7, 3, 150, 170),
	)
	report, err := breakdown.Report([]pertrace.Result[breakdown.Summary]{{Meta: &event.Meta{}, Value: breakdown.Summarise(x, breakdown.Options{})}}, breakdown.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var got [][]any
	for _, row := range report.Table("phases").Rows() {
		got = append(got, row[:6])
	}
	equal(t, "phases", got, [][]any{
		{"prefill", int64(1), int64(1), int64(64), int64(110 * us), int64(90 * us)},
		{"decode", int64(2), int64(2), int64(2), int64(32_500), int64(15 * us)},
	})
	equal(t, "between steps", accountOf(x).Between.Length, int64(0))
	equal(t, "one step", accountOf(x, 1).Total, accountOf(x).Steps[1].Parts)
}

func checkCloses(t *testing.T, a breakdown.Account) {
	t.Helper()
	all := []depgraph.Parts{a.Total, a.Between, a.Outside}
	busy := a.Between.Length - a.Between.Idle + a.Outside.Length - a.Outside.Idle
	for _, s := range a.Steps {
		all, busy = append(all, s.Parts), busy+s.Length-s.Parts.Idle
	}
	for _, p := range all {
		var causes int64
		for _, time := range p.Causes {
			causes += time
		}
		if p.Compute+p.ExposedComm+p.ExposedMemcpy+p.Idle != p.Length || causes != p.Idle || min(p.Compute, p.ExposedComm, p.ExposedMemcpy, p.Idle) < 0 {
			t.Errorf("parts do not add up: %+v", p)
		}
	}
	equal(t, "busy time of steps and the rest", busy, a.Total.Length-a.Total.Idle)
}

func TestSimulatedJobsClose(t *testing.T) {
	for seed := range uint64(20) {
		config := it.RandomJob(seed)
		job, ranks := it.Simulate(t, config)
		for rank, x := range ranks {
			a := accountOf(x)
			checkCloses(t, a)
			for i, want := range job.Ranks[rank].Steps {
				got := a.Steps[i]
				equal(t, "window", [2]int64{got.Window.Start, got.Window.End}, [2]int64{want.Start, want.End})
				// On one stream nothing overlaps, so the union is the plain sum.
				if config.GraphStreams < 2 && config.PP == 1 {
					equal(t, "compute", got.Compute, int64(want.KernelTime-want.CommTime))
				}
				if config.TP*config.DP <= 2 && config.PP == 1 {
					equal(t, "communication", got.Comm, int64(want.CommTime))
				}
			}
		}
	}
}

func TestSlowLoaderIsCharged(t *testing.T) {
	const delay = 20 * time.Millisecond
	loaderTime := func(faults ...simulate.Fault) int64 {
		_, ranks := it.Simulate(t, simulate.Config{SyncEachStep: true, Faults: faults})
		return accountOf(ranks[0]).Steps[1].Causes[depgraph.InDataLoader]
	}
	equal(t, "added idle time", loaderTime(simulate.Fault{Kind: simulate.SlowDataLoader, Ranks: []int{0}, Delay: delay})-loaderTime(), int64(delay))
}

func TestJumbledTracesClose(t *testing.T) {
	for seed := range uint64(300) {
		checkCloses(t, accountOf(it.Events(t, it.Jumble(seed)...)))
	}
}

func TestRealTraces(t *testing.T) {
	it.EachReal(t, func(t *testing.T, x *index.Index, want struct{ Device map[string]float64 }) {
		a := accountOf(x)
		checkCloses(t, a)
		got := map[string]int64{
			"span_us": a.Total.Length, "compute_us": a.Total.Compute, "exposed_comm_us": a.Total.ExposedComm,
			"exposed_memcpy_us": a.Total.ExposedMemcpy, "idle_us": a.Total.Idle,
		}
		for column, micros := range want.Device {
			equal(t, column, got[column], int64(math.Round(micros*us)))
		}
	})
}

func TestLargeJobFitsOneScreen(t *testing.T) {
	_, ranks := it.Simulate(t, simulate.Config{})
	summary := breakdown.Summarise(ranks[0], breakdown.Options{})
	var traces []pertrace.Result[breakdown.Summary]
	for rank := range 4096 {
		traces = append(traces, pertrace.Result[breakdown.Summary]{Rank: rank / 2, Meta: &event.Meta{}, Value: summary})
	}
	equal(t, "two cycles of a rank", breakdown.Merge(traces[:2])[0].Total.Compute, 2*summary.Accounts[0].Total.Compute)
	report, err := breakdown.Report(traces, breakdown.Options{})
	if err != nil {
		t.Fatal(err)
	}
	shown := 0
	for _, table := range report.Tables {
		if !table.Hidden {
			shown += len(table.Rows())
		}
	}
	if shown < 5 || shown > 20 {
		t.Errorf("text shows %d rows", shown)
	}
}

// In each step of 100, the GPU runs from 30 to 80 and waits for the host the rest of the time.
func TestSchedulerParts(t *testing.T) {
	var events []string
	for i, at := range []int{100, 200} {
		events = append(events,
			it.Annotation("execute_context_0(0)_generation_2(2)", at, at+100), it.Annotation("gpu_model_runner: preprocess", at, at+25),
			it.Annotation("gpu_model_runner: forward", at+25, at+40), it.Launch(i+1, at+28, at+30), it.Kernel("k", 7, i+1, at+30, at+80),
			it.Annotation("gpu_model_runner: bookkeep", at+40, at+90), it.Call("cudaDeviceSynchronize", i+11, at+45, at+80))
	}
	summary := breakdown.Summarise(it.Events(t, events...), breakdown.Options{})
	report, err := breakdown.Report([]pertrace.Result[breakdown.Summary]{{Meta: &event.Meta{}, Value: summary}}, breakdown.Options{})
	if err != nil {
		t.Fatal(err)
	}
	got := map[any][]any{}
	for _, row := range report.Table("scheduler").Rows() {
		got[row[1]] = row[2:5]
	}
	times := func(running, blocked, gpuWaits int64) []any { return []any{running * us, blocked * us, gpuWaits * us} }
	equal(t, "parts", got, map[any][]any{"prepare_inputs": times(25, 0, 25), "forward": times(15, 0, 3), "update": times(15, 35, 10), "other": times(10, 0, 10)})
}
