package stragglers

import (
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A trace without steps is one sample, and a verdict needs several. So it is cut
// into parts, which serve only as samples: figures are still for the whole trace.
// Parts end with collectives, which ranks leave together, so all ranks are cut alike.

const (
	maxParts = 10
	// minPartCalls is the length of a part if the calls do not repeat in rounds.
	minPartCalls = 8
	// maxRound bounds the search for a round, in calls.
	maxRound = 4096
)

// cutIntoParts returns nil for a trace with steps, or with too few collectives.
func cutIntoParts(x *index.Index, comm *comm.Summary) (parts []index.Step) {
	if x.StepSource != index.WholeTrace || comm.Role != "" {
		return nil
	}
	round := roundOf(comm.Calls)
	rounds := len(comm.Calls) / round
	if rounds < minSteps {
		return nil
	}
	count, span := min(rounds, maxParts), interval.Interval{End: x.Extent.Start}
	for n := range count {
		span.Start = span.End
		for _, c := range comm.Calls[n*rounds/count*round : (n+1)*rounds/count*round] {
			span.End = max(span.End, c.Start+c.Duration)
		}
		parts = append(parts, index.Step{StepInfo: index.StepInfo{Number: n, Window: span}, Host: span})
	}
	return parts
}

// roundOf returns after how many calls their kinds and sizes repeat.
func roundOf(calls []comm.Call) int {
	alike := func(a, b comm.Call) bool { return a.Form == b.Form && a.Bytes == b.Bytes }
	for round := 1; round <= min(maxRound, len(calls)/minSteps); round++ {
		if slices.EqualFunc(calls[round:], calls[:len(calls)-round], alike) {
			return round
		}
	}
	return minPartCalls
}

// partAt returns the part that owns what ends at time t.
func partAt(parts []index.Step, t int64) (part int, found bool) {
	part = sort.Search(len(parts), func(i int) bool { return parts[i].Window.End >= t })
	return part, part < len(parts)
}

// inParts returns the ranks with parts for steps, or nil unless all cut alike.
func inParts(ranks []*rank) (cut []*rank) {
	first := &ranks[0].traces[0].Value
	for _, r := range ranks {
		s := &r.traces[0].Value
		if len(r.traces) > 1 || len(s.Parts) == 0 || len(s.Parts) != len(first.Parts) || len(s.Comm.Calls) != len(first.Comm.Calls) {
			return nil
		}
		parted := &rank{id: r.id, traces: r.traces}
		for i := range s.Parts {
			parted.steps = append(parted.steps, rankStep{&s.Parts[i], s})
		}
		cut = append(cut, parted)
	}
	return cut
}

// overWholeTrace restates what was found in parts for the one step that they make up.
func (s *Straggler) overWholeTrace(parts int, number []int) {
	s.Excess, s.steady, s.least = s.Excess*int64(parts), s.steady*int64(parts), s.least*int64(parts)
	s.LateParts, s.LateSteps = len(s.LateSteps), number
}
