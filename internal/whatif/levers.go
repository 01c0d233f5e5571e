package whatif

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// The factors at which each lever is tried.
const (
	twiceAsFast = 0.5
	free        = 0.0
)

// mostLevers bounds the levers of one kind, each of which costs two replays.
const mostLevers = 8

// A leverKey is a selector before it is quoted.
type leverKey struct {
	Kind Kind
	Name string
}

func (k leverKey) selector() Selector {
	if k.Kind == Op || k.Kind == Host && k.Name != "" {
		return exactly(k.Kind, k.Name)
	}
	return Selector{Kind: k.Kind, Text: k.Name}
}

// survey charges device work to its class and its op, and host time to what the
// host was in. Transfers are left to the job.
func (s *scope) survey() Survey {
	var device, host list.Tally[leverKey, int64]
	s.x.Trace.Together(func() { s.surveyWork(&device) }, func() { s.surveyHost(&host) })
	times := device.Map()
	maps.Copy(times, host.Map())
	return times
}

func (s *scope) surveyWork(times *list.Tally[leverKey, int64]) {
	for id := range s.work() {
		w := &s.x.Work[id]
		if w.Class == index.Communication {
			continue
		}
		*times.RowBy(int(w.Class), leverKey{Class, w.Class.String()}, 0) += w.Length()
		if from := s.x.Origin(id); from.Op != index.NoNode {
			*times.Row(leverKey{Op, from.In.Name(from.Op)}, 0) += w.Length()
		}
	}
}

func (s *scope) surveyHost(times *list.Tally[leverKey, int64]) {
	charge := func(node index.NodeID, time int64) {
		if e := s.x.Event(node); !s.calls[node] && e.Name() != "" { // no name is the key of all host time
			*times.RowBy(e.NameID(), leverKey{Host, e.Name()}, 0) += time
		}
	}
	for stretch := range s.stretches() {
		cause, node := s.x.Explain(stretch)
		// An annotation is the user's own name for the ops inside it.
		if named := s.x.Focus(stretch.Annotation); cause == index.InOp && named != index.NoNode && named != node {
			charge(named, stretch.Length())
		}
		switch {
		case cause == index.InDataLoader:
			*times.Row(leverKey{Kind: DataLoader}, 0) += stretch.Length()
		case cause != index.InSync && node != index.NoNode:
			charge(node, stretch.Length())
		}
	}
	if all := s.spans.Length(); all > 0 {
		*times.Row(leverKey{Kind: Host}, 0) += all
	}
}

// chooseLevers returns the host, the loader, every class, and the ops and host slices with
// the most time in the job.
func chooseLevers(surveys []pertrace.Result[Survey]) (levers []Selector) {
	times := Survey{}
	for _, s := range surveys {
		for key, time := range s.Value {
			times[key] += time
		}
	}
	taken := map[Kind]int{}
	for _, key := range list.Ranked(times, func(a, b leverKey) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) }) {
		if key.Kind != Class && key.Name != "" {
			taken[key.Kind]++
		}
		if key.Name == "" || taken[key.Kind] <= mostLevers {
			levers = append(levers, key.selector())
		}
	}
	return levers
}

// groupLevers returns all transfers, and those of the busiest groups if there are several.
func groupLevers(matched *comm.Result, steps []int) (levers []Selector) {
	times := map[string]int64{}
	for part := range callsIn(matched, steps) {
		times[groupNames(part)[0]] += part.Duration
	}
	if len(times) > 0 {
		levers = append(levers, Selector{Kind: Comm})
	}
	if names := list.Ranked(times, strings.Compare); len(names) > 1 {
		for _, name := range names[:min(len(names), mostLevers)] {
			levers = append(levers, Selector{Kind: Comm, Text: name})
		}
	}
	return levers
}

// A Lever is what could be gained from one part of a job.
type Lever struct {
	Name string // a selector, unless it evens the job out
	// Half is nil for evening out, which has no halfway.
	Half *replay.Prediction
	Free replay.Prediction
}

// tryLevers returns the levers that gain most first.
func (p *Plan) tryLevers(job *replay.Job, matched *comm.Result) (levers []Lever) {
	for _, selector := range slices.Concat(p.levers, groupLevers(matched, p.Options.Steps)) {
		predict := func(factor float64) replay.Prediction {
			scale := Scale{Selector: selector, Factor: factor}
			scenario := scale.scenario()
			scenario.Change = scale.String()
			return job.Predict(scenario)
		}
		levers = append(levers, Lever{selector.String(), new(predict(twiceAsFast)), predict(free)})
	}
	if len(matched.Ranks) > max(1, len(matched.Stages)) {
		// Sharing each stage's work out evenly covers a slow rank as well as ranks that are late in turn.
		even := replay.Scenario{EvenRanks: true}
		for _, rank := range matched.Ranks {
			even.Levelled = append(even.Levelled, rank.Rank)
		}
		levers = append(levers, Lever{Name: "even ranks", Free: job.Predict(even)})
	}
	if len(job.Stages()) > 1 {
		levers = append(levers, Lever{Name: "even stages", Free: job.Predict(replay.Scenario{EvenStages: true})})
	}
	slices.SortStableFunc(levers, func(a, b Lever) int {
		return cmp.Or(cmp.Compare(b.Free.Gain, a.Free.Gain), cmp.Compare(b.halfGain(), a.halfGain()))
	})
	return levers
}

func (l Lever) halfGain() int64 {
	if l.Half == nil {
		return 0
	}
	return l.Half.Gain
}
