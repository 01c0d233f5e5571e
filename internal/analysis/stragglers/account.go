package stragglers

import (
	"math"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// An Account says where one rank's step went.
type Account struct {
	// Window is the step's time. The next four tile it, and are sums over the split
	// that breakdown shows: Copy and Comm are exposed time, and Comm includes idling
	// for a collective on the host. On a rank without a GPU, Compute is the time in ops.
	Window, Compute, Copy, Comm, Idle int64

	// Starved is the time for which the device had no work of its own because the
	// host was busy, whether or not it was communicating.
	Starved int64
	// Stalled is the idle time during which work had already been launched.
	Stalled int64
	// Loader and Host are the host's time in the data loader and elsewhere, less
	// its waits for the device and for collectives.
	Loader, Host int64
}

// An accountant works out the accounts of one trace's steps.
type accountant struct {
	x      *index.Index
	graph  *depgraph.Graph
	split  *depgraph.Split
	places *placeCounter
	// eventful covers all the time in which the host waited or loaded data.
	eventful interval.Set
	// pending has the starts of compute and copies, each with the earliest end of
	// a launch among the work from there on.
	pending []pendingWork
}

type pendingWork struct{ start, launched int64 }

func newAccountant(x *index.Index, places *placeCounter) *accountant {
	a := &accountant{x: x, graph: depgraph.Of(x), places: places, pending: make([]pendingWork, 0, len(x.Work))}
	x.Trace.Together(func() { a.eventful = a.findEventful() }, func() { a.split = a.graph.Split(x.Devices...) })
	if len(x.Devices) > 0 {
		a.split = a.split.Coarse()
	}
	for i := range x.Work {
		if w := &x.Work[i]; w.OnTimeline && w.Class != index.Communication {
			launched := int64(math.MinInt64)
			if w.Launch != index.NoNode {
				launched = w.Call.End
			}
			a.pending = append(a.pending, pendingWork{w.Start, launched})
		}
	}
	for i := len(a.pending) - 2; i >= 0; i-- {
		a.pending[i].launched = min(a.pending[i].launched, a.pending[i+1].launched)
	}
	return a
}

// account fills in each step's Account and Places.
func (a *accountant) account(steps []index.Step, accounts []Step) {
	a.x.Trace.Together(func() {
		for i := range steps {
			a.sumWindow(steps[i].Window, &accounts[i].Account)
		}
	}, func() {
		for i := range steps {
			a.places.begin(steps[i].Host.Length())
			a.followHost(steps[i].Host, &accounts[i].Account)
			accounts[i].Places = a.places.take()
		}
	})
}

// sumWindow sets all of an account but Loader and Host.
func (a *accountant) sumWindow(window interval.Interval, account *Account) {
	for s := range a.split.Segments(window) {
		switch s.Cause {
		case depgraph.Compute:
			account.Compute += s.Length()
		case depgraph.Memcpy:
			account.Copy += s.Length()
		case depgraph.InCollective:
			account.Comm += s.Length()
		case depgraph.Communication:
			account.Comm += s.Length()
			account.Starved += a.hostBusy(interval.Interval{Start: s.Start, End: min(s.End, a.nextLaunched(s.End))})
		case depgraph.KernelGap, depgraph.StreamWait, depgraph.HostCallback, depgraph.Stall, depgraph.NoLaunch:
			account.Stalled += s.Length()
		case depgraph.LostWork:
		default:
			account.Starved += a.hostBusy(s.Interval)
			if s.Cause == depgraph.InOp && len(a.x.Devices) == 0 {
				account.Compute += s.Length()
			}
		}
	}
	account.Window = window.Length()
	account.Idle = account.Window - account.Compute - account.Copy - account.Comm
}

// nextLaunched returns when the first of the compute and copies that start from time
// t on had been launched or, if there are none, when the host left its last step.
func (a *accountant) nextLaunched(t int64) int64 {
	next := sort.Search(len(a.pending), func(i int) bool { return a.pending[i].start >= t })
	if next == len(a.pending) {
		return a.x.Steps[len(a.x.Steps)-1].Host.End
	}
	return max(a.pending[next].launched, a.x.Extent.Start)
}

// hostBusy returns for how much of a span the host was not waiting.
func (a *accountant) hostBusy(span interval.Interval) int64 {
	if span.Length() == 0 {
		return 0
	}
	return span.Length() - a.graph.Waiting().LengthWithin(span)
}
