package roofline

import (
	"math"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

func TestUtilisationIsOfTheDevicesThatMultiply(t *testing.T) {
	gemm := op("aten::mm", 10, 10, "bf16[1000,1560] bf16[1560,1000]") + "," + kernel("gemm", 12, 20, 90)
	// 3.12 GFLOP take 10 µs at 312 TFLOP/s, and the trace lasts 100 µs.
	for other, want := range map[string]float64{"fill": 0.1, "gemm": 0.05} {
		a := onA100(t, gemm, it.Slice("kernel", other, 1, 7, 30, 31, `"device":1,"stream":7`))
		if got, _ := a.Steps[0].Utilisation(); math.Abs(got-want) > 1e-9 {
			t.Errorf("with a %s on a second device, utilisation is %v, want %v", other, got, want)
		}
	}
}

func TestCopiesOnADeviceAreNotTransfers(t *testing.T) {
	a := onA100(t, it.Device("gpu_memcpy", "MEMORY_COPY_DEVICE_TO_DEVICE", 7, 1, 10, 20), it.Device("gpu_memcpy", "MEMORY_COPY_HOST_TO_DEVICE", 7, 2, 20, 23))
	if a.Transfers != 3000 {
		t.Errorf("transfers take %d ns, want 3000", a.Transfers)
	}
}

func TestOnlyVisibleMarksAreExplained(t *testing.T) {
	a := onA100(t, op("aten::relu", 10, 5, "fp32[64]"), kernel("slow", 11, 100, 50), op("aten::neg", 20, 5, "fp32[64]"), kernel("tiny", 21, 200, 1))
	m := Merge([]pertrace.Result[Summary]{{Value: a.Summary}})
	for top, want := range map[int]int{1: 0, 2: 1, table.All: 1} {
		m.Top = top
		if notes := m.Report().Table("shapes").Notes; strings.Count(strings.Join(notes, " "), "Marked ") != want {
			t.Errorf("the top %d shapes have the notes %q, want %d", top, notes, want)
		}
	}
}

func TestUtilisationBesideUnknownKernelsIsQualified(t *testing.T) {
	for name, want := range map[string]bool{"mystery": true, "elementwise_kernel": false} {
		a := onA100(t, op("aten::mm", 10, 10, "bf16[8,8] bf16[8,8]"), kernel("gemm", 12, 20, 90), it.Kernel(name, 7, 99, 200, 300))
		if text := Merge([]pertrace.Result[Summary]{{Value: a.Summary}}).utilisationSentence(); strings.Contains(text, "It is higher if") != want {
			t.Errorf("beside %s: %q", name, text)
		}
	}
}

func TestUtilisationOfACutFileIsQualified(t *testing.T) {
	events := `{"traceEvents":[` + op("aten::mm", 10, 10, "bf16[8,8] bf16[8,8]") + "," + kernel("gemm", 12, 20, 90)
	for end, want := range map[string]bool{"]}": false, `,{"ph`: true} {
		summary := Summarise(load(t, source.FromBytes("made-up.json", []byte(events+end))), Options{})
		if text := Merge([]pertrace.Result[Summary]{{Value: summary}}).utilisationSentence(); strings.Contains(text, "too low") != want {
			t.Errorf("a file that ends with %s gets %q", end, text)
		}
	}
}

func TestLaunchTimesGiveNoRates(t *testing.T) {
	mm := it.Host("cpu_op", "aten::mm", 1, 100, 110, `"Input Dims":[[100,100],[100,100]],"Input type":["float","float"]`)
	for want, events := range map[any][]string{0.2: {mm}, nil: {mm, it.Launch(1, 102, 104)}} {
		m := Merge([]pertrace.Result[Summary]{{Value: Summarise(it.Events(t, events...), Options{})}})
		if got := m.Report().Table("shapes").Cell(0, "tflops"); got != want {
			t.Errorf("got %v TFLOP/s, want %v", got, want)
		}
	}
}
