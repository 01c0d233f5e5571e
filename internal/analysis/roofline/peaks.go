package roofline

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/event"
)

// A Precision names one of a GPU's peak rates: a DType's name, or "tf32".
type Precision string

const (
	tf32 Precision = "tf32"
	fp32 Precision = "fp32"
)

var precisions = []string{"fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "fp4", "int8"}

// Overrides replace what the trace says of the GPU, and add what it does not say of
// the model and its ops. The zero value changes nothing.
type Overrides struct {
	specs  specs
	config config
	gpu    gpu
	tflops rates
	gbps   float64
}

// Given is what a user says of the GPU and the model. Any of it may be empty.
type Given struct {
	GPU    string
	TFLOPS []string // each as PRECISION=RATE
	GBps   float64
	// Model is a Hugging Face config.json, and Specs a file of GPUs and formulas.
	Model, Specs File
}

// A File is the text of a file, with its path for messages.
type File struct {
	Path string
	Text []byte
}

// ParseOverrides checks what a user gave.
func ParseOverrides(given Given) (o Overrides, err error) {
	name, tflops, gbps := given.GPU, given.TFLOPS, given.GBps
	o = Overrides{tflops: rates{}, gbps: gbps}
	if given.Model.Path != "" {
		if o.config, err = parseConfig(given.Model.Text); err != nil {
			return o, fmt.Errorf("--model %s: %w", given.Model.Path, err)
		}
	}
	if given.Specs.Path != "" {
		if o.specs, err = parseSpecs(given.Specs.Text); err != nil {
			return o, fmt.Errorf("--specs %s: %w", given.Specs.Path, err)
		}
	}
	var known bool
	o.gpu, known = gpuNamed(slices.Concat(o.specs.gpus, gpus), name)
	if !known && name != "" {
		return o, fmt.Errorf("--gpu %s: want one of %s; for another, pass --specs, or --peak-tflops and --peak-gbps", name, strings.Join(GPUNames(), ", "))
	}
	for _, text := range tflops {
		precision, number, _ := strings.Cut(text, "=")
		rate, err := strconv.ParseFloat(number, 64)
		if err != nil || !isRate(rate) || !slices.Contains(precisions, precision) {
			return o, fmt.Errorf("--peak-tflops %s: want PRECISION=RATE, as in bf16=800, with one of %s", text, strings.Join(precisions, ", "))
		}
		o.tflops[Precision(precision)] = rate
	}
	if gbps != 0 && !isRate(gbps) {
		return o, fmt.Errorf("--peak-gbps %v: want a positive number of GB/s", gbps)
	}
	return o, nil
}

func isRate(rate float64) bool { return rate > 0 && !math.IsInf(rate, 0) }

// A Roof is the pair of peaks that an op is held to. A peak of 0 is unknown.
type Roof struct {
	GPU          string // from the table, or else as the trace names it
	Detected     string // "name", "properties", "flag", or "" for an unknown GPU
	Precision    Precision
	TFLOPS, GBps float64
	Source       string
}

// peaks are those of one device.
type peaks struct {
	gpu
	detected string
}

func (o Overrides) apply(properties event.GPU) peaks {
	p := peaks{o.gpu, byFlag}
	if o.gpu.name == "" {
		p.gpu, p.detected = detect(properties)
		if at := slices.IndexFunc(o.specs.gpus, func(g gpu) bool { return hasWords(properties.Name, g.chip) }); at >= 0 {
			p.gpu, p.detected = o.specs.gpus[at], byName
		}
	}
	p.name = cmp.Or(p.name, properties.Name, "unnamed GPU")
	if len(o.tflops) > 0 || o.gbps > 0 {
		merged := rates{}
		maps.Copy(merged, p.tflops)
		maps.Copy(merged, o.tflops)
		p.tflops, p.gbps = merged, cmp.Or(o.gbps, p.gbps)
		p.source = strings.TrimSuffix("flags, over "+p.source, ", over ")
	}
	return p
}

// TensorCoreSpeedup returns the ratio of a GPU's TF32 peak to its fp32 peak or, where TF32
// is no faster, that of its fp16 peak. It is 0 if the peaks are unknown.
func (o Overrides) TensorCoreSpeedup(properties event.GPU) float64 {
	tflops := o.apply(properties).tflops
	for _, faster := range []Precision{tf32, "fp16"} {
		if tflops[fp32] > 0 && tflops[faster] > tflops[fp32] {
			return tflops[faster] / tflops[fp32]
		}
	}
	return 0
}

func (p peaks) roof(precision Precision) Roof {
	return Roof{p.name, p.detected, precision, p.tflops[precision], p.gbps, p.source}
}

// precisionOf says which units do an op's arithmetic. Outside matrix products,
// PyTorch computes the narrow types in fp32.
func precisionOf(family Family, dtype event.DType, units arithmetic) Precision {
	switch {
	case dtype == event.FP32 && family.IsMatrix() && units&onTensorCores != 0:
		return tf32
	case dtype == event.FP64 || family.IsMatrix():
		return Precision(dtype)
	}
	return fp32
}

// arithmetic is what kernels' names say of how they multiply fp32 matrices.
type arithmetic uint8

const (
	onTensorCores arithmetic = 1 << iota
	inFullFP32
)

func arithmeticOf(kernel string) arithmetic {
	name := strings.ToLower(kernel)
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
	}
	switch {
	case has("tf32", "xf32", "tensorop", "s1688", "s16816", "nvjet", "_s_mx_"), has("fmha_cutlass") && has("_sm80"):
		return onTensorCores
	case has("sgemm", "simt", "ffma", "scudnn", "cijk_"):
		return inFullFP32
	}
	return 0
}
