package diagnosis

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

var farFromRoof = rule{
	code: "far_from_roof", minShare: noticeable, everyStep: true,
	device: func(p *pass, id index.WorkID) claim {
		shape := p.roofline.Of(id)
		if shape == nil || shape.Family == roofline.GEMM || shape.Time < shortestRated*shape.Kernels {
			return claim{}
		}
		efficiency, known := shape.Efficiency()
		if !known || 2*efficiency >= shape.Attainable() {
			return claim{}
		}
		return claim{share: 1 - efficiency/shape.Attainable(), Place: placeOfShape(shape), at: p.Work[id].Launch}
	},
	describe: func(j *job, r *result) Finding {
		advice := "Try another implementation of this op, or torch.compile, and look at the kernel in Nsight Compute."
		if server := j.server(); server != nil {
			var families []roofline.Family
			for _, site := range leading(r.sites, 3) {
				if shape := j.shapeAt(site.Place); shape != nil {
					families = append(families, shape.Family)
				}
			}
			advice = server.kernelAdvice(families)
		} else if shape := j.shapeAt(r.sites[0].Place); shape != nil {
			advice = cmp.Or(adviceByFamily[shape.Family], advice)
		}
		return j.finding("Expensive kernels run far below the roofline", j.quoteShapes(r, 3), advice)
	},
}

var adviceByFamily = map[roofline.Family]string{
	roofline.Softmax:     "If this is attention, use F.scaled_dot_product_attention, which never materialises the attention matrix. Otherwise fuse it with torch.compile.",
	roofline.Attention:   "Try another backend with torch.nn.attention.sdpa_kernel. A mask, or an odd head size, can rule out the fastest.",
	roofline.Convolution: "Set torch.backends.cudnn.benchmark = True, and use the channels_last memory format.",
	roofline.Elementwise: "Strided, broadcast or mixed-type operands take a slow path: keep them contiguous and of one type, or fuse with torch.compile.",
}

// fp8Saving takes a product to be twice as fast in FP8 as in 16 bits, whether its
// arithmetic or its weights are the limit.
const fp8Saving = 0.5

// A layer that was left out of quantisation is far from what the GPU can do for that
// model. Kernel names tell so even where the trace has no shapes.
var unquantisedMatmul = rule{
	code: "unquantised_matmul", minShare: substantial, everyStep: true,
	device: func(p *pass, id index.WorkID) claim {
		if !p.isQuantised || p.Work[id].Class != index.GEMM || p.widthOf(id) != event.SixteenBits {
			return claim{}
		}
		return claim{share: fp8Saving, Place: Place{What: p.WorkName(id), Cause: depgraph.Compute}, at: p.Work[id].Launch}
	},
	describe: func(j *job, r *result) Finding {
		return j.finding("Some matmuls of a quantised model still run in 16-bit precision", j.quotePath(r, 2),
			"Quantisation recipes often skip layers such as lm_head: see the checkpoint's list of ignored modules. Quantise them to FP8 if the accuracy allows.")
	},
}

// servesQuantised reports whether most matrix time of a trace without a backward pass is in narrow types.
func (p *pass) servesQuantised() bool {
	var all, narrow int64
	for i := range p.Work {
		w := &p.Work[i]
		if p.HasBackward() && p.InBackward(w.Launch) {
			return false
		}
		if w.Class == index.GEMM || w.Class == index.MoE {
			all += w.Length()
			if p.widthOf(index.WorkID(i)) == event.Quantised {
				narrow += w.Length()
			}
		}
	}
	return 2*narrow > all
}

// Makeup says what the GPU's time in some steps is made of. Times are nanoseconds.
type Makeup struct {
	Classes map[index.Class]int64
	// Rated is the part of Compute that has a model and peaks, and AtRoof what that would take at best.
	Compute, Rated, AtRoof int64
}

func (p *pass) makeup() Makeup {
	var classes list.Tally[index.Class, int64]
	for i := range p.Work {
		if w := &p.Work[i]; w.OnTimeline && p.covers(w.Step) {
			*classes.Row(w.Class, 0) += w.Length()
		}
	}
	m := Makeup{Classes: classes.Map()}
	allPartial := len(p.steps) > 0 && p.steps[0].Partial
	for _, s := range p.roofline.Steps {
		if allPartial || !s.Partial {
			m.Compute, m.Rated, m.AtRoof = m.Compute+s.Compute, m.Rated+s.Rated, m.AtRoof+int64(s.AtRoof)
		}
	}
	return m
}

// describeMakeup says what the GPUs do and how near their limit, or returns "".
func (j *job) describeMakeup() string {
	sum, all := Makeup{Classes: map[index.Class]int64{}}, int64(0)
	for i := range j.traces {
		m := &j.traces[i].Value.Makeup
		sum.Compute, sum.Rated, sum.AtRoof = sum.Compute+m.Compute, sum.Rated+m.Rated, sum.AtRoof+m.AtRoof
		for class, time := range m.Classes {
			sum.Classes[class], all = sum.Classes[class]+time, all+time
		}
	}
	if all == 0 {
		return ""
	}
	var parts []string
	for i, class := range list.Ranked(sum.Classes, cmp.Compare) {
		if i < 4 && 100*sum.Classes[class] >= all {
			parts = append(parts, table.FormatShare(sum.Classes[class], all)+" "+class.String())
		}
	}
	text := "The GPU time is " + strings.Join(parts, ", ") + "."
	if 2*sum.Rated <= sum.Compute {
		return text + " Most of it has no roofline estimate; " + j.suggest(table.Suggestion{Command: "roofline"}) + " says what is missing."
	}
	return text + fmt.Sprintf(" Of the compute, %s has a roofline estimate, and runs at %s of the roofline.",
		table.FormatShare(sum.Rated, sum.Compute), table.FormatShare(sum.AtRoof, sum.Rated))
}
