package kernels

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kinetrace/kinetrace/internal/model/index"
)

const (
	longestLayer = 256 // kernels; a hybrid model repeats a block of several layers
	fewestLayers = 3
	mostLayers   = 5 // patterns of names in one trace; each may run at several speeds
)

// A stretch is the kernels from first up to end, which repeat with a period of length.
type stretch struct{ first, end, length int }

func (s stretch) repeats() int { return (s.end - s.first) / s.length }

// findLayers folds the replayed kernels that repeat end to end. It passes over
// other work, since piecewise graphs leave each layer's attention eager.
func findLayers(x *index.Index, chosen *index.StepChoice, work []index.WorkID, keepWork bool) []Sequence {
	var runs []index.WorkID
	for _, id := range work {
		if id == index.NoWork || x.Work[id].Replayed && chosen.Has(x.Work[id].Step) && x.IsKernel(id) {
			runs = append(runs, id)
		}
	}
	names, times := namesOf(x, runs), timingsOf(x, runs)
	var stretches []stretch
	for _, s := range findPeriods(names) {
		stretches = append(stretches, times.divide(times.widen(s))...)
	}
	patterns, begins := patternsOf(names, stretches)
	// Each stretch is measured by itself, as it has its own speed and its own first kernel.
	var layers []Sequence
	for _, p := range takePatterns(patterns, len(runs), mostLayers) {
		for starts, n := p.starts, 0; len(starts) > 0; starts = starts[n:] {
			for n = 1; n < len(starts) && int(starts[n]-starts[n-1]) == p.length && !begins[[2]int{int(starts[n]), p.length}]; {
				n++
			}
			layer := measure(x, runs, pattern{length: p.length, starts: starts[:n]})
			if keepWork {
				layer.work = runs[starts[0]:][:n*p.length]
			}
			layers = append(layers, layer)
		}
	}
	layers = mergeLayers(layers)
	return detached(layers[:min(len(layers), mostSequences)])
}

// LayerWork returns a trace's kernels in one of a job's layers. Several of those can have
// the same names, so each of the trace's own goes to the like one that is nearest in time.
func LayerWork(x *index.Index, steps []int, layers []Sequence, wanted int) (work []index.WorkID) {
	chosen := x.ChooseSteps(steps)
	for _, own := range findLayers(x, &chosen, byStream(x), true) {
		nearest, least := -1, int64(math.MaxInt64)
		for i := range layers {
			if len(layers[i].Members) != len(own.Members) {
				continue
			}
			apart := layers[i].Total/int64(layers[i].Repeats) - own.Total/int64(own.Repeats)
			if _, same := layers[i].rotationOf(&own); same && max(apart, -apart) < least {
				nearest, least = i, max(apart, -apart)
			}
		}
		if nearest == wanted {
			work = append(work, own.work...)
		}
	}
	return work
}

// findPeriods returns the stretches whose names come at least fewestLayers times in a row.
func findPeriods(names []int32) (stretches []stretch) {
	for length := 2; length <= longestLayer; length++ {
		recurs := func(i int) bool {
			return i >= 0 && i+length < len(names) && names[i] >= 0 && names[i] == names[i+length]
		}
		// A stretch that counts is longer than this stride, so it cannot be missed.
		for end := 0; end < len(names); end += length {
			first := end
			for recurs(first - 1) {
				first--
			}
			for recurs(end) {
				end++
			}
			if s := (stretch{first, end + length, length}); s.repeats() >= fewestLayers && !isLoop(names[first:][:length]) {
				stretches = append(stretches, s)
			}
		}
	}
	return stretches
}

// patternsOf gathers the stretches that repeat the same names, from whichever
// kernel. It also returns the first position and the length of each stretch.
func patternsOf(names []int32, stretches []stretch) (patterns []pattern, begins map[[2]int]bool) {
	positions, begins := map[string]int{}, map[[2]int]bool{}
	for _, s := range stretches {
		key := fmt.Sprint(slices.Sorted(slices.Values(names[s.first:][:s.length])))
		if _, known := positions[key]; !known {
			positions[key], patterns = len(patterns), append(patterns, pattern{length: s.length})
		}
		p := &patterns[positions[key]]
		for n := range s.repeats() {
			p.starts, p.saves = append(p.starts, int32(s.first+n*s.length)), p.saves+s.length-1
		}
		begins[[2]int{s.first, s.length}] = true
	}
	for _, p := range patterns {
		slices.Sort(p.starts)
	}
	return patterns, begins
}

// mergeLayers adds up those that are one layer, and puts first what has most calls.
func mergeLayers(layers []Sequence) (merged []Sequence) {
	const mostCandidates = 32 // keeps this linear when no two are alike
	type family struct {
		length    int
		leastName string
	}
	families := map[family][]int{}
	var firsts []*Sequence // the first layer of each row, to compare with: the row's means drift as it grows
next:
	for i := range layers {
		s := &layers[i]
		key := family{len(s.Members), slices.MinFunc(s.Members, byMemberName).Name}
		candidates := families[key]
		for _, at := range candidates[max(0, len(candidates)-mostCandidates):] {
			if rotation, same := firsts[at].rotationOf(s); same {
				merged[at].add(s, rotation)
				continue next
			}
		}
		families[key], firsts, merged = append(candidates, len(merged)), append(firsts, s), append(merged, s.clone())
	}
	slices.SortStableFunc(merged, func(a, b Sequence) int {
		return cmp.Or(mostLaunchesSavedFirst(a, b), cmp.Compare(b.Total, a.Total))
	})
	return merged
}

// rotationOf returns the member of s at which another of its length starts, if the
// two then have the same names and take similar times.
func (s *Sequence) rotationOf(other *Sequence) (rotation int, same bool) {
	for rotation := range s.Members {
		same = true
		for i := 0; i < len(s.Members) && same; i++ {
			a, b := &s.Members[(rotation+i)%len(s.Members)], &other.Members[i]
			same = a.Name == b.Name && (a.Waits || b.Waits || alike(a.Total/int64(s.Repeats), b.Total/int64(other.Repeats)))
		}
		if same {
			return rotation, true
		}
	}
	return 0, false
}
