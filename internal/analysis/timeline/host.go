package timeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// threadLanes has the main thread first, then autograd's, then those with ops, and last those with only Python.
func (l *Layout) threadLanes() (lanes []*Lane) {
	x := l.x
	threads := make([]index.ThreadID, len(x.Threads))
	for i := range threads {
		threads[i] = index.ThreadID(i)
	}
	order := func(thread index.ThreadID) int {
		first, end := x.Range(thread, index.Ops)
		return slices.Index([]bool{thread == x.MainThread, x.Threads[thread].IsBackward, first < end, true}, true)
	}
	slices.SortStableFunc(threads, func(a, b index.ThreadID) int { return cmp.Compare(order(a), order(b)) })
	for _, thread := range threads {
		label := l.threadLabel(thread)
		lanes = append(lanes, &Lane{Label: label + " ranges", Kind: Ranges, Rows: l.layerRows(thread, index.Annotations)})
		if l.options.Prediction == nil {
			python := &Lane{Label: label + " Python", Kind: Python, Rows: []*Row{l.ownFrames(thread)}}
			if !l.isExcerpt() {
				python.Rows = append(python.Rows, l.layerRows(thread, index.Frames)...)
			}
			lanes = append(lanes, python)
		}
		lanes = append(lanes, &Lane{Label: label + " ops", Kind: Ops, Rows: l.layerRows(thread, index.Ops), InLoop: x.ChainThread(thread) == x.MainThread})
	}
	return lanes
}

func (l *Layout) threadLabel(thread index.ThreadID) string {
	switch t := l.x.Threads[thread]; {
	case thread == l.x.MainThread:
		return "Host"
	case t.IsBackward:
		return "Autograd"
	default:
		return fmt.Sprintf("Thread %v", t.Lane.Tid)
	}
}

// layerRows has a row for each depth of a tree.
func (l *Layout) layerRows(thread index.ThreadID, layer index.Layer) (rows []*Row) {
	// Counting first is quicker than growing rows of millions.
	var counts [maxRows]int
	l.walk(thread, layer, func(_ index.NodeID, depth int, _ interval.Interval) { counts[min(depth, maxRows-1)]++ })
	for depth := 0; depth < maxRows && counts[depth] > 0; depth++ {
		rows = append(rows, newRow(holdsNodes, counts[depth]))
	}
	l.walk(thread, layer, func(id index.NodeID, depth int, span interval.Interval) {
		rows[min(depth, maxRows-1)].add(span, int32(id))
	})
	return rows
}

// walk visits the nodes of a tree that are laid out.
func (l *Layout) walk(thread index.ThreadID, layer index.Layer, visit func(id index.NodeID, depth int, span interval.Interval)) {
	var open []index.NodeID // where each node above the present one ends
	for id, end := l.x.Range(thread, layer); id < end; id++ {
		n := &l.x.Nodes[id]
		span := n.Interval
		if p := l.options.Prediction; p != nil {
			span = interval.Interval{Start: p.HostTime(thread, n.Start), End: p.HostTime(thread, n.End)}
		}
		if !l.shows(span) {
			id = n.Next - 1
			continue
		}
		for len(open) > 0 && open[len(open)-1] <= id {
			open = open[:len(open)-1]
		}
		visit(id, len(open), span)
		open = append(open, n.Next)
	}
}

// ownFrames flattens the stack, which is dozens deep, to the user's own innermost frame.
func (l *Layout) ownFrames(thread index.ThreadID) *Row {
	x, row := l.x, &Row{holds: holdsStretches}
	var open []index.NodeID // the own frames above the present one
	var drawn int64
	drawUntil := func(t int64) {
		if len(open) > 0 {
			row.extend(l.covered(interval.Interval{Start: drawn, End: t}), Label{x.Name(open[len(open)-1]), depgraph.InPython.String()})
		}
		drawn = t
	}
	closeBefore := func(id index.NodeID) {
		for len(open) > 0 && x.Nodes[open[len(open)-1]].Next <= id {
			drawUntil(x.Nodes[open[len(open)-1]].End)
			open = open[:len(open)-1]
		}
	}
	first, end := x.Range(thread, index.Frames)
	for id := first; id < end; id++ {
		if x.Focus(id) == id {
			closeBefore(id)
			drawUntil(x.Nodes[id].Start)
			open = append(open, id)
		}
	}
	closeBefore(end)
	return row
}
