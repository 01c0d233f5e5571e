package index

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/event"
)

// batchIn returns the batch of the target model's pass at or inside a marker.
// Of several it takes the last, since a draft model runs before its target.
func (x *Index) batchIn(marker NodeID) (batch event.Batch) {
	for id := marker; id < x.Nodes[marker].Next && x.Nodes[id].Kind == event.Annotation; {
		role, found := event.ServerAnnotation(x.Name(id))
		if found.Phase != "" {
			batch = found
		}
		if role == event.NoServerRole || role == event.SGLangBatch {
			id++
		} else {
			id = x.Nodes[id].Next
		}
	}
	return batch
}

// joinDrafts makes one step of each round of speculative decoding: the draft,
// the pass that verifies it, and the draft model's catching up. Drafts whose
// pass the recording missed belong to no step.
func (x *Index) joinDrafts(parts []Step) (steps []Step) {
	draft := NoNode
	for _, part := range parts {
		switch role, _ := event.ServerAnnotation(x.Name(part.Node)); role {
		case event.Draft:
			if draft == NoNode {
				draft = part.Node
			}
		case event.DraftExtend:
			if len(steps) > 0 && draft == NoNode {
				steps[len(steps)-1].Marked.End = part.Marked.End
			}
		default:
			if draft != NoNode {
				part.Marked.Start, draft = x.Nodes[draft].Start, NoNode
			}
			part.FollowsGap = len(steps) == 0
			steps = append(steps, part)
		}
	}
	return steps
}

// withoutIdleTime drops a server's empty passes, and finds where it sat waiting
// for requests, which is no step's time. Each Host span starts out as the
// marked one, and reaches up to any idle time beside it.
//
// A pause between two decode steps delays the requests under way, and so counts.
// Only before a prefill, or around an empty pass, can the server have had nothing
// to do. There a silence longer than a typical step's work is taken for idle time,
// unless requests outlasted it or the trace shows what the host was busy with.
func (x *Index) withoutIdleTime(passes []Step) (steps []Step) {
	steps = passes[:0]
	var mayFollowIdle []int
	var afterEmpty, afterGap bool
	for _, pass := range passes {
		afterGap = afterGap || pass.FollowsGap
		if x.isEmptyPass(pass) {
			afterEmpty = true
			continue
		}
		pass.FollowsGap, pass.Host = afterGap, pass.Marked
		if !afterGap && (afterEmpty || pass.Batch.Phase == event.Prefill) {
			mayFollowIdle = append(mayFollowIdle, len(steps))
		}
		steps, afterEmpty, afterGap = append(steps, pass), false, false
	}
	if mayFollowIdle == nil {
		return steps
	}
	active := x.activeTime(steps)
	work := make([]int64, len(steps)-1)
	for i := range work {
		work[i] = active.LengthWithin(interval.Interval{Start: steps[i].Marked.Start, End: steps[i+1].Marked.Start})
	}
	typical := stats.Median(work)
	// Backwards, since idle time ends the search for the requests under way.
	for _, i := range slices.Backward(mayFollowIdle) {
		var silence interval.Interval
		for _, gap := range active.Gaps(interval.Interval{Start: steps[i-1].Marked.End, End: steps[i].Marked.Start}) {
			if gap.Length() > silence.Length() {
				silence = gap
			}
		}
		if silence.Length() <= typical || x.isHostStall(silence) {
			continue
		}
		if requests, next := requestsUnderWay(steps, i); requests == 0 || next == i {
			steps[i-1].Host.End, steps[i].Host.Start, steps[i].FollowsGap = silence.Start, silence.End, true
			steps[i].Idle = silence.Length()
		}
	}
	return steps
}

// isHostStall reports whether one call, which is not a wait for requests, takes
// most of a silence. An idle server may run its scheduler too, but in short calls.
func (x *Index) isHostStall(silence interval.Interval) bool {
	middle := silence.Start + silence.Length()/2
	for _, layer := range []Layer{Ops, Annotations, Frames} {
		for id := range x.Ancestry(x.At(x.MainThread, layer, middle)) {
			if n := &x.Nodes[id]; 2*n.Clip(silence).Length() > silence.Length() {
				part := event.ServerPartOf(n.Kind, x.Name(id))
				if part != "" && part != event.ReceivePart || x.Is(id, event.GarbageCollection|event.Compiling|event.AllocatorCall) {
					return true
				}
			}
		}
	}
	return false
}

// isEmptyPass recognises a scheduler pass without requests. SGLang's idle pass
// has none either, but runs the model so that the other ranks' collectives finish.
func (x *Index) isEmptyPass(pass Step) bool {
	if pass.Batch.Phase == "" || pass.Batch.Requests > 0 {
		return false
	}
	for root := range x.loopOps(pass.Marked.Start, pass.Marked.End) {
		if slices.ContainsFunc(x.Nodes[root:x.Nodes[root].Next], func(n Node) bool { return n.traits&launchCall != 0 }) {
			return pass.Batch.Phase == event.Decode // as vLLM's empty passes are named; it only tidies up in them
		}
	}
	return true
}

// activeTime returns when a marker was open, or work was launched and not yet done.
func (x *Index) activeTime(steps []Step) interval.Set {
	spans := make([]interval.Interval, 0, len(x.Work)+len(steps))
	for _, w := range x.Work {
		if !w.OnTimeline {
			continue
		}
		if w.Launch != NoNode {
			w.Start = min(w.Start, w.Call.Start)
		}
		spans = append(spans, w.Interval)
	}
	for _, step := range steps {
		spans = append(spans, step.Marked)
	}
	return interval.Union(spans)
}
