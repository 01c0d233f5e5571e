package diagnosis

import (
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/pipeline"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

var stageImbalance = rule{
	code: "stage_imbalance", minShare: substantial,
	job: func(j *job) (replay.Scenario, bool) {
		return replay.Scenario{EvenStages: true}, j.stragglers.Imbalance != nil
	},
	describe: func(j *job, _ *result) Finding {
		b := j.stragglers.Imbalance
		advice := fmt.Sprintf("Move layers from stage %d to the others, until all stages take the same time.", b.Stage)
		if b.Stage == len(j.stragglers.Stages)-1 {
			advice += " The last stage also computes the logits and the loss, so it needs fewer."
		}
		return j.finding(fmt.Sprintf("Pipeline stage %d has more work than the others", b.Stage), evidence{text: b.Evidence(), command: table.Suggestion{Command: "stragglers"}}, advice)
	},
}

var pipelineBubble = rule{
	code: "pipeline_bubble", minShare: substantial, everyStep: true,
	job: func(j *job) (replay.Scenario, bool) {
		return replay.Scenario{NoBubble: true}, j.stragglers.Comm.HasPipeline
	},
	describe: func(j *job, _ *result) Finding {
		schedule := j.stragglers.Pipeline
		advice := bubbleAdvice(schedule)
		busy := stats.Of(j.stragglers.Stages, func(s replay.Stage) int64 { return s.Busy })
		if len(busy) < 2 {
			e := evidence{
				text:    "Sends and receives with no matching call in the traces take " + table.FormatDuration(j.replay.Unmatched) + " more per step than the fastest ones of the same size.",
				command: table.Suggestion{Command: "what-if", Table: "total"},
			}
			return j.finding("A stage sits idle, waiting for the rest of the pipeline", e, j.adviseAllRanks()+", to rule out a slow stage. "+advice)
		}
		text := fmt.Sprintf("Even the busiest stage (%d) is busy for only %s per step.", slices.Index(busy, slices.Max(busy)), table.FormatDuration(slices.Max(busy)))
		if schedule != nil {
			text = schedule.Evidence() + " " + text
		}
		return j.finding("Pipeline bubble: stages sit idle while the pipeline fills and drains", evidence{text: text, command: table.Suggestion{Command: "stragglers"}}, advice)
	},
}

// bubbleAdvice suggests only the schedules that are not in use already.
func bubbleAdvice(schedule *pipeline.Result) string {
	interleaves, splitsBackward := schedule != nil && schedule.Chunks > 1, schedule != nil && schedule.SplitsBackward
	switch {
	case interleaves && splitsBackward:
		return "Use more microbatches, or fewer stages."
	case interleaves:
		return "Use more microbatches, or a zero-bubble schedule."
	case splitsBackward:
		return "Use more microbatches, or give each rank several smaller stages."
	}
	return "Use more microbatches, or an interleaved or zero-bubble schedule."
}
