package roofline

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/event"
)

type tensor struct {
	dtype         event.DType
	dims, strides []int64
}

func product(dims []int64) float64 {
	n := 1.0
	for _, d := range dims {
		n *= float64(d)
	}
	return n
}

func (t tensor) elements() float64 { return product(t.dims) }

// last is the size of the last dimension, and rows the product of the others.
func (t tensor) last() int64 {
	if len(t.dims) == 0 {
		return 1
	}
	return t.dims[len(t.dims)-1]
}

func (t tensor) rows() float64 { return product(t.dims[:max(0, len(t.dims)-1)]) }

// dense is the size of a new tensor of this shape and type.
func (t tensor) dense() float64 { return t.elements() * elementSize(t.dtype) }

// bytes is what reading the tensor takes: an expanded dimension is stored once.
func (t tensor) bytes() float64 {
	n := elementSize(t.dtype)
	for i, d := range t.dims {
		if d == 0 || len(t.strides) != len(t.dims) || t.strides[i] != 0 {
			n *= float64(d)
		}
	}
	return n
}

func formatDims(dims []int64) string {
	if len(dims) == 0 {
		return "scalar"
	}
	parts := make([]string, len(dims))
	for i, d := range dims {
		parts[i] = strconv.FormatInt(d, 10)
	}
	return strings.Join(parts, "x")
}

// recorded is what the profiler wrote about an op's arguments.
type recorded struct{ dims, types, strides, values, tiling event.Value }

func recordedOf(e event.Event) recorded {
	return recorded{
		e.Arg(event.InputDims), e.Arg(event.InputType), e.Arg(event.InputStrides), e.Arg(event.ConcreteInputs),
		e.Arg(event.KernelKwargs),
	}
}

// recordedIDs stand for a recorded within one trace.
type recordedIDs [5]event.ArgID

func recordedIDsOf(e event.Event) recordedIDs {
	return recordedIDs{
		e.ArgID(event.InputDims), e.ArgID(event.InputType), e.ArgID(event.InputStrides), e.ArgID(event.ConcreteInputs),
		e.ArgID(event.KernelKwargs),
	}
}

// args gives a model an op's arguments by position. Asking for one that the
// trace lacks sets gap, and the model's result is then ignored.
type args struct {
	name                         string
	kernel                       string // the first that the op launched, or ""
	tiling                       string // a Triton kernel's block sizes
	dims, types, strides, values []event.Value
	gap                          Gap
	missing                      string // the size that is not in the trace, for the gap MissingSizes
	setting
}

func newArgs(name, kernel string, r recorded) *args {
	a := &args{
		name: name, kernel: kernel, tiling: r.tiling.String(),
		dims: slices.Collect(r.dims.Elements()), types: slices.Collect(r.types.Elements()),
		strides: slices.Collect(r.strides.Elements()), values: slices.Collect(r.values.Elements()),
	}
	if len(a.dims) == 0 || len(a.types) == 0 {
		a.gap = NoShapes
	}
	return a
}

// fail keeps the first gap. Its result is for the model to return.
func (a *args) fail(gap Gap) Cost {
	if a.gap == "" {
		a.gap = gap
	}
	return Cost{}
}

// lack is fail for a size that neither the trace nor the config has.
func (a *args) lack(size string) Cost {
	if a.gap == "" {
		a.missing = size
	}
	return a.fail(MissingSizes)
}

func at(values []event.Value, i int) event.Value {
	if i < 0 || i >= len(values) {
		return event.Value{}
	}
	return values[i]
}

func (a *args) kind(i int) string   { return at(a.types, i).String() }
func (a *args) given(i int) bool    { return a.kind(i) != "" }
func (a *args) isList(i int) bool   { return a.kind(i) == "TensorList" }
func (a *args) isTensor(i int) bool { return realDType(a.kind(i)) != "" }

func (a *args) integers(list event.Value) (numbers []int64) {
	for element := range list.Elements() {
		n, ok := element.Int()
		if !ok {
			a.fail(Unsupported)
		}
		numbers = append(numbers, n)
	}
	return numbers
}

func (a *args) shaped(dtype event.DType, dims, strides event.Value) tensor {
	t := tensor{dtype, a.integers(dims), a.integers(strides)}
	if !dims.IsArray() || slices.ContainsFunc(t.dims, func(d int64) bool { return d < 0 }) {
		a.fail(Unsupported)
	}
	return t
}

func (a *args) tensor(i int) tensor {
	if !a.isTensor(i) {
		a.fail(Unsupported)
	}
	return a.optional(i)
}

// optional returns a tensor of no bytes for an argument that is not a tensor.
func (a *args) optional(i int) tensor {
	if !a.isTensor(i) {
		if strings.Contains(a.kind(i), "complex") {
			a.fail(Unsupported)
		}
		return tensor{}
	}
	return a.shaped(realDType(a.kind(i)), at(a.dims, i), at(a.strides, i))
}

func (a *args) list(i int) (tensors []tensor) {
	dtype := listDType(a.kernel)
	for dims := range at(a.dims, i).Elements() {
		tensors = append(tensors, a.shaped(dtype, dims, event.Value{}))
	}
	if len(tensors) == 0 || dtype == "" {
		a.fail(NoList)
	}
	return tensors
}

// text returns a value that is not a tensor, or "" if it was not recorded.
func (a *args) text(i int) string { return at(a.values, i).String() }

func (a *args) value(i int) string {
	if a.text(i) == "" {
		a.fail(NoValues)
	}
	return a.text(i)
}

func (a *args) flag(i int) bool { return a.number(i) != 0 }

func (a *args) number(i int) int64 {
	numbers := a.numbers(i)
	if len(numbers) != 1 {
		a.fail(Unsupported)
		return 0
	}
	return numbers[0]
}

// numbers reads "3", "[1, 2]" or "[True, False]".
func (a *args) numbers(i int) (numbers []int64) {
	for word := range strings.FieldsFuncSeq(a.value(i), func(r rune) bool { return strings.ContainsRune("[], ", r) }) {
		n, err := strconv.ParseInt(word, 10, 64)
		if word == "True" {
			n = 1
		} else if err != nil && word != "False" {
			a.fail(Unsupported)
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// outputMask reads which of a backward op's gradients are wanted, as 0 or 1.
func (a *args) outputMask(i int) (mask [3]float64) {
	for j, n := range a.numbers(i) {
		if j < len(mask) && n != 0 {
			mask[j] = 1
		}
	}
	return mask
}

// dtypeOr reads an optional dtype argument.
func (a *args) dtypeOr(i int, fallback event.DType) event.DType {
	if !a.given(i) || a.isTensor(i) {
		return fallback
	}
	dtype := onlyReal(event.DTypeOfCode(a.number(i)))
	if dtype == "" {
		a.fail(Unsupported)
	}
	return dtype
}

// tensorBytes is the size of all the tensors among the arguments.
func (a *args) tensorBytes() (bytes float64) {
	for i := range a.types {
		bytes += a.optional(i).bytes()
	}
	return bytes
}
