package index

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A KeptStep is a Step as a copy stores it.
type KeptStep struct {
	Number      int              `json:"number"`
	Name        string           `json:"name,omitempty"` // of its Node
	Node        Span             `json:"node_ns,omitzero"`
	Marked      Span             `json:"marked_ns"`
	Host        Span             `json:"host_ns"`
	Window      Span             `json:"window_ns"`
	Phase       event.BatchPhase `json:"phase,omitempty"`
	Requests    int              `json:"requests,omitempty"`
	Tokens      int              `json:"tokens,omitempty"`
	Prefill     event.SubBatch   `json:"prefill,omitzero"`
	Decode      event.SubBatch   `json:"decode,omitzero"`
	EarlierWork int64            `json:"earlier_work_ns,omitempty"`
	Idle        int64            `json:"idle_ns,omitempty"`
	FollowsGap  bool             `json:"follows_gap,omitempty"`
	LostWork    bool             `json:"lost_work,omitempty"`
	Partial     bool             `json:"partial,omitempty"`
}

// Batch returns the step's batch. Older copies store only its totals.
func (s KeptStep) Batch() event.Batch {
	batch := event.BatchOfSize(event.BatchSize{Phase: s.Phase, Requests: s.Requests, Tokens: s.Tokens})
	if s.Prefill.Requests+s.Decode.Requests > 0 {
		batch.Prefill, batch.Decode = s.Prefill, s.Decode
	}
	return batch
}

// A Span is the start and the end of an interval.
type Span [2]int64

func spanOf(i interval.Interval) Span { return Span{i.Start, i.End} }

// Interval returns the span as an interval.
func (s Span) Interval() interval.Interval {
	return interval.Interval{Start: s[0], End: max(s[0], s[1])}
}

// Record returns what a copy must store to have all the trace's steps. It
// includes what the trace, if it is a copy, stores already.
func (x *Index) Record() Trim {
	t := x.trim
	t.Thinned = x.Thinned
	if x.StepSource == WholeTrace {
		return t
	}
	t.Source = x.StepSource
	for _, s := range x.Steps {
		kept := KeptStep{
			Number: s.Number, Marked: spanOf(s.Marked), Host: spanOf(s.Host), Window: spanOf(s.Window),
			Phase: s.Batch.Phase, Requests: s.Batch.Requests, Tokens: s.Batch.Tokens, Prefill: s.Batch.Prefill, Decode: s.Batch.Decode,
			EarlierWork: s.EarlierWork, FollowsGap: s.FollowsGap, Idle: s.Idle, LostWork: s.LostWork, Partial: s.Partial,
		}
		if s.Node != NoNode {
			kept.Name, kept.Node = x.Name(s.Node), spanOf(x.Nodes[s.Node].Interval)
		}
		t.Steps = append(t.Steps, kept)
	}
	return t
}

// Keeping returns the trim with only some of its steps.
func (t Trim) Keeping(keep func(KeptStep) bool) Trim {
	all, dropped := t.Steps, false
	t.Steps = nil
	for _, s := range all {
		kept := keep(s)
		if kept {
			s.FollowsGap = s.FollowsGap || dropped
			t.Steps = append(t.Steps, s)
		}
		dropped = !kept
	}
	return t
}

// Shifted returns the trim on a clock that is some nanoseconds ahead.
func (t Trim) Shifted(by int64) Trim {
	for _, bound := range []*int64{&t.From, &t.To} {
		if *bound != 0 {
			*bound += by
		}
	}
	t.Steps = slices.Clone(t.Steps)
	for i := range t.Steps {
		s := &t.Steps[i]
		for _, span := range []*Span{&s.Node, &s.Marked, &s.Host, &s.Window} {
			if *span != (Span{}) {
				span[0], span[1] = span[0]+by, span[1]+by
			}
		}
	}
	return t
}

// restoreSteps takes the steps from a copy's records: one for a trimmed trace, and
// one for each trace in a merged one.
//
// The ranks' steps of one number become one step. It owns what each rank
// launched in its own step, and its window is the mean of theirs, so that it
// lasts as long as the job's step.
func (x *Index) restoreSteps(trims []Trim) {
	x.StepSource, x.trim.Pattern = trims[0].Source, trims[0].Pattern
	// The cycles of a rank can repeat a number.
	type key struct{ number, repeat int }
	groups, ranks := map[key][]Step{}, map[[2]int64][]Step{}
	var keys []key
	for _, t := range trims {
		steps := x.stepsOf(t)
		t.cut(steps)
		ranks[t.Pids] = append(ranks[t.Pids], steps...)
	}
	blocks := slices.SortedFunc(maps.Keys(ranks), func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) })
	keysOf := make([][]key, len(blocks))
	for b, block := range blocks {
		slices.SortStableFunc(ranks[block], byHostStart)
		repeats := map[int]int{}
		for _, s := range ranks[block] {
			k := key{s.Number, repeats[s.Number]}
			repeats[s.Number]++
			if groups[k] == nil {
				keys = append(keys, k)
			}
			groups[k], keysOf[b] = append(groups[k], s), append(keysOf[b], k)
		}
	}
	joined := map[key]Step{}
	for k, group := range groups {
		joined[k] = joinRanks(group)
	}
	slices.SortStableFunc(keys, func(a, b key) int { return byHostStart(joined[a], joined[b]) })
	ids := map[key]StepID{}
	var markers []NodeID
	for i, k := range keys {
		ids[k], x.Steps = StepID(i), append(x.Steps, joined[k])
		if node := joined[k].Node; node != NoNode {
			markers = append(markers, node)
		}
	}
	x.chooseThreads(markers)
	x.separateSteps()

	for i := range x.Work {
		w := &x.Work[i]
		if w.Launch == NoNode {
			continue
		}
		pid, launched := x.Event(w.Launch).Lane().Pid.Number, w.Call.Start
		b := max(0, sort.Search(len(blocks), func(b int) bool { return blocks[b][0] > pid })-1)
		if at := stepAt(ranks[blocks[b]], launched); at != NoStep {
			w.Step = ids[keysOf[b][at]]
		}
	}
	x.warnOfInference()
}

func byHostStart(a, b Step) int { return cmp.Compare(a.Host.Start, b.Host.Start) }

// stepsOf returns a record's steps, with those of their annotations that are still there.
func (x *Index) stepsOf(t Trim) []Step {
	steps, byName := make([]Step, len(t.Steps)), map[string][]int{}
	for i, s := range t.Steps {
		steps[i] = Step{
			StepInfo: StepInfo{Number: s.Number, Window: s.Window.Interval(), Batch: s.Batch(), EarlierWork: s.EarlierWork, Idle: s.Idle, Partial: s.Partial},
			Node:     NoNode, Marked: s.Marked.Interval(), Host: s.Host.Interval(), FollowsGap: s.FollowsGap, LostWork: s.LostWork,
		}
		if s.Name != "" {
			byName[s.Name] = append(byName[s.Name], i)
		}
	}
	for thread := range x.Threads {
		first, end := x.nodesOf(ThreadID(thread))
		if first == end || !t.hasPid(x.Event(first).Lane().Pid.Number) {
			continue
		}
		for id := first; id < end; id++ {
			named, start := byName[x.Name(id)], x.Nodes[id].Start
			at := sort.Search(len(named), func(i int) bool { return t.Steps[named[i]].Node[0] >= start-rounding })
			if at < len(named) && t.Steps[named[at]].Node[0] <= start+rounding && steps[named[at]].Node == NoNode {
				steps[named[at]].Node = id
			}
		}
	}
	return steps
}

func (t Trim) hasPid(pid int64) bool {
	return t.Pids == [2]int64{} || t.Pids[0] <= pid && pid < t.Pids[1]
}

// nodesOf returns the range of a thread's nodes, of all layers.
func (x *Index) nodesOf(thread ThreadID) (first, end NodeID) {
	from := func(t ThreadID) NodeID {
		return NodeID(sort.Search(len(x.Nodes), func(i int) bool { return x.Nodes[i].Thread >= t }))
	}
	return from(thread), from(thread + 1)
}

// joinRanks makes one step of the same step on several ranks.
func joinRanks(group []Step) Step {
	joined, first := group[0], group[0].Window
	var startsLater, endsLater int64 // than on the first rank, in all
	for _, s := range group[1:] {
		joined.Host = interval.Interval{Start: min(joined.Host.Start, s.Host.Start), End: max(joined.Host.End, s.Host.End)}
		joined.LostWork, joined.Partial = joined.LostWork || s.LostWork, joined.Partial || s.Partial
		startsLater, endsLater = startsLater+s.Window.Start-first.Start, endsLater+s.Window.End-first.End
	}
	joined.Window = interval.Interval{Start: first.Start + startsLater/int64(len(group)), End: first.End + endsLater/int64(len(group))}
	return joined
}

// separateSteps keeps steps from overlapping, as those of different ranks can.
func (x *Index) separateSteps() {
	for i := 1; i < len(x.Steps); i++ {
		before, s := &x.Steps[i-1], &x.Steps[i]
		before.Host.End = min(before.Host.End, s.Host.Start)
		s.confine(before.Window.End, math.MaxInt64)
	}
}
