// Package breakdown splits the time of each device and step into compute,
// exposed communication, exposed copies and idle, and charges idle time to its
// causes. A trace without devices gets the same account of its main thread.
package breakdown

import (
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Options narrow a summary.
type Options struct {
	// Steps are ascending step numbers. If there are any, every figure covers
	// their windows alone.
	Steps []int
	// Brief leaves out of each Account all but its Copies, and Steps without causes.
	Brief bool
}

// A Summary is the breakdown of one trace. Times are nanoseconds.
type Summary struct {
	StepSource index.StepSource
	Chosen     index.StepCount
	// Accounts has one entry for each device, or else one for the host.
	Accounts []Account
	Passes   Passes
	Units    []UnitTime // see MeasureUnits
	Warnings []table.Warning
}

// Host is the Device of a CPU-only trace's account. All its time is Idle, and
// the causes say what the main thread did.
const Host = -1

// An Account is where the time of one device went.
type Account struct {
	Device int64
	// Total runs from the first work to the last, or covers the chosen steps.
	Total   depgraph.Parts
	Charges []Charge // add up to Total.Idle; largest first
	Steps   []Step
	// Between is the time before the steps that follow a gap, and Outside the rest
	// of the span, before the first window and after the last.
	Between, Outside depgraph.Parts
	Launches         Launches
	Copies           []Copies
	Scheduler        PartTimes // of the steps that an average covers; nil unless a server's trace names parts
}

// A Step is one step's window on one device.
type Step struct {
	depgraph.Parts
	*index.StepInfo
}

func (a *Account) averagedSteps() []Step {
	return index.AveragedSteps(a.Steps, (*Step).Info)
}

// UsualSteps returns the sum and number of the steps that an average should cover.
func (a *Account) UsualSteps() (sum depgraph.Parts, count int) {
	steps := a.averagedSteps()
	for _, s := range steps {
		sum.Add(s.Parts)
	}
	return sum, len(steps)
}

// Summarise breaks one trace down.
func Summarise(x *index.Index, options Options) Summary {
	choice := x.ChooseSteps(options.Steps)
	summary := Summary{StepSource: x.StepSource, Chosen: choice.StepCount, Warnings: depgraph.Of(x).Warnings}
	steps := x.Steps
	if !choice.IsAll() {
		steps = choice.Chosen(steps)
	}
	if len(steps) == 0 {
		return summary
	}
	devices := x.Devices
	if len(devices) == 0 {
		devices = []index.Device{{ID: Host, Span: interval.Interval{Start: steps[0].Window.Start, End: steps[len(steps)-1].Window.End}}}
	}
	summary.Accounts = make([]Account, len(devices))
	tasks := []func(){func() { summary.Passes = measurePasses(x, &choice) }}
	for i, device := range devices {
		tasks = append(tasks, func() { summary.Accounts[i] = account(x, device, steps, !choice.IsAll(), options.Brief) })
	}
	x.Trace.Together(tasks...)
	return summary
}

func account(x *index.Index, device index.Device, steps []index.Step, stepsOnly, brief bool) Account {
	a := Account{Device: device.ID, Steps: make([]Step, len(steps))}
	var windows interval.Set
	for _, s := range steps {
		windows = windows.Append(s.Window)
	}
	scope := windows // of Total
	if !stepsOnly {
		scope = interval.Set{}.Append(device.Span)
	}
	work := device.Work
	if stepsOnly {
		work = slices.DeleteFunc(slices.Clone(work), func(id index.WorkID) bool {
			start := x.Work[id].Start
			return len(scope.Overlapping(interval.Interval{Start: start, End: start + 1})) == 0
		})
	}
	a.Copies = measureCopies(x, work)
	split := depgraph.Of(x).Split(device)
	if brief {
		split = split.Unexplained()
		for i := range steps {
			a.Steps[i] = Step{split.Sum(steps[i].Window, ignore), &steps[i].StepInfo}
		}
		return a
	}

	server := newScheduler(x, steps)
	allPartial := !slices.ContainsFunc(steps, func(s index.Step) bool { return !s.Partial })
	whole := newSums(x, split, scope)
	var mu sync.Mutex
	// The cost of a step goes by its events, so those say how many cores are worth using.
	events := max(1, x.Trace.Len())
	x.Trace.EachRun(events, func(first, end int) {
		own := newSums(x, split, scope)
		for i := first * len(steps) / events; i < end*len(steps)/events; i++ {
			step, also := &steps[i], ignore
			if server != nil && (allPartial || !step.Partial) {
				also = func(segment depgraph.Segment) { server.addIdle(own.idle, step.Batch.Phase, segment) }
			}
			a.Steps[i].StepInfo = &step.StepInfo
			own.add(&a.Steps[i].Parts, step.Window, also)
		}
		mu.Lock()
		defer mu.Unlock()
		whole.merge(own)
	})
	if !stepsOnly {
		all := interval.Interval{Start: steps[0].Window.Start, End: steps[len(steps)-1].Window.End}
		for _, span := range windows.Gaps(all) {
			whole.add(&a.Between, span, ignore)
		}
		for _, span := range scope.Minus(interval.Set{}.Append(all)) {
			whole.add(&a.Outside, span, ignore)
		}
	}
	a.Total, a.Charges = whole.total, whole.charges.sorted()
	if server != nil {
		a.Scheduler = server.times
		a.Scheduler.merge(whole.idle)
	}
	a.Launches = measureLaunches(x, work)
	a.Launches.measureQueue(x, device.Work, scope)
	return a
}
