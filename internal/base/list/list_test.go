package list

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortRunsAgreesWithAStableSort(t *testing.T) {
	type item struct{ key, position int }
	byKey := func(a, b item) int { return cmp.Compare(a.key, b.key) }
	random := rand.New(rand.NewPCG(1, 1))
	for n := range 500 {
		items := make([]item, n)
		for i := range items {
			items[i] = item{random.IntN(50), i}
		}
		slices.SortFunc(items[:random.IntN(n+1)], byKey)
		slices.SortFunc(items[random.IntN(n+1):], byKey)
		want := slices.SortedStableFunc(slices.Values(items), byKey)
		SortRuns(items, func(a, b *item) int { return byKey(*a, *b) })
		if !slices.Equal(items, want) {
			t.Fatalf("got %v", items)
		}
	}
}

func TestSearchNearFindsTheAnswerFromAnyGuess(t *testing.T) {
	for n := range 20 {
		for want := range n + 1 {
			for guess := range n + 3 {
				got := SearchNear(n, guess, func(i int) bool {
					if i < 0 || i >= n {
						t.Fatalf("looked at %d of %d", i, n)
					}
					return i >= want
				})
				if got != want {
					t.Fatalf("%d items, guess %d: got %d, want %d", n, guess, got, want)
				}
			}
		}
	}
}

func TestAppendDoubles(t *testing.T) {
	var items []int
	for i := range 1025 {
		items = Append(items, i)
	}
	if cap(items) != 2048 || !slices.IsSorted(items) || items[1024] != 1024 {
		t.Errorf("%d items in room for %d", len(items), cap(items))
	}
}

func TestRankedBreaksTiesInOrder(t *testing.T) {
	got := Ranked(map[string]int64{"d": 1, "c": 5, "b": 5, "a": -2}, cmp.Compare)
	if !slices.Equal(got, []string{"b", "c", "d", "a"}) {
		t.Errorf("got %v", got)
	}
}

func TestTopAgreesWithAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for count := range 200 {
		items, want := make([]int, count), make([]int, count)
		for i := range items {
			items[i], want[i] = random.IntN(30), i
		}
		slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(items[a], items[b]) })
		compare := func(a, b *int) int { return cmp.Compare(*a, *b) }
		for _, n := range []int{0, 1, 7, count / 2, count, count + 1} {
			if got := Top(items, n, compare); !slices.Equal(got, want[:min(n, count)]) {
				t.Fatalf("first %d of %v: got %v", n, items, got)
			}
		}
		if got := Sorted(items, compare); !slices.Equal(got, slices.Sorted(slices.Values(items))) {
			t.Fatalf("%v sorted: got %v", items, got)
		}
	}
}

func TestTallyAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for _, keys := range []int{1, searchedKeys, 500} {
		var tally Tally[int, int64]
		var order []int
		want := map[int]int64{}
		for range 2000 {
			key := random.IntN(keys)
			want[key]++
			if want[key] == 1 {
				order = append(order, key)
			}
			*tally.RowBy(key%40+NoID, key, 0)++ // several keys share each id, and some have none
		}
		if !maps.Equal(tally.Map(), want) || !slices.Equal(tally.Keys, order) {
			t.Errorf("%d keys: got %v", keys, tally.Map())
		}
	}
}

func TestPositionNearIsRightFromAnyGuess(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	var tally Tally[int, struct{}]
	for range 500 {
		key, guess := random.IntN(30), random.IntN(40)
		if at := tally.PositionNear(&guess, key, struct{}{}); at != slices.Index(tally.Keys, key) || guess != at {
			t.Fatalf("%d is at %d in %v, and the next guess is %d", key, at, tally.Keys, guess)
		}
	}
}

func TestFoldedKeepsTheGreatestAndTheSum(t *testing.T) {
	tally := Tally[string, int64]{Keys: []string{"d", "c", "b", "a"}, Rows: []int64{1, 5, 5, 9}}
	got := Folded(&tally, 2, cmp.Compare, func(string) string { return "rest" })
	if want := map[string]int64{"a": 9, "b": 5, "rest": 6}; !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestPushKeepsWhatWasPushed(t *testing.T) {
	var got, want []int
	for i := range 3000 {
		Push(&got, i)
		want = append(want, i)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
