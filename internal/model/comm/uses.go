package comm

import (
	"cmp"
	"slices"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// markUses gives each collective's form the parallelism that the code which issued it shows.
// The calls are in launch order.
func (d *describer) markUses(calls []piece) {
	u := useFinder{x: d.x}
	d.findIssuers(calls, u.of)
	for i := range calls {
		p := &calls[i]
		if kind := d.forms[p.Form].Kind; kind == AllReduce || kind == AllGather || kind == ReduceScatter {
			d.setUse(p, u.of(p.first.Issuer))
		}
	}
}

func (d *describer) setUse(p *piece, use event.Parallelism) {
	if form := d.forms[p.Form]; use != 0 && form.Use != use {
		form.Use = use
		p.Form = d.form(form)
	}
}

// findIssuers finds the op that issued each collective of a worker thread, such as gloo's.
// Workers take calls in order, but each group has its own, so of several ops that are pending
// at once the oldest is believed only if all have the same use.
func (d *describer) findIssuers(calls []piece, use func(index.NodeID) event.Parallelism) {
	x := d.x
	onWorker := func(p piece) bool {
		f := &d.forms[p.Form]
		return f.OnHost && !f.MayReturnEarly && !f.Kind.IsPointToPoint()
	}
	if !slices.ContainsFunc(calls, onWorker) {
		return
	}
	// gloo carries a reduce-scatter out as an all-reduce.
	queueOf := func(kind Kind) Kind {
		if kind == ReduceScatter {
			return AllReduce
		}
		return kind
	}
	var ops []index.NodeID
	for id := range x.NodesWith(event.CollectiveOp) {
		if x.Nodes[id].Kind == event.Op && event.IssuesCollective(x.Name(id)) {
			ops = append(ops, id)
		}
	}
	slices.SortStableFunc(ops, func(a, b index.NodeID) int { return cmp.Compare(x.Nodes[a].Start, x.Nodes[b].Start) })
	const compared = 16 // keeps this linear
	pending := map[Kind][]index.NodeID{}
	for i := range calls {
		p := &calls[i]
		if !onWorker(*p) {
			continue
		}
		for ; len(ops) > 0 && x.Nodes[ops[0]].Start <= p.Start; ops = ops[1:] {
			kind := queueOf(d.kind(x.Name(ops[0])))
			pending[kind] = append(pending[kind], ops[0])
		}
		kind := queueOf(d.forms[p.Form].Kind)
		p.first.Issuer = index.NoNode
		if queue := pending[kind]; len(queue) > 0 {
			if !slices.ContainsFunc(queue[1:min(len(queue), compared)], func(op index.NodeID) bool { return use(op) != use(queue[0]) }) {
				p.first.Issuer = queue[0]
			}
			pending[kind] = queue[1:]
		}
	}
}

// A useFinder tells the calls of DDP and FSDP from others.
type useFinder struct {
	x                *index.Index
	searched, hasDDP bool
}

func (u *useFinder) of(issuer index.NodeID) event.Parallelism {
	x := u.x
	shards := func(id index.NodeID) bool { return event.ShardsWeights(x.Name(id)) }
	if x.Nearest(x.Around(issuer, index.Annotations), "shards weights", shards) != index.NoNode {
		return event.DataParallel
	}
	if x.InBackward(issuer) && event.TrainingRoleOf(x.Name(x.Above(issuer, event.BackwardFunction))) == event.GradientStore && u.runsDDP() {
		return event.DataParallel
	}
	return 0
}

func (u *useFinder) runsDDP() bool {
	if x := u.x; !u.searched && x.MainThread != index.NoThread {
		for id, end := x.Range(x.MainThread, index.Annotations); id < end && !u.hasDDP; id++ {
			u.hasDDP = event.IsDDP(x.Name(id))
		}
	}
	u.searched = true
	return u.hasDDP
}

// Parallelism says what the group's calls of one kind are for: by its description,
// or else by what they are seen to do.
func (g *Group) Parallelism(kind Kind) event.Parallelism {
	return cmp.Or(g.described, g.uses[kind])
}

// findUses notes what the groups are seen to do. One call is enough in a group that the
// calls name. Where the group was inferred, it may really be several, so all must agree.
func (r *Result) findUses() {
	note := func(g *Group, kind Kind, use event.Parallelism, isNamed bool) {
		if g.uses == nil {
			g.uses = map[Kind]event.Parallelism{}
		}
		switch before, seen := g.uses[kind]; {
		case !seen || isNamed && before == 0:
			g.uses[kind] = use
		case !isNamed && before != use:
			g.uses[kind] = 0
		}
	}
	for _, c := range r.Collectives {
		var use event.Parallelism
		for _, p := range c.Parts {
			use = cmp.Or(use, p.Form.Use)
		}
		note(c.Group, c.Kind, use, c.Method != Inferred)
	}
	for _, g := range r.Groups {
		g.described = event.PurposeOfGroup(g.Description).Parallelism
		for _, p := range g.Messages {
			if p.CarriesData() && r.rank(p.Rank).Stage != NoStage {
				note(g, p.Form.Kind, event.PipelineParallel, true)
			}
		}
	}
}
