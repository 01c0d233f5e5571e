package index

import (
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/event"
)

// Held says how prefill steps kept the requests of a decoding step waiting.
type Held struct {
	Requests int   // at least so many were under way before those steps
	Time     int64 // the windows of those steps
}

// requestsUnderWay returns how many requests, at least, were decoding before the
// run of prefill steps that starts at first, and which step next serves them.
func requestsUnderWay(steps []Step, first int) (requests, next int) {
	admitted := 0
	for next = first; next < len(steps) && (next == first || !steps[next].FollowsGap); next++ {
		if batch := steps[next].Batch; batch.Phase != event.Prefill {
			return max(0, batch.Decode.Requests-admitted), next
		}
		admitted += steps[next].Batch.Requests
	}
	return 0, next
}

// followRequests notes what keeps requests from getting a token in every step.
func (x *Index) followRequests() {
	if !x.isServer() {
		return
	}
	for i := 1; i < len(x.Steps); i++ { // the step before may have taken the start of a silence
		x.Steps[i].Idle = min(x.Steps[i].Idle, max(0, x.Steps[i].Window.Start-x.Steps[i-1].Window.End))
	}
	if x.isPipelineStage() {
		for i := range x.Steps {
			x.Steps[i].Batch.Pipelined = true
		}
		return
	}
	for i := 0; i < len(x.Steps); {
		requests, next := requestsUnderWay(x.Steps, i)
		if next > i && requests > 0 {
			x.Steps[next].Held = Held{requests, x.Steps[next].Window.Start - x.Steps[i].Window.Start}
		}
		i = max(next, i+1)
	}
}

func (x *Index) isServer() bool {
	return x.MainThread != NoThread && slices.ContainsFunc(x.Steps, func(s Step) bool { return s.Batch.Requests > 0 })
}

func (x *Index) isPipelineStage() bool {
	for id := range x.loopOps(x.Extent.Start, x.Extent.End) {
		if event.PassesToStage(x.Name(id)) {
			return true
		}
	}
	return false
}

// tellRecomputationFromDrafts corrects vLLM's phases. It counts a preempted request
// that computes its context again as a decoding one with many tokens, just like one
// with drafts. But drafts are in most steps, or leave the rejection sampler's kernels.
func (x *Index) tellRecomputationFromDrafts(steps []Step) {
	var with, without int
	for _, s := range steps {
		if decode := s.Batch.Decode; decode.Tokens > decode.Requests {
			with++
		} else if decode.Requests > 0 {
			without++
		}
	}
	if with == 0 || with >= without {
		return
	}
	for id := range x.Work {
		if strings.HasPrefix(x.WorkEvent(WorkID(id)).Name(), "rejection_") {
			return
		}
	}
	for i := range steps {
		if steps[i].Batch.Phase == event.Speculative {
			steps[i].Batch.Phase = event.Mixed
		}
	}
}

// findPadding notes the size of the graphs that each step of a server replays.
// It comes from the capture that they were matched with, or else from shapes.
func (x *Index) findPadding() {
	seen := make([]bool, len(x.Steps))
	for id, w := range x.Work {
		if !w.Replayed || w.Step == NoStep || w.Launch == NoNode || seen[w.Step] {
			continue
		}
		s := &x.Steps[w.Step]
		if s.Batch.Requests == 0 || s.Node == NoNode || !x.Nodes[s.Node].Contains(w.Call.Start) {
			continue
		}
		seen[w.Step] = true
		size := x.paddedRows(*s, w.Call.End)
		if captured := x.attributions[id].Captured; size == 0 && captured != nil && captured.Match.Verified {
			size = captured.BatchSize
		}
		if size >= s.Batch.GraphTokens() {
			s.Batch.Padded = size
		}
	}
}

// paddedRows reads vLLM's hidden_states[logits_indices], the first indexing after
// the model, whose input has a row for each token and for the padding.
func (x *Index) paddedRows(s Step, launched int64) int {
	if x.StepSource == FromSGLang || x.StepSource == FromTensorRT {
		return 0
	}
	for id := range x.loopOps(launched, s.Host.End) {
		if rows, isIndexing := x.Event(id).IndexedRows(); isIndexing {
			return rows
		}
	}
	return 0
}

// Phases returns the phases of the steps, in the order of their names.
func (x *Index) Phases() []event.BatchPhase { return x.PhaseSteps().Phases() }
