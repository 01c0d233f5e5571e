package collectives

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/simulate"
	"github.com/kinetrace/kinetrace/internal/testenv"
)

func sortedLines(text string) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(text, "\n")), "\n")
}

func TestTokensOfRecordedExperts(t *testing.T) {
	// In each of two steps, ranks 0 and 1 get 60 tokens in one layer and 15 in the other. Rank 2 gets 15 in both.
	report := reportOf(folder(t, "testdata/experts")...)
	expect(t, sortedLines(cells(report.Table("experts"), "rank", "tokens", "tokens_ratio", "exchanges", "timed_by")),
		"0 150 1.25 8 host_between", "1 150 1.25 8 host_between", "2 60 0.50 8 host_between")
	if text := strings.Join(report.Headlines, " "); !strings.Contains(text, "The most loaded rank gets 2.00 times the average number of tokens.") {
		t.Errorf("got %q", text)
	}
}

// deepEP is one layer on one of two ranks, which leave each call together.
func deepEP(t *testing.T, tokens int) *index.Index {
	const ep = `"distributedInfo":{"rank":0,"world_size":4,"pg_config":[{"pg_name":"0","pg_desc":"default_pg","pg_size":4,"ranks":[0,1,2,3]},` +
		`{"pg_name":"9","pg_desc":"EXPERT_MODEL_PARALLEL_GROUP","pg_size":2,"ranks":[0,1]}]},`
	done := 1300 + tokens
	return indexOf(t, traceOf(ep,
		it.Launch(1, 0, 1), it.Launch(2, 2, 3), it.Launch(3, 5, 6), it.Launch(4, 8, 9), it.Launch(5, 10, 11),
		it.Host("cpu_op", "aten::_grouped_mm", 1, 4, 7, fmt.Sprintf(`"Input Dims":[[%d,512],[4,512,64],[4]]`, tokens)),
		it.Kernel("void deep_ep::intranode::notify_dispatch<2>(int const*, int*)", 20, 1, 1000, 1100),
		it.Kernel("void deep_ep::intranode::dispatch<2, 768, 8192>(int4*)", 20, 2, 1100, 1300),
		it.Kernel("void cutlass::device_kernel<cutlass::gemm::kernel::GemmUniversal<int>>(Params)", 7, 3, 1300, done),
		it.Kernel("void deep_ep::intranode::cached_notify_combine<2>(void**)", 20, 4, done, 4400),
		it.Kernel("void deep_ep::intranode::combine<__nv_bfloat16, 2, 768, 4096>(__nv_bfloat16*)", 20, 5, 4400, 4700)))
}

func TestDeepEP(t *testing.T) {
	report := reportOf(deepEP(t, 1000), deepEP(t, 3000))
	expect(t, cells(report.Table("groups"), "group", "parallelism", "kind", "calls", "transfer_us", "wait_us", "last_rank"),
		"EXPERT_MODEL_PARALLEL_GROUP 9 expert notify 2 200000 1000000 1",
		"EXPERT_MODEL_PARALLEL_GROUP 9 expert combine 1 300000 0 <nil>",
		"EXPERT_MODEL_PARALLEL_GROUP 9 expert dispatch 1 200000 0 <nil>")
	expect(t, cells(report.Table("experts"), "rank", "tokens", "tokens_ratio", "expert_us", "expert_ratio", "busiest_in"),
		"1 3000 1.50 3000000 1.50 1", "0 1000 0.50 1000000 0.50 0")
}

func TestLowLatencyKernelsThatRunTwiceAreOneExchange(t *testing.T) {
	rank := func(work int) *index.Index {
		const dispatch, combine = "void deep_ep::internode_ll::dispatch<true, 7168>(void*)", "void deep_ep::internode_ll::combine<7168>(void*)"
		return it.Events(t, it.Kernel(dispatch, 7, 1, 10, 20), it.Kernel(dispatch, 7, 2, 30, 50), it.Kernel("fused_moe_kernel", 7, 3, 50, 50+work),
			it.Kernel(combine, 7, 4, 400, 410), it.Kernel(combine, 7, 5, 420, 440))
	}
	report := reportOf(rank(300), rank(100))
	expect(t, cells(report.Table("groups"), "group", "parallelism", "kind", "calls"), "experts expert dispatch 2", "experts expert combine 2")
	expect(t, cells(report.Table("experts"), "rank", "tokens", "expert_ratio", "exchanges"), "0 <nil> 1.50 1", "1 <nil> 0.50 1")
}

func TestBusyExpertsOfASimulatedJob(t *testing.T) {
	_, ranks := it.Simulate(t, simulate.Config{DP: 4, Experts: true, Faults: []simulate.Fault{{Kind: simulate.BusyExperts, Ranks: []int{2}, Factor: 2}}})
	rows := reportOf(ranks...).Table("experts")
	// Twice the tokens are 2 of a mean of 1.25.
	if ratio, _ := rows.Cell(0, "expert_ratio").(float64); rows.Cell(0, "rank") != int64(2) || ratio < 1.5 || ratio > 1.7 {
		t.Errorf("got %v", rows.Rows())
	}
}

func TestTheAllToAllsOfEmbeddingsAreNoExperts(t *testing.T) {
	expect(t, cells(reportOf(folder(t, testenv.Shared(t, "traces", "dlrm-8-ranks"))...).Table("experts"), "rank"))
}
