package ops

import (
	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// annotations groups by the innermost record_function range that is not a ProfilerStep.
type annotations struct {
	*builder
	inSteps func(interval.Interval) int64 // how much of a span is the host time of those chosen
}

func newAnnotations(b *builder) annotations {
	var steps interval.Set
	for _, step := range b.chosen.Chosen(b.x.Steps) {
		steps = steps.Append(step.Host)
	}
	return annotations{b, steps.Ruler()}
}

func (a annotations) outside() *Row { return a.remainder(Outside, "outside any annotation") }

func (a annotations) ofOp(id index.NodeID) (*Row, Phase) {
	if a.x.Focus(id) != id {
		return nil, Forward
	}
	return a.rowOf(a.x, id), Forward
}

func (a annotations) ofWork(id index.WorkID) (*Row, Phase) {
	if _, anchor := a.x.Anchor(id); anchor == index.NoNode || a.x.GraphLabel(id) != nil {
		return a.unplaced(id), Forward
	}
	if around := a.around(id); len(around) > 0 {
		return a.rowOf(around[0].in, around[0].innermost), Forward
	}
	return a.outside(), Forward
}

func (a annotations) rowOf(in *index.Index, id index.NodeID) *Row {
	return a.get(Key{Kind: Annotation, Name: in.Name(id)})
}

// A stack is an annotation and those above it.
type stack struct {
	in        *index.Index
	innermost index.NodeID
}

// around returns the stacks that were open where work comes from and then, if it is
// replayed, at its launch. Autograd's thread is inside the main thread's as well.
func (a annotations) around(id index.WorkID) (stacks []stack) {
	addAt := func(in *index.Index, node index.NodeID) {
		if node == index.NoNode {
			return
		}
		for _, innermost := range []index.NodeID{in.Around(node, index.Annotations), in.OnMainThread(node, index.Annotations)} {
			if s := a.stackAt(in, innermost); s.innermost != index.NoNode {
				stacks = append(stacks, s)
			}
		}
	}
	addAt(a.x.Anchor(id))
	if w := &a.x.Work[id]; w.Replayed {
		addAt(a.x, w.Launch)
	}
	return stacks
}

// stackAt passes over steps, and over what is around a whole capture and so is no part of what is replayed.
func (a annotations) stackAt(in *index.Index, id index.NodeID) stack {
	if id = in.Focus(id); id != index.NoNode && in != a.x && in.EnclosesCapture(id) {
		id = index.NoNode
	}
	return stack{in, id}
}

// mostStacks is how many around can return.
const mostStacks = 4

// annotationTotals adds work to the GPUTotal of every annotation around it, once for each name.
type annotationTotals struct {
	annotations
	forests  list.Tally[*index.Index, *forest]
	overlaps list.Tally[[mostStacks]stack, int64] // the time of work that is in several stacks
}

func (t *annotationTotals) forestOf(in *index.Index) *forest {
	f := t.forests.Row(in, nil)
	if *f == nil {
		*f = newForest(in, index.Annotations, func(id index.NodeID) *Row {
			if t.stackAt(in, id).innermost != id {
				return nil
			}
			return t.rowOf(in, id)
		})
	}
	return *f
}

func (t *annotationTotals) add(id index.WorkID, own *Row, time int64) {
	if own.Kind != Annotation {
		own.GPUTotal += time
	}
	stacks := t.around(id)
	for _, s := range stacks {
		t.forestOf(s.in).times[s.innermost] += time
	}
	if len(stacks) > 1 {
		var key [mostStacks]stack
		copy(key[:], stacks)
		*t.overlaps.Row(key, 0) += time
	}
}

func (t *annotationTotals) finish() {
	for _, f := range t.forests.Rows {
		f.addToRows()
	}
	if len(t.overlaps.Keys) > 0 {
		findShared(t.forests.Rows)
	}
	for i, stacks := range t.overlaps.Keys {
		counted := map[*Row]bool{}
		for _, s := range stacks {
			if s.in == nil {
				break
			}
			for row := range t.forestOf(s.in).sharedAround(s.innermost) {
				if counted[row] {
					row.GPUTotal -= t.overlaps.Rows[i]
				}
				counted[row] = true
			}
		}
	}
}

// chargeOutside gives a row the host time that no annotation has: all of the main
// thread's, and what others spend in ops. Autograd's thread runs while the main one waits.
func (a annotations) chargeOutside() {
	var time int64
	for i, thread := range a.x.Threads {
		if id := index.ThreadID(i); !thread.IsBackward {
			for _, span := range a.active(id).Minus(a.annotated(id)) {
				time += a.chosenTime(span)
			}
		}
	}
	row := a.outside()
	row.CPUSelf[Forward], row.CPUTotal = time, time
}

// active returns when a thread was in ops or, for the main one, from its first slice to its last.
func (a annotations) active(thread index.ThreadID) interval.Set {
	ops := a.covered(thread, index.Ops)
	if thread != a.x.MainThread {
		return ops
	}
	all := ops.Plus(a.covered(thread, index.Annotations))
	if len(all) == 0 {
		return nil
	}
	return interval.Set{{Start: all[0].Start, End: all[len(all)-1].End}}
}

func (a annotations) covered(thread index.ThreadID, layer index.Layer) (set interval.Set) {
	for id, end := a.x.Range(thread, layer); id < end; id = a.x.Nodes[id].Next {
		set = set.Append(a.x.Nodes[id].Interval)
	}
	return set
}

func (a annotations) annotated(thread index.ThreadID) (set interval.Set) {
	for id, end := a.x.Range(thread, index.Annotations); id < end; id++ {
		if a.x.Focus(id) == id {
			set = set.Append(a.x.Nodes[id].Interval)
		}
	}
	return set
}

// timeOf cuts an annotation to the chosen steps, since one may well enclose them all.
func (a annotations) timeOf(id index.NodeID) (time int64, counts bool) {
	time = a.chosenTime(a.x.Nodes[id].Interval)
	return time, time > 0 || a.hasNode(id)
}

func (a annotations) chosenTime(span interval.Interval) int64 {
	if a.chosen.IsAll() {
		return span.Length()
	}
	return a.inSteps(span)
}
