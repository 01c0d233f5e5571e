package diagnosis

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A pass is what rules know of the trace whose time they are offered.
type pass struct {
	*index.Index
	graph *depgraph.Graph
	gpu   event.GPU
	busy  interval.Set // when some device computed or copied

	pauses      interval.Set // of a trace without devices
	fusions     []*fusion    // by WorkID
	isQuantised bool
	// tensorCoreSpeedup is over fp32, or 0 if the GPU is unknown.
	tensorCoreSpeedup float64

	// These remember what was costly to work out.
	answers       map[index.NodeID]int // see remember
	outermostWith *[64]outermostSlices // by the bit of a trait
	isPlainFP32   func(index.WorkID) bool
	widthOf       func(index.WorkID) event.ProductWidth

	// The rest depends on the steps.
	options  Options
	roofline *roofline.Analysis
	steps    []*index.Step // those that averages cover
	covered  []bool        // by StepID
	// time is that of the steps, and exposed the part in which no device is busy.
	// Shortening the host can save no more.
	time, exposed int64
	hostNotJudged string
	stalls        interval.Set // of a trace that is mostly start-up
}

func newPass(x *index.Index, options Options) *pass {
	var p *pass
	var roofs *roofline.Analysis
	x.Trace.Together(func() { roofs = analyseRoofs(x, options, options.Steps) }, func() { p = withoutSteps(x, options) })
	return p.withSteps(options.Steps, roofs)
}

func analyseRoofs(x *index.Index, options Options, steps []int) *roofline.Analysis {
	return roofline.Analyse(x, roofline.Options{Steps: steps, Overrides: options.Peaks, OnlyModelled: true})
}

// withoutSteps returns the part of a pass that does not depend on the steps.
func withoutSteps(x *index.Index, options Options) *pass {
	p := &pass{
		Index: x, graph: depgraph.Of(x), options: options, busy: make(interval.Set, 0, len(x.Work)),
		answers: map[index.NodeID]int{}, outermostWith: new([64]outermostSlices),
		isPlainFP32: index.ByWorkName(x, namesPlainFP32), widthOf: index.ByWorkName(x, event.ProductWidthOf),
	}
	for i := range x.Work {
		if w := &x.Work[i]; w.OnTimeline && w.Class != index.Communication {
			p.busy = p.busy.Append(w.Interval)
		}
	}
	if len(x.Devices) > 0 {
		p.gpu = x.Trace.Meta().GPU(x.Devices[0].ID)
		p.tensorCoreSpeedup = options.Peaks.TensorCoreSpeedup(p.gpu)
	}
	p.pauses, p.fusions, p.isQuantised = p.findPauses(), p.findFusions(), p.servesQuantised()
	return p
}

// narrowed returns a pass over the steps with some numbers, or all.
func (p *pass) narrowed(numbers []int) *pass {
	return p.withSteps(numbers, analyseRoofs(p.Index, p.options, numbers))
}

func (p *pass) withSteps(numbers []int, roofs *roofline.Analysis) *pass {
	n := *p
	n.options.Steps, n.covered, n.time, n.exposed = numbers, make([]bool, len(p.Steps)), 0, 0
	n.roofline = roofs
	choice := p.ChooseSteps(numbers)
	n.steps = make([]*index.Step, 0, choice.Covered)
	for _, id := range p.CoveredSteps(&choice) {
		step := &p.Steps[id]
		n.steps, n.covered[id] = append(n.steps, step), true
		n.time, n.exposed = n.time+step.Window.Length(), n.exposed+step.Window.Length()-p.busy.LengthWithin(step.Window)
	}
	n.hostNotJudged, n.stalls = n.whyHostIsNotJudged(), n.startupStalls(n.steps)
	return &n
}

// covers reports whether averages cover a step.
func (p *pass) covers(step index.StepID) bool { return step != index.NoStep && p.covered[step] }

func (p *pass) hasDevices() bool { return len(p.Devices) > 0 }

// whyHostIsNotJudged returns why the host's work cannot be told from its waiting, or "".
func (p *pass) whyHostIsNotJudged() string {
	switch {
	case p.roofline.MissingWork != "":
		return "this looks like a GPU run, but " + p.roofline.MissingWork
	case p.graph.ThreadsUnclear && !p.hasDevices():
		return "the main thread is often idle while other threads work, and the trace does not show whether it waits for them"
	case p.lacksLaunches():
		return "the launches of most GPU work are not in the trace"
	case slices.ContainsFunc(p.steps, func(s *index.Step) bool { return s.LostWork }):
		return "some of the step's GPU work is missing, so the GPU may not really be idle"
	case p.Thinned:
		return "kinetrace trim dropped some events"
	case p.graph.Filtered:
		return "events seem to have been filtered out, since there are no allocation or view ops"
	}
	return ""
}

// lacksLaunches reports whether most work has no launch. It ignores the work at
// the start of the trace, which was launched before the recording began.
func (p *pass) lacksLaunches() bool {
	first := slices.IndexFunc(p.Work, func(w index.Work) bool { return w.Launch != index.NoNode })
	work, orphans := p.Work[max(first, 0):], 0
	for _, w := range work {
		if w.Launch == index.NoNode {
			orphans++
		}
	}
	return 2*orphans > len(work)
}

// within returns the outermost slice with a trait that a host segment lies in, or NoNode.
func (p *pass) within(s *depgraph.Segment, trait event.Traits) index.NodeID {
	for _, id := range [...]index.NodeID{s.Op, s.Annotation, s.Frame, s.Node} {
		if found := p.outermost(id, trait); found != index.NoNode {
			return found
		}
	}
	return index.NoNode
}

// opOf names the op that launched work, or else the work itself.
func (p *pass) opOf(id index.WorkID) string {
	if from := p.Origin(id); from.Op != index.NoNode {
		return from.In.Name(from.Op)
	}
	return p.WorkName(id)
}

// remember caches a costly count for a node. No two rules count for the same node.
func (p *pass) remember(id index.NodeID, ask func() int) int {
	answer, known := p.answers[id]
	if !known {
		answer = ask()
		p.answers[id] = answer
	}
	return answer
}
