package diff

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A family is the ops that do one job on different backends. The outermost
// member of a call stands for everything inside it.
type family struct {
	name    string
	members *regexp.Regexp
	tensors int // how many leading tensors all members have in common
}

func newFamily(name string, tensors int, members string) family {
	return family{name, regexp.MustCompile("^(?:" + members + ")$"), tensors}
}

const (
	convolutions = `aten::_?((cudnn|miopen|mkldnn|mps|nnpack_spatial)_)?(depthwise_)?convolution(_transpose)?`
	batchNorms   = `aten::_?((cudnn|miopen|mkldnn|native)_)?batch_norm`
	attentions   = `aten::_(scaled_dot_product_)?(flash|efficient|cudnn|fused)_attention(_for_cpu|_overrideable)?`
	flashAttn    = `flash_attn(_3)?::_flash_attn(_varlen)?`
)

var families = sync.OnceValue(func() []family {
	return []family{
		newFamily("aten::convolution", 2, convolutions+`(_overrideable)?`),
		newFamily("aten::convolution_backward", 3, convolutions+`_backward(_input|_weights?|_bias|_overrideable)?`),
		newFamily("aten::batch_norm", 1, batchNorms+`(_impl_index|_legit\w*|_with_update|_no_update)?`),
		newFamily("aten::batch_norm_backward", 1, batchNorms+`(_impl_index)?_backward`),
		newFamily("aten::scaled_dot_product_attention", 3,
			`aten::_?scaled_dot_product_attention(_math\w*)?|`+attentions+`(_forward)?|`+flashAttn+`_forward`),
		newFamily("aten::scaled_dot_product_attention_backward", 4, attentions+`_backward|`+flashAttn+`_backward`),
		newFamily("aten::relu", 1, `aten::relu_?`), // which is threshold, clamp_min or clamp_min_ inside, by version
	}
})

// inputFirst matches the ops that take the input before the gradient, unlike aten::convolution_backward.
var inputFirst = lazy.Regexp(`^aten::(cudnn|miopen|mkldnn)_\w*convolution(_transpose)?_backward$`)

type replacement struct {
	pattern *regexp.Regexp
	with    string
}

// masks hide what differs between two runs of one program.
var masks = sync.OnceValue(func() []replacement {
	return []replacement{
		{regexp.MustCompile(`\b0x[0-9a-fA-F]{4,}`), "0x*"},
		{regexp.MustCompile(`/[a-z0-9]{2}/[a-z0-9]{32,}`), "/*"}, // Inductor's cache
		{regexp.MustCompile(`(^|[^a-zA-Z0-9])(?:[a-z0-9]{32,}|[0-9a-f]{8,})($|[^a-zA-Z0-9])`), "$1*$2"},
		{regexp.MustCompile(`\(\d+\):`), ":"}, // a frame's line
		{regexp.MustCompile(`(Backward)\d+$`), "$1"},
		{regexp.MustCompile(`(Region: ?|#)\d+(/\d+)?(_\d+)?`), "$1*"},
		{regexp.MustCompile(`([_.])\d+\b`), "$1*"}, // triton_poi_fused_add_3, layers.3.mlp
	}
})

func mask(name string) string {
	name = event.BackwardOp(name)
	for _, m := range masks() {
		name = m.pattern.ReplaceAllString(name, m.with)
	}
	return name
}

// A portable is an op's name in the form that matches across runs.
type portable struct {
	name       string
	family     *family
	inputFirst bool
}

func portableOf(name string) portable {
	for i := range families() {
		if f := &families()[i]; f.members.MatchString(name) {
			return portable{f.name, f, inputFirst().MatchString(name)}
		}
	}
	return portable{name: mask(name)}
}

// shape returns the sizes of an op's tensors and the type of the first. It skips
// scalars and options, whose number changes from version to version.
func (p portable) shape(dims, types event.Value) (shape, dtype string) {
	var tensors []string
	first, position := -1, 0
	for input := range dims.Elements() {
		if hasSizes(input) {
			tensors = append(tensors, sizes(input))
			if first < 0 {
				first = position
			}
		}
		position++
	}
	for name := range types.Elements() {
		if first == 0 {
			dtype = strings.TrimPrefix(name.String(), "c10::")
		}
		first--
	}
	if p.inputFirst && len(tensors) > 1 {
		tensors[0], tensors[1] = tensors[1], tensors[0]
	}
	if p.family != nil {
		tensors = tensors[:min(len(tensors), p.family.tensors)]
	}
	return strings.Join(tensors, ", "), dtype
}

func hasSizes(dims event.Value) bool {
	return dims.IsArray() && strings.ContainsAny(dims.JSON(), "0123456789")
}

// sizes writes a tensor as "8x64", and a list of them by its first and their number.
func sizes(input event.Value) string {
	var parts []string
	isList := false
	for element := range input.Elements() {
		isList = element.IsArray()
		if isList {
			parts = append(parts, sizes(element))
		} else {
			parts = append(parts, element.JSON())
		}
	}
	switch {
	case !isList:
		return strings.Join(parts, "x")
	case len(parts) == 1:
		return "[" + parts[0] + "]"
	}
	return fmt.Sprintf("[%s and %d more]", parts[0], len(parts)-1)
}
