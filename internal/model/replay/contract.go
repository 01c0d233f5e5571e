package replay

import (
	"maps"
	"math"
	"slices"

	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Summary is a trace's graph, contracted to the points that other ranks or the
// next steps depend on. Its edges are the longest paths between those points. Each
// has one lag for each column: first the unchanged graph, then each of Changes.
type Summary struct {
	Changes []string
	Source  index.StepSource
	Runs    []Run
	// AllCalls is the length of the trace's comm.Summary.Calls, and Calls those in the runs.
	AllCalls int
	Calls    []Points

	// A point's edges end at its position in Ends. They come from earlier points.
	Times []int64
	Ends  []int32
	From  []pointID
	// Lags say that shift(to) ≥ shift(from) + lag. They are by edge, then column.
	Lags []float32

	Columns     []Column
	Unexplained int64 // delay that no edge accounts for
	Cycles      int
}

// A Run is consecutive steps, and the chains that go through them.
type Run struct {
	Steps  int
	Time   int64
	Chains []Chain
}

// A Column holds what a change does besides altering lags.
type Column struct {
	Host, Device int64 // the own time of the main thread and of the busiest stream
	// Transfers has a factor for each of Calls, or is nil if all are 1.
	Transfers []float32
}

// never is the lag of an edge that does not apply.
var never = float32(math.Inf(-1))

// mostTerms returns how many kept points a point may depend on before it is kept
// itself. Each stream and thread brings one, and so does a collective under way.
func (g *Graph) mostTerms() int {
	const underWay, most = 2, 16
	chains := 0
	for _, r := range g.runs {
		chains = max(chains, len(r.chains))
	}
	return min(chains+underWay, most)
}

// Contract reduces the graph to a Summary that can replay each of the changes.
//
// It visits the points in order, and expresses each one's shift as the greatest of
// a few terms: a kept point's shift plus a lag. Terms from the same kept point
// merge, so a thousand launches and kernels between two collectives leave one
// term for the host and one for the stream. A point that gathers too many terms
// is kept, and becomes the single term of those after it.
func (g *Graph) Contract(changes map[string]Change) Summary {
	s := Summary{Source: g.x.StepSource, AllCalls: g.allCalls, Unexplained: g.unexplained, Cycles: g.cycles}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if change := changes[name]; !change.IsEmpty() {
			s.Changes = append(s.Changes, name)
		}
	}
	effects := make([]effect, 1+len(s.Changes))
	s.Columns = make([]Column, len(effects))
	recorded := g.recordedTimes()
	g.x.Trace.Each(len(effects), func(column int) {
		if column > 0 {
			effects[column] = g.effectOf(changes[s.Changes[column-1]])
		}
		s.Columns[column] = g.columnOf(effects[column], recorded)
	})
	c := newContraction(g, &s, effects)
	for _, id := range g.order {
		c.visit(id)
	}
	for _, r := range g.runs {
		run := Run{r.steps, r.window.Length(), slices.Clone(r.chains)}
		for i, chain := range run.Chains {
			run.Chains[i].In, run.Chains[i].Out = c.kept[chain.In], c.kept[chain.Out]
		}
		s.Runs = append(s.Runs, run)
	}
	s.Calls = make([]Points, len(g.calls))
	for i, call := range g.calls {
		s.Calls[i] = Points{call.Call, c.kept[call.Post], c.kept[call.Ready], c.kept[call.Done]}
	}
	s.Times, s.Ends, s.From, s.Lags = slices.Clone(s.Times), slices.Clone(s.Ends), slices.Clone(s.From), slices.Clone(s.Lags) // without spare room
	return s
}

// Add takes in the changes of another contraction of the same graph.
func (s *Summary) Add(other Summary) {
	own, more := len(s.Columns), len(other.Columns)
	lags := make([]float32, 0, len(s.From)*(own+more-1))
	for e := range s.From {
		lags = append(append(lags, s.Lags[e*own:(e+1)*own]...), other.Lags[e*more+1:(e+1)*more]...)
	}
	s.Lags, s.Changes, s.Columns = lags, append(s.Changes, other.Changes...), append(s.Columns, other.Columns[1:]...)
}

// ownTimes are those of the main thread, and of each run's streams without their communication.
type ownTimes struct {
	host   int64
	chains [][]int64
}

func (g *Graph) recordedTimes() (own ownTimes) {
	for _, p := range g.hostPoints[g.x.MainThread] {
		if !p.isWait() {
			own.host += g.spanOf(p).Length()
		}
	}
	for _, r := range g.runs {
		busy := make([]int64, len(r.chains))
		for i, id := range r.work {
			if w := &g.x.Work[id]; w.Class != index.Communication {
				busy[r.chainOfWork[i]] += w.Length()
			}
		}
		own.chains = append(own.chains, busy)
	}
	return own
}

// columnOf looks only at what has changed, which is mostly little.
func (g *Graph) columnOf(e effect, recorded ownTimes) Column {
	column := Column{Host: recorded.host}
	if e.host[g.x.MainThread] != nil {
		for _, p := range g.hostPoints[g.x.MainThread] {
			if added := e.added[p.id]; added != 0 {
				column.Host += max(int64(added), -g.spanOf(p).Length())
			}
		}
	}
	for at, r := range g.runs {
		busy := slices.Clone(recorded.chains[at])
		for i := 0; e.added != nil && i < len(r.work); i++ {
			if added, w := e.added[g.workPoints[r.work[i]]], &g.x.Work[r.work[i]]; added != 0 && w.Class != index.Communication {
				busy[r.chainOfWork[i]] += max(int64(added), -w.Length())
			}
		}
		column.Device += slices.Max(busy)
	}
	if len(e.factors) > 0 {
		column.Transfers = slices.Repeat([]float32{1}, len(g.calls))
		for i, call := range g.calls {
			if factor, scaled := e.factors[call.work]; scaled {
				column.Transfers[i] = float32(factor)
			}
		}
	}
	return column
}
