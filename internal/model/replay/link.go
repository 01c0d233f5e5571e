package replay

// link lays out the edges of all points. A call's end depends first on its own
// rank, and then on others. A chain's start depends on the run before.
func (j *Job) link() {
	couplings, joins := j.couple()
	points, edges := len(joins), len(j.calls)
	for _, t := range j.traces {
		points, edges = points+len(t.Ends), edges+len(t.From)
		for _, r := range t.Runs {
			edges += len(r.Chains)
		}
	}
	for _, lists := range [][][]edge{couplings, joins} {
		for _, list := range lists {
			edges += len(list)
		}
	}
	j.ends, j.from, j.slack = make([]int32, 0, points), make([]pointID, 0, edges), make([]float32, 0, edges)
	var previous map[ChainKey]*openLoop
	for i := range j.traces {
		t := &j.traces[i]
		if i == 0 || j.traces[i-1].rank != t.rank {
			previous = map[ChainKey]*openLoop{}
		}
		j.linkTrace(t, t.linkRuns(previous), couplings)
		if i+1 == len(j.traces) || j.traces[i+1].rank != t.rank {
			j.ranks[t.rank].closeLoops(previous)
		}
	}
	for _, members := range joins {
		j.addEdges(members)
	}
}

func (j *Job) linkTrace(t *trace, starts map[pointID][]edge, couplings [][]edge) {
	callEndingAt := make([]int32, len(t.Ends)) // plus one
	for n, c := range t.Calls {
		callEndingAt[c.Done] = int32(t.calls+n) + 1
	}
	start := int32(0)
	for p, end := range t.Ends {
		for _, from := range t.From[start:end] {
			j.from, j.slack = append(j.from, t.first+from), append(j.slack, 0)
		}
		var others []edge
		if n := callEndingAt[p] - 1; n >= 0 {
			j.from, j.slack, others = append(j.from, j.calls[n].ready), append(j.slack, float32(j.calls[n].wait)), couplings[n]
		} else if start == end {
			others = starts[t.first+pointID(p)]
		}
		j.addEdges(others)
		start = end
	}
}

func (j *Job) addEdges(edges []edge) {
	for _, e := range edges {
		j.from, j.slack = append(j.from, e.from), append(j.slack, float32(e.slack))
	}
	j.ends = append(j.ends, int32(len(j.from)))
}

func (j *Job) edgeRange(id pointID) (first, end int32) {
	if id > 0 {
		first = j.ends[id-1]
	}
	return first, j.ends[id]
}

// sortPoints sets the order. Calls that were matched wrongly can make a cycle. Each
// trace's own graph has none, so every cycle passes from the end of some call to another
// rank. The search backs up to the nearest such call, and parts it from the other ranks.
func (j *Job) sortPoints() {
	isCallEnd := make([]bool, len(j.ends))
	for _, c := range j.calls {
		isCallEnd[c.done] = true
	}
	j.order = sortPoints(len(j.ends), func(id pointID, n int32) pointID {
		if first, end := j.edgeRange(id); first+n < end {
			return j.from[first+n]
		}
		return noPoint
	}, func(s *search, from pointID) {
		for s.top() != from && (!isCallEnd[s.top()] || s.next[s.top()] == 0) {
			s.pop(unseen)
		}
		first, end := j.edgeRange(s.top())
		j.cut[s.top()], s.next[s.top()] = true, end-first
	})
}
