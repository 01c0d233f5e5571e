package index

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
)

// PyTorch marks the backward pass and the optimizer, and nothing else. So a thread is cut
// at those and at fetches, messages and steps, and each stretch between two cuts is judged
// by its ops: one that runs the model is a forward pass, and one that handles gradients
// belongs to the optimizer.

type label struct {
	thread ThreadID
	pass   event.PassLabel
}

// A passFinder holds what dividing the threads into passes needs.
type passFinder struct {
	x    *Index
	role func(NodeID) event.TrainingRole
	// By thread: the outermost backward functions, and the optimizer's steps.
	functions [][]NodeID
	updates   []interval.Set

	engineTimes     map[event.ID]interval.Set // by process: when autograd's threads are in ops
	labelled        map[label][]NodeID        // see readLabels
	pipelined       bool
	compiled        bool
	runsModel       func(NodeID) bool
	hostCollectives []interval.Interval // by start
}

func newPassFinder(x *Index) *passFinder {
	f := &passFinder{x: x, role: byName(x, event.TrainingRoleOf), functions: make([][]NodeID, len(x.Threads)), updates: make([]interval.Set, len(x.Threads))}
	custom, seen := map[string]bool{}, make([]bool, x.Trace.NameCount())
	for i := range x.Threads {
		thread := ThreadID(i)
		for id, end := x.Range(thread, Ops); x.HasBackward() && id < end; id++ {
			if x.Nodes[id].traits&backwardRoot == 0 {
				continue
			}
			f.functions[thread] = append(f.functions[thread], id)
			if name := x.NameID(id); !seen[name] {
				function, isCustom := event.CustomFunction(x.Name(id))
				seen[name], custom[function] = true, isCustom
				f.compiled = f.compiled || event.IsCompiledFunction(function)
			}
			id = x.Nodes[id].Next - 1
		}
		for id, end := x.Range(thread, Annotations); id < end; id++ {
			if x.Is(id, event.OptimizerStep) {
				f.updates[thread] = f.updates[thread].Append(x.Nodes[id].Interval)
			} else if x.Is(id, event.HostCollective) {
				f.hostCollectives = append(f.hostCollectives, x.Nodes[id].Interval)
			}
		}
	}
	f.engineTimes = x.engineTimes()
	list.SortRuns(f.hostCollectives, func(a, b *interval.Interval) int { return cmp.Compare(a.Start, b.Start) })
	if !slices.ContainsFunc(f.functions, func(ids []NodeID) bool { return len(ids) > 0 }) {
		f.readLabels()
	}
	// Fused layers and compiled graphs launch their kernels from a custom function, with no matrix op.
	f.runsModel = byName(x, func(name string) bool {
		return custom[name] || classOfOp(name).IsMatrix() || event.TraitsOf(event.Op, name)&event.EmbeddingLookup != 0
	})
	return f
}

// readLabels is for a trace without autograd's functions, which may still train: if some
// slice is called a backward pass, the passes are taken from such names.
func (f *passFinder) readLabels() {
	x, labelOf := f.x, byName(f.x, event.PassLabelOf)
	found, hasBackward := map[label][]NodeID{}, false
	for thread := range x.Threads {
		for _, layer := range []Layer{Ops, Annotations} {
			for id, end := x.Range(ThreadID(thread), layer); id < end; id++ {
				if x.Nodes[id].traits&atenOp != 0 {
					id = x.Nodes[id].Next - 1
				} else if key := (label{ThreadID(thread), labelOf(id)}); key.pass != "" {
					found[key], hasBackward = append(found[key], id), hasBackward || key.pass == event.BackwardLabel
				}
			}
		}
	}
	if !hasBackward {
		return
	}
	f.labelled = found
	for thread := range ThreadID(len(x.Threads)) {
		f.updates[thread] = f.updates[thread].Plus(x.timesOf(found[label{thread, event.OptimizerLabel}]))
	}
}

func (x *Index) timesOf(nodes []NodeID) interval.Set {
	spans := make([]interval.Interval, len(nodes))
	for i, id := range nodes {
		spans[i] = x.Nodes[id].Interval
	}
	return interval.Union(spans)
}

func (x *Index) engineTimes() map[event.ID]interval.Set {
	times := map[event.ID]interval.Set{}
	for _, engine := range x.backwardThreads {
		pid := x.Threads[engine].Lane.Pid
		spans := times[pid]
		for _, id := range x.Threads[engine].OuterOps {
			spans = list.Append(spans, x.Nodes[id].Interval)
		}
		times[pid] = spans
	}
	for pid, spans := range times {
		times[pid] = interval.Union(spans)
	}
	return times
}

func (f *passFinder) trains() bool {
	return f.labelled != nil || slices.ContainsFunc(f.functions, func(ids []NodeID) bool { return len(ids) > 0 }) ||
		slices.ContainsFunc(f.updates, func(s interval.Set) bool { return len(s) > 0 })
}

// enginesOf returns the autograd threads of a thread's process.
func (f *passFinder) enginesOf(thread ThreadID) []ThreadID {
	return slices.DeleteFunc(slices.Clone(f.x.backwardThreads), func(engine ThreadID) bool {
		return f.x.Threads[engine].Lane.Pid != f.x.Threads[thread].Lane.Pid
	})
}

// A cutKind is what ends a stretch.
type cutKind uint8

const (
	plainCut cutKind = iota // a fetch, a message or the start of a step
	forwardCut
	backwardCut
	updateCut
	resetCut
)

type cut struct {
	interval.Interval
	kind cutKind
}

// divide returns a thread's passes but for recompute. They may overlap.
func (f *passFinder) divide(thread ThreadID) (times passTimes) {
	x := f.x
	if x.Threads[thread].IsBackward {
		times[BackwardPass], times[OptimizerPass] = interval.Set{}.Append(x.Extent), f.updates[thread]
		return times
	}
	if first, end := x.Range(thread, Ops); first == end && f.labelled == nil {
		return times
	}
	outermost, cuts := f.survey(thread)
	var spans [OtherPass][]interval.Interval
	before, covered := cut{kind: plainCut}, int64(math.MinInt64)
	for _, after := range append(cuts, cut{Interval: interval.Interval{Start: math.MaxInt64, End: math.MaxInt64}}) {
		startingAt := func(t int64) int {
			return list.SearchNear(len(outermost), 0, func(i int) bool { return x.Nodes[outermost[i]].Start >= t })
		}
		outermost = outermost[startingAt(covered):]
		stretch := outermost[:startingAt(after.Start)]
		forward, optimizer := f.judge(stretch, before, after)
		if forward.Length() > 0 {
			spans[ForwardPass] = append(spans[ForwardPass], forward)
		}
		if optimizer.Length() > 0 {
			spans[OptimizerPass] = append(spans[OptimizerPass], optimizer)
		}
		// A backward pass lasts until the thread does something else.
		busy := slices.IndexFunc(stretch, func(id NodeID) bool { return !x.Is(id, event.Bookkeeping) })
		if runs := spans[BackwardPass]; before.kind == backwardCut && after.kind == backwardCut && busy < 0 {
			runs[len(runs)-1].End = max(runs[len(runs)-1].End, after.End)
		} else {
			if before.kind == backwardCut {
				next := after.Start
				if len(stretch) > 0 {
					next = x.Nodes[stretch[0]].Start
				}
				f.awaitCollectives(&runs[len(runs)-1], next)
			}
			if after.kind == backwardCut {
				spans[BackwardPass] = append(runs, after.Interval)
			}
		}
		switch after.kind {
		case updateCut, resetCut:
			spans[OptimizerPass] = append(spans[OptimizerPass], after.Interval)
		case forwardCut:
			spans[ForwardPass] = append(spans[ForwardPass], after.Interval)
		}
		// What starts inside a cut, as an optimizer in a backward hook does, does not end it.
		if after.End >= covered {
			before, covered = after, after.End
		}
	}
	for pass := range times {
		times[pass] = interval.Union(spans[pass])
	}
	return times
}

// survey returns a thread's outermost ops, calls and forward ranges, and its cuts. Both are by start.
func (f *passFinder) survey(thread ThreadID) (found []NodeID, cuts []cut) {
	x := f.x
	for id, end := x.Range(thread, Ops); id < end; {
		n := &x.Nodes[id]
		switch role := f.role(id); {
		case n.traits&inBackward != 0:
		case role == event.BackwardEnd:
			cuts = append(cuts, cut{n.Interval, backwardCut})
		case role == event.PeerMessage:
			cuts, f.pipelined = append(cuts, cut{n.Interval, plainCut}), true
		case x.Is(id, event.CompiledRegion): // it may hold a whole step
			id++
			continue
		default:
			found = list.Append(found, id)
		}
		id = n.Next
	}
	for _, id := range f.labelled[label{thread, event.ForwardLabel}] {
		cuts = append(cuts, cut{x.Nodes[id].Interval, forwardCut})
	}
	functions := f.backwardTimes(thread)
	cuts = slices.Grow(cuts, len(functions)+len(f.updates[thread]))
	for _, span := range functions {
		cuts = append(cuts, cut{span, backwardCut})
	}
	for _, update := range f.updates[thread] {
		// An optimizer that takes a closure, as Lightning's does, begins when that is done.
		if inside := functions.Overlapping(update); len(inside) > 0 && inside[0].Start >= update.Start {
			update.Start = min(update.End, inside[len(inside)-1].End)
		}
		cuts = append(cuts, cut{update, updateCut})
	}
	for id, end := x.Range(thread, Annotations); id < end; id++ {
		switch n, role := &x.Nodes[id], f.role(id); {
		case n.traits&stepAnnotation != 0:
			cuts = append(cuts, cut{Interval: interval.Interval{Start: n.Start, End: n.Start}})
		case n.traits&inDataLoader != 0:
			cuts = append(cuts, cut{n.Interval, plainCut})
		case role == event.BackwardEnd:
			cuts = append(cuts, cut{n.Interval, backwardCut})
		case role == event.GradientReset:
			cuts = append(cuts, cut{n.Interval, resetCut})
		case role == event.ModelForward:
			found = append(found, id)
		}
	}
	list.SortRuns(found, func(a, b *NodeID) int { return cmp.Compare(x.Nodes[*a].Start, x.Nodes[*b].Start) })
	list.SortRuns(cuts, func(a, b *cut) int { return cmp.Compare(a.Start, b.Start) })
	return found, cuts
}

// backwardTimes returns when a thread runs a backward function, or waits while the engine does.
func (f *passFinder) backwardTimes(thread ThreadID) interval.Set {
	x := f.x
	engine := f.engineTimes[x.Threads[thread].Lane.Pid]
	if thread != x.MainThread {
		// Of many threads, each needs only those in its lifetime, and the one on either side.
		life := x.lifetime(thread)
		first := sort.Search(len(engine), func(i int) bool { return engine[i].End >= life.Start })
		end := sort.Search(len(engine), func(i int) bool { return engine[i].Start > life.End })
		engine = engine[max(first-1, 0):min(end+1, len(engine))]
	}
	return x.timesOf(slices.Concat(f.functions[thread], f.labelled[label{thread, event.BackwardLabel}])).Plus(engine)
}

// judge returns the parts of a stretch that are a forward pass and the optimizer's.
func (f *passFinder) judge(stretch []NodeID, before, after cut) (forward, optimizer interval.Interval) {
	x := f.x
	isGradientOp := func(id NodeID) bool {
		role := f.role(id)
		// Apex, Megatron and DeepSpeed launch their multi-tensor kernels outside any op.
		return role == event.GradientOp || role == event.GradientUnscale || after.kind == updateCut && x.Is(id, event.KernelLaunch)
	}
	handlesGradients := before.kind == backwardCut || before.kind == updateCut || after.kind == updateCut
	if first := slices.IndexFunc(stretch, f.isModelCall); first >= 0 {
		// The pass begins once its inputs are in place.
		for ; first > 0; first-- {
			id := stretch[first-1]
			if f.role(id) == event.InputCopy || x.Is(id, event.ReadsBack|event.BlockingCall|event.GraphLaunch) || handlesGradients && isGradientOp(id) {
				break
			}
		}
		forward.Start = x.Nodes[stretch[first]].Start
		forward.End = forward.Start
		for _, id := range stretch[first:] {
			forward.End = max(forward.End, x.Nodes[id].End)
		}
		stretch, after.kind = stretch[:first], plainCut
	}
	if first := slices.IndexFunc(stretch, isGradientOp); first >= 0 && handlesGradients {
		optimizer = interval.Interval{Start: x.Nodes[stretch[first]].Start, End: after.Start}
		if after.kind != updateCut {
			for _, id := range stretch[first:] {
				if isGradientOp(id) {
					optimizer.End = x.Nodes[id].End
				}
			}
		}
	}
	return forward, optimizer
}

func (f *passFinder) isModelCall(root NodeID) bool {
	if f.x.Nodes[root].Kind == event.Annotation {
		return true
	}
	for id := root; id < f.x.Nodes[root].Next; id++ {
		if f.x.Nodes[id].Kind == event.Op && f.runsModel(id) {
			return true
		}
	}
	return false
}

// awaitCollectives extends a backward pass, up to a limit, over the collectives that
// it left running on the host. The wait for those leaves no event.
func (f *passFinder) awaitCollectives(pass *interval.Interval, limit int64) {
	calls := f.hostCollectives
	for _, call := range calls[sort.Search(len(calls), func(i int) bool { return calls[i].Start >= pass.Start }):] {
		if call.Start >= limit {
			break
		}
		pass.End = max(pass.End, min(call.End, limit))
	}
}
