package depgraph_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
)

func splitOf(x *index.Index) string {
	return spell(x, depgraph.Of(x).Split(x.Devices...).Segments(x.Steps[0].Window))
}

func TestSplitWithoutDevices(t *testing.T) {
	x := it.Events(t, it.Annotation("enumerate(DataLoader)#next", 10, 100), it.Op("aten::mm", 100, 500),
		it.Host("user_annotation", "gloo:all_reduce", 2, 400, 2000), it.Op("aten::add", 2050, 2100))
	const want = "dataloader enumerate(DataLoader)#next 90, op aten::mm 400, collective gloo:all_reduce 1500, untraced 50, op aten::add 50"
	if got := splitOf(x); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Each microsecond is checked against a search of all the work.
func TestBusyTimeGoesToTheFirstOfTheForemostKind(t *testing.T) {
	const length = 200
	names := []string{"gemm", "ncclKernel_AllReduce", "Memcpy HtoD"} // foremost first
	causes := []depgraph.Cause{depgraph.Compute, depgraph.Communication, depgraph.Memcpy}
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 3))
		var events []string
		var owner [2 * length]string
		var ownerKind [2 * length]int
		starts := r.Perm(length)[:1+r.IntN(15)]
		slices.Sort(starts)
		for i, start := range starts {
			kind, end := r.IntN(3), start+r.IntN(50)
			name := fmt.Sprint(names[kind], " ", i)
			events = append(events, it.Device([]string{"kernel", "kernel", "gpu_memcpy"}[kind], name, i, i+1, 1+start, 1+end))
			for at := 1 + start; at <= end; at++ {
				if owner[at] == "" || kind < ownerKind[at] {
					owner[at], ownerKind[at] = name, kind
				}
			}
		}
		x, start := it.Events(t, events...), int64(r.IntN(length))
		window := interval.Interval{Start: 1000 * start, End: 1000 * (start + int64(r.IntN(length)))}
		segments := depgraph.Of(x).Split(x.Devices...).Segments(window)
		checkTiles(t, "the split", segments, window)
		for s := range segments {
			for at := s.Start / 1000; at < s.End/1000; at++ {
				if s.Name(x) != owner[at] || s.IsWork() && s.Cause != causes[ownerKind[at]] {
					t.Fatalf("seed %d: at %d µs, got %s %q, want %q", seed, at, s.Cause, s.Name(x), owner[at])
				}
			}
		}
	}
}

func TestCoarseSplitHasTheSameSums(t *testing.T) {
	for seed := range uint64(300) {
		x := it.Events(t, it.Jumble(seed)...)
		split := depgraph.Of(x).Split(x.Devices...)
		fine, coarse := split.Sum(x.Extent, func(depgraph.Segment) {}), split.Coarse().Sum(x.Extent, func(depgraph.Segment) {})
		for _, cause := range []depgraph.Cause{depgraph.InDataLoader, depgraph.InSync, depgraph.InOp, depgraph.InPython, depgraph.InAnnotation, depgraph.Untraced} {
			if time := fine.Causes[cause]; time > 0 {
				fine.Causes[depgraph.OnThread] += time
				fine.Causes[cause] = 0
			}
		}
		if !reflect.DeepEqual(coarse, fine) {
			t.Fatalf("seed %d:\n got %+v\nwant %+v", seed, coarse, fine)
		}
	}
}

func TestLostWorkIsNotBlamedOnTheHost(t *testing.T) {
	x := it.Events(t, it.Op("aten::mm", 10, 400), it.Launch(1, 10, 12), it.Kernel("a", 7, 1, 20, 50),
		it.Launch(2, 100, 102), // its kernel is lost
		it.Launch(3, 200, 202), it.Kernel("c", 7, 3, 210, 250))
	const want = "launch_latency cudaLaunchKernel 10, compute a 30, op aten::mm 50, lost_work 110, compute c 40, op aten::mm 150"
	if got := splitOf(x); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWorkWithoutATimestampMakesNoGap(t *testing.T) {
	const at = 600_000_000
	x := it.Events(t, it.Launch(1, at, at+5), it.Kernel("a", 7, 1, at+10, at+60), it.Launch(2, at+20, at+25), it.Kernel("untimed", 7, 2, 0, 50))
	if got, want := splitOf(x), "launch_latency cudaLaunchKernel 10, compute a 50"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
