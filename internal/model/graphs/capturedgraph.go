package graphs

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// What stands for a name where a node is compared with replayed work.
const (
	anyKernel = "" // the capture does not say which
	anyCopy   = "\x00copy"
	anyMemset = "\x00memset"
)

// A capturedGraph is the calls between a StreamBeginCapture and its end.
type capturedGraph struct {
	in    *index.Index
	begin index.NodeID
	calls []index.NodeID // one for each node, in time order
	names []string       // of the kernels, as far as they are known
	named bool           // none is anyKernel
}

// capturedGraphs takes the calls of every thread, since autograd captures on its own.
func capturedGraphs(x *index.Index) (graphs []*capturedGraph) {
	ran := map[index.NodeID]bool{}
	for _, w := range x.Work {
		ran[w.Launch] = true
	}
	var calls []index.NodeID
	for id := index.NodeID(0); int(id) < len(x.Nodes); id++ {
		if x.Nodes[id].Kind.IsAPICall() {
			calls = append(calls, id)
			id = x.Nodes[id].Next - 1 // a driver call inside it is the same call
		}
	}
	slices.SortStableFunc(calls, func(a, b index.NodeID) int { return cmp.Compare(x.Nodes[a].Start, x.Nodes[b].Start) })
	var open *capturedGraph
	for _, id := range calls {
		switch {
		case x.Is(id, event.CaptureBegin):
			open = &capturedGraph{in: x, begin: id, named: true}
		case open == nil:
		case x.Is(id, event.CaptureEnd):
			if len(open.calls) > 0 {
				graphs = append(graphs, open)
			}
			open = nil
		case !ran[id]: // a call that ran was on a stream that was not being captured
			open.add(id)
		}
	}
	return graphs
}

func (g *capturedGraph) add(call index.NodeID) {
	var name string
	switch api := g.in.Event(call); {
	case api.Is(event.CopyCall):
		name = anyCopy
	case api.Is(event.FillCall):
		name = anyMemset
	case !api.Is(event.KernelLaunch):
		return
	default:
		// Only ROCm names the kernel, but Inductor names an op after its kernel.
		name = api.Arg(event.LaunchedKernel).String()
		if op := g.in.Owner(call); name == anyKernel && g.in.Is(op, event.TritonKernel) {
			name = g.in.Name(op)
		}
	}
	g.calls, g.names, g.named = append(g.calls, call), append(g.names, name), g.named && name != anyKernel
}

var (
	captureAnnotation = lazy.Regexp(`^capture_(\d+)_(FULL|PIECEWISE)`)
	batchInFileName   = lazy.Regexp(`(?:^|[^a-z])bs[-_]?(\d+)`)
)

// describeGraphs sorts the graphs of a file that no manifest lists into sets:
// by the annotation around them or, without one, all into one.
func describeGraphs(graphs []*capturedGraph, fileName string) (sets []*graphSet) {
	for len(graphs) > 0 {
		batch, mode := graphs[0].annotated()
		n := 1
		for ; n < len(graphs); n++ {
			if b, m := graphs[n].annotated(); b != batch || m != mode {
				break
			}
		}
		members := graphs[:n]
		graphs = graphs[n:]
		if mode == "" {
			batch, mode = guessBatch(members[0], fileName), fullMode
			if n > 1 {
				mode = piecewiseMode
			}
		}
		rank, stated := members[0].in.Trace.Meta().Rank()
		if !stated {
			rank = RankOf(fileName)
		}
		sets = append(sets, &graphSet{batch, mode, rank, func() ([]*capturedGraph, error) { return members, nil }})
	}
	return sets
}

func (g *capturedGraph) annotated() (batch int, mode string) {
	for id := range g.in.Ancestry(g.in.Around(g.begin, index.Annotations)) {
		if m := captureAnnotation().FindStringSubmatch(g.in.Name(id)); m != nil {
			batch, _ = strconv.Atoi(m[1])
			return batch, m[2]
		}
	}
	return 0, ""
}

// guessBatch reads SGLang's file name, or else takes the commonest first
// dimension of the ops' inputs.
func guessBatch(g *capturedGraph, fileName string) (batch int) {
	if m := batchInFileName().FindStringSubmatch(fileName); m != nil {
		batch, _ = strconv.Atoi(m[1])
		return batch
	}
	counts := map[int]int{}
	for _, call := range g.calls {
		op := g.in.Owner(call)
		if op == index.NoNode {
			continue
		}
		for input := range g.in.Event(op).Arg(event.InputDims).Elements() {
			if dims := slices.Collect(input.Elements()); len(dims) > 1 && dims[0].IntOr(0) > 0 {
				size := int(dims[0].IntOr(0))
				counts[size]++
				if counts[size] > counts[batch] {
					batch = size
				}
			}
		}
	}
	return batch
}
