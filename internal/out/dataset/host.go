package dataset

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

func nodeEvent(t *Trace, item int) int { return t.x.EventIndex(index.NodeID(item)) }

func nodeColumn(name string, kind Type, doc string, cell func(*Trace, index.NodeID) Cell) Column {
	return Column{name, kind, doc, func(t *Trace, item int) Cell { return cell(t, index.NodeID(item)) }}
}

func hostTable(name, doc string, has func(event.Kind) bool, own ...Column) *Table {
	at := eventOf(nodeEvent)
	return &Table{
		Name: name,
		Doc:  doc,
		items: func(t *Trace) (items []int32) {
			for id := range t.x.Nodes {
				if has(t.x.Nodes[id].Kind) {
					items = append(items, int32(id))
				}
			}
			return items
		},
		Columns: slices.Concat(at.heading(), at.lane(), at.times(),
			stepColumns("it starts in", func(t *Trace, item int) index.StepID { return t.x.StepAt(t.x.Nodes[item].Start) }),
			own, []Column{
				nodeColumn("gpu_events", Integer, "How many kernels and copies name it as theirs.",
					func(t *Trace, id index.NodeID) Cell { return integer(t.workOf(id).events) }),
				nodeColumn("gpu_sum_ns", Integer, "The plain sum of their durations.",
					func(t *Trace, id index.NodeID) Cell { return integer(t.workOf(id).time) }),
				at.args(),
			}),
	}
}

func opsTable() *Table {
	at := eventOf(nodeEvent)
	return hostTable("ops", "Each call of an operator on the host. Ops nest, so their durations overlap.",
		func(kind event.Kind) bool { return kind == event.Op },
		nodeColumn("parent_id", Integer, "The op around it, in ops.", func(t *Trace, id index.NodeID) Cell {
			return t.nodeID(t.x.Nearest(t.x.Nodes[id].Parent, "op", func(id index.NodeID) bool { return t.x.Nodes[id].Kind == event.Op }))
		}),
		nodeColumn("forward_id", Integer, "In the backward pass, the op whose gradient it computes, in ops.",
			func(t *Trace, id index.NodeID) Cell { return t.nodeID(forwardOf(t.x, id)) }),
		nodeColumn("module", Text, moduleDoc, func(t *Trace, id index.NodeID) Cell { return t.moduleOf(t.x, id) }),
		nodeColumn("phase", Text, phaseDoc, func(t *Trace, id index.NodeID) Cell { return phaseOf(t.x, id) }),
		nodeColumn("source", Text, sourceDoc, func(t *Trace, id index.NodeID) Cell { return sourceOf(t.x, id) }),
		at.column("input_dims", JSON, "The shapes of its inputs; needs record_shapes=True.",
			func(e event.Event) Cell { return nonEmpty(e.Arg(event.InputDims).JSON()) }),
		at.column("input_types", JSON, "The types of its inputs; needs record_shapes=True.",
			func(e event.Event) Cell { return nonEmpty(e.Arg(event.InputType).JSON()) }))
}

func launchesTable() *Table {
	return hostTable("launches", "Each call of the GPU's runtime or driver. Those that launch nothing, such as syncs, have gpu_events = 0.",
		event.Kind.IsAPICall,
		nodeColumn("op_id", Integer, "The innermost op around it on its thread, in ops.", func(t *Trace, id index.NodeID) Cell { return t.nodeID(t.x.Owner(id)) }),
		nodeColumn("op", Text, "The name of that op.", func(t *Trace, id index.NodeID) Cell { return nonEmpty(t.x.Name(t.x.Owner(id))) }),
		nodeColumn("blocking", Boolean, "Whether it is a call that waits for the device.", func(t *Trace, id index.NodeID) Cell { return boolean(t.x.IsBlockingCall(id)) }),
		eventOf(nodeEvent).correlation())
}

// stepID gives a step the id of its annotation. Steps that have none count down
// from the highest id, which no event reaches.
func (t *Trace) stepID(id index.StepID) Cell {
	if node := t.x.Steps[id].Node; node != index.NoNode {
		return t.nodeID(node)
	}
	return t.id(noEvent - int(id))
}

func stepColumns(relation string, stepOf func(*Trace, int) index.StepID) []Column {
	column := func(name, doc string, cell func(*Trace, index.StepID) Cell) Column {
		return Column{name, Integer, doc, func(t *Trace, item int) Cell {
			if id := stepOf(t, item); id != index.NoStep {
				return cell(t, id)
			}
			return Cell{}
		}}
	}
	return []Column{
		column("step", "The number of the step that "+relation+".", func(t *Trace, id index.StepID) Cell { return integer(t.x.Steps[id].Number) }),
		column("step_id", "That step, in steps.", (*Trace).stepID),
	}
}

func stepsTable() *Table {
	column := func(name string, kind Type, doc string, cell func(*Trace, *index.Step) Cell) Column {
		return Column{name, kind, doc, func(t *Trace, item int) Cell { return cell(t, &t.x.Steps[item]) }}
	}
	measure := func(name, doc string, of func(*index.Step) Cell) Column {
		return column(name, Integer, doc, func(_ *Trace, s *index.Step) Cell { return of(s) })
	}
	id := Column{"id", Integer, "The step, and the event of its annotation if it has one.",
		func(t *Trace, item int) Cell { return t.stepID(index.StepID(item)) }}
	return &Table{
		Name:  "steps",
		Doc:   "Each step. One that is inferred has no name, nor has a whole trace that counts as one step.",
		count: func(t *Trace) int { return len(t.x.Steps) },
		Columns: slices.Concat([]Column{id}, placeColumns(), []Column{
			column("name", Text, "The name of its annotation.", func(t *Trace, s *index.Step) Cell { return nonEmpty(t.x.Name(s.Node)) }),
			measure("step", "N of ProfilerStep#N; otherwise its position in the file, from 0.", func(s *index.Step) Cell { return integer(s.Number) }),
			measure("start_ns", "Where its window starts: when the step before completed, if that is in the trace.",
				func(s *index.Step) Cell { return integer(s.Window.Start) }),
			measure("window_ns", "The length of its window, which is the step's time.", func(s *index.Step) Cell { return integer(s.Window.Length()) }),
			measure("end_ns", "Where its window ends: with its host time or its GPU work, whichever is later.", func(s *index.Step) Cell { return integer(s.Window.End) }),
			measure("host_start_ns", "The start of its annotation, or of what it was inferred from.", func(s *index.Step) Cell { return integer(s.Marked.Start) }),
			measure("host_end_ns", "The end of that. The step also owns what is launched from then until the next one starts.", func(s *index.Step) Cell { return integer(s.Marked.End) }),
			measure("backlog_ns", "How long it waited, before its window, for work that belongs to no step of the trace.", func(s *index.Step) Cell { return integer(s.EarlierWork) }),
			column("partial", Boolean, "Whether the recording cut it short. Leave such steps out of averages.", func(_ *Trace, s *index.Step) Cell { return boolean(s.Partial) }),
			column("phase", Text, "In a server or a diffusion pipeline: prefill, decode, mixed, speculative, denoise and so on.", func(_ *Trace, s *index.Step) Cell { return nonEmpty(string(s.Batch.Phase)) }),
			measure("batch_size", "In a server: the number of requests.", func(s *index.Step) Cell { return integerIf(s.Batch.Requests, s.Batch.IsServed()) }),
			measure("tokens", "In a server: the tokens scheduled, if stated.", func(s *index.Step) Cell { return nonZero(s.Batch.Tokens) }),
			column("source", Text, "How it was found, such as profiler_step, vllm or optimizer. Analyses leave out a whole_trace if other traces have steps.",
				func(t *Trace, _ *index.Step) Cell { return nonEmpty(string(t.x.StepSource)) }),
		}),
	}
}
