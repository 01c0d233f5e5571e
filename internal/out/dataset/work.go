package dataset

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

func workEvent(t *Trace, item int) int { return t.x.WorkEventIndex(index.WorkID(item)) }

func kernelsTable() *Table {
	at := eventOf(workEvent)
	return workTable("kernels", "Each kernel, with the time and stream that the profiler recorded.", true,
		at.column("grid", JSON, "The grid's size, as [x,y,z].", func(e event.Event) Cell { return nonEmpty(e.Arg(event.Grid).JSON()) }),
		at.column("block", JSON, "The block's size, as [x,y,z].", func(e event.Event) Cell { return nonEmpty(e.Arg(event.Block).JSON()) }))
}

func copiesTable() *Table {
	return workTable("copies", "Each device event that is not a kernel: copies, memsets and, on MTIA, a stream's waits.", false,
		Column{"bytes", Integer, "How much was copied or set.", func(t *Trace, item int) Cell { return integerIf(t.x.Bytes(index.WorkID(item))) }})
}

func workTable(name, doc string, kernels bool, own ...Column) *Table {
	at := eventOf(workEvent)
	return &Table{
		Name: name,
		Doc:  doc,
		items: func(t *Trace) (items []int32) {
			for id := range t.x.Work {
				if t.x.IsKernel(index.WorkID(id)) == kernels {
					items = append(items, int32(id))
				}
			}
			return items
		},
		Columns: slices.Concat(at.heading(), deviceColumns(),
			stepColumns("launched it", func(t *Trace, item int) index.StepID { return t.x.Work[item].Step }),
			originColumns(), []Column{
				at.correlation(),
				at.column("graph_node_id", Unsigned, "The CUDA graph node that it replays, packed as graph << 32 | node.",
					func(e event.Event) Cell { return nonZero(e.GraphNode()) }),
			}, own, []Column{at.args()}),
	}
}

func deviceColumns() []Column {
	column := func(name string, kind Type, doc string, cell func(*index.Work) Cell) Column {
		return Column{name, kind, doc, func(t *Trace, item int) Cell { return cell(&t.x.Work[item]) }}
	}
	timed := func(w *index.Work) bool { return w.OnTimeline || w.Start != 0 }
	return []Column{
		column("class", Text, "The class of work: gemm, attention, communication, memcpy and so on.", func(w *index.Work) Cell { return text(w.Class.String()) }),
		column("device", Integer, "The device.", func(w *index.Work) Cell { return integer(w.Device) }),
		column("stream", Integer, "The stream.", func(w *index.Work) Cell { return integer(w.Stream) }),
		column("start_ns", Integer, "The start, counted from the file's base_time_ns; null if the profiler lost it.",
			func(w *index.Work) Cell { return integerIf(w.Start, timed(w)) }),
		column("dur_ns", Integer, "The duration.", func(w *index.Work) Cell { return integer(w.Length()) }),
		column("end_ns", Integer, "start_ns + dur_ns.", func(w *index.Work) Cell { return integerIf(w.End, timed(w)) }),
		column("graphed", Boolean, "Whether a CUDA graph replayed it.", func(w *index.Work) Cell { return boolean(w.Replayed) }),
	}
}

func originColumns() []Column {
	column := func(name string, kind Type, doc string, cell func(*Trace, index.WorkID) Cell) Column {
		return Column{name, kind, doc, func(t *Trace, item int) Cell { return cell(t, index.WorkID(item)) }}
	}
	return []Column{
		column("launch_id", Integer, "The call that launched it or its graph, in launches.",
			func(t *Trace, id index.WorkID) Cell { return t.nodeID(t.x.Work[id].Launch) }),
		column("op_id", Integer, "The op that owns it, in ops. Null for graphed work, whose op ran in another trace.",
			func(t *Trace, id index.WorkID) Cell { return t.nodeID(t.x.Work[id].Op) }),
		column("op", Text, "The name of the innermost op around its launch. Graphed work needs --capture.",
			func(t *Trace, id index.WorkID) Cell {
				from := t.x.Origin(id)
				return nonEmpty(from.In.Name(from.Op))
			}),
		column("module", Text, moduleDoc+" For graphed work, the module that its label names.", (*Trace).moduleOfWork),
		column("phase", Text, phaseDoc, (*Trace).phaseOfWork),
		column("source", Text, sourceDoc, func(t *Trace, id index.WorkID) Cell { return sourceOf(t.x.Anchor(id)) }),
		column("label", Text, "What mark_kernels called graphed work.", func(t *Trace, id index.WorkID) Cell {
			if label := t.x.GraphLabel(id); label != nil {
				return text(label.Title())
			}
			return Cell{}
		}),
	}
}

func (t *Trace) moduleOfWork(id index.WorkID) Cell {
	if label := t.x.GraphLabel(id); label != nil && label.Module != "" {
		return text(label.Module)
	}
	return t.moduleOf(t.x.Anchor(id))
}

func (t *Trace) phaseOfWork(id index.WorkID) Cell {
	label, w := t.x.GraphLabel(id), &t.x.Work[id]
	in, anchor := t.x.Anchor(id)
	switch {
	case label != nil && label.Backward, w.Replayed && t.x.InBackward(w.Launch):
		return text(backward)
	case label != nil && anchor == index.NoNode:
		return text(forward)
	}
	return phaseOf(in, anchor)
}

// A workTotal is the device work of one op or call.
type workTotal struct{ events, time int64 }

func (t *Trace) workOf(id index.NodeID) workTotal {
	if t.owned == nil {
		t.owned = map[index.NodeID]workTotal{}
		for _, w := range t.x.Work {
			for _, owner := range []index.NodeID{w.Launch, w.Op} {
				total := t.owned[owner]
				t.owned[owner] = workTotal{total.events + 1, total.time + w.Length()}
			}
		}
	}
	return t.owned[id]
}
