package pipeline

import (
	"fmt"
	"math"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

// String returns such as "interleaved 1F1B, with 8 microbatches in 4 stages of 2 chunks".
func (s Shape) String() string {
	text := fmt.Sprintf("%s, with ", s.Schedule)
	if s.Microbatches == 1 {
		text += "1 microbatch in "
	} else if s.Microbatches > 1 {
		text += table.FormatCount(s.Microbatches) + " microbatches in "
	}
	text += table.Plural(s.Stages, "stage")
	if s.Chunks > 1 {
		text += " of " + table.Plural(s.Chunks, "chunk")
	}
	return text
}

// Evidence returns two sentences: the schedule, and its bubble beside the theoretical one.
func (r *Result) Evidence() string {
	text := fmt.Sprintf("The schedule is %s. On average, a stage is idle %s of the time", r.Shape, table.FormatPercent(100*r.Bubble))
	if !math.IsNaN(r.Theoretical) {
		text += fmt.Sprintf(", compared with %s in theory", table.FormatPercent(100*r.Theoretical))
	}
	return text + "."
}
