package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kinetrace/kinetrace/internal/diagnosis"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/simulate"
	"github.com/kinetrace/kinetrace/internal/testenv"
)

// In a table, a measure keeps its unit, and a count or a rate is a bare number.
var (
	measureInText = regexp.MustCompile(`\b\d[\d,.]*(?: (?:ns|µs|ms|s|B|KiB|MiB|GiB)\b|%)`)
	numberInText  = regexp.MustCompile(`\b(\d[\d,.]*) (?:of \d+ )?(?:calls?|steps?|times|kernels|parts|GB/s)\b`)
)

func outputOf(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if status := Run(t.Context(), args, strings.NewReader(""), &stdout, &stderr); status != exitDone {
		t.Fatalf("kinetrace %s: exit status %d\n%s", strings.Join(args, " "), status, &stderr)
	}
	return stdout.String()
}

func figuresIn(text string) []string {
	figures := measureInText.FindAllString(text, -1)
	for _, match := range numberInText.FindAllStringSubmatch(text, -1) {
		figures = append(figures, match[1])
	}
	return figures
}

func missingFigures(figures []string, shown string) []string {
	return slices.DeleteFunc(slices.Clone(figures), func(figure string) bool {
		return regexp.MustCompile(`(^|[ (])` + regexp.QuoteMeta(figure) + `($|[ ),;]|\.( |$))`).MatchString(shown)
	})
}

// checkFindings runs the command of each finding of the input named "input", and
// looks for the finding's figures in what it prints. It returns the findings' codes.
func checkFindings(t *testing.T, flags ...string) (codes []string) {
	t.Helper()
	var summary struct {
		Tables struct {
			Findings []struct{ Code, Title, Evidence, Command string }
		}
	}
	must(0, json.Unmarshal([]byte(outputOf(t, append([]string{"summary", "input", "--format", "json"}, flags...)...)), &summary))
	for _, f := range summary.Tables.Findings {
		shown := strings.Join(strings.Fields(outputOf(t, strings.Fields(f.Command)[1:]...)), " ")
		figures := figuresIn(f.Title + " " + f.Evidence)
		if len(figures) == 0 {
			t.Errorf("%s has no figure: %s", f.Code, f.Evidence)
		}
		for _, figure := range missingFigures(figures, shown) {
			t.Errorf("%s says %q,\nbut %s does not show %s:\n%s", f.Code, f.Evidence, f.Command, figure, shown)
		}
		codes = append(codes, f.Code)
	}
	return codes
}

func TestCommandsShowTheFiguresOfRealFindings(t *testing.T) {
	for _, folder := range []string{"traces", "jobs", "faults"} {
		for _, path := range must(filepath.Glob(filepath.Join(must(filepath.Abs(testenv.Shared(t, folder))), "*"))) {
			t.Run(filepath.Base(path), func(t *testing.T) {
				t.Chdir(t.TempDir())
				must(0, os.Symlink(path, "input")) // a name that needs no quoting
				checkFindings(t)
				checkLinks(t)
			})
		}
	}
}

// faultyJobs has a job for each finding that the simulator can cause.
func faultyJobs() map[string]simulate.Config {
	const ms = time.Millisecond
	type config = simulate.Config
	delay := func(where string, d time.Duration, steps []int, ranks ...int) []simulate.Fault {
		return []simulate.Fault{{Kind: simulate.HostDelay, Where: where, Delay: d, Ranks: ranks, Steps: steps}}
	}
	pause := func(name string) config { return config{Pauses: []string{name}, Faults: delay(name, 4*ms, nil, 0)} }
	slowNetwork := func(factor float64, axis simulate.Axis) []simulate.Fault {
		return []simulate.Fault{{Kind: simulate.SlowNetwork, Factor: factor, Axis: axis, Ranks: []int{1}}}
	}
	return map[string]config{
		"straggler":             {DP: 4, Faults: slices.Concat(delay(simulate.DataLoaderAnnotation, 2*ms, nil, 0, 1, 2, 3), delay(simulate.ForwardAnnotation, 9*ms, nil, 2))},
		"slow_collectives":      {DP: 4, TP: 2, Faults: slowNetwork(6, simulate.TensorParallel)},
		"exposed_communication": {DP: 2, RanksPerHost: 1, Faults: slowNetwork(3, simulate.DataParallel)},
		"stage_imbalance":       {PP: 2, Microbatches: 4, Faults: []simulate.Fault{{Kind: simulate.MoreWork, Factor: 2, Ranks: []int{0}}}},
		"uneven_ranks": {DP: 3, Faults: slices.Concat(delay(simulate.ForwardAnnotation, 9*ms, []int{0, 3}, 0),
			delay(simulate.ForwardAnnotation, 9*ms, []int{1, 4}, 1), delay(simulate.ForwardAnnotation, 9*ms, []int{2, 5}, 2))},
		"pipeline_bubble":    {PP: 2, Microbatches: 2},
		"compilation":        pause("build_guards (dynamo_timed)"),
		"garbage_collection": pause("Python GC"),
		"dataloader":         {DP: 2, Faults: delay(simulate.DataLoaderAnnotation, 8*ms, nil, 0, 1)},
		"pageable_copy":      {DP: 2, PageableInput: true},
		"unfused_optimizer":  {UnfusedOptimizer: true},
		"blocking_sync":      pause("prepare"),
		"host_bound":         {Faults: delay(simulate.ForwardAnnotation, 30*ms, nil, 0)},
		"gemm_shape":         {DP: 2, Model: simulate.Model{Vocabulary: 8191}},
		"fusible_kernels":    {UnfusedNorm: true},
		"outlier_step":       {DP: 2, Faults: delay(simulate.ForwardAnnotation, 30*ms, []int{3}, 0, 1)},
	}
}

// faultyTraces has the steps, each 10,000 µs long, of a rank with each of the other findings.
func faultyTraces() map[string]func(rank, step, at int) []string {
	kernel := func(name string, id, at, end int, args ...string) []string {
		return []string{it.Op("aten::mm", at, at+4), it.Launch(id, at+1, at+3), it.Device("kernel", name, 7, id, at+5, end, args...)}
	}
	collective := func(kind string, bytes, id, at, end int) []string {
		return kernel("ncclDevKernel_Generic", id, at, end, fmt.Sprintf(
			`"Collective name":%q,"In msg nelems":%d,"Out msg nelems":%[2]d,"dtype":"Byte","Group size":2,"Process Group Name":"0"`, kind, bytes))
	}
	wait := func(from, to int) string { return it.Host("cuda_runtime", "cudaDeviceSynchronize", 1, from, to) }
	const decoding = "execute_context_0(0)_generation_8(8)"
	serving := func(part string) func(rank, step, at int) []string {
		return func(_, step, at int) []string {
			return append(kernel("k", step+1, at+3000, at+9990), it.Annotation(decoding, at, at+10_000), it.Annotation(part, at+1, at+3000), wait(at+3006, at+9995))
		}
	}
	return map[string]func(rank, step, at int) []string{
		"uneven_all_to_all": func(rank, step, at int) []string {
			return append(collective("all_to_allv", 1<<20+rank<<24, step+1, at, at+9990), wait(at+6, at+9995))
		},
		"small_collectives": func(_, step, at int) (events []string) {
			for i := range 10 {
				events = append(append(events, collective("allreduce", 1024, 10*step+i+1, at+1000*i, at+1000*i+990)...), wait(at+1000*i+6, at+1000*i+995))
			}
			return events
		},
		"startup": func(_, step, at int) []string {
			return []string{
				it.Op("aten::pow", at, at+7010), it.Launch(step+1, at+2, at+7008), it.Kernel("k", 7, step+1, at+7012, at+9990),
				fmt.Sprintf(`{"ph":"X","cat":"overhead","name":"Runtime Triggered Module Loading","pid":-1,"tid":0,"ts":%d,"dur":7000}`, at+4),
			}
		},
		"allocator_churn": func(rank, step, at int) []string {
			return append(kernel("k", step+1, at+7000, at+9990), it.Host("cuda_runtime", "cudaMalloc", 1, at, at+6000+10*rank))
		},
		"graph_breaks": func(_, _, at int) []string {
			return []string{it.Op("Torch-Compiled Region: 0/0", at, at+10_000), it.Op("Torch-Compiled Region: 1/0", at+5000, at+10_000)}
		},
		"host_code": func(_, _, at int) []string {
			return []string{it.Op("aten::mm", at, at+10), it.Annotation("log", at+10, at+10_000)}
		},
		"fp32_matmul": func(rank, step, at int) []string {
			return append(kernel("ampere_sgemm_128x64_nn", step+1, at, at+9990-40*rank), wait(at+6, at+9995))
		},
		"far_from_roof": func(_, step, at int) []string {
			return []string{
				it.Host("cpu_op", "aten::_softmax", 1, at, at+4, `"Input Dims":[[4096,4096],[],[]],"Input type":["float","Scalar","Scalar"],"Concrete Inputs":["","-1","False"]`),
				it.Launch(step+1, at+1, at+3), it.Kernel("softmax_warp_forward", 7, step+1, at+5, at+9990), wait(at+6, at+9995),
			}
		},
		"unquantised_matmul": func(_, step, at int) []string {
			return slices.Concat(kernel("gemm_e4m3", 2*step+1, at, at+7000), kernel("gemm_bf16", 2*step+2, at+7000, at+9990), []string{wait(at+7010, at+9995)})
		},
		"recompute": func(_, step, at int) []string {
			return slices.Concat(kernel("k", 2*step+1, at, at+4000), kernel("k", 2*step+2, at+4010, at+9990), []string{
				it.Op("autograd::engine::evaluate_function: CheckpointFunctionBackward", at+4000, at+4100), it.Op("CheckpointFunctionBackward", at+4001, at+4099), wait(at+4100, at+9995),
			})
		},
		"slow_scheduler": serving("gpu_model_runner: preprocess"),
		"slow_sampler":   serving("gpu_model_runner: sample"),
		"padded_batch": func(_, step, at int) []string {
			gather := func(at int, dims string) string {
				return it.Host("cpu_op", "aten::index", 1, at, at+1, `"Input Dims":`+dims)
			}
			return []string{
				it.Annotation(decoding, at, at+10_000), it.Call("cudaGraphLaunch", step+1, at+1, at+4), gather(at+5, "[[16,4096],[]]"), gather(at+7, "[[8,32000],[]]"),
				it.Kernel("rms_norm_kernel", 7, step+1, at+5, at+9990), wait(at+10, at+9995),
			}
		},
		"prefill_stall": func(_, step, at int) (events []string) {
			for i, span := range [][2]int{{0, 1000}, {1000, 9000}, {9000, 10_000}} {
				name := []string{decoding, "execute_context_1(4096)_generation_8(8)"}[i%2]
				events = append(append(events, kernel("k", 3*step+i+1, at+span[0], at+span[1]-5)...), it.Annotation(name, at+span[0], at+span[1]), wait(at+span[0]+6, at+span[1]))
			}
			return events
		},
		"memory_growth": func(rank, step, at int) []string {
			return []string{it.Op("aten::clone", at, at+10_000), fmt.Sprintf(`{"ph":"i","cat":"cpu_instant_event","name":"[memory]","pid":100,"tid":1,"ts":%d,`+
				`"args":{"Device Type":1,"Device Id":0,"Addr":%d,"Bytes":%d,"Total Allocated":%d}}`, at+50, step+1, (rank+2)<<20, (step+1)*(rank+2)<<20)}
		},
	}
}

func TestCommandsShowTheFiguresOfEveryFinding(t *testing.T) {
	inputs := map[string]func(){}
	for code, config := range faultyJobs() {
		config.Steps, config.SyncEachStep = 6, true
		config.Noise, config.Detail = simulate.Noise{Jitter: 0.02}, simulate.Detail{Stacks: true, Shapes: true}
		inputs[code] = func() { must(0, must(simulate.Run(config)).WriteFolder("input")) }
	}
	for code, stepEvents := range faultyTraces() {
		inputs[code] = func() { writeTwoRanks(stepEvents) }
	}
	if missing := slices.DeleteFunc(diagnosis.Codes(), func(code string) bool { return inputs[code] != nil }); len(missing) > 0 {
		t.Errorf("no input has the findings %v", missing)
	}
	for _, code := range slices.Sorted(maps.Keys(inputs)) {
		t.Run(code, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(0, os.Mkdir("input", 0o755))
			inputs[code]()
			if codes := checkFindings(t); !slices.Contains(codes, code) {
				t.Errorf("the findings are only %v", codes)
			}
			checkFindings(t, "--step", "3-6")
			checkLinks(t)
		})
	}
}

func writeTwoRanks(stepEvents func(rank, step, at int) []string) {
	const length = 10_000
	for rank := range 2 {
		var events []string
		for step := range 6 {
			at := 1000 + length*step
			own := stepEvents(rank, step, at)
			if isServer := strings.Contains(strings.Join(own, ""), "execute_context"); !isServer {
				events = append(events, it.Annotation(fmt.Sprint("ProfilerStep#", step+1), at, at+length))
			}
			events = append(events, own...)
		}
		text := fmt.Sprintf(`{"distributedInfo":{"rank":%d,"world_size":2},%s"traceEvents":[%s]}`, rank, gpuHeader(events), strings.Join(events, ",\n"))
		must(0, os.WriteFile(fmt.Sprintf("input/rank%d.json", rank), []byte(text), 0o644))
	}
}

// gpuHeader describes a GPU if the events have kernels.
func gpuHeader(events []string) string {
	if !strings.Contains(strings.Join(events, ""), `"kernel"`) {
		return ""
	}
	return `"deviceProperties":[{"id":0,"name":"NVIDIA A100-SXM4-80GB","computeMajor":8,"totalGlobalMem":85899345920}],`
}
