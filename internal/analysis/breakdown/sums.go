package breakdown

import (
	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// sums add up some of a device's time. Each core has its own, and they merge in any order.
type sums struct {
	split *depgraph.Split
	scope interval.Set // of total and charges

	total   depgraph.Parts
	charges *charges
	idle    PartTimes // of a server
}

func newSums(x *index.Index, split *depgraph.Split, scope interval.Set) *sums {
	return &sums{split: split, scope: scope, charges: newCharges(x), idle: PartTimes{}}
}

func ignore(depgraph.Segment) {}

// add adds a span to parts as well, and shows its segments to also.
func (s *sums) add(parts *depgraph.Parts, span interval.Interval, also func(depgraph.Segment)) {
	for _, covered := range s.scope.Overlapping(span) {
		sum := s.split.Sum(covered.Clip(span), func(segment depgraph.Segment) {
			s.charges.add(segment)
			also(segment)
		})
		s.total.Add(sum)
		parts.Add(sum)
	}
	for _, rest := range s.scope.Gaps(span) {
		parts.Add(s.split.Sum(rest, also))
	}
}

func (s *sums) merge(other *sums) {
	s.total.Add(other.total)
	s.idle.merge(other.idle)
	s.charges.merge(other.charges)
}
