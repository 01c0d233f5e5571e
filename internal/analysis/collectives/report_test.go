package collectives

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

func indexOf(t *testing.T, text string) *index.Index {
	t.Helper()
	return it.File(t, source.FromBytes("trace.json", []byte(text)))
}

// analysed takes the traces of ranks 0, 1 and so on.
func analysed(steps []int, ranks ...*index.Index) (*comm.Result, *table.Report) {
	var calls []pertrace.Result[comm.Summary]
	var costs []pertrace.Result[Summary]
	for rank, x := range ranks {
		calls = append(calls, pertrace.Result[comm.Summary]{Rank: rank, Meta: x.Trace.Meta(), Value: comm.Summarise(x)})
		costs = append(costs, pertrace.Result[Summary]{Rank: rank, Meta: x.Trace.Meta(), Value: Summarise(x, steps)})
	}
	matched := comm.Match(calls)
	return matched, Report(matched, costs, steps)
}

func reportOf(ranks ...*index.Index) *table.Report {
	_, report := analysed(nil, ranks...)
	return report
}

func traceOf(header string, kernels ...string) string {
	return `{` + header + `"traceEvents": [` + strings.Join(kernels, ",") + `]}`
}

func kernel(name string, start, duration int, args string) string {
	return fmt.Sprintf(`{"ph":"X","cat":"kernel","name":%q,"pid":1,"tid":7,"ts":%d,"dur":%d,"args":{%s}}`, name, start, duration, args)
}

// twoOfThree is an all-reduce of three ranks, of which two are loaded.
func twoOfThree(t *testing.T) *table.Report {
	trace := traceOf("", kernel("ncclDevKernel_AllReduce", 100, 10, `"Process Group Name":"0","Group size":3,"Seq":1`))
	return reportOf(indexOf(t, trace), indexOf(t, trace))
}

func TestAbsentMembersLeaveOnlyABound(t *testing.T) {
	rows := twoOfThree(t).Table("collectives")
	if rows.Cell(0, "transfer_us") != nil || rows.Cell(0, "busbw_gbps") != nil || rows.Cell(0, "transfer_at_most_us") == nil {
		t.Errorf("got %v", rows.Rows()[0])
	}
}

func TestBandwidthsFollowNCCLTests(t *testing.T) {
	// 10^6 floats in 1 ms are 4 GB/s.
	for _, c := range []struct {
		name    string
		in, out int
		bus     float64
	}{
		{"allreduce", 1e6, 1e6, 6}, {"_allgather_base", 25e4, 1e6, 3}, {"_reduce_scatter_base", 1e6, 25e4, 3},
		{"all_to_allv", 1e6, 1e6, 3}, {"broadcast", 1e6, 1e6, 4},
		{"reduce", 1e6, 1e6, 4}, {"gather", 25e4, 1e6, 3}, {"scatter", 1e6, 25e4, 3},
	} {
		var traces []*index.Index
		for rank := range 4 {
			args := func(name string, seq int) string {
				return fmt.Sprintf(`"Collective name":%q,"In msg nelems":%d,"Out msg nelems":%d,"dtype":"Float","Group size":4,"Process Group Name":"0","Seq":%d`,
					name, c.in, c.out, seq)
			}
			// Each rank has its own base time, and its clock is 7 µs ahead of the last.
			shift := 100_000 - 1000*rank + 7*rank
			traces = append(traces, indexOf(t, traceOf(fmt.Sprintf(`"baseTimeNanoseconds": %d,`, 1_000_000*(rank+1)),
				kernel("ncclDevKernel_Generic", shift, 10, args("barrier", 1)),
				kernel("ncclDevKernel_Generic", shift+1000+100*rank, 1300-100*rank, args(c.name, 2)))))
		}
		r, report := analysed(nil, traces...)
		rows := report.Table("collectives")
		algorithm, _ := rows.Cell(0, "algbw_gbps").(float64)
		bus, _ := rows.Cell(0, "busbw_gbps").(float64)
		if algorithm != 4 || math.Abs(bus-c.bus) > 1e-9 || rows.Cell(0, "last_rank") != int64(3) || r.Clocks[3].Offset != 21_000 {
			t.Errorf("%s: got %v, clocks %v", c.name, rows.Rows()[0], r.Clocks)
		}
	}
}

func TestCallsWithoutTheirKernelsAreNotCalledNoCommunication(t *testing.T) {
	trace := traceOf("", `{"ph":"X","cat":"user_annotation","name":"nccl:all_reduce","pid":1,"tid":1,"ts":10,"dur":5}`)
	if got := reportOf(indexOf(t, trace)).Headlines[0]; !strings.HasPrefix(got, "The host made 1 call to communicate") {
		t.Errorf("got %q", got)
	}
}

func TestHeadlineOfRanksThatNeverWait(t *testing.T) {
	const want = "On average, a rank spends 10.0 µs communicating: no visible waiting for other ranks, at most 10.0 µs in transfer."
	if got := twoOfThree(t).Headlines[0]; got != want {
		t.Errorf("got %q", got)
	}
}
