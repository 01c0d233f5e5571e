package engine

import (
	"cmp"
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/analysis/diff"
	"github.com/kinetrace/kinetrace/internal/analysis/kernels"
	"github.com/kinetrace/kinetrace/internal/analysis/ops"
	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/analysis/timeline"
	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/check"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/units"
)

// Instances pick, in any trace, what a table's row or a finding stands for. Each
// asks the code that made the row, so that the two agree.
type Instances func(*Timeline) timeline.Filter

// lastMatches spares each pan and zoom the search.
type lastMatches struct {
	mu      sync.Mutex
	key     matchKey
	matches *timeline.Matches
}

// A matchKey is a text to search for, or the key of some instances in a viewing: a file can be in both a run and its base.
type matchKey struct {
	text    string
	viewing *Viewing
}

func (l *lastMatches) get(key matchKey, find func() (*timeline.Matches, error)) (*timeline.Matches, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.matches == nil || l.key != key {
		matches, err := find()
		if err != nil {
			return nil, UsageError{err}
		}
		l.key, l.matches = key, matches
	}
	return l.matches, nil
}

// Search finds events by name, as timeline.Layout.Search does, in the whole trace.
func (t *Timeline) Search(text string, drawnAs func(name string) string) (*timeline.Matches, error) {
	return t.lastMatches.get(matchKey{text: text}, func() (*timeline.Matches, error) { return t.Layout.Search(text, drawnAs) })
}

// Instances finds those in the chosen steps. The same key must come with the same instances.
func (t *Timeline) Instances(key string, instances Instances) (*timeline.Matches, error) {
	return t.lastMatches.get(matchKey{key, t.viewing}, func() (*timeline.Matches, error) {
		f := instances(t)
		if chosen := t.x.ChooseSteps(t.options.Steps); !chosen.IsAll() {
			f = t.inSteps(f, chosen.Has)
		}
		return t.Find(f), nil
	})
}

// InPhase are those of some instances that lie in the steps of a phase.
func InPhase(phase event.BatchPhase, instances Instances) Instances {
	return func(t *Timeline) timeline.Filter {
		return t.inSteps(instances(t), func(id index.StepID) bool { return id != index.NoStep && t.x.Steps[id].Batch.Phase == phase })
	}
}

// inSteps narrows a filter to some steps.
func (t *Timeline) inSteps(f timeline.Filter, has func(index.StepID) bool) timeline.Filter {
	x := t.x
	if picks := f.Work; picks != nil {
		f.Work = func(id index.WorkID) bool { return has(x.Work[id].Step) && picks(id) }
	}
	if picks := f.Node; picks != nil {
		f.Node = func(id index.NodeID) bool { return has(x.StepAt(x.Nodes[id].Start)) && picks(id) }
	}
	if picks := f.Other; picks != nil {
		f.Other = func(position int, e event.Event) bool { return has(x.StepAt(e.Start())) && picks(position, e) }
	}
	var windows interval.Set
	for id := range index.StepID(len(x.Steps)) {
		if has(id) {
			windows = windows.Append(x.Steps[id].Window)
		}
	}
	return f.Within(windows)
}

// EventsNamed are the events of any sort with one of some names.
func EventsNamed(names ...string) Instances {
	return func(t *Timeline) timeline.Filter {
		return timeline.Named(t.x, func(name string) bool { return slices.Contains(names, name) })
	}
}

// WorkNamed is the device work with a name.
func WorkNamed(name string) Instances {
	return func(t *Timeline) timeline.Filter { return timeline.Filter{Work: EventsNamed(name)(t).Work} }
}

// WorkOfClass is the device work of a class.
func WorkOfClass(class string) Instances {
	return func(t *Timeline) timeline.Filter {
		return timeline.Filter{Work: func(id index.WorkID) bool { return t.x.Work[id].Class.String() == class }}
	}
}

// Launched is the device work of one name that one op launched in a module, and not in those inside it.
func Launched(key ops.Launched) Instances {
	return func(t *Timeline) timeline.Filter { return timeline.Filter{Work: ops.InstancesOfKernel(t.x, key)} }
}

// WorkOfKind is the device work whose time has a depgraph.Cause.
func WorkOfKind(cause string) Instances {
	return func(t *Timeline) timeline.Filter {
		return timeline.Filter{Work: func(id index.WorkID) bool { return depgraph.CauseOf(t.x.Work[id].Class).String() == cause }}
	}
}

// Replayed is the work of CUDA graphs.
func Replayed() Instances {
	return func(t *Timeline) timeline.Filter {
		return timeline.Filter{Work: func(id index.WorkID) bool { return t.x.Work[id].Replayed }}
	}
}

// ExpertWork is the work of a mixture's experts.
func ExpertWork() Instances {
	return func(t *Timeline) timeline.Filter { return workAmong(comm.ExpertWork(t.x)) }
}

func workAmong(work []index.WorkID) timeline.Filter {
	work = slices.Sorted(slices.Values(work))
	return timeline.Filter{Work: func(id index.WorkID) bool {
		_, found := slices.BinarySearch(work, id)
		return found
	}}
}

// Copies are those in a direction, to or from a sort of host memory, as breakdown names them.
func Copies(direction, memory string) Instances {
	return func(t *Timeline) timeline.Filter {
		return timeline.Filter{Work: func(id index.WorkID) bool {
			return t.x.Work[id].Class == index.Memcpy && t.x.Direction(id) == direction && breakdown.HostMemoryOf(t.x, id) == memory
		}}
	}
}

// InUnit is the work of an FSDP unit or a DDP bucket or, without a device, its outermost ops.
func InUnit(name string) Instances {
	return func(t *Timeline) timeline.Filter {
		found := units.Find(t.x)
		wanted := slices.IndexFunc(found.Units, func(u units.Unit) bool { return u.Name == name })
		if len(found.Units) == 0 {
			return timeline.Filter{}
		} else if wanted < 0 {
			wanted = units.None
		}
		if len(t.x.Work) > 0 {
			return timeline.Filter{Work: func(id index.WorkID) bool { return found.OfWork(id) == wanted }}
		}
		return t.outermostOps(func(id index.NodeID) (isIn bool) {
			start := t.x.Nodes[id].Start
			found.Divide(interval.Interval{Start: start, End: start + 1}, func(part interval.Interval, unit int) { isIn = isIn || part.Length() > 0 && unit == wanted })
			return isIn
		})
	}
}

func (t *Timeline) outermostOps(test func(index.NodeID) bool) timeline.Filter {
	return timeline.Filter{Node: func(id index.NodeID) bool {
		return t.x.Nodes[id].Kind == event.Op && t.x.Nodes[id].Parent == index.NoNode && test(id)
	}}
}

// FirstFound is the first of some instances that a trace has any of.
func FirstFound(choices ...Instances) Instances {
	return func(t *Timeline) (f timeline.Filter) {
		for _, choice := range choices {
			if f = choice(t); t.Find(f).Count > 0 {
				break
			}
		}
		return f
	}
}

// Sequence is the candidate for fusion whose kernels have these names.
func Sequence(names []string) Instances {
	return func(t *Timeline) timeline.Filter { return workAmong(kernels.Repeats(t.x, t.options.Steps, names)) }
}

// Layer is the replayed kernels in one of a job's repeating patterns.
func Layer(layers []kernels.Sequence, wanted int) Instances {
	return func(t *Timeline) timeline.Filter {
		return workAmong(kernels.LayerWork(t.x, t.options.Steps, layers, wanted))
	}
}

// Charged is what the ops command charges to a row.
func Charged(view ops.View, key ops.Key) Instances {
	return func(t *Timeline) timeline.Filter {
		work, node := ops.Instances(t.x, view, key)
		return timeline.Filter{Work: work, Node: node}
	}
}

// Modelled is the work whose roofline model passes a test. Without a device, it is the ops that have such a model.
func Modelled(test func(*roofline.Model) bool) Instances {
	return func(t *Timeline) timeline.Filter {
		a := t.roofline()
		passes := func(s *roofline.Shape) bool { return s != nil && test(&s.Model) }
		return timeline.Filter{
			Work: func(id index.WorkID) bool { return passes(a.Of(id)) },
			Node: func(id index.NodeID) bool { shape, _ := a.OfOp(id); return passes(shape) },
		}
	}
}

// Transfers are the copies that leave a device.
func Transfers() Instances {
	return func(t *Timeline) timeline.Filter {
		return timeline.Filter{Work: func(id index.WorkID) bool {
			return t.x.Work[id].Class == index.Memcpy && t.x.Copy(id).Direction != event.DeviceToDevice
		}}
	}
}

// Unmodelled is the work without a model whose row passes a test. Without a device, it is the ops that have such a row.
func Unmodelled(test func(roofline.Unmodelled) bool) Instances {
	return func(t *Timeline) timeline.Filter {
		a := t.roofline()
		passes := func(u *roofline.Unmodelled) bool { return u != nil && test(*u) }
		return timeline.Filter{
			Work: func(id index.WorkID) bool { return passes(a.UnmodelledOf(id)) },
			Node: func(id index.NodeID) bool { _, gap := a.OfOp(id); return passes(gap) },
		}
	}
}

// InPass is the device work of a pass or, without a device, its outermost ops.
func InPass(pass string) Instances {
	return func(t *Timeline) timeline.Filter {
		passes := t.x.Passes()
		if len(t.x.Work) == 0 {
			return t.outermostOps(func(id index.NodeID) bool { return passes.OfNode(id).String() == pass })
		}
		return timeline.Filter{Work: func(id index.WorkID) bool { return passes.OfWork(id).String() == pass }}
	}
}

// InServerPart are the annotations or frames that name a part of a server's step.
func InServerPart(part string) Instances {
	return func(t *Timeline) timeline.Filter {
		nodes := map[index.NodeID]bool{}
		for _, span := range t.x.ServerSpans() {
			nodes[span.Node] = nodes[span.Node] || string(span.Part) == part
		}
		return timeline.Filter{Node: func(id index.NodeID) bool { return nodes[id] }}
	}
}

// Stretches are those in the lanes of a kind whose labels pass a test. A trace
// without a device has no idle lane, so there its critical path stands in.
func Stretches(kind timeline.LaneKind, test func(timeline.Label) bool) Instances {
	return func(t *Timeline) timeline.Filter {
		wanted := kind
		if kind == timeline.Idle && len(t.x.Devices) == 0 {
			wanted = timeline.Path
		}
		return timeline.Filter{Stretch: func(lane timeline.LaneKind, s timeline.Stretch) bool { return lane == wanted && test(s.Label) }}
	}
}

// Calls are the collectives, sends and receives that pass a test. The group of one that was not matched is nil.
func Calls(test func(*comm.Part, *comm.Group) bool) Instances {
	return func(t *Timeline) timeline.Filter {
		work, nodes := map[index.WorkID]bool{}, map[index.NodeID]bool{}
		for call, part := range t.trace.parts {
			if p := t.PlaceOfCall(call); p != timeline.Nowhere && test(part, t.viewing.groupOf(part)) {
				work[t.Work(p)], nodes[t.Node(p)] = true, true
			}
		}
		return timeline.Filter{Work: func(id index.WorkID) bool { return work[id] }, Node: func(id index.NodeID) bool { return nodes[id] }}
	}
}

// CallsHoldingUp are those of Calls whose exposed time delayed an op or kernel, or nothing for "".
func CallsHoldingUp(name string, test func(*comm.Part, *comm.Group) bool) Instances {
	return func(t *Timeline) timeline.Filter {
		e := comm.MeasureExposures(t.x, t.options.Steps)
		return Calls(func(p *comm.Part, g *comm.Group) bool {
			_, call := p.Position()
			waiter := e.Waiters[e.Calls[call].Waiter]
			return e.Calls[call].Time > 0 && cmp.Or(waiter.Op, waiter.Kernel) == name && test(p, g)
		})(t)
	}
}

// Compared is what diff counts in the rows that pass a test.
func Compared(test func(diff.Key) bool) Instances {
	return func(t *Timeline) timeline.Filter {
		found := diff.InstancesOf(t.x, test)
		f := Stretches(timeline.Idle, func(timeline.Label) bool { return true })(t).Within(found.Times)
		f.Work, f.Node = workAmong(found.Work).Work, func(id index.NodeID) bool { return found.Calls[id] }
		return f
	}
}

// Allocations are the allocator's events.
func Allocations() Instances {
	return func(*Timeline) timeline.Filter {
		return timeline.Filter{Other: func(_ int, e event.Event) bool { return e.Kind() == event.Memory }}
	}
}

// Flagged are the events that a rule of validate flags.
func Flagged(rule string) Instances {
	return func(t *Timeline) timeline.Filter {
		flagged := map[int]bool{}
		for _, result := range check.Indexed(t.x, slices.DeleteFunc(check.Rules(), func(r check.Rule) bool { return r.Name != rule }), check.Options{}) {
			for v := range result.Violations() {
				flagged[v.Index] = true
			}
		}
		return timeline.Filter{
			Work:  func(id index.WorkID) bool { return flagged[t.x.WorkEventIndex(id)] },
			Node:  func(id index.NodeID) bool { return flagged[t.x.EventIndex(id)] },
			Other: func(position int, _ event.Event) bool { return flagged[position] },
		}
	}
}

// Remedied is what the remedy of a finding would change within a trace: its work,
// its waits, and the ops or frames that name its host time.
func Remedied(code string) Instances {
	return func(t *Timeline) timeline.Filter {
		x, change := t.x, diagnosis.FindRemedies(t.x, t.options).Of(code)
		work, nodes := map[index.WorkID]bool{}, map[index.NodeID]bool{}
		for _, w := range change.Work {
			work[w.ID] = true
		}
		for call := range change.SkippedWaits {
			nodes[call] = true
		}
		var unnamed []interval.Interval
		for _, h := range change.Host {
			for stretch := range x.Stretches(h.Thread, h.Interval) {
				if _, node := x.Explain(stretch); node != index.NoNode {
					nodes[node] = true
				} else {
					unnamed = append(unnamed, stretch.Interval)
				}
			}
		}
		return timeline.Filter{
			Work: func(id index.WorkID) bool { return work[id] },
			Node: func(id index.NodeID) bool { return nodes[id] },
			Stretch: func(lane timeline.LaneKind, s timeline.Stretch) bool {
				return lane == timeline.Path && s.Sort == depgraph.Untraced.String()
			},
		}.Within(interval.Union(unnamed))
	}
}
