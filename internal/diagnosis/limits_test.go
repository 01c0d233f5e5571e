package diagnosis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kinetrace/kinetrace/internal/diagnosis"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

func TestStartupDoesNotHideAHostBoundStep(t *testing.T) {
	manyOps, loop := new(script).step(0, 0, 10_000).tiny("k", 9000, 10_000), new(script)
	for at := 0; at < 9000; at += 100 {
		manyOps.add(it.Op("aten::index", at, at+90))
	}
	for at := 0; at < 40_000; at += 10_000 {
		loop.add(it.Op("aten::sort", at, at+9000)).tiny("k", at+9000, at+10_000)
	}
	for name, s := range map[string]*script{"many ops on the CPU": manyOps, "an unmarked loop": loop, "a warm step": stalled(7)[0]} {
		if r := diagnoseScripts(t, s); len(r.Findings) == 0 || r.Findings[0].Code != "host_bound" {
			t.Errorf("%s: got %+v", name, r.Findings)
		}
	}
}

func TestALongOpOfManyLaunchesIsNoStall(t *testing.T) {
	s := new(script).step(7, 0, 10_000).add(it.Op("aten::lstm", 0, 10_000)).tiny("k", 0, 10_000)
	if f := find(diagnoseScripts(t, s), "host_bound"); !strings.HasPrefix(f.Advice, "Launch fewer kernels") {
		t.Errorf("got %q", f.Advice)
	}
}

func TestALoneStallIsDoubted(t *testing.T) {
	for steps, doubted := range map[*script]bool{stalled(7)[0]: true, stalled(7, 8, 9)[0]: false} {
		if f := find(diagnoseScripts(t, steps), "host_bound"); strings.Contains(f.Advice, "first-call") != doubted {
			t.Errorf("got %q", f.Advice)
		}
	}
}

func TestAPauseIsNamedByItsAnnotation(t *testing.T) {
	plain := pausing(60_000)[0]
	stacked := pausing(60_000)[0].add(it.Host("python_function", "<built-in function sleep>", 1, 1001, 60_999))
	for _, s := range []*script{plain, stacked} {
		if f := find(diagnoseScripts(t, s), "host_code"); !strings.Contains(f.Evidence, "mlp_block") {
			t.Errorf("got %+v", f)
		}
	}
	waiting := pausing(60_000)[0].add(it.Host("cpu_op", "aten::mm", 2, 1000, 61_000))
	if f := find(diagnoseScripts(t, waiting), "host_code"); f.Code != "" {
		t.Errorf("another thread works meanwhile, yet: %+v", f)
	}
}

func TestAShortPauseMustRecur(t *testing.T) {
	for paused, want := range map[int]int64{1: 0, 3: 8_000_000} {
		s := new(script)
		for i := range 3 {
			at, end := 10_000*i, 9000
			if i < paused {
				end = 1000
			}
			s.step(i, at, at+10_000).add(it.Op("aten::mm", at, at+end), it.Op("aten::add", at+9000, at+10_000))
		}
		if got := find(diagnoseScripts(t, s), "host_code").Cost; got != want {
			t.Errorf("a pause in %d of 3 steps costs %d ns, want %d", paused, got, want)
		}
	}
}

func TestAPauseAtTheEdgeOfEveryStepCountsInFull(t *testing.T) {
	// The first pause has no op before it, and the others have different ones.
	s := new(script)
	for i, last := range []string{"aten::add", "aten::mul", "aten::add"} {
		at := 10_000 * i
		s.step(i, at, at+10_000).add(it.Op("aten::mm", at+8000, at+9000), it.Op(last, at+9000, at+10_000))
	}
	if got := find(diagnoseScripts(t, s), "host_code").Cost; got != 8_000_000 {
		t.Errorf("got %d ns", got)
	}
}

func TestPausesBesideDifferentCallsOfAnOpDoNotRecur(t *testing.T) {
	s := new(script)
	for i, after := range []string{"aten::add", "aten::mul", "aten::relu"} {
		at := 20_000 * i
		for n := range i + 1 {
			s.add(it.Op("aten::mm", at+1000*n, at+1000*n+1000))
		}
		s.step(i, at, at+20_000).add(it.Op(after, at+10_000, at+20_000))
	}
	if f := find(diagnoseScripts(t, s), "host_code"); f.Code != "" {
		t.Errorf("got %+v", f)
	}
}

func TestFusingAlsoSavesLaunches(t *testing.T) {
	// The host needs 200 µs a step, as the GPU does. Each of the 9 kernels that go
	// takes with it the 3 µs from its op's start to its launch's end.
	s := oneStep(200)
	for i := range 10 {
		s.kernel("aten::mul", "elementwise_kernel", 4*i, 5+10*i, 15+10*i)
	}
	if got := find(diagnoseScripts(t, s.kernel("aten::sort", "k", 100, 105, 200)), "fusible_kernels").Cost; !isNear(got, 27) {
		t.Errorf("got %d ns", got)
	}
}

func TestHostTimeCostsNoMoreThanTheGPUIdles(t *testing.T) {
	// Of 1,000 µs, a collective takes 300, and the kernels can all run beside it.
	s := oneStep(1000).tiny("k", 0, 1000).add(it.Launch(900, 90, 92), it.Kernel("ncclDevKernel_AllReduce", 9, 900, 100, 400))
	if f := find(diagnoseScripts(t, s), "host_bound"); !isNear(f.Cost, 700) {
		t.Errorf("got %+v", f)
	}
}

func TestMostIsSaidOnlyOfOverHalf(t *testing.T) {
	// The GPU idles for under 4,000 µs of 20,000, and the host's longest op takes 3,000 or 12,000.
	for length, most := range map[int]bool{3000: false, 12_000: true} {
		s := oneStep(20_000).kernel("aten::mm", "k", 0, 5, 16_000).add(it.Op("aten::sort", 10, 10+length))
		for at := 10 + length; at < 19_000; at += 1000 {
			s.add(it.Op(fmt.Sprint("op", at), at, at+980))
		}
		f := find(diagnoseScripts(t, s.tiny("k", 19_990, 20_000)), "host_bound")
		if f.Code == "" || strings.Contains(f.Advice, "Most") != most {
			t.Errorf("an op of %d µs: got %+v", length, f)
		}
	}
}

func TestTheWaitAfterAPageableCopyIsASync(t *testing.T) {
	// A copy of 30 µs waits behind a kernel of 5,000, and the GPU then idles for as long.
	s := oneStep(10_100).kernel("aten::mm", "k", 0, 5, 5005).add(
		it.Op("aten::to", 10, 5040), it.Host("cuda_runtime", "cudaMemcpyAsync", 1, 11, 5038, `"correlation":900`),
		it.Device("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", 7, 900, 5005, 5035, `"bytes":1000`), it.Op("aten::sort", 5040, 10_040),
	).kernel("aten::mm", "k", 10_040, 10_045, 10_100)
	r := diagnoseScripts(t, s)
	if f := find(r, "blocking_sync"); f.Cost < 4_900_000 || !strings.Contains(f.Evidence, "aten::to") || find(r, "pageable_copy").Cost > 30_000 {
		t.Errorf("got %+v", r.Findings)
	}
}

func TestOverheadIsNoReasonForCUDAGraphs(t *testing.T) {
	// A warm step, in which one launch is held for 700 µs of 1,000.
	for overhead, want := range map[string][]string{"Runtime Triggered Module Loading": {"startup"}, "Activity Buffer Request": nil} {
		s := new(script).step(7, 0, 1000).add(it.Op("aten::pow", 0, 710), it.Host("cuda_runtime", "cudaDeviceSynchronize", 1, 711, 1000), it.Launch(1, 2, 708), it.Kernel("k", 7, 1, 712, 1000),
			fmt.Sprintf(`{"ph":"X","cat":"overhead","name":%q,"pid":-1,"tid":0,"ts":4,"dur":700}`, overhead))
		r := diagnoseScripts(t, s)
		var codes []string
		for _, f := range r.Findings {
			codes = append(codes, f.Code)
		}
		if !slices.Equal(codes, want) || r.Parts[0].Time != 700_000 || want != nil && !isNear(r.Findings[0].Cost, 700) {
			t.Errorf("%s: got %+v and %+v", overhead, r.Findings, r.Parts)
		}
	}
}

func TestATraceWithoutTimeSaysSo(t *testing.T) {
	report := diagnoseScripts(t, new(script).add(it.Op("aten::mm", 5, 5))).Report()
	if report.Headlines[2] != "Nothing that takes time was recorded." || strings.Contains(report.Table("findings").Empty, "no known problem") {
		t.Errorf("got %q and %q", report.Headlines, report.Table("findings").Empty)
	}
}

func TestALateLoaderIsNamedWithTheUsersLine(t *testing.T) {
	c := simulate.Demo()
	c.DP, c.Model.Layers, c.Faults[0].Ranks = 2, 2, []int{1}
	r, _ := run(t, c)
	if got := find(r, "straggler").Evidence; !strings.HasSuffix(got, ": _MultiProcessingDataLoaderIter.__next__ at train.py(58): train_step.") {
		t.Errorf("got %q", got)
	}
}

func TestMissingStepsAreReportedOnce(t *testing.T) {
	x := stalled(1, 2)[0].index(t)
	choose := func(steps ...int) (*diagnosis.Result, error) {
		options := diagnosis.Options{Steps: steps}
		return diagnosis.Diagnose(traces{{Meta: x.Trace.Meta(), Value: diagnosis.Summarise(x, options)}}, options)
	}
	if _, err := choose(9); err == nil || !strings.Contains(err.Error(), "no step 9; the steps are 1-2") {
		t.Errorf("got %v", err)
	}
	r, err := choose(2, 9)
	if err != nil {
		t.Fatal(err)
	}
	var codes []string
	for _, w := range r.Warnings {
		codes = append(codes, w.Code)
	}
	if !slices.Equal(codes, []string{"missing_steps"}) {
		t.Errorf("got %v", r.Warnings)
	}
}

func TestASyncOnEarlierWorkCostsTheHostTimeAfterIt(t *testing.T) {
	// The step opens by waiting 500 µs for work from before the trace. That is not
	// the step's time, but the 300 µs for which the GPU then idles are.
	s := oneStep(820).add(it.Kernel("k", 7, 900, 0, 500), it.Host("cuda_runtime", "cudaDeviceSynchronize", 1, 1, 500), it.Op("aten::sort", 500, 799))
	r := diagnoseScripts(t, s.kernel("aten::mm", "k", 799, 800, 1500))
	if r.Step != 1_000_000 || len(r.Findings) != 1 || !isNear(find(r, "blocking_sync").Cost, 300) {
		t.Errorf("a step takes %d ns, with %+v", r.Step, r.Findings)
	}
}

func TestMoreWorkersAreAdvisedOnlyIfTheStepWaitsForThem(t *testing.T) {
	for delay, want := range map[time.Duration]string{
		300 * time.Microsecond: "more workers would not help",
		30 * time.Millisecond:  "Raise num_workers",
	} {
		r, _ := run(t, simulate.Config{Steps: 4, SyncEachStep: true, Faults: []simulate.Fault{{Kind: simulate.SlowDataLoader, Ranks: []int{0}, Delay: delay}}})
		if got := find(r, "dataloader").Advice; !strings.Contains(got, want) {
			t.Errorf("fetches of %v in steps of %d ns: got %q", delay, r.Step, got)
		}
	}
}
