package render

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestShortName(t *testing.T) {
	const (
		add  = "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul> >(int, float)"
		tanh = "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl<at::native::(anonymous namespace)::" +
			"tanh_kernel(at::It&)::{lambda()#2}::operator()() const::{lambda(float)#1}>(at::It&)::{lambda(int)#1}>(int)"
	)
	for _, c := range []struct {
		name  string
		width int
		want  string
	}{
		{add, 80, "vectorized_elementwise_kernel<4, CUDAFunctor_add<float>, array<char*, 3ul>>"},
		{add, 50, "vectorized_elementwise_kernel<CUDAFunctor_add>"},
		{add, 30, "vectorized_e…<CUDAFunctor_add>"},
		{tanh, 80, "elementwise_kernel<128, 2, gpu_kernel_impl<tanh_kernel>>"},
		{tanh, 40, "elementwise_kernel<tanh_kernel>"},
		{"std::enable_if<true, void>::type internal::gemvx::kernel<int>(Params<float>)", 40, "kernel<int>"},
		{"_ZN2ns6kernelIfEEvPT_", 15, "kernel<float>"},
		{"aten::add", 40, "aten::add"},
		{"autograd::engine::evaluate_function: AddBackward0", 60, "autograd::engine::evaluate_function: AddBackward0"},
		{"Memcpy HtoD (Pageable -> Device)", 20, "Memcpy HtoD (Pageab…"},
	} {
		if got := shortName(c.name, c.width); got != c.want {
			t.Errorf("%s in %d: got %q, want %q", c.name, c.width, got, c.want)
		}
	}
}

func TestDifferentNamesStayDifferent(t *testing.T) {
	long := "gemm_" + strings.Repeat("x", 40)
	got := ShortNames([]string{long + "_tn", long + "_nt", long + "_tn"}, 20)
	if want := []string{"gemm_xxxxxxxxx… [tn]", "gemm_xxxxxxxxx… [nt]", "gemm_xxxxxxxxx… [tn]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	var names []string
	for i := range 200 {
		names = append(names, fmt.Sprint(long, i), fmt.Sprintf("void ns%d::f(int)", i), fmt.Sprintf("void f<%d, %d>(int)", i/10, i%10))
	}
	for _, width := range []int{8, 14, 30, 100} {
		seen := map[string]bool{}
		for _, short := range ShortNames(names, width) {
			if seen[short] || widthOf(short) > width {
				t.Fatalf("width %d: %q is repeated or too wide", width, short)
			}
			seen[short] = true
		}
	}
}

func TestShortPathKeepsTheStartOfTheName(t *testing.T) {
	const path = "runs/a/worker0_step_12.1694128201545.pt.trace.json.gz"
	for width, want := range map[int]string{
		53: path,
		40: "runs/a/worker0_step_12.1694128201545…",
		34: "…/a/worker0_step_12.1694128201545…",
		30: "worker0_step_12.1694128201545…",
		24: "worker0_step_12.…8201545",
	} {
		if got := shortPath(path, width); got != want {
			t.Errorf("width %d: got %q, want %q", width, got, want)
		}
	}
}

func TestALoadersRangeIsShortenedToItsIterator(t *testing.T) {
	const want = "_MultiProcessingDataLoaderIter.__next__"
	if got := shortName("enumerate(DataLoader)#"+want, 50); got != want {
		t.Errorf("got %q", got)
	}
}
