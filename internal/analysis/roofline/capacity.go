package roofline

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Capacity is what a trace's devices could compute, as model FLOPs utilisation needs it.
type Capacity struct {
	// Devices are those that run the model. A trace without any has one, for its host.
	Devices []DeviceRates
	// MatrixTime is the time of matrix kernels by precision, which is "" if unknown.
	MatrixTime map[Precision]int64
	Given      []Precision // whose rates the user gave, ascending
}

// DeviceRates are the peaks of one device.
type DeviceRates struct {
	GPU    string
	TFLOPS map[Precision]float64
}

// Capacity finds the devices that share the model's work.
func (a *Analysis) Capacity(x *index.Index, o Overrides) Capacity {
	c := Capacity{MatrixTime: map[Precision]int64{}, Given: slices.Sorted(maps.Keys(o.tflops))}
	var named list.Tally[string, int64]
	computing, most := make([]int64, len(x.Devices)), int64(0)
	for i, device := range x.Devices {
		for _, id := range device.Work {
			w := &x.Work[id]
			if w.Class.IsCompute() {
				computing[i] += w.Length()
			}
			if shape := a.Of(id); shape != nil && shape.Family.IsMatrix() {
				c.MatrixTime[shape.Roof.Precision] += w.Length()
			} else if w.Class.IsMatrix() {
				*named.RowBy(x.WorkNameID(id), x.WorkName(id), 0) += w.Length()
			}
		}
		most = max(most, computing[i])
	}
	for i, kernel := range named.Keys {
		c.MatrixTime[precisionInName(kernel)] += named.Rows[i]
	}
	for i, device := range x.Devices {
		// A process often touches another device with a stray copy or fill.
		if 100*computing[i] >= most {
			p := o.apply(x.Trace.Meta().GPU(device.ID))
			c.Devices = append(c.Devices, DeviceRates{p.name, p.tflops})
		}
	}
	if len(x.Devices) == 0 {
		c.Devices = []DeviceRates{{cmp.Or(o.gpu.name, "the host"), o.tflops}}
		if o.gpu.name != "" {
			c.Devices[0].TFLOPS = o.apply(x.Trace.Meta().GPU(0)).tflops
		}
	}
	return c
}

// precisionInName recognises the matrix kernels that multiply fp32 tensors.
func precisionInName(kernel string) Precision {
	name := strings.ToLower(kernel)
	has := func(word string) bool { return strings.Contains(name, word) }
	switch {
	case has("tf32"), has("xf32"), has("tfloat32"), has("_80_tensorop_s1688") && !has("f16"):
		return tf32
	case has("sgemm"), has("scudnn"), has("f32f32_f32f32_f32"):
		return fp32
	}
	return ""
}

// JobPrecision chooses the peak that a job is held to, and says whether the traces bear it out.
//
// That is the precision of most of its matrix time. Narrower ones are held to the 16-bit peak, as
// published figures are, unless the user gave a rate for such a precision and none for 16 bits.
func JobPrecision(ranks []Capacity) (precision Precision, isSeen bool) {
	times, all := map[Precision]int64{}, int64(0)
	for _, c := range ranks {
		for p, time := range c.MatrixTime {
			times[p], all = times[p]+time, all+time
		}
	}
	if times[tf32] > times[fp32] { // by default, convolutions use TF32 and matrix products do not
		times[tf32], times[fp32] = times[tf32]+times[fp32], 0
	}
	given, rates := ranks[0].Given, ranks[0].Devices[0].TFLOPS
	candidates := []Precision{"bf16", "fp16"}
	for _, p := range []Precision{"fp16", tf32, fp32, "fp64"} {
		if 2*times[p] > all {
			candidates = []Precision{p}
			if p == "fp16" {
				candidates = append(candidates, "bf16")
			}
		}
	}
	first := func(wanted func(Precision) bool, among ...Precision) {
		if at := slices.IndexFunc(among, wanted); at >= 0 && precision == "" {
			precision = among[at]
		}
	}
	isGiven := func(p Precision) bool { return slices.Contains(given, p) }
	first(isGiven, candidates...)
	first(isGiven, "fp8", "fp4", "int8")
	first(func(p Precision) bool { return rates[p] > 0 }, candidates...)
	if len(given) == 1 && 2*times[""] >= all {
		first(isGiven, given...)
	}
	precision = cmp.Or(precision, candidates[0])
	return precision, 2*times[precision] > all
}
