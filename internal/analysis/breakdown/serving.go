package breakdown

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A StepGroup is the whole steps, on all devices, that share a phase and perhaps a size.
type StepGroup struct {
	Phase          event.BatchPhase
	Size           int
	depgraph.Parts                   // their sum
	Samples        []*index.StepInfo // one for each step on each device
	Steps          int               // on the device with the most
}

// GroupSteps gathers the steps that have a phase, and puts the longest groups first.
func GroupSteps(accounts []RankAccount, sizeOf func(event.Batch) int) []*StepGroup {
	groups := map[event.BatchSize]*StepGroup{}
	for _, a := range accounts {
		counts := map[*StepGroup]int{}
		for _, s := range a.averagedSteps() {
			if s.Batch.Phase == "" {
				continue
			}
			key := event.BatchSize{Phase: s.Batch.Phase, Requests: sizeOf(s.Batch)}
			if groups[key] == nil {
				groups[key] = &StepGroup{Phase: key.Phase, Size: key.Requests}
			}
			g := groups[key]
			counts[g]++
			g.Add(s.Parts)
			g.Samples, g.Steps = append(g.Samples, s.StepInfo), max(g.Steps, counts[g])
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b *StepGroup) int {
		return cmp.Or(cmp.Compare(b.Length, a.Length), cmp.Compare(a.Phase, b.Phase), cmp.Compare(a.Size, b.Size))
	})
}

// Times returns the length of each sample.
func (g *StepGroup) Times() []int64 {
	return stats.Of(g.Samples, func(s *index.StepInfo) int64 { return s.Window.Length() })
}

// mean returns the mean of a figure over the steps that state it, or nil.
func (g *StepGroup) mean(of func(event.Batch) int64) any {
	stated := slices.DeleteFunc(stats.Of(g.Samples, func(s *index.StepInfo) int64 { return of(s.Batch) }), func(n int64) bool { return n == 0 })
	if len(stated) == 0 {
		return nil
	}
	return stats.Mean(stated)
}

func (v *view) addServing() {
	phases := GroupSteps(v.subjects(), func(event.Batch) int { return 0 })
	v.addThroughput(phases)
	v.addPhases()
	// Without batch sizes, it would repeat the table before it.
	v.Table("phases").Hidden = !anyServed(phases)
	v.addScheduler(phases)
}

func anyServed(phases []*StepGroup) bool {
	return slices.ContainsFunc(phases, func(g *StepGroup) bool { return g.Samples[0].Batch.IsServed() })
}

func (v *view) addThroughput(phases []*StepGroup) {
	t := v.Add("throughput", "Time by phase", append([]table.Column{
		table.Text("phase"), table.Count("steps").Sum(), table.Percent("share_pct").Sum(), table.Duration("window_us").As("avg step"),
	}, analysis.ThroughputColumns()...)...)
	whole, hasTokens := stats.Sum(stats.Of(phases, func(g *StepGroup) int64 { return g.Length })), false
	for _, g := range phases {
		rate := analysis.ThroughputOf(g.Samples)
		t.Row(append([]any{string(g.Phase), g.Steps, table.Share(g.Length, whole), stats.Mean(g.Times())}, rate.Cells()...)...)
		hasTokens = hasTokens || rate != analysis.Throughput{}
		if g.Phase == event.Speculative {
			t.Notef("The trace does not record how many draft tokens were accepted, so the rate of speculative steps is a lower bound.")
		}
	}
	if hasTokens && !v.isOneRank() {
		t.Notef("Token counts are per rank. Tensor-parallel ranks process the same tokens; multiply by the number of data-parallel replicas.")
	}
}

// addPhases averages a server's steps by phase and batch size, over all devices.
func (v *view) addPhases() {
	t := v.Add("phases", "Average step by phase and batch size", slices.Concat([]table.Column{
		table.Text("phase"), table.Count("batch_size").As("batch"), table.Count("steps").Sum(), table.Count("mean_tokens").As("tokens"), table.Duration("window_us"),
	}, partColumns(), []table.Column{
		table.Count("padded_tokens").As("padded to").Optional(), table.Count("mean_context").As("context").Optional(),
		table.Float("tokens_per_s").As("tokens/s").Optional(), table.Duration("min_us").Hidden(), table.Duration("max_us").Hidden(),
	})...)
	t.Top = 8
	for _, g := range GroupSteps(v.subjects(), func(b event.Batch) int { return b.Requests }) {
		cells := partCells(g.Parts, int64(len(g.Samples)))
		if len(v.devices) == 0 {
			clear(cells[1:])
		}
		t.Row(slices.Concat([]any{string(g.Phase), batchSize(g.Samples[0].Batch), g.Steps, g.mean(func(b event.Batch) int64 { return int64(b.Tokens) })}, cells, []any{
			g.mean(func(b event.Batch) int64 { return int64(b.Padded) }), g.mean(func(b event.Batch) int64 { return b.Context() / int64(max(1, b.Requests)) }),
			table.NonZero(analysis.ThroughputOf(g.Samples).TokensPerS), slices.Min(g.Times()), slices.Max(g.Times()),
		})...)
	}
}

// batchSize is nil for a step that is not a server's.
func batchSize(b event.Batch) any { return table.If(b.IsServed(), b.Requests) }

func (v *view) addScheduler(phases []*StepGroup) {
	t := v.Add("scheduler", "Host time per step, by activity", table.Text("phase"), table.Text("part"),
		table.Duration("host_us").As("running"), table.Duration("blocked_us").As("blocked"),
		table.Duration("gpu_wait_us").As("GPU waits"), table.Percent("gpu_wait_pct").As("of step"))
	t.Top = 2 * len(event.ServerParts)
	times, steps := PartTimes{}, map[event.BatchPhase]int64{}
	for _, a := range v.subjects() {
		if a.Scheduler == nil {
			continue
		}
		for key, time := range a.Scheduler {
			times.add(key, time)
		}
		for _, s := range a.averagedSteps() {
			steps[s.Batch.Phase]++
		}
	}
	var named, other int64
	for _, g := range phases {
		for _, part := range event.ServerParts {
			time, n := times[PhasePart{g.Phase, part}], steps[g.Phase]
			if time == (PartTime{}) {
				continue
			}
			onGPU := len(v.devices) > 0
			t.Row(string(g.Phase), string(part), time.Host/n, time.Blocked/n,
				table.If(onGPU, time.GPUWait/n), table.If(onGPU, table.Share(time.GPUWait/n, stats.Mean(g.Times()))))
			if part == event.OtherPart {
				other += time.Host
			} else {
				named += time.Host
			}
		}
	}
	const advice = "record with with_stack=True or, in vLLM, with VLLM_CUSTOM_SCOPES_FOR_PROFILING=1."
	switch {
	case len(times) == 0 && anyServed(phases):
		v.Table("phases").Notef("To split host time into scheduling, sampling and so on, %s", advice)
	case other > named:
		t.Notef("To break down the other time, %s", advice)
	}
}
