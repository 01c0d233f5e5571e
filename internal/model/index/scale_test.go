package index_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

func TestTheNumberOfCoresDoesNotChangeTheIndex(t *testing.T) {
	job, err := simulate.Run(simulate.Config{Steps: 14, Model: simulate.Model{Layers: 32}, Detail: simulate.Detail{Stacks: true}})
	if err != nil {
		t.Fatal(err)
	}
	var text bytes.Buffer
	if err := job.WriteRank(&text, 0); err != nil {
		t.Fatal(err)
	}
	build := func(cores int) *index.Index {
		trace, err := importer.Load(t.Context(), source.FromBytes("job.json", text.Bytes()), event.ReadOptions{Jobs: cores})
		if err != nil {
			t.Fatal(err)
		}
		return index.Build(trace, index.Options{})
	}
	facts := func(x *index.Index) []any {
		all := []any{x.Threads, x.Nodes, x.Links.Work, x.Devices, x.Steps}
		for id, w := range x.Work { // without the ids of names, which do differ
			all = append(all, x.WorkEventIndex(index.WorkID(id)), w.Interval, w.Call, w.Stream, w.Launch, w.Op, w.Step, w.Class)
		}
		return all
	}
	one, many := build(1), build(64)
	if parts := len(many.Trace.Parts(event.AllKinds, 0)); parts < 8 {
		t.Fatalf("only %d parts", parts)
	}
	if !reflect.DeepEqual(facts(one), facts(many)) {
		t.Error("the indexes differ")
	}
}

func TestSearchesOfDeepTreesAgreeWithAWalk(t *testing.T) {
	x := it.Events(t, it.DeepOps(1, 1500)...)
	r, deepest := rand.New(rand.NewPCG(1, 2)), 0
	first := func(ids []index.NodeID, wanted func(index.NodeID) bool) index.NodeID {
		if at := slices.IndexFunc(ids, wanted); at >= 0 {
			return ids[at]
		}
		return index.NoNode
	}
	for range 500 {
		id, other := index.NodeID(r.IntN(len(x.Nodes))), index.NodeID(r.IntN(len(x.Nodes)))
		above, aboveOther := slices.Collect(x.Ancestry(id)), slices.Collect(x.Ancestry(other))
		deepest = max(deepest, len(above))
		isRare := func(id index.NodeID) bool { return id%200 == 7 }
		if got, want := x.Nearest(id, "rare", isRare), first(above, isRare); got != want {
			t.Fatalf("nearest above %d: got %d, want %d", id, got, want)
		}
		isCommon := func(id index.NodeID) bool { return slices.Contains(aboveOther, id) }
		if got, want := x.CommonAncestor(id, other), first(above, isCommon); got != want {
			t.Fatalf("above %d and %d: got %d, want %d", id, other, got, want)
		}
		time, open := x.Nodes[id].End, index.NoNode
		for id := range index.NodeID(len(x.Nodes)) {
			if x.Nodes[id].Contains(time) {
				open = id
			}
		}
		if got := x.At(0, index.Ops, time); got != open {
			t.Fatalf("open at %d: got %d, want %d", time, got, open)
		}
	}
	if deepest < 200 {
		t.Fatalf("the tree is only %d deep", deepest)
	}
}

func TestClimbingAsksAboutFewNodes(t *testing.T) {
	const depth = 4000
	var events []string
	for level := range depth {
		events = append(events, it.Op("block", 1+level, 1+2*depth-level))
	}
	x := it.Events(t, events...)
	for _, want := range []index.NodeID{0, 1, 1023, 2500} {
		asked := 0
		got := x.Climb(depth-1, func(id index.NodeID) bool {
			asked++
			return id <= want
		})
		if got != want || asked > 120 {
			t.Errorf("got %d after %d questions, want %d", got, asked, want)
		}
	}
}

func TestCyclesAreFoundAmongManyAutogradThreads(t *testing.T) {
	var events []string
	for step := range 40 {
		start := 100 + 100*step
		events = append(events, it.Annotation(fmt.Sprintf("ProfilerStep#%d", step), start, start+100), it.Op("aten::mm", start+1, start+10),
			it.Host("cpu_op", event.BackwardPrefix+"MmBackward0", 2+step, start+20, start+30))
		if step%4 == 3 {
			events = append(events, it.Annotation("Optimizer.step#SGD.step", start+50, start+60))
		}
	}
	x := it.Events(t, events...)
	if apart := x.ByMicrobatch(); len(x.Steps) != 10 || len(apart.Steps) != 40 || &apart.Nodes[0] != &x.Nodes[0] {
		t.Errorf("got %d cycles and %d microbatches, want 10 and 40 over the same trees", len(x.Steps), len(apart.Steps))
	}
}
