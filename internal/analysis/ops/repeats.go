package ops

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

const (
	fewestRepeats = 3
	// mostAnchors bounds the names that are tried for each number of repeats. No layer has so many.
	mostAnchors = 256
	repeatName  = "repeat %d of %d"
)

// findRepeats divides each step's forward pass into the parts that run the same
// kernels. It returns the row of each piece of work, or nil if no step divides.
func findRepeats(b *builder) (rowOf []*Row) {
	passes := make([][]index.WorkID, len(b.x.Steps))
	for id, w := range b.x.Work {
		if w.Step != index.NoStep && w.OnTimeline && b.chosen.Has(w.Step) && !b.x.InBackward(w.Launch) {
			passes[w.Step] = append(passes[w.Step], index.WorkID(id))
		}
	}
	for _, pass := range passes {
		places := map[int][]int{} // by name
		for at, id := range pass {
			if b.x.IsKernel(id) {
				name := b.x.WorkNameID(id)
				places[name] = append(places[name], at)
			}
		}
		bounds := divide(slices.SortedFunc(maps.Values(places), func(a, b []int) int { return a[0] - b[0] }))
		if bounds == nil {
			continue
		}
		if rowOf == nil {
			rowOf = make([]*Row, len(b.x.Work))
		}
		for i := range len(bounds) - 1 {
			// Steps that divide differently get different rows.
			row := b.get(Key{Kind: Repeat, Name: fmt.Sprintf(repeatName, i, len(bounds)-1)})
			for _, id := range pass[bounds[i]:bounds[i+1]] {
				rowOf[id] = row
			}
		}
	}
	return rowOf
}

// divide takes the positions of each kernel name, and returns where each repeat
// starts and the last ends, or nil.
//
// Any name may be one that a layer runs once. The names that keep pace with it
// vouch for it. Pairs of layers have as many names as single ones or a few more,
// and halves of layers far fewer, so the finest division with most of them wins.
func divide(names [][]int) (bounds []int) {
	type division struct {
		bounds         []int
		names, kernels int // that keep pace
	}
	all := stats.Sum(stats.Of(names, func(places []int) int { return len(places) }))
	best, tried, most := map[int]division{}, map[int]int{}, 0 // by the number of repeats
	for _, anchor := range names {
		tried[len(anchor)]++
		if len(anchor) < fewestRepeats || tried[len(anchor)] > mostAnchors {
			continue
		}
		d := division{bounds: append(slices.Clone(anchor), anchor[len(anchor)-1]+1)}
		for _, places := range names {
			if each := len(places) / len(anchor); keepsPace(places, anchor) {
				for i := range anchor {
					d.bounds[i] = min(d.bounds[i], places[i*each])
				}
				d.bounds[len(anchor)], d.names = max(d.bounds[len(anchor)], places[len(places)-1]+1), d.names+1
				d.kernels += len(places)
			}
		}
		// A loop that is a small part of the pass, such as a sampler's, is not the model.
		if 2*d.kernels > all && d.names > best[len(anchor)].names {
			best[len(anchor)], most = d, max(most, d.names)
		}
	}
	for _, d := range best {
		if d.names > 1 && 3*d.names >= 2*most && len(d.bounds) > len(bounds) {
			bounds = d.bounds
		}
	}
	return bounds
}

// keepsPace reports whether a name runs equally often around each run of the anchor.
func keepsPace(places, anchor []int) bool {
	if len(places)%len(anchor) != 0 {
		return false
	}
	each := len(places) / len(anchor)
	for i := 1; i < len(anchor); i++ {
		if places[i*each] <= anchor[i-1] || places[i*each-1] >= anchor[i] {
			return false
		}
	}
	return true
}
