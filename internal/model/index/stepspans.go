package index

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
)

// tileHostTime extends each step's Host span to the start of the next, since a
// marker need not cover its whole step: vLLM samples after its annotation has
// closed. A step with no successor gets what the others do after their markers.
func (x *Index) tileHostTime() {
	var open []int
	for i := range x.Steps {
		if i+1 < len(x.Steps) && !x.Steps[i+1].FollowsGap {
			x.Steps[i].Host.End = x.Steps[i+1].Host.Start
		} else {
			open = append(open, i)
		}
	}
	tail, end := x.typicalTail(), x.Extent.End
	if x.StepSource != FromProfiler {
		// Nothing encloses such a step, so the Python after its last op leaves no event.
		end = max(end, x.Trace.Meta().Process.ProfilerEnd)
	}
	for _, i := range open {
		limit := end
		if i+1 < len(x.Steps) {
			limit = x.Steps[i+1].Host.Start
		}
		x.Steps[i].Host.End = max(x.Steps[i].Host.End, x.endOfTail(x.Steps[i], tail, limit))
	}
}

// A stepTail is what steps do between the end of their marker and the next step.
type stepTail struct {
	calls map[int]int // by name id: the most times that a step calls an op there; nil if no step shows
	pause int64       // the median time from the last of those ops to the next step
}

func (x *Index) typicalTail() (tail stepTail) {
	var pauses []int64
	calls := map[int]int{}
	for i := 1; i < len(x.Steps); i++ {
		if x.Steps[i].FollowsGap {
			continue
		}
		if tail.calls == nil {
			tail.calls = map[int]int{}
		}
		s := &x.Steps[i-1]
		done := s.Marked.End
		clear(calls)
		for id := range x.loopOps(s.Marked.End, s.Host.End) {
			name := x.NameID(id)
			calls[name]++
			tail.calls[name], done = max(tail.calls[name], calls[name]), max(done, x.Nodes[id].End)
		}
		pauses = append(pauses, max(0, s.Host.End-done))
	}
	tail.pause = stats.LowMedian(pauses)
	return tail
}

// endOfTail follows the ops after a step's marker for as long as other steps
// call them there too. What comes next, such as a checkpoint, is not the step's.
func (x *Index) endOfTail(s Step, tail stepTail, limit int64) int64 {
	ops := slices.SortedFunc(x.loopOps(s.Marked.End, limit), func(a, b NodeID) int { return cmp.Compare(x.Nodes[a].Start, x.Nodes[b].Start) })
	// With nothing to compare, all that follows a server's pass is its sampling.
	takesAll := tail.calls == nil && x.StepSource != FromProfiler && s.Batch.Phase != ""
	done, calls := s.Marked.End, map[int]int{}
	for _, id := range ops {
		name := x.NameID(id)
		calls[name]++
		if calls[name] > tail.calls[name] && !takesAll {
			limit = x.Nodes[id].Start - 1 // a span owns the launch at its very end
			break
		}
		done = max(done, x.Nodes[id].End)
	}
	return min(done+tail.pause, limit)
}

// dropGraphCaptures removes the steps that capture a CUDA graph and replay none.
// Their launches are recorded into the graph, and run nothing.
func (x *Index) dropGraphCaptures() {
	if !slices.ContainsFunc(x.calls, func(c call) bool { return c.traits&event.CaptureBegin != 0 }) {
		return
	}
	captures, replays := make([]bool, len(x.Steps)), make([]bool, len(x.Steps))
	for _, c := range x.calls {
		if step := x.StepAt(c.start); step != NoStep {
			captures[step] = captures[step] || x.has(c.node, beginsCapture|endsCapture)
			replays[step] = replays[step] || x.Is(c.node, event.GraphLaunch)
		}
	}
	var kept []Step
	var dropped []int
	for i, step := range x.Steps {
		if captures[i] && !replays[i] {
			dropped = append(dropped, step.Number)
			if i+1 < len(x.Steps) {
				x.Steps[i+1].FollowsGap = true
			}
			continue
		}
		kept = append(kept, step)
	}
	x.Steps = kept
	if dropped != nil && x.StepSource == FromProfiler {
		x.warn("graph_capture_steps", fmt.Sprintf("ProfilerStep %s only captures a CUDA graph, so it is not counted as a step", table.FormatNumbers(slices.Sorted(slices.Values(dropped)))))
	}
}
