package breakdown

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// PassTime is what a pass takes. Work counts by its durations, so streams that overlap count twice.
type PassTime struct {
	Events int
	GPU    int64
	// Compute and Comm are parts of GPU. The rest is copies.
	Compute, Comm int64
	Host          int64 // of the main thread
}

func (t *PassTime) add(other PassTime) {
	t.Events, t.GPU, t.Host = t.Events+other.Events, t.GPU+other.GPU, t.Host+other.Host
	t.Compute, t.Comm = t.Compute+other.Compute, t.Comm+other.Comm
}

func timeOfWork(w *index.Work) PassTime {
	t := PassTime{Events: 1, GPU: w.Length()}
	if w.Class == index.Communication {
		t.Comm = t.GPU
	} else if w.Class.IsCompute() {
		t.Compute = t.GPU
	}
	return t
}

// Passes divides the work and the host's time among the passes of training.
type Passes struct {
	// Total covers the whole trace or the chosen steps, and Usual the Steps that averages cover.
	Total, Usual [index.PassCount]PassTime
	Steps        int

	Trains, Pipelined bool // as in index.Passes
	// The rest says what kept passes from being told apart.
	NoOps, Compiled bool
	Unexplained     int64 // replayed work that is in no pass
}

// Add takes in another trace.
func (p *Passes) Add(other *Passes) {
	for pass := range index.PassCount {
		p.Total[pass].add(other.Total[pass])
		p.Usual[pass].add(other.Usual[pass])
	}
	p.Steps, p.Unexplained = p.Steps+other.Steps, p.Unexplained+other.Unexplained
	p.Trains, p.Pipelined = p.Trains || other.Trains, p.Pipelined || other.Pipelined
	p.NoOps, p.Compiled = p.NoOps || other.NoOps, p.Compiled || other.Compiled
}

// usualSteps tells, by StepID, the chosen steps that averages cover.
func usualSteps(x *index.Index, choice *index.StepChoice) (isUsual []bool, count int) {
	isUsual = make([]bool, len(x.Steps))
	for _, id := range x.CoveredSteps(choice) {
		isUsual[id], count = true, count+1
	}
	return isUsual, count
}

func measurePasses(x *index.Index, choice *index.StepChoice) Passes {
	passes := x.Passes()
	isUsual, count := usualSteps(x, choice)
	p := Passes{Steps: count, Trains: passes.Trains, Pipelined: passes.Pipelined, Compiled: passes.Compiled}
	p.NoOps = !slices.ContainsFunc(x.Nodes, func(n index.Node) bool { return n.Kind == event.Op })
	add := func(step index.StepID, pass index.Pass, t PassTime) {
		p.Total[pass].add(t)
		if step != index.NoStep && isUsual[step] {
			p.Usual[pass].add(t)
		}
	}
	for i := range x.Work {
		if w := &x.Work[i]; choice.Has(w.Step) {
			pass := passes.OfWork(index.WorkID(i))
			add(w.Step, pass, timeOfWork(w))
			if w.Replayed && pass == index.OtherPass {
				p.Unexplained += w.Length()
			}
		}
	}
	for id, step := range x.Steps {
		if choice.Has(index.StepID(id)) && x.MainThread != index.NoThread {
			for pass, time := range passes.Within(x.MainThread, step.Host) {
				add(index.StepID(id), index.Pass(pass), PassTime{Host: time})
			}
		}
	}
	return p
}

// SumPasses adds up a job's traces.
func SumPasses(traces []pertrace.Result[Summary]) (sum Passes) {
	for i := range traces {
		sum.Add(&traces[i].Value.Passes)
	}
	return sum
}

func (v *view) passColumns() []table.Column {
	onGPU := len(v.devices) > 0
	return []table.Column{
		table.Text("pass"), table.Duration("gpu_us_per_step").As("GPU").Sum().ShownIf(onGPU), table.Percent("gpu_pct").As("share").Sum().ShownIf(onGPU),
		table.Duration("comm_us_per_step").As("of which comm").Sum().ShownIf(onGPU),
		table.Duration("host_us_per_step").As("host").Sum(), table.Percent("host_pct").As("share").Sum(),
		table.Count("gpu_events").Sum().Hidden(), table.Duration("gpu_us").Sum().Hidden(), table.Duration("comm_us").Sum().Hidden(), table.Duration("host_us").Sum().Hidden(),
	}
}

func (p *Passes) addRows(t *table.Table, leading ...any) {
	var all PassTime
	for _, usual := range p.Usual {
		all.add(usual)
	}
	steps := int64(max(1, p.Steps))
	for pass := range index.PassCount {
		usual, total := p.Usual[pass], p.Total[pass]
		t.Row(slices.Concat(leading, []any{
			pass.String(), usual.GPU / steps, table.Share(usual.GPU, all.GPU), usual.Comm / steps, usual.Host / steps, table.Share(usual.Host, all.Host),
			total.Events, total.GPU, total.Comm, total.Host,
		})...)
	}
}

func (v *view) addPasses(traces []pertrace.Result[Summary]) {
	sum := SumPasses(traces)
	t := v.Add("passes", "Time by pass"+v.ofMeanStep(), v.passColumns()...)
	t.Top, t.Hidden = table.All, !sum.Trains
	sum.addRows(t)
	switch {
	case sum.NoOps:
		t.Notef("Passes are unknown without ops: record with ProfilerActivity.CPU too.")
	case sum.Unexplained > 0:
		t.Notef("%s of work in CUDA graphs belongs to an unknown pass, and counts as other: use --capture or --annotations.", table.FormatDuration(sum.Unexplained))
	}
	if sum.Pipelined {
		t.Notef("Sends, receives and waiting for other stages count as other.")
	}
	if sum.Compiled {
		t.Notef("Recomputation inside a torch.compile backward graph is not visible, and counts as backward.")
	}

	t = v.Add("rank_passes", "Time by rank and pass, in an average step", append([]table.Column{table.ID("rank")}, v.passColumns()...)...)
	t.Hidden = true
	for len(traces) > 0 {
		end := 1
		for end < len(traces) && traces[end].Rank == traces[0].Rank {
			end++
		}
		own := SumPasses(traces[:end])
		own.addRows(t, traces[0].Rank)
		traces = traces[end:]
	}
}

// ofMeanStep ends the title of a table that averages over steps and ranks.
func (v *view) ofMeanStep() string {
	switch {
	case !v.hasSteps():
		return " in the whole trace"
	case v.isOneRank():
		return " in an average step"
	}
	return " in an average step, per rank"
}
