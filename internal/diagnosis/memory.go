package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/memory"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

var allocatorChurn = rule{
	code: "allocator_churn", minShare: noticeable,
	host: claimSlices(event.AllocatorCall),
	// A free also waits for the device.
	trace: func(p *pass, f *fix, _ []*fix) {
		for _, blocks := range p.graph.Blocks(p.MainThread) {
			for _, block := range blocks {
				if call := p.outermost(block.Node, event.AllocatorCall); call != index.NoNode && p.covers(p.StepAt(block.Start)) {
					f.change.SkipWait(block.Node)
					f.sites.add(claim{Place: Place{What: p.Name(call)}, at: call}, block.Length())
				}
			}
		}
	},
	describe: func(j *job, r *result) Finding {
		calls := memory.Merge(pertrace.Select(j.totalled, func(s *Summary) memory.Summary { return memory.Summary{Calls: s.AllocatorCalls} })).Calls
		advice := "Warm up before recording: the allocator's cache fills in the first steps."
		if slices.ContainsFunc(calls, j.isRecurringFree) {
			advice = "Remove any empty_cache() from the step."
		}
		return j.finding("The allocator calls the driver to get or free memory inside the step", j.quoteAllocatorCalls(r, calls),
			advice+" If sizes vary or memory is nearly full, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.")
	},
}

// isRecurringFree reports whether memory is given back in several steps of a rank,
// and not only as libraries do when they start.
func (j *job) isRecurringFree(c memory.AllocatorCall) bool {
	return event.TraitsOf(event.Runtime, c.Name)&event.BlockingFree != 0 && c.Steps > int64(len(j.stragglers.Totals))
}

func (j *job) quoteAllocatorCalls(r *result, calls []memory.AllocatorCall) evidence {
	var parts []string
	var rows []table.Match
	for _, c := range calls {
		if slices.ContainsFunc(leading(r.sites, 3), func(s Site) bool { return s.What == c.Name }) {
			parts = append(parts, fmt.Sprintf("%s takes %s in %s", c.Name, table.FormatDuration(c.Time), table.Plural(c.Calls, "call")))
			rows = append(rows, table.Match{"name": c.Name})
		}
	}
	if len(parts) == 0 { // the driver was called from within some other API call
		return quoteSites(perStep, r, 3)
	}
	return evidence{
		text:    j.summedScope() + ": " + strings.Join(parts, "; ") + r.sites[0].location() + ".",
		command: table.Suggestion{Command: "memory", Table: "allocator_calls"}, rows: rows,
	}
}

// A Leak is the device whose memory keeps growing fastest. The zero value is none.
type Leak struct {
	memory.Growth
	Device string
	Owner  memory.Owner // of the largest part of what stays allocated
}

// leastLeak ignores the scalars that a list of losses keeps, in bytes a step.
const leastLeak = 1 << 20

func findLeak(x *index.Index, options Options) Leak {
	// Growth leaves out the first step, and needs two more. Owners are costly, so they are found only for a leak.
	if len(x.Steps) < 3 || worstLeak(x, memory.Options{Steps: options.Steps, LevelsOnly: true}).PerStep == 0 {
		return Leak{}
	}
	return worstLeak(x, memory.Options{Steps: options.Steps})
}

func worstLeak(x *index.Index, options memory.Options) (leak Leak) {
	for _, d := range memory.Summarise(x, options).Devices {
		if growth := d.Growth(); growth.Steady() && growth.PerStep >= leastLeak && growth.PerStep > leak.PerStep {
			leak = Leak{Growth: growth, Device: d.ID.String()}
			if len(d.Retained) > 0 {
				o := d.Retained[0].Owner
				leak.Owner = memory.Owner{Op: strings.Clone(o.Op), Module: strings.Clone(o.Module), Source: strings.Clone(o.Source)}
			}
		}
	}
	return leak
}

// memoryGrowth is the one finding that costs no time, and so has no remedy to replay.
var memoryGrowth = rule{code: "memory_growth"}

func (j *job) describeLeak() (Finding, bool) {
	worst := slices.MaxFunc(j.traces, func(a, b pertrace.Result[Summary]) int {
		return cmp.Compare(a.Value.Leak.PerStep, b.Value.Leak.PerStep)
	})
	leak := worst.Value.Leak
	if leak.PerStep == 0 {
		return Finding{}, false
	}
	title := "Memory grows with every step"
	if leak.Period > 1 {
		title = fmt.Sprintf("Memory grows every %d steps", leak.Period)
	}
	text := fmt.Sprintf("%s on rank %d %s.", leak.Device, worst.Rank, leak.Describe())
	if o := leak.Owner; o.Op != "" {
		text += " The largest share of the retained memory comes from " + strings.TrimSpace(brief(o.Op)+" "+cmp.Or(brief(o.Source), o.Module)) + "."
	}
	f := j.finding(title, evidence{text: text, command: table.Suggestion{Command: "memory", Ranks: j.onRank(worst.Rank)}},
		"Unless a cache is meant to grow, look for tensors kept across steps, such as a loss stored without detach().")
	f.Code = memoryGrowth.code
	return f, true
}
