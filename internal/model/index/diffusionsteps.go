package index

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/event"
)

// A diffusionStage is a step of a diffusion pipeline while it is being found.
type diffusionStage struct {
	Step
	call    NodeID   // the pipeline's, or NoNode in a loop written by hand
	modules []NodeID // the outermost that were called since the stage before
}

// diffusionSteps splits the main thread's Python frames into text encoding, each
// denoising step and the autoencoder's work. It returns none for a training loop,
// which may run a pipeline to validate, or if the profiler's steps are as fine.
func (x *Index) diffusionSteps(profilerSteps int) (steps []Step) {
	if x.MainThread == NoThread || !x.Trace.MayDenoise() {
		return nil
	}
	l := newLoop(x)
	if len(l.optimizers) > 0 {
		return nil
	}
	stages, denoising := x.diffusionStages(l), 0
	for i := range stages {
		s := &stages[i]
		startsImage := i == 0 || s.call != stages[i-1].call || s.call == NoNode && stages[i-1].Batch.Phase == event.VAEDecoder
		if s.Batch.Phase == event.Denoise {
			denoising++
			if !startsImage && stages[i-1].Batch.Phase == event.Denoise {
				s.Marked.Start = stages[i-1].Marked.End
			} else if len(s.modules) > 0 {
				s.Marked.Start = x.Nodes[x.firstOfLoop(stages[i:])].Start
			}
		}
		s.Host, s.FollowsGap = s.Marked, startsImage
		if s.call != NoNode {
			// What the pipeline does before its first stage and after its last is theirs.
			s.Host.End = x.Nodes[s.call].End
			if startsImage {
				s.Host.Start = x.Nodes[s.call].Start
			}
		}
		if !startsImage {
			steps[i-1].Host.End = s.Host.Start
		}
		steps = append(steps, s.Step)
	}
	if denoising <= profilerSteps {
		return nil
	}
	return steps
}

// firstOfLoop returns the module call that begins the first of some denoising
// steps. That is the one which begins the second, since others can precede the loop.
func (x *Index) firstOfLoop(stages []diffusionStage) NodeID {
	modules := stages[0].modules
	if len(stages) > 1 && stages[1].Batch.Phase == event.Denoise && len(stages[1].modules) > 0 {
		if at := slices.IndexFunc(modules, func(id NodeID) bool { return x.NameID(id) == x.NameID(stages[1].modules[0]) }); at >= 0 {
			return modules[at]
		}
	}
	return modules[0]
}

// diffusionStages gives each stage the span of its own frames. Calls in a row are
// one stage, as are two text encoders, or two schedulers after one pass of the model.
func (x *Index) diffusionStages(l *loop) (stages []diffusionStage) {
	roleOf, call := byName(x, event.DiffusionRoleOf), NoNode
	var modules []NodeID
	for id, end := x.Range(x.MainThread, Frames); id < end; id++ {
		if call != NoNode && id >= x.Nodes[call].Next {
			call, modules = NoNode, nil
		}
		switch role := roleOf(id); {
		case role == event.PipelineCall:
			if call == NoNode {
				call, modules = id, nil
			}
		case role != event.NoDiffusionRole:
			span, last := x.Nodes[id].Interval, len(stages)-1
			if last >= 0 && stages[last].call == call && stages[last].Batch.Phase == role.Phase() &&
				(role != event.SchedulerStep || len(modules) == 0 && !l.modelRan(stages[last].Marked.End, span.Start)) {
				stages[last].Marked.End = span.End
			} else {
				stages = append(stages, diffusionStage{Step{Node: NoNode, Marked: span, StepInfo: StepInfo{Batch: event.Batch{Phase: role.Phase()}}}, call, modules})
			}
			id, modules = x.Nodes[id].Next-1, nil
		case x.has(id, moduleFrame):
			id, modules = x.Nodes[id].Next-1, append(modules, id)
		}
	}
	return stages
}
