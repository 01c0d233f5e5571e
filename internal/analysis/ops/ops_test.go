package ops

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// checkAddsUp compares every view's table with a plain count of the work.
func checkAddsUp(t *testing.T, steps []int, ranks ...*index.Index) {
	t.Helper()
	var events, sum int64
	for _, x := range ranks {
		for _, w := range x.Work {
			if steps == nil || w.Step != index.NoStep && slices.Contains(steps, x.Steps[w.Step].Number) {
				events++
				if w.Class != index.StreamSync {
					sum += w.Length()
				}
			}
		}
	}
	for _, p := range presentations {
		var traces []pertrace.Result[Summary]
		for rank, x := range ranks {
			traces = append(traces, pertrace.Result[Summary]{Rank: rank, Value: Summarise(x, p.view, steps)})
		}
		s := Merge(traces)
		r, err := Report(s)
		if err != nil {
			t.Fatal(err)
		}
		rows := r.Table(p.table)
		var gotEvents, gotSum, own, roots int64
		for i := range rows.Rows() {
			gotEvents, gotSum = gotEvents+rows.Cell(i, "gpu_events").(int64), gotSum+rows.Cell(i, "gpu_sum_us").(int64)
			own += rows.Cell(i, "gpu_us").(int64)
			if p.view == ByModule && rows.Cell(i, "depth") == int64(0) {
				roots += rows.Cell(i, "gpu_total_us").(int64)
			}
		}
		if gotEvents != events || gotSum != sum || own > sum || p.view == ByModule && roots != own {
			t.Errorf("by %s: %d events of %d ns (union %d, roots %d), want %d of %d", p.view, gotEvents, gotSum, own, roots, events, sum)
		}
		if p.view == ByModule {
			checkKernelsOfModules(t, &s)
		}
		for _, row := range s.Rows {
			if self := row.CPUSelf.Sum(); self < 0 || self > row.CPUTotal {
				t.Errorf("by %s: %s has self time %d of a total of %d", p.view, row.Name, self, row.CPUTotal)
			}
		}
	}
}

func checkKernelsOfModules(t *testing.T, s *Summary) {
	t.Helper()
	times, calls := map[string]int64{}, map[string]int{}
	for _, k := range s.Kernels {
		times[k.Module], calls[k.Module] = times[k.Module]+k.GPU, calls[k.Module]+k.Calls
	}
	for _, row := range s.Rows {
		if times[row.Name] != row.GPU.Sum() || calls[row.Name] != row.GPUEvents {
			t.Errorf("%s has %d events of %d ns, and lists %d of %d", row.Name, row.GPUEvents, row.GPU.Sum(), calls[row.Name], times[row.Name])
		}
	}
}

func TestEveryViewAddsUp(t *testing.T) {
	for seed := range uint64(12) {
		_, ranks := it.Simulate(t, it.RandomJob(seed))
		checkAddsUp(t, nil, ranks...)
		checkAddsUp(t, []int{1}, ranks...)
	}
	for seed := range uint64(100) {
		checkAddsUp(t, nil, it.Events(t, it.Jumble(seed)...))
	}
}

// The answers are TraceLens's, where a separate calculation agrees.
func TestRealTraces(t *testing.T) {
	type answers struct {
		Ops []struct {
			Name  string
			Calls int
			GPU   float64 `json:"gpu_us"`
		}
	}
	it.EachReal(t, func(t *testing.T, x *index.Index, want answers) {
		checkAddsUp(t, nil, x)
		rows := Summarise(x, ByName, nil).Rows
		for _, op := range want.Ops {
			row := rows[slices.IndexFunc(rows, func(r Row) bool { return r.Name == op.Name })]
			if row.Calls != op.Calls || row.GPU.Sum() != int64(op.GPU*1000+0.5) {
				t.Errorf("%s has %d calls and %d ns, want %+v", op.Name, row.Calls, row.GPU.Sum(), op)
			}
		}
	})
}

func checkRows(t *testing.T, s Summary, describe func(Row) string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range s.Rows {
		got = append(got, row.Name+" "+describe(row))
	}
	if !slices.Equal(got, want) {
		t.Errorf("by %s, got\n%s\nwant\n%s", s.View, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestOwnersUnionsAndRecursion(t *testing.T) {
	x := it.Events(t,
		it.Op("f", 10, 110), it.Op("g", 20, 80), it.Op("f", 30, 50),
		it.Launch(1, 31, 32), it.Launch(2, 33, 34), it.Kernel("k", 7, 1, 200, 230), it.Kernel("k", 8, 2, 220, 260),
		it.Launch(3, 60, 61), it.Kernel("ncclKernel", 9, 3, 200, 250),
		it.Call("cudaGraphLaunch", 4, 90, 91), it.Kernel("gemm", 7, 4, 300, 320), it.Kernel("gemm", 7, 4, 320, 340),
		it.Launch(5, 120, 121), it.Kernel("k", 7, 5, 400, 403), it.Kernel("k", 7, 99, 1, 3))
	checkRows(t, Summarise(x, ByName, nil), func(r Row) string {
		return fmt.Sprint(r.Calls, r.GPU.Sum()/1000, r.CPUCalls, r.CPUSelf.Sum()/1000, r.CPUTotal/1000)
	},
		"f 1 60 2 60 100", "[comm: g] 1 50 0 0 0", "[graph replay: gemm] 1 40 0 0 0",
		"[outside any op: other] 1 3 0 0 0", "[launch not in trace: other] 1 2 0 0 0", "g 0 0 1 40 60")
}

// Two blocks run forward. On autograd's thread, one is recomputed and then differentiated.
func TestTraining(t *testing.T) {
	frame := func(name string, thread, start, end int) string {
		return it.Host("python_function", name, thread, start, end)
	}
	launch := func(correlation, at int) string {
		return it.Host("cuda_runtime", "cudaLaunchKernel", 2, at, at+1, fmt.Sprintf(`"correlation":%d`, correlation))
	}
	x := it.Events(t,
		it.Annotation("step", 1, 400), it.Annotation("bwd", 200, 390), frame("train.py(1): main", 1, 2, 399),
		frame("nn.Module: Net_0", 1, 10, 100), frame("nn.Module: Block_0", 1, 11, 40), frame("nn.Module: Block_1", 1, 50, 90),
		frame("net.py(5): forward", 1, 51, 89), it.Op("aten::zeros", 3, 4),
		it.Op("aten::mm", 20, 30), it.Launch(1, 21, 22), it.Kernel("k", 7, 1, 500, 501),
		it.Host("cpu_op", "aten::mm", 1, 60, 70, `"Sequence number":5`), it.Launch(2, 61, 62), it.Kernel("k", 7, 2, 510, 512),
		it.Host("cpu_op", event.BackwardPrefix+"MmBackward0", 2, 210, 300, `"Sequence number":5,"Fwd thread id":1`),
		frame("nn.Module: Block_1", 2, 220, 250), frame("net.py(5): forward", 2, 221, 249),
		it.Host("cpu_op", "aten::mm", 2, 230, 240), launch(3, 231), it.Kernel("k", 7, 3, 520, 524),
		it.Host("cpu_op", "aten::mm", 2, 260, 270), launch(4, 261), it.Kernel("k", 7, 4, 530, 538))
	checkRows(t, Summarise(x, ByModule, nil), func(r Row) string { return fmt.Sprint(r.Instances, r.GPU) },
		"Net/Block 2 [3000 8000 4000]", "[outside any module] 0 [0 0 0]", "Net 1 [0 0 0]")
	checkRows(t, Summarise(x, BySource, nil), func(r Row) string { return fmt.Sprint(r.GPU.Sum()) },
		"net.py(5): forward 14000", "train.py(1): main 1000")
	checkRows(t, Summarise(x, ByAnnotation, nil), func(r Row) string { return fmt.Sprint(r.GPU.Sum(), r.GPUTotal) },
		"bwd 12000 12000", "step 3000 15000")
}

func TestHostTimeOutsideAnnotationsHasARow(t *testing.T) {
	times := func(r Row) string { return fmt.Sprint(r.CPUSelf.Sum()/1000, r.CPUTotal/1000) }
	row := func(name string, self, total int) string { return fmt.Sprint(name, " ", self, total) }
	const outside = "[outside any annotation]"
	steps := []string{
		it.Annotation("ProfilerStep#1", 100, 200), it.Op("aten::mm", 110, 150), it.Annotation("optimizer", 180, 190),
		it.Annotation("ProfilerStep#2", 200, 320), it.Op("aten::mm", 210, 250), it.Annotation("optimizer", 280, 300),
		// The main thread's time already covers autograd's.
		it.Host("cpu_op", event.BackwardPrefix+"MmBackward0", 2, 250, 270),
	}
	x := it.Events(t, steps...)
	checkRows(t, Summarise(x, ByAnnotation, nil), times, row(outside, 220-30, 220-30), row("optimizer", 30, 30))
	checkRows(t, Summarise(x, ByAnnotation, []int{2}), times, row(outside, 120-20, 120-20), row("optimizer", 20, 20))
	r, err := Report(Summarise(x, ByAnnotation, nil))
	if err != nil {
		t.Fatal(err)
	}
	if got := r.Table("annotations").Cell(0, "cpu_self_us"); got != int64(220-30)*1000 {
		t.Errorf("the table has %v ns outside", got)
	}

	// Only the ops of another thread count, not its idleness.
	x = it.Events(t, append(steps, it.Host("cpu_op", "aten::add", 3, 120, 125), it.Host("cpu_op", "aten::add", 3, 300, 302))...)
	checkRows(t, Summarise(x, ByAnnotation, nil), times, row(outside, 190+5+2, 190+5+2), row("optimizer", 30, 30))

	// Nothing is outside an annotation that encloses the steps.
	x = it.Events(t, append(steps, it.Annotation("epoch", 50, 400))...)
	checkRows(t, Summarise(x, ByAnnotation, nil), times, row("epoch", 350-30, 350), row("optimizer", 30, 30))
	checkRows(t, Summarise(x, ByAnnotation, []int{2}), times, row("epoch", 120-20, 120), row("optimizer", 20, 20))
}

func TestDescribeInputs(t *testing.T) {
	got := describeInputs(`[[8],[8,4],[],[[2,3],[5]],[4]]`, `["c10::BFloat16","c10::BFloat16","Scalar","TensorList","long int"]`)
	if want := "bf16 8, 8×4, {2×3 5}, i64 4"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLongNamesTakeTheRoomOfLesserColumns(t *testing.T) {
	for name, want := range map[string]bool{"aten::mm": false, "aten::cudnn_convolution_backward_weight": true} {
		r, err := Report(Summarise(it.Events(t, it.Op(name, 1, 9), it.Launch(1, 2, 3), it.Kernel("k", 7, 1, 10, 20)), ByName, nil))
		if err != nil {
			t.Fatal(err)
		}
		if rows := r.Table("ops"); rows.Columns[rows.Index("gpu_events")].IsHidden != want {
			t.Errorf("beside %s, gpu_events is hidden: %v, want %v", name, !want, want)
		}
	}
}
