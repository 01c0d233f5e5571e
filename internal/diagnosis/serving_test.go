package diagnosis_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/event"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
)

const (
	decoding   = "execute_context_0(0)_generation_8(8)"
	prefilling = "execute_context_1(4096)_generation_0(0)"
	mixing     = "execute_context_1(4096)_generation_8(8)"
)

// A server is a made-up trace that grows by a step at a time.
type server struct {
	script
	now int
}

// pass adds a step that ends with a sync. Its body runs from the start that it is given.
func (s *server) pass(name string, length int, body func(at int)) *server {
	s.add(it.Annotation(name, s.now, s.now+length), it.Host("cuda_runtime", "cudaDeviceSynchronize", 1, s.now+length-8, s.now+length))
	body(s.now)
	s.now += length
	return s
}

// busy adds a step that one kernel fills.
func (s *server) busy(name string, length int) *server {
	s.add(it.Annotation(name, s.now, s.now+length), it.Host("cuda_runtime", "cudaDeviceSynchronize", 1, s.now+5, s.now+length))
	s.kernel("aten::mm", "k", s.now, s.now+5, s.now+length-1)
	s.now += length
	return s
}

// eager adds a step of 1,000 µs in which the GPU needs 49 x 3.5.
func (s *server) eager() *server {
	return s.pass(decoding, 1000, func(at int) { s.tiny("k", at, at+980) })
}

func inPhase(r *diagnosis.Result, phase event.BatchPhase, code string) diagnosis.Finding {
	for _, f := range r.Findings {
		if f.Phase == phase && f.Code == code {
			return f
		}
	}
	return diagnosis.Finding{}
}

func TestPhasesAreJudgedApart(t *testing.T) {
	s := new(server).busy("execute_context_8(4096)_generation_0(0)", 90_000).eager().eager().eager()
	r := diagnoseScripts(t, &s.script)
	f := inPhase(r, event.Decode, "host_bound")
	if f.Cost < 800_000 || f.Cost > 830_000 || f.Step != 1_000_000 || !strings.Contains(f.Advice, "--enforce-eager") || len(r.Findings) != 1 {
		t.Errorf("got %+v", r.Findings)
	}
	options, x := diagnosis.Options{Steps: []int{1, 2, 3}}, s.index(t)
	alone, err := diagnosis.Diagnose(traces{{Meta: x.Trace.Meta(), Value: diagnosis.Summarise(x, options)}}, options)
	r.Findings[0].Source.Phase = "" // the chosen steps need none
	if err != nil || !reflect.DeepEqual(alone.Findings, r.Findings) {
		t.Errorf("its decode steps alone give %+v, %v", alone.Findings, err)
	}
	if notes := strings.Join(r.Report().Table("findings").Notes, " "); !strings.Contains(notes, "In prefill steps, the GPU time is 100.0% gemm") {
		t.Errorf("got %q", notes)
	}
}

func TestRanksOfDifferentPhasesAreJudgedApart(t *testing.T) {
	prefill, decode := new(server).busy(prefilling, 90_000).busy(prefilling, 90_000), new(server).eager().eager()
	if r := diagnoseScripts(t, &prefill.script, &decode.script); len(r.Findings) != 1 || inPhase(r, event.Decode, "host_bound").Cost < 800_000 {
		t.Errorf("got %+v", r.Findings)
	}
}

func TestDecodeInGraphPieces(t *testing.T) {
	for pieces, want := range map[int]string{20: "FULL_AND_PIECEWISE", 1: "--async-scheduling"} {
		s := new(server)
		for range 3 {
			s.pass(decoding, 1000, func(at int) {
				for i := range pieces {
					s.calls++
					start := at + 900 - 40*i
					s.add(it.Host("cuda_runtime", "cudaGraphLaunch", 1, start, start+5, fmt.Sprint(`"correlation":`, s.calls)),
						it.Kernel("a", 7, s.calls, start+6, start+8), it.Kernel("b", 7, s.calls, start+8, start+10))
				}
			})
		}
		if f := find(diagnoseScripts(t, &s.script), "host_bound"); !strings.Contains(f.Advice, want) {
			t.Errorf("%d pieces: got %+v", pieces, f)
		}
	}
}

func TestTheGPUWaitsForTheSchedulerOrSampler(t *testing.T) {
	for code, part := range map[string]string{"slow_scheduler": "gpu_model_runner: preprocess", "slow_sampler": "gpu_model_runner: sample"} {
		// The part takes 300 µs, before the step's kernel or while it runs.
		for start, want := range map[int]int64{305: 300, 5: 0} {
			s := new(server)
			for range 3 {
				s.pass(decoding, 1000, func(at int) {
					s.kernel("aten::mm", "k", at+start-5, at+start, at+999).add(it.Host("cuda_runtime", "cudaStreamSynchronize", 1, at+310, at+999))
					begin := at + min(5, 305-start)
					s.add(it.Annotation(part, begin, begin+300))
				})
			}
			if f := find(diagnoseScripts(t, &s.script), code); !isNear(f.Cost, want) {
				t.Errorf("%s: want %d µs, got %+v", code, want, f)
			}
		}
	}
}

func TestPrefillStallsDecoding(t *testing.T) {
	around := func(name string, length int) *script {
		return &new(server).busy(decoding, 1000).busy(decoding, 1000).busy(name, length).busy("execute_context_0(0)_generation_9(9)", 1000).script
	}
	for _, test := range []struct {
		trace *script
		phase event.BatchPhase
		want  int64
	}{
		{around(prefilling, 50_000), event.Prefill, 50_000},
		{around(mixing, 50_000), event.Mixed, 49_000},
		{around(mixing, 2000), event.Mixed, 0},
		// No step only decodes, and one in two takes 49 ms more than the quickest.
		{&new(server).busy("execute_context_1(8)_generation_8(8)", 1000).busy(mixing, 50_000).script, event.Mixed, 24_500},
		// Nobody is decoding yet.
		{&new(server).busy(prefilling, 50_000).busy("execute_context_0(0)_generation_1(1)", 1000).script, event.Prefill, 0},
	} {
		r := diagnoseScripts(t, test.trace)
		if f := inPhase(r, test.phase, "prefill_stall"); !isNear(f.Cost, test.want) || r.Together() != 0 {
			t.Errorf("want %d µs, got %+v", test.want, r.Findings)
		}
	}
}

func TestAQuantisedModelsWideProduct(t *testing.T) {
	const wide = "cutlass_80_wmma_tensorop_bf16_s161616gemm_bf16"
	for first, want := range map[string]int64{"sm120_gemm_e2m1_bf16": 100, "sm90_xmma_gemm_bf16bf16": 0} {
		s := oneStep(20).kernel("aten::mm", first, 0, 5, 805).kernel("aten::mm", wide, 10, 805, 1005)
		if f := find(diagnoseScripts(t, s), "unquantised_matmul"); !isNear(f.Cost, want) {
			t.Errorf("beside %s: want %d µs, got %+v", first, want, f)
		}
	}
}

func TestPaddingCostsOnlyWhatGrowsWithTheBatch(t *testing.T) {
	// A step replays a product of 800 µs, a norm of 102 and attention.
	for _, test := range []struct{ requests, padded, want int }{{4, 8, 50}, {512, 1024, 450}, {7, 8, 0}} {
		gather := func(at, rows, columns int) string {
			return it.Host("cpu_op", "aten::index", 1, at, at+1, fmt.Sprintf(`"Input Dims":[[%d,%d],[]]`, rows, columns))
		}
		s := new(server).pass(fmt.Sprintf("execute_context_0(0)_generation_%d(%[1]d)", test.requests), 1000, func(int) {})
		s.add(it.Call("cudaGraphLaunch", 1, 1, 4), gather(5, test.padded, 4096), gather(7, test.requests, 32000), it.Host("cuda_runtime", "cudaStreamSynchronize", 1, 10, 990),
			it.Kernel("gemm", 7, 1, 5, 805), it.Kernel("rms_norm_kernel", 7, 1, 805, 907), it.Kernel("paged_attention_kernel", 7, 1, 907, 990))
		if f := find(diagnoseScripts(t, &s.script), "padded_batch"); !isNear(f.Cost, int64(test.want)) {
			t.Errorf("%+v: got %+v", test, f)
		}
	}
}

func TestAFaultOfSeveralPhasesIsShownOnce(t *testing.T) {
	s := new(server)
	// The GPU waits 300 µs for the inputs of every step.
	step := func(name string, length int) {
		s.pass(name, length, func(at int) {
			s.add(it.Annotation("gpu_model_runner: preprocess", at, at+300), it.Host("cuda_runtime", "cudaStreamSynchronize", 1, at+310, at+length-1))
			s.kernel("aten::mm", "k", at+300, at+305, at+length-1)
		})
	}
	step(decoding, 1000)
	step(mixing, 10_000)
	step(decoding, 1000)
	step(decoding, 1000)
	r := diagnoseScripts(t, &s.script)
	var got []string
	for _, f := range r.Findings {
		got = append(got, f.Code+" "+string(f.Phase))
	}
	if want := []string{"prefill_stall mixed", "slow_scheduler decode", "slow_scheduler mixed"}; !reflect.DeepEqual(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	if title := r.TitleOf(r.Findings[1]); r.Report().Table("findings").Top != 2 || !strings.HasSuffix(title, "(in decode steps; also 300 µs in mixed steps)") {
		t.Errorf("got %q", title)
	}
	for codes, want := range map[string]string{"slow_scheduler": "[decode mixed]", "slow_scheduler prefill_stall": "[mixed]", "slow_scheduler straggler": "[]"} {
		if got := fmt.Sprint(r.PhasesWith(strings.Fields(codes))); got != want {
			t.Errorf("%s: in phases %s, want %s", codes, got, want)
		}
	}
}

func TestIdleTimeIsReported(t *testing.T) {
	s := new(server).busy(prefilling, 1000).busy(prefilling, 1000)
	s.now += 5000
	if line := diagnoseScripts(t, &s.busy(prefilling, 1000).script).Report().Headlines[2]; !strings.Contains(line, "excludes 5.00 ms") {
		t.Errorf("got %q", line)
	}
}
