package analysis

import (
	"slices"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

func TestThroughput(t *testing.T) {
	const ms = 1_000_000
	step := func(annotation string, length int64) *index.StepInfo {
		_, batch := event.ServerAnnotation(annotation)
		return &index.StepInfo{Batch: batch, Window: interval.Interval{End: length * ms}}
	}
	decode := []*index.StepInfo{step("step[DECODE bs=9]", 10), step("step[DECODE bs=1]", 40)}
	held, staged := step("step[DECODE bs=4]", 10), step("step[DECODE bs=4]", 10)
	held.Held, staged.Batch.Pipelined = index.Held{Requests: 1, Time: 100 * ms}, true
	for name, c := range map[string]struct {
		steps []*index.StepInfo
		want  Throughput
	}{
		"each token counts once":   {decode, Throughput{200, 0, TokenTimes{13 * ms, 10 * ms, 40 * ms, 40 * ms}, false}},
		"ranks share their tokens": {slices.Concat(decode, decode), Throughput{200, 0, TokenTimes{13 * ms, 10 * ms, 40 * ms, 40 * ms}, false}},
		"a prefill holds one up":   {[]*index.StepInfo{held}, Throughput{400, 0, TokenTimes{35 * ms, 10 * ms, 110 * ms, 110 * ms}, true}},
		"a pipeline's stage":       {[]*index.StepInfo{staged}, Throughput{TokensPerS: 400}},
		"prefill":                  {[]*index.StepInfo{step("step[EXTEND bs=2 toks=500]", 100)}, Throughput{TokensPerS: 5000}},
		"drafts":                   {[]*index.StepInfo{step("execute_context_0(0)_generation_4(16)", 10)}, Throughput{LeastTokensPerS: 400}},
		"drafts beside a prefill":  {[]*index.StepInfo{step("execute_context_1(9)_generation_4(16)", 10)}, Throughput{}},
		"training":                 {[]*index.StepInfo{step("ProfilerStep#1", 10)}, Throughput{}},
	} {
		if got := ThroughputOf(c.steps); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
