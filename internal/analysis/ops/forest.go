package ops

import (
	"iter"
	"slices"

	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A row's GPUTotal has the work inside any of its slices, once. Visiting every slice around
// each piece of work would be quadratic on deep stacks. So work is counted at its innermost
// slice, and summed up at the end. Work that is inside several stacks, such as a launch's and
// a capture's, is counted in each, and then taken back from the few rows that they share.

// A forest is one layer of one trace, with the time of the work in each node.
type forest struct {
	in    *index.Index
	layer index.Layer
	rowOf func(index.NodeID) *Row // nil for a node that does not count
	times []int64                 // by NodeID

	// findShared fills these.
	outermost map[*Row][]index.NodeID // the nodes that are in no other of their row, ascending
	shared    []index.NodeID          // by NodeID: the nearest of those at or above it whose row is in several trees
}

func newForest(in *index.Index, layer index.Layer, rowOf func(index.NodeID) *Row) *forest {
	return &forest{in: in, layer: layer, rowOf: rowOf, times: make([]int64, len(in.Nodes))}
}

// addToRows gives each row the time of its nodes, but for those inside another of them.
func (f *forest) addToRows() {
	f.in.SumUp(f.times)
	countedUntil := map[*Row]index.NodeID{}
	for id := range f.in.NodesIn(f.layer) {
		if f.times[id] == 0 {
			continue
		}
		if row := f.rowOf(id); row != nil && countedUntil[row] <= id {
			row.GPUTotal, countedUntil[row] = row.GPUTotal+f.times[id], f.in.Nodes[id].Next
		}
	}
}

// findShared prepares forests for isWithin and sharedAround.
func findShared(forests []*forest) {
	trees := map[*Row]int{}
	for _, f := range forests {
		f.outermost = map[*Row][]index.NodeID{}
		for id := range f.in.NodesIn(f.layer) {
			if row := f.rowOf(id); row != nil && !f.isWithin(id, row) {
				earlier := f.outermost[row]
				if len(earlier) == 0 || f.in.Nodes[earlier[len(earlier)-1]].Thread != f.in.Nodes[id].Thread {
					trees[row]++
				}
				f.outermost[row] = append(earlier, id)
			}
		}
	}
	for _, f := range forests {
		f.shared = slices.Repeat([]index.NodeID{index.NoNode}, len(f.in.Nodes))
		for row, nodes := range f.outermost {
			for _, id := range nodes {
				if trees[row] > 1 {
					f.shared[id] = id
				}
			}
		}
		for id := range f.in.NodesIn(f.layer) {
			if f.shared[id] == index.NoNode {
				f.shared[id] = f.sharedAbove(id)
			}
		}
	}
}

func (f *forest) sharedAbove(id index.NodeID) index.NodeID {
	if parent := f.in.Nodes[id].Parent; parent != index.NoNode {
		return f.shared[parent]
	}
	return index.NoNode
}

// isWithin reports whether a node is, or is inside, one of a row.
func (f *forest) isWithin(id index.NodeID, row *Row) bool {
	nodes := f.outermost[row]
	later, _ := slices.BinarySearch(nodes, id+1)
	return later > 0 && id < f.in.Nodes[nodes[later-1]].Next
}

// sharedAround yields the rows at or above a node that another tree has too, each with its outermost node.
func (f *forest) sharedAround(id index.NodeID) iter.Seq2[*Row, index.NodeID] {
	return func(yield func(*Row, index.NodeID) bool) {
		for at := f.shared[id]; at != index.NoNode && yield(f.rowOf(at), at); {
			at = f.sharedAbove(at)
		}
	}
}
