// Package comm matches each collective across the ranks of its process group,
// pairs sends with receives, tells transfer time from waiting, and estimates the ranks' clocks.
package comm

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Summary is the communication in one trace.
type Summary struct {
	Forms    []Form
	Calls    []Call    // in launch order
	Messages []Message // of the sends and receives among them, in the same order
	Routes   []Route
	// Groups are those that the rank is in, in order of creation, if it has several and some call names none.
	Groups []GroupID
	// Unrecorded counts the calls of a device backend whose work is not in the trace.
	Unrecorded int
	// Numbered is set if step numbers are ProfilerStep's, which ranks share.
	Numbered bool
	// Role tells pipeline stages apart by how they send and receive. Only the
	// whole job shows whether they are stages: see Rank.Role.
	Role string
}

// A GroupID is what a trace says about a process group; zero if nothing.
type GroupID struct {
	Name, Description string
	Size              int
	First             int // the first member, which tells apart groups of one name
}

// A Form is what many calls have in common.
type Form struct {
	Kind    Kind
	Group   GroupID
	Kernel  string // or the annotation of a collective on the host
	OnHost  bool
	InGraph bool
	HasID   bool
	// ByCopies marks a collective that copy engines carry out, with no kernel.
	ByCopies bool
	// MayReturnEarly marks a call on the host whose work can go on after it, unrecorded.
	MayReturnEarly bool
	// InBarrier marks the sends and receives that monitored_barrier is made of.
	InBarrier bool
	// Lane is the worker thread or stream of a collective that names none of Summary.Groups.
	Lane int64
	// Described is the parallelism that the group's description gives, and Use the one that
	// the code which issued the call shows. Group.Parallelism combines them.
	Described, Use event.Parallelism
}

// NoStep is the step of a call that was launched outside every step.
const NoStep = -1

// A Call is one rank's part in a collective, or one send or receive.
type Call struct {
	Start, Duration int64 // as the trace counts, without its base time
	Exposed         int64 // the part during which the device computed nothing
	// Unhidden is Exposed, but of a call on the host no more than the main thread waited for it.
	Unhidden int64
	Bytes    int64  // as nccl-tests counts them; 0 if unknown
	ID       uint64 // Seq or Comms Id
	Form     int32
	Step     int32 // its number
}

// A FirstEvent is the kernel, copy or host annotation with which a call begins.
type FirstEvent struct {
	Position int // in the trace
	Step     index.StepID
	// Launched is when the host launched it, if the trace says, and else its start.
	Launched int64
	// Issuer is its launch, or the op that issued a call on the host; or NoNode.
	Issuer index.NodeID
}

// A piece is a call, or one of the kernels and copies that make it up.
type piece struct {
	Call
	first FirstEvent
	owner index.NodeID // shared by the pieces of one call, or NoNode
	op    index.NodeID // the launch, or the op in which a host call began; or NoNode
}

// Summarise reduces a trace to its communication.
func Summarise(x *index.Index) Summary {
	s, _ := SummariseWithEvents(x)
	return s
}

// SummariseWithEvents also returns the first event of each of the summary's calls.
// Both are worked out once for each trace, and must not be changed.
func SummariseWithEvents(x *index.Index) (Summary, []FirstEvent) {
	s := index.Derived(x, summarise)
	return s.summary, s.firsts
}

// summarised is a Summary with what refers to the trace.
type summarised struct {
	summary   Summary
	firsts    []FirstEvent
	pieces    []joinedPiece
	exchanges []Exchange
}

// A joinedPiece is one of several kernels or copies of a call.
type joinedPiece struct {
	position int // in the trace
	call     int32
}

func summarise(x *index.Index) summarised {
	d := newDescriber(x)
	var pieces []piece
	computing := make(interval.Set, 0, len(x.Work))
	for id, w := range x.Work {
		switch {
		case !w.OnTimeline:
		case w.Class == index.Communication:
			pieces = append(pieces, d.deviceWork(index.WorkID(id)))
		case w.Class.IsCompute():
			computing = computing.Append(w.Interval)
		}
	}
	withoutWork := index.Derived(x, findBackendCalls)
	for _, id := range withoutWork.onHost {
		pieces = append(pieces, d.hostCall(id))
	}
	slices.SortStableFunc(pieces, func(a, b piece) int { return cmp.Compare(a.first.Launched, b.first.Launched) })
	pieces, joined := joinPieces(pieces, d.forms)
	d.markUses(pieces)
	exchanges := d.findExchanges(pieces)
	d.markExchanges(pieces, exchanges)
	messages, routes := d.findMessages(pieces)

	s := Summary{Forms: d.forms, Messages: messages, Routes: routes, Calls: make([]Call, len(pieces)), Unrecorded: withoutWork.unrecorded, Numbered: x.StepSource == index.FromProfiler}
	firsts := make([]FirstEvent, len(pieces))
	waited, computeWithin := hostWaits(x, withoutWork.onHost), computing.Ruler()
	for i, p := range pieces {
		p.Exposed = p.Duration - computeWithin(interval.Interval{Start: p.Start, End: p.Start + p.Duration})
		if p.Unhidden = p.Exposed; d.forms[p.Form].OnHost && !d.forms[p.Form].MayReturnEarly {
			p.Unhidden = min(p.Exposed, waited[p.first.Position])
		}
		s.Calls[i], firsts[i] = p.Call, p.first
	}
	s.Role = s.role(x)
	if slices.ContainsFunc(s.Forms, func(f Form) bool { return f.Lane != 0 }) {
		s.Groups = d.ownGroups()
	}
	return summarised{s, firsts, joined, exchanges}
}

// joinPieces makes one call of a collective that runs as several kernels or
// copies. It overwrites pieces, which are in launch order.
func joinPieces(pieces []piece, forms []Form) (joined []piece, all []joinedPiece) {
	joined = pieces[:0]
	for _, p := range pieces {
		if len(joined) == 0 || !joined[len(joined)-1].continuesIn(p, forms) {
			joined = append(joined, p)
			continue
		}
		last := &joined[len(joined)-1]
		call := int32(len(joined) - 1)
		all = append(all, joinedPiece{last.first.Position, call}, joinedPiece{p.first.Position, call})
		end := max(last.Start+last.Duration, p.Start+p.Duration)
		if p.Start < last.Start {
			last.Start, last.first = p.Start, p.first
		}
		last.Duration = end - last.Start
		if forms[last.Form].ByCopies {
			last.Form = p.Form // a kernel says more than a copy that prepares for it
		}
	}
	return joined, all
}

func (p *piece) continuesIn(next piece, forms []Form) bool {
	a, b := &forms[p.Form], &forms[next.Form]
	return p.owner != index.NoNode && p.owner == next.owner && a.Kind == b.Kind && a.Group == b.Group && p.ID == next.ID
}

func stepNumber(x *index.Index, step index.StepID) int32 {
	if step == index.NoStep {
		return NoStep
	}
	return int32(x.Steps[step].Number)
}
