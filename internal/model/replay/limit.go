package replay

import (
	"fmt"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

// A Limit is what is busy for longest in a step, and so bounds any further gain.
type Limit struct {
	Resource Resource
	Rank     int
	Time     int64
}

// A Resource is something that does one thing at a time.
type Resource string

// The resources.
const (
	Host          Resource = "host"
	GPU           Resource = "gpu"
	Communication Resource = "communication"
)

// limits returns what is busiest in a scenario, and the shortest mean step that the
// ranks' hosts and devices allow.
func (j *Job) limits(s Scenario) (limit Limit, least int64) {
	times := make([][3]float64, len(j.ranks))
	for i := range j.traces {
		t := &j.traces[i]
		column, sums := t.Columns[t.column(s)], &times[t.rank]
		factor := 1.0
		if s.paces != nil {
			factor = s.paces[t.rank].factor()
		}
		sums[0], sums[1] = sums[0]+factor*float64(column.Host), sums[1]+factor*float64(column.Device)
		for n := range t.Calls {
			c := &j.calls[t.calls+n]
			transfer := c.transfer
			if c.linksStages {
				transfer -= c.unmatched
			}
			sums[2] += s.transferFactor(&column, n, c) * float64(transfer)
		}
	}
	own := make([]float64, len(j.ranks))
	for at, r := range j.ranks {
		// One rank's recording can begin earlier than its peers', or end later.
		for i := range times[at] {
			times[at][i] *= min(1, float64(j.Recorded)*float64(r.steps)/float64(max(1, r.time)))
		}
		own[at] = max(times[at][0], times[at][1])
		for i, resource := range [...]Resource{Host, GPU, Communication} {
			if time := int64(times[at][i]) / int64(max(1, r.steps)); time > limit.Time {
				limit = Limit{resource, r.id, time}
			}
		}
	}
	return limit, int64(j.meanStep(own))
}

// SpentLead returns a sentence if some host needs clearly longer for a step than the
// recorded steps took, or else "".
func (j *Job) SpentLead() string {
	limit, _ := j.limits(Scenario{})
	if limit.Resource != Host || 20*(limit.Time-j.Recorded) < j.Recorded {
		return ""
	}
	host := "The host"
	if len(j.ranks) > 1 {
		host += fmt.Sprint(" of rank ", limit.Rank)
	}
	return fmt.Sprintf("%s needs %s per step. The recorded steps took only %s because it began ahead of the GPU. Savings are measured against the recorded steps.",
		host, table.FormatDuration(limit.Time), table.FormatDuration(j.Recorded))
}
