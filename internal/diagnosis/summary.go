// Package diagnosis says why a step is slow: it ranks findings by the time that
// fixing each would save.
//
// Each kind of finding is a rule, which says what its remedy would change.
// Summarise collects those changes in one trace and contracts the trace's graph for
// them. Diagnose joins the graphs, replays each remedy, and words the findings.
package diagnosis

import (
	"bytes"
	"encoding/gob"
	"maps"
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/analysis/criticalpath"
	"github.com/kinetrace/kinetrace/internal/analysis/health"
	"github.com/kinetrace/kinetrace/internal/analysis/memory"
	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/analysis/stragglers"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// Options narrow a diagnosis.
type Options struct {
	Steps []int // ascending step numbers; none means all
	// RanksChosen says that the user left ranks out, so those are not missing.
	RanksChosen bool
	// IsOneTrace says that there is no other trace, which spares the work of comparing ranks.
	IsOneTrace bool
	// VerdictOnly says that only Diagnose will see the Summary, which can then have less of Health and Breakdown.
	VerdictOnly bool
	// Suggest words the command that shows a finding's evidence, with the paths and
	// options of the same input.
	Suggest  func(table.Suggestion) string
	Peaks    roofline.Overrides
	Workload Workload
}

// A Summary is all that a diagnosis needs of one trace. Times are nanoseconds.
type Summary struct {
	// StepsSummary covers all the chosen steps. If they have several phases, it has no
	// fixes, and Phases has a summary of each.
	StepsSummary
	Phases []StepsSummary

	Health      health.Summary
	Stragglers  stragglers.Summary
	Collectives comm.Summary // shared with Stragglers and the critical paths
	Leak        Leak
	Arithmetic  Arithmetic

	GPU       string // "" if the trace does not name it
	Devices   int    // that did work
	Simulated bool
	Stacks    bool // Python frames were recorded, which slows the host
	// NarrowCollectives keeps advice from suggesting what is done already.
	NarrowCollectives bool
}

// A StepsSummary is the part of a Summary that depends on the steps.
type StepsSummary struct {
	Phase        event.BatchPhase // if all its steps have the same
	Numbers      []int            // of those steps
	Breakdown    breakdown.Summary
	CriticalPath criticalpath.Summary

	// HostNotJudged, if set, is why the host's work cannot be told from its waiting.
	HostNotJudged string
	// Unlinked is set if the path cannot reach the device work, whose launches are missing.
	Unlinked bool
	Launches Launches
	Makeup   Makeup

	// Replay has a change for each code in Sites, and some of their combinations.
	Replay replay.Summary
	Sites  map[string]Sites

	// The rows of other commands that findings quote.
	AllocatorCalls []memory.AllocatorCall
	Shapes         []roofline.Shape
}

// Summarise reduces a trace to its Summary.
func Summarise(x *index.Index, options Options) Summary {
	s, _ := SummariseAndKeep(x, options)
	return s
}

// Replayed is what a Summary's replay was made from. Unlike the Summary, it refers to the trace.
type Replayed struct {
	Graph    *replay.Graph
	Remedies Remedies
}

// SummariseAndKeep is Summarise for a caller that goes on to replay other changes.
func SummariseAndKeep(x *index.Index, options Options) (_ Summary, kept Replayed) {
	s := Summary{
		Devices:   len(x.Devices),
		Simulated: x.Trace.Meta().IsSimulated(),
		Stacks:    x.HasFrames(),
	}
	byPhase := stepsByPhase(x, options.Steps)
	whole := sync.OnceValue(func() *pass { return newPass(x, options) })
	x.Trace.Together(
		func() { s.StepsSummary, kept = summariseSteps(x, options, whole, len(byPhase) < 2) },
		func() { s.Health = health.SummariseIndexed(x, health.Options{VerdictOnly: options.VerdictOnly}) },
		func() { s.Leak, s.NarrowCollectives = findLeak(x, options), hasNarrowCollectives(x) },
		func() {
			if options.IsOneTrace {
				s.Stragglers = stragglers.SummariseAlone(x)
			} else {
				s.Stragglers = stragglers.Summarise(x)
			}
		},
	)
	s.GPU, s.Collectives, s.Arithmetic = whole().gpu.Name, s.Stragglers.Comm, whole().arithmetic()
	for _, phase := range slices.Sorted(maps.Keys(byPhase)) {
		steps := &s.StepsSummary
		if len(byPhase) > 1 {
			narrowed := options
			narrowed.Steps = byPhase[phase]
			ofPhase, replayed := summariseSteps(x, narrowed, func() *pass { return whole().narrowed(byPhase[phase]) }, true)
			s.Phases, kept.Remedies.fixes = append(s.Phases, ofPhase), append(kept.Remedies.fixes, replayed.Remedies.fixes...)
			steps = &s.Phases[len(s.Phases)-1]
		}
		if phase != "" || len(byPhase) > 1 {
			steps.Phase, steps.Numbers = phase, byPhase[phase]
		}
	}
	return s, kept
}

// summariseSteps starts with the longest chain of work: the pass, its fixes, and their sites.
func summariseSteps(x *index.Index, options Options, makePass func() *pass, withFixes bool) (s StepsSummary, _ Replayed) {
	var fixes []*fix
	steps := options.Steps
	graph := sync.OnceValue(func() *replay.Graph { return replay.Build(x, steps) })
	x.Trace.Together(
		func() {
			p := makePass()
			s.HostNotJudged, s.Shapes, s.Launches, s.Makeup = p.hostNotJudged, p.roofline.MostRecoverable(keptShapes), p.countLaunches(), p.makeup()
			s.Unlinked = p.lacksLaunches() && x.StepSource != index.WholeTrace
			if withFixes {
				fixes = p.findFixes()
			}
			x.Trace.Together(func() { s.followPath(p, fixes) }, func() {
				changes := changesOf(fixes)
				addCombinations(x, changes, fixes, graph())
				s.Replay = graph().Contract(changes)
			})
		},
		func() { graph() },
		func() {
			s.Breakdown = breakdown.Summarise(x, breakdown.Options{Steps: steps, Brief: options.VerdictOnly})
		},
		func() { s.AllocatorCalls = memory.AllocatorCalls(x, steps) },
	)
	return s, Replayed{graph(), Remedies{fixes}}
}

// followPath finds the critical path, and each fix's sites.
func (s *StepsSummary) followPath(p *pass, fixes []*fix) {
	namers := p.pathNamers(fixes)
	visit := func(segment *depgraph.Segment) { p.nameOnPath(namers, segment) }
	s.CriticalPath = criticalpath.Follow(p.Index, criticalpath.Options{Steps: p.options.Steps, Visit: visit}, comm.Summarise(p.Index))
	s.Sites = map[string]Sites{}
	for _, f := range fixes {
		sites := f.sitesOnPath.longest(p.Index, f.removed)
		sites.OnPath = sites.Time > 0
		if !sites.OnPath {
			sites = f.sites.longest(p.Index, f.removed)
		}
		s.Sites[f.code] = sites
	}
}

// encodedSummary is a Summary without its methods.
type encodedSummary Summary

// GobEncode writes the collectives once, though several parts have them.
func (s Summary) GobEncode() ([]byte, error) {
	s.Phases = slices.Clone(s.Phases)
	s.shareCollectives(comm.Summary{})
	var out bytes.Buffer
	err := gob.NewEncoder(&out).Encode(encodedSummary(s))
	return out.Bytes(), err
}

// GobDecode undoes GobEncode.
func (s *Summary) GobDecode(data []byte) error {
	err := gob.NewDecoder(bytes.NewReader(data)).Decode((*encodedSummary)(s))
	s.shareCollectives(s.Collectives)
	return err
}

func (s *Summary) shareCollectives(collectives comm.Summary) {
	s.CriticalPath.Collectives, s.Stragglers.Comm = collectives, collectives
	for i := range s.Phases {
		s.Phases[i].CriticalPath.Collectives = collectives
	}
}
