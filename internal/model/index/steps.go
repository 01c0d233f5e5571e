package index

import (
	"regexp"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/stats"
)

// StepID is a position in Index.Steps.
type StepID int32

// NoStep owns the work that was launched outside every step, or before the trace began.
const NoStep StepID = -1

// StepSource says how a trace's steps were found.
type StepSource string

// The sources of steps.
const (
	FromMarker    StepSource = "step_marker"
	FromProfiler  StepSource = "profiler_step"
	FromVLLM      StepSource = "vllm"
	FromSGLang    StepSource = "sglang"
	FromTensorRT  StepSource = "tensorrt_llm"
	FromDiffusers StepSource = "diffusers"

	FromOptimizer   StepSource = "optimizer"
	FromDataLoader  StepSource = "dataloader"
	FromRepeatedOps StepSource = "repeated_ops"

	WholeTrace StepSource = "whole_trace" // none were found: the one step is the whole trace
)

// IsInferred reports whether the steps come from what repeats, for want of markers.
func (s StepSource) IsInferred() bool {
	return s == FromOptimizer || s == FromDataLoader || s == FromRepeatedOps
}

// IsMarked reports whether the trace itself marks the steps.
func (s StepSource) IsMarked() bool { return s != WholeTrace && !s.IsInferred() }

// A Step is one iteration of a training loop or of a server.
//
// The host runs ahead of the device, so a step has two spans. Host is when its
// work was launched, and Window is when that work was the job's to complete.
// Both tile: a step ends where the next begins, unless that one FollowsGap.
type Step struct {
	StepInfo
	// Marked is the span of its annotations, or of what it was inferred from.
	Marked interval.Interval
	// Host runs from its start to the next step's. The step owns every launch in
	// it, from any thread, and the device work of those launches.
	Host interval.Interval
	Node NodeID // the annotation; NoNode for an inferred step and for the whole trace
	// FollowsGap is set if the step before is not in the trace, or ended long ago:
	// for the first step, and after a graph's capture or a server's idle time.
	FollowsGap bool
	// LostWork marks a step some of whose device work is not in the trace.
	LostWork bool
}

// StepAt returns the step that owns host time t, or NoStep.
func (x *Index) StepAt(t int64) StepID { return stepAt(x.Steps, t) }

// StepNear is StepAt for times that mostly come in order. The search starts at *near, and leaves its result there.
func (x *Index) StepNear(t int64, near *int) StepID {
	if later := *near; later == 0 || x.Steps[later-1].Host.Start > t || later < len(x.Steps) && x.Steps[later].Host.Start <= t {
		*near = list.SearchNear(len(x.Steps), later, func(i int) bool { return x.Steps[i].Host.Start > t })
	}
	return stepBefore(x.Steps, *near, t)
}

func stepAt(steps []Step, t int64) StepID {
	return stepBefore(steps, sort.Search(len(steps), func(i int) bool { return steps[i].Host.Start > t }), t)
}

// stepBefore is given the first step that starts after t.
func stepBefore(steps []Step, later int, t int64) StepID {
	if later == 0 || t > steps[later-1].Host.End {
		return NoStep
	}
	return StepID(later - 1)
}

func (x *Index) buildSteps(marker *regexp.Regexp) {
	x.findSteps(marker)
	x.Trace.Together(x.assignWork, x.markPartialSteps)
	x.markLostWork()
	x.measureWindows()
}

// findSteps chooses the main thread, and gives each step its Host span.
func (x *Index) findSteps(marker *regexp.Regexp) {
	source, markers := x.findMarkers(marker)
	x.chooseThreads(markers)
	if source == FromProfiler { // the source too where nothing marks steps
		x.Steps = x.diffusionSteps(len(markers))
	}
	switch {
	case x.Steps != nil:
		x.StepSource = FromDiffusers
	case markers != nil:
		x.StepSource, x.Steps = source, x.markedSteps(source, markers)
	default:
		x.StepSource, x.Steps = x.inferSteps()
	}
	if x.StepSource == FromProfiler && len(x.Steps) == 1 && x.Steps[0].Number == 0 {
		// With a schedule, the profiler opens step 0 itself, and only prof.step() would close it.
		// One step can update two models, or generate many tokens.
		if source, steps := x.inferSteps(); source != FromRepeatedOps && len(steps) >= fewestRepeats {
			x.StepSource, x.Steps = source, steps
		}
	}
	if x.StepSource != FromDiffusers { // those tile already
		x.tileHostTime()
	}
	x.dropGraphCaptures()
	if len(x.Steps) == 0 {
		x.StepSource = WholeTrace
		x.Steps = []Step{{Node: NoNode, Marked: x.Extent, Host: x.Extent, FollowsGap: true}}
	}
	if x.StepSource != FromProfiler {
		for i := range x.Steps {
			x.Steps[i].Number = i
		}
	}
	x.warnOfInference()
}

func (x *Index) warnOfInference() {
	if x.StepSource.IsInferred() {
		x.warn("inferred_steps", "there are no step markers, so steps are inferred from "+x.StepSource.Evidence()+"; call prof.step() or pass --step-marker REGEX to choose them")
	}
}

var stepEvidence = map[StepSource]string{
	FromMarker: "--step-marker", FromProfiler: "ProfilerStep", FromVLLM: "vLLM's annotations", FromSGLang: "SGLang's annotations",
	FromTensorRT: "TensorRT-LLM's ranges", FromDiffusers: "diffusers' Python frames",
	FromOptimizer: "the optimizer's calls", FromDataLoader: "the data loader's calls", FromRepeatedOps: "a sequence of ops that repeats",
}

// Evidence names what the steps were found by; "" for WholeTrace.
func (s StepSource) Evidence() string { return stepEvidence[s] }

func (x *Index) assignWork() {
	near := 0
	for i := range x.Work {
		switch w := &x.Work[i]; {
		case x.StepSource == WholeTrace:
			w.Step = 0
		case w.Launch != NoNode:
			w.Step = x.StepNear(w.Call.Start, &near)
		}
	}
}

// markPartialSteps compares the number of ops and calls in the first and last
// steps with that of the others. A server's steps differ too much for that.
func (x *Index) markPartialSteps() {
	if len(x.Steps) < 2 || x.Steps[0].Batch.Phase != "" {
		return
	}
	sizes, near := make([]int, len(x.Steps)), 0
	for thread := range x.Threads {
		for _, id := range x.Threads[thread].OuterOps {
			if step := x.StepNear(x.Nodes[id].Start, &near); step != NoStep {
				sizes[step] += int(x.Nodes[id].Next - id)
			}
		}
	}
	_, usual := stats.Middle(sizes)
	if len(sizes) == 2 {
		// With two, a first step that compiled or warmed up would condemn the second.
		usual /= 16
	}
	for _, i := range []int{0, len(sizes) - 1} {
		x.Steps[i].Partial = 2*sizes[i] < usual
	}
}
