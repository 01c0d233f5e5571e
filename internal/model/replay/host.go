package replay

import (
	"cmp"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A thread collects the moments at which it needs a point. The main thread and
// the autograd engine's take turns, so they are one.
type thread struct {
	marks []mark
	waits []wait
}

// A mark is a moment that something elsewhere depends on, such as a launch.
type mark struct {
	time    int64
	run, id int32
}

// A wait ends with one of three things: a point, a mark on another thread, or a
// message that the thread itself posted.
type wait struct {
	interval.Interval
	run   int32
	node  index.NodeID
	point pointID
	mark  int32 // or -1
	call  int32 // position in Graph.calls, or -1
}

// A handover is an edge from a mark, which has no point yet when the edge is made.
type handover struct {
	edge, mark int32
	slackUntil int64 // the time from which it would hold its thread, or 0 if it did
}

func (g *Graph) chainThread(id index.ThreadID) index.ThreadID {
	if id == index.NoThread {
		return g.x.MainThread
	}
	return g.x.ChainThread(id)
}

func (b *builder) thread(id index.ThreadID) *thread { return &b.threads[b.chainThread(id)+1] }

// mostPoints is how many a thread's marks and waits can need.
func (t *thread) mostPoints() int { return len(t.marks) + 2*len(t.waits) }

// nextRun returns the first run in which a thread has a mark or a wait left, or -1.
func (t *thread) nextRun() int32 {
	switch {
	case len(t.marks) > 0 && (len(t.waits) == 0 || t.marks[0].run <= t.waits[0].run):
		return t.marks[0].run
	case len(t.waits) > 0:
		return t.waits[0].run
	}
	return -1
}

// markAt asks for a point on a thread. It is in b.marks once the threads are built.
func (b *builder) markAt(thread index.ThreadID, run int32, time int64) int32 {
	t, id := b.thread(thread), int32(len(b.marks))
	list.Push(&t.marks, mark{time, run, id})
	list.Push(&b.marks, noPoint)
	return id
}

// buildThreads makes a chain of points for each thread in each run. Another
// thread's chain hangs from the main thread's, at the time when it first acts.
func (b *builder) buildThreads() {
	main := b.x.MainThread
	for _, id := range append(b.workers(), main) {
		t := b.thread(id)
		list.SortRuns(t.marks, func(a, b *mark) int { return cmp.Or(cmp.Compare(a.run, b.run), cmp.Compare(a.time, b.time)) })
		list.SortRuns(t.waits, func(a, b *wait) int {
			return cmp.Or(cmp.Compare(a.run, b.run), cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End))
		})
		c := chainBuilder{builder: b, thread: t, id: id}
		if id == main {
			c.points = make([]hostPoint, 0, t.mostPoints()+len(b.runs))
			for at := range int32(len(b.runs)) {
				c.buildRun(at)
			}
		} else {
			c.points = make([]hostPoint, 0, t.mostPoints())
			for at := t.nextRun(); at >= 0; at = t.nextRun() {
				c.buildRun(at)
			}
		}
		*t = thread{}
		b.hostPoints[id] = c.points
	}
	for _, h := range b.handovers {
		b.edges[h.edge].from = b.marks[h.mark]
		if h.slackUntil != 0 {
			b.edges[h.edge] = b.loose(b.marks[h.mark], h.slackUntil, 0)
		}
	}
}

// A chainBuilder goes through one thread's marks and waits in time order.
type chainBuilder struct {
	*builder
	*thread
	id             index.ThreadID
	points         []hostPoint
	now, waitStart pointID
}

func (c *chainBuilder) buildRun(at int32) {
	r, t := &c.runs[at], c.thread
	hasMark := func() bool { return len(t.marks) > 0 && t.marks[0].run == at }
	hasWait := func() bool { return len(t.waits) > 0 && t.waits[0].run == at }
	markIsNext := func() bool { return hasMark() && (!hasWait() || t.marks[0].time <= t.waits[0].Start) }
	switch {
	case c.id == c.x.MainThread:
		c.now = r.chains[0].In
	case markIsNext():
		c.hangFromMainThread(at, t.marks[0].time)
	case hasWait():
		c.hangFromMainThread(at, t.waits[0].Start)
	}
	c.waitStart = c.now
	for hasMark() || hasWait() {
		if markIsNext() {
			c.builder.marks[t.marks[0].id], t.marks = c.pointFor(t.marks[0].time), t.marks[1:]
		} else {
			c.addWait(t.waits[0])
			t.waits = t.waits[1:]
		}
	}
	if c.id == c.x.MainThread {
		c.advance(r.host.End)
		r.chains[0].Out = c.now
	}
}

func (c *chainBuilder) hangFromMainThread(at int32, time int64) {
	c.now = c.addPoint(time, edge{})
	c.handovers = list.Append(c.handovers, handover{edge: int32(len(c.edges) - 1), mark: c.markAt(c.x.MainThread, at, time)})
}

func (c *chainBuilder) time() int64 { return c.Graph.points[c.now].time }

// advance adds the thread's own time up to t.
func (c *chainBuilder) advance(t int64) {
	if span := (interval.Interval{Start: c.time(), End: t}); span.Length() > 0 {
		c.now = c.addPoint(t, edge{from: c.now})
		c.points = append(c.points, hostPoint{span.Start, c.now, ownTime})
	}
}

// pointFor returns the point of a mark. One that lies within a wait, as a copy's
// launch does within the wait for that copy, is taken to precede it.
func (c *chainBuilder) pointFor(t int64) pointID {
	if t < c.time() {
		return c.waitStart
	}
	c.advance(t)
	return c.now
}

func (c *chainBuilder) addWait(w wait) {
	if w.Start >= c.time() {
		c.advance(w.Start)
		c.waitStart = c.now
	}
	before, span := c.now, interval.Interval{Start: c.time(), End: max(w.End, c.time())}
	own := edge{before, span.Length()}
	switch {
	case w.call >= 0:
		c.now = c.addSource(span.End)
		c.setEdges(c.now, own)
		c.calls[w.call].Ready, c.calls[w.call].Done = before, c.now
	case w.mark >= 0:
		c.now = c.addPoint(span.End, own, edge{})
		h := handover{edge: int32(len(c.edges) - 1), mark: w.mark}
		if w.Length() == 0 {
			h.slackUntil = span.End
		}
		c.handovers = list.Append(c.handovers, h)
	case span.Length() > 0:
		c.now = c.addPoint(span.End, own, edge{from: w.point})
	default:
		c.now = c.addPoint(span.End, own, c.loose(w.point, span.End, 0))
	}
	c.points = append(c.points, hostPoint{span.Start, c.now, w.node})
}
