// Package replay predicts a job's step time after a change to some of its
// durations, from one dependency graph across threads, streams and ranks.
//
// A point of the graph is a moment: a launch, the end of a kernel, the start or
// end of a wait. An edge says that one point cannot come before another, and its
// slack says how much room the recording left on it. Every point has at least
// one edge without slack, the one that it really waited for. A replay works out
// each point's shift from its recorded time:
//
//	shift(v) = max over edges u→v of (shift(u) − slack) + change(v)
//
// where change(v) is how much longer the work that ends at v has become. With no
// change, every shift is zero. No time is ever compared between two ranks'
// clocks, and what no edge explains stays as a fixed delay.
//
// The work has three stages. Build makes the graph of one trace. Contract
// reduces it to its communication points, for a list of changes, which is small
// enough to keep for thousands of ranks. NewJob joins those at their collectives
// and messages, and Predict finds the period at which the steps would repeat.
package replay

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Graph is the dependencies of the chosen steps of one trace. It never changes
// once built.
type Graph struct {
	x      *index.Index
	points []point
	// isSource marks the points whose shifts the job decides: a chain's start, or a call's end.
	isSource []bool
	edges    []edge
	order    []pointID // each after all that it depends on
	runs     []run
	calls    []call
	allCalls int // in the trace
	// hostPoints are the points that end some of a thread's own time, or a wait,
	// by thread and time. The autograd engine's count as the main thread's.
	hostPoints map[index.ThreadID][]hostPoint
	// sidePoints end host time that lies within a wait, such as staging a copy.
	sidePoints  map[index.ThreadID][]hostPoint
	workPoints  []pointID // by WorkID: its end, or noPoint
	unexplained int64
	cycles      int // edges dropped because the trace contradicts itself
}

type pointID int32

const noPoint pointID = -1

type point struct {
	time       int64
	first, end int32 // its edges
}

type edge struct {
	from  pointID
	slack int64
}

// A hostPoint ends a thread's time since start.
type hostPoint struct {
	start   int64
	id      pointID
	waiting index.NodeID // the call that waits, NoNode for a wait in none, or ownTime
}

// ownTime marks a hostPoint that ends no wait.
const ownTime = index.NoNode - 1

func (p hostPoint) isWait() bool { return p.waiting != ownTime }

func (g *Graph) spanOf(p hostPoint) interval.Interval {
	return interval.Interval{Start: p.start, End: g.points[p.id].time}
}

// A run is consecutive steps.
type run struct {
	steps        int
	host, window interval.Interval
	earlierWork  bool
	chains       []Chain
	work         []index.WorkID
	chainOfWork  []int32 // for each of work, a position in chains
}

// A Chain is the main thread or a stream in one run of steps. Whatever follows
// the run on that chain starts from its Out.
type Chain struct {
	Key     ChainKey
	In, Out pointID
}

// A ChainKey names a chain within a rank.
type ChainKey struct {
	IsHost         bool
	Device, Stream int64
}

// A call is a rank's part in a collective or a message. Other ranks wait for Post.
// Ready is when this rank began to wait, which on the host can be much later.
type call struct {
	Points
	work index.WorkID // or NoWork on the host
}

// Points are the moments of a call, which is a position in comm.Summary.Calls.
type Points struct {
	Call              int32
	Post, Ready, Done pointID
}

// A builder holds what is needed only while a graph is made.
type builder struct {
	*Graph
	waits     *depgraph.Graph
	runOfStep []int32            // or -1
	threads   []thread           // by ThreadID plus one, since the main thread may be NoThread
	chainAt   map[runChain]int32 // positions in a run's chains
	marks     []pointID          // the points that were asked for with markAt
	handovers []handover
}

// Build returns the graph of the whole steps among those with the given
// ascending numbers, or among all.
func Build(x *index.Index, steps []int) *Graph {
	b := builder{
		Graph: &Graph{x: x, hostPoints: map[index.ThreadID][]hostPoint{}, sidePoints: map[index.ThreadID][]hostPoint{}},
		waits: depgraph.Of(x), threads: make([]thread, len(x.Threads)+1), chainAt: map[runChain]int32{},
	}
	b.findRuns(steps)
	summary, firsts := comm.SummariseWithEvents(x)
	b.allCalls = len(firsts)
	launches := b.addWork()
	posts := b.addHostCalls(summary, firsts)
	b.addWaits()
	b.reserve(len(firsts))
	b.buildThreads()
	b.linkWork(launches, firsts)
	b.linkHostCalls(posts)
	b.sortPoints()
	return b.Graph
}

// reserve makes room for the rest of the graph. Growing it by steps would take twice the memory.
func (b *builder) reserve(calls int) {
	points, edges := calls, 2*len(b.x.Work)+3*calls
	for i := range b.threads {
		t := &b.threads[i]
		points, edges = points+t.mostPoints(), edges+t.mostPoints()+len(t.waits)
	}
	spare := 2*len(b.runs) + len(b.threads) + len(b.x.Work)/8 // for the ends of chains, staging, and edges between streams
	b.points = append(make([]point, 0, len(b.points)+points+spare), b.points...)
	b.edges = append(make([]edge, 0, len(b.edges)+edges+spare), b.edges...)
	b.isSource = slices.Grow(b.isSource, points+spare)
}

func (b *builder) findRuns(numbers []int) {
	x := b.x
	b.runOfStep = slices.Repeat([]int32{-1}, len(x.Steps))
	choice := x.ChooseSteps(numbers)
	for _, id := range x.CoveredSteps(&choice) {
		s := &x.Steps[id]
		if id == 0 || b.runOfStep[id-1] < 0 || s.FollowsGap {
			b.runs = append(b.runs, run{host: s.Host, window: s.Window, earlierWork: s.EarlierWork > 0})
		}
		r := &b.runs[len(b.runs)-1]
		r.steps, r.host.End, r.window.End = r.steps+1, s.Host.End, s.Window.End
		b.runOfStep[id] = int32(len(b.runs) - 1)
	}
	if x.StepSource == index.WholeTrace && len(b.runs) > 0 {
		b.runs[0].host.End = slices.Max(append(stats.Of(b.waits.SideThreads, b.endOfThread), b.mainThreadEnd()))
	}
}

// mainThreadEnd returns when the main thread did its last thing.
func (b *builder) mainThreadEnd() int64 {
	end := b.x.Extent.Start
	for id := range index.ThreadID(len(b.x.Threads)) {
		if b.chainThread(id) == b.x.MainThread {
			end = max(end, b.endOfThread(id))
		}
	}
	return end
}

func (b *builder) endOfThread(id index.ThreadID) int64 {
	end := b.x.Extent.Start
	for _, layer := range []index.Layer{index.Ops, index.Annotations, index.Frames} {
		for node, stop := b.x.Range(id, layer); node < stop; node = b.x.Nodes[node].Next {
			end = max(end, b.x.Nodes[node].End)
		}
	}
	return end
}

// runAt returns the run that owns host time t, or -1.
func (b *builder) runAt(t int64) int32 {
	if step := b.x.StepAt(t); step != index.NoStep {
		return b.runOfStep[step]
	}
	return -1
}

func (g *Graph) addPoint(time int64, edges ...edge) pointID {
	first := int32(len(g.edges))
	g.edges = append(g.edges, edges...)
	g.points = append(g.points, point{time, first, int32(len(g.edges))})
	g.isSource = append(g.isSource, false)
	return pointID(len(g.points) - 1)
}

func (g *Graph) addSource(time int64) pointID {
	id := g.addPoint(time)
	g.isSource[id] = true
	return id
}

func (g *Graph) setEdges(id pointID, edges ...edge) {
	p := &g.points[id]
	p.first = int32(len(g.edges))
	g.edges = append(g.edges, edges...)
	p.end = int32(len(g.edges))
}

func (g *Graph) edgesOf(id pointID) []edge { return g.edges[g.points[id].first:g.points[id].end] }

// loose returns an edge that did not hold back what began at time t, and that
// would take the given latency if it did.
func (g *Graph) loose(from pointID, t, latency int64) edge {
	return edge{from, max(0, t-g.points[from].time-latency)}
}

// sortPoints sets the order. A trace whose clocks or ids are broken can have a
// cycle; the edge that closes it is dropped.
func (g *Graph) sortPoints() {
	g.order = sortPoints(len(g.points), func(id pointID, n int32) pointID {
		if p := &g.points[id]; p.first+n < p.end {
			return g.edges[p.first+n].from
		}
		return noPoint
	}, func(s *search, _ pointID) { g.dropEdge(s.top(), s.next[s.top()]) })
}

// dropEdge removes an edge. The first that remains loses its slack, to keep the point in place.
func (g *Graph) dropEdge(id pointID, at int32) {
	edges := g.edgesOf(id)
	copy(edges[at:], edges[at+1:])
	g.points[id].end--
	g.cycles++
	if len(edges) > 1 {
		edges[0].slack = 0
	}
}
