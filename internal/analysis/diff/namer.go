package diff

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A row is a key with what the key leaves out.
type row struct {
	Key
	dtype string
}

// A namer chooses the rows of one trace, and remembers what it has worked out.
type namer struct {
	x *index.Index
	// These two are only caches, so the other name ids of a graph's capture do no harm.
	names list.Tally[string, *portable]
	ops   list.Tally[signature, *row]
	roots map[*index.Index][]index.NodeID // by NodeID; see familyRoot
	forms []comm.Form
	calls map[bool][]comm.Call // by whether they are on the host
}

type signature struct {
	name        string
	dims, types event.Value
}

func (n *namer) portable(id int, name string) *portable {
	p := n.names.RowBy(id, name, nil)
	if *p == nil {
		*p = new(portableOf(name))
	}
	return *p
}

func (n *namer) portableOf(e event.Event) *portable { return n.portable(e.NameID(), e.Name()) }

// ofOp returns an op's row, and the op that stands for the call.
func (n *namer) ofOp(in *index.Index, op index.NodeID) (row, index.NodeID) {
	if root := n.familyRoot(in, op); root != index.NoNode {
		op = root
	}
	e := in.Event(op)
	s := signature{e.Name(), e.Arg(event.InputDims), e.Arg(event.InputType)}
	r := n.ops.RowBy(e.NameID(), s, nil)
	if *r == nil {
		p := n.portableOf(e)
		shape, dtype := p.shape(s.dims, s.types)
		*r = &row{Key{Name: p.name, Shape: shape}, dtype}
	}
	return **r, op
}

// familyRoot returns the outermost op of a known family at or above id, or NoNode.
func (n *namer) familyRoot(in *index.Index, id index.NodeID) index.NodeID {
	const offset = 2 // leaves 0 for a node that has not been looked at
	if id == index.NoNode {
		return id
	}
	if n.roots[in] == nil {
		n.roots[in] = make([]index.NodeID, len(in.Nodes))
	}
	known := &n.roots[in][id]
	if *known == 0 {
		root := n.familyRoot(in, in.Nodes[id].Parent)
		if root == index.NoNode && n.portableOf(in.Event(id)).family != nil {
			root = id
		}
		*known = root + offset
	}
	return *known - offset
}

// ofWork returns work's row and its call. Work without an op is a call of its own.
func (n *namer) ofWork(id index.WorkID) (r row, call index.OpCall) {
	work, label := &n.x.Work[id], n.x.GraphLabel(id)
	call = n.x.CallOf(id)
	switch {
	case work.Class == index.Communication:
		r.Name = n.collective(work.Start, false)
	case call.Op != index.NoNode:
		r, call.Op = n.ofOp(call.In, call.Op)
	case label != nil:
		r.Name = n.portable(list.NoID, label.Title()).name
	case work.Replayed:
		r.Name = "[graph replay: " + work.Class.String() + "]"
	case work.Launch == index.NoNode:
		r.Name = "[launch not in trace: " + work.Class.String() + "]"
	default:
		r.Name = "[outside any op: " + work.Class.String() + "]"
	}
	r.Kind = Kind(depgraph.CauseOf(work.Class).String())
	return r, call
}

// collective returns the kind of the last collective to start by a time, on the
// host or on a device.
func (n *namer) collective(start int64, onHost bool) string {
	if n.calls == nil {
		summary := comm.Summarise(n.x)
		n.forms, n.calls = summary.Forms, map[bool][]comm.Call{}
		for _, c := range slices.SortedStableFunc(slices.Values(summary.Calls), func(a, b comm.Call) int { return cmp.Compare(a.Start, b.Start) }) {
			n.calls[n.forms[c.Form].OnHost] = append(n.calls[n.forms[c.Form].OnHost], c)
		}
	}
	calls := n.calls[onHost]
	if after := sort.Search(len(calls), func(i int) bool { return calls[i].Start > start }); after > 0 {
		return string(n.forms[calls[after-1].Form].Kind)
	}
	return string(comm.Other)
}

// ofSegment returns the row of a time in which no device worked. In a trace without
// devices, ops get their self time, and it also returns the op or the collective.
func (n *namer) ofSegment(s depgraph.Segment) (r row, call index.NodeID) {
	switch {
	case len(n.x.Devices) > 0 && s.Work == index.NoWork:
		return row{Key: n.ofHostTime(Idle, s)}, index.NoNode
	case len(n.x.Devices) > 0: // the delayed kernel is not named, since its name differs between vendors
		return row{Key: Key{Kind: Idle, Cause: s.Cause.String(), Name: s.Cause.String()}}, index.NoNode
	case s.Cause == depgraph.InCollective:
		return row{Key: Key{Kind: Communication, Name: n.collective(n.x.Nodes[s.Node].Start, true)}}, s.Node
	case s.Cause == depgraph.InOp && n.x.Owner(s.Op) != index.NoNode:
		r, call = n.ofOp(n.x, n.x.Owner(s.Op))
		r.Kind = Compute
		return r, call
	}
	return row{Key: n.ofHostTime(Host, s)}, index.NoNode
}

func (n *namer) ofHostTime(kind Kind, a depgraph.Segment) Key {
	var name string
	switch {
	case a.Node == index.NoNode:
	case a.Cause == depgraph.InDataLoader: // its name changes with the number of workers
	case a.Cause == depgraph.InCollective:
		name = n.collective(n.x.Nodes[a.Node].Start, true)
	case n.x.Nodes[a.Node].Kind.IsAPICall():
		name = "[API call]"
	default:
		name = n.portableOf(n.x.Event(a.Node)).name
	}
	return Key{Kind: kind, Cause: a.Cause.String(), Name: cmp.Or(name, a.Cause.String())}
}
