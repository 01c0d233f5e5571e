package criticalpath

import (
	"encoding/binary"
	"iter"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Pieces are all of a trace's averaged steps that a job's path can run along: its own
// path, and the chain that led to each of its calls. They are cut wherever the job's path
// can enter or leave, and keep only the time of each label, so they grow with the calls
// and not with the trace.
type Pieces struct {
	List []Piece
	// Entries has, for each call, the piece that ends at its start, or none.
	Entries []int32
	// Ends has the last piece of the trace's own path in each run of consecutive steps.
	Ends   []int32
	Labels []Label
	// Times has each piece's pairs of a position in Labels and a time, as varints.
	Times []byte
	Runs  [][]Run // by piece, if the summary is detailed
}

// A Piece is a part of a chain. One that lies in a call has a single label.
type Piece struct {
	interval.Interval
	Previous int32 // the piece that ends at its start, or none
	Call     int32 // the position in Summary.Collectives.Calls of the call that it lies in, or none
	TimesEnd int   // where its part of Pieces.Times ends
}

const none = -1

// timesOf yields the positions of a piece's labels, with their times.
func (p *Pieces) timesOf(piece int32) iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		data := p.Times[:p.List[piece].TimesEnd]
		if piece > 0 {
			data = data[p.List[piece-1].TimesEnd:]
		}
		next := func() uint64 {
			value, size := binary.Uvarint(data)
			data = data[max(1, size):]
			return value
		}
		for len(data) > 0 && yield(int(next()), int64(next())) {
		}
	}
}

// ownPath yields the pieces of the trace's own path, last first.
func (p *Pieces) ownPath(yield func(int32) bool) {
	for _, at := range slices.Backward(p.Ends) {
		for ; at != none; at = p.List[at].Previous {
			if !yield(at) {
				return
			}
		}
	}
}

// A cutter makes the pieces, one step after another.
type cutter struct {
	Pieces
	x      *index.Index
	calls  callFinder
	starts []callStart // of the steps to come, ascending
	detail bool

	// Until finish, the times are unpacked, and their labels are not folded.
	labels list.Tally[Label, int64]
	times  []labelTime
	slots  []int // by label: one past its latest place in times

	cuts     [][]int64 // for each branch of the step in hand
	firsts   []int     // and its first piece
	entering []entry
}

type labelTime struct {
	label int
	time  int64
}

type entry struct {
	callStart
	branch int
}

func newCutter(x *index.Index, calls []comm.Call, detail bool) *cutter {
	c := &cutter{x: x, calls: newCallFinder(calls), detail: detail}
	c.starts, c.Entries = c.calls.starts(x, calls), slices.Repeat([]int32{none}, len(calls))
	return c
}

// beginStep grows a step's tree to the starts of its calls. The segments of its
// critical path must be added next.
func (c *cutter) beginStep(tree *depgraph.PathTree) {
	window := tree.Branches[0].Interval
	c.entering = c.entering[:0]
	for ; len(c.starts) > 0 && c.starts[0].time <= window.End; c.starts = c.starts[1:] {
		switch s := c.starts[0]; {
		case s.time <= window.Start:
		case s.work != index.NoWork:
			c.entering = append(c.entering, entry{s, tree.ToWork(s.work)})
		default:
			c.entering = append(c.entering, entry{s, tree.ToHostCall(s.node)})
		}
	}
	c.cuts, c.firsts = make([][]int64, len(tree.Branches)), append(c.firsts[:0], len(c.List))
	for _, e := range c.entering {
		c.cuts[e.branch] = append(c.cuts[e.branch], e.time)
	}
	for _, b := range tree.Branches[1:] {
		c.cuts[b.Parent] = append(c.cuts[b.Parent], b.Start)
	}
	for _, cuts := range c.cuts {
		slices.Sort(cuts)
	}
}

// endStep adds the other branches, and links the step's pieces.
func (c *cutter) endStep(tree *depgraph.PathTree) {
	for _, b := range tree.Branches[1:] {
		c.firsts = append(c.firsts, len(c.List))
		for segment := range depgraph.Of(c.x).Segments(b) {
			nameID, name := segment.NameWithID(c.x)
			c.add(&segment, nameID, name)
		}
	}
	c.firsts = append(c.firsts, len(c.List))
	window, before := tree.Branches[0].Interval, int32(none)
	if window.Length() == 0 {
		return
	}
	if n := len(c.Ends); n > 0 && c.List[c.Ends[n-1]].End == window.Start {
		before, c.Ends = c.Ends[n-1], c.Ends[:n-1]
	}
	endingAt := func(branch int, time int64) int32 {
		if time <= window.Start {
			return before
		}
		pieces := c.List[c.firsts[branch]:c.firsts[branch+1]]
		return int32(c.firsts[branch] + sort.Search(len(pieces)-1, func(i int) bool { return pieces[i].End >= time }))
	}
	for i, b := range tree.Branches {
		c.List[c.firsts[i]].Previous = endingAt(b.Parent, b.Start)
	}
	for _, e := range c.entering {
		c.Entries[e.call] = endingAt(e.branch, e.time)
	}
	c.Ends = append(c.Ends, endingAt(0, window.End))
}

// add takes the next segment of the branch in hand.
func (c *cutter) add(segment *depgraph.Segment, nameID int, name string) {
	run := Run{segment.Interval, Label{segment.Cause, name}, segment.Inferred}
	label, call := c.labels.PositionBy(nameID, run.Label, 0), c.calls.find(c.x, segment)
	c.labels.Rows[label] += run.Length()
	branch := len(c.firsts) - 1
	for cuts := &c.cuts[branch]; run.Start < segment.End; run.Start = run.End {
		last := len(c.List) - 1
		isNew := last < c.firsts[branch] || c.List[last].Call != call || call != none && c.times[len(c.times)-1].label != label
		for ; len(*cuts) > 0 && (*cuts)[0] <= run.Start; *cuts = (*cuts)[1:] {
			isNew = true
		}
		if isNew {
			c.List = list.Append(c.List, Piece{Interval: interval.Interval{Start: run.Start}, Previous: int32(last), Call: call})
		}
		run.End = segment.End
		if len(*cuts) > 0 {
			run.End = min(run.End, (*cuts)[0])
		}
		c.extendLast(run, label)
	}
}

func (c *cutter) extendLast(run Run, label int) {
	last := len(c.List) - 1
	for len(c.slots) <= label {
		c.slots = append(c.slots, 0)
	}
	if c.slots[label] == 0 || last > 0 && c.slots[label] <= c.List[last-1].TimesEnd {
		c.times = list.Append(c.times, labelTime{label: label})
		c.slots[label] = len(c.times)
	}
	c.times[c.slots[label]-1].time += run.Length()
	c.List[last].End, c.List[last].TimesEnd = run.End, len(c.times)
	if c.detail {
		if len(c.Runs) == last {
			c.Runs = append(c.Runs, nil)
		}
		c.Runs[last] = appendRun(c.Runs[last], run)
	}
}

// finish folds the smallest labels, and packs the times.
func (c *cutter) finish() Pieces {
	var kept list.Tally[Label, struct{}]
	named, positions := list.Folded(&c.labels, maxNames, compareLabels, foldLabel), make([]uint64, len(c.labels.Keys))
	for i, label := range c.labels.Keys {
		if _, found := named[label]; !found {
			label = foldLabel(label)
		}
		positions[i] = uint64(kept.Position(label, struct{}{}))
	}
	first := 0
	for i := range c.List {
		piece := &c.List[i]
		for _, t := range c.times[first:piece.TimesEnd] {
			c.Times = binary.AppendUvarint(binary.AppendUvarint(c.Times, positions[t.label]), uint64(t.time))
		}
		first, piece.TimesEnd = piece.TimesEnd, len(c.Times)
	}
	c.List, c.Times, c.Labels = slices.Clone(c.List), slices.Clone(c.Times), slices.Clone(kept.Keys) // without spare room
	return c.Pieces
}
