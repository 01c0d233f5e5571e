package timeline

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/index/indextest"
)

func micros(start, end int64) interval.Interval {
	return interval.Interval{Start: 1000 * start, End: 1000 * end}
}

// slicesOf words each slice of a layout, from the top.
func slicesOf(l *Layout) (words []string) {
	for _, row := range l.Rows {
		for i := range row.Len() {
			p := Place{row.Number, i}
			words = append(words, fmt.Sprintf("%s: %d-%d %v %v", row.Lane.Label, l.At(p).Start/1000, l.At(p).End/1000, l.Label(p), l.IsOnPath(p)))
		}
	}
	return words
}

func TestLanesOfOneLaunch(t *testing.T) {
	x := indextest.Events(t, indextest.Annotation("ProfilerStep#1", 100, 130), indextest.Op("aten::mm", 110, 120),
		indextest.Launch(1, 112, 115), indextest.Kernel("gemm", 7, 1, 118, 150))
	want := []string{
		"Steps: 100-150 {Step 1 · 50.0 µs step} false",
		"GPU idle: why: 100-110 { untraced} false", "GPU idle: why: 110-112 {aten::mm op} false", "GPU idle: why: 112-118 {cudaLaunchKernel launch_latency} false",
		"GPU stream 7: 118-150 {gemm compute} true",
		"Host ranges: 100-130 {ProfilerStep#1 annotation} false",
		"Host ops: 110-120 {aten::mm op} true", "Host ops: 112-115 {cudaLaunchKernel call} true",
	}
	got := slices.DeleteFunc(slicesOf(Of(x, Options{})), func(s string) bool { return s[:8] == "Critical" })
	if !slices.Equal(got, want) {
		t.Errorf("lanes:\n got %q\nwant %q", got, want)
	}
}

// hostAhead launches two kernels, of which the first runs while the host is in the second's op.
func hostAhead(t *testing.T) *Layout {
	return Of(indextest.Events(t,
		indextest.Host("python_function", "train.py(7): step", 1, 90, 400), indextest.Host("python_function", "nn.Module: Linear_3", 1, 95, 125),
		indextest.Op("aten::linear", 100, 122), indextest.Host("cpu_op", "aten::mm", 1, 101, 120, `"Input Dims":[[8,4],[]]`, `"Input type":["c10::Half","Scalar"]`),
		indextest.Launch(1, 112, 115), indextest.Op("aten::relu", 130, 160), indextest.Launch(2, 132, 135),
		indextest.Kernel("void at::native::gemm<float, 4>(float*)", 7, 1, 131, 150), indextest.Kernel("relu", 7, 2, 150, 155),
		indextest.Host("python_function", "train.py(20): log", 1, 165, 290), indextest.Launch(3, 300, 303), indextest.Kernel("relu", 7, 3, 305, 310),
	), Options{})
}

func TestKernelNamesItsOpAndOpItsKernels(t *testing.T) {
	l := hostAhead(t)
	gemm, got := l.PlaceOfWork(0), map[string]string{}
	var outer Place
	for _, f := range l.Describe(gemm, 10).Facts {
		got[f.Label] = f.Text
		if f.Label == "Inside" {
			outer = f.Place
		}
		if f.IsCause && l.At(f.Place) != micros(112, 115) {
			t.Errorf("an arrow comes from %v", l.At(f.Place))
		}
	}
	want := map[string]string{
		"Op": "aten::mm", "Inside": "aten::linear", "Shapes": "Half[8,4]", "Launch": "cudaLaunchKernel", "Module": "Linear_3", "Source": "train.py(7): step", "Class": "gemm",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if launched := l.Describe(outer, 10).Launched; len(launched) != 1 || launched[0].Work != gemm {
		t.Errorf("aten::linear launched %v, want only %v", launched, gemm)
	}
}

func TestSearch(t *testing.T) {
	l := hostAhead(t)
	for text, want := range map[string]int{"RELU": 3, "/^relu$/": 2, "aten::": 3, "a.en": 0, "gemm<float, 4>": 1, "gemm<…4>": 1, "gemm<half>": 0, "train.py(7)": 1} {
		if m, err := l.Search(text, strings.ToUpper); err != nil || m.Count != want {
			t.Errorf("%s: %+v, %v; want %d", text, m, err, want)
		}
	}
	if _, err := l.Search("/(/", nil); err == nil {
		t.Error("a broken pattern was taken")
	}
	m, _ := l.Search("relu", nil)
	var starts []int64
	for at := (Cursor{Place: Nowhere}); ; {
		_, _, next := m.Around(at)
		if next == Nowhere {
			break
		}
		at = Cursor{l.At(next).Start, next}
		if before, _, _ := m.Around(at); before != len(starts) {
			t.Errorf("%d matches come before match %d", before, len(starts))
		}
		starts = append(starts, at.Start/1000)
	}
	if all, late := m.Longest(micros(0, 400)), m.Longest(micros(200, 400)); l.At(all) != micros(130, 160) || l.At(late) != micros(305, 310) || m.Longest(micros(0, 130)) != Nowhere {
		t.Errorf("the longest are at %v and %v", l.At(all), l.At(late))
	}
	if !slices.Equal(starts, []int64{130, 150, 305}) || m.Work != 2 || m.WorkTime != 10_000 {
		t.Errorf("matches start at %v, with %d kernels of %d ns", starts, m.Work, m.WorkTime)
	}
}

func TestGapHasItsCauseAndLine(t *testing.T) {
	gaps := hostAhead(t).Gaps(5, nil)
	if len(gaps) != 1 || gaps[0].Interval != micros(155, 305) || gaps[0].Cause != depgraph.InPython || gaps[0].Source != "train.py(20): log" {
		t.Errorf("got %+v", gaps)
	}
}

func TestGapsIncludeTheOneThatOpensAStep(t *testing.T) {
	l := Of(indextest.Events(t, indextest.Annotation("ProfilerStep#1", 100, 400), indextest.Launch(1, 300, 303), indextest.Launch(2, 304, 307),
		indextest.Kernel("a", 7, 1, 310, 350), indextest.Kernel("b", 7, 2, 355, 400)), Options{})
	if gaps := l.Gaps(5, nil); len(gaps) != 2 || gaps[0].Interval != micros(100, 310) || gaps[1].Interval != micros(350, 355) {
		t.Errorf("got %+v", gaps)
	}
}

func TestANameAsDrawnFindsNoOther(t *testing.T) {
	l := Of(indextest.Events(t, indextest.Kernel("void at::map<at::Mul>()", 7, 1, 10, 20), indextest.Kernel("void at::wide_map<at::Mul>()", 7, 2, 20, 30)), Options{})
	if m, _ := l.Search("map<Mul>", strings.NewReplacer("void ", "", "at::", "", "()", "").Replace); m.Count != 1 {
		t.Errorf("%d matches, want 1", m.Count)
	}
}

func TestTotalsCountThePartInside(t *testing.T) {
	r := hostAhead(t).Totals(micros(110, 152))
	for name, want := range map[string]string{
		"devices": "[[0 42000 21000 0 0 21000]]",
		"work":    "[[void at::native::gemm<float, 4>(float*) 1 19000] [relu 1 2000]]",
		"ops":     "[[aten::relu 1 22000] [aten::mm 1 10000] [aten::linear 1 2000]]",
	} {
		var rows [][]any
		for _, row := range r.Table(name).Rows() {
			rows = append(rows, slices.DeleteFunc(slices.Clone(row), func(cell any) bool { _, isShare := cell.(float64); return isShare }))
		}
		if got := fmt.Sprint(rows); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

// eachIndex visits simulated ranks, and traces that no real profiler would write.
func eachIndex(t *testing.T, visit func(*index.Index)) {
	for seed := range uint64(6) {
		_, ranks := indextest.Simulate(t, indextest.RandomJob(seed))
		visit(ranks[0])
	}
	for seed := range uint64(100) {
		visit(indextest.Events(t, indextest.Jumble(seed)...))
	}
}

func TestIdleCausesAreThoseOfBreakdown(t *testing.T) {
	eachIndex(t, func(x *index.Index) {
		if len(x.Devices) != 1 {
			return
		}
		l, account := Of(x, Options{}), breakdown.Summarise(x, breakdown.Options{}).Accounts[0]
		for i, step := range x.Steps {
			var got depgraph.CauseTimes
			l.visit(Idle, step.Window, func(p Place) {
				if time := l.At(p).Clip(step.Window).Length(); time > 0 {
					got[depgraph.CauseNamed(l.Label(p).Sort)] += time
				}
			})
			if want := account.Steps[i].Causes; got != want {
				t.Fatalf("step %d: causes %v, but breakdown has %v", step.Number, got, want)
			}
		}
	})
}

func checkEveryEventIsDrawnOnce(t *testing.T, x *index.Index) {
	l, drawn := Of(x, Options{}), make([]int, x.Trace.Len())
	for _, row := range l.Rows {
		for i := range row.Len() {
			p := Place{row.Number, i}
			if i > 0 && row.At(i).Start < row.At(i-1).End {
				t.Fatalf("%s: slice %d overlaps the one before", row.Lane.Label, i)
			}
			if position := l.EventIndex(p); position >= 0 {
				drawn[position]++
			}
			if i%17 == 0 {
				l.Describe(p, 3)
			}
		}
	}
	for position, e := range x.Trace.Events() {
		if isTimed := (e.Phase() == event.Slice || e.Phase() == event.Instant) && x.Trace.HasTime(e); isTimed && drawn[position] != 1 {
			t.Fatalf("%s is drawn %d times", e.Name(), drawn[position])
		}
	}
}

func TestEveryEventIsDrawnOnce(t *testing.T) {
	eachIndex(t, func(x *index.Index) { checkEveryEventIsDrawnOnce(t, x) })
	var deep []string
	for depth := range maxRows + 20 {
		deep = append(deep, indextest.Op("op", 100+depth, 1000-depth))
	}
	checkEveryEventIsDrawnOnce(t, indextest.Events(t, deep...))
	indextest.EachReal(t, func(t *testing.T, x *index.Index, _ struct{}) { checkEveryEventIsDrawnOnce(t, x) })
}
