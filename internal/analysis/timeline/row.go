package timeline

import (
	"iter"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
)

// holds says what a row's ids are.
type holds uint8

const (
	holdsNodes     holds = iota // index.NodeID, ascending
	holdsWork                   // index.WorkID, ascending
	holdsEvents                 // positions in the trace
	holdsStretches              // positions in the row's labels
)

// A Row is slices that ascend and do not overlap. It takes 20 bytes for each.
type Row struct {
	Lane   *Lane
	Number int // its position in Layout.Rows

	holds  holds
	ids    []int32
	starts []int64
	// busy[i] is the length of the slices up to and including i.
	busy []int64
	// longest[k][i] is the position of the longest slice in the ith run of fanOut^(k+1).
	longest [][]int32

	labels   []Label
	labelIDs map[Label]int32 // until the row is sealed
}

const fanOut = 8

func newRow(what holds, room int) *Row {
	return &Row{holds: what, ids: make([]int32, 0, room), starts: make([]int64, 0, room), busy: make([]int64, 0, room)}
}

// Len returns how many slices the row has.
func (r *Row) Len() int { return len(r.starts) }

// At returns the time of a slice.
func (r *Row) At(i int) interval.Interval {
	return interval.Interval{Start: r.starts[i], End: r.end(i)}
}

func (r *Row) busyBefore(i int) int64 {
	if i == 0 {
		return 0
	}
	return r.busy[i-1]
}

func (r *Row) length(i int) int64 { return r.busy[i] - r.busyBefore(i) }
func (r *Row) end(i int) int64    { return r.starts[i] + r.length(i) }

func (r *Row) hasRoomAt(t int64) bool { return r.Len() == 0 || r.end(r.Len()-1) <= t }

// add appends a slice. What it has in common with the one before is cut off.
func (r *Row) add(span interval.Interval, id int32) {
	n := r.Len()
	if n > 0 {
		span.Start = max(span.Start, r.end(n-1))
	}
	r.ids, r.starts, r.busy = list.Append(r.ids, id), list.Append(r.starts, span.Start), list.Append(r.busy, r.busyBefore(n)+span.Length())
}

func (r *Row) labelID(label Label) int32 {
	id, known := r.labelIDs[label]
	if !known {
		if r.labelIDs == nil {
			r.labelIDs = map[Label]int32{}
		}
		id, r.labels = int32(len(r.labels)), append(r.labels, label)
		r.labelIDs[label] = id
	}
	return id
}

// extend appends a stretch, or lengthens the last if that is alike and adjacent.
func (r *Row) extend(span interval.Interval, label Label) {
	switch last := r.Len() - 1; {
	case span.Length() == 0:
	case last >= 0 && r.end(last) == span.Start && r.labels[r.ids[last]] == label:
		r.busy[last] += span.Length()
	default:
		r.add(span, r.labelID(label))
	}
}

// maxRows bounds a lane. Its last row takes what lies deeper, cut to fit.
const maxRows = 200

// stack puts a slice, which starts no earlier than those before, in the first row with room.
func stack(rows []*Row, what holds, span interval.Interval, id int32) []*Row {
	depth := 0
	for depth < min(len(rows), maxRows-1) && !rows[depth].hasRoomAt(span.Start) {
		depth++
	}
	if depth == len(rows) {
		rows = append(rows, &Row{holds: what})
	}
	rows[depth].add(span, id)
	return rows
}

// seal builds the tree of longest slices, once all have been added.
func (r *Row) seal() {
	r.labelIDs = nil
	for level, n := 0, r.Len(); n >= fanOut; level, n = level+1, n/fanOut {
		above := make([]int32, n/fanOut)
		for i := range above {
			best := r.longestOfRun(level, i*fanOut)
			for j := i*fanOut + 1; j < (i+1)*fanOut; j++ {
				best = r.longer(best, r.longestOfRun(level, j))
			}
			above[i] = int32(best)
		}
		r.longest = append(r.longest, above)
	}
}

// longestOfRun takes level 0 for the slices themselves.
func (r *Row) longestOfRun(level, i int) int {
	if level == 0 {
		return i
	}
	return int(r.longest[level-1][i])
}

// longer prefers the earlier of two equals, so that the choice does not depend on the tree.
func (r *Row) longer(a, b int) int {
	if la, lb := r.length(a), r.length(b); lb > la || lb == la && b < a {
		return b
	}
	return a
}

// longestOf returns the longest slice from first up to, but not including, end.
func (r *Row) longestOf(first, end int) int {
	best := first
	for level := 0; first < end; level, first, end = level+1, first/fanOut, end/fanOut {
		for ; first < end && first%fanOut != 0; first++ {
			best = r.longer(best, r.longestOfRun(level, first))
		}
		for ; first < end && end%fanOut != 0; end-- {
			best = r.longer(best, r.longestOfRun(level, end-1))
		}
	}
	return best
}

// firstFrom returns the first slice, at or after a position, that starts no earlier than t.
// It gallops, since the answer is mostly near.
func (r *Row) firstFrom(position int, t int64) int {
	reach := 1
	for position+reach <= r.Len() && r.starts[position+reach-1] < t {
		position, reach = position+reach, 2*reach
	}
	found, _ := slices.BinarySearch(r.starts[position:min(position+reach, r.Len())], t)
	return position + found
}

// Within returns the positions of the slices that reach into a window: first up to, but not including, end.
func (r *Row) Within(window interval.Interval) (first, end int) {
	first = r.firstFrom(0, window.Start)
	if first > 0 && r.end(first-1) > window.Start {
		first--
	}
	return first, r.firstFrom(first, window.End)
}

// Nearest returns the slice at a time, or else the one that is closest to it.
func (r *Row) Nearest(t int64) int {
	next := r.firstFrom(0, t+1)
	if next == r.Len() || next > 0 && t-r.end(next-1) < r.starts[next]-t {
		return next - 1
	}
	return next
}

// A Bar is one slice, or a run of slices that are too fine to draw apart.
type Bar struct {
	interval.Interval
	First, Count int
	Busy         int64 // the time that they cover
	// Shown is the one that stands for them: the first that matches, or else the longest.
	Shown   int
	Matches bool
}

// Bars yields what to draw of a window. Slices shorter than a grain are joined
// with those that start in the same grain, so there are at most two bars for each
// grain, and each costs O(log n). A grain of 0 joins none. Matches ascend.
func (r *Row) Bars(window interval.Interval, grain int64, matches []int32) iter.Seq[Bar] {
	return func(yield func(Bar) bool) {
		for first, stop := r.Within(window); first < stop; {
			end := first + 1
			if r.length(first) < grain {
				// Grains are counted from 0, so that bars stay as they are during a pan.
				start := r.starts[first]
				end = r.firstFrom(end, start-(start%grain+grain)%grain+grain)
				if r.length(end-1) >= grain {
					end--
				}
			}
			bar := Bar{
				Interval: interval.Interval{Start: r.starts[first], End: r.end(end - 1)},
				First:    first, Count: end - first, Busy: r.busy[end-1] - r.busyBefore(first),
			}
			matches = matches[sort.Search(len(matches), func(i int) bool { return int(matches[i]) >= first }):]
			if bar.Matches = len(matches) > 0 && int(matches[0]) < end; bar.Matches {
				bar.Shown = int(matches[0])
			} else {
				bar.Shown = r.longestOf(first, end)
			}
			if !yield(bar) {
				return
			}
			first = end
		}
	}
}
