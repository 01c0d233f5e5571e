// Package pipeline finds when each stage of a pipeline worked on each microbatch,
// recognises the schedule, and compares the bubble with what that schedule must have.
package pipeline

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Summary is the actions in one trace.
type Summary struct {
	Steps []Step // the whole ones that have any
	// Annotated is set if the schedule marked the actions. Otherwise they are the
	// passes between the rank's messages, and are not numbered.
	Annotated bool
}

// A Step is one step's actions, in order.
type Step struct {
	Number  int
	Actions []Action
	Sends   int // its messages that may hold activations or gradients; 0 if unknown
}

// An Action is a time in which a rank worked for a microbatch: on its GPU if it has one.
type Action struct {
	interval.Interval
	event.Task
	With event.Task // runs overlapped with it, as in DualPipe; mostly none
}

// A unit is a kernel or copy or, without a GPU, an outermost op.
type unit struct {
	interval.Interval
	launched int64
	work     index.WorkID
	node     index.NodeID
}

// A post is the moment at which a rank issued a send, a receive or a batch of them.
type post struct {
	time            int64
	sends, receives int
}

type finder struct {
	x     *index.Index
	units []unit // by launch
	posts []post // by time
	waits interval.Set
}

// Summarise reduces a trace to its Summary, which is empty unless the rank passes data to another.
func Summarise(x *index.Index) (s Summary) {
	f := finder{x: x}
	if f.findPosts(); len(f.posts) == 0 {
		return s
	}
	f.findUnits()
	annotations := f.annotations()
	s.Annotated = len(annotations) > 0
	for _, step := range index.AveragedSteps(x.Steps, (*index.Step).Info) {
		own := Step{Number: step.Number}
		posts := within(f.posts, step.Host, func(p post) int64 { return p.time })
		for _, p := range posts {
			own.Sends += p.sends
		}
		if s.Annotated {
			own.Actions = f.timed(within(annotations, step.Host, func(a Action) int64 { return a.Start }))
		} else {
			own.Actions = f.between(posts, f.launchedIn(step.Host))
		}
		// Two streams may overlap, but a stage is busy only once.
		for i := 1; i < len(own.Actions); i++ {
			a := &own.Actions[i]
			a.Start = max(a.Start, own.Actions[i-1].End)
			a.End = max(a.Start, a.End)
		}
		if len(own.Actions) > 0 {
			s.Steps = append(s.Steps, own)
		}
	}
	return s
}

// within returns those of items, which are by time, that lie in a span.
func within[T any](items []T, span interval.Interval, time func(T) int64) []T {
	items = items[sort.Search(len(items), func(i int) bool { return time(items[i]) >= span.Start }):]
	return items[:sort.Search(len(items), func(i int) bool { return time(items[i]) >= span.End })]
}

func (f *finder) launchedIn(span interval.Interval) []unit {
	return within(f.units, span, func(u unit) int64 { return u.launched })
}

func (f *finder) findPosts() {
	calls, firsts := comm.SummariseWithEvents(f.x)
	messages, onHost := calls.Messages, map[int]bool{}
	for i := range calls.Calls {
		call := &calls.Calls[i]
		form, p := &calls.Forms[call.Form], post{time: firsts[i].Launched}
		for ; len(messages) > 0 && int(messages[0].Call) == i; messages = messages[1:] {
			if messages[0].IsSend {
				p.sends++
			} else {
				p.receives++
			}
		}
		if comm.CarriesData(form, call) {
			f.posts = append(f.posts, p)
			if form.OnHost {
				onHost[firsts[i].Position] = true
			}
		}
	}
	if len(onHost) > 0 {
		for _, block := range depgraph.Of(f.x).Blocks(f.x.MainThread)[1] {
			if onHost[f.x.EventIndex(block.Node)] {
				f.waits = f.waits.Append(block.Interval)
			}
		}
	}
}

func (f *finder) findUnits() {
	x := f.x
	for id := range x.Work {
		if w := &x.Work[id]; w.OnTimeline && w.Class.IsCompute() && w.Launch != index.NoNode {
			f.units = append(f.units, unit{w.Interval, w.Call.Start, index.WorkID(id), w.Op})
		}
	}
	for thread := range index.ThreadID(len(x.Threads)) {
		if len(x.Devices) > 0 || thread != x.MainThread && !x.Threads[thread].IsBackward {
			continue
		}
		for _, id := range x.Threads[thread].OuterOps {
			if n := &x.Nodes[id]; !x.Is(id, event.CollectiveOp) {
				f.units = append(f.units, unit{n.Interval, n.Start, index.NoWork, id})
			}
		}
	}
	slices.SortStableFunc(f.units, func(a, b unit) int { return cmp.Compare(a.launched, b.launched) })
}

// annotations returns the actions that the schedule marked, with the host's times.
func (f *finder) annotations() (actions []Action) {
	x := f.x
	if x.MainThread == index.NoThread {
		return nil
	}
	for id, end := x.Range(x.MainThread, index.Annotations); id < end; id++ {
		if first, second := event.PipelineTasks(x.Name(id)); first.Kind != event.NoTask {
			// The node may be clipped by the range of a message that is still open.
			e := x.Event(id)
			actions = append(actions, Action{interval.Interval{Start: e.Start(), End: e.End()}, first, second})
		}
	}
	return actions
}

// timed gives annotated actions the times of their work.
func (f *finder) timed(annotations []Action) []Action {
	actions := slices.Clone(annotations)
	for i := range actions {
		host := actions[i].Interval
		if len(f.x.Devices) == 0 {
			actions[i].Interval = f.withoutWaits(host)
			continue
		}
		// What is launched before the receive would run early, and take the wait in.
		for _, p := range within(f.posts, host, func(p post) int64 { return p.time }) {
			if p.receives > 0 && p.sends == 0 {
				host.Start = p.time
			}
		}
		actions[i].Interval = spanOf(f.launchedIn(host))
	}
	if first := slices.IndexFunc(actions, func(a Action) bool { return a.Length() > 0 }); first > 0 {
		actions[0].Interval = interval.Interval{Start: actions[first].Start, End: actions[first].Start}
	} else if first < 0 {
		return nil
	}
	return actions
}

func spanOf(units []unit) (span interval.Interval) {
	for i, u := range units {
		if i == 0 {
			span = u.Interval
		}
		span = interval.Interval{Start: min(span.Start, u.Start), End: max(span.End, u.End)}
	}
	return span
}

// withoutWaits returns the longest part of a span of the host's in which it waits for no message.
func (f *finder) withoutWaits(span interval.Interval) interval.Interval {
	longest := interval.Interval{Start: span.End, End: span.End}
	for _, part := range f.waits.Gaps(span) {
		if part.Length() > longest.Length() {
			longest = part
		}
	}
	return longest
}
