package roofline

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/simulate"
	"github.com/kinetrace/kinetrace/internal/testenv"
)

func load(t *testing.T, file source.File) *index.Index {
	t.Helper()
	loaded, err := importer.Load(t.Context(), file, event.ReadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return index.Build(loaded, index.Options{})
}

func op(name string, ts, dur int, arguments string) string {
	dims, types, strides, values := recordedAs(arguments)
	return fmt.Sprintf(`{"ph":"X","cat":"cpu_op","name":%q,"pid":9,"tid":9,"ts":%d,"dur":%d,"args":`+
		`{"Input Dims":%s,"Input type":%s,"Input Strides":%s,"Concrete Inputs":%s}}`, name, ts, dur, dims, types, strides, values)
}

func launch(ts int) string {
	return fmt.Sprintf(`{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":%d,"dur":1,"args":{"correlation":%[1]d}}`, ts)
}

func kernel(name string, launchedAt, ts, dur int) string {
	return launch(launchedAt) + fmt.Sprintf(`,{"ph":"X","cat":"kernel","name":%q,"pid":0,"tid":%d,"ts":%d,"dur":%d,`+
		`"args":{"correlation":%[2]d,"device":0,"stream":%[2]d}}`, name, launchedAt, ts, dur)
}

func onA100(t *testing.T, events ...string) *Analysis {
	t.Helper()
	text := `{"deviceProperties":[{"id":0,"name":"NVIDIA A100-SXM4-40GB"}],"traceEvents":[` + strings.Join(events, ",") + "]}"
	return Analyse(load(t, source.FromBytes("made-up.json", []byte(text))), Options{})
}

func describe(a *Analysis) string {
	var rows []string
	for _, s := range a.Shapes {
		rows = append(rows, fmt.Sprint(s.Op, " ", s.DType, " ", s.Time/1000))
	}
	for _, u := range a.Unmodelled {
		rows = append(rows, fmt.Sprint(u.Name, " ", u.Gap, " ", u.Time/1000))
	}
	return strings.Join(rows, "; ")
}

func TestNestedOpsCountOnce(t *testing.T) {
	const conv = "fp32[1,4,8,8] fp32[4,4,1,1] fp32[4] "
	inside := kernel("fprop", 20, 100, 30) + "," + op("aten::add_", 30, 10, "fp32[1,4,8,8] fp32[4,1,1] 1") + "," + kernel("add", 32, 120, 20)
	for want, events := range map[string][]string{
		// The two kernels overlap by 10.
		"aten::convolution fp32 40":                                   {op("aten::convolution", 10, 40, conv+"[1] [0] [1] False [0] 1"), inside},
		"aten::add_ fp32 20; aten::convolution no_concrete_inputs 30": {op("aten::convolution", 10, 40, conv+"? ? ? ? ? ?"), inside},
		// Autocast calls the op again with other types.
		"aten::copy_ bf16 5; aten::mm bf16 30": {
			op("aten::mm", 10, 40, "fp32[8,8] bf16[8,8]"), op("aten::copy_", 12, 5, "bf16[8,8] fp32[8,8] False"), kernel("cast", 13, 100, 5),
			op("aten::mm", 20, 10, "bf16[8,8] bf16[8,8]"), kernel("gemm", 22, 110, 30),
		},
		"aten::mm kernels_missing 3": {op("aten::mm", 10, 40, "bf16[8,8] bf16[8,8]"), kernel("gemm", 20, 100, 3), launch(30)},
		// Only the memset that clears the workspace was recorded.
		"aten::mm kernels_missing 1": {
			op("aten::mm", 10, 40, "bf16[8,8] bf16[8,8]"),
			strings.NewReplacer(`"kernel"`, `"gpu_memset"`, "cudaLaunchKernel", "cudaMemsetAsync").Replace(kernel("Memset (Device)", 20, 100, 1)),
		},
		// Without device work, host time is used.
		"aten::addmm fp32 30; aten::linear no_formula 10": {
			op("aten::linear", 10, 40, ""), op("aten::addmm", 15, 30, "fp32[8] fp32[8,8] fp32[8,8] 1 1"), op("aten::copy_", 16, 5, "fp32[8,8] fp32[8] False"),
		},
	} {
		if got := describe(onA100(t, events...)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestKernelNameChoosesTheFP32Peak(t *testing.T) {
	const flops = 2 * 2048 * 2048 * 2048
	for name, c := range map[string]struct {
		tflops      float64
		plain, over bool
	}{
		"ampere_sgemm_128x64_nn":                {19.5, true, true},
		"cutlass_80_tensorop_s1688gemm_128x128": {156, false, false},
		"mystery":                               {19.5, false, true},
	} {
		s := onA100(t, op("aten::mm", 10, 40, "fp32[2048,2048] fp32[2048,2048]"), kernel(name, 20, 100, 500)).Of(0)
		efficiency, _ := s.Efficiency()
		if want := min(1, flops/(c.tflops*1e12)/500e-6); math.Abs(efficiency-want) > 1e-9 || s.PlainFP32 != c.plain || s.OverPeak() != c.over {
			t.Errorf("%s: efficiency %v, want %v, in %+v", name, efficiency, want, s)
		}
	}
}

func TestSimulatedJob(t *testing.T) {
	job, err := simulate.Run(simulate.Config{DP: 2, Detail: simulate.Detail{Shapes: true}})
	if err != nil {
		t.Fatal(err)
	}
	var text bytes.Buffer
	if err := job.WriteRank(&text, 0); err != nil {
		t.Fatal(err)
	}
	s := Summarise(load(t, source.FromBytes("rank0.json", text.Bytes())), Options{Steps: []int{1}})
	m, truth := Merge([]pertrace.Result[Summary]{{Value: s}}), job.Ranks[0].Steps[1]
	if m.Communication != int64(truth.CommTime) || m.Compute != int64(truth.KernelTime-truth.CommTime) {
		t.Errorf("compute %d and communication %d, want those of %+v", m.Compute, m.Communication, truth)
	}
	// The simulated H100 multiplies at 680 TFLOP/s, after a small fixed cost.
	gemm := m.Shapes[slices.IndexFunc(m.Shapes, func(s Shape) bool { return s.Family == GEMM })]
	if efficiency, _ := gemm.Efficiency(); math.Abs(efficiency-680/989.4) > 0.02 {
		t.Errorf("efficiency %v of %+v", efficiency, gemm)
	}
	var stored bytes.Buffer
	var back Summary
	if err := gob.NewEncoder(&stored).Encode(s); err != nil || gob.NewDecoder(&stored).Decode(&back) != nil || !reflect.DeepEqual(s, back) {
		t.Errorf("the summary does not survive gob: %v", err)
	}
}

// The answers are TraceLens's.
func TestRealGEMMs(t *testing.T) {
	text, err := os.ReadFile(testenv.Shared(t, "traces.json"))
	if err != nil {
		t.Fatal(err)
	}
	var all map[string]struct {
		GEMMs []struct {
			Op      string
			M, N, K int64
			FLOPs   float64
		}
	}
	if err := json.Unmarshal(text, &all); err != nil {
		t.Fatal(err)
	}
	for name, answers := range all {
		if len(answers.GEMMs) == 0 {
			continue
		}
		shapes := Summarise(load(t, source.Local(testenv.Shared(t, "traces", name))), Options{}).Shapes
		for _, g := range answers.GEMMs {
			if !slices.ContainsFunc(shapes, func(s Shape) bool {
				return s.Op == g.Op && s.M == g.M && s.N == g.N && s.K == g.K && s.FLOPs == g.FLOPs && !s.OverPeak()
			}) {
				t.Errorf("%s lacks %+v", name, g)
			}
		}
	}
}

func TestRecordingShapesIsAdvisedOnlyIfTheyWereOff(t *testing.T) {
	const bare = `{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":100,"dur":10}`
	const shaped = `{"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":200,"dur":10,"args":{"Input Dims":[[2,3],[3,4]],"Input type":["float","float"]}}`
	for want, events := range map[bool][]string{true: {bare}, false: {bare, shaped}} {
		summary := Analyse(indextest.Events(t, events...), Options{}).Summary
		warnings := Merge([]pertrace.Result[Summary]{{Value: summary}}).Report().Warnings
		if len(warnings) != 1 || warnings[0].Code != "no_shapes" || strings.Contains(warnings[0].Message, "record_shapes=True") != want {
			t.Errorf("%d ops: got %v", len(events), warnings)
		}
	}
}
