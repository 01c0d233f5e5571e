package diagnosis

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Workload is what the user says that the whole job does in one step of the optimizer. 0 is unknown.
type Workload struct{ FLOPs, Tokens float64 }

// Arithmetic is what model FLOPs utilisation (MFU) needs of one trace.
type Arithmetic struct {
	roofline.Capacity
	// The rest is summed over the whole steps.
	FLOPs float64
	Time  int64
	// Counted is the time of the kernels that FLOPs has, and Uncounted of those that may multiply matrices too.
	Counted, Uncounted int64
}

func (p *pass) arithmetic() Arithmetic {
	a := Arithmetic{Capacity: p.roofline.Capacity(p.Index, p.options.Peaks)}
	for _, s := range p.roofline.Steps {
		if !s.Partial {
			a.FLOPs, a.Time = a.FLOPs+s.FLOPs-s.SurplusFLOPs, a.Time+s.Window
			a.Counted, a.Uncounted = a.Counted+s.Counted, a.Uncounted+s.Missed+s.Unclassed
		}
	}
	return a
}

// Utilisation is how fast a job trains. What is unknown is 0.
type Utilisation struct {
	TokensPerS float64
	MFU        float64 // in percent
	Modelled   bool    // its FLOPs are the roofline's, not the user's
	Coverage   float64 // of those, in percent of the kernel time that may have any

	Precision     roofline.Precision
	PrecisionSeen bool
	PeakTFLOPS    float64 // the mean of the GPUs
	GPUs          float64 // that the FLOPs are divided among
	Extrapolated  bool    // some of those are of absent ranks

	unknown string // why something that the user asked for is unknown
	onHost  bool
	// noUpdate is set if a Workload is held to steps that train without an optimizer.
	noUpdate bool
}

// nearlyAll is the percentage of kernel time that modelled FLOPs must cover.
const nearlyAll = 95

func (j *job) utilisation(r *Result, passes *breakdown.Passes) (u Utilisation) {
	given := j.options.Workload
	if why := j.whyNoWholeStep(r); why != "" {
		if given != (Workload{}) {
			u.unknown = "MFU and tokens per second are unknown: " + why
		}
		return u
	}
	seconds := float64(r.Step) / 1e9
	u.TokensPerS = given.Tokens / seconds
	update := passes.Total[index.OptimizerPass]
	u.noUpdate = given != (Workload{}) && passes.Trains && update.Host == 0 && update.Compute == 0

	var sum Arithmetic
	var ranks []roofline.Capacity
	for i, t := range j.traces {
		a := &t.Value.Arithmetic
		sum.Counted, sum.Uncounted = sum.Counted+a.Counted, sum.Uncounted+a.Uncounted
		// Beside ranks with GPUs, one without is no part of the capacity.
		if (i == 0 || j.traces[i-1].Rank != t.Rank) && (t.Value.Devices > 0 || r.Devices == 0) {
			ranks = append(ranks, a.Capacity)
		}
	}
	u.Modelled, u.onHost = given.FLOPs == 0, r.Devices == 0
	u.Coverage = 100 * float64(sum.Counted) / float64(max(1, sum.Counted+sum.Uncounted))
	if len(ranks) == 0 || u.Modelled && (!passes.Trains || u.onHost || u.Coverage < nearlyAll) {
		if given.Tokens > 0 && !u.onHost {
			u.unknown = "MFU needs --flops-per-step, or a trace with record_shapes=True in which nearly all matmul kernels have FLOP counts"
		}
		return u
	}
	u.Precision, u.PrecisionSeen = roofline.JobPrecision(ranks)
	peak := 0.0
	for _, rank := range ranks {
		for _, device := range rank.Devices {
			if device.TFLOPS[u.Precision] == 0 {
				if !u.Modelled {
					u.unknown = fmt.Sprintf("MFU is unknown: give the peak of %s, as in --peak-tflops %s=RATE", device.GPU, u.Precision)
				}
				return u
			}
			peak, u.GPUs = peak+device.TFLOPS[u.Precision], u.GPUs+1
		}
	}
	u.PeakTFLOPS = math.Round(1e9*peak/u.GPUs) / 1e9 // without the error of the sum
	switch {
	case u.Modelled:
		u.MFU = j.modelledMFU(u.Precision)
	case r.WorldSize == 0 && (j.options.RanksChosen || u.GPUs == 1 && communicates(passes)):
		u.unknown = "MFU is unknown, since the traces do not say how many ranks the job has: pass the traces of all ranks"
	default:
		if u.Extrapolated = r.WorldSize > r.Ranks; u.Extrapolated {
			u.GPUs *= float64(r.WorldSize) / float64(r.Ranks)
		}
		u.MFU = 100 * given.FLOPs / (seconds * u.GPUs * u.PeakTFLOPS * 1e12)
	}
	return u
}

func communicates(passes *breakdown.Passes) bool {
	return slices.ContainsFunc(passes.Total[:], func(t breakdown.PassTime) bool { return t.Comm > 0 })
}

// whyNoWholeStep returns why the job's mean step is not one that a Workload describes, or "".
func (j *job) whyNoWholeStep(r *Result) string {
	switch {
	case r.Step == 0 || r.StepSource == index.WholeTrace:
		return "there are no step markers; call prof.step(), or pass --step-marker REGEX"
	case r.AllPartial:
		return "no complete step was recorded"
	case len(r.Spreads) > 1:
		return "the steps belong to several phases; choose one with --phase"
	case slices.ContainsFunc(j.steps, func(s *rankStep) bool { return s.Cycle.Apart }):
		return "these steps are microbatches, not a full gradient accumulation cycle"
	}
	return ""
}

// modelledMFU holds each trace's FLOPs to its own devices, so it needs no absent rank.
func (j *job) modelledMFU(precision roofline.Precision) float64 {
	var done, possible float64
	for _, t := range j.traces {
		a := &t.Value.Arithmetic
		for _, device := range a.Devices {
			possible += device.TFLOPS[precision] * 1e3 * float64(a.Time)
		}
		done += a.FLOPs
	}
	return 100 * done / max(1, possible)
}

func (u *Utilisation) sentence() string {
	var sentences []string
	if u.TokensPerS >= 100 {
		sentences = append(sentences, "Throughput is "+table.FormatCount(int64(u.TokensPerS+0.5))+" tokens per second.")
	} else if u.TokensPerS > 0 {
		sentences = append(sentences, fmt.Sprintf("Throughput is %.3g tokens per second.", u.TokensPerS))
	}
	if u.MFU > 0 {
		peak := fmt.Sprintf("%.5g TFLOP/s in %s", u.PeakTFLOPS, u.Precision)
		if !u.PrecisionSeen {
			peak += " (assumed)"
		}
		text := fmt.Sprintf("MFU is %s of %s", table.FormatPercent(u.MFU), peak)
		switch gpus := int(u.GPUs + 0.5); {
		case u.Modelled:
			text += ", with FLOPs estimated from shapes, excluding recompute"
		case u.onHost:
			text += " on " + table.Plural(gpus, "rank")
		default:
			text += " on " + table.Plural(gpus, "GPU")
		}
		if u.Extrapolated {
			text += ", assuming the missing ranks are like these"
		}
		sentences = append(sentences, text+".")
		if u.MFU > 100 {
			sentences = append(sentences, "That is impossible: see the warning.")
		}
	}
	if u.noUpdate && len(sentences) > 0 {
		sentences = append(sentences, "No step runs an optimizer, though. If these are microbatches, that is too high: record full accumulation cycles.")
	}
	if u.unknown != "" {
		sentences = append(sentences, u.unknown+".")
	}
	return strings.Join(sentences, " ")
}

func (u *Utilisation) warn(report *table.Report) {
	if u.MFU > 100 {
		report.Warnf("mfu_over_peak", "an MFU of %s is impossible: check that the FLOPs are for one step, that the job has %s, "+
			"and that its matmuls run in %s; --peak-tflops sets another peak", table.FormatPercent(u.MFU), table.Plural(int(u.GPUs+0.5), "GPU"), u.Precision)
	}
}

func utilisationColumns() []table.Column {
	return []table.Column{
		table.Percent("mfu_pct").As("MFU").Optional(), table.Text("flops_source").Hidden(), table.Text("peak_precision").Hidden(),
		table.Float("peak_tflops").Hidden(), table.Count("microbatches").Optional(),
	}
}

func (t *Training) cells() []any {
	source, known := "given", t.MFU > 0
	if t.Modelled {
		source = "modelled"
	}
	return []any{table.NonZero(t.MFU), table.If(known, source), table.If(known, string(t.Precision)), table.If(known, t.PeakTFLOPS), table.NonZero(t.Microbatches)}
}
