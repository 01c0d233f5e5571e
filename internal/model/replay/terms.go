package replay

import (
	"math"
	"slices"
)

// terms give a point's shift as the greatest of shift(from[i]) + lags[i*columns+column].
type terms struct {
	from []pointID
	lags []float64
	id   termsID
}

// A termsID is a position in contraction.all. Unlike a pointer, it costs the collector nothing.
type termsID int32

const noTerms termsID = 0

// wanted marks a point that has to be kept, and has not been visited.
const wanted = noPoint - 1

type contraction struct {
	*Graph
	out     *Summary
	effects []effect
	kept    []pointID // by point: its id in the summary, or else wanted or noPoint
	// A point's terms live until the last edge from it is used, and are then reused.
	uses  []int32
	terms []termsID
	spare []termsID
	all   []*terms
	skips bool
	limit int // of a point's terms
}

func newContraction(g *Graph, out *Summary, effects []effect) *contraction {
	c := &contraction{Graph: g, out: out, effects: effects, limit: g.mostTerms(), uses: make([]int32, len(g.points)), terms: make([]termsID, len(g.points))}
	c.all = []*terms{noTerms: nil}
	c.kept = slices.Repeat([]pointID{noPoint}, len(g.points))
	for id := range pointID(len(g.points)) {
		for _, e := range g.edgesOf(id) {
			c.uses[e.from]++
		}
	}
	for _, r := range g.runs {
		for _, chain := range r.chains {
			c.kept[chain.Out] = wanted
		}
	}
	for _, call := range g.calls {
		c.kept[call.Post], c.kept[call.Ready] = wanted, wanted
	}
	points := 2*len(g.calls) + 16 // each call has two or three
	out.Times, out.Ends = make([]int64, 0, points), make([]int32, 0, points)
	out.From, out.Lags = make([]pointID, 0, 2*points), make([]float32, 0, 2*points*len(effects))
	c.skips = slices.ContainsFunc(effects, func(e effect) bool { return len(e.skipped) > 0 })
	return c
}

func (c *contraction) visit(id pointID) {
	edges := c.edgesOf(id)
	isSource := c.isSource[id] || len(edges) == 0
	var t *terms
	for i, e := range edges {
		c.uses[e.from]--
		switch {
		case isSource:
		case i == 0:
			t = c.inherit(e)
		default:
			c.merge(t, c.termsOf(e.from), float64(e.slack), id, c.skips)
		}
		if c.uses[e.from] == 0 {
			c.release(e.from)
		}
	}
	if isSource {
		t = c.newTerms()
	}
	for column := 1; column < len(c.effects); column++ {
		if added := float64(c.effects[column].added[id]); added != 0 {
			for at := column; at < len(t.lags); at += len(c.effects) {
				t.lags[at] += added
			}
		}
	}
	c.terms[id] = t.id
	switch {
	case isSource:
		c.replace(id)
	case len(t.from) > c.limit:
		c.replace(id)
		// Or else a host that has gathered many terms would pass them to each kernel that follows.
		for _, e := range edges {
			if before := c.termsOf(e.from); before != nil && len(before.from) > 1 {
				c.replace(e.from)
			}
		}
	case c.kept[id] == wanted:
		c.keep(id)
	}
	if c.uses[id] == 0 {
		c.release(id)
	}
}

// replace makes a point the single term of those after it.
func (c *contraction) replace(id pointID) {
	if c.kept[id] < 0 {
		c.keep(id)
	}
	t := c.termsOf(id)
	t.from, t.lags = append(t.from[:0], c.kept[id]), append(t.lags[:0], make([]float64, len(c.effects))...)
}

// inherit returns the terms that a point has by its first edge.
func (c *contraction) inherit(e edge) *terms {
	t := c.termsOf(e.from)
	if c.uses[e.from] == 0 {
		c.terms[e.from] = noTerms
	} else {
		shared := t
		t = c.newTerms()
		t.from = append(t.from, shared.from...)
		t.lags = append(t.lags, shared.lags...)
	}
	if e.slack != 0 {
		for i := range t.lags {
			t.lags[i] -= float64(e.slack)
		}
	}
	return t
}

// merge takes in the terms of an edge's start. The edge may be one that some changes skip.
func (c *contraction) merge(t, other *terms, slack float64, id pointID, maySkip bool) {
	columns := len(c.effects)
	for i, from := range other.from {
		at := slices.Index(t.from, from)
		if at < 0 {
			at = len(t.from)
			t.from = append(t.from, from)
			for range columns {
				t.lags = append(t.lags, math.Inf(-1))
			}
		}
		lags := t.lags[at*columns : (at+1)*columns]
		for column, lag := range other.lags[i*columns : (i+1)*columns] {
			if lag-slack > lags[column] && (!maySkip || !c.isSkipped(column, id)) {
				lags[column] = lag - slack
			}
		}
	}
}

func (c *contraction) isSkipped(column int, id pointID) bool {
	skipped := c.effects[column].skipped
	return skipped != nil && skipped[id]
}

func (c *contraction) keep(id pointID) {
	s, t := c.out, c.termsOf(id)
	c.kept[id] = pointID(len(s.Times))
	s.From = append(s.From, t.from...)
	for _, lag := range t.lags {
		s.Lags = append(s.Lags, float32(lag))
	}
	s.Times, s.Ends = append(s.Times, c.points[id].time), append(s.Ends, int32(len(s.From)))
}

func (c *contraction) termsOf(id pointID) *terms { return c.all[c.terms[id]] }

func (c *contraction) newTerms() *terms {
	if n := len(c.spare); n > 0 {
		t := c.all[c.spare[n-1]]
		c.spare, t.from, t.lags = c.spare[:n-1], t.from[:0], t.lags[:0]
		return t
	}
	c.all = append(c.all, &terms{id: termsID(len(c.all))})
	return c.all[len(c.all)-1]
}

func (c *contraction) release(id pointID) {
	if c.terms[id] != noTerms {
		c.spare = append(c.spare, c.terms[id])
		c.terms[id] = noTerms
	}
}
