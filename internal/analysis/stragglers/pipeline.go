package stragglers

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/model/pipeline"
)

func (r *Result) findSchedule(traces []pertrace.Result[Summary]) {
	if !r.Comm.HasPipeline {
		return
	}
	actions := pertrace.Select(traces, func(s *Summary) pipeline.Summary { return s.Pipeline })
	if r.Pipeline = pipeline.Analyse(actions, r.Comm, r.Steps); r.Pipeline != nil {
		r.Microbatches = r.Pipeline.Tasks
	} else {
		r.Microbatches = pipeline.MarkedTasks(actions, r.Comm, r.Steps)
	}
}

func (r *Result) addPipeline(report *table.Report) {
	t := report.Add("pipeline", "The pipeline's schedule and bubble",
		table.Text("schedule"), table.Count("stages").Hidden(), table.Count("chunks").Optional(), table.Count("microbatches"),
		table.Duration("span_us"), table.Duration("busy_us").Optional(), table.Percent("bubble_pct").As("bubble"),
		table.Percent("theoretical_bubble_pct").As("in theory"), table.Percent("uneven_bubble_pct").As("with recorded times"),
		table.Count("runs").Hidden(), table.Bool("annotated").Hidden())
	switch p := r.Pipeline; {
	case p != nil:
		t.Row(p.Schedule, p.Stages, table.NonZero(p.Chunks), table.NonZero(p.Microbatches), p.Span, p.Busy,
			100*p.Bubble, 100*p.Theoretical, 100*p.WithRecordedTimes, p.Runs, p.Annotated)
		t.Notef("The span runs from pipeline fill to drain, and the bubble is the average stage's idle share of it. " +
			"The last two columns assume instant communication, with balanced stages and with the recorded stage times.")
	case r.Comm.HasPipeline:
		t.Row(pipeline.Unknown, table.If(len(r.Comm.Ranks) == r.Comm.WorldSize, table.NonZero(len(r.Stages))), nil, nil, nil, nil, nil, nil, nil, nil, nil)
		t.Notef("Identifying the schedule needs every stage of one pipeline, recorded with ProfilerActivity.CPU, and annotations or sends and receives that separate the passes. " +
			"With gloo, record_shapes=True records which rank sends to which.")
	}
	r.addMicrobatches(report)
}

func (r *Result) addMicrobatches(report *table.Report) {
	tasks := r.Microbatches
	hasChunks := slices.ContainsFunc(tasks, func(t pipeline.TaskTimes) bool { return t.Chunk != t.Stage })
	splits := slices.ContainsFunc(tasks, func(t pipeline.TaskTimes) bool { return t.Weight > 0 })
	overlaps := slices.ContainsFunc(tasks, func(t pipeline.TaskTimes) bool { return t.Overlapped > 0 })
	t := report.Add("microbatches", "Busy time by stage and microbatch",
		table.ID("stage"), table.ID("chunk").ShownIf(hasChunks), table.ID("microbatch"),
		table.Duration("forward_us").Sum(), table.Duration("backward_us").Sum(), table.Duration("weight_us").Sum().ShownIf(splits),
		table.Duration("overlapped_us").Sum().ShownIf(overlaps), table.Duration("busy_us").Sum().Bar())
	t.Hidden = true
	for _, task := range tasks {
		t.Row(table.If(task.Stage != comm.NoStage, task.Stage), table.If(task.Chunk != event.Unnumbered, task.Chunk), task.Microbatch, table.NonZero(task.Forward), table.NonZero(task.Backward),
			table.NonZero(task.Weight), table.NonZero(task.Overlapped), task.Busy())
	}
	if overlaps {
		t.Notef("An overlapped forward and backward pass is counted in the row of the first of the two.")
	}
	if r.Pipeline != nil && len(tasks) == 0 {
		t.Notef("Microbatches cannot be identified, because the schedule has no annotations and a stage may hold several model chunks.")
	}
}

// passColumns are filled by passCells.
func passColumns() []table.Column {
	return []table.Column{table.Duration("forward_us"), table.Duration("backward_us"), table.Percent("bubble_pct").As("bubble")}
}

// passCells returns a stage's times in the mean run of the schedule.
func (r *Result) passCells(stage int) []any {
	p := r.Pipeline
	if p == nil || stage >= len(p.StageTimes) {
		return make([]any, len(passColumns()))
	}
	times := p.StageTimes[stage]
	apart := times.Overlapped == 0
	return []any{table.If(apart, times.Forward), table.If(apart, times.Backward+times.Weight), table.Share(p.Span-times.Busy(), p.Span)}
}
