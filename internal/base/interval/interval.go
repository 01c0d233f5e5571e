// Package interval does arithmetic on sets of half-open time ranges.
package interval

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/list"
)

// An Interval is the nanoseconds from Start up to, but not including, End.
type Interval struct{ Start, End int64 }

// Length returns the interval's length, or 0 if it is reversed.
func (i Interval) Length() int64 { return max(0, i.End-i.Start) }

// Contains reports whether t lies in the interval.
func (i Interval) Contains(t int64) bool { return i.Start <= t && t < i.End }

// Covers reports whether all of another interval lies in i.
func (i Interval) Covers(other Interval) bool { return i.Start <= other.Start && other.End <= i.End }

// Clip returns the part of i that lies within bounds.
func (i Interval) Clip(bounds Interval) Interval {
	start := max(i.Start, bounds.Start)
	return Interval{start, max(start, min(i.End, bounds.End))}
}

// A Set is ascending intervals that are not empty and do not touch.
type Set []Interval

// Union returns the set that intervals cover. It reuses their memory.
func Union(intervals []Interval) Set {
	list.SortRuns(intervals, func(a, b *Interval) int { return cmp.Compare(a.Start, b.Start) })
	set := Set(intervals[:0])
	for _, i := range intervals {
		set = set.Append(i)
	}
	return set
}

// Append adds an interval that starts no earlier than any in the set.
func (s Set) Append(i Interval) Set {
	switch last := len(s) - 1; {
	case i.Length() == 0:
	case last >= 0 && i.Start <= s[last].End:
		s[last].End = max(s[last].End, i.End)
	default:
		s = list.Append(s, i)
	}
	return s
}

// Length returns how much time the set covers.
func (s Set) Length() (total int64) {
	for _, i := range s {
		total += i.Length()
	}
	return total
}

// Overlapping returns the members that reach into bounds, unclipped.
func (s Set) Overlapping(bounds Interval) Set {
	first := sort.Search(len(s), func(n int) bool { return s[n].End > bounds.Start })
	s = s[first:]
	return s[:list.SearchNear(len(s), 0, func(n int) bool { return s[n].Start >= bounds.End })]
}

// LengthWithin returns how much of bounds the set covers.
func (s Set) LengthWithin(bounds Interval) (total int64) {
	for _, i := range s.Overlapping(bounds) {
		total += i.Clip(bounds).Length()
	}
	return total
}

// A Gauge is LengthWithin for short bounds that mostly come in order.
type Gauge struct {
	Set Set
	// The last bounds began in this member, or in the gap before it.
	near        int
	gap, member Interval
}

// LengthWithin returns how much of bounds the set covers.
func (g *Gauge) LengthWithin(bounds Interval) int64 {
	switch {
	case g.gap.Covers(bounds):
		return 0
	case g.member.Covers(bounds):
		return bounds.Length()
	}
	s := g.Set
	g.near = list.SearchNear(len(s), g.near, func(n int) bool { return s[n].End > bounds.Start })
	g.gap = Interval{bounds.Start, math.MaxInt64}
	if g.near < len(s) {
		g.gap.End, g.member = s[g.near].Start, s[g.near]
	}
	var total int64
	for n := g.near; n < len(s) && s[n].Start < bounds.End; n++ {
		total += s[n].Clip(bounds).Length()
	}
	return total
}

// Ruler returns a LengthWithin for bounds that overlap each other, and so may each hold most
// of the set. It takes two searches, however many members they hold.
func (s Set) Ruler() func(bounds Interval) int64 {
	before := make([]int64, len(s)+1) // the length of the members before each
	for n, i := range s {
		before[n+1] = before[n] + i.Length()
	}
	upTo := func(t int64) int64 {
		begun := sort.Search(len(s), func(n int) bool { return s[n].Start >= t })
		if begun == 0 {
			return 0
		}
		return before[begun] - max(0, s[begun-1].End-t)
	}
	return func(bounds Interval) int64 { return max(0, upTo(bounds.End)-upTo(bounds.Start)) }
}

// Gaps returns the parts of bounds that the set does not cover.
func (s Set) Gaps(bounds Interval) (gaps Set) {
	if s = s.Overlapping(bounds); len(s) > 1 {
		gaps = make(Set, 0, len(s)+1)
	}
	for _, i := range s {
		gaps = gaps.Append(Interval{bounds.Start, i.Start})
		bounds.Start = i.End
	}
	return gaps.Append(bounds)
}

// Plus returns the union of two sets.
func (s Set) Plus(other Set) Set { return Union(slices.Concat(s, other)) }

// Minus returns the parts of s that other does not cover.
func (s Set) Minus(other Set) (rest Set) {
	for _, i := range s {
		other = other[list.SearchNear(len(other), 0, func(n int) bool { return other[n].End > i.Start }):]
		for _, hole := range other {
			if hole.Start >= i.End {
				break
			}
			rest, i.Start = rest.Append(Interval{i.Start, hole.Start}), hole.End
		}
		rest = rest.Append(i)
	}
	return rest
}
