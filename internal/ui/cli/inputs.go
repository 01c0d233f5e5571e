package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/event"
)

// addInputFlags adds the flags of every command that analyses indexed traces.
func addInputFlags(cmd *cobra.Command, input *engine.Input) {
	addRankFlag(cmd, &input.Ranks)
	addStepMarkerFlag(cmd, &input.StepMarker)
	set := cmd.Flags()
	set.StringArrayVar(&input.Classes, "class", nil, "classify kernels by name: `CLASS=REGEX`, as in communication=my_allreduce (repeatable)")
	set.StringArrayVar(&input.Captures, "capture", nil, "attribute replayed kernels with the traces of their graphs' capture at `PATH` (repeatable; default: found beside the trace)")
	set.StringArrayVarP(&input.Annotations, "annotations", "a", nil, "attribute replayed kernels with the mark_kernels labels at `PATH`, a file or folder (repeatable)")
}

func addRankFlag(cmd *cobra.Command, ranks *engine.Numbers) {
	cmd.Flags().Var((*numberList)(ranks), "rank", "only these `RANKS`, as in 3 or 0,4-7 (default: all)")
}

func addStepFlags(cmd *cobra.Command, steps *engine.Numbers, phases *engine.Phases) {
	cmd.Flags().Var((*numberList)(steps), "step", "only these `STEPS`, as in 12 or 10-14 (default: all)")
	cmd.Flags().Func("phase", "only the steps of this `PHASE`, such as prefill, decode or denoise (repeatable)", func(text string) error {
		for name := range strings.SplitSeq(text, ",") {
			phase := event.BatchPhase(strings.ToLower(strings.TrimSpace(name)))
			if phase == "" {
				return errors.New("give a phase, such as prefill or decode")
			}
			if !slices.Contains(*phases, phase) {
				*phases = append(*phases, phase)
			}
		}
		return nil
	})
	completeFlag(cmd, "phase", phaseNames(event.Phases)...)
}

func phaseNames(phases engine.Phases) (names []string) {
	for _, phase := range phases {
		names = append(names, string(phase))
	}
	return names
}

func addStepMarkerFlag(cmd *cobra.Command, marker *string) {
	cmd.Flags().StringVar(marker, "step-marker", "", "use the host slices whose names match `REGEX` as step markers")
}

func addPeakFlags(cmd *cobra.Command, peaks *engine.Peaks) {
	set := cmd.Flags()
	set.StringVar(&peaks.GPU, "gpu", "", "use the peak rates of the GPU called `NAME`, as in H100-SXM (default: detected)")
	set.StringSliceVar(&peaks.TFLOPS, "peak-tflops", nil, "set peak rates: `PRECISION=RATE`, as in bf16=800,fp32=60")
	set.Float64Var(&peaks.GBPS, "peak-gbps", 0, "set the memory bandwidth to `RATE` GB/s")
	set.StringVar(&peaks.Model, "model", "", "take the sizes that the trace lacks from the Hugging Face config.json at `PATH`")
	set.StringVar(&peaks.Specs, "specs", "", "add the GPUs and the ops' formulas in `FILE`")
	completeFlag(cmd, "gpu", roofline.GPUNames()...)
}

const outputFlag = "output"

// addOutputFlag adds the -o of a command that writes traces.
func addOutputFlag(cmd *cobra.Command, path *string, whenAbsent string) {
	cmd.Flags().StringVarP(path, outputFlag, "o", "",
		"write to `OUT`: a file (.gz and .zst compress), a folder, or - for standard output ("+whenAbsent+")")
}

func requireOutputFlag(cmd *cobra.Command, path *string) {
	addOutputFlag(cmd, path, "required")
	cobra.CheckErr(cmd.MarkFlagRequired(outputFlag))
}

// A numberList is a flag such as 0,4-7. It is kept sorted.
type numberList []int

func (l *numberList) Set(text string) (err error) {
	*l, err = table.ParseNumbers(*l, text)
	return err
}

func (l *numberList) String() string { return table.FormatNumbers(*l) }
func (l *numberList) Type() string   { return "numbers" }
