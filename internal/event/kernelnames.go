package event

import (
	"cmp"
	"strings"
)

var anonymousNamespaces = strings.NewReplacer("(anonymous namespace)::", "", "<unnamed>::", "")

// SplitKernelName splits a demangled C++ signature into the function with its
// namespaces, and the template and parameter lists. A plain name, such as
// Triton's, is all function.
func SplitKernelName(name string) (function, arguments string) {
	if function = name; strings.ContainsAny(name, "<(") {
		function = anonymousNamespaces.Replace(name)
	}
	if end := strings.IndexAny(function, "<("); end >= 0 {
		function, arguments = function[:end], function[end:]
	}
	// A return type comes first, but a name such as MTIA's may be several words.
	if _, rest, found := strings.Cut(function, "void "); found {
		function = rest
	}
	return function, arguments
}

// KernelFunction returns a kernel's name without its return type and arguments.
func KernelFunction(name string) string {
	function, _ := SplitKernelName(name)
	return cmp.Or(strings.TrimSpace(function), name)
}

// KernelTitle is KernelFunction, except that CUTLASS's generic entry point gives way
// to the kernel that it runs.
func KernelTitle(name string) string {
	function, arguments := SplitKernelName(name)
	if strings.HasPrefix(function, "cutlass::Kernel") && strings.HasPrefix(arguments, "<cutlass_") {
		title, _, _ := strings.Cut(arguments[1:], ">")
		return title
	}
	return KernelFunction(name)
}

// A ProductWidth is how wide the operands of a matrix kernel are.
type ProductWidth uint8

// The widths.
const (
	OtherWidth  ProductWidth = iota // or unknown
	Quantised                       // its weights, at least, have 8 bits or fewer
	SixteenBits                     // fp16 or bf16
)

// ProductWidthOf reads the width from the name of a matrix kernel. A quantised one
// usually names a 16-bit output too.
func ProductWidthOf(kernel string) ProductWidth {
	switch lower := searching(strings.ToLower(kernel)); {
	case lower.contains("fp4", "e2m1", "int4", "w4a", "a4w", "marlin", "machete", "awq", "gptq",
		"fp8", "e4m3", "e5m2", "int8", "w8a", "a8w8", "_i8i8", "_s8_", "nvjet_qq", "_qqtst", "_f8b", "_f8h", "_f8n"):
		return Quantised
	case lower.contains("bf16", "fp16", "f16", "bfloat16", "half", "_h16816", "_h1688", "_tst_", "_hsh_", "_bbs_", "_hhs_"):
		return SixteenBits
	}
	return OtherWidth
}
