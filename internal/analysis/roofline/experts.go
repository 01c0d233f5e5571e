package roofline

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/event"
)

// experts is one GPU's part of a mixture of experts.
type experts struct {
	tokens, topK         float64
	all, local           float64 // all is 0 if the op does not say whether other GPUs hold more
	hidden, intermediate float64 // only to be shown
	weights              float64 // of one expert, that a token is multiplied by
	weightBytes          float64 // of all the local experts
}

// cost adds the experts to c, which has the bytes of the activations. The router's
// choices are in no trace, so the experts that are read are the expected number:
// each is missed by a token with probability 1 - topK/all.
func (e experts) cost(a *args, c Cost) Cost {
	all := cmp.Or(e.all, e.local)
	if e.local < 1 || e.local > all || e.topK < 1 {
		return a.fail(Unsupported)
	}
	if e.topK > all {
		return a.lack(localExperts)
	}
	read := 1 - math.Pow(1-e.topK/all, e.tokens)
	c.FLOPs = 2 * e.tokens * e.topK * e.local / all * e.weights
	c.Bytes += read * e.weightBytes
	c.ExpertsRead = read * e.local
	c.Dims = fmt.Sprintf("t%.0f top%.0f e%s", e.tokens, e.topK, pair(int64(math.Round(c.ExpertsRead)), int64(e.local)))
	if e.hidden > 0 && e.intermediate > 0 {
		c.Dims += fmt.Sprintf(" %.0fx%.0f", e.hidden, e.intermediate)
	}
	if e.tokens > 1 && e.topK < all || e.local < all {
		c.assume("even routing")
	}
	if e.all == 0 && a.ranks > 1 {
		c.assume("no expert parallelism")
	}
	return c
}

const localExperts = "the experts on this GPU"

// expertLayer models vLLM's op around a whole MoE layer, for the backends whose
// kernels have no op of their own. It is given only the tokens and the router's
// scores. The other sizes show in the buffers that the backend makes, and the types
// in its kernels' names. Failing that, they come from the config.
func expertLayer(a *args) Cost {
	x, scores := a.tensor(0), a.optional(1)
	if len(x.dims) < 2 {
		return a.fail(Unsupported)
	}
	inside := a.tensorsInside()
	e := experts{tokens: x.rows(), hidden: float64(x.last())}
	// A layer that runs the router itself is given the tokens in place of the scores.
	e.local, _ = a.config.number("num_local_experts", "n_routed_experts", "num_experts", "moe_num_experts")
	if len(scores.dims) == 2 && scores.last() != x.last() {
		e.local = float64(scores.last())
	} else if e.local == 0 {
		e.local = a.routerWidth(x)
	}
	e.topK, _ = a.config.number("num_experts_per_tok", "experts_per_token", "top_k_experts", "moe_topk", "moe_k")
	if at := slices.IndexFunc(inside, func(t tensor) bool {
		return len(t.dims) == 2 && t.rows() == e.tokens && float64(t.last()) < e.local && slices.Contains([]event.DType{event.Int16, event.Int32, event.Int64}, t.dtype)
	}); at >= 0 && e.topK == 0 {
		e.topK = float64(inside[at].last())
	}
	if e.local == 0 {
		return a.lack("num_experts")
	} else if e.topK == 0 {
		return a.lack("num_experts_per_tok")
	}
	bits, compute := a.expertTypes(x, inside)
	e.intermediate = e.intermediateSeen(a, inside, compute)
	e.divide(a, inside)
	if e.intermediate == 0 {
		return a.lack("moe_intermediate_size")
	} else if bits == 0 {
		return a.lack("quantization_config")
	}
	matrices := 3.0 // gate, up and down
	if a.launched("relu2") || a.config["mlp_hidden_act"] == "relu2" {
		matrices = 2
	}
	e.weights = matrices * e.hidden * e.intermediate
	e.weightBytes = e.local * e.weights * bits / 8
	return e.cost(a, Cost{DType: cmp.Or(compute, x.dtype), Bytes: 2 * x.bytes()})
}

// routerWidth returns the number of experts that a top-k op inside the call chose from, or 0.
func (s *setting) routerWidth(x tensor) (width float64) {
	for _, op := range s.inside() {
		for i := 0; i < len(op.types) && strings.Contains(strings.ToLower(op.name), "topk_"); i++ {
			// The scores are the widest of its tensors; the others are its results.
			if t := op.optional(i); len(t.dims) == 2 && t.rows() == x.rows() && t.last() != x.last() {
				width = max(width, float64(t.last()))
			}
		}
	}
	return width
}

// intermediateSeen returns the width of this GPU's experts, or 0 if nothing shows it.
func (e experts) intermediateSeen(a *args, inside []tensor, compute event.DType) float64 {
	routed := func(t tensor) bool {
		return len(t.dims) >= 2 && t.rows() >= e.tokens*e.topK && (t.rows() > e.tokens || !strings.HasSuffix(a.name, "_shared"))
	}
	for _, op := range a.inside() {
		if in := op.optional(1); strings.Contains(op.name, "_and_mul") && routed(in) {
			return float64(in.last()) / 2
		}
	}
	if !a.launched("matmul_ogs") && !a.launched("dynbatch") {
		return 0
	}
	// These two backends make room for the first product's result before the second's.
	at := slices.IndexFunc(inside, func(t tensor) bool {
		if !routed(t) || elementSize(t.dtype) > 2 || e.isWeights(t) {
			return false
		}
		// Those with a row for each token are the input, the scores, the choices or the result.
		return float64(t.dims[0]) != e.tokens || !slices.Contains([]float64{e.hidden, e.local, e.topK}, float64(t.last()))
	})
	if at < 0 {
		return 0
	}
	width := float64(inside[at].last())
	if compute == event.FP4 && elementSize(inside[at].dtype) == 1 {
		width *= 2
	}
	if !a.launched("glu", "relu2") {
		width /= 2 // the gate is applied by a later kernel
	}
	return width
}

// isWeights recognises a stack of matrices, one for each local expert.
func (e experts) isWeights(t tensor) bool {
	return len(t.dims) == 3 && t.dims[0] > 1 && int64(e.local)%t.dims[0] == 0 && float64(t.dims[1]) != e.topK
}

// divide works out this GPU's share of the layer: a slice of every expert, or some of the experts whole.
func (e *experts) divide(a *args, inside []tensor) {
	whole, _ := a.config.number("moe_intermediate_size", "intermediate_size")
	ranks := float64(max(1, a.ranks))
	shared := whole > 0 && (ranks == 1 || a.tensorParallel() == ranks) // by every rank, rather than a stage's or a replica's
	weights := slices.IndexFunc(inside, func(t tensor) bool { return e.isWeights(t) && a.launched("matmul_ogs") })
	switch {
	case e.intermediate == 0 && shared:
		// Either way of sharing gives a GPU the same FLOPs and the same bytes.
		e.all, e.intermediate = e.local, whole/ranks
	case e.intermediate == 0 && whole > 0:
		a.lack(localExperts)
	case weights >= 0:
		e.all, e.local = e.local, float64(inside[weights].dims[0])
	case e.intermediate < whole:
		e.all = e.local
	case shared:
		e.all, e.local = e.local, e.local/ranks
	}
}

var (
	// As in _matmul_ogs_NNT_bf16xbf16xmxfp4_16x128x256x1: result, activations, weights.
	tritonTypes = lazy.Regexp(`matmul_ogs_[nt]+_[a-z0-9]+?x(?P<x>(?:mx)?(?:bf|fp)\w+?)x(?P<w>(?:mx)?(?:bf|fp)[a-z0-9]+)_`)
	// As in bmm_Bfloat16_MxE2m1MxE4m3_Fp32: result, weights, activations.
	trtllmTypes = lazy.Regexp(`^bmm_[a-z0-9]+_(?:mx)?(?P<w>e2m1|e4m3|int4|bfloat16|fp16)(?:mx)?(?P<x>[a-z0-9]+)_`)
)

// typeInName returns the bits of a type in a kernel's name, and the type if it is under 16 bits.
func typeInName(name string) (float64, event.DType) {
	switch name = strings.TrimPrefix(name, "mx"); {
	case hasAnyPrefix(name, "fp4", "e2m1", "int4"):
		return 4, event.FP4
	case hasAnyPrefix(name, "fp8", "e4m3"):
		return 8, event.FP8
	}
	return 16, ""
}

// expertTypes returns the bits of a weight, or 0 if unknown, and the type of the products if it is not that of x.
func (s *setting) expertTypes(x tensor, inside []tensor) (bits float64, compute event.DType) {
	for _, kernel := range s.kernels {
		for _, pattern := range []*regexp.Regexp{tritonTypes(), trtllmTypes()} {
			if m := pattern.FindStringSubmatch(kernel); m != nil {
				bits, _ = typeInName(m[pattern.SubexpIndex("w")])
				_, compute = typeInName(m[pattern.SubexpIndex("x")])
				return bits, compute
			}
		}
	}
	bits, compute, known := s.config.quantisation()
	switch {
	case bits > 0:
		return bits, compute
	case slices.ContainsFunc(inside, func(t tensor) bool { return t.dtype == event.FP8 }) && (slices.Contains(s.kernels, "fused_moe_kernel") || s.launched("fp8_gemm")):
		return 8, event.FP8
	case known || slices.Contains(s.kernels, "fused_moe_kernel") && !slices.ContainsFunc(inside, func(t tensor) bool { return t.dtype == event.Int8 }):
		return 8 * elementSize(x.dtype), ""
	}
	return 0, ""
}
