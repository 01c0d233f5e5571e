package depgraph_test

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
)

// spell writes segments as "CAUSE NAME MICROSECONDS, ...", with ? after an inferred
// link. It merges neighbours that are alike.
func spell(x *index.Index, segments iter.Seq[depgraph.Segment]) string {
	var merged []depgraph.Segment
	for s := range segments {
		if n := len(merged) - 1; n >= 0 && merged[n].Cause == s.Cause && merged[n].Name(x) == s.Name(x) {
			merged[n].End, merged[n].Inferred = s.End, merged[n].Inferred || s.Inferred
		} else {
			merged = append(merged, s)
		}
	}
	var words []string
	for _, s := range merged {
		word := fmt.Sprint(strings.TrimSpace(s.Cause.String()+" "+s.Name(x)), " ", s.Length()/1000)
		if s.Inferred {
			word += "?"
		}
		words = append(words, word)
	}
	return strings.Join(words, ", ")
}

func pathOf(x *index.Index) string { return spell(x, depgraph.Of(x).CriticalPath(x.Steps[0])) }

func TestDependencies(t *testing.T) {
	first := []string{it.Launch(1, 10, 14), it.Kernel("a", 7, 1, 20, 100)}
	const start = "launch_latency cudaLaunchKernel 10, compute a "
	sync := it.Call("cudaStreamSynchronize", 9, 30, 105)
	twoStreams := []string{it.Call("cudaEventRecord", 2, 15, 16), it.Call("cudaStreamWaitEvent", 3, 17, 18), it.Launch(4, 19, 22), it.Kernel("b", 8, 4, 103, 150)}
	const onEvent = `"wait_on_stream":7,"wait_on_cuda_event_record_corr_id":2`
	const onEventAlone = `"wait_on_stream":-1,"wait_on_cuda_event_record_corr_id":2`
	bystander := []string{it.Launch(8, 16, 17), it.Kernel("bystander", 9, 8, 25, 102)}
	for name, c := range map[string]struct {
		events []string
		want   string
	}{
		"queued":        {[]string{it.Launch(2, 15, 19), it.Kernel("b", 7, 2, 102, 150)}, start + "80, kernel_gap 2, compute b 48"},
		"stalled":       {[]string{it.Launch(2, 15, 19), it.Kernel("b", 7, 2, 200, 250)}, start + "80?, stall 100, compute b 50"},
		"no launch":     {[]string{it.Kernel("b", 7, 2, 200, 250)}, start + "80?, no_launch 100, compute b 50"},
		"launched late": {[]string{it.Launch(2, 110, 114), it.Kernel("b", 7, 2, 120, 150)}, "op cudaLaunchKernel 4, untraced 96, launch_latency cudaLaunchKernel 10, compute b 30"},
		"inferred wait": {twoStreams, start + "80?, stream_wait 3, compute b 47"},
		"recorded wait": {append(twoStreams[:4:4], it.Device("cuda_sync", "Stream Wait Event", 8, 3, 17, 18, onEvent)), start + "80, stream_wait 3, compute b 47"},
		"no room":       {[]string{it.Launch(2, 15, 16), it.Kernel("b", 7, 2, 100, 3000), it.Launch(3, 17, 19), it.Kernel("c", 8, 3, 2950, 3100)}, start + "80, compute b 2850?, compute c 150"},
		"inferred sync": {[]string{sync}, start + "80?, sync cudaStreamSynchronize 5"},
		"recorded sync": {
			[]string{sync, it.Device("cuda_sync", "Stream Sync", 7, 9, 30, 105), it.Launch(2, 15, 19), it.Kernel("bystander", 8, 2, 25, 102)},
			start + "80, sync cudaStreamSynchronize 5",
		},
		"event sync": {
			[]string{it.Call("cudaEventRecord", 2, 15, 16), it.Launch(3, 17, 19), it.Kernel("after", 7, 3, 101, 103),
				it.Call("cudaEventSynchronize", 9, 30, 105), it.Device("cuda_sync", "Event Sync", -1, 9, 30, 105, onEvent)},
			start + "80, sync cudaEventSynchronize 5",
		},
		"recorded wait beats timing": {
			slices.Concat(twoStreams[:3], bystander, []string{it.Kernel("b", 8, 4, 110, 150), it.Device("cuda_sync", "Stream Wait Event", 8, 3, 17, 18, onEvent)}),
			start + "80, stream_wait 10, compute b 40",
		},
		"recorded wait without its stream": {
			slices.Concat(twoStreams, bystander, []string{it.Device("cuda_sync", "Stream Wait Event", 8, 3, 17, 18, onEventAlone)}),
			start + "80, stream_wait 3, compute b 47",
		},
		"event sync without its stream": {
			slices.Concat(bystander, []string{it.Call("cudaEventRecord", 2, 15, 16), it.Call("cudaEventSynchronize", 9, 30, 105), it.Device("cuda_sync", "Event Sync", -1, 9, 30, 105, onEventAlone)}),
			start + "80, sync cudaEventSynchronize 5",
		},
		"two streams could hold the event": {
			slices.Concat(twoStreams, []string{it.Launch(7, 1, 2), it.Kernel("older", 9, 7, 5, 102), it.Device("cuda_sync", "Stream Wait Event", 8, 3, 17, 18, onEventAlone)}),
			"op cudaLaunchKernel 1, untraced 8, " + start + "80?, stream_wait 3, compute b 47",
		},
		"the event's own record names its stream": {
			slices.Concat(twoStreams, []string{it.Launch(7, 14, 15), it.Kernel("newer", 9, 7, 25, 102),
				it.Device("cuda_event", "CUDA Event", 7, 2, 15, 16), it.Device("cuda_sync", "Stream Wait Event", 8, 3, 17, 18, onEventAlone)}),
			start + "80, stream_wait 3, compute b 47",
		},
		"polling for a collective": {
			[]string{it.Launch(2, 15, 19), it.Kernel("ncclKernel_AllReduce", 7, 2, 100, 5000), it.Op("aten::add", 5050, 5100)},
			start + "80, communication ncclKernel_AllReduce 4900?, untraced 50, op aten::add 50",
		},
		"host code that outlasts a collective": {
			[]string{it.Launch(2, 15, 19), it.Kernel("ncclKernel_AllReduce", 7, 2, 100, 5000), it.Op("aten::add", 7050, 7100)},
			"op cudaLaunchKernel 4, untraced 1, op cudaLaunchKernel 4, untraced 7031, op aten::add 50",
		},
		"the driver says that the queue is full": {
			[]string{it.Launch(2, 30, 105), overhead("Command Buffer Full", 31, 104), it.Op("aten::add", 105, 200)},
			start + "80, op cudaLaunchKernel 5, op aten::add 95",
		},
		"device clock late": {[]string{it.Call("cudaStreamSynchronize", 9, 30, 90), it.Op("aten::add", 90, 200)}, start + "70?, op aten::add 110"},
		"pageable copy": {
			[]string{it.Call("cudaMemcpyAsync", 2, 30, 135), it.Device("gpu_memcpy", "DtoH Pageable", 7, 2, 102, 130)},
			start + "80, kernel_gap 2, memcpy DtoH Pageable 28, op cudaMemcpyAsync 5",
		},
		"cudaFree": {[]string{it.Call("cudaFree", 9, 30, 105)}, start + "80?, op cudaFree 5"},
		"backward thread": {
			[]string{it.Annotation("ProfilerStep#1", 10, 200), it.Host("cpu_op", event.BackwardPrefix+"X", 2, 20, 180)},
			"op cudaLaunchKernel 4, untraced 6, op " + event.BackwardPrefix + "X 160, untraced 20",
		},
		"side thread": {
			[]string{it.Op("aten::mm", 14, 900), it.Host("cuda_runtime", "cuLaunchKernel", 2, 910, 914, `"correlation":2`), it.Kernel("b", 7, 2, 920, 950)},
			"op cudaLaunchKernel 4, op aten::mm 886?, untraced 10, launch_latency cuLaunchKernel 10, compute b 30",
		},
		"API calls alone": {
			[]string{it.Launch(3, 16, 17), it.Host("cuda_runtime", "cuLaunchKernel", 2, 20, 900, `"correlation":2`), it.Kernel("b", 8, 2, 25, 26), it.Launch(4, 910, 914)},
			"untraced 10, op cuLaunchKernel 880?, untraced 10, op cudaLaunchKernel 4",
		},
		"gloo": {
			[]string{it.Op("aten::mm", 14, 500), it.Host("user_annotation", "gloo:all_reduce", 2, 400, 2000), it.Op("aten::add", 2050, 2100)},
			"op cudaLaunchKernel 4, op aten::mm 386?, collective gloo:all_reduce 1600?, untraced 50, op aten::add 50",
		},
		"gloo, then other host code": {
			[]string{it.Op("c10d::broadcast_", 14, 500), it.Host("user_annotation", "gloo:broadcast", 2, 400, 1200), it.Op("aten::add", 2050, 2100)},
			"op cudaLaunchKernel 4, op c10d::broadcast_ 386?, collective gloo:broadcast 800?, untraced 850, op aten::add 50",
		},
		"a queue of gloo calls, then other host code": {
			[]string{
				it.Op("c10d::allreduce_", 14, 400), it.Op("c10d::allreduce_", 400, 500), it.Op("aten::add", 5000, 5050),
				it.Host("user_annotation", "gloo:all_reduce", 2, 400, 3500), it.Host("user_annotation", "gloo:all_reduce", 2, 3500, 4000),
			},
			"op cudaLaunchKernel 4, op c10d::allreduce_ 386?, collective gloo:all_reduce 3600?, untraced 1000, op aten::add 50",
		},
		"gloo beside host code": {
			[]string{it.Op("c10d::broadcast_", 14, 400), it.Op("aten::mm", 400, 500), it.Host("user_annotation", "gloo:broadcast", 2, 400, 1200), it.Op("aten::add", 2050, 2100)},
			"op cudaLaunchKernel 4, op c10d::broadcast_ 386, op aten::mm 100, untraced 1550, op aten::add 50",
		},
		"a send that stays open while the host works": {
			[]string{it.Annotation("gloo:send", 100, 2000), it.Op("aten::mm", 14, 1500), it.Op("aten::add", 2050, 2100)},
			"op cudaLaunchKernel 4, op aten::mm 1486, collective gloo:send 500, untraced 50, op aten::add 50",
		},
		"messages that overlap": {
			[]string{it.Annotation("gloo:send", 100, 2000), it.Op("aten::mm", 14, 1500), it.Annotation("gloo:recv", 1500, 2300), it.Op("aten::add", 2350, 2400)},
			"op cudaLaunchKernel 4, op aten::mm 1486, collective gloo:send 500, collective gloo:recv 300, untraced 50, op aten::add 50",
		},
		"hidden gloo": {
			[]string{it.Op("aten::mm", 14, 2100), it.Host("user_annotation", "gloo:all_reduce", 2, 400, 2000)},
			"op cudaLaunchKernel 4, op aten::mm 2086",
		},
	} {
		if got := pathOf(it.Events(t, slices.Concat(first, c.events)...)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestSyncOnWorkFromBeforeTheTrace(t *testing.T) {
	got := pathOf(it.Events(t, it.Kernel("a", 7, 1, 10, 50), it.Kernel("b", 7, 2, 50, 100), it.Call("cudaDeviceSynchronize", 9, 20, 150)))
	if want := "compute a 40, compute b 50?, sync cudaDeviceSynchronize 50"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFullQueueHoldsTheHost(t *testing.T) {
	for queued, held := range map[int]bool{1000: true, 100: false} {
		events := []string{it.Launch(1, 1, 2), it.Kernel("long", 7, 1, 5, 9000), it.Launch(5000, 4000, 9005), it.Op("aten::sum", 9005, 20000)}
		for i := range queued {
			events = append(events, it.Launch(2+i, 10+2*i, 11+2*i), it.Kernel("short", 7, 2+i, 9001+10*i, 9010+10*i))
		}
		if got := pathOf(it.Events(t, events...)); strings.Contains(got, "compute long 8995?") != held {
			t.Errorf("with %d launches queued: %.200s", queued, got)
		}
	}
}

func overhead(name string, start, end int) string {
	return it.Slice("overhead", name, -1, 0, start, end)
}

// On the path and in the split alike, a record explains the time that it covers.
func TestRecordedInterruptions(t *testing.T) {
	graph := it.Call("cudaGraphLaunch", 1, 10, 14)
	hostNode := func(correlation, start, end int) string {
		return it.Device("graph_host_node", "HostNode", 7, correlation, start, end)
	}
	for name, c := range map[string]struct {
		events []string
		want   string
	}{
		"module loading in a launch": {
			[]string{it.Op("aten::pow", 10, 520), it.Launch(1, 12, 515), overhead("Lazy Function Loading", 13, 513), it.Kernel("a", 7, 1, 520, 600)},
			"op aten::pow 2, launch_latency cudaLaunchKernel 1, module_load aten::pow 500, launch_latency cudaLaunchKernel 7, compute a 80",
		},
		"module loading before it": {
			[]string{it.Op("aten::pow", 10, 520), overhead("Runtime Triggered Module Loading", 11, 511), it.Launch(1, 512, 515), it.Kernel("a", 7, 1, 520, 600)},
			"op aten::pow 1, module_load aten::pow 500, op aten::pow 1, launch_latency cudaLaunchKernel 8, compute a 80",
		},
		"the profiler's buffer": {
			[]string{it.Launch(1, 12, 515), overhead("Activity Buffer Request", 13, 513), it.Kernel("a", 7, 1, 520, 600)},
			"launch_latency cudaLaunchKernel 1, profiler cudaLaunchKernel 500, launch_latency cudaLaunchKernel 7, compute a 80",
		},
		"a flush beside an op": {
			[]string{it.Op("aten::pow", 10, 520), overhead("Buffer Flush", 11, 511), it.Launch(1, 512, 515), it.Kernel("a", 7, 1, 520, 600)},
			"op aten::pow 502, launch_latency cudaLaunchKernel 8, compute a 80",
		},
		"a host node in a graph": {
			[]string{graph, it.Kernel("a", 7, 1, 20, 100), hostNode(1, 102, 900), it.Kernel("b", 7, 1, 902, 950)},
			"launch_latency cudaGraphLaunch 10, compute a 80, kernel_gap 2, host_callback 798, kernel_gap 2, compute b 48",
		},
		"a host node that has lost its correlation id": {
			[]string{graph, it.Kernel("a", 8, 1, 20, 100), hostNode(0, 102, 900), it.Kernel("b", 8, 1, 902, 950)},
			"launch_latency cudaGraphLaunch 10, compute a 80, kernel_gap 2, host_callback 798, kernel_gap 2, compute b 48",
		},
		"a host node first": {
			[]string{graph, hostNode(1, 20, 900), it.Kernel("b", 7, 1, 902, 950)},
			"launch_latency cudaGraphLaunch 10, host_callback 880, launch_latency cudaGraphLaunch 2, compute b 48",
		},
	} {
		x := it.Events(t, c.events...)
		if path, split := pathOf(x), splitOf(x); path != c.want || split != c.want {
			t.Errorf("%s:\n path %s\nsplit %s\n want %s", name, path, split, c.want)
		}
	}
	x := it.Events(t, graph, it.Kernel("a", 7, 1, 20, 100), hostNode(1, 102, 900), it.Call("cudaStreamSynchronize", 9, 30, 905))
	if got, want := pathOf(x), "host_callback cudaStreamSynchronize 798, sync cudaStreamSynchronize 5"; !strings.HasSuffix(got, want) {
		t.Errorf("a host node last: got %s, want it to end with %s", got, want)
	}
}

func TestEdgesOfAGraphBeatTiming(t *testing.T) {
	events := []string{it.Call("cudaGraphLaunch", 1, 10, 14), it.Kernel("a", 7, 1, 20, 100), it.Kernel("bystander", 9, 1, 21, 108), it.Kernel("b", 8, 1, 110, 150)}
	arrow := func(phase string, stream, at int) string {
		return fmt.Sprintf(`{"ph":%q,"id":%d,"pid":0,"tid":%d,"ts":%d,"cat":"ac2g","name":"ac2g"}`, phase, 1<<40, stream, at)
	}
	if got, want := pathOf(it.Events(t, events...)), "compute bystander 87?, stream_wait 2, compute b 40"; !strings.HasSuffix(got, want) {
		t.Errorf("without the edge: got %s, want it to end with %s", got, want)
	}
	if got, want := pathOf(it.Events(t, append(events, arrow("s", 7, 100), arrow("f", 8, 110))...)), "compute a 80, stream_wait 10, compute b 40"; !strings.HasSuffix(got, want) {
		t.Errorf("with the edge: got %s, want it to end with %s", got, want)
	}
}

func checkTiles(t *testing.T, what string, segments iter.Seq[depgraph.Segment], window interval.Interval) {
	t.Helper()
	at := window.Start
	for s := range segments {
		if s.Start != at || s.Length() == 0 {
			t.Fatalf("%s: %+v follows a segment that ended at %d", what, s, at)
		}
		at = s.End
	}
	if at != window.End {
		t.Fatalf("%s ends at %d, and the window at %d", what, at, window.End)
	}
}

func checkStepsTile(t *testing.T, x *index.Index) {
	t.Helper()
	g := depgraph.Of(x)
	split := g.Split(x.Devices...)
	for _, step := range x.Steps {
		checkTiles(t, "the path", g.CriticalPath(step), step.Window)
		checkTiles(t, "the split", split.Segments(step.Window), step.Window)
	}
}

func TestRealTracesTile(t *testing.T) {
	it.EachReal(t, func(t *testing.T, x *index.Index, _ struct{}) { checkStepsTile(t, x) })
}

func TestJumbledTracesTile(t *testing.T) {
	for seed := range uint64(500) {
		r, events := rand.New(rand.NewPCG(seed, 2)), it.Jumble(seed)
		for _, name := range []string{"Lazy Function Loading", "Buffer Flush", "Command Buffer Full"} {
			start, other := 1+r.IntN(1000), 1+r.IntN(1000)
			events = append(events, overhead(name, start, start+r.IntN(20)), it.Device("graph_host_node", "HostNode", 1, r.IntN(5), other, other+r.IntN(40)))
		}
		checkStepsTile(t, it.Events(t, events...))
	}
}
