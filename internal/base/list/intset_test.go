package list

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestIntSetFindsTheNeighboursThatAScanDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, bound := range []int{1, 2, 3, 64, 100} {
		set, members := NewIntSet(bound), make([]bool, bound)
		for range 500 {
			changed, n := r.IntN(bound), r.IntN(bound)
			members[changed] = r.IntN(5) == 0
			set.Set(changed, members[changed])
			before, after := n-1, slices.Index(members[n+1:], true)
			for before >= 0 && !members[before] {
				before--
			}
			if after >= 0 {
				after += n + 1
			}
			if set.Before(n) != before || set.After(n) != after {
				t.Fatalf("around %d in %v: got %d and %d", n, members, set.Before(n), set.After(n))
			}
		}
	}
}
