package kernels

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

func TestPercentilesAreCloseAndMergeWithoutLoss(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var whole, merged Durations
		var halves [2]Durations
		values := make([]int64, 1+r.IntN(2000))
		for i := range values {
			values[i] = r.Int64N(1 << (1 + r.IntN(40)))
			whole.add(values[i])
			halves[i%2].add(values[i])
		}
		merged.merge(halves[1])
		merged.merge(halves[0])
		if !reflect.DeepEqual(merged, whole) {
			t.Fatal("merging two halves differs from adding every value")
		}
		slices.Sort(values)
		for _, p := range []int{50, 90, 99} {
			want := values[(len(values)*p+99)/100-1]
			if got := whole.Percentile(p); 100*max(got-want, want-got) > want {
				t.Fatalf("p%d is %d, want %d", p, got, want)
			}
		}
	}
}

func TestTotalsEqualTheSimulation(t *testing.T) {
	for seed := range uint64(12) {
		job, ranks := it.Simulate(t, it.RandomJob(seed))
		var traces []pertrace.Result[Summary]
		var want, got, comm Use
		for rank, x := range ranks {
			traces = append(traces, pertrace.Result[Summary]{Rank: rank, Value: Summarise(x, []int{1})})
			truth := job.Ranks[rank].Steps[1]
			want.Calls, want.Total, comm.Total = want.Calls+truth.Kernels, want.Total+int64(truth.KernelTime), comm.Total+int64(truth.CommTime)
		}
		s := Merge(traces)
		for _, k := range s.Kernels {
			got.Calls, got.Total = got.Calls+k.Calls, got.Total+k.Total
		}
		if got != want {
			t.Errorf("seed %d: kernels are %v, want %v", seed, got, want)
		}
		for _, u := range s.Classes() {
			if u.Class == index.Communication {
				comm.Total -= u.Total
			}
		}
		if comm.Total != 0 {
			t.Errorf("seed %d: communication is off by %d ns", seed, comm.Total)
		}
	}
}

func TestSequences(t *testing.T) {
	for kernels, want := range map[string]string{
		"a b c gemm a b c gemm a b c":    "a, b, c: 3 times, 18 µs, gaps 6 µs",
		"a b a b a b a b":                "a, b: 4 times, 16 µs, gaps 4 µs",
		"a a a a a":                      "a ×2: 2 times, 8 µs, gaps 2 µs",
		"a b c nccl a b c nccl x b c":    "a, b, c: 2 times, 12 µs, gaps 4 µs",
		"a b gemm c d gemm c d gemm a b": "a, b: 2 times, 8 µs, gaps 2 µs; c, d: 2 times, 8 µs, gaps 2 µs",
		"a gemm a gemm a b c":            "",
	} {
		var events, got []string
		for i, name := range strings.Fields(kernels) {
			// Each takes 2 µs, 1 µs after the last. Another stream must not break a run.
			events = append(events, it.Kernel(name, 7, 0, 10+3*i, 12+3*i), it.Kernel("gemm", 8, 0, 11+3*i, 12+3*i))
		}
		for _, s := range Summarise(it.Events(t, events...), nil).Sequences {
			got = append(got, fmt.Sprintf("%s: %d times, %d µs, gaps %d µs", s.Outline(), s.Repeats, s.Total/1000, s.Gaps/1000))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, want %q", kernels, got, want)
		}
	}
}

func TestLayers(t *testing.T) {
	for kernels, want := range map[string]string{
		"in a b c a b c a b c out":                  "a, b, c: 3 times, 18 µs",
		"a eager b a eager b a eager b":             "a, b: 3 times, 12 µs",
		"a b a b a b a b a b a b":                   "a, b: 6 times, 24 µs",
		"a b a b a b c a b a b a b c a b a b a b c": "a, b, a, b, a, b, c: 3 times, 42 µs",
		"a b a b a b x c d e c d e c d e":           "c, d, e: 3 times, 18 µs; a, b: 3 times, 12 µs",
		"a b a b a b x a b a b a b":                 "a, b: 6 times, 24 µs",
		"a b c a b c x a b c":                       "",
		"eager eager eager eager eager eager":       "",
	} {
		events, got := []string{it.Call("cudaGraphLaunch", 1, 1, 2), it.Launch(2, 3, 4)}, []string{}
		for i, name := range strings.Fields(kernels) {
			launch := 1
			if name == "eager" {
				launch = 2
			}
			events = append(events, it.Kernel(name, 7, launch, 10+3*i, 12+3*i)) // 2 µs each
		}
		for _, s := range Summarise(it.Events(t, events...), nil).Layers {
			got = append(got, fmt.Sprintf("%s: %d times, %d µs", s.Outline(), s.Repeats, s.Total/1000))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, want %q", kernels, got, want)
		}
	}
}

func TestLayersTimeOneNameByPositionOverRanks(t *testing.T) {
	events := []string{it.Call("cudaGraphLaunch", 1, 1, 2)}
	for at := 10; at < 90; at += 20 {
		events = append(events, it.Kernel("norm", 7, 1, at, at+1), it.Kernel("gemm", 7, 1, at+1, at+4), it.Kernel("gemm", 7, 1, at+4, at+13))
	}
	s := Summarise(it.Events(t, events...), nil)
	got := Merge([]pertrace.Result[Summary]{{Rank: 0, Value: s}, {Rank: 1, Value: s}}).Layers
	// Four layers on each of two ranks, with kernels of 1, 3 and 9 µs.
	want := []Sequence{{Members: []Member{
		{"norm", "", 8_000, 1_000, 1_000, false}, {"gemm", "", 24_000, 3_000, 3_000, false}, {"gemm", "", 72_000, 9_000, 9_000, false},
	}, Repeats: 8, Total: 104_000}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func BenchmarkFindPatterns(b *testing.B) {
	names := make([]int32, 100_001)
	for i := range names {
		names[i] = int32(i % 13)
	}
	names[len(names)-1] = -1
	for b.Loop() {
		findPatterns(names)
	}
}

func TestSizeOfACopyOnItsLaunch(t *testing.T) {
	x := it.Events(t, it.Host("cuda_runtime", "hipMemcpyAsync", 1, 1, 2, `"correlation":2,"size":512`), it.Device("gpu_memcpy", "CopyHostToDevice", 7, 2, 12, 13))
	if got := Summarise(x, nil).Copies[0].Bytes; got != 512 {
		t.Errorf("the copy has %d bytes, want 512", got)
	}
}

func TestACutFileIsNotBlamedOnTheProfilersOptions(t *testing.T) {
	whole := `{"traceEvents":[` + it.Op("aten::mm", 10, 20) + "," + it.Kernel("k", 7, 1, 20, 30) + "]}"
	cut := it.File(t, source.FromBytes("cut.json", []byte(whole[:len(whole)-40])))
	for want, x := range map[string]*index.Index{"cut short": cut, "ProfilerActivity.CUDA": it.Events(t, it.Op("aten::mm", 10, 20))} {
		if r, err := Report(Summarise(x, nil)); err != nil || !strings.Contains(r.Headlines[0], want) {
			t.Errorf("got %q, %v; want %q", r.Headlines, err, want)
		}
	}
}

func TestOpsOfAKernelAreRankedOverTheJob(t *testing.T) {
	rank := func(mm, addmm int) pertrace.Result[Summary] {
		return pertrace.Result[Summary]{Value: Summarise(it.Events(t,
			it.Op("aten::linear", 0, 40), it.Op("aten::mm", 1, 10), it.Launch(1, 2, 3), it.Kernel("gemm", 7, 1, 100, 100+mm),
			it.Op("aten::addmm", 20, 30), it.Launch(2, 22, 23), it.Kernel("gemm", 7, 2, 200, 200+addmm),
		), nil)}
	}
	first := rank(20, 10)
	merged := Merge([]pertrace.Result[Summary]{first, rank(20, 50)})
	if alone, job := first.Value.Kernels[0].Ops(), merged.Kernels[0].Ops(); alone != "aten::mm, aten::addmm" || job != "aten::addmm, aten::mm" {
		t.Errorf("the first rank has the ops %q, and the job %q", alone, job)
	}
}
