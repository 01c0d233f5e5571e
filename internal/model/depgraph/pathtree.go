package depgraph

import (
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A PathTree is a step's critical path, and the chains that led to some moments off it.
// Another rank's path needs them: it can wait for a call that this rank's own path skips.
// Each chain is followed back only until it meets another, so no time is walked twice.
type PathTree struct {
	Branches []Branch // the first is the critical path

	g      *Graph
	legs   []leg                // of the critical path, in room that is reused
	covers map[location][]cover // each by time
	ofWork []cover              // by WorkID; there is too much work for a map
	// covered is set once they have the critical path, which most steps never need.
	covered bool
}

// A Branch is a chain without gaps. Before its start, it goes on along an earlier
// branch. The parent is 0 for one that begins with the step.
type Branch struct {
	interval.Interval
	Parent int
	legs   []leg // last first
}

// A location is a thread, or a collective on the host.
type location struct {
	thread index.ThreadID
	node   index.NodeID
}

// A cover is the time that a branch spends in one location, or in one piece of work.
type cover struct {
	interval.Interval
	branch int
}

// NewPathTree returns a tree that is to be Reset to one step after another.
func (g *Graph) NewPathTree() *PathTree { return &PathTree{g: g, covers: map[location][]cover{}} }

// Reset leaves only the critical path of a step.
func (t *PathTree) Reset(step index.Step) {
	t.legs = t.g.walkBack(step, t.legs[:0])
	t.Branches = append(t.Branches[:0], Branch{Interval: step.Window, legs: t.legs})
	t.covered = false
	clear(t.covers)
}

// ToWork adds the chain that led to the start of some work, within the step, and returns its last branch.
func (t *PathTree) ToWork(id index.WorkID) int {
	w := t.walkerFrom(t.g.work[id].Start)
	if c := t.ofWork[id]; c.Start == w.now && c.Length() > 0 {
		return t.branchBefore(c.branch, w.now)
	}
	w.finishFrom(w.followWork(id))
	return t.add(&w)
}

// ToHostCall is ToWork for the range of a collective or a message on the host.
func (t *PathTree) ToHostCall(id index.NodeID) int {
	w := t.walkerFrom(t.g.x.Event(id).Start())
	if !t.g.runsStep(t.g.nodes[id].Thread) {
		w.followCollectives(id)
	}
	w.finishFrom(t.g.x.MainThread)
	return t.add(&w)
}

func (t *PathTree) walkerFrom(time int64) walker {
	if t.ofWork == nil {
		t.ofWork = make([]cover, len(t.g.work))
	}
	if !t.covered {
		t.covered = true
		t.addCovers(0)
	}
	w := t.g.newWalker(interval.Interval{Start: t.Branches[0].Start, End: time})
	w.tree = t
	return w
}

func (t *PathTree) add(w *walker) int {
	parent := t.branchBefore(w.parent, w.start)
	if len(w.legs) == 0 {
		return parent
	}
	t.Branches = append(t.Branches, Branch{interval.Interval{Start: w.start, End: w.legs[0].End}, parent, w.legs})
	t.addCovers(len(t.Branches) - 1)
	return len(t.Branches) - 1
}

// branchBefore returns the branch that has the moment just before a time on another.
func (t *PathTree) branchBefore(branch int, time int64) int {
	for branch > 0 && t.Branches[branch].Start >= time {
		branch = t.Branches[branch].Parent
	}
	return branch
}

func (t *PathTree) locationOf(l *leg) location {
	switch {
	case l.kind == inCollective:
		return location{index.NoThread, l.node}
	case t.g.runsStep(l.thread):
		return location{t.g.x.MainThread, index.NoNode}
	}
	return location{l.thread, index.NoNode}
}

func (t *PathTree) addCovers(branch int) {
	for _, l := range slices.Backward(t.Branches[branch].legs) {
		switch c := (cover{l.Interval, branch}); l.kind {
		case delayed:
		case running:
			if _, known := t.lastCover(&l, l.End); !known {
				t.ofWork[l.work] = c
			}
		default:
			where := t.locationOf(&l)
			t.covers[where] = slices.Insert(t.covers[where], begunBefore(t.covers[where], c.Start), c)
		}
	}
}

func begunBefore(covers []cover, time int64) int {
	return sort.Search(len(covers), func(i int) bool { return covers[i].Start >= time })
}

// lastCover returns the last cover of a leg's location or work that began before a time.
func (t *PathTree) lastCover(l *leg, time int64) (c cover, found bool) {
	switch l.kind {
	case delayed:
	case running:
		c = t.ofWork[l.work] // which may be left from an earlier step
		return c, c.Length() > 0 && c.Start < time && c.Start >= t.Branches[0].Start
	default:
		covers := t.covers[t.locationOf(l)]
		if n := begunBefore(covers, time); n > 0 {
			return covers[n-1], true
		}
	}
	return c, false
}
