package stragglers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

const ms = 1_000_000

// A sketch is a trace that is spelled out event by event, in milliseconds.
type sketch struct {
	events []string
	marked bool
}

func (s *sketch) add(category, name string, tid, start, length int, args string) {
	pid := 1
	if category == "kernel" {
		pid = 0
	}
	s.events = append(s.events, fmt.Sprintf(`{"ph":"X","cat":%q,"name":%q,"pid":%d,"tid":%d,"ts":%d,"dur":%d,"args":{%s}}`,
		category, name, pid, tid, 1000*start, 1000*length, args))
}

func (s *sketch) step(number, start, length int) {
	if s.marked {
		s.add("user_annotation", fmt.Sprint("ProfilerStep#", number), 1, start, length, "")
	}
}

func (s *sketch) launch(kernel string, at, start, length int) {
	args := fmt.Sprintf(`"correlation":%d`, len(s.events)+1)
	s.add("cuda_runtime", "cudaLaunchKernel", 1, at, 0, args)
	s.add("kernel", kernel, 7, start, length, args)
}

func sketched(t *testing.T, ranks int, marked bool, draw func(s *sketch, rank int)) (traces []pertrace.Result[summaries]) {
	t.Helper()
	for rank := range ranks {
		s := &sketch{marked: marked}
		draw(s, rank)
		text := fmt.Sprintf(`{"distributedInfo":{"rank":%d,"world_size":%d},"traceEvents":[%s]}`, rank, ranks, strings.Join(s.events, ",\n"))
		traces = append(traces, traceOf(t, rank, []byte(text)))
	}
	return traces
}

func wantOnly(t *testing.T, list []Straggler, rank int, cause Cause, cost, tolerance int64) {
	t.Helper()
	if len(list) != 1 || list[0].Rank != rank || list[0].Cause != cause || max(list[0].Cost-cost, cost-list[0].Cost) > tolerance {
		t.Errorf("got %+v, want rank %d, %s, %d ms", list, rank, cause, cost/ms)
	}
}

// gpuJob has steps of 100 ms, in which rank 1 is 40 ms late: by its host or its
// kernel. No call shows the hosts' waits, which they may fill with short ops.
func gpuJob(steps int, slow Cause, hostsBusy bool) func(*sketch, int) {
	return func(s *sketch, rank int) {
		for n := range steps {
			start, pause, compute := 100*(n+1), 0, 10
			if rank == 1 && slow == Host {
				pause = 40
			} else if rank == 1 {
				compute += 40
			}
			s.step(n, start, 100)
			s.add("cpu_op", "aten::linear", 1, start, 40+pause, "")
			at := start + 40 + pause
			s.launch("gemm", at, at, compute)
			s.launch("ncclKernel_AllReduce", at, at+compute, start+100-at-compute)
			for ; hostsBusy && at < start+100; at++ {
				s.add("cpu_op", "aten::empty", 1, at, 1, "")
			}
			if !hostsBusy {
				s.add("cpu_op", "aten::empty", 1, at+compute, 0, "")
			}
		}
	}
}

func TestWaitThatLeavesNoCallIsNotHostWork(t *testing.T) {
	wantOnly(t, analyse(t, sketched(t, 3, true, gpuJob(4, Host, false))).Verdict, 1, Host, 40*ms, 0)
}

func TestWaitingBehindBusyHostsMakesASuspect(t *testing.T) {
	r := analyse(t, sketched(t, 3, true, func(s *sketch, rank int) {
		gpuJob(4, GPUCompute, true)(s, rank)
		for n := range 4 { // a last launch, which the device must wait for
			s.launch("fill", 100*(n+2), 100*(n+2), 0)
		}
	}))
	wantOnly(t, r.Suspects, 1, GPUCompute, 0, 0) // its peers' hosts need the whole step
	if len(r.Verdict) > 0 {
		t.Errorf("got a verdict: %+v", r.Verdict)
	}
}

func TestJobWithoutStepsIsJudgedInParts(t *testing.T) {
	traces := sketched(t, 3, false, gpuJob(20, Host, false))
	r := analyse(t, traces)
	if wantOnly(t, r.Verdict, 1, Host, 20*40*ms, 0); r.Parts != maxParts || len(r.Steps) != 1 {
		t.Errorf("got %d parts and steps %v", r.Parts, r.Steps)
	}
	if got := r.WhenLate(r.Verdict[0]); got != "10 of 10 time windows (there are no step markers)" {
		t.Errorf("late in %s", got)
	}
	traces[2] = sketched(t, 3, false, gpuJob(19, Host, false))[2]
	if r := analyse(t, traces); len(r.Verdict) > 0 || r.Doubt == "" {
		t.Errorf("ranks that cut differently: got %+v", r.Verdict)
	}
	if r := analyse(t, sketched(t, 3, false, func(s *sketch, _ int) { gpuJob(20, Host, false)(s, 0) })); len(r.Verdict)+len(r.Suspects) > 0 || r.Doubt != "" {
		t.Errorf("equal ranks: got %+v, %+v, %q", r.Verdict, r.Suspects, r.Doubt)
	}
}

var jitter = []int{5, 65, 20, 50, 35}

// cpuJob has ranks without a GPU, on a machine so busy that the same op takes
// from 5 to 65 ms. The last rank also pauses in each step.
func cpuJob(ranks, pause int) func(*sketch, int) {
	return func(s *sketch, rank int) {
		for n := range jitter {
			start := 200 * (n + 1)
			s.step(n, start, 200)
			at := start + jitter[(n+2*rank)%len(jitter)]
			s.add("cpu_op", "aten::mm", 1, start, at-start, "")
			if rank == ranks-1 {
				s.add("user_annotation", "block", 1, at, pause, "")
				at += pause
			}
			s.add("user_annotation", "gloo:all_reduce", 2, at, start+200-at, "")
		}
	}
}

func TestPauseShowsThroughNoise(t *testing.T) {
	for ranks := 2; ranks <= 5; ranks++ {
		// Without the pause, the job would still wait for the slowest in each step.
		var cost int64
		for n := range jitter {
			slowest := 0
			for rank := range ranks {
				slowest = max(slowest, jitter[(n+2*rank)%len(jitter)])
			}
			cost += int64(max(0, jitter[(n+2*(ranks-1))%len(jitter)]+60-slowest)) * ms / int64(len(jitter))
		}
		wantOnly(t, analyse(t, sketched(t, ranks, true, cpuJob(ranks, 60))).Verdict, ranks-1, Host, cost, cost/6)
		if v := analyse(t, sketched(t, ranks, true, cpuJob(ranks, 0))).Verdict; len(v) > 0 {
			t.Errorf("%d healthy ranks: got %+v", ranks, v)
		}
	}
}

// In each step all ranks work for 50 ms, one of them in turn pauses for 100 ms, and rank 1
// needs 40 ms more. That delays the job only in rank 1's own turn: 10 ms a step.
func TestAStragglerKeepsItsTurnOfAPause(t *testing.T) {
	r := analyse(t, sketched(t, 4, true, func(s *sketch, rank int) {
		start := 100
		for n := range 8 {
			length, at := 151, start
			if n%4 == 1 {
				length += 40
			}
			s.step(n, start, length)
			if n%4 == rank {
				s.add("user_annotation", "logging", 1, at, 100, "")
				at += 100
			}
			work := 50
			if rank == 1 {
				work += 40
			}
			s.add("cpu_op", "aten::mm", 1, at, work, "")
			s.add("user_annotation", "gloo:all_reduce", 2, at+work, start+length-at-work, "")
			start += length
		}
	}))
	wantOnly(t, r.Verdict, 1, Host, 10*ms, ms)
	// With the pause shared out, rank 1 needs 90 + 25 ms, against 160 as recorded.
	if u := r.Uneven; u == nil || u.Detail != "logging" || u.Cost < 44*ms || u.Cost > 46*ms {
		t.Errorf("got %+v, want logging at 45 ms", u)
	}
}

// Each stage has one rank, so there are no peers to compare it with.
func TestStagesThatPauseInTurnAreUneven(t *testing.T) {
	c := simulate.Config{PP: 3, Microbatches: 4, Steps: 6, SyncEachStep: true}
	if r := analyse(t, tracesOf(t, run(t, c))); r.Uneven != nil {
		t.Errorf("a healthy pipeline: got %+v", r.Uneven)
	}
	c.Faults = []simulate.Fault{{Kind: simulate.RotatingPause, Ranks: []int{0, 1, 2}, Where: simulate.DataLoaderAnnotation, Delay: 20 * delay}}
	r := analyse(t, tracesOf(t, run(t, c)))
	if u := r.Uneven; u == nil || u.Cause != DataLoader || !slices.Equal(u.Ranks, []int{0, 1, 2}) {
		t.Errorf("got %+v", u)
	}
}

// Rank 1's trace ends early, so its peers' later collectives hold a wait that cannot be matched.
func TestAStragglerWhoseTraceIsCutCostsAsMuch(t *testing.T) {
	r := analyse(t, sketched(t, 3, true, func(s *sketch, rank int) { gpuJob(8-4*(rank%2), Host, false)(s, rank) }))
	wantOnly(t, r.Verdict, 1, Host, 40*ms, ms)
}

func TestRankWithTooFewStepsCostsOnlyItself(t *testing.T) {
	traces := tracesOf(t, run(t, withFaults(simulate.Fault{Kind: simulate.SlowDataLoader, Ranks: []int{1}, Delay: delay})))
	for _, short := range []int{6, 1} {
		cut := slices.Clone(traces)
		cut[short].Value.Steps = cut[short].Value.Steps[:1]
		r := analyse(t, cut)
		if !slices.Equal(r.Short, []int{short}) || len(r.Steps) != 6 || len(r.Totals) != 8 {
			t.Errorf("short %v, steps %v, %d totals", r.Short, r.Steps, len(r.Totals))
		}
		if short != 1 {
			wantOnly(t, r.Verdict, 1, DataLoader, int64(delay), int64(delay/10))
		} else if text := fmt.Sprint(r.Report().Headlines); len(r.Verdict) > 0 || !strings.Contains(text, "the straggler may be among them") {
			t.Errorf("without the straggler: %s", text)
		}
	}
}

func TestALoadersPlaceHasNoWordTooLongToWrap(t *testing.T) {
	p := Place{Line: "train.py(58): step", Annotation: "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"}
	if got, want := p.String(), "train.py(58): step in _MultiProcessingDataLoaderIter.__next__"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
