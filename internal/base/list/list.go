// Package list grows, sorts, searches and tallies slices that have an item for each of
// a trace's events, where the standard ways cost too much.
package list

import "sort"

// Grow is slices.Grow, but at least doubles. Go adds only a quarter to a long
// slice, and so allocates five times its final size on the way.
func Grow[S ~[]T, T any](items S, n int) S {
	if n <= cap(items)-len(items) {
		return items
	}
	return append(make(S, 0, max(len(items)+n, 2*cap(items))), items...)
}

// Append is append, with the growth of Grow.
func Append[S ~[]T, T any](items S, item T) S {
	if len(items) == cap(items) {
		items = Grow(items, 1)
	}
	return append(items, item)
}

// Push is Append for a slice on the heap. It mostly stores just the length, whereas
// storing a whole slice is slow for as long as a collection runs.
func Push[S ~[]T, T any](items *S, item T) {
	if len(*items) == cap(*items) {
		*items = Grow(*items, 1)
	}
	*items = append(*items, item)
}

// SearchNear is sort.Search for an answer that is likely to be near guess.
func SearchNear(n, guess int, isAtOrAfter func(int) bool) int {
	low, high := min(guess, n), min(guess, n)
	for step := 1; low > 0 && isAtOrAfter(low-1); step *= 2 {
		low, high = max(low-step, 0), low-1
	}
	for step := 1; high < n && !isAtOrAfter(high); step *= 2 {
		low, high = high+1, min(high+step, n)
	}
	return low + sort.Search(high-low, func(i int) bool { return isAtOrAfter(low + i) })
}
