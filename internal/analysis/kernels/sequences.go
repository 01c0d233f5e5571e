package kernels

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

const (
	longestSequence = 16
	mostSequences   = 20 // of one trace
)

// A Sequence is kernels that often run one straight after another on a stream:
// a candidate for fusion, or a layer of a replayed model.
type Sequence struct {
	Members []Member
	Repeats int
	Total   int64 // of all its kernels
	Gaps    int64 // between them

	work []index.WorkID // only for LayerWork
}

// A Member is one position in a sequence.
type Member struct {
	Name            string
	Op              string // what launched it in a late repeat, if known
	Total, Min, Max int64
	Waits           bool // for other ranks, as a collective does
}

// fusible leaves out the library kernels between which fusion happens.
func fusible(class index.Class) bool {
	return class.IsCompute() && !class.IsMatrix() && class != index.Sorting
}

// byStream lists all work stream by stream, with NoWork after each step of a stream.
func byStream(x *index.Index) []index.WorkID {
	runs := make([]index.WorkID, 0, len(x.Work))
	for _, device := range x.Devices {
		work := slices.Clone(device.Work)
		list.SortRuns(work, func(a, b *index.WorkID) int { return cmp.Compare(x.Work[*a].Stream, x.Work[*b].Stream) })
		for i, id := range work {
			if w := &x.Work[id]; i > 0 && (x.Work[work[i-1]].Stream != w.Stream || x.Work[work[i-1]].Step != w.Step) {
				runs = append(runs, index.NoWork)
			}
			runs = append(runs, id)
		}
		runs = append(runs, index.NoWork)
	}
	return runs
}

// namesOf returns the name id of each kernel, and -1 for NoWork.
func namesOf(x *index.Index, runs []index.WorkID) []int32 {
	names := make([]int32, len(runs))
	for i, id := range runs {
		names[i] = -1
		if id != index.NoWork {
			names[i] = int32(x.WorkNameID(id))
		}
	}
	return names
}

// A pattern is the places at which the same names follow one another.
type pattern struct {
	length int
	starts []int32 // ascending; they may overlap
	saves  int     // no fewer than the launches that fusing it would save
}

// findPatterns returns every series of names that occurs more than once. The
// places where a pattern occurs are grouped by the name that follows, which gives
// the patterns that are one name longer; groups of one place are dropped. Each
// length thus costs one pass. A name is negative where a run of kernels ends.
func findPatterns(names []int32) (patterns []pattern) {
	everywhere := make([]int32, len(names))
	for i := range everywhere {
		everywhere[i] = int32(i)
	}
	level := [][]int32{everywhere}
	for length := 1; length <= longestSequence; length++ {
		var longer [][]int32
		for _, starts := range level {
			last := func(start int32) int32 { return names[int(start)+length-1] }
			starts = slices.DeleteFunc(slices.Clone(starts), func(start int32) bool { return last(start) < 0 })
			slices.SortFunc(starts, func(a, b int32) int { return cmp.Or(cmp.Compare(last(a), last(b)), cmp.Compare(a, b)) })
			for n := 0; len(starts) > 0; starts = starts[n:] {
				for n = 1; n < len(starts) && last(starts[n]) == last(starts[0]); {
					n++
				}
				if n == 1 {
					continue
				}
				longer = append(longer, starts[:n])
				if length > 1 && !isLoop(names[starts[0]:][:length]) {
					patterns = append(patterns, pattern{length, starts[:n], n * (length - 1)})
				}
			}
		}
		level = longer
	}
	return patterns
}

// isLoop reports whether names merely repeat a shorter pattern, as in A B A B.
func isLoop(names []int32) bool {
	for period := 1; len(names) > 2 && 2*period <= len(names); period++ {
		if slices.Equal(names[period:], names[:len(names)-period]) {
			return true
		}
	}
	return false
}

// free returns the starts that overlap neither each other nor what is taken.
func (p *pattern) free(taken []bool) (starts []int32) {
	end := int32(0)
	for _, start := range p.starts {
		if start >= end && !slices.Contains(taken[start:][:p.length], true) {
			starts, end = append(starts, start), start+int32(p.length)
		}
	}
	return starts
}

// takeBest returns the pattern that saves most launches among the kernels not
// yet taken; of equals, the shortest. A pattern's savings only fall as kernels are
// taken, so the search stops at the first whose last count cannot beat the best.
func takeBest(patterns []pattern, taken []bool) (best pattern) {
	slices.SortFunc(patterns, func(a, b pattern) int {
		return cmp.Or(cmp.Compare(b.saves, a.saves), cmp.Compare(a.length, b.length), cmp.Compare(a.starts[0], b.starts[0]))
	})
	for i := 0; i < len(patterns) && patterns[i].saves >= max(best.saves, 1); i++ {
		p := &patterns[i]
		starts := p.free(taken)
		p.saves = len(starts) * (p.length - 1)
		if len(starts) < 2 {
			p.saves = 0
		}
		if p.saves > best.saves || p.saves == best.saves && p.length < best.length {
			best = pattern{p.length, starts, p.saves}
		}
	}
	for _, start := range best.starts {
		for i := range best.length {
			taken[int(start)+i] = true
		}
	}
	return best
}

// findSequences returns the candidates for fusion.
func findSequences(x *index.Index, chosen *index.StepChoice, work []index.WorkID) []Sequence {
	var sequences []Sequence
	runs, patterns := fusiblePatterns(x, chosen, work)
	for _, p := range patterns {
		sequences = append(sequences, measure(x, runs, p))
	}
	return detached(mergeSequences(sequences))
}

// Repeats returns the kernels of the candidate for fusion whose members have these names.
func Repeats(x *index.Index, steps []int, names []string) (work []index.WorkID) {
	chosen := x.ChooseSteps(steps)
	runs, patterns := fusiblePatterns(x, &chosen, byStream(x))
	for _, p := range patterns {
		if slices.EqualFunc(runs[p.starts[0]:][:p.length], names, func(id index.WorkID, name string) bool { return x.WorkName(id) == name }) {
			for _, start := range p.starts {
				work = append(work, runs[start:][:p.length]...)
			}
		}
	}
	return work
}

// fusiblePatterns returns what repeats in the runs of fusible kernels. Any other work ends a run.
func fusiblePatterns(x *index.Index, chosen *index.StepChoice, work []index.WorkID) (runs []index.WorkID, patterns []pattern) {
	runs = []index.WorkID{index.NoWork}
	for _, id := range work {
		if id != index.NoWork && chosen.Has(x.Work[id].Step) && fusible(x.Work[id].Class) && x.IsKernel(id) {
			runs = append(runs, id)
		} else if runs[len(runs)-1] != index.NoWork {
			runs = append(runs, index.NoWork)
		}
	}
	return runs, takePatterns(findPatterns(namesOf(x, runs)), len(runs), mostSequences)
}

// takePatterns returns the best patterns, up to limit, so that none of the calls is in two.
func takePatterns(patterns []pattern, calls, limit int) (chosen []pattern) {
	taken := make([]bool, calls)
	for range limit {
		best := takeBest(patterns, taken)
		if best.saves == 0 {
			break
		}
		chosen = append(chosen, best)
		patterns = slices.DeleteFunc(patterns, func(p pattern) bool { return p.saves == 0 })
	}
	return chosen
}

func measure(x *index.Index, runs []index.WorkID, p pattern) Sequence {
	s := Sequence{Members: make([]Member, p.length), Repeats: len(p.starts)}
	// The first repeats were often launched before the trace began.
	for i, id := range runs[p.starts[len(p.starts)-1]:][:p.length] {
		from, w := x.Origin(id), &x.Work[id]
		s.Members[i] = Member{Name: x.WorkName(id), Op: from.In.Name(from.Op), Min: w.Length(), Waits: w.Class == index.Communication}
	}
	for _, start := range p.starts {
		work := runs[start:][:p.length]
		for i, id := range work {
			length := x.Work[id].Length()
			s.Members[i].add(Member{Total: length, Min: length, Max: length})
			s.Total += length
			if i > 0 {
				s.Gaps += max(0, x.Work[id].Start-x.Work[work[i-1]].End)
			}
		}
	}
	return s
}

// detached copies the names, so that a summary does not keep its trace in memory.
func detached(sequences []Sequence) []Sequence {
	for _, s := range sequences {
		for i, m := range s.Members {
			s.Members[i].Name, s.Members[i].Op = strings.Clone(m.Name), strings.Clone(m.Op)
		}
	}
	return slices.Clone(sequences)
}

// LaunchesSaved returns how many fewer kernels would run if the sequence were one.
func (s *Sequence) LaunchesSaved() int { return s.Repeats * (len(s.Members) - 1) }

func mostLaunchesSavedFirst(a, b Sequence) int {
	return cmp.Compare(b.LaunchesSaved(), a.LaunchesSaved())
}

func byMemberName(a, b Member) int { return cmp.Compare(a.Name, b.Name) }

func (s *Sequence) clone() Sequence {
	c := *s
	c.Members, c.work = slices.Clone(s.Members), slices.Clip(s.work)
	return c
}

// add takes in the repeats of another sequence, which starts at member rotation of this one.
func (s *Sequence) add(other *Sequence, rotation int) {
	s.Repeats, s.Total, s.Gaps = s.Repeats+other.Repeats, s.Total+other.Total, s.Gaps+other.Gaps
	s.work = append(s.work, other.work...)
	for i, m := range other.Members {
		s.Members[(rotation+i)%len(s.Members)].add(m)
	}
}

func (m *Member) add(other Member) {
	m.Op, m.Total, m.Min, m.Max = cmp.Or(m.Op, other.Op), m.Total+other.Total, min(m.Min, other.Min), max(m.Max, other.Max)
}

// mergeSequences adds up those with the same names, and puts first what saves most launches.
func mergeSequences(sequences []Sequence) (merged []Sequence) {
	byNames := func(a, b Sequence) int { return slices.CompareFunc(a.Members, b.Members, byMemberName) }
	slices.SortStableFunc(sequences, byNames)
	for _, s := range sequences {
		if last := len(merged) - 1; last >= 0 && byNames(merged[last], s) == 0 {
			merged[last].add(&s, 0)
		} else {
			merged = append(merged, s.clone())
		}
	}
	slices.SortStableFunc(merged, mostLaunchesSavedFirst)
	return merged
}
