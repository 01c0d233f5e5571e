package index

import (
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A Pass is a part of a training step.
type Pass uint8

// The passes.
const (
	ForwardPass Pass = iota
	BackwardPass
	RecomputePass // the forward pass again, for activations that a checkpoint did not keep
	OptimizerPass
	OtherPass
	PassCount
)

func (p Pass) String() string {
	return [PassCount]string{"forward", "backward", "recompute", "optimizer", "other"}[p]
}

// Passes says which pass each host slice and each piece of work belongs to.
type Passes struct {
	// Trains is set if the trace has a backward pass or an optimizer.
	Trains bool
	// Compiled is set if torch.compile made some of the backward pass, and so may recompute unseen.
	Compiled bool
	// Pipelined is set if the loop sends or receives between its passes, and so waits for other stages in OtherPass.
	Pipelined bool
	// Recomputes are disjoint within a thread, and ordered by thread and time.
	Recomputes []Recompute

	x       *Index
	threads []passTimes
	rest    Pass // of what no thread's times cover
}

// passTimes are disjoint. OtherPass is the rest.
type passTimes [OtherPass]interval.Set

// Passes works the passes out on its first call.
func (x *Index) Passes() *Passes { return Derived(x, findPasses) }

// At returns the pass that a thread is in at a time. The main thread is in the
// autograd engine's pass while it waits for that.
func (p *Passes) At(thread ThreadID, t int64) Pass {
	if p.Trains && thread != NoThread {
		for pass, times := range &p.threads[thread] {
			if len(times.Overlapping(interval.Interval{Start: t, End: t + 1})) > 0 {
				return Pass(pass)
			}
		}
	}
	return p.rest
}

// OfNode returns the pass in which a host slice starts.
func (p *Passes) OfNode(id NodeID) Pass {
	if id == NoNode {
		return p.rest
	}
	return p.At(p.x.Nodes[id].Thread, p.x.Nodes[id].Start)
}

// Within divides a span of a thread's time among the passes.
func (p *Passes) Within(thread ThreadID, span interval.Interval) (times [PassCount]int64) {
	times[p.rest] = span.Length()
	if p.Trains && thread != NoThread {
		for pass, set := range &p.threads[thread] {
			times[pass] = set.LengthWithin(span)
			times[OtherPass] -= times[pass]
		}
	}
	return times
}

// Times returns when a thread is in a pass other than OtherPass, in a trace that trains.
func (p *Passes) Times(thread ThreadID, pass Pass) interval.Set {
	if !p.Trains || thread == NoThread {
		return nil
	}
	return p.threads[thread][pass]
}

// OfWork returns the pass that launched a piece of work.
func (p *Passes) OfWork(id WorkID) Pass {
	x, w := p.x, &p.x.Work[id]
	if !w.Replayed {
		if w.Misfiled {
			return p.OfNode(w.Op)
		}
		return p.At(w.Thread, w.Call.Start)
	}
	if x.serves() {
		return ForwardPass
	}
	// A graph of one pass is launched by an op of that pass, which knows more than the
	// capture: that of a forward pass cannot tell that it is now a recompute.
	launchedIn := p.OfNode(w.Launch)
	if p.Trains && launchedIn != OtherPass && (launchedIn != ForwardPass || x.Owner(w.Launch) != NoNode) {
		return launchedIn
	}
	if from := x.Origin(id); from.In != x {
		return from.In.Passes().OfNode(from.Launch)
	}
	switch label := x.GraphLabel(id); {
	case label == nil && x.Owner(w.Launch) != NoNode:
		return launchedIn
	case label == nil:
		return OtherPass // the graph may hold a whole training step
	case label.Backward:
		return BackwardPass
	case label.Module == "" && strings.Contains(strings.ToLower(label.Name), "optim"):
		return OptimizerPass
	}
	return ForwardPass
}

func (x *Index) serves() bool { return x.Steps[0].Batch.Phase != "" }

func findPasses(x *Index) *Passes {
	p := &Passes{x: x, rest: OtherPass, threads: make([]passTimes, len(x.Threads))}
	f := newPassFinder(x)
	if p.Trains = f.trains(); !p.Trains {
		// Without ops, a backward pass would leave no sign.
		if x.serves() || slices.ContainsFunc(x.Nodes, func(n Node) bool { return n.Kind == event.Op }) {
			p.rest = ForwardPass
		}
		return p
	}
	p.Compiled = f.compiled
	recomputes := make([]interval.Set, len(x.Threads))
	for thread, functions := range f.functions {
		first := len(p.Recomputes)
		for _, function := range functions {
			p.Recomputes = f.appendRecomputes(p.Recomputes, function)
		}
		for _, r := range p.Recomputes[first:] {
			recomputes[thread] = recomputes[thread].Append(r.Interval)
		}
	}
	for i := range x.Threads {
		thread, times := ThreadID(i), &p.threads[i]
		*times = f.divide(thread)
		times[RecomputePass] = recomputes[thread]
		if thread == x.MainThread {
			var recomputed, updated []interval.Interval
			for _, engine := range f.enginesOf(thread) {
				recomputed, updated = append(recomputed, recomputes[engine]...), append(updated, f.updates[engine]...)
			}
			times[RecomputePass], times[OptimizerPass] = times[RecomputePass].Plus(interval.Union(recomputed)), times[OptimizerPass].Plus(interval.Union(updated))
		}
		var taken interval.Set
		for _, pass := range []Pass{RecomputePass, OptimizerPass, BackwardPass, ForwardPass} {
			times[pass] = times[pass].Minus(taken)
			taken = taken.Plus(times[pass])
		}
	}
	p.Pipelined = f.pipelined
	return p
}
