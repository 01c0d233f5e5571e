// Package units divides the forward and backward passes of a trace among the parts
// in which data parallelism communicates: FSDP's units, or else DDP's buckets.
//
// FSDP marks a unit's forward pass, and DDP a bucket's backward pass. The links from
// backward functions to their forward ops give the other half.
package units

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Kind is the wrapper that a unit belongs to.
type Kind string

// The kinds.
const (
	FSDP Kind = "fsdp"
	DDP  Kind = "ddp"
)

// A Unit is an FSDP unit or a DDP bucket.
type Unit struct {
	Kind Kind
	Name string
}

// None is the position of no unit.
const None = -1

// A Division says which unit the training loop works for at each time.
type Division struct {
	Units []Unit // in the order in which they first run

	x     *index.Index
	turns timeline
}

// A timeline is disjoint turns, in order.
type timeline []turn

type turn struct {
	interval.Interval
	unit int
}

// from returns the turns that end after a time.
func (l timeline) from(t int64) timeline {
	return l[sort.Search(len(l), func(i int) bool { return l[i].End > t }):]
}

func (l timeline) at(t int64) int {
	if rest := l.from(t); len(rest) > 0 && rest[0].Start <= t {
		return rest[0].unit
	}
	return None
}

// flatten makes a timeline in which a turn interrupts any that began before it.
func flatten(turns []turn) (flat timeline) {
	slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End)) })
	var open []turn
	var now int64
	advance := func(to int64) {
		for ; len(open) > 0; open = open[:len(open)-1] {
			top := open[len(open)-1]
			if end := min(top.End, to); end > now {
				flat, now = append(flat, turn{interval.Interval{Start: now, End: end}, top.unit}), end
			}
			if top.End > to {
				break
			}
		}
		now = to
	}
	for _, t := range turns {
		advance(t.Start)
		open = append(open, t)
	}
	for len(open) > 0 {
		advance(max(now, open[len(open)-1].End))
	}
	return flat
}

// Find divides a trace. There are no Units unless it trains with FSDP or DDP.
func Find(x *index.Index) *Division {
	d := &Division{x: x}
	if x.MainThread == index.NoThread || !x.Passes().Trains {
		return d
	}
	var names list.Tally[Unit, struct{}]
	unit := func(kind Kind, name string) int { return names.Position(Unit{kind, name}, struct{}{}) }
	if d.turns = shardTurns(x, unit); len(names.Keys) == 0 {
		d.turns = bucketTurns(x, unit)
	}
	d.Units = names.Keys
	return d
}

// OfWork returns the position of the unit that launched a piece of work, or None.
func (d *Division) OfWork(id index.WorkID) int {
	x, w := d.x, &d.x.Work[id]
	if w.Launch == index.NoNode {
		return None
	}
	unit := d.turns.at(w.Call.Start)
	if unit == None || d.Units[unit].Kind != DDP || w.Class != index.Communication {
		return unit
	}
	// A bucket's only communication is its own reduction.
	storesGradient := func(id index.NodeID) bool { return event.TrainingRoleOf(x.Name(id)) == event.GradientStore }
	if x.Nearest(w.Launch, "stores a gradient", storesGradient) != index.NoNode {
		return unit
	}
	return None
}

// Divide tiles a span of host time.
func (d *Division) Divide(span interval.Interval, visit func(part interval.Interval, unit int)) {
	for _, t := range d.turns.from(span.Start) {
		if t.Start >= span.End {
			break
		}
		own := t.Clip(span)
		visit(interval.Interval{Start: span.Start, End: own.Start}, None)
		visit(own, t.unit)
		span.Start = own.End
	}
	visit(span, None)
}

// loopThreads returns the main thread and autograd's.
func loopThreads(x *index.Index) (threads []index.ThreadID) {
	for id, thread := range x.Threads {
		if index.ThreadID(id) == x.MainThread || thread.IsBackward && thread.Lane.Pid == x.Threads[x.MainThread].Lane.Pid {
			threads = append(threads, index.ThreadID(id))
		}
	}
	return threads
}

// loopNodes returns the wanted nodes of those threads, by start.
func loopNodes(x *index.Index, layer index.Layer, wanted func(index.NodeID) bool) (found []index.NodeID) {
	for _, thread := range loopThreads(x) {
		for id, end := x.Range(thread, layer); id < end; id++ {
			if wanted(id) {
				found = append(found, id)
			}
		}
	}
	list.SortRuns(found, func(a, b *index.NodeID) int { return cmp.Compare(x.Nodes[*a].Start, x.Nodes[*b].Start) })
	return found
}

// A backwardPass is one call of backward().
type backwardPass struct {
	interval.Interval
	functions []index.NodeID // the outermost, by start
}

func backwardPasses(x *index.Index) (passes []backwardPass) {
	p := x.Passes()
	spans := p.Times(x.MainThread, index.BackwardPass).Plus(p.Times(x.MainThread, index.RecomputePass))
	for _, id := range loopNodes(x, index.Ops, func(id index.NodeID) bool { return x.InBackward(id) && !x.InBackward(x.Nodes[id].Parent) }) {
		around := spans.Overlapping(x.Nodes[id].Interval)
		if len(around) == 0 {
			continue
		}
		// An optimizer in a backward hook interrupts the pass without ending it.
		if last := len(passes) - 1; last < 0 || passes[last].End <= around[0].Start && !onlyUpdates(x, passes[last].End, around[0].Start) {
			passes = append(passes, backwardPass{Interval: around[0]})
		}
		pass := &passes[len(passes)-1]
		pass.End, pass.functions = max(pass.End, around[len(around)-1].End), append(pass.functions, id)
	}
	return passes
}

func onlyUpdates(x *index.Index, from, to int64) bool {
	return x.Passes().Within(x.MainThread, interval.Interval{Start: from, End: to})[index.OptimizerPass] == to-from
}

// holds reports whether a node or any inside it is wanted.
func holds(x *index.Index, root index.NodeID, wanted func(event.Event) bool) bool {
	for id := root; id < x.Nodes[root].Next; id++ {
		if wanted(x.Event(id)) {
			return true
		}
	}
	return false
}
