package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/stragglers"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

var stragglerWords = map[stragglers.Cause]struct{ cause, advice string }{
	stragglers.DataLoader: {"its data loader", "Check that rank's data shard and storage, and that its DataLoader workers have enough CPU cores."},
	stragglers.Host:       {"its host code", "If only that rank runs this code, as with logging or checkpointing, move it out of the step. If all do, check its CPU affinity and what else runs on its cores."},
	stragglers.GPUCompute: {"its kernels", "If its inputs are larger, balance the batches. If not, look for throttling with nvidia-smi -q -d PERFORMANCE, and drain that GPU."},
	stragglers.GPUMemcpy:  {"its copies", "Check that GPU's PCIe link and the NUMA placement of its process."},
	stragglers.Unknown:    {"an unknown cause", "Look for another process on that GPU, and see whether the delay follows the node."},
}

// whereLate is a straggler's detail, with the place of a host delay shortened.
func whereLate(s stragglers.Straggler) string {
	var names []string
	for _, name := range s.Place {
		names = append(names, brief(name))
	}
	switch {
	case len(names) == 0:
		return s.Detail
	case len(names) != 3:
		return strings.Join(names, " in ")
	case s.Cause == stragglers.DataLoader: // the innermost frame is the loader's own
		return names[2] + " at " + names[1]
	}
	return fmt.Sprintf("%s at %s (inside %s)", names[0], names[1], names[2])
}

var straggler = rule{
	code: "straggler",
	job: func(j *job) (replay.Scenario, bool) {
		return stragglers.Remedy(j.stragglers.Verdict...), len(j.stragglers.Verdict) > 0
	},
	describe: func(j *job, _ *result) Finding {
		verdict := j.stragglers.Verdict
		s, words := verdict[0], stragglerWords[verdict[0].Cause]
		who := fmt.Sprintf("Rank %d", s.Rank)
		if s.Host != "" {
			who += " on " + s.Host
		}
		text := fmt.Sprintf("%s is late in %s: %s.", who, j.stragglers.WhenLate(s), whereLate(s))
		if s.LargerInputs != "" {
			if len(s.Place) > 0 { // otherwise whereLate has said it
				text = strings.TrimSuffix(text, ".") + "; " + s.LargerInputs + "."
			}
			words.cause, words.advice = "its larger inputs", "Give every rank the same batch size and sequence length."
		}
		if len(verdict) > 1 {
			others := stats.Of(verdict[1:], func(other stragglers.Straggler) int { return other.Rank })
			text += " Also late: " + comm.NameRanks(slices.Sorted(slices.Values(others))) + "."
		}
		if host := j.stragglers.SharedHost; host != "" {
			words.advice = "All the late ranks are on " + host + ": check or replace that node."
		}
		title := fmt.Sprintf("The job waits for rank %d, because of %s", s.Rank, words.cause)
		return j.finding(title, evidence{text: text, command: table.Suggestion{Command: "stragglers"}}, words.advice)
	},
}

var unevenRanks = rule{
	code: "uneven_ranks", minShare: substantial,
	job: func(j *job) (replay.Scenario, bool) {
		if u := j.stragglers.Uneven; u != nil {
			return u.Remedy, true
		}
		return replay.Scenario{}, false
	},
	describe: func(j *job, _ *result) Finding {
		u, advice := j.stragglers.Uneven, "Give every rank the same work in each step: pack or bucket sequences by length, or balance the tokens between ranks."
		switch u.Cause {
		case stragglers.DataLoader:
			advice = "Raise prefetch_factor and num_workers, so that one slow batch does not hold up a step."
		case stragglers.Host:
			advice = "Move that pause out of the step, or make all ranks pause in the same step. If it is garbage collection, call gc.disable() and collect on all ranks at once."
		default:
		}
		return j.finding("The straggler keeps changing: a different rank is slow each time", evidence{text: u.Evidence(), command: table.Suggestion{Command: "stragglers"}}, advice)
	},
}
