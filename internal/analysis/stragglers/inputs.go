package stragglers

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"unique"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A step's batch shows in the shapes of its first ops, so only those are kept.
const inputsKept, opsSearched = 12, 2000

// An Input is the first tensor that an op was called with.
type Input struct {
	Op       string
	Shape    string // as in 2,048×512
	Elements float64
}

// inputFinder collects the distinct Inputs of a trace.
type inputFinder struct {
	x      *index.Index
	ids    map[Input]int32
	all    []Input
	ofCall map[opCall]int32 // or -1
}

type opCall struct {
	nameID int
	dims   event.Value
}

// firstInputs returns the input of each of the first kinds of op in a step, as positions in all.
func (f *inputFinder) firstInputs(step index.Step) (inputs []int32) {
	x := f.x
	if x.MainThread == index.NoThread {
		return nil
	}
	first, end := x.Range(x.MainThread, index.Ops)
	first += index.NodeID(sort.Search(int(end-first), func(i int) bool { return x.Nodes[int(first)+i].Start >= step.Host.Start }))
	var seen []int
	for id := first; id < min(end, first+opsSearched) && x.Nodes[id].Start < step.Host.End && len(inputs) < inputsKept; id++ {
		if !x.Is(id, event.ATenOp) || x.Is(id, event.Bookkeeping) || slices.Contains(seen, x.NameID(id)) {
			continue
		}
		seen = append(seen, x.NameID(id))
		if input, found := f.idOf(x.Event(id)); found {
			inputs = append(inputs, input)
		}
	}
	return inputs
}

// idOf returns the position in all of an op's input, if it has one.
func (f *inputFinder) idOf(op event.Event) (id int32, found bool) {
	key := opCall{op.NameID(), op.Arg(event.InputDims)}
	if id, known := f.ofCall[key]; known {
		return id, id >= 0
	}
	id = -1
	if input, found := inputOf(op); found {
		if _, known := f.ids[input]; !known {
			f.ids[input], f.all = int32(len(f.all)), append(f.all, input)
		}
		id = f.ids[input]
	}
	f.ofCall[key] = id
	return id, id >= 0
}

func inputOf(op event.Event) (input Input, found bool) {
	for shape := range op.Arg(event.InputDims).Elements() {
		var sizes []string
		input.Elements = 1
		for size := range shape.Elements() {
			sizes, input.Elements = append(sizes, table.FormatCount(size.IntOr(0))), input.Elements*float64(size.IntOr(0))
		}
		input.Op, input.Shape = unique.Make(op.Name()).Value(), strings.Join(sizes, "×")
		break
	}
	return input, input.Shape != ""
}

// largerInputs says which op has a larger input than on the peer in most of some steps, or returns "".
func largerInputs(r, peer *rank, steps []int) string {
	const notably = 1.05
	var example string
	larger := 0
	for _, s := range steps {
		ours, theirs := r.steps[s], peer.steps[s]
		for _, id := range ours.Inputs {
			own := ours.of.Inputs[id]
			at := slices.IndexFunc(theirs.Inputs, func(id int32) bool { return theirs.of.Inputs[id].Op == own.Op })
			if at < 0 {
				continue
			}
			if other := theirs.of.Inputs[theirs.Inputs[at]]; own.Elements > notably*other.Elements {
				larger, example = larger+1, fmt.Sprintf("its inputs are larger, as %s takes %s vs %s", own.Op, own.Shape, other.Shape)
				break
			}
		}
	}
	if 3*larger < 2*len(steps) {
		return ""
	}
	return example
}
