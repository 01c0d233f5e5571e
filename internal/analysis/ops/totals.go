package ops

import (
	"cmp"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// opTotals adds work to the GPUTotal of every op around it. As for an op's own
// time, work that overlaps within one call counts once.
type opTotals struct {
	*operators
	own     *forest
	replays list.Tally[replay, []launchedWork] // with the ops that the work had at its capture
}

// A replay is a graph launch, and the trace that explains some of its work.
type replay struct {
	capture *index.Index
	launch  index.NodeID
}

// launchedWork is work with the innermost node that it is part of.
type launchedWork struct {
	work index.WorkID
	node index.NodeID
}

// forestOf leaves out what is around a whole capture, and so is no part of what is replayed.
func (t *opTotals) forestOf(in *index.Index) *forest {
	return newForest(in, index.Ops, func(id index.NodeID) *Row {
		if in.Nodes[id].Kind != event.Op || in != t.x && in.EnclosesCapture(id) {
			return nil
		}
		return t.ofEvent(in.Event(id))
	})
}

// measureNodes fills in the trace's own forest. It touches no row, so it may run beside add.
func (t *opTotals) measureNodes() {
	x := t.x
	if len(x.Work) == 0 {
		return
	}
	work := make([]launchedWork, 0, len(x.Work))
	for i := range x.Work {
		w := &x.Work[i]
		node := w.Op
		if node == index.NoNode {
			node = w.Launch
		}
		if node != index.NoNode && t.chosen.Has(w.Step) {
			work = append(work, launchedWork{index.WorkID(i), node})
		}
	}
	t.own = t.forestOf(x)
	t.addBusyTimes(t.own, work)
}

func (t *opTotals) add(id index.WorkID, own *Row, time int64) {
	if own.Kind != Op {
		own.GPUTotal += time
	}
	if call := t.x.CallOf(id); call.In != t.x && call.Op != index.NoNode {
		work := t.replays.Row(replay{call.In, call.Replay}, nil)
		*work = append(*work, launchedWork{id, call.Op})
	}
}

func (t *opTotals) finish() {
	if t.own == nil {
		return
	}
	var forests list.Tally[*index.Index, *forest]
	forests.Row(t.x, t.own)
	for _, r := range t.replays.Keys {
		if f := forests.Row(r.capture, nil); *f == nil {
			*f = t.forestOf(r.capture)
		}
	}
	if len(t.replays.Keys) > 0 {
		findShared(forests.Rows)
	}
	for i, r := range t.replays.Keys {
		capture := *forests.Row(r.capture, nil)
		t.correct(capture, r.launch, t.replays.Rows[i])
		t.addBusyTimes(capture, t.replays.Rows[i])
	}
	for _, f := range forests.Rows {
		f.addToRows()
	}
}

// correct makes up for what a capture's forest gets wrong about the work of one replay, which is
// in order of start. Of a recursive op the outermost call counts, and that may be one around
// the launch. And an op around the whole capture does have the work that it launched itself.
func (t *opTotals) correct(capture *forest, launch index.NodeID, work []launchedWork) {
	busyUntil := map[index.NodeID]int64{}
	addedTo := func(op index.NodeID, w *index.Work) int64 {
		if !w.OnTimeline {
			return lengthOf(w)
		}
		until, isBusy := busyUntil[op]
		if !isBusy {
			until = w.Start
		}
		busyUntil[op] = max(until, w.End)
		return max(0, w.End-max(w.Start, until))
	}
	for _, piece := range work {
		w := &t.x.Work[piece.work]
		if capture.in.EnclosesCapture(piece.node) {
			if row := t.ofEvent(capture.in.Event(piece.node)); !t.own.isWithin(launch, row) {
				row.GPUTotal += addedTo(piece.node, w)
			}
		} else if launch != index.NoNode && t.x.Nodes[launch].Parent != index.NoNode {
			for row, op := range capture.sharedAround(piece.node) {
				if t.own.isWithin(launch, row) {
					row.GPUTotal -= addedTo(op, w)
				}
			}
		}
	}
}

// addBusyTimes adds to a forest so that, once summed up, each node has the time during
// which any of the work in it ran.
//
// At any moment, take the running work in the order of its nodes. Count one for the
// node of each piece, and minus one for the common ancestor of each pair of
// neighbours. Summed up, that is one for exactly the nodes with running work.
func (t *opTotals) addBusyTimes(f *forest, work []launchedWork) {
	list.SortRuns(work, func(a, b *launchedWork) int { return cmp.Compare(a.node, b.node) })
	type change struct {
		time  int64
		at    int32 // in work
		isEnd bool
	}
	changes := make([]change, 0, 2*len(work))
	for at, w := range work {
		if ran := &t.x.Work[w.work]; ran.OnTimeline {
			changes = append(changes, change{ran.Start, int32(at), false}, change{ran.End, int32(at), true})
		} else {
			f.times[w.node] += lengthOf(ran)
		}
	}
	list.SortRuns(changes, func(a, b *change) int { return cmp.Compare(a.time, b.time) })

	addAbove := func(a, b int, time int64) {
		if a >= 0 && b >= 0 {
			if above := f.in.CommonAncestor(work[a].node, work[b].node); above != index.NoNode {
				f.times[above] += time
			}
		}
	}
	running := list.NewIntSet(len(work))
	for _, c := range changes {
		// A count that lasts from one time to another adds the second and takes away the first.
		at, time := int(c.at), c.time
		if !c.isEnd {
			time = -time
		}
		running.Set(at, !c.isEnd)
		before, after := running.Before(at), running.After(at)
		f.times[work[at].node] += time
		addAbove(before, at, -time)
		addAbove(at, after, -time)
		addAbove(before, after, time)
	}
}
