package diagnosis_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/simulate"
	"github.com/kinetrace/kinetrace/internal/testenv"
)

// A script is a made-up trace, in microseconds.
type script struct {
	header string
	events []string
	calls  int
}

func (s *script) add(events ...string) *script {
	s.events = append(s.events, events...)
	return s
}

func (s *script) step(number, start, end int) *script {
	return s.add(it.Annotation(fmt.Sprint("ProfilerStep#", number), start, end))
}

// kernel adds an op of 4 µs at time at, and its kernel.
func (s *script) kernel(op, name string, at, start, end int, args ...string) *script {
	s.calls++
	return s.add(it.Op(op, at, at+4), it.Launch(s.calls, at+1, at+3), it.Device("kernel", name, 7, s.calls, start, end, args...))
}

// tiny adds a kernel of 2 µs every 20 µs.
func (s *script) tiny(name string, from, to int) *script {
	for at := from; at < to; at += 20 {
		s.kernel("aten::add", name, at, at+5, at+7)
	}
	return s
}

func (s *script) collective(kind string, ranks, elements, at, start, end int) *script {
	return s.kernel("record_param_comms", "ncclDevKernel_Generic", at, start, end, fmt.Sprintf(
		`"Collective name":%q,"In msg nelems":%d,"Out msg nelems":%[2]d,"dtype":"Byte","Group size":%d,"Process Group Name":"0"`, kind, elements, ranks))
}

func (s *script) index(t *testing.T) *index.Index {
	return it.File(t, source.FromBytes("made up.json", []byte("{"+s.header+`"traceEvents":[`+strings.Join(s.events, ",\n")+"]}")))
}

func oneStep(length int) *script { return new(script).step(1, 0, length) }

func gemm(major int, kernel string) []*script {
	s := oneStep(20).kernel("aten::mm", kernel, 0, 5, 1005)
	s.header = fmt.Sprintf(`"deviceProperties":[{"id":0,"name":"Some GPU","computeMajor":%d}],`, major)
	return []*script{s}
}

func reductions(count, bytes int) []*script {
	s := oneStep(5 * count)
	for i := range count {
		s.collective("allreduce", 2, bytes, 5*i, 5+100*i, 105+100*i)
	}
	return []*script{s}
}

// exchange is one collective on as many ranks as there are sizes.
func exchange(kind string, length int, sizes ...int) (ranks []*script) {
	for _, size := range sizes {
		ranks = append(ranks, oneStep(20).collective(kind, len(sizes), size, 0, 5, 5+length))
	}
	return ranks
}

func regions(secondStart, firstEnd int) []*script {
	return []*script{oneStep(1000).add(it.Op("Torch-Compiled Region: 0/0", 0, firstEnd), it.Op("aten::sin", 100, 300),
		it.Op("Torch-Compiled Region: 1/0", secondStart, 1000), it.Op("aten::cos", 700, 900))}
}

func optimizer(op string) []*script {
	s := oneStep(1000).add(it.Annotation("Optimizer.step#Adam.step", 0, 1000))
	for at := 0; at < 1000; at += 20 {
		s.kernel(op, "k", at, at+5, at+7)
	}
	return []*script{s}
}

func backward(function string) []*script {
	s := oneStep(40).kernel("aten::mm", "k", 0, 5, 600).add(it.Op(event.BackwardPrefix+function, 10, 30), it.Op(function, 11, 29))
	return []*script{s.kernel("aten::mm", "k", 20, 600, 1000)}
}

func allocating(busyUntil int) []*script {
	return []*script{oneStep(1000).kernel("aten::mm", "k", 0, 5, busyUntil).
		add(it.Op("aten::empty", 10, 612), it.Host("cuda_runtime", "cudaMalloc", 1, 11, 611)).kernel("aten::mm", "k", 612, max(617, busyUntil), 1000)}
}

func fetching(annotation string) []*script {
	return []*script{oneStep(1000).add(it.Annotation(annotation, 0, 600)).kernel("aten::mm", "k", 600, 605, 1000)}
}

// stalled has a long op in each step.
func stalled(steps ...int) []*script {
	s := new(script)
	for i, number := range steps {
		at := 10_000 * i
		s.step(number, at, at+10_000).add(it.Op("aten::to", at, at+9000)).tiny("k", at+9000, at+10_000)
	}
	return []*script{s}
}

func pausing(length int) []*script {
	return []*script{oneStep(length+2000).add(it.Op("aten::mm", 0, 1000), it.Annotation("mlp_block", 1000, length+2000), it.Op("aten::mm", length+1000, length+2000))}
}

func stepsOf(name func(int) string, lengths ...int) []*script {
	s, at := new(script), 0
	for i, length := range lengths {
		s.add(it.Annotation(name(i), at, at+length)).kernel("aten::mm", "k", at, at+5, at+length)
		at += length
	}
	return []*script{s}
}

func numbered(i int) string { return fmt.Sprint("ProfilerStep#", i) }

func prefillFirst(i int) string {
	if i == 0 {
		return "execute_context_1(512)_generation_0(0)"
	}
	return "execute_context_0(0)_generation_1(1)"
}

func memoryLevels(megabytes ...int) []*script {
	s, before := new(script), 0
	for i, level := range megabytes {
		s.step(i, 100*i, 100*i+100).add(fmt.Sprintf(`{"ph":"i","cat":"cpu_instant_event","name":"[memory]","pid":100,"tid":1,"ts":%d,`+
			`"args":{"Device Type":1,"Device Id":0,"Addr":%d,"Bytes":%d,"Total Allocated":%d,"Total Reserved":0}}`, 100*i+50, i+1, (level-before)<<20, level<<20))
		before = level
	}
	return []*script{s}
}

func diagnoseScripts(t *testing.T, scripts ...*script) *diagnosis.Result {
	t.Helper()
	var ranks []*index.Index
	for _, s := range scripts {
		ranks = append(ranks, s.index(t))
	}
	r := diagnose(t, summarise(ranks...))
	if len(ranks) == 1 {
		alone := traces{{Meta: ranks[0].Trace.Meta(), Value: diagnosis.Summarise(ranks[0], diagnosis.Options{IsOneTrace: true})}}
		if got, want := diagnose(t, alone).Report(), r.Report(); !reflect.DeepEqual(got, want) {
			t.Errorf("knowing that the trace is the only one changes its report from\n%+v\nto\n%+v", want, got)
		}
	}
	return r
}

// isNear reports whether a cost is within 1% of so many µs.
func isNear(cost, want int64) bool { return max(cost-1000*want, 1000*want-cost) <= 10*want }

func TestFindingsAndTheirNearMisses(t *testing.T) {
	const mib = 1 << 20
	loading := func(kernelEnd int) []*script {
		return []*script{oneStep(1000).kernel("aten::mm", "k", 0, 5, kernelEnd).add(it.Annotation(simulate.DataLoaderAnnotation, 10, 1000))}
	}
	for _, test := range []struct {
		code       string
		cost       int64 // µs
		fault, not []*script
	}{
		// The loader runs for 990 µs, and the GPU is busy for the first 390 of them.
		{"dataloader", 600, loading(400), loading(995)},
		// The GPU needs 50 x 2 µs of 1,000, and 1.5 µs between kernels.
		{"host_bound", 825, []*script{oneStep(1000).tiny("k", 0, 1000)}, []*script{oneStep(1000).kernel("aten::mm", "k", 0, 5, 970)}},
		{"fp32_matmul", 600, gemm(8, "ampere_sgemm_128x64_nn"), gemm(8, "cutlass_80_tensorop_s1688gemm_128x64_nn")},
		{"fp32_matmul", 600, gemm(7, "volta_sgemm_128x64_nn"), gemm(6, "maxwell_sgemm_128x64_nn")},
		// One of the ten would remain.
		{"small_collectives", 900, reductions(10, 1024), reductions(10, mib)},
		{"small_collectives", 900, reductions(10, 1024), reductions(4, 1024)},
		// The largest part is twice the mean.
		{"uneven_all_to_all", 500, exchange("all_to_allv", 1000, 4*mib, mib, mib), exchange("all_to_allv", 1000, 5*mib, 4*mib, 4*mib)},
		// 100 MB in 100 ms would take 10 ms at 10 GB/s.
		{"slow_collectives", 90_000, exchange("allreduce", 100_000, 1e8, 1e8), exchange("allreduce", 5000, 1e8, 1e8)},
		// 600 µs are outside ops, and one graph would keep half.
		{"graph_breaks", 300, regions(500, 1000), regions(500, 500)},
		// The allocation takes 600 µs, and the GPU is busy for none or all of them.
		{"allocator_churn", 600, allocating(10), allocating(700)},
		{"dataloader", 600, fetching("[pl][profile][_TrainingEpochLoop].train_dataloader_next"), fetching("training_step")},
		{"unfused_optimizer", 825, optimizer("aten::add_"), optimizer("aten::_foreach_add_")},
		// The second product is the first one again, or else a gradient.
		{"recompute", 400, backward("CheckpointFunctionBackward"), backward("MmBackward0")},
		{"startup", 9005, stalled(0), stalled(0, 1, 2)},
		{"startup", 9005, stalled(0), stalled(7)},
		// The pause runs from the end of one op to the start of the next.
		{"host_code", 60_000, pausing(60_000), pausing(3000)},
		// 4,000 µs too many, over five steps.
		{"outlier_step", 800, stepsOf(numbered, 1000, 1000, 5000, 1000, 1000), stepsOf(numbered, 1000, 5000, 1000, 5000, 1000)},
		{"outlier_step", 800, stepsOf(numbered, 5000, 1000, 1000, 1000, 1000), stepsOf(prefillFirst, 5000, 1000, 1000, 1000, 1000)},
		{"memory_growth", 0, memoryLevels(10, 20, 30, 40), memoryLevels(10, 20, 30, 20)},
	} {
		t.Run(test.code, func(t *testing.T) {
			r := diagnoseScripts(t, test.fault...)
			if f := find(r, test.code); f.Code == "" || !isNear(f.Cost, test.cost) {
				t.Errorf("want %d µs, got %+v", test.cost, r.Findings)
			}
			if f := find(diagnoseScripts(t, test.not...), test.code); f.Code != "" {
				t.Errorf("near miss: %+v", f)
			}
		})
	}
}

func TestSmallCollectivesCostTheirHostTime(t *testing.T) {
	// Each of 100 calls takes the host 40 µs in its op and 10 before it, and the GPU 5.
	s := oneStep(6000).add(it.Op("aten::mm", 0, 1000))
	for at := 1000; at < 6000; at += 50 {
		s.add(it.Op("c10d::allreduce_", at+10, at+50)).collective("allreduce", 2, 1024, at+20, at+25, at+30)
	}
	r := diagnoseScripts(t, s)
	if f := r.Findings[0]; f.Code != "small_collectives" || f.Cost < 4_700_000 || f.Cost > 5_000_000 || !strings.Contains(f.Evidence, "on the host") {
		t.Errorf("got %+v", r.Findings)
	}
}

func TestQuickCallsAreSmallWithoutSizes(t *testing.T) {
	for length, want := range map[int]bool{300: true, 3000: false} {
		s := oneStep(1000 + 20*length).add(it.Op("aten::mm", 0, 1000))
		for at := 1000; at < 1000+20*length; at += length {
			s.add(it.Op("c10d::allreduce_", at, at+20), it.Host("user_annotation", "gloo:all_reduce", 2, at+25, at+length-5))
		}
		if f := find(diagnoseScripts(t, s), "small_collectives"); (f.Code != "") != want {
			t.Errorf("calls of %d µs give %+v", length, f)
		}
	}
	for length, want := range map[int]bool{10: true, 40: false} {
		s := oneStep(6000).add(it.Op("aten::mm", 0, 1000))
		for at := 1000; at < 6000; at += 100 {
			s.add(it.Op("c10d::allreduce_", at+10, at+90)).collective("allreduce", 2, 0, at+20, at+25, at+25+length)
		}
		if f := find(diagnoseScripts(t, s), "small_collectives"); (f.Code != "") != want {
			t.Errorf("kernels of %d µs give %+v", length, f)
		}
	}
}

func TestOneRankShowsASlowLinkOnlyIfEveryCallIsSlow(t *testing.T) {
	// 100 MB take 10 ms on the slowest healthy link, and 1 ms within a machine.
	const machine = `"distributedInfo":{"rank":0,"world_size":2},"deviceProperties":[{"id":0,"name":"NVIDIA H100 80GB HBM3"},{"id":1}],`
	for _, test := range []struct {
		header        string
		first, second int
		want          int64
	}{{"", 100_000, 50_000, 129_900}, {"", 100_000, 11_000, 0}, {"", 11_000, 11_000, 0}, {machine, 11_000, 11_000, 19_900}} {
		s := oneStep(20).collective("allreduce", 2, 1e8, 0, 5, 5+test.first).collective("allreduce", 2, 1e8, 10, 5+test.first, 5+test.first+test.second)
		s.header = test.header
		if f := find(diagnoseScripts(t, s), "slow_collectives"); !isNear(f.Cost, test.want) {
			t.Errorf("%+v: got %+v", test, f)
		}
	}
}

func TestARankThatLostItsCallsShowsNoSlowLink(t *testing.T) {
	ranks := exchange("allreduce", 100_000, 1e8, 1e8, 1e8)
	ranks[2] = oneStep(20).kernel("aten::mm", "k", 0, 5, 100_005)
	if f := find(diagnoseScripts(t, ranks...), "slow_collectives"); f.Code != "" {
		t.Errorf("got %+v", f)
	}
}

func TestFillingTheQueueOnceIsNoFault(t *testing.T) {
	// The GPU needs 5,000 µs a step, and hides the loader's 3,000 in all steps but the first.
	s := new(script)
	for i := range 6 {
		at := 3100 * i
		s.step(i, at, at+3100).add(it.Annotation(simulate.DataLoaderAnnotation, at, at+3000)).kernel("aten::mm", "k", at+3000, 3005+5000*i, 8005+5000*i)
	}
	if r := diagnoseScripts(t, s); len(r.Findings) > 0 {
		t.Errorf("got %+v", r.Findings)
	}
}

func TestDifferentCausesAreListedThoughTheirGainsOverlap(t *testing.T) {
	// The host needs 400 µs for the loader and 600 for the rest, and the GPU 600.
	s := new(script)
	for i := range 4 {
		s.step(i, 1000*i, 1000*i+1000).add(it.Annotation(simulate.DataLoaderAnnotation, 1000*i, 1000*i+400)).kernel("aten::mm", "k", 1000*i+400, 1000*i+405, 1000*i+1000)
	}
	if r := diagnoseScripts(t, s); find(r, "dataloader").Cost < 390_000 || find(r, "host_bound").Cost < 390_000 || r.Together() > 410_000 {
		t.Errorf("got %+v, and %d together", r.Findings, r.Together())
	}
}

func TestAKernelSavesNoMoreThanTheHostAllows(t *testing.T) {
	// Tensor cores would save 600 µs of 2,000, but the host needs 1,700 for each step.
	s := gemm(8, "ampere_sgemm_128x64_nn")[0]
	s.events[0] = it.Annotation("ProfilerStep#1", 0, 1700)
	if got := find(diagnoseScripts(t, s.kernel("aten::sort", "k", 804, 1005, 2000)), "fp32_matmul").Cost; got < 290_000 || got > 300_000 {
		t.Errorf("got %d ns", got)
	}
}

func TestWorkThatStartsLongAfterItsLaunchIsNotTheHostsFault(t *testing.T) {
	// The second launch returns at 103 µs.
	r := diagnoseScripts(t, oneStep(120).kernel("aten::mm", "k", 0, 5, 100).kernel("aten::mm", "k", 100, 8103, 18_000))
	if len(r.Findings) > 0 || len(r.Notes) != 1 || !strings.Contains(r.Notes[0], "8.00 ms") {
		t.Errorf("got %+v and %q", r.Findings, r.Notes)
	}
}

func TestHostTimeIsNotJudgedWithoutEvidence(t *testing.T) {
	filtered := oneStep(1000)
	for at := 0; at < 1000; at += 20 {
		filtered.kernel("aten::linear", "k", at, at+5, at+7)
	}
	if r := diagnoseScripts(t, filtered); len(r.Findings) > 0 || !strings.Contains(r.Trust.HostNotJudged, "filtered") {
		t.Errorf("got %q and %+v", r.Trust.HostNotJudged, r.Findings)
	}
}

func TestHostTimeIsJudgedWhenSeveralThreadsLaunch(t *testing.T) {
	s := oneStep(1000).tiny("k", 0, 1000)
	for thread := 2; thread < 4; thread++ {
		s.add(it.Host("cuda_runtime", "cudaLaunchKernel", thread, 10, 12, fmt.Sprint(`"correlation":`, 900+thread)), it.Kernel("k", thread, 900+thread, 14, 15))
	}
	if r := diagnoseScripts(t, s); r.Trust.HostNotJudged != "" || !isNear(find(r, "host_bound").Cost, 825) {
		t.Errorf("got %q and %+v", r.Trust.HostNotJudged, r.Findings)
	}
}

func TestStacksQualifyHostFindings(t *testing.T) {
	s := oneStep(1000).tiny("k", 0, 1000)
	plain := find(diagnoseScripts(t, s), "host_bound")
	stacked := find(diagnoseScripts(t, s.add(it.Host("python_function", "train.py(3): step", 1, 0, 1000))), "host_bound")
	if strings.Contains(plain.Evidence, "with_stack") || !strings.Contains(stacked.Evidence, "with_stack") || !strings.Contains(stacked.Evidence, "train.py(3)") {
		t.Errorf("got %q and %q", plain.Evidence, stacked.Evidence)
	}
}

func TestRealTraces(t *testing.T) {
	for name, want := range map[string]string{
		"a100-alexnet-syncs": "startup", "triton": "startup", "mi250-toy": "host_bound", "event-sync": "host_bound",
		"h100-bert": "host_bound", "h100-owlv2": "dataloader", "mi210-gpu-only": "host_bound",
		"epoch-nanoseconds": "fp32_matmul", "h100-qwen": "fusible_kernels",
		"cpu-only": "", "torch-compile": "", "mtia-inference": "", // whose device idles for under 5%
		"sglang-prefill": "far_from_roof", "vllm-cuda-graphs": "unquantised_matmul", "b200-eager": "host_bound", "mi300-resnet-checkpointing": "slow_collectives",
	} {
		r := diagnose(t, summarise(it.File(t, source.Local(testenv.Shared(t, "traces", name+".json.gz")))))
		if top := append(r.Findings, diagnosis.Finding{})[0]; top.Code != want {
			t.Errorf("%s: want %q, got %+v", name, want, top)
		}
	}
}

func BenchmarkSummarise(b *testing.B) {
	x := it.File(b, source.Local(testenv.Shared(b, "traces", "h100-owlv2.json.gz")))
	for b.Loop() {
		diagnosis.Summarise(x, diagnosis.Options{})
	}
}

func TestStartupSilencesOtherHostFindings(t *testing.T) {
	if r := diagnoseScripts(t, new(script).step(0, 0, 10_000).add(it.Op("aten::to", 0, 7000)).tiny("k", 7000, 10_000)); len(r.Findings) != 1 || r.Findings[0].Code != "startup" {
		t.Errorf("got %+v", r.Findings)
	}
}

func TestALeakNamesItsOwner(t *testing.T) {
	s := memoryLevels(10, 20, 30, 40)[0]
	for step := range 4 {
		s.add(it.Op("aten::clone", 100*step+40, 100*step+60))
	}
	if got := find(diagnoseScripts(t, s), "memory_growth").Evidence; !strings.Contains(got, "comes from aten::clone") {
		t.Errorf("got %q", got)
	}
}
