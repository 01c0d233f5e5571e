package diagnosis

import (
	"cmp"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
)

// A Part is one kind of time on the critical path of a mean step.
type Part struct {
	Name string
	Time int64
}

// PartOf returns the name of the Part that a cause belongs to.
func PartOf(cause depgraph.Cause) string {
	switch cause {
	case depgraph.Compute:
		return "GPU compute"
	case depgraph.Memcpy:
		return "GPU copies"
	case depgraph.Communication, depgraph.InCollective:
		return "communication"
	case depgraph.RankWait:
		return "waiting for other ranks"
	case depgraph.InDataLoader:
		return "data loading"
	case depgraph.InOp, depgraph.InSync:
		return "host, in ops"
	case depgraph.InModuleLoad:
		return "loading kernels"
	case depgraph.InProfiler:
		return "profiler overhead"
	case depgraph.HostCallback:
		return "host callbacks"
	default:
		if cause.Side() == depgraph.OnHost {
			return "host, between ops"
		}
		return "launches and gaps"
	}
}

// pathParts divides the job's critical path.
func (j *job) pathParts() []Part {
	times := map[string]int64{}
	for cause, time := range j.path.Classes.All() {
		times[PartOf(cause)] += time
	}
	return meanParts(times, int(j.path.Steps))
}

// deviceParts divides the time of the devices of the ranks that are not late.
func (j *job) deviceParts() []Part {
	var sum depgraph.Parts
	steps := 0
	for _, t := range j.traces {
		if j.isLate(t.Rank) {
			continue
		}
		for _, device := range t.Value.Breakdown.Accounts {
			parts, count := device.UsualSteps()
			sum.Add(parts)
			steps += count
		}
	}
	return meanParts(map[string]int64{
		PartOf(depgraph.Compute): sum.Compute, PartOf(depgraph.Communication): sum.ExposedComm,
		PartOf(depgraph.Memcpy): sum.ExposedMemcpy, "GPU idle": sum.Idle,
	}, steps)
}

func meanParts(times map[string]int64, steps int) (parts []Part) {
	for _, name := range list.Ranked(times, cmp.Compare) {
		if times[name] > 0 {
			parts = append(parts, Part{name, times[name] / int64(steps)})
		}
	}
	return parts
}
