package html

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/analysis/stragglers"
	"github.com/kinetrace/kinetrace/internal/analysis/timeline"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// A track is a step of one rank, whose timeline the page is to draw.
type track struct {
	path   string // of the trace that fill needs
	rank   int
	role   string
	step   *index.StepInfo
	source index.StepSource
	drawn  *excerpt
}

// fill takes the step's detail from the index of the trace at path, in at most some
// bytes. It does nothing if the trace no longer has that step.
func (t *track) fill(x *index.Index, options diagnosis.Options, limit int) {
	at := slices.IndexFunc(x.Steps, func(s index.Step) bool { return s.Window == t.step.Window })
	if at < 0 {
		return
	}
	// A host that runs ahead launched the step's kernels before its window.
	step, shown := x.Steps[at], x.Steps[at].Window
	if lead := shown.Start - step.Host.Start; lead > 0 && lead <= longestLead*shown.Length() {
		shown.Start = step.Host.Start
	}
	line := engine.NewTimeline(x, options, timeline.Options{Excerpt: shown})
	drawn := excerptOf(Drawing{line.Layout, step.Window.Start, &ShortNames{}}, t.title(), line.Describe, limit)
	drawn.Head.Home = [2]int64{0, step.Window.Length()}
	t.drawn = &drawn
}

// longestLead is how many steps a host can be ahead, and still have its launches drawn.
const longestLead = 2

type breakdowns = []pertrace.Result[breakdown.Summary]

// chooseTracks picks a late step of the straggler with the same step of a peer,
// or else a usual step of the median rank.
func chooseTracks(traces breakdowns, accounts []breakdown.RankAccount, ranks *stragglers.Result) []*track {
	if blamed := slices.Concat(ranks.Verdict, ranks.Suspects); len(blamed) > 0 {
		s, role := blamed[0], "the straggler"
		if len(ranks.Verdict) == 0 {
			role = "a possible straggler"
		}
		others := slices.DeleteFunc(slices.Clone(accounts), func(a breakdown.RankAccount) bool { return a.Rank == s.Rank })
		if s.Peer == stragglers.NoPeer && len(others) > 0 {
			s.Peer = medianRank(others)
		}
		if tracks := medianStep(traces, s.Rank, role, s.LateSteps); len(tracks) > 0 {
			return append(tracks, medianStep(traces, s.Peer, "a typical rank", []int{tracks[0].step.Number})...)
		}
	}
	role := ""
	if accounts[0].Rank != accounts[len(accounts)-1].Rank {
		role = "a typical rank"
	}
	return medianStep(traces, medianRank(accounts), role, nil)
}

// medianRank goes by the time outside collectives, since those make all ranks' steps alike.
func medianRank(accounts []breakdown.RankAccount) int {
	ownTime := func(a breakdown.RankAccount) int64 {
		return a.Total.Length - a.Total.ExposedComm - a.Total.Causes[depgraph.InCollective]
	}
	return stats.MedianItem(accounts, ownTime).Rank
}

// medianStep returns the rank's usual step of median length, among those with
// these numbers if any are given, or nothing.
func medianStep(traces breakdowns, rank int, role string, numbers []int) []*track {
	var tracks []*track
	for _, trace := range traces {
		if trace.Rank != rank || len(trace.Value.Accounts) == 0 {
			continue
		}
		for _, s := range trace.Value.Accounts[0].Steps {
			if s.Length > 0 && (len(numbers) == 0 || slices.Contains(numbers, s.Number)) {
				tracks = append(tracks, &track{path: trace.Meta.Path, rank: rank, role: role, step: s.StepInfo, source: trace.Value.StepSource})
			}
		}
	}
	if len(tracks) == 0 {
		return nil
	}
	tracks = index.AveragedSteps(tracks, func(t **track) *index.StepInfo { return (*t).step })
	return []*track{stats.MedianItem(tracks, func(t *track) int64 { return t.step.Window.Length() })}
}

func (t *track) title() string {
	title := fmt.Sprintf("Rank %d", t.rank)
	if t.role != "" {
		title += ", " + t.role
	}
	step := fmt.Sprintf("step %d", t.step.Number)
	if t.source == index.WholeTrace {
		step = "the whole trace"
	}
	note := t.step.Note()
	if t.step.EarlierWork > 0 && !t.step.Partial {
		note = "follows " + table.FormatDuration(t.step.EarlierWork) + " of earlier work"
	}
	parts := []string{title, step, string(t.step.Batch.Phase), table.FormatDuration(t.step.Window.Length()), note}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " · ")
}

// trim returns the command that cuts out the track's step.
func (t *track) trim() table.Suggestion {
	return table.Suggestion{Command: "trim", Paths: []string{t.path}, Steps: t.step.Numbers(), Output: fmt.Sprintf("rank%d-step%d.json.gz", t.rank, t.step.Number)}
}

// timelineData is what web/timeline/block.js draws: excerpts, or what a viewer's server has.
type timelineData struct {
	Excerpts []excerpt `json:"excerpts,omitempty"`
	Command  string    `json:"command,omitempty"` // opens the viewer
	Served   any       `json:"served,omitempty"`
}

func (s *section) timeline(tracks []*track, suggest func(table.Suggestion) string) {
	if s.viewer != nil {
		s.add("timeline", "step", "", timelineData{Served: s.viewer.Timeline})
		return
	}
	notes := []string{"Kernels and ops that lie mostly on the critical path are underlined. Only time on that path can be saved."}
	var excerpts []excerpt
	for _, t := range tracks {
		if t.drawn == nil {
			s.missing(t.title(), "There is no timeline, because "+t.path+" could not be read a second time, or has changed.")
			continue
		}
		e := *t.drawn
		if e.note != "" {
			notes = append(notes, fmt.Sprintf("Rank %d's timeline %s. Each merged group is shown, and searched, as its longest slice.", t.rank, e.note))
		}
		if t.source != index.WholeTrace {
			e.Command = s.exact(suggest(t.trim()))
		}
		excerpts = append(excerpts, e)
	}
	title := "A representative step"
	if len(excerpts) > 1 {
		notes[0] += " Each rank's time counts from the start of its own step."
	} else if len(excerpts) == 1 && tracks[0].source == index.WholeTrace {
		title = "The whole trace"
		notes = append(notes, "To mark steps, give the profiler a schedule and call prof.step(), or name them with --step-marker.")
	}
	if len(excerpts) > 0 {
		s.add("timeline", "step", title, timelineData{Excerpts: excerpts, Command: s.exact(suggest(table.Suggestion{Command: "view"}))}, notes...)
	}
}
