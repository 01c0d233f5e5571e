package collectives

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// A rankLoad adds up the loads of one rank.
type rankLoad struct {
	rank, exchanges, busiest int
	tokens, time             spread
	untold                   bool // some forward exchange has no count of tokens
}

// A spread adds up a quantity, and for the exchanges that can be compared, its mean and
// its greatest value in the rank's group.
type spread struct {
	all             int64
	own, mean, most float64
}

func spreadOf(group []int64) spread {
	return spread{mean: float64(stats.Sum(group)) / float64(len(group)), most: float64(slices.Max(group))}
}

func (s *spread) add(own int64, group spread) {
	s.own, s.mean, s.most = s.own+float64(own), s.mean+group.mean, s.most+group.most
}

func (s spread) ratio() any { return table.If(s.mean > 0, s.own/s.mean) }

// compareLoads compares the members of each exchange. Sums over a trace would hide
// that the busiest rank changes from layer to layer.
func compareLoads(r *comm.Result, traces []pertrace.Result[Summary]) []rankLoad {
	type member struct {
		Load
		rank int
	}
	// Without exchanges, the ranks of a stage hold the same layers.
	type exchange struct {
		dispatch *comm.Collective
		role     string
	}
	var ranks list.Tally[int, rankLoad]
	var exchanges list.Tally[exchange, []member]
	roles, offset := map[int]string{}, 0
	for _, rank := range r.Ranks {
		roles[rank.Rank] = rank.Role
	}
	for i, t := range traces {
		if i > 0 && traces[i-1].Rank != t.Rank {
			offset = 0
		}
		for _, load := range t.Value.Loads {
			own, key := ranks.Row(t.Rank, rankLoad{rank: t.Rank}), exchange{role: roles[t.Rank]}
			own.time.all += load.Time
			if !load.Backward {
				own.tokens.all, own.untold = own.tokens.all+load.Tokens, own.untold || load.Tokens == comm.NoTokens
			}
			if load.Dispatch != noCall {
				own.exchanges, key = own.exchanges+1, exchange{dispatch: r.PartsOf(t.Rank)[offset+int(load.Dispatch)].Collective}
			}
			if members := exchanges.Row(key, nil); len(*members) > 0 && (*members)[len(*members)-1].rank == t.Rank {
				(*members)[len(*members)-1].Time += load.Time
			} else {
				*members = append(*members, member{load, t.Rank})
			}
		}
		offset += len(t.Value.Exposures.Calls)
	}
	for _, members := range exchanges.Rows {
		if len(members) < 2 {
			continue
		}
		times, tokens := stats.Of(members, func(m member) int64 { return m.Time }), stats.Of(members, func(m member) int64 { return m.Tokens })
		time, counted := spreadOf(times), spreadOf(tokens)
		isCounted := !members[0].Backward && slices.Min(tokens) != comm.NoTokens
		for _, m := range members {
			own := ranks.Row(m.rank, rankLoad{})
			own.time.add(m.Time, time)
			if isCounted {
				own.tokens.add(m.Tokens, counted)
			}
		}
		if time.most > time.mean {
			ranks.Row(members[slices.Index(times, slices.Max(times))].rank, rankLoad{}).busiest++
		}
	}
	return ranks.Rows
}

func addExperts(report *table.Report, r *comm.Result, traces []pertrace.Result[Summary]) {
	loads := compareLoads(r, traces)
	t := report.Add("experts", "Expert load, busiest rank first",
		table.ID("rank"), table.Count("tokens").Sum(), table.Float("tokens_ratio").As("vs group mean"),
		table.Duration("expert_us").As("expert time").Sum(), table.Float("expert_ratio").As("vs group mean"),
		table.Count("exchanges").Optional(), table.Count("busiest_in"), table.Text("timed_by").Hidden())
	t.Ends, t.Hidden = true, !slices.ContainsFunc(loads, func(l rankLoad) bool { return l.exchanges > 0 || l.time.mean > 0 })
	timings := map[int]Timing{}
	for _, trace := range traces {
		timings[trace.Rank] = cmp.Or(timings[trace.Rank], trace.Value.TimedBy)
	}
	slices.SortStableFunc(loads, func(a, b rankLoad) int {
		return cmp.Or(cmp.Compare(b.time.own/b.time.mean, a.time.own/a.time.mean), cmp.Compare(b.time.all, a.time.all))
	})
	var tokens, time spread
	for _, l := range loads {
		t.Row(l.rank, table.If(!l.untold, l.tokens.all), l.tokens.ratio(), l.time.all, l.time.ratio(),
			table.NonZero(l.exchanges), table.If(l.exchanges > 0 && l.time.mean > 0, l.busiest), timings[l.rank])
		tokens.add(0, l.tokens)
		time.add(0, l.time)
	}
	if len(loads) == 0 {
		return
	}
	if time.mean > 0 {
		report.Headlinef("%s", describeImbalance(tokens, time, loads))
	}
	switch timings[loads[0].rank] {
	case byProducts:
		t.Notef("No MoE kernel was recognised, so expert time is the time of the GEMMs between each dispatch and its combine.")
	case byHost:
		t.Notef("Expert time is the host time between the dispatch all-to-all and the combine all-to-all.")
	}
	if slices.ContainsFunc(loads, func(l rankLoad) bool { return l.untold }) {
		t.Notef("Token counts are unknown: they come from an all-to-all's split sizes, or the shapes of a grouped GEMM after a dispatch, which record_shapes=True records.")
	}
}

func describeImbalance(tokens, time spread, loads []rankLoad) string {
	subject, more := "From dispatch to combine, the busiest rank", ""
	if loads[0].exchanges == 0 {
		subject = "In its experts, the busiest rank"
	}
	if tokens.mean > 0 {
		more = fmt.Sprintf(" The most loaded rank gets %.2f times the average number of tokens.", tokens.most/tokens.mean)
	}
	return fmt.Sprintf("%s takes %.2f times as long as its group's average, or %s more in total.%s",
		subject, time.most/time.mean, table.FormatDuration(int64(time.most-time.mean)/int64(len(loads))), more)
}
