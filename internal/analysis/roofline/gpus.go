package roofline

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/kinetrace/kinetrace/internal/event"
)

// A gpu is a device as PyTorch sees it: one GCD of an MI250, for example.
type gpu struct {
	name         string  // as --gpu spells it
	chip, form   string  // words of the name that the driver reports; form may be ""
	architecture int64   // 10 x computeMajor + computeMinor
	processors   int64   // 0 if only the name tells the chip
	gibibytes    float64 // 0 if it does not tell variants apart
	gbps         float64
	tflops       rates
	source       string
}

// rates are dense peaks in TFLOP/s. A precision that is absent has no hardware.
type rates map[Precision]float64

const (
	quoted      = ", at second hand"
	ampereTable = "NVIDIA's comparison of V100 and A100" + quoted
	engineering = "the accelerator tables of Stas Bekman's ML Engineering"
	llmProf     = "the hardware table of LLM-Prof"
	verda       = "Verda's comparison of GB300 and B300"
	adaTable    = "NVIDIA's data sheet, as quoted by winston-zhang-orz/gpu-specs"
	cdna4       = "derived: 256 CUs of 8,192 fp8 FLOPs a clock (AMD at ISSCC 2026), at "
	amdMI250    = "ROCm documentation, MI250 microarchitecture"
)

var (
	a100Rates      = rates{"fp64": 19.5, "fp32": 19.5, "tf32": 156, "fp16": 312, "bf16": 312, "int8": 624}
	hopperSXMRates = rates{"fp64": 67, "fp32": 67, "tf32": 494.7, "fp16": 989.4, "bf16": 989.4, "fp8": 1978.9, "int8": 1978.9}
	hopperNVLRates = rates{"fp64": 60, "fp32": 60, "tf32": 417.5, "fp16": 835.5, "bf16": 835.5, "fp8": 1670.5, "int8": 1670.5}
	h800Rates      = rates{"fp32": 67, "tf32": 494.7, "fp16": 989.4, "bf16": 989.4, "fp8": 1978.9, "int8": 1978.9}
	h20Rates       = rates{"fp32": 39.5, "tf32": 74, "fp16": 148, "bf16": 148, "fp8": 296, "int8": 296}
	mi250Rates     = rates{"fp64": 45.3, "fp32": 45.3, "fp16": 181, "bf16": 181, "int8": 181}
	mi300Rates     = rates{"fp64": 163.4, "fp32": 163.4, "tf32": 653.7, "fp16": 1307.4, "bf16": 1307.4, "fp8": 2614.9, "int8": 2614.9}
)

// gpus lists the usual form of each chip first, which is the one taken when
// the trace does not tell them apart, so an MI350X without a name passes for an MI355X.
//
// The fp64 rates of the PCIe V100 and H100 were not checked, and the B300's is from Glenn
// Lockwood's notes. The clocks of the MI350 series are from AMD at Hot Chips 2025. GeForce
// cards have half the rate when they accumulate in fp32: 16-bit types have that rate here,
// and fp8 the full one.
var gpus = []gpu{
	{"V100-SXM", "V100", "", 70, 80, 0, 900, rates{"fp64": 7.8, "fp32": 15.7, "fp16": 125}, ampereTable},
	{"V100-PCIe", "V100", "PCIE", 70, 80, 0, 900, rates{"fp64": 7, "fp32": 14, "fp16": 112}, "NVIDIA V100 data sheet" + quoted},
	{"A100-40GB", "A100", "", 80, 108, 40, 1555, a100Rates, ampereTable},
	{"A100-SXM-80GB", "A100", "", 80, 108, 80, 2039, a100Rates, "NVIDIA A100 data sheet" + quoted},
	{"A100-PCIe-80GB", "A100", "PCIE", 80, 108, 80, 1935, a100Rates, "NVIDIA A100 data sheet" + quoted},
	{"H100-SXM", "H100", "", 90, 132, 80, 3350, hopperSXMRates, "NVIDIA H100 product page" + quoted},
	{"H100-NVL", "H100", "NVL", 90, 132, 94, 3900, hopperNVLRates, "NVIDIA H100 product page" + quoted},
	{
		"H100-PCIe", "H100", "PCIE", 90, 114, 80, 2000,
		rates{"fp64": 51, "fp32": 51, "tf32": 378, "fp16": 756, "bf16": 756, "fp8": 1513, "int8": 1513}, "NVIDIA H100 data sheet" + quoted,
	},
	{"H200-SXM", "H200", "", 90, 132, 141, 4800, hopperSXMRates, "NVIDIA H200 product page" + quoted},
	{"H200-NVL", "H200", "NVL", 90, 132, 141, 4800, hopperNVLRates, "NVIDIA H200 product page" + quoted},
	{
		"B200", "B200", "", 100, 148, 180, 7700,
		rates{"fp64": 37, "fp32": 75, "tf32": 1125, "fp16": 2250, "bf16": 2250, "fp8": 4500, "int8": 4500, "fp4": 9000},
		"NVIDIA Blackwell data sheet, HGX B200" + quoted,
	},
	{"A800-SXM-80GB", "A800", "", 80, 108, 80, 2039, a100Rates, llmProf + "; the rates are the A100's"},
	{"A800-PCIe-80GB", "A800", "PCIE", 80, 108, 80, 1935, a100Rates, "derived: the A100's"},
	{"A800-40GB", "A800", "40GB", 80, 108, 40, 1555, a100Rates, "derived: the A100's"},
	{"H800-SXM", "H800", "", 90, 132, 80, 3350, h800Rates, llmProf + "; the rates are the H100's"},
	{
		"H800-PCIe", "H800", "PCIE", 90, 114, 80, 2000,
		rates{"fp32": 51, "tf32": 378, "fp16": 756, "bf16": 756, "fp8": 1513, "int8": 1513}, "derived: the H100's",
	},
	{"H20", "H20", "", 90, 78, 96, 4000, h20Rates, llmProf + "; fp32, tf32 and fp8 derived"},
	{"H20-3e", "H20", "3E", 90, 78, 141, 4800, h20Rates, llmProf + "; fp32, tf32 and fp8 derived"},
	{"GH200-96GB", "GH200", "", 90, 132, 96, 4000, hopperSXMRates, engineering + "; the rates are the H100's"},
	{"GH200-144GB", "GH200", "144G", 90, 132, 144, 4900, hopperSXMRates, "bandwidth at second hand; the rates are the H100's"},
	{
		"GB200", "GB200", "", 100, 0, 0, 8000,
		rates{"fp64": 40, "fp32": 80, "tf32": 1250, "fp16": 2500, "bf16": 2500, "fp8": 5000, "int8": 5000, "fp4": 10000},
		engineering + "; fp64 and fp32 derived",
	},
	{"B300", "B300", "", 103, 0, 0, 7700, rates{"fp64": 1.25, "fp32": 75, "tf32": 1125, "fp16": 2250, "bf16": 2250, "fp8": 4500, "int8": 150, "fp4": 14000}, verda},
	{"GB300", "GB300", "", 103, 0, 0, 8000, rates{"fp32": 80, "tf32": 1250, "fp16": 2500, "bf16": 2500, "fp8": 5000, "int8": 165, "fp4": 15000}, verda},
	{
		"GB10", "GB10", "", 121, 48, 0, 273, rates{"fp32": 31, "tf32": 62.5, "fp16": 125, "bf16": 125, "fp8": 250, "int8": 250, "fp4": 500},
		"derived from NVIDIA's 1 PFLOP/s of sparse fp4" + quoted,
	},
	{"L4", "L4", "", 89, 58, 0, 300, rates{"fp64": 0.5, "fp32": 30.3, "tf32": 60, "fp16": 121, "bf16": 121, "fp8": 242, "int8": 242}, adaTable},
	{"L40S", "L40S", "", 89, 142, 0, 864, rates{"fp64": 1.4, "fp32": 91.6, "tf32": 183, "fp16": 362, "bf16": 362, "fp8": 733, "int8": 733}, adaTable},
	{
		"RTX-4090", "4090", "", 89, 128, 0, 1008,
		rates{"fp64": 1.29, "fp32": 82.6, "tf32": 82.6, "fp16": 165.2, "bf16": 165.2, "fp8": 660.6, "int8": 660.6}, "the specifications at hmc-tech.com",
	},
	{
		"RTX-5090", "5090", "", 120, 170, 0, 1792,
		rates{"fp32": 104.8, "tf32": 104.8, "fp16": 209.5, "bf16": 209.5, "fp8": 838, "int8": 838, "fp4": 1676},
		"derived from the sparse rates that Tom's Hardware and Spheron quote",
	},
	{"MI250", "MI250", "", 90, 104, 64, 1600, mi250Rates, amdMI250 + ", per GCD"},
	{"MI210", "MI210", "", 90, 104, 64, 1600, mi250Rates, "AMD MI210 brochure" + quoted},
	{
		"MI250X", "MI250X", "", 90, 110, 64, 1600,
		rates{"fp64": 47.9, "fp32": 47.9, "fp16": 191.5, "bf16": 191.5, "int8": 191.5}, amdMI250 + ", for a GCD of 110 CUs",
	},
	{"MI300X", "MI300X", "", 94, 304, 192, 5300, mi300Rates, "ROCm documentation, MI300 microarchitecture"},
	{"MI325X", "MI325X", "", 94, 304, 256, 6000, mi300Rates, "AMD MI325X data sheet" + quoted},
	{
		"MI300A", "MI300A", "", 94, 228, 0, 5300,
		rates{"fp64": 122.6, "fp32": 122.6, "tf32": 490.3, "fp16": 980.6, "bf16": 980.6, "fp8": 1961.2, "int8": 1961.2},
		"derived: the MI300X's rates for the 228 CUs of ROCm's documentation",
	},
	{
		"MI355X", "MI355X", "", 95, 256, 288, 8000,
		rates{"fp64": 78.6, "fp32": 157.3, "fp16": 2516.6, "bf16": 2516.6, "fp8": 5033.2, "int8": 5033.2, "fp4": 10066.3}, cdna4 + "2.4 GHz",
	},
	{
		"MI350X", "MI350X", "", 95, 256, 288, 8000,
		rates{"fp64": 72.1, "fp32": 144.2, "fp16": 2306.9, "bf16": 2306.9, "fp8": 4613.7, "int8": 4613.7, "fp4": 9227.5}, cdna4 + "2.2 GHz",
	},
}

// GPUNames lists the GPUs whose peaks are known.
func GPUNames() (names []string) {
	for _, g := range gpus {
		names = append(names, g.name)
	}
	return names
}

func gpuNamed(gpus []gpu, name string) (gpu, bool) {
	i := slices.IndexFunc(gpus, func(g gpu) bool { return strings.EqualFold(g.name, name) })
	if i < 0 {
		return gpu{}, false
	}
	return gpus[i], true
}

// How a GPU was identified.
const (
	byName       = "name"
	byProperties = "properties"
	byFlag       = "flag"
)

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// hasWords reports whether a name has some words in a row, so that L4 is not found in L40S.
func hasWords(name, words string) bool {
	return strings.Contains(" "+strings.Join(wordsOf(name), " ")+" ", " "+strings.Join(wordsOf(words), " ")+" ")
}

// detect identifies a GPU from its properties. A slice of one
// (MIG, CPX) has too few processors to match, and so stays unknown.
func detect(properties event.GPU) (found gpu, how string) {
	name := strings.ToUpper(properties.Name)
	words := wordsOf(name)
	generic := !strings.ContainsFunc(name, unicode.IsDigit) // "", "AMD Radeon Graphics", "NVIDIA Graphics Device"
	architecture := 10*properties.ComputeMajor + properties.ComputeMinor
	processors := properties.Multiprocessors
	gibibytes := float64(properties.MemoryBytes) / (1 << 30)
	for _, g := range gpus { // the name may state it, as A100-SXM4-80GB does
		if gibibytes == 0 && slices.Contains(words, g.chip) && slices.Contains(words, fmt.Sprint(g.gibibytes, "GB")) {
			gibibytes = g.gibibytes
		}
	}
	for _, g := range gpus {
		const tolerance = 0.08 // ECC and firmware take some of the memory
		if processors != 0 && g.processors != 0 && processors != g.processors || g.processors == 0 && slices.Contains(words, "MIG") ||
			gibibytes != 0 && g.gibibytes != 0 && math.Abs(gibibytes/g.gibibytes-1) > tolerance {
			continue
		}
		switch {
		case generic && architecture == g.architecture && processors != 0 && g.processors != 0 && gibibytes != 0:
			return g, byProperties
		case !slices.Contains(words, g.chip):
		case slices.Contains(words, g.form):
			return g, byName
		case g.form == "" && how == "":
			found, how = g, byName
		}
	}
	return found, how
}
