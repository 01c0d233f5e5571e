package comm

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// An Exchange is two calls: one brings tokens to a rank's experts, and the other takes them back.
type Exchange struct {
	Dispatch, Combine int32 // positions in Summary.Calls
	Tokens            int64 // the rows that came, or NoTokens
}

// NoTokens stands for a count of tokens that the trace does not give.
const NoTokens = -1

// Exchanges returns those of a trace, in the order in which they end. They must not be changed.
func Exchanges(x *index.Index) []Exchange { return index.Derived(x, summarise).exchanges }

// findExchanges pairs each combine with the dispatch before it, and each all-to-all with one
// whose splits it mirrors. The calls are in launch order.
func (d *describer) findExchanges(calls []piece) (exchanges []Exchange) {
	type outward struct {
		call   int
		splits event.Splits
	}
	const remembered = 8 // others may go out in between, such as the tokens' weights
	var open []outward
	dispatch := -1
	add := func(from, to int, tokens int64) {
		exchanges = append(exchanges, Exchange{int32(from), int32(to), tokens})
	}
	for i := range calls {
		switch d.forms[calls[i].Form].Kind {
		case Dispatch: // of one that sends and receives in two kernels, the second counts
			dispatch = i
		case Combine:
			if dispatch >= 0 {
				add(dispatch, i, NoTokens)
			}
			dispatch = -1
		case AllToAll:
			splits, rows := d.splitsOf(&calls[i])
			if splits.Sent == nil {
				continue
			}
			at := slices.IndexFunc(open, func(o outward) bool { return d.returns(&calls[o.call], &calls[i], o.splits, splits) })
			if at < 0 {
				open = slices.Insert(open[:min(len(open), remembered-1)], 0, outward{i, splits})
				continue
			}
			add(open[at].call, i, rows)
			open = slices.Delete(open, at, at+1)
		}
	}
	return exchanges
}

// splitsOf also returns the rows that an all-to-all sends, or NoTokens. Equal parts have no
// splits, and the profiler shortens long lists. In a group of experts, the totals then stand in.
func (d *describer) splitsOf(p *piece) (splits event.Splits, rows int64) {
	rows = NoTokens
	x, issuer := d.x, p.first.Issuer
	isRecord := func(id index.NodeID) bool { return x.Is(id, event.CollectiveRecord) }
	issues := func(id index.NodeID) bool { return event.IssuesCollective(x.Name(id)) }
	hasSplits := func(id index.NodeID) bool { return (isRecord(id) || issues(id)) && x.Event(id).Splits().Sent != nil }
	if id := x.Nearest(issuer, "has splits", hasSplits); id != index.NoNode {
		splits = x.Event(id).Splits()
		return splits, stats.Sum(splits.Sent)
	}
	if id := x.Farthest(issuer, "has rows", func(id index.NodeID) bool { return issues(id) && !isRecord(id) }); id != index.NoNode {
		const input = 1 // the output comes first
		rows = RowsOf(x.Event(id), input)
	}
	if d.forms[p.Form].Described == event.ExpertParallel {
		if args := recordAbove(d.x, p.first.Issuer); args.InElements > 0 || args.OutElements > 0 {
			splits = event.Splits{Sent: []int64{args.InElements}, Received: []int64{args.OutElements}}
		}
	}
	return splits, rows
}

// RowsOf returns the rows of an op's input if that is a matrix, or NoTokens.
func RowsOf(op event.Event, input int) int64 {
	if shapes := slices.Collect(op.Arg(event.InputDims).Elements()); input < len(shapes) {
		if sizes := slices.Collect(shapes[input].Elements()); len(sizes) == 2 {
			return max(NoTokens, sizes[0].IntOr(NoTokens))
		}
	}
	return NoTokens
}

// returns reports whether an all-to-all sends back the rows that another brought. An
// all-to-all's own gradient does that too, but in another pass.
func (d *describer) returns(out, back *piece, went, came event.Splits) bool {
	sent, returned := stats.Sum(went.Sent), stats.Sum(came.Sent)
	// One direction may be quantised, but weights and indices are far narrower than tokens.
	widths := float64(out.Bytes) * float64(returned) / (float64(back.Bytes) * float64(sent))
	return slices.Equal(went.Sent, came.Received) && slices.Equal(went.Received, came.Sent) &&
		(out.Bytes == 0 || back.Bytes == 0 || widths >= 0.25 && widths <= 4) && out.Step == back.Step &&
		d.forms[out.Form].Group == d.forms[back.Form].Group && d.x.InBackward(out.first.Issuer) == d.x.InBackward(back.first.Issuer)
}

// markExchanges takes the all-to-alls of exchanges for experts' if the rank has experts.
func (d *describer) markExchanges(calls []piece, exchanges []Exchange) {
	if len(exchanges) == 0 || len(ExpertWork(d.x)) == 0 {
		return
	}
	for _, e := range exchanges {
		d.setUse(&calls[e.Dispatch], event.ExpertParallel)
		d.setUse(&calls[e.Combine], event.ExpertParallel)
	}
}

// ExpertWork returns the kernels that are named for experts or grouped products, or whose ops are.
// It must not be changed.
func ExpertWork(x *index.Index) []index.WorkID { return index.Derived(x, findExpertWork) }

type expertWork []index.WorkID

func findExpertWork(x *index.Index) (work expertWork) {
	known := map[string]bool{}
	isGrouped := func(name string) bool {
		grouped, seen := known[name]
		if !seen {
			grouped = event.IsGroupedProduct(name)
			known[name] = grouped
		}
		return grouped
	}
	for id := range index.WorkID(len(x.Work)) {
		w := &x.Work[id]
		if !w.OnTimeline || !w.Class.IsMatrix() {
			continue
		}
		if from := x.Origin(id); w.Class == index.MoE || isGrouped(x.WorkName(id)) || isGrouped(from.In.Name(from.Op)) {
			work = append(work, id)
		}
	}
	return work
}

// expertGroup returns the group in which a library such as DeepEP, whose kernels name
// none, moves tokens: the widest that is described as the experts', or the only one.
func (d *describer) expertGroup() GroupID {
	group := GroupID{Description: expertsDescription}
	if d.only.Name != "" {
		return d.only
	}
	rank, _ := d.x.Trace.Meta().Rank()
	for _, g := range d.listed {
		isOwn := len(d.ranks[g.Name]) == 0 || slices.Contains(d.ranks[g.Name], rank)
		if isOwn && g.Size > max(1, group.Size) && event.PurposeOfGroup(g.Description).Parallelism == event.ExpertParallel {
			group = g
		}
	}
	return group
}

// expertsDescription is that of the ranks which are taken to move tokens together.
const expertsDescription = "experts"
