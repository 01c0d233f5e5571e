package dataset_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/analysis/kernels"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/out/dataset"
)

// cells returns some columns of a table, a row to a string.
func cells(x *index.Index, name string, columns ...string) (lines []string) {
	tables := dataset.Tables()
	table := tables[slices.IndexFunc(tables, func(t *dataset.Table) bool { return t.Name == name })]
	rows := table.Rows(dataset.NewTrace(x, 0))
	for row := range rows.Len {
		var line []string
		for _, name := range columns {
			c := &table.Columns[slices.IndexFunc(table.Columns, func(c dataset.Column) bool { return c.Name == name })]
			switch cell := rows.Cell(row, c); {
			case !cell.Known:
				line = append(line, "-")
			case c.Type.IsText():
				line = append(line, cell.Text)
			default:
				line = append(line, fmt.Sprint(cell.Int))
			}
		}
		lines = append(lines, strings.Join(line, " "))
	}
	return lines
}

func TestInferredStepsHaveIDsOfTheirOwn(t *testing.T) {
	var events []string
	for step := range 4 {
		at := 10 + 100*step
		events = append(events, it.Op("aten::mm", at, at+50), it.Host("user_annotation", "Optimizer.step#SGD.step", 1, at+60, at+90))
	}
	x := it.Events(t, events...)
	ids, ofOps := cells(x, "steps", "id"), cells(x, "ops", "step_id")
	if len(slices.Compact(slices.Clone(ids))) != 4 || !slices.Equal(ids, ofOps) {
		t.Errorf("the steps are %v, and those of the ops %v", ids, ofOps)
	}
}

func TestAttribution(t *testing.T) {
	const sequence = `"Sequence number":7`
	x := it.Events(t,
		it.Host("python_function", "nn.Module: Net_0", 1, 1, 30), it.Host("python_function", "nn.Module: Block_1", 1, 2, 20),
		it.Host("cpu_op", "aten::mm", 1, 3, 10, sequence), it.Launch(1, 4, 5), it.Kernel("fwd", 7, 1, 10, 11),
		it.Host("cpu_op", event.BackwardPrefix+"MmBackward0", 2, 40, 70, sequence, `"Fwd thread id":1`),
		it.Host("python_function", "nn.Module: Block_1", 2, 41, 50), it.Host("cpu_op", "aten::relu", 2, 42, 48),
		it.Host("cuda_runtime", "cudaLaunchKernel", 2, 43, 44, `"correlation":2`), it.Kernel("again", 7, 2, 50, 51),
		it.Host("cuda_runtime", "cudaLaunchKernel", 2, 60, 61, `"correlation":3`), it.Kernel("bwd", 7, 3, 70, 71),
		it.Op("outer", 80, 90), it.Call("cudaGraphLaunch", 4, 81, 82), it.Kernel("replayed", 7, 4, 90, 91),
		it.Kernel("orphan", 7, 9, 95, 96))
	want := []string{
		"fwd aten::mm Net_0/Block_1 forward 0",
		"again aten::relu Net_0/Block_1 recompute 0",
		"bwd " + event.BackwardPrefix + "MmBackward0 Net_0/Block_1 backward 0",
		"replayed - - - 1",
		"orphan - - - 0",
	}
	if got := cells(x, "kernels", "name", "op", "module", "phase", "graphed"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for id, want := range map[index.WorkID][]string{3: {"outer", "[graph replay]"}, 4: {"[launch not in trace]"}} {
		if got := dataset.AppendStack(nil, x, id); !slices.Equal(got, want) {
			t.Errorf("stack of work %d is %q, want %q", id, got, want)
		}
	}
}

func TestCollectivesThatStartTogetherKeepTheirEvents(t *testing.T) {
	x := it.Events(t,
		it.Kernel("ncclKernel_AllReduce", 7, 2, 10, 20), it.Kernel("ncclKernel_AllGather", 8, 1, 10, 20),
		it.Launch(1, 1, 2), it.Launch(2, 3, 4), it.Host("user_annotation", "gloo:broadcast", 3, 10, 15))
	want := []string{"1 ncclKernel_AllGather all_gather", "0 ncclKernel_AllReduce all_reduce", "4 gloo:broadcast broadcast"}
	if got := cells(x, "collectives", "id", "name", "kind"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryCellOfJumbledTraces(t *testing.T) {
	plain := regexp.MustCompile(`^[a-z_]+$`)
	for seed := range uint64(30) {
		x := it.Events(t, it.Jumble(seed)...)
		for _, table := range dataset.Tables() {
			for _, c := range table.Columns {
				values := cells(x, table.Name, c.Name)
				slices.Sort(values)
				if c.Name == "id" && len(slices.Compact(values)) != len(values) || !plain.MatchString(c.Name) {
					t.Fatalf("seed %d: %s.%s repeats an id or needs quotes", seed, table.Name, c.Name)
				}
			}
		}
		for id := range x.Work {
			dataset.AppendStack(nil, x, index.WorkID(id))
		}
	}
}

func TestKernelsOfRealTracesAreThoseOfTheCommand(t *testing.T) {
	it.EachReal(t, func(t *testing.T, x *index.Index, _ struct{}) {
		summary := kernels.Summarise(x, nil)
		for name, totals := range map[string][]kernels.Kernel{"kernels": summary.Kernels, "copies": summary.Copies} {
			want := 0
			for _, k := range totals {
				want += k.Calls
			}
			if got := len(cells(x, name, "module", "phase", "source")); got != want {
				t.Errorf("%s has %d rows, want %d", name, got, want)
			}
		}
		cells(x, "collectives", "id")
	})
}
