package roofline

import (
	"cmp"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
)

// A Model is an op with given arguments on a given GPU.
type Model struct {
	Op     string
	Family Family
	Cost
	Roof Roof
	// PlainFP32 marks a matrix op whose kernels' names show that it ran in full
	// fp32, rather than in TF32 on tensor cores.
	PlainFP32 bool
}

// A Bound is what limits an op at best.
type Bound string

// The bounds. Without peaks, an op has neither.
const (
	ComputeBound Bound = "compute"
	MemoryBound  Bound = "memory"
)

// computeTime is how long the FLOPs take at the peak rate in ns, or 0 if that is unknown.
func (m *Model) computeTime() float64 {
	if m.Roof.TFLOPS == 0 {
		return 0
	}
	return m.FLOPs / (m.Roof.TFLOPS * 1e3)
}

// Ideal returns the roofline time of one call in ns, and what sets it. The
// bound is "" when a peak that matters is unknown.
func (m *Model) Ideal() (float64, Bound) {
	if m.Roof.GBps == 0 || m.Roof.TFLOPS == 0 && m.Family.IsMatrix() {
		return 0, ""
	}
	if memory := m.Bytes / m.Roof.GBps; memory >= m.computeTime() {
		return memory, MemoryBound
	}
	return m.computeTime(), ComputeBound
}

// disproved returns the size that must be wrong if a call took only this long, or "".
// That is for sizes that the op was not given. Exact ones can beat the roof from a cache.
func (m *Model) disproved(time int64, late bool) string {
	ideal, _ := m.Ideal()
	switch {
	case m.Family == MoE && m.computeTime() > float64(time):
		return localExperts
	case m.Family != Attention || !late || ideal <= float64(time):
		return ""
	case strings.Contains(m.Assumed, noWindow):
		return slidingWindow
	}
	return "the keys that were read"
}

// A Shape is all the calls of one Model.
type Shape struct {
	Model
	Calls, Kernels int64
	Time           int64  // the union of each call's work, summed; on a CPU, the calls' durations
	Kernel         string // the longest of the first call
}

// Efficiency is roofline time over measured time: 1 at the roof, and never more.
func (s *Shape) Efficiency() (fraction float64, known bool) {
	if _, bound := s.Ideal(); bound == "" || s.Time == 0 || s.FewerExperts() {
		return 0, false
	}
	return min(1, s.overRoof()), true
}

func (s *Shape) overRoof() float64 {
	ideal, _ := s.Ideal()
	return ideal * float64(s.Calls) / float64(s.Time)
}

// FewerExperts reports a mixture of experts that ran faster than its weights could be read if
// routing were even. Its FLOPs hold, but its bytes and its distance from the roof are unknown.
func (s *Shape) FewerExperts() bool {
	ideal, _ := s.Ideal()
	return s.Family == MoE && ideal*float64(s.Calls) > float64(s.Time)
}

// Recoverable is the time that running at the roof would save, or 0 if unknown.
func (s *Shape) Recoverable() int64 {
	if efficiency, known := s.Efficiency(); known && efficiency < 1 {
		return int64(float64(s.Time) * (1 - efficiency))
	}
	return 0
}

// The shares of the roofline that a good kernel reaches. Attention and experts do much
// besides their products, and reach less of peak arithmetic.
const attainable, attainableBesidesGEMM = 0.6, 0.4

// Attainable returns the share of its roofline that a good kernel reaches.
func (s *Shape) Attainable() float64 {
	if _, bound := s.Ideal(); bound == ComputeBound && s.Family != GEMM {
		return attainableBesidesGEMM
	}
	return attainable
}

// LikelyGain is the time that a good kernel would save, or 0 if unknown.
func (s *Shape) LikelyGain() int64 {
	if efficiency, known := s.Efficiency(); known {
		return int64(float64(s.Time) * max(0, 1-efficiency/s.Attainable()))
	}
	return 0
}

// OverPeak reports an op that beat its roofline time. No GPU beats its peaks, so it moved
// or computed less than the model, and counts as being at the roof.
func (s *Shape) OverPeak() bool {
	_, known := s.Efficiency()
	return known && s.overRoof() > 1
}

// launchSized is the mean length, in ns, below which a kernel's fixed cost dominates.
const launchSized = 5000

// LaunchSized reports kernels so short that only fewer of them would help.
func (s *Shape) LaunchSized() bool { return s.Time < launchSized*s.Kernels }

func (s *Shape) add(other *Shape) {
	s.Calls += other.Calls
	s.Kernels += other.Kernels
	s.Time += other.Time
}

// compareShapes puts the most recoverable time first. Callers sort stably.
func compareShapes(a, b Shape) int {
	return cmp.Or(cmp.Compare(b.Recoverable(), a.Recoverable()), cmp.Compare(b.Time, a.Time), cmp.Compare(a.Op, b.Op), cmp.Compare(a.Dims, b.Dims))
}

// MostRecoverable returns the first n rows of the table of shapes, in a copy that
// does not keep the trace in memory.
func (s *Summary) MostRecoverable(n int) (shapes []Shape) {
	for _, at := range list.Top(s.Shapes, n, func(a, b *Shape) int { return compareShapes(*a, *b) }) {
		shape := s.Shapes[at]
		shape.Op, shape.Kernel = strings.Clone(shape.Op), ""
		shapes = append(shapes, shape)
	}
	return shapes
}
