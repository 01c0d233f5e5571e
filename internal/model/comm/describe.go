package comm

import (
	"cmp"
	"slices"
	"unique"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A describer gathers what device work, its op and its annotation say of a call.
type describer struct {
	x       *index.Index
	groups  map[string]GroupID // from pg_config
	ranks   map[string][]int   // of those groups
	listed  []GroupID          // the same, in order
	experts *GroupID           // see expertGroup; nil until needed
	only    GroupID            // the one group of a job that has no other
	forms   []Form
	formIDs map[Form]int32
	kinds   map[string]Kind
}

func newDescriber(x *index.Index) *describer {
	d := &describer{x: x, groups: map[string]GroupID{}, ranks: map[string][]int{}, formIDs: map[Form]int32{}, kinds: map[string]Kind{}}
	groups := x.Trace.Meta().Groups()
	for _, g := range groups {
		id := GroupID{Name: g.Name, Description: g.Description, Size: g.Size}
		if len(g.Ranks) > 0 {
			id.First = g.Ranks[0]
		}
		d.groups[g.Name], d.ranks[g.Name] = id, g.Ranks
		d.listed = append(d.listed, id)
		if len(groups) == 1 {
			d.only = id
		}
	}
	return d
}

func (d *describer) form(f Form) int32 {
	f.Described = 0 // it follows from the group
	id, seen := d.formIDs[f]
	if !seen {
		id = int32(len(d.forms))
		f.Kernel = unique.Make(f.Kernel).Value()
		d.formIDs[f] = id
		f.Described = event.PurposeOfGroup(f.Group.Description).Parallelism
		d.forms = append(d.forms, f)
	}
	return id
}

// onLane notes where a collective ran, if that is the only clue to its group. A
// graph's streams are of the driver's choosing.
func (d *describer) onLane(f Form, lane int64) Form {
	if f.Group.Name == "" && len(d.groups) > 1 && !f.Kind.IsPointToPoint() && !f.InGraph {
		f.Lane = 1 + lane
	}
	return f
}

func (d *describer) ownGroups() (own []GroupID) {
	meta := d.x.Trace.Meta()
	rank, _ := meta.Rank()
	for _, g := range meta.Groups() {
		if slices.Contains(g.Ranks, rank) {
			own = append(own, d.groups[g.Name])
		}
	}
	return own
}

// kind returns the kind of the first name that tells one.
func (d *describer) kind(names ...string) Kind {
	for _, name := range names {
		kind, seen := d.kinds[name]
		if !seen {
			kind = kindOf(name)
			d.kinds[name] = kind
		}
		if kind != Other {
			return kind
		}
	}
	return Other
}

func (d *describer) hostCall(id index.NodeID) piece {
	x, n, e := d.x, d.x.Nodes[id], d.x.Event(id)
	op, step := x.Around(id, index.Ops), x.StepAt(n.Start)
	f := Form{Kind: d.kind(e.Name()), Group: d.only, Kernel: e.Name(), OnHost: true, MayReturnEarly: !e.Is(event.HostCollective)}
	f.InBarrier = f.Kind.IsPointToPoint() && x.Above(op, event.MonitoredBarrier) != index.NoNode
	// Sends and receives overlap on their thread, so their nodes are clipped.
	c := Call{Start: e.Start(), Duration: e.Duration(), Step: stepNumber(x, step)}
	args := e.Collective()
	if args.Name == "" && f.MayReturnEarly { // a host backend's thread can be in another call's op
		args = recordAbove(x, op)
	}
	d.apply(args, &f, &c)
	if args.Name == "" {
		c.Bytes = wholeSize(f.Kind, inputBytes(e), f.Group.Size)
	}
	c.Form = d.form(d.onLane(f, int64(n.Thread)))
	return piece{c, FirstEvent{x.EventIndex(id), step, n.Start, op}, index.NoNode, op}
}

// deviceWork describes a kernel or copy of class Communication.
func (d *describer) deviceWork(id index.WorkID) piece {
	x, w, e := d.x, d.x.Work[id], d.x.WorkEvent(id)
	p := piece{
		Call:  Call{Start: w.Start, Duration: w.Length(), Step: stepNumber(x, w.Step)},
		first: FirstEvent{x.WorkEventIndex(id), w.Step, w.Start, w.Launch}, owner: index.NoNode, op: w.Launch,
	}
	if w.Launch != index.NoNode {
		p.first.Launched = w.Call.Start
	}
	f := Form{Kernel: e.Name(), InGraph: w.Replayed, ByCopies: e.Kind() == event.Memcpy}
	annotation := index.NoNode
	if !f.InGraph {
		annotation = backendCallAround(x, w.Launch)
		p.owner = annotation
		if annotation == index.NoNode {
			p.owner = x.Above(w.Op, event.CollectiveRecord)
		}
		if p.owner != index.NoNode || e.Is(event.NCCLKernel) {
			f.Group = d.only // other kernels, such as a server's own all-reduce, bypass the groups
		}
	}
	args := d.argsOf(id)
	f.Kind = d.kind(args.Name, x.Name(annotation), e.Name())
	if f.Kind.MovesTokens() {
		if d.experts == nil {
			group := d.expertGroup()
			d.experts = &group
		}
		f.Group, f.Use = *d.experts, event.ExpertParallel
	}
	d.apply(args, &f, &p.Call)
	if p.Bytes == 0 && !f.InGraph {
		p.Bytes = d.bytesFromShapes(f, annotation, w.Op)
	}
	if f.InGraph && (f.HasID || f.ByCopies) {
		// A label's number joins the pieces of one replay, but every replay repeats it.
		p.owner, f.HasID = w.Launch, false
	}
	p.Form = d.form(d.onLane(f, w.Stream))
	return p
}

// argsOf looks for a collective's args on its work, then on the label of its
// graph node, and then on the op that launched or captured it.
func (d *describer) argsOf(id index.WorkID) event.CollectiveArgs {
	own := d.x.WorkEvent(id).Collective()
	if own.Name != "" {
		return own
	}
	if label := d.x.GraphLabel(id); label != nil && label.Args.Name != "" {
		return label.Args
	}
	from := d.x.Origin(id)
	if record := recordAbove(from.In, from.Op); record.Name != "" {
		return record
	}
	return own
}

func recordAbove(x *index.Index, op index.NodeID) event.CollectiveArgs {
	if record := x.Above(op, event.CollectiveRecord); record != index.NoNode {
		return x.Event(record).Collective()
	}
	return event.CollectiveArgs{Peer: event.NoPeer}
}

func (d *describer) groupOf(args event.CollectiveArgs) GroupID {
	return cmp.Or(d.groups[args.GroupName], GroupID{args.GroupName, args.GroupDescription, args.GroupSize, args.FirstRank})
}

func (d *describer) apply(args event.CollectiveArgs, f *Form, c *Call) {
	if args.GroupName != "" {
		f.Group = d.groupOf(args)
	}
	f.Group.Size = cmp.Or(f.Group.Size, args.GroupSize)
	c.ID, f.HasID = args.ID, args.HasID
	elements := args.InElements
	if f.Kind != AllToAll {
		elements = max(elements, args.OutElements)
	}
	c.Bytes = product(elements, event.ElementBytes(args.ElementType))
}

func (d *describer) bytesFromShapes(f Form, annotation, op index.NodeID) int64 {
	if gather := d.x.Above(op, event.OutputFirst); gather != index.NoNode {
		return inputBytes(d.x.Event(gather))
	}
	if annotation != index.NoNode {
		return wholeSize(f.Kind, inputBytes(d.x.Event(annotation)), f.Group.Size)
	}
	if f.Kind == AllReduce && d.kind(d.x.Name(op)) == AllReduce {
		return inputBytes(d.x.Event(op))
	}
	return 0
}

// wholeSize turns the size of a rank's input into that of the collective.
func wholeSize(kind Kind, input int64, members int) int64 {
	switch kind {
	case AllGather, Gather:
		return product(input, int64(members))
	case Scatter, Barrier, SendRecv, Other:
		return 0
	default:
		return input
	}
}
