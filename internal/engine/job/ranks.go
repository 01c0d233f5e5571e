package job

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// NoRank is the rank of a trace that is no part of any: a stale copy, a merge of
// the others, or the trace of a helper such as vLLM's front end.
const NoRank = -1

// RankSource says how a trace's rank is known.
type RankSource string

// The sources of a rank, from the most trustworthy.
const (
	FromTrace    RankSource = "trace"
	FromFileName RankSource = "file_name"
	FromPosition RankSource = "position"
)

// A Rank is one process of the job.
type Rank[T any] struct {
	Number int
	Cycles []*Trace[T] // in time order; later ones hold further steps
}

// A Duplicate is a trace left out of its rank, since counting it beside Of
// would count the same time twice.
type Duplicate[T any] struct{ Trace, Of *Trace[T] }

// assignRanks works out from the traces' contents how they belong together:
//
//  1. It sets aside those that can be no rank.
//  2. It groups the rest by the process that recorded them.
//  3. It gives processes the ranks that their traces, or else their paths, state.
//  4. It groups the processes by run. Several runs are no job, and Select refuses them.
//  5. It numbers the remaining processes by position.
//  6. It keeps, of each rank, one trace for each stretch of time.
func (r *Result[T]) assignRanks() {
	traces := map[*recording]*Trace[T]{}
	for _, t := range r.Files {
		rec := newRecording(t.Meta)
		r.recordings, traces[rec] = append(r.recordings, rec), t
	}
	processes := groupByProcess(candidates(r.recordings))
	readRanks(processes)
	leaveOutHelpers(processes)
	r.runs = withoutStaleRuns(groupByRun(slices.DeleteFunc(slices.Clone(processes), (*process).isLeftOut)))
	processes = slices.DeleteFunc(processes, (*process).isLeftOut)
	for _, p := range processes {
		if p.rankFrom == FromTrace {
			r.WorldSize = max(r.WorldSize, p.world)
		}
	}
	numberTheRest(processes, r.WorldSize)

	byRank := map[int][]*recording{}
	for _, p := range slices.DeleteFunc(processes, (*process).isLeftOut) {
		byRank[p.rank] = append(byRank[p.rank], p.traces...)
		for _, rec := range p.traces {
			traces[rec].Rank, traces[rec].RankFrom = p.rank, p.rankFrom
		}
	}
	for _, number := range slices.Sorted(maps.Keys(byRank)) {
		rank := Rank[T]{Number: number}
		cycles, repeats := chooseCycles(byRank[number])
		for _, cycle := range cycles {
			rank.Cycles = append(rank.Cycles, traces[cycle])
		}
		for _, repeat := range repeats {
			r.Duplicates = append(r.Duplicates, Duplicate[T]{traces[repeat.trace], traces[repeat.of]})
		}
		r.Ranks = append(r.Ranks, rank)
	}
	for rank := range r.WorldSize {
		if byRank[rank] == nil {
			r.Missing = append(r.Missing, rank)
		}
	}
}

// candidates leaves out stale annotated copies, other tools' traces and merged
// traces, unless nothing else is there, and returns the rest.
func candidates(traces []*recording) []*recording {
	leaveOutStaleAnnotations(traces)
	traces = slices.DeleteFunc(slices.Clone(traces), func(t *recording) bool { return t.leftOut != "" })
	traces = leaveOutUnlessAll(traces, isForeign, func(t *recording) bool { return t.IsForeign() })
	// torch_npu leaves msprof's own timeline, which is its trace without the ops, in the same folder.
	traces = leaveOutUnlessAll(traces, isForeign, func(t *recording) bool { return t.IsAscend && t.Ops == 0 && t.isOriginal() })
	return leaveOutUnlessAll(traces, isMerge, func(t *recording) bool { return t.IsMerged() })
}

func leaveOutUnlessAll(traces []*recording, why reason, test func(*recording) bool) (rest []*recording) {
	rest = slices.DeleteFunc(slices.Clone(traces), test)
	if len(rest) == 0 {
		return traces
	}
	for _, t := range traces {
		if test(t) {
			t.leftOut = why
		}
	}
	return rest
}

// readRanks gives processes the ranks that their traces state, or else their
// paths. Either source is believed only if it can be right about them all.
func readRanks(processes []*process) {
	var unranked, alone []*process
	distributed := false
	for _, p := range processes {
		distributed = distributed || isOneOfSeveral(p.stated, p.world)
		if p.stated != NoRank {
			alone = append(alone, p)
		}
	}
	areReplicas := !distributed && anyRanTogether(alone)
	for _, p := range processes {
		if p.stated == NoRank || areReplicas {
			unranked = append(unranked, p)
		} else {
			p.rank, p.rankFrom = p.stated, FromTrace
		}
	}
	for rank, named := range ranksInPaths(unranked) {
		for _, p := range named {
			p.rank, p.rankFrom = rank, FromFileName
		}
	}
}

// ranksInPaths returns the processes by the rank in their paths. It returns nil
// if those numbers are no ranks: if they differ within a process, as in cycles
// saved as 4.json and 8.json, or are shared by processes that ran together.
func ranksInPaths(processes []*process) map[int][]*process {
	byRank := map[int][]*process{}
	for _, p := range processes {
		rank := p.label
		for _, t := range p.traces {
			if named, ok := RankInPath(t.Path); ok && p.label == NoRank && !t.IsMerged() {
				if conflict(rank, named, NoRank) {
					return nil
				}
				rank = named
			}
		}
		if rank != NoRank {
			byRank[rank] = append(byRank[rank], p)
		}
	}
	for _, named := range byRank {
		if anyRanTogether(named) {
			return nil
		}
	}
	return byRank
}

// leaveOutHelpers finds the processes that show less of being a rank than others.
func leaveOutHelpers(processes []*process) {
	const (
		empty = iota
		hostOnly
		worker
	)
	grade := func(p *process) int {
		switch {
		case p.rank != NoRank || p.stated != NoRank || p.has(func(t *recording) bool { return t.DeviceWork > 0 }):
			return worker
		case p.has((*recording).hasSpan):
			return hostOnly
		}
		return empty
	}
	best := empty
	for _, p := range processes {
		best = max(best, grade(p))
	}
	for _, p := range processes {
		// Damage can have cost a worker its rank and its device work.
		if grade(p) < best && !p.has(func(t *recording) bool { return t.Damaged() }) {
			p.leaveOut(isNoRank)
		}
	}
}

// numberTheRest gives each process without a rank the lowest free number. In a
// distributed job that has all its ranks, there is none.
func numberTheRest(processes []*process, worldSize int) {
	taken := map[int]bool{}
	for _, p := range processes {
		taken[p.rank] = true
	}
	free := 0
	for _, p := range processes {
		for taken[free] {
			free++
		}
		switch {
		case p.rank != NoRank:
		case worldSize > 1 && free >= worldSize:
			p.leaveOut(isNoRank)
		default:
			p.rank, p.rankFrom, taken[free] = free, FromPosition, true
		}
	}
}

// Select narrows Ranks to the given numbers; none means all. Every analysis by
// rank calls it, and it fails if the traces come from several runs.
func (r *Result[T]) Select(numbers []int) error {
	if len(r.runs) > 1 && !r.anyRuns {
		return fmt.Errorf("%s. Pass one run's traces, or compare two runs with diff", describeRuns(r.runs))
	}
	for _, rank := range r.Ranks {
		if t := rank.Cycles[0]; t.Meta.IsMerged() {
			return fmt.Errorf("%s: it is a merge of ranks that could not be separated: pass it alone, as it was written, or pass the ranks' own traces", t.File.Path)
		}
	}
	if len(numbers) == 0 {
		return nil
	}
	present := r.RankNumbers()
	r.Ranks = slices.DeleteFunc(r.Ranks, func(rank Rank[T]) bool { return !slices.Contains(numbers, rank.Number) })
	for _, number := range numbers {
		if _, found := slices.BinarySearch(present, number); !found {
			return fmt.Errorf("there is no trace of rank %d; choose --rank from %s", number, table.FormatNumbers(present))
		}
	}
	r.Missing = nil
	return nil
}

// MayBeChosen reports whether Select can turn out to keep a trace. Its rank is
// certain only once the whole job has been read, unless it states a world of several.
func MayBeChosen(meta *event.Meta, ranks []int) bool {
	r := newRecording(meta)
	return len(ranks) == 0 || !isOneOfSeveral(r.stated, r.world) || slices.Contains(ranks, r.stated)
}

// RankNumbers returns the numbers of Ranks.
func (r *Result[T]) RankNumbers() []int {
	numbers := make([]int, len(r.Ranks))
	for i, rank := range r.Ranks {
		numbers[i] = rank.Number
	}
	return numbers
}

// Traces returns the traces of Ranks in the form that analyses take.
func (r *Result[T]) Traces() (traces []pertrace.Result[T]) {
	for _, rank := range r.Ranks {
		for _, t := range rank.Cycles {
			traces = append(traces, pertrace.Result[T]{Rank: rank.Number, Meta: t.Meta, Value: t.Value})
		}
	}
	return traces
}
