package replay

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// A Job is the contracted graphs of all ranks, joined at their communication.
// Its times are nanoseconds for a mean step. It is not safe for concurrent use.
type Job struct {
	Recorded int64
	// Replayed is the step of an unchanged replay. It differs from Recorded only if
	// the graph had to be cut, so it tests the plumbing and not the model.
	Replayed int64
	// Unexplained is how long work was delayed by nothing that the trace shows. No change alters it.
	Unexplained int64
	// Unmatched is exposed time in calls whose other end is not known, and that may be
	// waiting. It stays as recorded, so a change may gain more than is predicted.
	Unmatched int64
	// IsBound is set if ranks are absent. Time spent waiting for them stays as
	// recorded, as if each change were made there too, so a gain is at most this.
	IsBound  bool
	Warnings []table.Warning

	matched *comm.Result
	peers   func() [][]int
	ranks   []rank
	traces  []trace
	calls   []jobCall
	steps   int  // of all ranks
	once    bool // the traces have no steps, so they are replayed once and not in a loop

	// The points of all traces, and after them one for each collective.
	ends  []int32 // of each point's edges
	from  []pointID
	slack []float32 // of the edges that join traces; the others' lags are in their summary
	order []pointID
	cut   map[pointID]bool // the ends of calls that were parted from other ranks, to break a cycle

	state
	unchanged float64               // the period
	known     map[string]Prediction // by Scenario.key
	alone     *alone                // with no change, once it is needed
}

type rank struct {
	id, steps int
	start     int64     // of its first step, from the epoch
	time      int64     // of its steps, as recorded
	calls     []jobCall // a part of Job.calls
	group     int       // the position of the lowest rank that communication links it to
	loops     []loop
}

// A loop leads from the last point of a rank's chain back to its first.
type loop struct {
	out, in pointID
	span    float64 // from in to out, as recorded
	// head is how long after the rank's host the chain began, as recorded.
	head float64
}

type trace struct {
	*Summary
	position int // in Job.traces
	rank     int // position in Job.ranks
	base     int64
	first    pointID // of its points
	calls    int     // the position of its first in Job.calls
}

type jobCall struct {
	*comm.Part
	post, ready, done pointID
	rank, trace       int32 // positions
	// Of the call's time, lead passed before the rank began to wait; wait is until
	// the last rank came, and transfer the rest.
	lead, wait, transfer int64
	linksStages          bool  // it is between pipeline stages, and not among peers
	unmatched            int64 // the part of transfer that may be waiting after all
}

// NewJob joins the ranks' graphs. The traces are those that were matched, in the same order.
func NewJob(traces []pertrace.Result[Summary], matched *comm.Result) *Job {
	j := &Job{matched: matched, peers: sync.OnceValue(matched.Peers), cut: map[pointID]bool{}, known: map[string]Prediction{}, once: true}
	cycles := j.gather(traces)
	j.IsBound = len(j.ranks) < matched.WorldSize && len(j.calls) > 0
	j.link()
	j.findUnmatched()
	j.sortPoints()
	j.state = newState(len(j.ends), len(j.from))
	cycles += len(j.cut)
	if cycles > 0 {
		j.Warnings = append(j.Warnings, table.Warning{Code: "replay_cycles", Message: fmt.Sprintf(
			"the traces contradict themselves in %s, where an event seems to wait for a later one; the replay keeps those waits as recorded",
			table.Plural(cycles, "place"))})
	}
	j.Replayed = j.Recorded + int64(math.Round(j.replayOnce(Scenario{})))
	j.unchanged = j.period(Scenario{})
	return j
}

func (j *Job) gather(traces []pertrace.Result[Summary]) (cycles int) {
	var points pointID
	var time, unexplained int64
	var parts []comm.Part
	counted := map[*event.Meta]bool{}
	for _, t := range pertrace.WithSteps(traces, func(s Summary) index.StepSource { return s.Source }) {
		counted[t.Meta] = true
	}
	j.calls = make([]jobCall, 0, stats.Sum(stats.Of(traces, func(t pertrace.Result[Summary]) int { return len(t.Value.Calls) })))
	for i := range traces {
		t := &traces[i]
		if i == 0 || traces[i-1].Rank != t.Rank {
			j.ranks, parts = append(j.ranks, rank{id: t.Rank, group: len(j.ranks)}), j.matched.PartsOf(t.Rank)
		}
		s, at := &t.Value, len(j.ranks)-1
		if !counted[t.Meta] {
			s = &Summary{AllCalls: s.AllCalls, Columns: make([]Column, 1)}
		}
		j.traces = append(j.traces, trace{s, i, at, t.Meta.BaseTime(), points, len(j.calls)})
		for _, c := range s.Calls {
			lead, length := s.Times[c.Ready]-s.Times[c.Post], s.Times[c.Done]-s.Times[c.Post]
			j.calls = append(j.calls, jobCall{&parts[c.Call], points + c.Post, points + c.Ready, points + c.Done, int32(at), int32(i), lead, 0, length - lead, j.linksStages(&parts[c.Call]), 0})
		}
		j.ranks[at].calls = j.calls[len(j.calls)-len(s.Calls)-len(j.ranks[at].calls):]
		for _, r := range s.Runs {
			if j.ranks[at].steps == 0 {
				j.ranks[at].start = t.Meta.BaseTime() + s.Times[r.Chains[0].In]
			}
			j.ranks[at].steps, j.steps, time = j.ranks[at].steps+r.Steps, j.steps+r.Steps, time+r.Time
			j.ranks[at].time += r.Time
		}
		parts, points = parts[s.AllCalls:], points+pointID(len(s.Times))
		unexplained, cycles, j.once = unexplained+s.Unexplained, cycles+s.Cycles, j.once && (s.Source == index.WholeTrace || !counted[t.Meta])
	}
	j.Recorded, j.Unexplained = time/int64(max(1, j.steps)), unexplained/int64(max(1, j.steps))
	return cycles
}

// group returns the position of the lowest rank that communication links a rank to.
func (j *Job) group(at int) int {
	for j.ranks[at].group != at {
		j.ranks[at].group = j.ranks[j.ranks[at].group].group
		at = j.ranks[at].group
	}
	return at
}

func (j *Job) joinGroups(a, b int32) {
	first, second := j.group(int(a)), j.group(int(b))
	j.ranks[max(first, second)].group = min(first, second)
}

func (j *Job) position(id int) (int, bool) {
	return slices.BinarySearchFunc(j.ranks, id, func(r rank, id int) int { return r.id - id })
}
