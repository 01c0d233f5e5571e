package index_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
)

const micro = 1000

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func nodeNamed(t *testing.T, x *index.Index, name string) index.NodeID {
	t.Helper()
	for id := range index.NodeID(len(x.Nodes)) {
		if x.Name(id) == name {
			return id
		}
	}
	t.Fatalf("no node is named %s", name)
	return index.NoNode
}

// outline writes the trees from first up to end as in "a 1-9 (b 2-3)".
func outline(x *index.Index, first, end index.NodeID) string {
	var parts []string
	for id := first; id < end; id = x.Nodes[id].Next {
		n := x.Nodes[id]
		parts = append(parts, fmt.Sprintf("%s %d-%d", x.Name(id), n.Start/micro, n.End/micro))
		if n.Next > id+1 {
			parts = append(parts, "("+outline(x, id+1, n.Next)+")")
		}
	}
	return strings.Join(parts, " ")
}

func TestNesting(t *testing.T) {
	for name, c := range map[string]struct {
		events []string
		want   string
	}{
		"child overhangs":             {[]string{it.Op("a", 10, 20), it.Op("b", 15, 21)}, "a 10-20 (b 15-20)"},
		"sibling begins early":        {[]string{it.Op("a", 10, 20), it.Op("b", 19, 30)}, "a 10-19 b 19-30"},
		"early sibling clips a child": {[]string{it.Op("a", 10, 20), it.Op("b", 12, 20), it.Op("c", 19, 30)}, "a 10-19 (b 12-19) c 19-30"},
		"back to back":                {[]string{it.Op("a", 10, 20), it.Op("b", 20, 30)}, "a 10-20 b 20-30"},
		"same start":                  {[]string{it.Op("b", 10, 15), it.Op("a", 10, 20)}, "a 10-20 (b 10-15)"},
		"call rounded longer":         {[]string{it.Call("call", 1, 10, 21), it.Op("a", 10, 20)}, "a 10-20 (call 10-20)"},
		"call is a point on the end":  {[]string{it.Op("a", 10, 20), it.Call("call", 1, 20, 20)}, "a 10-20 (call 20-20)"},
		"op is a point on the end":    {[]string{it.Op("a", 10, 20), it.Op("b", 20, 20)}, "a 10-20 b 20-20"},
		"layers are apart":            {[]string{it.Op("a", 10, 20), it.Annotation("n", 5, 15)}, "a 10-20 n 5-15"},
		"annotation filed under ops":  {[]string{it.Op("Optimizer.step#SGD.step", 5, 30), it.Op("a", 10, 20)}, "a 10-20 Optimizer.step#SGD.step 5-30"},
		"threads are apart":           {[]string{it.Op("a", 10, 20), it.Host("cpu_op", "b", 2, 12, 15)}, "a 10-20 b 12-15"},
	} {
		for range 2 {
			x := it.Events(t, c.events...)
			same(t, name, outline(x, 0, index.NodeID(len(x.Nodes))), c.want)
			slices.Reverse(c.events)
		}
	}
}

func TestJumblesNestExactly(t *testing.T) {
	for seed := range uint64(100) {
		x := it.Events(t, it.Jumble(seed)...)
		for id := range index.NodeID(len(x.Nodes)) {
			at := x.Nodes[id].Start
			for child := range x.Children(id) {
				if n := x.Nodes[child]; n.Parent != id || n.Start < at || n.End < n.Start || n.End > x.Nodes[id].End {
					t.Fatalf("seed %d: %s", seed, outline(x, id, x.Nodes[id].Next))
				}
				at = x.Nodes[child].End
			}
		}
		checkTiling(t, x)
	}
}

func TestOwnersOfWork(t *testing.T) {
	op := func(name string, start, end int) string {
		return it.Host("cpu_op", name, 1, start, end, `"External id":5`)
	}
	stray := func(correlation int) string {
		return it.Host("cuda_runtime", "cudaLaunchKernel", 9, 12, 14, fmt.Sprintf(`"External id":5,"correlation":%d`, correlation))
	}
	for name, c := range map[string]struct {
		events      []string
		correlation int
		want        string
	}{
		"innermost":              {[]string{it.Op("a", 5, 30), it.Op("b", 10, 20), it.Launch(1, 12, 14)}, 1, "b"},
		"cuDNN's execute":        {[]string{it.Op("a", 5, 30), it.Op("execute", 10, 20), it.Launch(1, 12, 14)}, 1, "a"},
		"graph launch":           {[]string{it.Op("a", 5, 30), it.Call("cudaGraphLaunch", 1, 12, 14)}, 1, ""},
		"no launch":              {[]string{it.Op("a", 5, 30)}, 1, ""},
		"stray":                  {[]string{op("a", 10, 20), stray(1)}, 1, "a"},
		"stray after its op":     {[]string{op("a", 5, 10), stray(1)}, 1, ""},
		"id is the correlation":  {[]string{op("a", 10, 20), stray(5)}, 5, ""},
		"op of another process":  {[]string{it.Slice("cpu_op", "a", 200, 1, 10, 20, `"External id":5`), stray(1)}, 1, ""},
		"id in two processes":    {[]string{op("a", 10, 20), it.Slice("cpu_op", "b", 200, 1, 10, 20, `"External id":5`), stray(1)}, 1, "a"},
		"correlation used again": {[]string{it.Op("a", 1, 5), it.Launch(1, 2, 3), it.Op("b", 10, 20), it.Launch(1, 12, 14), it.Op("c", 60, 70), it.Launch(1, 62, 64)}, 1, "b"},
	} {
		x := it.Events(t, append(c.events, it.Kernel("k", 7, c.correlation, 40, 50))...)
		same(t, name, x.Name(x.Work[0].Op), c.want)
	}
}

func TestCopies(t *testing.T) {
	x := it.Events(t,
		it.Device("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", 7, 1, 10, 11, `"bytes":8`),
		it.Host("cuda_runtime", "hipMemcpyAsync", 1, 1, 2, `"correlation":2,"size":512`), it.Device("gpu_memcpy", "CopyHostToDevice", 7, 2, 12, 13),
		it.Device("gpu_memcpy", "MEMORY_COPY_DEVICE_TO_DEVICE", 7, 3, 14, 15, `"bytes":9223372036854775807`),
		it.Device("gpu_memcpy", "copy", 7, 4, 16, 17, `"bytes":-1`))
	var got []string
	for id := range index.WorkID(len(x.Work)) {
		size, known := x.Bytes(id)
		got = append(got, fmt.Sprint(x.Direction(id), " ", size, known, x.IsKernel(id)))
	}
	same(t, "copies", got, []string{"DtoH 8 true false", "HtoD 512 true false", "DtoD 0 false false", "unknown 0 false false"})
}

func TestWhatTheIndexKeepsOfEventsAgreesWithThem(t *testing.T) {
	for seed := range uint64(20) {
		x := it.Events(t, append(it.Jumble(seed), it.Op("ProfilerStep#1", 0, 9), it.Op("aten::mm", 1, 2))...)
		for _, traits := range []event.Traits{event.BlockingCall, event.StepRange | event.CommRange, event.KernelLaunch, event.ATenOp | event.StreamWaitCall} {
			var want []index.NodeID
			for id := range index.NodeID(len(x.Nodes)) {
				same(t, "name", x.Name(id), x.Event(id).Name())
				if x.Event(id).Is(traits) {
					want = append(want, id)
				}
			}
			same(t, "nodes with traits", slices.Collect(x.NodesWith(traits)), want)
		}
		for id, w := range x.Work {
			same(t, "name of work", x.WorkName(index.WorkID(id)), x.WorkEvent(index.WorkID(id)).Name())
			if w.Launch != index.NoNode {
				same(t, "call", w.Call, x.Nodes[w.Launch].Interval)
			}
		}
	}
}
