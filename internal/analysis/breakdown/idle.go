package breakdown

import (
	"cmp"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Charge is the idle time that has one cause and detail.
type Charge struct {
	Cause  depgraph.Cause
	Detail string // the op, frame, annotation or kernel
	Source string // for a sync, the user's frame, if recorded
	Time   int64
}

const (
	maxCharges   = 100 // keeps a summary small
	otherDetails = "(others)"
)

// charges adds up idle segments by cause and detail.
type charges struct {
	x     *index.Index
	graph *depgraph.Graph
	// Most details are names of the trace, of which there can be millions.
	named  list.Tally[namedCharge, int64]
	others list.Tally[Charge, int64]
}

type namedCharge struct {
	cause depgraph.Cause
	name  int32 // a NameID, or foldedName
}

const foldedName = -1

func newCharges(x *index.Index) *charges { return &charges{x: x, graph: depgraph.Of(x)} }

func (c *charges) add(s depgraph.Segment) {
	if s.IsWork() {
		return
	}
	if nameID, charge := c.chargeOf(&s); nameID != list.NoID && charge.Source == "" {
		*c.named.RowBy(nameID, namedCharge{s.Cause, int32(nameID)}, 0) += s.Length()
	} else {
		*c.others.Row(charge, 0) += s.Length()
	}
}

// merge may take over the other's memory.
func (c *charges) merge(other *charges) {
	if len(c.named.Keys)+len(c.others.Keys) == 0 {
		*c = *other
		return
	}
	for i, key := range other.named.Keys {
		*c.named.RowBy(int(key.name), key, 0) += other.named.Rows[i]
	}
	for i, key := range other.others.Keys {
		*c.others.Row(key, 0) += other.others.Rows[i]
	}
}

// sorted uses c up.
func (c *charges) sorted() []Charge {
	inWords := func(n namedCharge) Charge { return Charge{Cause: n.cause, Detail: c.x.Trace.Name(int(n.name))} }
	named := list.Folded(&c.named, maxCharges, func(a, b namedCharge) int { return compareCharges(inWords(a), inWords(b)) },
		func(n namedCharge) namedCharge { return namedCharge{n.cause, foldedName} })
	for key, time := range named {
		if key.name != foldedName {
			*c.others.Row(inWords(key), 0) += time
		}
	}
	times := list.Folded(&c.others, maxCharges, compareCharges, foldCharge)
	for key, time := range named {
		if key.name == foldedName {
			times[Charge{Cause: key.cause, Detail: otherDetails}] += time
		}
	}
	return sortedCharges(times)
}

// chargeOf returns a charge without a Time and, for most causes, the id of its Detail.
func (c *charges) chargeOf(s *depgraph.Segment) (nameID int, charge Charge) {
	x := c.x
	nameID, charge.Cause = list.NoID, s.Cause
	detail := func(work index.WorkID) { nameID, charge.Detail = x.WorkNameID(work), x.WorkName(work) }
	switch {
	case s.Work == index.NoWork:
		nameID, charge.Detail = s.NameWithID(x)
		if s.Cause == depgraph.InSync {
			charge.Source = x.Source(s.Op)
		}
	case s.Cause == depgraph.StreamWait:
		detail(c.graph.Dependencies(s.Work).Last.Work)
	case s.Cause == depgraph.Stall:
		detail(s.Work)
	case s.Cause == depgraph.NoLaunch:
	case x.HasReplays(): // a name may be from a capture trace, which has ids of its own
		charge.Detail = launcherOf(x, s.Work)
	case x.Work[s.Work].Op == index.NoNode:
		detail(s.Work)
	default:
		op := x.Focus(x.Work[s.Work].Op)
		nameID, charge.Detail = x.NameID(op), x.Name(op)
	}
	return nameID, charge
}

// launcherOf names the op that the user called to launch work, or else the work.
func launcherOf(x *index.Index, id index.WorkID) string {
	switch from := x.Origin(id); {
	case from.Op != index.NoNode:
		return from.In.Name(from.In.Focus(from.Op))
	case x.Work[id].Replayed:
		return "[graph replay]"
	}
	return x.WorkName(id)
}

func foldCharge(c Charge) Charge {
	if c.Detail == "" {
		return c
	}
	return Charge{Cause: c.Cause, Detail: otherDetails}
}

func compareCharges(a, b Charge) int {
	return cmp.Or(a.Cause.Compare(b.Cause), cmp.Compare(a.Detail, b.Detail), cmp.Compare(a.Source, b.Source))
}

// sortedCharges takes keys that have no Time.
func sortedCharges(times map[Charge]int64) []Charge {
	charges := list.Ranked(times, compareCharges)
	for i, c := range charges {
		charges[i].Time = times[c]
	}
	return charges
}

func addCharges(times map[Charge]int64, charges []Charge) {
	for _, c := range charges {
		times[Charge{Cause: c.Cause, Detail: c.Detail, Source: c.Source}] += c.Time
	}
}

var meanings = map[depgraph.Cause]string{
	depgraph.InDataLoader:  "the host was fetching a batch",
	depgraph.InSync:        "the host was in a sync, such as .item()",
	depgraph.InCollective:  "the host was waiting for a CPU collective",
	depgraph.InOp:          "the host was running ops",
	depgraph.InPython:      "the host was running Python between ops",
	depgraph.InAnnotation:  "the host was between ops, in an annotation",
	depgraph.Untraced:      "the host was in code that was not traced",
	depgraph.InModuleLoad:  "the driver was loading a kernel for its first use",
	depgraph.InProfiler:    "the profiler was allocating or flushing a buffer",
	depgraph.HostCallback:  "a CUDA graph was running a host function",
	depgraph.LaunchLatency: "launched work had not started yet",
	depgraph.KernelGap:     "the GPU was between queued kernels",
	depgraph.StreamWait:    "work was waiting for another stream",
	depgraph.Stall:         "queued work was blocked by something not in the trace",
	depgraph.LostWork:      "the GPU may have run work that is missing from the trace",
	depgraph.NoLaunch:      "the next kernel's launch is not in the trace",
}

// IdleDetails returns the function that gives an idle segment the Detail of its Charge.
func IdleDetails(x *index.Index) func(depgraph.Segment) string {
	c := newCharges(x)
	return func(s depgraph.Segment) string {
		_, charge := c.chargeOf(&s)
		return charge.Detail
	}
}
