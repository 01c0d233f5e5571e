package ops

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// opTotals adds work to the GPUTotal of every op around it. As for an op's own
// time, work that overlaps within one call counts once.
type opTotals struct {
	*operators
	times    []int64                // by NodeID: how long the work in the node ran
	replayed map[index.OpCall]int64 // until when each captured call is busy
}

// launchedWork is work on the timeline, with the innermost node that it is part of.
type launchedWork struct {
	work index.WorkID
	node index.NodeID
}

// measureNodes fills in times. It touches no row, so it may run beside add.
func (t *opTotals) measureNodes() {
	x := t.x
	if len(x.Work) == 0 {
		return
	}
	t.times = make([]int64, len(x.Nodes))
	timed := make([]launchedWork, 0, len(x.Work))
	for i := range x.Work {
		w := &x.Work[i]
		node := w.Op
		if node == index.NoNode {
			node = w.Launch
		}
		switch {
		case node == index.NoNode || !t.chosen.Has(w.Step):
		case w.OnTimeline:
			timed = append(timed, launchedWork{index.WorkID(i), node})
		default:
			t.times[node] += lengthOf(w)
		}
	}
	t.addBusyTimes(timed)
	x.SumUp(t.times)
}

func (t *opTotals) add(id index.WorkID, own *Row, time int64) {
	if own.Kind != Op {
		own.GPUTotal += time
	}
	if call := t.x.CallOf(id); call.In != t.x {
		t.addToCaptured(&t.x.Work[id], call, time)
	}
}

// addToCaptured adds replayed work to the calls that it was part of at its capture. Of
// a recursive op it takes the outermost call, which may be one around the launch.
func (t *opTotals) addToCaptured(w *index.Work, inner index.OpCall, time int64) {
	var counted []*Row
	for op := range t.x.Ancestry(w.Launch) {
		if t.x.Nodes[op].Kind == event.Op {
			counted = append(counted, t.ofEvent(t.x.Event(op)))
		}
	}
	in := inner.In
	for _, op := range slices.Backward(slices.Collect(in.Ancestry(inner.Op))) {
		if in.Nodes[op].Kind != event.Op || op != inner.Op && in.EnclosesCapture(op) {
			continue
		}
		row, call := t.ofEvent(in.Event(op)), index.OpCall{In: in, Op: op, Replay: inner.Replay}
		if slices.Contains(counted, row) {
			continue
		}
		counted = append(counted, row)
		if !w.OnTimeline {
			row.GPUTotal += time
			continue
		}
		until := t.x.Extent.Start + t.replayed[call]
		row.GPUTotal += max(0, w.End-max(w.Start, until))
		t.replayed[call] = max(until, w.End) - t.x.Extent.Start
	}
}

// finish gives each row the time of its calls, but for those inside another of them.
func (t *opTotals) finish() {
	countedUntil := map[*Row]index.NodeID{}
	for id := range index.NodeID(len(t.times)) {
		if n := &t.x.Nodes[id]; t.times[id] != 0 && n.Kind == event.Op {
			if row := t.ofEvent(t.x.Event(id)); countedUntil[row] <= id {
				row.GPUTotal, countedUntil[row] = row.GPUTotal+t.times[id], n.Next
			}
		}
	}
}

// addBusyTimes adds to times so that, once summed up, each node has the time during
// which any of the work in it ran. Visiting every op around each piece of work
// would be quadratic on deep stacks.
//
// At any moment, take the running work in the order of its nodes. Count one for the
// node of each piece, and minus one for the common ancestor of each pair of
// neighbours. Summed up, that is one for exactly the nodes with running work.
func (t *opTotals) addBusyTimes(work []launchedWork) {
	x := t.x
	list.SortRuns(work, func(a, b *launchedWork) int { return cmp.Compare(a.node, b.node) })
	type change struct {
		time  int64
		at    int32 // in work
		isEnd bool
	}
	changes := make([]change, 0, 2*len(work))
	for at, w := range work {
		changes = append(changes, change{x.Work[w.work].Start, int32(at), false}, change{x.Work[w.work].End, int32(at), true})
	}
	list.SortRuns(changes, func(a, b *change) int { return cmp.Compare(a.time, b.time) })

	addAbove := func(a, b int, time int64) {
		if a >= 0 && b >= 0 {
			if above := x.CommonAncestor(work[a].node, work[b].node); above != index.NoNode {
				t.times[above] += time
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
		t.times[work[at].node] += time
		addAbove(before, at, -time)
		addAbove(at, after, -time)
		addAbove(before, after, time)
	}
}
