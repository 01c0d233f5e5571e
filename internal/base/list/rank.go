package list

import (
	"cmp"
	"slices"
)

// Top returns the positions of the n items that come first, in order; of equal
// items, the earlier. It moves no item, and compares most of them only once.
func Top[T any](items []T, n int, compare func(a, b *T) int) []int {
	return TopOf(len(items), n, func(a, b *int) int { return compare(&items[*a], &items[*b]) })
}

// TopOf is Top for items that are known by their positions. It collects up to 2n
// candidates, then sorts them and keeps n. From then on an item is a candidate only
// if it beats the nth.
func TopOf(count, n int, compare func(a, b *int) int) []int {
	n = min(n, count)
	best := make([]int, 0, min(2*n, count))
	for i, isCut := 0, false; i < count && n > 0; i++ {
		best = append(best, i)
		if isCut && compare(&best[len(best)-1], &best[n-1]) >= 0 {
			best = best[:len(best)-1]
		} else if len(best) == 2*n {
			SortRuns(best, compare)
			best, isCut = best[:n], true
		}
	}
	SortRuns(best, compare)
	return best[:n]
}

// Sorted returns a stably sorted copy of items that are too large to move often.
func Sorted[T any](items []T, compare func(a, b *T) int) []T {
	sorted := slices.Grow([]T(nil), len(items))
	for _, position := range Top(items, len(items), compare) {
		sorted = append(sorted, items[position])
	}
	return sorted
}

// Folded returns a tally's sums. The n greatest, ranked as by Ranked, keep their
// keys, and the others are added up under the keys that fold gives.
func Folded[K comparable](t *Tally[K, int64], n int, order func(a, b K) int, fold func(K) K) map[K]int64 {
	kept := TopOf(len(t.Rows), n, func(a, b *int) int {
		if t.Rows[*a] != t.Rows[*b] {
			return cmp.Compare(t.Rows[*b], t.Rows[*a])
		}
		return order(t.Keys[*a], t.Keys[*b])
	})
	slices.Sort(kept)
	sums := map[K]int64{}
	for i, key := range t.Keys {
		if len(kept) > 0 && kept[0] == i {
			kept = kept[1:]
		} else {
			key = fold(key)
		}
		sums[key] += t.Rows[i]
	}
	return sums
}

// Ranked returns a map's keys, the greatest value first, and of equal values in order.
func Ranked[K comparable](values map[K]int64, order func(a, b K) int) []K {
	type entry struct {
		key   K
		value int64
	}
	entries := make([]entry, 0, len(values))
	for key, value := range values {
		entries = append(entries, entry{key, value})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.value != b.value {
			return cmp.Compare(b.value, a.value)
		}
		return order(a.key, b.key)
	})
	keys := make([]K, len(entries))
	for i, e := range entries {
		keys[i] = e.key
	}
	return keys
}
