package memory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/moduletree"
)

// The owners that are neither ops nor modules.
const (
	BeforeTrace = "(before the trace)"
	// Unrecorded is the difference between the totals and the events, which
	// threads outside the profiler leave. It can be negative.
	Unrecorded = "(unrecorded)"

	noOp     = "(outside any op)"
	noModule = "(outside any module)"
	others   = "(others)"
)

var phaseMarks = map[moduletree.Phase]string{moduletree.Backward: " (backward)", moduletree.Recompute: " (recompute)"}

// owners finds where a trace's allocations were made.
type owners struct {
	x       *index.Index
	modules *moduletree.Tree[string]
}

func newOwners(x *index.Index) owners { return owners{x, moduletree.New(x, modulePath)} }

func (w owners) of(c *change) Owner {
	x, o := w.x, Owner{Op: noOp}
	if c.thread == index.NoThread {
		return o
	}
	inner, frame := x.At(c.thread, index.Ops, c.Time), x.At(c.thread, index.Frames, c.Time)
	if path, phase := w.modules.Charged(frame, inner); path != "" {
		o.Module = path + phaseMarks[phase]
	}
	if inner == index.NoNode {
		o.Source = x.Name(x.Focus(frame))
	} else {
		o.Op, o.Source = x.Name(callerOf(x, inner)), x.ChargedSource(inner)
	}
	return o
}

// callerOf returns the outermost ATen op around a node, since the innermost is
// nearly always aten::empty. If that op only allocates, or there is none, it
// returns the innermost other op.
func callerOf(x *index.Index, id index.NodeID) index.NodeID {
	if outermost := x.Focus(id); x.Is(outermost, event.ATenOp) {
		id = outermost
	}
	if parent := x.Nodes[id].Parent; parent != index.NoNode && x.Is(id, event.Allocates) {
		return parent
	}
	return id
}

// modulePath names modules by class, so that repeated layers share a row.
func modulePath(parent, class, _ string) string {
	switch {
	case parent == "":
		return class
	case strings.Count(parent, "/")+1 >= index.MaxModuleDepth:
		return parent
	}
	return parent + "/" + class
}

const maxHoldings = 100

// grouped sums blocks by part of their owner, largest first, in a bounded number of rows.
func grouped(blocks []Holding, part func(Owner) Owner) (rows []Holding) {
	positions := map[Owner]int{}
	for _, b := range blocks {
		key := part(b.Owner)
		i, ok := positions[key]
		if !ok {
			i = len(rows)
			positions[key], rows = i, append(rows, Holding{Owner: key})
		}
		rows[i].Bytes += b.Bytes
		rows[i].Blocks += b.Blocks
	}
	slices.SortStableFunc(rows, func(a, b Holding) int { return cmp.Compare(b.Bytes, a.Bytes) })
	if len(rows) <= maxHoldings {
		return rows
	}
	rest := Holding{Owner: part(Owner{Op: others, Module: others})}
	for _, row := range rows[maxHoldings:] {
		rest.Bytes, rest.Blocks = rest.Bytes+row.Bytes, rest.Blocks+row.Blocks
	}
	return append(rows[:maxHoldings:maxHoldings], rest)
}
