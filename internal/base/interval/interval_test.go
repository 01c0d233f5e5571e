package interval

import (
	"math/rand/v2"
	"testing"
)

// The oracle is a bitmap with one bit for each nanosecond.
func bitmap(intervals ...Interval) (bits uint64) {
	for _, i := range intervals {
		for t := i.Start; t < i.End; t++ {
			bits |= 1 << t
		}
	}
	return bits
}

func ones(bits uint64) (n int64) {
	for ; bits != 0; bits &= bits - 1 {
		n++
	}
	return n
}

func TestSetsAgreeWithBitmaps(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	random := func() Interval {
		start := rng.Int64N(50)
		return Interval{start, start + rng.Int64N(14) - 1}
	}
	randomSet := func() (Set, uint64) {
		intervals := make([]Interval, rng.IntN(7))
		for i := range intervals {
			intervals[i] = random()
		}
		want := bitmap(intervals...)
		return Union(intervals), want
	}
	check := func(name string, got Set, want uint64) {
		t.Helper()
		if bitmap(got...) != want || got.Length() != ones(want) {
			t.Fatalf("%s = %v, want bits %b", name, got, want)
		}
		for i := range got {
			if got[i].Length() == 0 || i > 0 && got[i].Start <= got[i-1].End {
				t.Fatalf("%s = %v is not a set", name, got)
			}
		}
	}
	for range 3000 {
		a, aBits := randomSet()
		b, bBits := randomSet()
		bounds := random()
		check("Union", a, aBits)
		check("Plus", a.Plus(b), aBits|bBits)
		check("Minus", a.Minus(b), aBits&^bBits)
		check("Gaps", a.Gaps(bounds), bitmap(bounds)&^aBits)
		if got, want := a.LengthWithin(bounds), ones(aBits&bitmap(bounds)); got != want {
			t.Fatalf("%v.LengthWithin(%v) = %d, want %d", a, bounds, got, want)
		}
		if got, want := a.Ruler()(bounds), ones(aBits&bitmap(bounds)); got != want {
			t.Fatalf("the ruler of %v gives %d for %v, want %d", a, got, bounds, want)
		}
		gauge := Gauge{Set: a}
		for range 6 {
			bounds := random()
			if got, want := gauge.LengthWithin(bounds), ones(aBits&bitmap(bounds)); got != want {
				t.Fatalf("the gauge of %v gives %d for %v, want %d", a, got, bounds, want)
			}
		}
	}
}
