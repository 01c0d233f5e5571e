package diagnosis

import (
	"fmt"
	"math"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// groupName names a process group by its purpose, if the trace gives one. The
// groups of one mesh axis share theirs.
func groupName(name, description string) string {
	if description == "" || description == "undefined" {
		return name
	}
	return description
}

var allCollectives = table.Suggestion{Command: "collectives"}

const exposedTransfers = "Exposed transfer time per step"

const unevenRatio = 1.5 // of the largest part to the mean

var unevenAllToAll = rule{
	code: "uneven_all_to_all", minShare: noticeable, everyStep: true,
	// With even sizes, the transfer would take as long as the mean part does.
	transfer: func(*job) func(*comm.Part) claim {
		claims := map[*comm.Collective]claim{} // once for all members, who can be thousands
		return func(p *comm.Part) claim {
			c := p.Collective
			if c == nil || c.Kind != comm.AllToAll {
				return claim{}
			}
			if _, known := claims[c]; !known {
				claims[c] = claimImbalance(c)
			}
			return claims[c]
		}
	},
	describe: func(j *job, r *result) Finding {
		return j.finding("All-to-all sizes are imbalanced, and every rank waits for the largest", quoteSites(exposedTransfers, r, 2),
			"Balance the load: for experts, strengthen the load-balancing loss or cap their capacity; for embeddings, reshard the busiest tables.",
		).also(j, allCollectives)
	},
}

func claimImbalance(c *comm.Collective) claim {
	ratio := c.Imbalance()
	if math.IsNaN(ratio) || ratio < unevenRatio {
		return claim{}
	}
	largest := c.Parts[slices.IndexFunc(c.Parts, func(part *comm.Part) bool { return part.Bytes == c.Bytes })]
	return claim{share: 1 - 1/ratio, Place: Place{Detail: fmt.Sprintf("(rank %d moves %.1f times the mean)", largest.Rank, ratio)}}
}

const mayIncludeWaits = " This may include waiting for other ranks, which these traces cannot separate from transfer time."

// transfersMayBeWaits reports whether over a tenth of the exposed time is in
// collectives that were not seen on all their ranks.
func (j *job) transfersMayBeWaits() bool {
	var all, unknown int64
	for p := range j.calls {
		all += p.Exposed
		if p.Collective == nil && len(p.Partners) == 0 || p.Collective != nil && !p.Collective.Complete {
			unknown += p.Exposed
		}
	}
	return 10*unknown > all
}

var exposedCommunication = rule{
	code: "exposed_communication", minShare: substantial, everyStep: true,
	transfer: func(*job) func(*comm.Part) claim {
		return func(*comm.Part) claim { return claim{share: 1} }
	},
	describe: func(j *job, r *result) Finding {
		e, advice := quoteSites(exposedTransfers, r, 3), j.overlapAdvice(comm.Kind(r.sites[0].What))
		if j.transfersMayBeWaits() {
			e.text += mayIncludeWaits
			if len(j.stragglers.Totals) < max(2, j.stragglers.Comm.WorldSize) {
				advice = j.adviseAllRanks() + ", to rule out a straggler. " + advice
			}
		}
		return j.finding("Communication is exposed: it does not overlap with compute", e, advice).also(j, allCollectives)
	},
}

func (j *job) overlapAdvice(kind comm.Kind) string {
	if server := j.server(); server != nil && kind != comm.AllToAll {
		return "Each layer has to wait for the result. If the model fits, shard it less: try " + server.splits + ". Keep each replica within one node."
	}
	narrower := ", or in bf16 if they are fp32"
	if j.onMostRanks(func(s *Summary) bool { return s.NarrowCollectives }) {
		narrower = ""
	}
	switch kind {
	case comm.AllReduce:
		return "Overlap it with compute: use smaller DDP buckets, or async_op=True. All-reduce gradients less often, with no_sync() while accumulating" + narrower +
			". For all-reduces of activations, use less tensor parallelism."
	case comm.AllGather, comm.ReduceScatter:
		return "Overlap it with compute: use FSDP prefetching, or async_op=True. Shard within a node only (HSDP), and send tensors less often" + narrower + "."
	case comm.AllToAll:
		return "Split the batch, so that one part computes while another is exchanged, and keep the all-to-all within one node if you can."
	default:
		return "Overlap it with compute, by starting it earlier and waiting for it later, or send less."
	}
}

// hasNarrowCollectives reports whether most elements that collectives move have 16 bits or fewer.
func hasNarrowCollectives(x *index.Index) bool {
	var all, narrow int64
	count := func(elements int64, dtype event.Value) {
		all += elements
		if width := event.ElementBytes(dtype.String()); width == 1 || width == 2 {
			narrow += elements
		}
	}
	for i := range x.Work {
		if x.Work[i].Class != index.Communication {
			continue
		}
		e := x.WorkEvent(index.WorkID(i))
		if from := x.Origin(index.WorkID(i)); !e.Arg(event.ElementType).Exists() && from.Op != index.NoNode {
			e = from.In.Event(from.Op)
		}
		count(e.Arg(event.InElements).IntOr(0), e.Arg(event.ElementType))
	}
	for id := range comm.OnHost(x) {
		for dtype := range x.Event(id).Arg(event.InputType).Elements() {
			count(1, dtype)
		}
	}
	return 2*narrow > all
}
