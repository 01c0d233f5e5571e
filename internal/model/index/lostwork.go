package index

import (
	"fmt"
	"math"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A step whose device work is missing looks idle, and would be blamed on the host.
// Work is lost with the end of a file, when the recording ends before the queue has
// drained, and when the profiler stops recording the devices.

// tolerableLoss is the part of its work that a step may lack and still count.
const tolerableLoss = 0.05

func (x *Index) markLostWork() {
	if len(x.Work) == 0 {
		return
	}
	x.markWorkCutOff()
	x.markUnansweredLaunches()
	x.findUnrecorded()
	var lost []int
	for _, s := range x.Steps {
		if s.LostWork {
			lost = append(lost, s.Number)
		}
	}
	for i := range x.Steps {
		// If no step is whole, leaving some out gains nothing.
		s := &x.Steps[i]
		s.Partial = s.Partial || s.LostWork && (len(lost) < len(x.Steps) || len(x.Unrecorded) > 0)
	}
	if len(x.Unrecorded) > 0 {
		where := "a part of the trace"
		if x.StepSource != WholeTrace && lost != nil {
			where = table.Plural(len(lost), "step") + " (" + table.FormatNumbers(slices.Sorted(slices.Values(lost))) + ")"
		}
		x.warn("device_not_recorded", fmt.Sprintf("ops continue in %s, but GPU work was not recorded there, so the GPU only appears idle; %s", where, UnrecordedAdvice))
	}
}

// UnrecordedAdvice is what to do about Index.Unrecorded.
const UnrecordedAdvice = `if the job's log says "Exceeded max GPU buffer count", record fewer steps`

// markWorkCutOff compares each step of a file that is cut short with the fullest
// of its phase. The profiler writes device work after the host's slices and in
// no order, so any step can have lost some, launches included.
func (x *Index) markWorkCutOff() {
	if !IsCutShort(x.Trace.Meta()) {
		return
	}
	counts, fullest := make([]int, len(x.Steps)), map[event.BatchPhase]int{}
	for _, w := range x.Work {
		if w.Step != NoStep {
			counts[w.Step]++
			phase := x.Steps[w.Step].Batch.Phase
			fullest[phase] = max(fullest[phase], counts[w.Step])
		}
	}
	for i, count := range counts {
		s := &x.Steps[i]
		s.LostWork = float64(count) < (1-tolerableLoss)*float64(fullest[s.Batch.Phase]) || count == 0 && len(fullest) > 0
		s.Partial = s.Partial || s.LostWork
	}
}

// IsCutShort reports whether the end of a file is missing, and with it perhaps device work.
func IsCutShort(meta *event.Meta) bool { return slices.Contains(meta.Losses(), event.CutFile) }

// markUnansweredLaunches finds the steps with launches whose work is not in the trace.
func (x *Index) markUnansweredLaunches() {
	// A small share in every step is launches that fail or run nothing.
	const mostThatIsUsual = 0.2
	shares, usual := x.unansweredShares()
	for step, share := range shares {
		if share > min(usual+tolerableLoss, mostThatIsUsual) {
			x.Steps[step].LostWork = true
		}
	}
}

// unansweredShares returns the part of each step's launches that have no work, and
// the least such part of any step with launches.
func (x *Index) unansweredShares() (shares []float64, least float64) {
	launches, unanswered := make([]int, len(x.Steps)), make([]int, len(x.Steps))
	near := 0
	for launch := range x.Links.Launches() {
		if step := x.StepNear(launch.Start, &near); step != NoStep {
			launches[step]++
			if !launch.HasWork {
				unanswered[step]++
			}
		}
	}
	shares, least = make([]float64, len(x.Steps)), 1
	for step, count := range launches {
		if count > 0 {
			shares[step] = float64(unanswered[step]) / float64(count)
			least = min(least, shares[step])
		}
	}
	return shares, least
}

// LeastUnrecorded is how many ops must lack their usual launch to show that recording stopped.
const LeastUnrecorded = 20

// findUnrecorded looks for ops that launch work whenever the trace has API calls,
// in the times without any: whole steps, and all after the last call.
func (x *Index) findUnrecorded() {
	silent, hasWholeStep := x.timesWithoutCalls()
	suspects := x.opsStartingIn(silent)
	if len(suspects) < LeastUnrecorded {
		return
	}
	launches := x.namesThatAlwaysLaunch(silent)
	suspects = slices.DeleteFunc(suspects, func(id NodeID) bool { return !launches[x.NameID(id)] })
	if len(suspects) < LeastUnrecorded {
		return
	}
	// A last stretch without any matrix op may be an optimizer that runs on the CPU.
	if !hasWholeStep && !slices.ContainsFunc(suspects, x.isMatrixOp) || 2*x.launchlessWorkIn(silent) >= len(suspects) {
		return
	}
	x.Unrecorded = suspects
	for _, id := range suspects {
		if step := x.StepAt(x.Nodes[id].Start); step != NoStep {
			x.Steps[step].LostWork = true
		}
	}
}

func (x *Index) opsStartingIn(times interval.Set) (ops []NodeID) {
	for thread := range ThreadID(len(x.Threads)) {
		for id, end := x.Range(thread, Ops); id < end; {
			later := times.Overlapping(interval.Interval{Start: x.Nodes[id].Start, End: math.MaxInt64})
			if len(later) == 0 {
				break
			}
			for id, _ = x.rangeFrom(thread, Ops, later[0].Start); id < end && x.Nodes[id].Start < later[0].End; id++ {
				ops = append(ops, id)
			}
		}
	}
	return ops
}

func (x *Index) isMatrixOp(id NodeID) bool { return classOfOp(x.Name(id)).IsMatrix() }

// launchlessWorkIn counts the work that shows that only the calls are missing.
func (x *Index) launchlessWorkIn(times interval.Set) (count int) {
	for _, w := range x.Work {
		if w.Launch == NoNode && times.LengthWithin(w.Interval) > 0 {
			count++
		}
	}
	return count
}

func (x *Index) timesWithoutCalls() (silent interval.Set, hasWholeStep bool) {
	last, called, near := int64(math.MinInt64), make([]bool, len(x.Steps)), 0
	for _, call := range x.calls {
		last = max(last, call.start)
		if step := x.StepNear(call.start, &near); step != NoStep {
			called[step] = true
		}
	}
	if len(x.calls) == 0 {
		return nil, false
	}
	for i, step := range x.Steps {
		hasWholeStep = hasWholeStep || !called[i] && !step.Partial
		if !called[i] && step.Host.End <= last {
			silent = silent.Append(step.Host)
		}
	}
	return silent.Append(interval.Interval{Start: last + 1, End: x.Extent.End}), hasWholeStep
}

// namesThatAlwaysLaunch tells, by name id, the ops that own device work in all
// their calls but those that reach into the silent times.
func (x *Index) namesThatAlwaysLaunch(silent interval.Set) []bool {
	owns, always := make([]bool, len(x.Nodes)), make([]bool, x.Trace.NameCount())
	for _, w := range x.Work {
		if w.Op != NoNode {
			owns[w.Op], always[x.NameID(w.Op)] = true, true
		}
	}
	for _, call := range x.calls { // their work may be what is lost
		if op := x.Owner(call.node); op != NoNode && x.has(call.node, launchCall) {
			owns[op] = true
		}
	}
	for id, n := range x.Nodes {
		if n.Kind == event.Op && !owns[id] && len(silent.Overlapping(interval.Interval{Start: n.Start, End: n.End + 1})) == 0 {
			always[x.NameID(NodeID(id))] = false
		}
	}
	return always
}
