package engine

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// An Input names a job, and says how to read it. Every request that analyses a
// job has one.
type Input struct {
	Paths []string `json:"paths,omitempty"` // traces, folders, globs, URLs, or "-" for standard input
	Ranks Numbers  `json:"ranks,omitempty"` // none means all
	Steps Numbers  `json:"steps,omitempty"` // none means all
	// Phases keeps only the steps of these phases of a server or a diffusion pipeline.
	Phases Phases `json:"phases,omitempty"`

	// StepMarker is a regular expression for the names of the host slices that are steps.
	StepMarker string `json:"step_marker,omitempty"`
	// Classes are rules for classing kernels by name, each as CLASS=REGEX.
	Classes []string `json:"classes,omitempty"`
	// Captures and Annotations are the paths of CUDA-graph capture traces and of
	// mark_kernels labels, which attribute the work that graphs replay.
	Captures    []string `json:"captures,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
}

// indexOptions parses the options that need no file.
func (in Input) indexOptions() (options index.Options, err error) {
	options.Phases = in.Phases
	if options.StepMarker, err = parseStepMarker(in.StepMarker); err != nil {
		return options, err
	}
	for _, text := range in.Classes {
		rule, err := index.ParseClassRule(text)
		if err != nil {
			return options, Usagef("--class %s: %w", text, err)
		}
		options.ClassRules = append(options.ClassRules, rule)
	}
	return options, nil
}

// parseStepMarker returns nil for an empty marker.
func parseStepMarker(text string) (*regexp.Regexp, error) {
	if text == "" {
		return nil, nil
	}
	marker, err := regexp.Compile(text)
	if err != nil {
		return nil, Usagef("--step-marker: %w", err)
	}
	return marker, nil
}

// ChoosesSteps reports whether only some steps are asked for.
func (in Input) ChoosesSteps() bool { return len(in.Steps)+len(in.Phases) > 0 }

// Phases are the names of phases of steps.
type Phases = []event.BatchPhase

// Numbers are ranks or steps, in ascending order and without repeats.
type Numbers []int

// UnmarshalJSON takes the numbers in any order.
func (n *Numbers) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*[]int)(n))
	slices.Sort(*n)
	*n = slices.Compact(*n)
	return err
}

// Peaks override the GPU that a trace describes, and add what its rooflines need.
type Peaks struct {
	GPU    string   `json:"gpu,omitempty"`         // one of roofline.GPUNames
	TFLOPS []string `json:"peak_tflops,omitempty"` // each as PRECISION=RATE
	GBPS   float64  `json:"peak_gbps,omitempty"`
	// Model is the path of a Hugging Face config.json or its folder, and Specs that of a file of GPUs and formulas.
	Model string `json:"model,omitempty"`
	Specs string `json:"specs,omitempty"`
}

// PeakFiles returns the files that p names. One that is not named has no Path.
func (s *Session) PeakFiles(p Peaks) (model, specs source.File) {
	resolve := func(path string) string {
		if s.shards != nil {
			return source.Resolve(s.shards.Dir(), path)
		}
		return path
	}
	disk := s.engine.config.Bounds
	if p.Model != "" {
		path := resolve(p.Model)
		if info, err := disk.Stat(path); err == nil && info.IsDir() {
			path = filepath.Join(path, "config.json")
		}
		model = disk.Local(path)
	}
	if p.Specs != "" {
		specs = disk.Local(resolve(p.Specs))
	}
	return model, specs
}

func readSettings(flag string, file source.File) (roofline.File, error) {
	if file.Path == "" {
		return roofline.File{}, nil
	}
	const largest = 64 << 20
	text, err := source.ReadAll(file, largest)
	if err != nil {
		return roofline.File{}, Usagef("%s %s: %w", flag, file.Path, err)
	}
	return roofline.File{Path: file.Path, Text: text}, nil
}

func (s *Session) overrides(p Peaks) (overrides roofline.Overrides, err error) {
	given := roofline.Given{GPU: p.GPU, TFLOPS: p.TFLOPS, GBps: p.GBPS}
	model, specs := s.PeakFiles(p)
	if s.shards != nil && (model.Version() == "" && model.Path != "" || specs.Version() == "" && specs.Path != "") {
		return overrides, nil // like the traces, they need not exist once the shards do
	}
	if given.Model, err = readSettings("--model", model); err != nil {
		return overrides, err
	}
	if given.Specs, err = readSettings("--specs", specs); err != nil {
		return overrides, err
	}
	overrides, err = roofline.ParseOverrides(given)
	if err != nil {
		return overrides, UsageError{err}
	}
	return overrides, nil
}

// A Workload is what the whole job does for each step of its optimizer. 0 is unknown.
type Workload struct {
	FLOPs  float64 `json:"flops_per_step,omitempty"`
	Tokens float64 `json:"tokens_per_step,omitempty"`
}

// Checked returns the workload for a diagnosis.
func (w Workload) Checked() (diagnosis.Workload, error) {
	if !(w.FLOPs >= 0 && w.Tokens >= 0) {
		return diagnosis.Workload{}, Usagef("--flops-per-step and --tokens-per-step must be positive")
	}
	return diagnosis.Workload(w), nil
}
