// Package vector says whether the assembly in the codecs and importers may run.
// Each routine has a twin in Go, which other processors and the build tag purego get.
package vector

import "golang.org/x/sys/cpu"

// AVX2 reports whether the processor has AVX2, BMI1, BMI2 and POPCNT. Every one
// that does has LZCNT too, which package cpu does not report.
var AVX2 = isBuilt && cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// AVX512 reports whether it has AVX-512 with carry-less multiplication too. The earlier
// processors, which such wide vectors slow down, lack that.
var AVX512 = AVX2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512VPCLMULQDQ
