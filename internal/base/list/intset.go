package list

// An IntSet holds integers from 0 up to a bound, and finds a number's neighbours in
// logarithmic time.
type IntSet struct {
	// used is a complete binary tree with its root at 1. A leaf is set for each
	// member, and an inner node if any leaf below it is.
	used []bool
}

// NewIntSet returns an empty set for integers below a bound.
func NewIntSet(bound int) IntSet {
	leaves := 1
	for leaves < bound {
		leaves *= 2
	}
	return IntSet{make([]bool, 2*leaves)}
}

// Set adds a number or removes it.
func (s IntSet) Set(n int, isMember bool) {
	at := len(s.used)/2 + n
	s.used[at] = isMember
	for ; at > 1 && s.used[at/2] != (s.used[at] || s.used[at^1]); at /= 2 {
		s.used[at/2] = !s.used[at/2]
	}
}

// Before returns the greatest member below n, or -1.
func (s IntSet) Before(n int) int { return s.neighbour(n, 0) }

// After returns the least member above n, or -1.
func (s IntSet) After(n int) int { return s.neighbour(n, 1) }

// neighbour climbs until there is a member on one side, 0 for the left and 1 for
// the right, and then descends to the nearest.
func (s IntSet) neighbour(n, side int) int {
	leaves := len(s.used) / 2
	at := leaves + n
	for at > 1 && (at&1 == side || !s.used[at^1]) {
		at /= 2
	}
	if at == 1 {
		return -1
	}
	for at ^= 1; at < leaves; {
		at = 2*at + 1 - side
		if !s.used[at] {
			at ^= 1
		}
	}
	return at - leaves
}
