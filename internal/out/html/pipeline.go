package html

import (
	"fmt"

	"github.com/kinetrace/kinetrace/internal/analysis/timeline"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/pipeline"
)

// taskSorts are the sorts of web/palette.js, and taskLetters those of PyTorch's schedules.
var (
	taskSorts = map[event.TaskKind]string{
		event.ForwardTask: "forward", event.BackwardTask: "backward", event.InputGradientTask: "input_gradient", event.WeightGradientTask: "weight_gradient",
	}
	taskLetters = map[event.TaskKind]string{event.ForwardTask: "F", event.BackwardTask: "B", event.InputGradientTask: "I", event.WeightGradientTask: "W"}
)

// pipeline draws all stages of one run on one clock. It needs no second look at the traces.
func (s *section) pipeline(p *pipeline.Result) {
	if p == nil {
		return
	}
	run := p.Typical
	var labels []string
	var stages [][]timeline.Stretch
	for stage, actions := range run.Stages {
		passes := make([]timeline.Stretch, len(actions))
		for i, a := range actions {
			passes[i] = timeline.Stretch{Interval: a.Interval, Label: timeline.Label{Name: taskName(a.Task, p.Chunks), Sort: taskSorts[a.Kind]}}
			if a.With.Kind != event.NoTask {
				passes[i].Name, passes[i].Sort = passes[i].Name+" and "+taskName(a.With, p.Chunks), "overlapped"
			}
		}
		labels, stages = append(labels, fmt.Sprintf("Stage %d, rank %d", stage, run.Ranks[stage])), append(stages, passes)
	}
	notes := []string{"This is the median run of the pipeline that has the busiest rank, with the ranks' clocks corrected. " +
		"The letter is the pass, and the number is the microbatch. The gaps are the bubble."}
	line, span := timeline.FromStretches(labels, stages), run.Span()
	title := fmt.Sprintf("Step %d · %s · %s", run.Step, p.Schedule, table.FormatDuration(span.Length()))
	e := excerptOf(Drawing{line, span.Start, &ShortNames{}}, title, line.Describe, excerptBytes/5)
	if e.note != "" {
		notes = append(notes, "The drawing "+e.note+".")
	}
	s.add("timeline", "stages", "All stages on one clock", timelineData{Excerpts: []excerpt{e}}, notes...)
}

func taskName(t event.Task, chunks int) string {
	switch {
	case t.Microbatch == event.Unnumbered:
		return taskLetters[t.Kind]
	case chunks > 1:
		return fmt.Sprintf("%s%d, chunk %d", taskLetters[t.Kind], t.Microbatch, t.Chunk)
	}
	return fmt.Sprint(taskLetters[t.Kind], t.Microbatch)
}
