package ops

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
)

// outermostCalls returns the work inside each slice of a kind that is in no other of its name.
func outermostCalls(x *index.Index, kind event.Kind) map[index.NodeID][]interval.Interval {
	calls := map[index.NodeID][]interval.Interval{}
	for _, w := range x.Work {
		innermost, outermost := w.Op, map[string]index.NodeID{}
		if kind == event.Annotation {
			innermost = x.Around(w.Launch, index.Annotations)
		}
		for id := range x.Ancestry(innermost) {
			outermost[x.Name(id)] = id
		}
		for _, id := range outermost {
			calls[id] = append(calls[id], w.Interval)
		}
	}
	return calls
}

func checkTotals(t *testing.T, s Summary, want map[string]int64) {
	t.Helper()
	if len(want) < 10 {
		t.Fatalf("only %d names", len(want))
	}
	for name, total := range want {
		if got := s.Rows[slices.IndexFunc(s.Rows, func(r Row) bool { return r.Name == name })].GPUTotal; got != total {
			t.Errorf("%s: got %d, want %d", name, got, total)
		}
	}
}

func TestAnOpsTotalIsTheUnionOfTheWorkInEachCall(t *testing.T) {
	for seed := range uint64(10) {
		x, want := it.Events(t, it.DeepOps(seed, 400)...), map[string]int64{}
		for id, work := range outermostCalls(x, event.Op) {
			want[x.Name(id)] += interval.Union(work).Length()
		}
		checkTotals(t, Summarise(x, ByName, nil), want)
	}
}

func TestAnAnnotationsTotalCountsWorkOnceForEachName(t *testing.T) {
	for seed := range uint64(10) {
		x, want := it.Events(t, strings.ReplaceAll(strings.Join(it.DeepOps(seed, 400), ","), "cpu_op", "user_annotation")), map[string]int64{}
		for id, work := range outermostCalls(x, event.Annotation) {
			for _, span := range work {
				want[x.Name(id)] += span.Length()
			}
		}
		checkTotals(t, Summarise(x, ByAnnotation, nil), want)
	}
}

// randomCapture explains each piece of work with some call of a capture.
type randomCapture struct {
	in     *index.Index
	random *rand.Rand
}

func (c randomCapture) Attribute(_ *index.Index, attributions []index.Attribution) []table.Warning {
	calls := c.in.CallsWith(event.KernelLaunch)
	for i := range attributions {
		attributions[i].Captured = &index.CapturedCall{In: c.in, Call: calls[c.random.IntN(len(calls))]}
	}
	return nil
}

// deepReplays returns graph launches in deep stacks, whose work was captured in stacks of the same names.
// Kernels start 2 µs apart.
func deepReplays(t *testing.T, seed uint64, category string, longestKernel int) *index.Index {
	t.Helper()
	random, text := rand.New(rand.NewPCG(seed, 3)), func(events []string) string {
		return strings.ReplaceAll(strings.Join(events, ","), "cpu_op", category)
	}
	capture := it.Events(t, text(append(it.DeepOps(seed+100, 100), it.Call("cudaStreamBeginCapture", 1, 305, 306))))
	events := slices.DeleteFunc(it.DeepOps(seed, 40), func(e string) bool { return strings.Contains(e, `"kernel"`) })
	for launch := 10; launch < 800; launch += 10 {
		for i := range 5 {
			start := launch + 5 + 2*i
			events = append(events, it.Kernel("k", 7+random.IntN(4), launch, start, start+random.IntN(1+longestKernel)))
		}
	}
	trace := it.Events(t, strings.ReplaceAll(text(events), "cudaLaunchKernel", "cudaGraphLaunch")).Trace
	return index.Build(trace, index.Options{Graphs: []index.GraphSource{randomCapture{capture, random}}})
}

func TestReplayedWorkCountsInTheOutermostOpOfEachName(t *testing.T) {
	for seed := range uint64(10) {
		x, calls := deepReplays(t, seed, "cpu_op", 20), map[index.OpCall][]interval.Interval{}
		for id, w := range x.Work {
			inner, outermost := x.CallOf(index.WorkID(id)), map[string]index.OpCall{}
			for op := range inner.In.Ancestry(inner.Op) {
				if op == inner.Op || !inner.In.EnclosesCapture(op) {
					outermost[inner.In.Name(op)] = index.OpCall{In: inner.In, Op: op, Replay: w.Launch}
				}
			}
			for op := range x.Ancestry(x.Nodes[w.Launch].Parent) {
				outermost[x.Name(op)] = index.OpCall{In: x, Op: op}
			}
			for _, call := range outermost {
				calls[call] = append(calls[call], w.Interval)
			}
		}
		want := map[string]int64{}
		for call, work := range calls {
			want[call.In.Name(call.Op)] += interval.Union(work).Length()
		}
		checkTotals(t, Summarise(x, ByName, nil), want)
	}
}

func TestReplayedWorkCountsOnceForANameAroundBothItsLaunchAndItsCapture(t *testing.T) {
	for seed := range uint64(10) {
		x, want := deepReplays(t, seed, "user_annotation", 2), map[string]int64{}
		for id, w := range x.Work {
			from, names := x.Origin(index.WorkID(id)), map[string]bool{}
			for annotation := range from.In.Ancestry(from.In.Around(from.Launch, index.Annotations)) {
				if !from.In.EnclosesCapture(annotation) {
					names[from.In.Name(annotation)] = true
				}
			}
			for annotation := range x.Ancestry(x.Around(w.Launch, index.Annotations)) {
				names[x.Name(annotation)] = true
			}
			for name := range names {
				want[name] += w.Length()
			}
		}
		checkTotals(t, Summarise(x, ByAnnotation, nil), want)
	}
}
