package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/analysis/timeline"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// OpenForViewing opens a job whose traces are asked about again and again. The last
// one that was read stays in memory, even if it is larger than the cache's budget.
func (s *Session) OpenForViewing(ctx context.Context, input Input) (*Job, error) {
	j, err := s.Open(ctx, input, OpenOptions{Reread: true})
	if err == nil {
		j.keep = true
	}
	return j, err
}

// A Viewing gives a viewer the timelines of a job's traces, which it takes from the
// cache or reads again. It may be used from many goroutines, while the job is open.
type Viewing struct {
	Traces []ViewedTrace // by rank

	job     *Job
	options diagnosis.Options
	// matched has the positions in Traces of those that comm.Match was given.
	matched        []int
	groupOfMessage map[*comm.Part]*comm.Group
	predictions    predictions
}

// A ViewedTrace is a trace, and where it lies on the job's clock. On that clock,
// the time t after its Meta.Start is Offset + Rate*t after the start of the job.
type ViewedTrace struct {
	Rank   int
	Meta   *event.Meta
	Offset int64
	Rate   float64
	// Correction is what was added to its own clock, and IsLinked whether collectives tie that to the first rank's.
	Correction int64
	IsLinked   bool
	// IsApart is set if it was recorded so long after the others that it is drawn from the start.
	IsApart bool

	parts map[int]*comm.Part // by position in its comm.Summary.Calls
}

// View returns the viewing of a job's traces. Their clocks are corrected, and their
// collectives and messages linked, by the result of matching those that are given.
func View[T, U any](j *Job, traces []pertrace.Result[T], options diagnosis.Options, given []pertrace.Result[U], matched *comm.Result) *Viewing {
	v := &Viewing{job: j, options: options}
	positions := map[string]int{}
	for i, t := range traces {
		positions[t.Meta.Path] = i
		v.Traces = append(v.Traces, ViewedTrace{Rank: t.Rank, Meta: t.Meta, Offset: t.Meta.BaseTime() + t.Meta.Start, Rate: 1, parts: map[int]*comm.Part{}})
	}
	for _, t := range given {
		v.matched = append(v.matched, positions[t.Meta.Path])
	}
	v.align(matched)
	origin := slices.MinFunc(v.Traces, func(a, b ViewedTrace) int { return cmp.Compare(a.Offset, b.Offset) }).Offset
	for i := range v.Traces {
		t := &v.Traces[i]
		t.Offset -= origin
		// A page counts nanoseconds in a float, which has room for a hundred days.
		if t.IsApart = t.Offset > event.MaxDuration; t.IsApart {
			t.Offset = 0
		}
	}
	return v
}

func (v *Viewing) align(matched *comm.Result) {
	const later = 1e12
	v.groupOfMessage = map[*comm.Part]*comm.Group{}
	for _, group := range matched.Groups {
		for _, part := range group.Messages {
			v.groupOfMessage[part] = group
		}
	}
	linked := map[int]bool{}
	for i, rank := range matched.Ranks {
		linked[rank.Rank] = matched.Clocks[i].Known
		for n := range rank.Parts {
			trace, call := rank.Parts[n].Position()
			v.Traces[v.matched[trace]].parts[call] = &rank.Parts[n]
		}
	}
	for i := range v.Traces {
		t := &v.Traces[i]
		if isLinked, isMatched := linked[t.Rank]; isMatched {
			aligned := matched.Aligned(t.Rank, t.Offset)
			t.Rate = float64(matched.Aligned(t.Rank, t.Offset+later)-aligned) / later
			t.Offset, t.Correction, t.IsLinked = aligned, aligned-t.Offset, isLinked
		}
	}
}

func (v *Viewing) groupOf(part *comm.Part) *comm.Group {
	if part.Collective != nil {
		return part.Collective.Group
	}
	return v.groupOfMessage[part]
}

// viewed is what a viewer keeps with an index, and loses with it.
type viewed struct {
	recorded func() *Timeline

	mu        sync.Mutex
	change    string
	predicted *Timeline // after that change
}

// Use calls f with the timeline of one of Traces: as recorded or, if change is
// not empty, as Predict has it. f must not keep the timeline.
func (v *Viewing) Use(ctx context.Context, trace int, change string, f func(*Timeline) error) error {
	if trace < 0 || trace >= len(v.Traces) {
		return Usagef("there is no trace %d", trace)
	}
	t, j := &v.Traces[trace], v.job
	var prediction *Prediction
	l, err := j.indexLookup()
	if err == nil && change != "" {
		prediction, err = v.timelinesAfter(ctx, change, t)
	}
	if err != nil {
		return err
	}
	_, err = job.Read(ctx, j.Only(j.file(t.Meta.Path)), cached(j, l, func(read *event.Trace, x *index.Index) (struct{}, error) {
		if read.Meta().Fingerprint != t.Meta.Fingerprint {
			return struct{}{}, fmt.Errorf("%s has changed since it was first read; start the viewer again", t.Meta.Path)
		}
		kept := index.Derived(x, func(x *index.Index) *viewed {
			return &viewed{recorded: sync.OnceValue(func() *Timeline { return NewTimeline(x.ForSteps(j.input.Steps), v.options, timeline.Options{}) })}
		})
		line := *kept.timeline(v.options, change, prediction)
		line.viewing, line.trace = v, t
		return struct{}{}, f(&line)
	}))
	return err
}

func (k *viewed) timeline(options diagnosis.Options, change string, prediction *Prediction) *Timeline {
	if change == "" {
		return k.recorded()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if x := k.recorded().x; k.change != change {
		k.predicted, k.change = NewTimeline(x, options, timeline.Options{Prediction: prediction.timelines.Times(x)}), change
	}
	return k.predicted
}
