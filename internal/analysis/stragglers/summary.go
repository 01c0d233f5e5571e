// Package stragglers finds the ranks that a job waits for, and says why.
package stragglers

import (
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pipeline"
)

// A Summary is what is kept of one trace.
type Summary struct {
	Comm     comm.Summary
	Pipeline pipeline.Summary
	HasGPU   bool
	Source   index.StepSource
	Places   []Place
	Inputs   []Input
	Kernels  []Kernel
	Steps    []Step
	Parts    []Step      // of a trace that marks no steps, to be judged in their place
	Outside  []KernelUse // work that no step launched
}

// A Kernel is a name under which a device worked, or a collective ran on the host.
type Kernel struct {
	Name string
	Use  Use
}

// Use is what a kernel is for.
type Use uint8

// The uses.
const (
	Computing Use = iota
	Communicating
	Copying
	Filling // a memset: compute, but not a kernel
)

// A KernelUse adds up the calls of one kernel.
type KernelUse struct {
	Kernel int32 // position in Summary.Kernels
	Calls  int32
	Time   int64
	Sizes  uint32 // a hash of the calls' input shapes, grids or bytes; 0 if none is recorded
}

// A Step is one step of one rank.
type Step struct {
	Number  int
	Partial bool
	Account
	Kernels []KernelUse
	Places  []PlaceUse // the few that took longest
	Inputs  []int32    // positions in Summary.Inputs
}

// Summarise reduces a trace to its Summary.
func Summarise(x *index.Index) Summary {
	s := Summary{Comm: comm.Summarise(x), HasGPU: len(x.Devices) > 0, Source: x.StepSource}
	parts := cutIntoParts(x, &s.Comm)
	s.Steps, s.Parts = blankSteps(x.Steps), blankSteps(parts)
	x.Trace.Together(
		func() {
			places := newPlaceCounter(x)
			accountant := newAccountant(x, places)
			accountant.account(x.Steps, s.Steps)
			accountant.account(parts, s.Parts)
			s.Places = places.all
		},
		func() { countKernels(x, &s, parts) },
		func() {
			inputs := inputFinder{x: x, ids: map[Input]int32{}, ofCall: map[opCall]int32{}}
			if x.Trace.KindsWith(event.InputDims) != 0 {
				for i, step := range x.Steps {
					s.Steps[i].Inputs = inputs.firstInputs(step)
				}
			}
			s.Inputs, s.Pipeline = inputs.all, pipeline.Summarise(x)
		},
	)
	return s
}

// SummariseAlone is Summarise for the only trace of a job. It leaves out all that serves
// to compare ranks, so the Result has no kernels, and its accounts have only their Window.
func SummariseAlone(x *index.Index) Summary {
	s := Summary{Comm: comm.Summarise(x), Pipeline: pipeline.Summarise(x), HasGPU: len(x.Devices) > 0, Source: x.StepSource, Steps: blankSteps(x.Steps)}
	for i := range s.Steps {
		s.Steps[i].Window = x.Steps[i].Window.Length()
	}
	return s
}

func blankSteps(steps []index.Step) []Step {
	blank := make([]Step, len(steps))
	for i := range steps {
		blank[i] = Step{Number: steps[i].Number, Partial: steps[i].Partial}
	}
	return blank
}
