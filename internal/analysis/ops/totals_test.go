package ops

import (
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/interval"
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
