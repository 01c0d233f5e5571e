package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

const (
	largeMessage = 4 << 20
	// Bus bandwidths, in bytes per ns, that any healthy link reaches: PCIe or a 100 Gb/s
	// network, and NVLink or Infinity Fabric within a machine.
	leastRate, leastFabricRate = 10, 100
	collectiveLatency          = 50_000 // ns
	// farSlower is how many times as long as that a collective takes on a slow link.
	farSlower = 10.0 / 3
)

// fabricGPUs are parts of the names of GPUs that come joined by a fabric.
var fabricGPUs = []string{"SXM", "HBM3", "A100-PG", "H200", "B200", "B300", "MI250", "MI300X", "MI325", "MI35"}

// linkRate returns the least bus bandwidth to expect of the job's links.
func (j *job) linkRate() float64 {
	first, world := j.traces[0], j.matched.WorldSize
	gpu := first.Value.GPU
	hasFabric := !strings.Contains(gpu, "NVL") && slices.ContainsFunc(fabricGPUs, func(word string) bool { return strings.Contains(gpu, word) })
	elsewhere := func(t pertrace.Result[Summary]) bool { return t.Meta.Host() != first.Meta.Host() }
	if hasFabric && world > 0 && world <= len(first.Meta.GPUs()) && !slices.ContainsFunc(j.traces, elsewhere) {
		return leastFabricRate
	}
	return leastRate
}

// slowness returns how many times as long a large collective on GPUs took as it should
// have, or 0. With members absent, some of that may be waiting.
func slowness(c *comm.Collective, rate float64) float64 {
	if c.Bytes < largeMessage || c.Parts[0].Form.OnHost || !c.Together && len(c.Parts) > 1 {
		return 0
	}
	time := c.Last.Duration
	_, bus := comm.Transfers{Count: 1, Bytes: c.Bytes, SizedTime: time}.Bandwidths(c.Kind, c.Group.Size)
	if !(bus > 0) {
		return 0
	}
	return float64(time) / (collectiveLatency + float64(time)*bus/rate)
}

var slowCollectives = rule{
	code: "slow_collectives", minShare: noticeable, everyStep: true,
	transfer: func(j *job) func(*comm.Part) claim {
		shares, rate := map[*comm.Group]float64{}, j.linkRate()
		for _, g := range j.stragglers.SlowGroups {
			shares[g.Group] = 1 - float64(g.Usual)/float64(g.Transfer)
		}
		// Waiting for an absent rank makes some calls slow, and a slow link all of them.
		// With every rank loaded, an incomplete collective has lost events, and shows nothing.
		wasQuick, lacksCalls := map[*comm.Group]bool{}, len(j.matched.Ranks) > 1 && len(j.matched.Ranks) >= j.matched.WorldSize
		for _, c := range j.matched.Collectives {
			if times := slowness(c, rate); times > 0 && times < farSlower {
				wasQuick[c.Group] = true
			}
		}
		return func(p *comm.Part) claim {
			c := p.Collective
			if c == nil {
				return claim{}
			}
			if times := slowness(c, rate); times >= farSlower && (c.Complete || !wasQuick[c.Group] && !lacksCalls) {
				return claim{share: max(shares[c.Group], 1-1/times)}
			}
			return claim{share: shares[c.Group]}
		}
	},
	describe: func(j *job, r *result) Finding {
		const advice = "Run with NCCL_DEBUG=INFO to see whether NCCL fell back to sockets or shared memory, and test the links between these ranks with nccl-tests."
		if len(j.stragglers.SlowGroups) > 0 {
			return j.finding("Collectives get low bandwidth", j.quoteSlowGroup(), advice)
		}
		e, expected := j.quoteGroups(r, 2), fmt.Sprintf("These links should reach %s or more. ", formatRate(j.linkRate()))
		if j.replay.IsBound {
			e.text += " Every large collective is this slow, but a rank that always arrives late would look the same."
			expected += j.adviseAllRanks() + ", to rule out a straggler. "
		}
		return j.finding("Collectives get low bandwidth", e, expected+advice)
	},
}

func (j *job) quoteSlowGroup() evidence {
	g := j.stragglers.SlowGroups[0]
	return evidence{
		text: fmt.Sprintf("Transfers in group %s (%s) take %s per step, compared with %s in similar groups.",
			g.Group.Label(), comm.NameRanks(g.Group.Members), table.FormatDuration(g.Transfer), table.FormatDuration(g.Usual)),
		command: table.Suggestion{Command: "stragglers", Table: "network"},
		rows:    []table.Match{{"group": g.Group.Label()}},
	}
}
