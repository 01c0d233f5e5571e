package index

import (
	"fmt"
	"regexp"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

// ProfilerStep returns N if e is the host's ProfilerStep#N annotation, which
// traces before 2022 file under ops.
func ProfilerStep(e event.Event) (int, bool) {
	if kind := e.Kind(); kind != event.Annotation && kind != event.Op {
		return 0, false
	}
	return event.StepNumber(e.Name())
}

// findMarkers returns the slices that mark steps, in time order, or nil. The
// user's pattern comes first, then ProfilerStep, then a server's annotations.
func (x *Index) findMarkers(pattern *regexp.Regexp) (source StepSource, markers []NodeID) {
	if pattern != nil {
		source, markers = FromMarker, x.matchingNodes(pattern)
		if markers == nil {
			x.warn("unmatched_step_marker", fmt.Sprintf("no host slice matches --step-marker %q, so it was ignored", pattern))
		}
	}
	if markers == nil {
		source, markers = x.builtInMarkers()
	}
	list.SortRuns(markers, func(a, b *NodeID) int { return outerFirst(&x.Nodes[*a], &x.Nodes[*b]) })
	return source, markers
}

func (x *Index) matchingNodes(pattern *regexp.Regexp) (found []NodeID) {
	matches := byName(x, pattern.MatchString)
	for id := range NodeID(len(x.Nodes)) {
		if matches(id) {
			found = append(found, id)
		}
	}
	return found
}

func (x *Index) builtInMarkers() (StepSource, []NodeID) {
	var numbered, served []NodeID
	var roles [event.DraftExtend + 1]int
	roleOf := byName(x, func(name string) event.ServerRole {
		role, _ := event.ServerAnnotation(name)
		return role
	})
	for thread := range x.Threads {
		for id, end := x.Range(ThreadID(thread), Annotations); id < end; id++ {
			if _, ok := ProfilerStep(x.Event(id)); ok {
				numbered = append(numbered, id)
			} else if role := roleOf(id); role != event.NoServerRole {
				served = append(served, id)
				roles[role]++
			}
		}
	}
	// A server that is profiled without a schedule has one ProfilerStep around all
	// its own. A step of speculative decoding may hold several of SGLang's passes.
	sgLangSteps := roles[event.SGLangPass]
	if batches := roles[event.SGLangBatch]; batches > 0 {
		sgLangSteps = batches
	}
	switch {
	case len(numbered) >= max(roles[event.VLLMPass], roles[event.TensorRTPass], sgLangSteps):
		return FromProfiler, numbered
	case sgLangSteps > 0:
		return FromSGLang, served
	case roles[event.TensorRTPass] > 0:
		return FromTensorRT, served
	}
	return FromVLLM, served
}

// markedSteps makes steps of the main thread's outermost markers.
func (x *Index) markedSteps(source StepSource, markers []NodeID) []Step {
	steps := make([]Step, 0, len(markers))
	for _, id := range markers {
		n := &x.Nodes[id]
		if n.Thread != x.MainThread || len(steps) > 0 && n.Start < steps[len(steps)-1].Marked.End {
			continue
		}
		step := Step{StepInfo: StepInfo{Batch: x.batchIn(id)}, Node: id, Marked: n.Interval, FollowsGap: len(steps) == 0}
		if source == FromProfiler {
			step.Number, _ = ProfilerStep(x.Event(id))
			step.FollowsGap = step.FollowsGap || step.Number != steps[len(steps)-1].Number+1
		}
		steps = append(steps, step)
	}
	if source == FromVLLM || source == FromSGLang || source == FromTensorRT {
		steps = x.joinDrafts(steps)
	}
	if source != FromSGLang {
		x.tellRecomputationFromDrafts(steps)
	}
	return x.withoutIdleTime(steps)
}
