package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// shortestCopy is how long even a tiny copy takes, in ns.
const shortestCopy = 2000

var pageableCopy = rule{
	code: "pageable_copy", minShare: noticeable / 2, everyStep: true,
	device: func(p *pass, id index.WorkID) claim {
		if !p.isPageable(id) {
			return claim{}
		}
		bytes, _ := p.Bytes(id)
		pinned := max(float64(bytes)/pinnedRate(p.gpu), shortestCopy)
		return claim{share: 1 - pinned/float64(p.Work[id].Length()), Place: Place{What: p.WorkName(id)}, at: p.Work[id].Launch}
	},
	describe: func(j *job, r *result) Finding {
		advice := "Pin the source (pin_memory=True, for the DataLoader or the tensor) and copy with non_blocking=True."
		if event.CopyNamed(r.sites[0].What).Direction == event.DeviceToHost {
			advice = "Copy into a tensor that you allocate once with pin_memory=True, or reduce the result on the GPU and copy less."
		}
		return j.finding("Copies use pageable host memory, which is slow and blocks the host", j.quoteCopies(r), advice)
	},
}

func (p *pass) isPageable(id index.WorkID) bool {
	return p.Work[id].Class == index.Memcpy && p.WorkEvent(id).Copy().Host == event.Pageable
}

// quoteCopies quotes the pageable copies of the device that spends longest on them.
func (j *job) quoteCopies(r *result) evidence {
	var rank int
	var most int64
	var copies []breakdown.Copies
	for _, device := range breakdown.Merge(pertrace.Select(j.traces, func(s *Summary) breakdown.Summary { return s.Breakdown })) {
		pageable := slices.DeleteFunc(slices.Clone(device.Copies), func(c breakdown.Copies) bool { return c.Memory != "pageable" })
		if time := stats.Sum(stats.Of(pageable, func(c breakdown.Copies) int64 { return c.Time })); time > most {
			rank, most, copies = device.Rank, time, pageable
		}
	}
	if len(copies) == 0 { // they were launched before the chosen steps
		return quoteSites(perStep, r, 2)
	}
	var parts []string
	for _, c := range copies {
		text := fmt.Sprintf("%s takes %s in %s", c.Direction, table.FormatDuration(c.Time), table.Plural(c.Count, "call"))
		if c.SizedTime > 0 {
			text += ", at " + formatRate(float64(c.Bytes)/float64(c.SizedTime))
		}
		parts = append(parts, text)
	}
	scope := j.scope()
	if j.onRank(rank) != nil {
		scope += fmt.Sprint(", on rank ", rank)
	}
	return evidence{
		text:    scope + ": " + strings.Join(parts, "; ") + r.sites[0].location() + ".",
		command: table.Suggestion{Command: "breakdown", Ranks: j.onRank(rank), Table: "copies"},
		rows:    []table.Match{{"rank": rank, "memory": "pageable"}},
	}
}

// pinnedRate returns the bytes per ns that pinned copies reach over the PCIe
// generation that came with the GPU.
func pinnedRate(gpu event.GPU) float64 {
	switch {
	case gpu.ComputeMajor >= 9:
		return 50
	case gpu.ComputeMajor == 8:
		return 24
	}
	return 12
}
