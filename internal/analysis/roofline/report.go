package roofline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
)

// Tables names the tables of the report.
func Tables() []string {
	return []string{"shapes", "ops", "families", "unmodelled", "triton", "steps", "peaks"}
}

// Report builds the tables.
func (m *Merged) Report() *table.Report {
	r := &table.Report{}
	m.headlines(r)
	m.shapesTable(r)
	m.groupTable(r, "ops", "By op", table.Name("op"), func(s *Shape) string { return s.Op }).Hidden = true
	m.familiesTable(r)
	m.unmodelledTable(r)
	m.tritonTable(r)
	m.stepsTable(r)
	m.peaksTable(r)
	m.warnings(r)
	return r
}

func (m *Merged) headlines(r *table.Report) {
	what := "GPU compute time"
	if m.OnCPU {
		what = "CPU op time (the trace has no GPU work)"
	}
	if m.Traces > 1 {
		what += " in " + table.Plural(m.Traces, "trace")
	}
	if m.Compute == 0 {
		r.Headlinef("No op or kernel takes any time, so there is nothing to model.")
		return
	}
	r.Headlinef("The roofline covers %s of the %s of %s.%s",
		table.FormatShare(m.Modelled, m.Compute), table.FormatDuration(m.Compute), what, m.recoverableSentence())
	switch text := m.utilisationSentence(); {
	case m.OnlyLaunches:
		r.Headlinef("The ops ran on a GPU whose work is not in the trace. These are only their launch times, so there are no rates.")
	case m.MissingWork != "":
		r.Headlinef("The process had a GPU, but none of its work is in the trace. The rates are valid only if the ops ran on the CPU.")
	case text != "":
		r.Headlinef("%s", text)
	}
	for _, text := range m.peakSentences() {
		r.Headlinef("%s", text)
	}
}

func (m *Merged) utilisationSentence() string {
	sum, n := m.WholeSteps()
	missed := table.FormatShare(sum.Missed, sum.Missed+sum.Counted)
	if sum.Missed > sum.Counted {
		return fmt.Sprintf("FLOP utilisation is unknown: %s of matmul kernel time has no FLOP count.", missed)
	}
	if sum.FLOPs == 0 || sum.Window <= 0 {
		return ""
	}
	span := table.Plural(n, "complete step")
	if m.WholeTrace {
		span = "the whole trace"
	}
	text := fmt.Sprintf("Matmul throughput averages %s TFLOP/s over %s", formatRate(sum.FLOPs/float64(sum.Window)/1e3), span)
	if fraction, known := sum.Utilisation(); known {
		text += ": " + table.FormatPercent(100*fraction) + " FLOP utilisation"
	}
	if sum.Missed > 0 {
		text += ", not counting the " + missed + " of matmul kernel time that has no FLOP count"
	}
	if 4*sum.Unclassed > sum.Counted {
		text += ". It is higher if the " + table.FormatDuration(sum.Unclassed) + " of unrecognised kernels are matmuls too"
	}
	if m.CutShort {
		text += ". That may be too low, since a truncated file has lost some work"
	}
	return text + "."
}

func (m *Merged) recoverableSentence() string {
	var recoverable int64
	for i := range m.Shapes {
		recoverable += m.Shapes[i].Recoverable()
	}
	if recoverable == 0 {
		return ""
	}
	return fmt.Sprintf(" Running at the roofline would save %s.", table.FormatDuration(recoverable))
}

func formatRate(rate float64) string { return table.Float("rate").Format(rate) }

// roofs lists the peaks that were used.
func (m *Merged) roofs() []Roof {
	var used list.Tally[Roof, Roof]
	for i := range m.Shapes {
		if roof := m.Shapes[i].Roof; roof.GBps > 0 || roof.TFLOPS > 0 {
			used.Position(roof, roof)
		}
	}
	slices.SortStableFunc(used.Rows, func(a, b Roof) int {
		return cmp.Or(cmp.Compare(a.GPU, b.GPU), cmp.Compare(b.TFLOPS, a.TFLOPS), cmp.Compare(a.Precision, b.Precision))
	})
	return used.Rows
}

func (m *Merged) peakSentences() (sentences []string) {
	var byGPU list.Tally[string, []string]
	for _, roof := range m.roofs() {
		label := roof.GPU
		if roof.Detected == byProperties {
			label += " (identified by its SM count and memory)"
		}
		if strings.HasPrefix(roof.Source, "flags") {
			label += " (with overrides)"
		}
		start := []string{label + ": " + formatRate(roof.GBps) + " GB/s"}
		if roof.GBps == 0 {
			start[0] = label + ": bandwidth unknown"
		}
		if parts := byGPU.Row(label, start); roof.TFLOPS > 0 {
			*parts = append(*parts, fmt.Sprintf("%s %s TFLOP/s", roof.Precision, formatRate(roof.TFLOPS)))
		}
	}
	for _, parts := range byGPU.Rows {
		sentences = append(sentences, "Peak rates of "+strings.Join(parts, ", ")+".")
	}
	return sentences
}

// advice says how to close the gaps that the user can close.
var advice = []struct {
	gap  Gap
	text string
}{
	{NoShapes, "has no shapes: profile with record_shapes=True"},
	{NoValues, "needs arguments such as strides, dims and masks: profile with record_shapes=True on a PyTorch that writes Concrete Inputs"},
	{Replayed, "was replayed from CUDA graphs: use --capture with a trace of their capture, recorded with record_shapes=True"},
	{NoOp, "was launched outside any recorded op: profile with ProfilerActivity.CPU and record_shapes=True"},
}

// strayWork is the percentage of launches outside any op that needs no explaining.
const strayWork = 10

func (m *Merged) warnOfMissingSizes(r *table.Report) {
	var bySize list.Tally[string, int64]
	for _, u := range m.Unmodelled {
		if u.Missing != "" {
			*bySize.Row(u.Missing, 0) += u.Time
		}
	}
	for i, size := range bySize.Keys {
		remedy := ""
		if size == contextLengths {
			remedy = ": only detailed step annotations record them, as in execute_..._generation_8(sq8sk4096...)"
		} else if !strings.Contains(size, " ") { // the key of a config
			remedy = ": use --model with a config.json that has that key"
		}
		r.Warnf(string(MissingSizes), "%s of the time has no estimate, because the trace lacks %s%s", table.FormatShare(bySize.Rows[i], m.Compute), size, remedy)
	}
}

func (m *Merged) warnings(r *table.Report) {
	byGap := map[Gap]int64{}
	for _, u := range m.Unmodelled {
		byGap[u.Gap] += u.Time
	}
	for _, a := range advice {
		if share := 100 * float64(byGap[a.gap]) / float64(max(1, m.Compute)); share > 0 && (a.gap != NoOp || share > strayWork) {
			if a.gap == NoShapes && !m.ShapesOff {
				a.text = "is in ops that have no shapes, although the trace has them for other ops"
			}
			r.Warnf(string(a.gap), "%s of the time %s", table.FormatPercent(share), a.text)
		}
	}
	m.warnOfMissingSizes(r)
	var unrated []string
	for i := range m.Shapes {
		s := &m.Shapes[i]
		if _, bound := s.Ideal(); bound == "" && !m.OnCPU {
			name := s.Roof.GPU
			if s.Roof.GBps > 0 {
				name += " in " + string(s.Roof.Precision)
			}
			unrated = append(unrated, name)
		}
	}
	slices.Sort(unrated)
	if len(unrated) > 0 {
		r.Warnf("unknown_peak", "no peaks are known for %s, so rates have no percentages: pass --gpu, --specs, or --peak-tflops and --peak-gbps",
			strings.Join(slices.Compact(unrated), ", "))
	}
	if m.MissingWork != "" {
		r.Warnf("no_device_work", "the trace shows signs of a GPU but has none of its work: %s", m.MissingWork)
	}
	if m.LeftOut > 0 {
		r.Warnf("no_device_work", "left out %s without GPU work", table.Plural(m.LeftOut, "trace"))
	}
}
