package accuracy

import (
	"testing"
	"time"

	"github.com/kinetrace/kinetrace/internal/engine"
)

// These traces are from bench/accuracy/gpu.py on an H100 with PyTorch 2.11. The steps before
// and after each change were timed with CUDA events, in microseconds.
type gpuPair struct {
	name, change  string
	before, after time.Duration
}

func (p gpuPair) input() engine.Input { return recorded("h100/" + p.name + ".json.gz") }

func TestSavingsOnAnH100(t *testing.T) {
	for _, p := range []gpuPair{
		{"fp32_to_tf32", "fp32_matmul", 15_860, 2180},
		{"gemm_shape", "gemm_shape", 25_990, 3720},
		{"far_from_roof", "far_from_roof", 79_800, 3910},
		{"pageable_copy", "pageable_copy", 31_250, 10_070},
		{"dataloader", "dataloader", 27_890, 8900},
	} {
		findings := ask(t, &engine.Summary{Input: p.input()}, "findings")
		if code := findings.Cell(0, "code"); code != p.change {
			t.Errorf("%s: the top finding is %v", p.name, code)
		}
		within(t, p.name, findings.Cell(0, "cost_us_per_step"), (p.before-p.after)*time.Microsecond, costTolerance)
	}
}

func TestScalesOnAnH100(t *testing.T) {
	for _, p := range []gpuPair{
		{"side_stream", "op:^side$=0.25", 20_230, 14_180},
		{"hidden_stream", "op:^main$=0.25", 20_230, 14_180},
		{"host_takes_over", "op:^layer$=0.25", 20_230, 10_580},
		{"gpu_takes_over", "host:^python$=0.25", 21_680, 10_730},
	} {
		total := ask(t, &engine.WhatIf{Input: p.input(), Scales: []string{p.change}}, "total")
		within(t, p.name, total.Cell(0, "recorded_us"), p.before*time.Microsecond, 0.01)
		within(t, p.name, total.Cell(0, "predicted_us"), p.after*time.Microsecond, tolerance)
	}
}
