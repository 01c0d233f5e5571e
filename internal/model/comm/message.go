package comm

import (
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Message is one send or receive. A call has one, or several if it is a batch.
type Message struct {
	Call   int32 // its position in Summary.Calls
	IsSend bool
	Peer   int32 // the other rank, or event.NoPeer
	// Member is the other rank's position in a group that the trace does not
	// name, or event.NoPeer. Summary.Routes says which ranks that may be.
	Member int32
	Tag    int64
	Bytes  int64 // 0 if unknown
	// Lead is how long before its call's start it may have been posted. A host backend
	// opens its range afterwards, and the thread that the post wakes often runs in between.
	Lead int64
}

// A Route is a rank that a Message's Member may stand for.
type Route struct {
	Member, Peer int32
	Own          int32 // this rank's position in the same group
}

// A messageFinder gives calls the sends and receives that the host issued for them.
type messageFinder struct {
	*describer
	searched map[index.ThreadID]index.NodeID // where the search for a batch's ops resumes
	members  map[int32]bool
	group    GroupID // the last that a message of the call in hand named
	// enclosing has the ops that calls were launched inside. One may hold any number of them.
	enclosing map[index.NodeID]namedMessage
}

type namedMessage struct {
	Message
	group GroupID
}

// findMessages returns the messages of the calls, which are in launch order. A batch
// that names no group gets that of its messages.
func (d *describer) findMessages(calls []piece) (messages []Message, routes []Route) {
	f := messageFinder{d, map[index.ThreadID]index.NodeID{}, map[int32]bool{}, GroupID{}, map[index.NodeID]namedMessage{}}
	for i, p := range calls {
		form := d.forms[p.Form]
		if !form.Kind.IsPointToPoint() {
			continue
		}
		f.group = GroupID{}
		issued := f.of(p, &form)
		if form.Group.Name == "" && f.group.Name != "" {
			form.Group = f.group
			calls[i].Form = d.form(form)
		}
		for _, m := range issued {
			m.Call = int32(i)
			messages = append(messages, f.located(m, form.Group))
		}
	}
	return messages, f.routes()
}

func (f *messageFinder) of(p piece, form *Form) []Message {
	x := f.x
	var issued []Message
	if p.op != index.NoNode {
		issued = f.issuedUpTo(p.op, form.Kind == SendRecv)
	}
	if form.Kind == SendRecv {
		return issued
	}
	m := Message{IsSend: form.Kind == Send, Peer: event.NoPeer, Member: event.NoPeer}
	if len(issued) == 1 && issued[0].IsSend == m.IsSend {
		m = issued[0]
	}
	if peer := x.Trace.At(p.first.Position).Collective().Peer; peer != event.NoPeer {
		m.Peer = peer
	}
	m.Bytes = p.Bytes
	if op := x.Above(p.op, event.CollectiveOp); form.OnHost && op != index.NoNode {
		m.Lead = max(0, p.Start-x.Nodes[op].Start)
	}
	return []Message{m}
}

// issuedUpTo returns the message whose op encloses a node. A batch is launched
// after its ops have returned, so it takes all since the thread's last call.
func (f *messageFinder) issuedUpTo(last index.NodeID, isBatch bool) (messages []Message) {
	x, thread := f.x, f.x.Nodes[last].Thread
	first, _ := x.Range(thread, index.Ops)
	first = max(first, f.searched[thread])
	f.searched[thread] = max(first, last+1)

	if op := x.Farthest(last, "message", f.isMessage); op != index.NoNode {
		m, known := f.enclosing[op]
		if !known {
			m.Message = f.messageIn(op)
			m.group = f.group
			f.enclosing[op] = m
		}
		f.searched[thread], f.group = max(first, x.Nodes[op].Next), m.group
		return []Message{m.Message}
	}
	for id := first; isBatch && id < last; id++ {
		if f.isMessage(id) {
			messages = append(messages, f.messageIn(id))
			id = x.Nodes[id].Next - 1
		}
	}
	return messages
}

// isMessage is messageOf without the cost of reading every arg.
func (f *messageFinder) isMessage(id index.NodeID) bool {
	e := f.x.Event(id)
	if !e.Is(event.CollectiveOp) {
		return false
	}
	name := e.Name()
	if e.Is(event.CollectiveRecord) {
		name = e.CollectiveName()
	}
	kind := f.kind(name)
	return kind == Send || kind == Recv
}

// messageOf reads c10d's op for a send or receive, or the record inside it.
func (f *messageFinder) messageOf(id index.NodeID) (m Message, ok bool) {
	e := f.x.Event(id)
	if !e.Is(event.CollectiveOp) {
		return m, false
	}
	kind := f.kind(e.Name())
	m = Message{Peer: event.NoPeer, Member: event.NoPeer}
	if e.Is(event.CollectiveRecord) {
		args := e.Collective()
		kind, m.Peer = f.kind(args.Name), args.Peer
		if args.GroupName != "" && (kind == Send || kind == Recv) {
			f.group = f.groupOf(args)
		}
		m.Bytes = product(max(args.InElements, args.OutElements), event.ElementBytes(args.ElementType))
	} else if kind == Send || kind == Recv {
		m.Member, m.Tag = e.MessageAddress()
	}
	m.IsSend = kind == Send
	return m, kind == Send || kind == Recv
}

// messageIn combines what a message's op and the record inside it say.
func (f *messageFinder) messageIn(op index.NodeID) Message {
	m, _ := f.messageOf(op)
	for id := op + 1; id < f.x.Nodes[op].Next; id++ {
		if inner, ok := f.messageOf(id); ok {
			m.Peer, m.Member, m.Bytes = max(m.Peer, inner.Peer), max(m.Member, inner.Member), max(m.Bytes, inner.Bytes)
		}
	}
	return m
}

// located turns a position in a known group into a rank.
func (f *messageFinder) located(m Message, group GroupID) Message {
	if ranks := f.ranks[group.Name]; m.Peer == event.NoPeer && m.Member != event.NoPeer && int(m.Member) < len(ranks) {
		m.Peer = int32(ranks[m.Member])
	}
	if m.Peer != event.NoPeer {
		m.Member = event.NoPeer
	} else if m.Member != event.NoPeer {
		f.members[m.Member] = true
	}
	return m
}

// routes lists, for each position that messages name, the rank that has it in
// each of this rank's groups, smallest group first. Without groups it is the rank itself.
func (f *messageFinder) routes() (routes []Route) {
	if len(f.members) == 0 {
		return nil
	}
	meta := f.x.Trace.Meta()
	rank, _ := meta.Rank()
	groups := slices.DeleteFunc(meta.Groups(), func(g event.Group) bool { return !slices.Contains(g.Ranks, rank) })
	slices.SortStableFunc(groups, func(a, b event.Group) int { return len(a.Ranks) - len(b.Ranks) })
	for _, member := range slices.Sorted(maps.Keys(f.members)) {
		for _, g := range groups {
			if int(member) < len(g.Ranks) && g.Ranks[member] != rank {
				routes = append(routes, Route{member, int32(g.Ranks[member]), int32(slices.Index(g.Ranks, rank))})
			}
		}
		if len(groups) == 0 {
			routes = append(routes, Route{member, member, event.NoPeer})
		}
	}
	return routes
}
