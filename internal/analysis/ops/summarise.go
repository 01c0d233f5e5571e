package ops

import (
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A grouping is how a view chooses rows.
type grouping interface {
	// ofOp returns the row for an op's CPU time, or nil.
	ofOp(id index.NodeID) (*Row, Phase)
	// timeOf returns a slice's time in the chosen steps, and whether it is a call of theirs.
	timeOf(id index.NodeID) (time int64, counts bool)
	// ofWork returns the row for device work.
	ofWork(id index.WorkID) (*Row, Phase)
}

// A builder fills the rows of one trace.
type builder struct {
	rows
	x      *index.Index
	chosen index.StepChoice
}

// Summarise covers the steps with these ascending numbers, or with none the whole trace.
func Summarise(x *index.Index, view View, steps []int) Summary {
	b := &builder{rows{}, x, x.ChooseSteps(steps)}
	var kernels moduleKernels
	switch view {
	case ByAnnotation:
		a := newAnnotations(b)
		b.chargeHost(event.Annotation, a)
		a.chargeOutside()
		totals := &annotationTotals{annotations: a}
		b.chargeWork(a, totals.add)
		totals.finish()
	case ByModule:
		m := newModules(b)
		b.chargeHost(event.Op, m)
		b.chargeWork(m, func(id index.WorkID, row *Row, time int64) { kernels.add(x, id, row, time) })
		m.countInstances()
	case ByLayer:
		l := newLayers(b)
		b.chargeHost(event.Op, l)
		b.chargeWork(l, nil)
	case BySource:
		b.chargeHost(event.Op, sources{b})
		b.chargeWork(sources{b}, nil)
	default:
		o := &operators{builder: b, withShapes: view == ByShape}
		totals := &opTotals{operators: o}
		x.Trace.Together(func() {
			b.chargeHost(event.Op, o)
			b.chargeWork(o, totals.add)
		}, totals.measureNodes)
		totals.finish()
	}
	return Summary{view, b.sorted(), b.chosen.StepCount, 1, kernels.sorted()}
}

func (b *builder) hasNode(id index.NodeID) bool {
	return b.chosen.IsAll() || b.chosen.Has(b.x.StepAt(b.x.Nodes[id].Start))
}

// timeOf gives an op wholly to the step in which it starts.
func (b *builder) timeOf(id index.NodeID) (time int64, counts bool) {
	return b.x.Nodes[id].Length(), b.hasNode(id)
}

// chargeHost gives each slice of a kind its time less that of the slices of that
// kind inside it. An op's self time thus includes its API calls.
func (b *builder) chargeHost(kind event.Kind, g grouping) {
	type open struct {
		row   *Row
		phase Phase
		next  index.NodeID
	}
	var stack []open
	var countedUntil list.Tally[*Row, index.NodeID]
	for i := range b.x.Nodes {
		id, n := index.NodeID(i), &b.x.Nodes[i]
		if n.Kind != kind {
			continue
		}
		for len(stack) > 0 && stack[len(stack)-1].next <= id {
			stack = stack[:len(stack)-1]
		}
		time, counts := g.timeOf(id)
		if !counts {
			continue
		}
		row, phase := g.ofOp(id)
		if row == nil {
			continue
		}
		row.CPUCalls++
		if until := countedUntil.Row(row, 0); *until <= id { // it is inside no other call of its row
			row.CPUTotal, *until = row.CPUTotal+time, n.Next
		}
		row.CPUSelf[phase] += time
		if len(stack) > 0 {
			stack[len(stack)-1].row.CPUSelf[stack[len(stack)-1].phase] -= time
		}
		stack = append(stack, open{row, phase, n.Next})
	}
}

// chargeWork gives each piece of work to its row, and calls also, if set, with the time that it added.
func (b *builder) chargeWork(g grouping, also func(id index.WorkID, row *Row, time int64)) {
	type call struct {
		row          *Row
		op, launch   index.NodeID
		communicates bool
	}
	var busyUntil list.Tally[call, int64]
	busyUntil.Reserve(len(b.x.Work), 0)
	for i := range b.x.Work {
		id, w := index.WorkID(i), &b.x.Work[i]
		if !b.chosen.Has(w.Step) {
			continue
		}
		row, phase := g.ofWork(id)
		of := b.x.CallOf(id)
		c := call{row, of.Op, of.Replay, w.Class == index.Communication}
		if of.Op == index.NoNode {
			c.launch = w.Launch
		}
		until, known := new(w.Start), len(busyUntil.Keys)
		if w.Launch != index.NoNode { // without one, each piece is a call of its own
			until = busyUntil.Row(c, w.Start)
		}
		if w.Launch == index.NoNode || len(busyUntil.Keys) > known {
			row.Calls++
		}
		length := lengthOf(w)
		time := length
		if w.OnTimeline {
			time, *until = max(0, w.End-max(w.Start, *until)), max(*until, w.End)
		}
		row.GPUEvents++
		row.GPUSum += length
		row.GPU[phase] += time
		if c.communicates {
			row.Comm += time
		}
		if also != nil {
			also(id, row, time)
		}
	}
}

// lengthOf returns how long a piece of work ran, which a stream's wait does not.
func lengthOf(w *index.Work) int64 {
	if w.Class == index.StreamSync {
		return 0
	}
	return w.Length()
}

// unplaced returns the row for work that has no anchor.
func (b *builder) unplaced(id index.WorkID) *Row {
	w := &b.x.Work[id]
	if label := b.x.GraphLabel(id); label != nil {
		return b.get(Key{Kind: GraphLabel, Name: foldPath(label.Title())})
	}
	if w.Replayed {
		return b.remainder(GraphReplay, "graph replay: "+w.Class.String())
	}
	return b.remainder(NoLaunch, "launch not in trace: "+w.Class.String())
}

// remainder returns a row whose name, in brackets, cannot be taken for an op's.
func (b *builder) remainder(kind Kind, name string) *Row {
	return b.get(Key{Kind: kind, Name: "[" + name + "]"})
}
