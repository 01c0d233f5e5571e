package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// A matmul that fills the GPU gains the ratio of the peaks, as measured on an H100. For convolutions, short
// kernels and unknown GPUs, tensorCoreSaving assumes that tensor cores are 2.5 times as fast.
const tensorCoreSaving = 0.6

var fp32Matmul = rule{
	code: "fp32_matmul", minShare: substantial, everyStep: true,
	device: func(p *pass, id index.WorkID) claim {
		class := p.Work[id].Class
		if class != index.GEMM && class != index.Convolution || !hasTensorCores(p.gpu) {
			return claim{}
		}
		kernel, shape := p.WorkName(id), p.roofline.Of(id)
		if (shape == nil || !shape.PlainFP32) && !p.isPlainFP32(id) {
			return claim{}
		}
		c := claim{share: tensorCoreSaving, Place: Place{What: kernel, Cause: depgraph.Compute}, at: p.Work[id].Launch}
		if class == index.GEMM && p.tensorCoreSpeedup > 0 && p.Work[id].Length() >= shortestRated {
			c.share = 1 - 1/p.tensorCoreSpeedup
		}
		if op := p.opOf(id); op != kernel {
			c.Detail = "in " + brief(op)
		}
		if shape != nil && shape.Roof.GBps > 0 { // moving the operands takes as long as before
			c.share = min(c.share, 1-shape.Bytes/shape.Roof.GBps*float64(shape.Calls)/float64(shape.Time))
		}
		return c
	},
	describe: func(j *job, r *result) Finding {
		return j.finding("Matmuls or convolutions run in full fp32, without tensor cores", j.quotePath(r, 3),
			`Run under torch.autocast with bfloat16 (float16 before Ampere), or on Ampere and later allow TF32: torch.set_float32_matmul_precision("high"). Check the accuracy.`)
	},
}

// hasTensorCores holds from Volta on, and for AMD's Instinct GPUs, which report 9.
func hasTensorCores(gpu event.GPU) bool {
	return gpu.ComputeMajor >= 7 && !strings.Contains(gpu.Name, "GTX")
}

// namesPlainFP32 recognises cuBLAS's and cuDNN's fp32 kernels without shapes.
func namesPlainFP32(kernel string) bool {
	return slices.ContainsFunc([]string{"_sgemm", "scudnn", "f32f32_f32f32_f32", "grad_engine<float", "grad_alg0_engine<float"},
		func(word string) bool { return strings.Contains(kernel, word) }) && !strings.Contains(kernel, "<__half")
}

const (
	poorIfOdd     = 0.45   // of the roofline, for a product that is misaligned
	poor          = 0.2    // for any other
	shortestRated = 20_000 // ns; below this a kernel's fixed cost hides its shape
)

var gemmShape = rule{
	code: "gemm_shape", minShare: noticeable, everyStep: true,
	device: func(p *pass, id index.WorkID) claim {
		shape := p.roofline.Of(id)
		if shape == nil || shape.Family != roofline.GEMM || shape.Time < shortestRated*shape.Calls {
			return claim{}
		}
		efficiency, known := shape.Efficiency()
		if !known || efficiency >= poorIfOdd || efficiency >= poor && shape.Misaligned == "" {
			return claim{}
		}
		return claim{share: 1 - efficiency/shape.Attainable(), Place: placeOfShape(shape), at: p.Work[id].Launch}
	},
	describe: func(j *job, r *result) Finding {
		advice := `These shapes leave most of the GPU unused: batch them into fewer, larger matmuls, or let torch.compile(mode="max-autotune") choose kernels.`
		if strings.HasSuffix(r.sites[0].Detail, misaligned) {
			advice = "Pad the misaligned sizes to a multiple of 8, or better 64, so that the fast kernels can be used."
		}
		if strings.HasSuffix(r.sites[0].What, "bmm") {
			advice += " If this is attention, use F.scaled_dot_product_attention."
		}
		if server := j.server(); server != nil {
			advice = server.kernelAdvice([]roofline.Family{roofline.GEMM})
		}
		return j.finding("Matmuls have inefficient shapes", j.quoteShapes(r, 2), advice)
	},
}

func placeOfShape(shape *roofline.Shape) Place {
	place := Place{What: shape.Op, Detail: shape.Dims + " " + string(shape.DType)}
	if shape.Misaligned != "" {
		place.Detail += ", " + shape.Misaligned + " " + misaligned
	}
	return place
}

// keptShapes is how many rows of its roofline a trace's summary keeps for quoteShapes.
const keptShapes = 24

// shapeAt returns the job's row of the roofline for a place, or nil.
func (j *job) shapeAt(place Place) *roofline.Shape {
	if j.shapes == nil {
		j.shapes = roofline.Merge(pertrace.Select(j.totalled, func(s *Summary) roofline.Summary { return roofline.Summary{Shapes: s.Shapes} })).Shapes
	}
	if at := slices.IndexFunc(j.shapes, func(shape roofline.Shape) bool { return placeOfShape(&shape) == place }); at >= 0 {
		return &j.shapes[at]
	}
	return nil
}

func (j *job) quoteShapes(r *result, most int) evidence {
	var parts, goals []string
	var rows []table.Match
	for i, s := range leading(r.sites, most) {
		shape := j.shapeAt(s.Place)
		if shape == nil {
			continue
		}
		efficiency, _ := shape.Efficiency()
		text := fmt.Sprintf("%s takes %s, at %s of the roofline", s.title(), table.FormatDuration(shape.Time), table.FormatPercent(100*efficiency))
		if shape.Assumed != "" {
			text += " (assuming " + shape.Assumed + ")"
		}
		if i == 0 {
			text += s.location()
		}
		parts, goals = append(parts, text), append(goals, fmt.Sprintf("%.0f%%", 100*shape.Attainable()))
		rows = append(rows, table.Match{"op": shape.Op, "shape": shape.Dims, "dtype": shape.DType})
	}
	if len(parts) == 0 { // many other shapes have more time to recover
		return quoteSites(perStep, r, 2)
	}
	slices.Sort(goals)
	return evidence{
		text:    fmt.Sprintf("%s: %s. The saving assumes reaching %s of the roofline.", j.summedScope(), strings.Join(parts, "; "), strings.Join(slices.Compact(goals), " or ")),
		command: table.Suggestion{Command: "roofline", Table: "shapes", Top: len(j.shapes)}, rows: rows,
	}
}

const misaligned = "misaligned"
