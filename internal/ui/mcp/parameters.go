package mcp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/health"
	"github.com/kinetrace/kinetrace/internal/analysis/ops"
)

// A parameter offers one field of a request as a tool's argument. The field gives the type.
type parameter struct {
	name    string // the command line's flag, in snake case
	field   string // the field's key in JSON
	doc     string // short, since it is in the model's context for the whole session
	choices []string
	isPath  bool
	except  []string // tools whose request has the field and makes no use of it
}

// parameters lists what an agent may set. A field that is not here, such as an
// output, keeps its default.
func parameters() []parameter {
	noKernels := []string{"memory"}
	return []parameter{
		{name: "path", field: "paths", isPath: true, doc: "A trace, archive, glob or folder of one run's ranks"},
		{name: "base", field: "base", isPath: true, doc: "The earlier run, which path is compared with"},
		{name: "sql", field: "sql", doc: "One SQLite SELECT"},
		{name: "schema", field: "schema", doc: "Describe the tables and columns instead; needs no path or sql"},
		{name: "scale", field: "scales", doc: "Changes, each SELECTOR=FACTOR[@RANKS], where 0.5 is twice as fast and 0 eliminates the time. " +
			"Selectors: op:REGEX, kernel:REGEX, class:NAME, comm[:GROUP], host[:REGEX], dataloader. Examples: class:gemm=0.5, host=0@0,4-7"},
		{name: "fix", field: "fixes", doc: "Codes of summary's findings, whose fixes to apply"},
		{name: "by", field: "by", choices: ops.Views(), doc: "What to group by (default: name)"},
		{name: "fail_above", field: "fail_above", doc: "Set failed in the result if the step is slower by more than this percentage, such as 5"},

		{name: "rank", field: "ranks", doc: "Only these ranks"},
		{name: "step", field: "steps", except: []string{"query"}, doc: "Only these steps"},
		{name: "phase", field: "phases", except: []string{"query"}, doc: "Only steps of these phases, such as prefill, decode or denoise"},
		{name: "step_marker", field: "step_marker", doc: "Regex for the host slices that mark steps"},
		{name: "class", field: "classes", except: noKernels, doc: "Classify kernels by name, each CLASS=REGEX"},
		{name: "capture", field: "captures", except: noKernels, isPath: true, doc: "Traces of the CUDA graphs' capture"},
		{name: "annotations", field: "annotations", except: noKernels, isPath: true, doc: "Files of mark_kernels labels"},

		{name: "gpu", field: "gpu", doc: "Use this GPU's peaks, as in H100-SXM (default: detected)"},
		{name: "peak_tflops", field: "peak_tflops", doc: "Peak rates, each as in bf16=800"},
		{name: "peak_gbps", field: "peak_gbps", doc: "Memory bandwidth in GB/s"},
		{name: "model", field: "model", isPath: true, doc: "A Hugging Face config.json, for sizes that the trace lacks"},
		{name: "specs", field: "specs", isPath: true, doc: "A file of more GPUs and FLOP formulas"},
		{name: "flops_per_step", field: "flops_per_step", doc: "The whole job's FLOPs per optimizer step, for MFU"},
		{name: "tokens_per_step", field: "tokens_per_step", doc: "The whole job's tokens per optimizer step, for throughput"},

		{name: "list_rules", field: "list_rules", doc: "Describe the rules instead; needs no path"},
		{name: "rule", field: "only", choices: health.RuleNames(), doc: "Apply only these rules"},
		{name: "skip", field: "skip", doc: "Leave out these rules"},
		{name: "strict", field: "strict", doc: "Set failed in the result on a warning too"},
		{name: "max_skew_us", field: "max_skew_us", doc: "Device clock skew up to this is a warning, not an error"},
		{name: "max_events", field: "max_events", doc: "Flagged events to list for each rule and trace"},
	}
}

// pageParameters offers the fields of a page.
func pageParameters(tables []string) []parameter {
	return []parameter{
		{name: "table", field: "table", choices: slices.Concat(tables, []string{warningsTable}), doc: "Only this table, with more rows"},
		{name: "top", field: "top", doc: fmt.Sprintf("Rows per table, up to %d", maxRows)},
		{name: "offset", field: "offset", doc: "Rows of that table to skip"},
		{name: "width", field: "width", doc: "Characters per name"},
	}
}

// snakeCase turns the name of a command or a flag into that of a tool or an argument.
func snakeCase(name string) string { return strings.ReplaceAll(name, "-", "_") }
