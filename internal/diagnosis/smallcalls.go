package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

const (
	smallMessage = 256 << 10 // bytes; below this, latency sets the time
	manyMessages = 8         // in a step
)

// quickCall returns how many ns a small message takes at most, for traces that lack sizes,
// as gloo's do without record_shapes.
func quickCall(form *comm.Form) int64 {
	if form.OnHost {
		return 1_000_000
	}
	return 25_000
}

func isSmall(c *comm.Call, form *comm.Form) bool {
	if c.Bytes == 0 {
		return !form.MayReturnEarly && form.Kind == comm.AllReduce && c.Duration < quickCall(form)
	}
	return c.Bytes < smallMessage && !form.Kind.IsPointToPoint()
}

// smallCalls counts the small calls of each form in each step.
type smallCalls map[formInStep]int

type formInStep struct {
	form *comm.Form
	step int32
}

func (counts smallCalls) add(c *comm.Call, form *comm.Form) {
	if isSmall(c, form) {
		counts[formInStep{form, c.Step}]++
	}
}

// alike returns how many small calls could be joined with this one, or 0 if few.
func (counts smallCalls) alike(c *comm.Call, form *comm.Form) int {
	if !isSmall(c, form) || counts[formInStep{form, c.Step}] < manyMessages {
		return 0
	}
	return counts[formInStep{form, c.Step}]
}

// The small calls of one form in a step could be one. That saves the host's time to
// issue them, which is often the larger part, as well as their latency.
// A server's collectives each need the one before, so they cannot be merged.
var smallCollectives = rule{
	code: "small_collectives", minShare: noticeable, everyStep: true,
	host: func(p *pass) (claims []hostClaim) {
		if serverSettings[p.StepSource] != nil {
			return nil
		}
		calls, counts := comm.Summarise(p.Index), smallCalls{}
		for i := range calls.Calls {
			counts.add(&calls.Calls[i], &calls.Forms[calls.Calls[i].Form])
		}
		if !slices.ContainsFunc(slices.Collect(maps.Values(counts)), func(n int) bool { return n >= manyMessages }) {
			return nil
		}
		for i, op := range p.issuingOps() {
			c := &calls.Calls[i]
			if n := counts.alike(c, &calls.Forms[c.Form]); n > 0 && op != index.NoNode {
				place := Place{What: "issuing " + string(calls.Forms[c.Form].Kind), Detail: "on the host"}
				claims = append(claims, hostClaim{p.Nodes[op].Thread, p.timeToIssue(op), claim{1 - 1/float64(n), place, op}})
			}
		}
		return claims
	},
	transfer: func(j *job) func(*comm.Part) claim {
		if j.server() != nil {
			return func(*comm.Part) claim { return claim{} }
		}
		counts, details := smallCalls{}, map[int]string{}
		for p := range j.calls {
			counts.add(p.Call, p.Form)
		}
		return func(p *comm.Part) claim {
			n := counts.alike(p.Call, p.Form)
			if n == 0 {
				return claim{}
			}
			if p.Bytes == 0 {
				return claim{share: 1 - 1/float64(n), Place: Place{Detail: "shorter than " + table.FormatDuration(quickCall(p.Form)) + " (record_shapes=True gives sizes)"}}
			}
			if details[n] == "" {
				details[n] = fmt.Sprintf("under %s, %d times per step", table.FormatBytes(smallMessage), n)
			}
			return claim{share: 1 - 1/float64(n), Place: Place{Detail: details[n]}}
		}
	},
	describe: func(j *job, r *result) Finding {
		e := evidence{text: "Host time and exposed transfer time per step: " + listSites(r.sites[:min(2, len(r.sites))]), command: table.Suggestion{Command: "summary", Table: "sites"}}
		if j.transfersMayBeWaits() {
			e.text += mayIncludeWaits
		}
		advice := "Send fewer, larger messages: let DDP or FSDP put gradients in buckets, or flatten tensors before reducing them. Use SyncBatchNorm only where it is needed."
		return j.finding("Many small collectives are latency-bound", e, advice).also(j, allCollectives)
	},
}

// issuingOps returns the outermost collective op that issued each of the trace's calls, or NoNode.
func (p *pass) issuingOps() []index.NodeID {
	calls, firsts := comm.SummariseWithEvents(p.Index)
	launches := map[int]index.NodeID{}
	for i := range p.Work {
		if w := &p.Work[i]; w.Class == index.Communication && !w.Replayed {
			launches[p.WorkEventIndex(index.WorkID(i))] = w.Launch
		}
	}
	ops, issued := make([]index.NodeID, len(firsts)), slices.Clone(p.slicesWith(event.CollectiveOp))
	issued = slices.DeleteFunc(issued, func(id index.NodeID) bool { return p.ChainThread(p.Nodes[id].Thread) != p.MainThread })
	slices.SortFunc(issued, func(a, b index.NodeID) int { return cmp.Compare(p.Nodes[a].Start, p.Nodes[b].Start) })
	for i, first := range firsts {
		ops[i] = index.NoNode
		if launch, found := launches[first.Position]; found {
			ops[i] = p.outermost(launch, event.CollectiveOp)
		} else if c := &calls.Calls[i]; calls.Forms[c.Form].OnHost { // a worker runs it, soon after the op unless it is queued
			if op := first.Issuer; op != index.NoNode && p.Is(op, event.CollectiveOp) && p.ChainThread(p.Nodes[op].Thread) == p.MainThread {
				ops[i] = p.outermost(op, event.CollectiveOp)
				continue
			}
			if after := sort.Search(len(issued), func(i int) bool { return p.Nodes[issued[i]].Start > c.Start }); after > 0 {
				ops[i] = issued[after-1]
			}
		}
	}
	return ops
}

// timeToIssue returns an op's time and the Python before it, back to the op before.
// Beyond twice the op's own length, that is taken for other work.
func (p *pass) timeToIssue(op index.NodeID) interval.Interval {
	span := p.Nodes[op].Interval
	first, _ := p.Range(p.Nodes[op].Thread, index.Ops)
	if op == first || p.Nodes[op].Parent != index.NoNode {
		return span
	}
	before := op - 1
	for p.Nodes[before].Parent != index.NoNode {
		before = p.Nodes[before].Parent
	}
	span.Start = max(p.Nodes[before].End, span.Start-2*span.Length())
	return span
}
