package browsertests

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	kernelTable  = `[id="kernels.kernels"] `
	shapeTable   = `[id="roofline.shapes"] `
	moduleTree   = `[id="ops.modules"] `
	moduleKernel = `[id="ops.module_kernels"] `
)

func functorKernel(i int) string {
	return fmt.Sprintf("void at::native::vectorized_elementwise_kernel<4, at::native::(anonymous namespace)::ApplyActivation%cFunctor<c10::BFloat16>, "+
		"std::array<char*, 3ul> >(int, at::native::ApplyActivation%[1]cFunctor<c10::BFloat16>, std::array<char*, 3ul>)", 'A'+i)
}

// model writes one step of Net(Attention(Linear), AttentionPool) on an H100. Attention has a
// misaligned product of 2 ms, its Linear one of 500 µs, and the pool 24 kernels of 10 µs.
func model(t *testing.T) []string {
	events := []event{slice("user_annotation", "ProfilerStep#1", 1000, 4000, nil)}
	module := func(name string, start, length int) {
		events = append(events, slice("python_function", "nn.Module: "+name+"_0", start, length, nil))
	}
	free := 1020
	launch := func(op string, dims [][]int, kernel string, start, length int) {
		events = append(events, slice("cpu_op", op, start, 8, event{"Input Dims": dims, "Input type": slices.Repeat([]string{"c10::BFloat16"}, len(dims))}),
			slice("cuda_runtime", "cudaLaunchKernel", start+1, 5, event{"correlation": start}),
			slice("kernel", kernel, free, length, event{"correlation": start, "device": 0, "stream": 7}))
		free += length
	}
	module("Net", 1001, 500)
	module("Attention", 1002, 50)
	launch("aten::bmm", [][]int{{16, 5185, 64}, {16, 64, 5185}}, "cutlass_75_tensorop_bf16_s1688gemm_bf16_256x128_tn_align1", 1010, 2000)
	module("Linear", 1020, 20)
	launch("aten::mm", [][]int{{4096, 8192}, {8192, 4096}}, "sm90_xmma_gemm_bf16bf16_bf16f32", 1025, 500)
	module("AttentionPool", 1100, 300)
	for i := range 24 {
		launch("aten::relu", [][]int{{64, i + 1}}, functorKernel(i), 1105+10*i, 10)
	}
	events = append(events, slice("cuda_runtime", "cudaDeviceSynchronize", 1600, free-1595, nil))
	for i := range 40 { // a curve that peaks at its end
		events = append(events, event{"ph": "i", "cat": "cpu_instant_event", "name": "[memory]", "pid": 100, "tid": 1, "ts": 1010 + 10*i,
			"args": event{"Device Type": 1, "Device Id": 0, "Addr": i + 1, "Bytes": 1 << 20, "Total Allocated": (i + 1) << 20}})
	}
	gpu := event{"id": 0, "name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "totalGlobalMem": 80 << 30}
	return []string{writeTrace(t, filepath.Join(t.TempDir(), "model.json"), event{"deviceProperties": []event{gpu}, "traceEvents": events})}
}

// firstCells returns the first cell of each row of a table that is not a sum.
func (p tab) firstCells(table string) []string {
	p.Helper()
	return p.texts(table + "tbody tr:not(.sum) td:first-child")
}

func (p tab) finds(table, search string, want ...string) {
	p.Helper()
	p.paste(table+"input", search)
	if got := p.firstCells(table); !slices.Equal(got, want) {
		p.Errorf("a search for %q finds %q, want %q", search, got, want)
	}
}

func TestModulesLeadToTheirKernels(t *testing.T) {
	inBothForms(t, model(t), func(p tab) {
		p.goTo("modules")
		p.click(moduleTree + "tr:nth-child(2) .drill a")
		p.expect(moduleKernel+".scope", "Net/Attention")
		p.expect(moduleKernel+"tr:first-child td", "aten::bmm")
		p.expect(moduleKernel+".sum", "(all 2 found)") // with Linear's, and without AttentionPool's
		p.expect(moduleKernel+".sum", "2.50 ms")
		p.click(moduleKernel + ".scope button")
		p.expect(moduleKernel+"[role=status]", "of 26 rows")

		p.goTo("kernels")
		p.expect(kernelTable+`tr:first-child [data-heading="op"]`, "aten::bmm")
	})
}

func TestSearchFindsNamesAsTheyArePrinted(t *testing.T) {
	args := model(t)
	printed := regexp.MustCompile(`(?m)^(\S.*?)  +(gemm|elementwise) +1 `).FindAllStringSubmatch(execute(t, "kernels", args[0], "--table", "kernels", "--top", "0"), -1)
	if len(printed) != 26 || !strings.Contains(printed[2][1], "…") {
		t.Fatalf("want 26 kernels, some with names cut short, in %q", printed)
	}
	inBothForms(t, args, func(p tab) {
		p.goTo("kernels")
		shown := p.firstCells(kernelTable)
		for i, name := range shown[:4] {
			p.finds(kernelTable, name, name)
			p.finds(kernelTable, printed[i][1], name)
		}
		p.finds(kernelTable, functorKernel(1), shown[3])
		p.finds(kernelTable, "<>(")

		p.goTo("roofline")
		p.finds(shapeTable, "aten::bmm", "bmm")
		p.finds(shapeTable, "gemm", "bmm", "mm")
		p.finds(shapeTable, "5185×5185", "bmm")
	})
}

func TestSearchInATreeKeepsTheBranch(t *testing.T) {
	events := []event{slice("python_function", "nn.Module: Net_0", 1000, 900, nil)}
	for i := range 5 {
		at := 1010 + 100*i
		events = append(events, slice("python_function", fmt.Sprintf("nn.Module: Block%c_0", 'A'+i), at, 50, nil),
			slice("python_function", fmt.Sprintf("nn.Module: Part%c_0", 'V'+i), at+1, 40, nil), slice("cpu_op", "aten::mm", at+2, 30, nil))
	}
	inBothForms(t, []string{writeTrace(t, filepath.Join(t.TempDir(), "tree.json"), event{"traceEvents": events})}, func(p tab) {
		p.goTo("modules")
		p.finds(moduleTree, "blockb", "Net", "BlockB", "PartW")
		p.finds(moduleTree, "partx", "Net", "BlockC", "PartX")
	})
}

func TestAFindingLeadsToItsRowsDespiteAnOldSearch(t *testing.T) {
	inBothForms(t, model(t), func(p tab) {
		p.goTo("roofline")
		p.paste(shapeTable+"input", "relu")
		p.goTo("overview")
		p.expect(".is-findings li:first-child", "aten::bmm")
		saving := p.text(".is-findings li:first-child .cost strong")
		p.click(`.is-findings li:first-child a[href*="roofline.shapes"]`)
		p.expect(shapeTable+`.marked [data-heading="time"]`, "2.00 ms")
		p.expect(shapeTable+`.marked [data-heading="likely gain"]`, saving)
	})
}
