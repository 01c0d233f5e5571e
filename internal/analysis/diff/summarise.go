package diff

import (
	"fmt"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// Summarise covers the usual steps among those with these ascending numbers;
// none means all. The devices of one process count as one.
func Summarise(x *index.Index, numbers []int) Summary {
	choice := x.ChooseSteps(numbers)
	chosen := choice.Chosen(x.Steps)
	steps := index.AveragedSteps(chosen, (*index.Step).Info)
	summary := Summary{
		Setup: setupOf(x), Chosen: choice.StepCount, Phases: map[event.BatchPhase]*Profile{}, Warnings: depgraph.Of(x).Warnings,
		LeftOut: len(chosen) - len(steps), Partial: len(steps) > 0 && steps[0].Partial,
	}
	builders := map[event.BatchPhase]*profileBuilder{}
	c := summariser{namer: &namer{x: x, roots: map[*index.Index][]index.NodeID{}}, split: depgraph.Of(x).Split(x.Devices...), counted: map[countedCall]bool{}}
	for _, step := range steps {
		if builders[step.Batch.Phase] == nil {
			builders[step.Batch.Phase] = newProfileBuilder()
		}
		c.addStep(step, builders[step.Batch.Phase])
	}
	for phase, b := range builders {
		summary.Phases[phase] = b.finish()
	}
	for _, step := range steps {
		summary.Phases[step.Batch.Phase].Idle += step.Idle
	}
	if calls := comm.Summarise(x); len(calls.Calls) > 0 {
		summary.Comm, summary.Replays = calls, replaysOf(x, steps)
	}
	for _, step := range chosen {
		// The last marker also holds whatever the program did after its loop.
		isLast := step.Host == x.Steps[len(x.Steps)-1].Host
		if p := summary.Phases[step.Batch.Phase]; p != nil && step.Partial && !summary.Partial && !isLast {
			p.PartialTimes = append(p.PartialTimes, step.Window.Length())
		}
	}
	return summary
}

// replaysOf contracts the graph of each phase's steps.
func replaysOf(x *index.Index, steps []index.Step) map[event.BatchPhase]*replay.Summary {
	numbers := map[event.BatchPhase][]int{}
	for _, step := range steps {
		numbers[step.Batch.Phase] = append(numbers[step.Batch.Phase], step.Number)
	}
	replays := map[event.BatchPhase]*replay.Summary{}
	for phase, ofPhase := range numbers {
		slices.Sort(ofPhase)
		replays[phase] = new(replay.Build(x, slices.Compact(ofPhase)).Contract(nil))
	}
	return replays
}

func setupOf(x *index.Index) Setup {
	meta := x.Trace.Meta()
	s := Setup{Devices: len(x.Devices), StepSource: x.StepSource}
	if size, stated := meta.WorldSize(); stated {
		s.WorldSize = size
	}
	for _, step := range x.Steps {
		s.Joined = max(s.Joined, step.Cycle.Joined)
	}
	if len(x.Devices) > 0 {
		s.Device, s.Design = describeDevice(meta.GPU(x.Devices[0].ID))
	}
	has := func(kind event.Kind, suits func(event.Event) bool) bool {
		for _, e := range x.Trace.EventsOf(event.KindsOf(kind)) {
			if suits(e) {
				return true
			}
		}
		return false
	}
	s.Ops, s.Stacks, s.Memory = x.Trace.Has(event.KindsOf(event.Op)), x.Trace.Has(event.KindsOf(event.Python)), x.Trace.Has(event.KindsOf(event.Memory))
	s.Shapes = has(event.Op, func(e event.Event) bool { return hasSizes(e.Arg(event.InputDims)) })
	s.ROCm = has(event.Runtime, func(e event.Event) bool { return e.Is(event.HIPCall) })
	return s
}

func describeDevice(gpu event.GPU) (name, design string) {
	if gpu.Multiprocessors > 0 {
		design = fmt.Sprintf("compute capability %d.%d, %d multiprocessors", gpu.ComputeMajor, gpu.ComputeMinor, gpu.Multiprocessors)
	}
	return gpu.Name, design
}

// A summariser adds the steps of one trace to their rows.
type summariser struct {
	*namer
	split   *depgraph.Split
	counted map[countedCall]bool
}

// addStep names each segment of a step, and adds it to its row.
func (c *summariser) addStep(step index.Step, b *profileBuilder) {
	w, p := &window{step.Window, b}, b.profile
	p.Steps, p.Requests, p.Tokens = p.Steps+1, p.Requests+step.Batch.Requests, p.Tokens+step.Batch.Tokens
	p.Total.add(tallyOf(w.Length()))
	first, rows := c.countWork(w)
	for s := range c.split.Segments(w.Interval) {
		switch {
		case s.IsWork() && s.Work >= first:
			rows[s.Work-first].addTime(w, s.Length())
		case s.IsWork(): // it began before the window
			r, _ := c.ofWork(s.Work)
			w.addTime(r.Key, s.Length())
		default:
			r, call := c.ofSegment(s)
			if r.Kind == Idle || r.Kind == Host {
				w.addTime(r.Key, s.Length())
				continue
			}
			sum := w.row(r.Key)
			c.countCall(sum, r, index.OpCall{In: c.x, Op: call})
			sum.addTime(w, s.Length())
		}
	}
}

// countCall counts the call of an op once, and each time for what has no op.
func (c *summariser) countCall(sum *rowSum, r row, call index.OpCall) {
	key := countedCall{call, r.Kind}
	if call.Op == index.NoNode || !c.counted[key] {
		c.counted[key] = true
		sum.countCall(r.dtype)
	}
}

type countedCall struct {
	index.OpCall
	kind Kind
}

// countWork counts the calls of all the work that starts in a window, hidden or
// not, and returns the row of each piece from the first on.
func (c *summariser) countWork(w *window) (first index.WorkID, rows []*rowSum) {
	work := c.x.Work
	start := sort.Search(len(work), func(i int) bool { return work[i].Start >= w.Start })
	for i := start; i < len(work) && work[i].Start < w.End; i++ {
		var sum *rowSum
		if work[i].OnTimeline {
			r, call := c.ofWork(index.WorkID(i))
			sum = w.row(r.Key)
			c.countCall(sum, r, call)
		}
		rows = append(rows, sum)
	}
	return index.WorkID(start), rows
}
