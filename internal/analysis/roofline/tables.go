package roofline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
)

// timeColumns are gpu_us and cpu_us, of which a report fills one.
func (m *Merged) timeColumns() (gpu, cpu table.Column) {
	gpu, cpu = table.Duration("gpu_us").Sum().As("time"), table.Duration("cpu_us").Sum().As("time")
	if m.OnCPU {
		return gpu.Hidden(), cpu
	}
	return gpu, cpu.Hidden()
}

func (m *Merged) gpuTime(ns int64) any { return table.If(!m.OnCPU, ns) }
func (m *Merged) cpuTime(ns int64) any { return table.If(m.OnCPU, ns) }

// rate is absent where times are only those of launching ops.
func (m *Merged) rate(value float64) any { return table.If(!m.OnlyLaunches, value) }

// rated hides a column that needs peaks when there are none.
func (m *Merged) rated(c table.Column) table.Column {
	if !slices.ContainsFunc(m.Shapes, func(s Shape) bool { return s.Roof.GBps > 0 }) {
		return c.Hidden()
	}
	return c
}

// abbreviations leave room in text for the shape.
var abbreviations = strings.NewReplacer(
	"aten::_scaled_dot_product_", "", "aten::native_", "", "aten::cudnn_", "", "aten::miopen_", "", "aten::", "",
	"convolution", "conv", "attention", "attn", "_backward", "_bwd", "_fused_", "_",
	"_with_output", "", "vllm::", "", "sgl_kernel::", "", "_C_cache_ops::", "",
)

func (m *Merged) shapesTable(r *table.Report) {
	gpu, cpu := m.timeColumns()
	t := r.Add("shapes", "Shapes by potential saving",
		table.Name("op").Hidden(), table.Name("short_op").As("op"), table.Name("shape"), table.Text("dtype"), table.Count("calls").Sum().Optional(), gpu, cpu,
		table.Float("tflops").As("TFLOP/s"), table.Float("gbps").As("GB/s"), m.rated(table.Text("bound")),
		m.rated(table.Percent("roofline_pct").As("roofline")), m.rated(table.Duration("recoverable_us").Sum().As("saving")),
		m.rated(table.Text("marks").As(" ")),
		table.Text("family").Hidden(), table.Count("batch").Hidden(), table.Count("m").Hidden(), table.Count("n").Hidden(), table.Count("k").Hidden(),
		table.Count("flops").Hidden(), table.Bytes("bytes").Hidden(), table.Float("flops_per_byte").Hidden(),
		table.Bool("over_peak").Hidden(), table.Bool("launch_sized").Hidden(), table.Text("misaligned").Hidden(), table.Bool("plain_fp32").Hidden(),
		table.Text("gpu").Hidden(), table.Text("precision").Hidden(), table.Float("peak_tflops").Hidden(), table.Float("peak_gbps").Hidden(),
		table.Name("kernel").Hidden(), table.Float("experts_read").Hidden(), table.Text("assumes").Hidden(),
		m.rated(table.Duration("likely_gain_us").Sum().Optional()))
	t.Top = cmp.Or(m.Top, 12)
	if t.Columns[t.Index("bound")].IsHidden {
		t.Title = "Shapes by time"
	}
	for i := range m.Shapes {
		s := &m.Shapes[i]
		_, bound := s.Ideal()
		efficiency, known := s.Efficiency()
		perNS, isGEMM := float64(s.Calls)/float64(s.Time), s.Family == GEMM
		t.Row(s.Op, abbreviations.Replace(s.Op), s.Dims, s.DType, s.Calls, m.gpuTime(s.Time), m.cpuTime(s.Time),
			m.rate(s.FLOPs*perNS/1e3), table.If(!s.FewerExperts(), m.rate(s.Bytes*perNS)), table.NonZero(bound),
			table.If(known, 100*efficiency), table.If(known, s.Recoverable()), marksOf(s),
			s.Family, table.If(isGEMM, s.Batch), table.If(isGEMM, s.M), table.If(isGEMM, s.N), table.If(isGEMM, s.K),
			int64(s.FLOPs), int64(s.Bytes), s.FLOPs/s.Bytes,
			table.If(known, s.OverPeak()), s.LaunchSized(), table.NonZero(s.Misaligned), s.PlainFP32,
			table.NonZero(s.Roof.GPU), table.NonZero(s.Roof.Precision), table.NonZero(s.Roof.TFLOPS), table.NonZero(s.Roof.GBps),
			table.NonZero(s.Kernel), table.NonZero(s.ExpertsRead), table.NonZero(s.Assumed), table.If(known, s.LikelyGain()))
	}
	if !t.Columns[t.Index("bound")].IsHidden {
		t.Notef("The saving assumes that a shape reaches the roofline. Findings and likely_gain_us assume %.0f%% of it, which good kernels reach, or %.0f%% for compute-bound ops other than GEMMs.",
			100*attainable, 100*attainableBesidesGEMM)
	}
	m.explainMarks(t)
}

var marks = []struct {
	letter, meaning string
	applies         func(*Shape) bool
}{
	{"!", "it beats the roofline, and is shown as 100%. Its data is in cache, it does less work than estimated (as Winograd does), or the peaks are wrong", (*Shape).OverPeak},
	{"E", "it is faster than even routing allows, so fewer experts were read, and the bytes are unknown", (*Shape).FewerExperts},
	{"L", "its kernels take under 5 µs, so only fusing or batching will help", (*Shape).LaunchSized},
	{"A", "the rows of a matrix are not aligned to 16 bytes, so pad that dimension", func(s *Shape) bool { return s.Misaligned != "" && s.Kernels > 0 }},
	{"F", "it runs in full fp32, and is compared with the fp32 peak. TF32 and 16-bit peaks are higher", func(s *Shape) bool { return s.PlainFP32 }},
}

func marksOf(s *Shape) (letters string) {
	for _, mark := range marks {
		if mark.applies(s) {
			letters += mark.letter
		}
	}
	if s.Assumed != "" {
		letters += "~"
	}
	return letters
}

func (m *Merged) explainMarks(t *table.Table) {
	if t.Columns[t.Index("marks")].IsHidden {
		return
	}
	shown := m.Shapes
	if t.Top > 0 {
		shown = shown[:min(t.Top, len(shown))]
	}
	for _, mark := range marks {
		if slices.ContainsFunc(shown, func(s Shape) bool { return mark.applies(&s) }) {
			t.Notef("Marked %s: %s.", mark.letter, mark.meaning)
		}
	}
	var assumptions []string
	furthest := 0.0
	for i := range shown {
		if s := &shown[i]; s.OverPeak() {
			furthest = max(furthest, s.overRoof())
		}
		if s := &shown[i]; s.Assumed != "" {
			assumptions = append(assumptions, abbreviations.Replace(s.Op)+" assumes "+strings.ReplaceAll(s.Assumed, "; ", " and "))
		}
	}
	if furthest > 0 {
		t.Notef("The fastest of those marked ! runs at %.2f times the roofline's speed.", furthest)
	}
	if slices.Sort(assumptions); len(assumptions) > 0 {
		t.Notef("Marked ~: the trace lacks a detail, so %s.", strings.Join(slices.Compact(assumptions), "; "))
	}
}

// A group is the sum of several shapes. Rated is the part of its time that has peaks.
type group struct {
	name                            string
	calls, time, rated, recoverable int64
	flops, bytes, ideal             float64
	bytesUnknown                    bool
}

func (m *Merged) groupTable(r *table.Report, name, title string, key table.Column, nameOf func(*Shape) string) *table.Table {
	var groups list.Tally[string, group]
	for i := range m.Shapes {
		s := &m.Shapes[i]
		g, calls := groups.Row(nameOf(s), group{name: nameOf(s)}), float64(s.Calls)
		g.calls, g.time, g.recoverable = g.calls+s.Calls, g.time+s.Time, g.recoverable+s.Recoverable()
		g.flops, g.bytes = g.flops+calls*s.FLOPs, g.bytes+calls*s.Bytes
		g.bytesUnknown = g.bytesUnknown || s.FewerExperts()
		if efficiency, known := s.Efficiency(); known {
			g.rated, g.ideal = g.rated+s.Time, g.ideal+efficiency*float64(s.Time)
		}
	}
	slices.SortStableFunc(groups.Rows, func(a, b group) int {
		return cmp.Or(cmp.Compare(b.recoverable, a.recoverable), cmp.Compare(b.time, a.time))
	})
	gpu, cpu := m.timeColumns()
	t := r.Add(name, title, key, table.Count("calls").Sum(), gpu, cpu, table.Percent("share_pct").Sum(),
		table.Float("tflops").As("TFLOP/s"), table.Float("gbps").As("GB/s"),
		m.rated(table.Percent("roofline_pct").As("roofline")), m.rated(table.Duration("recoverable_us").Sum().As("saving")))
	for _, g := range groups.Rows {
		t.Row(g.name, g.calls, m.gpuTime(g.time), m.cpuTime(g.time), table.Share(g.time, m.Compute),
			m.rate(g.flops/float64(g.time)/1e3), table.If(!g.bytesUnknown, m.rate(g.bytes/float64(g.time))), table.Share(g.ideal, float64(g.rated)), table.If(g.rated > 0, g.recoverable))
	}
	return t
}

func (m *Merged) familiesTable(r *table.Report) {
	t := m.groupTable(r, "families", "By family", table.Text("family"), func(s *Shape) string { return string(s.Family) })
	t.Top = table.All
	rest := func(name string, time int64, share any) {
		if time > 0 {
			t.Row(name, nil, m.gpuTime(time), m.cpuTime(time), share, nil, nil, nil, nil)
		}
	}
	rest("unmodelled", m.Compute-m.Modelled, table.Share(m.Compute-m.Modelled, m.Compute))
	rest("communication", m.Communication, nil)
	rest("transfers", m.Transfers, nil)
}

func (m *Merged) unmodelledTable(r *table.Report) {
	gpu, cpu := m.timeColumns()
	missing := table.Text("missing").ShownIf(slices.ContainsFunc(m.Unmodelled, func(u Unmodelled) bool { return u.Missing != "" }))
	t := r.Add("unmodelled", "Largest ops without an estimate",
		table.Name("name"), table.Text("reason"), table.Count("events").Sum(), gpu, cpu, table.Percent("share_pct").Sum(), missing)
	t.Top = 5
	for _, u := range m.Unmodelled {
		t.Row(u.Name, u.Gap, u.Events, m.gpuTime(u.Time), m.cpuTime(u.Time), table.Share(u.Time, m.Compute), table.NonZero(u.Missing))
	}
}

func (m *Merged) tritonTable(r *table.Report) {
	t := r.Add("triton", "Inductor's Triton kernels",
		table.Name("name"), table.Prose("fused_ops"), table.Count("calls").Sum(), table.Duration("gpu_us").Sum().As("time"), table.Path("source_file"))
	t.Top = 5
	for _, f := range m.Fused {
		t.Row(f.Name, table.NonZero(strings.Join(fusedOps(f.Name), " ")), f.Calls, f.Time, table.NonZero(f.File))
	}
}

func (m *Merged) stepsTable(r *table.Report) {
	t := r.Add("steps", "Matmul FLOPs by step",
		table.ID("rank"), table.ID("step"), table.Duration("window_us"), table.Float("flops"), table.Float("tflops").As("TFLOP/s"),
		table.Percent("utilisation_pct").Bar(), table.Percent("modelled_pct"), table.Bool("partial"))
	t.Hidden = true
	for _, s := range m.Steps {
		fraction, known := s.Utilisation()
		t.Row(s.Rank, s.Number, s.Window, s.FLOPs, s.FLOPs/float64(s.Window)/1e3, table.If(known, 100*fraction), table.Share(s.Counted, s.Counted+s.Missed), s.Partial)
	}
}

func (m *Merged) peaksTable(r *table.Report) {
	t := r.Add("peaks", "Peaks used",
		table.Text("gpu"), table.Text("detected_by"), table.Text("precision"),
		table.Float("peak_tflops").As("TFLOP/s"), table.Float("peak_gbps").As("GB/s"), table.Prose("source"))
	t.Hidden = true
	for _, roof := range m.roofs() {
		t.Row(roof.GPU, table.NonZero(roof.Detected), roof.Precision, table.NonZero(roof.TFLOPS), table.NonZero(roof.GBps), roof.Source)
	}
}
