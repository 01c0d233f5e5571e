package view

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/out/html"
)

// served is what the timeline knows of the job before it asks for a track: see Served in web/timeline/served.js.
type served struct {
	Ranks     []int `json:"ranks"`     // of each trace
	BaseRanks []int `json:"baseRanks"` // likewise
	// Opening has the ranks to stack at first, with their roles and the step to show.
	Opening []html.Opening `json:"opening"`
	Fixes   [][2]string    `json:"fixes"` // the change and the title of each finding that has a remedy
	Budget  int64          `json:"budget"`
}

func ranksOf(v *engine.Viewing) []int {
	ranks := []int{}
	if v != nil {
		for _, t := range v.Traces {
			ranks = append(ranks, t.Rank)
		}
	}
	return ranks
}

// openingOf returns the ranks that the offline report draws. For a pipeline with no rank to blame, it is one of each stage.
func openingOf(report *html.Report) []html.Opening {
	opening, ranks := report.Opening(), stageRanks(report.Diagnosis())
	if len(opening) != 1 || len(ranks) == 0 {
		return opening
	}
	stages := make([]html.Opening, len(ranks))
	for stage, rank := range ranks {
		stages[stage] = html.Opening{Rank: rank, Role: fmt.Sprint("stage ", stage), Step: opening[0].Step}
	}
	return stages
}

// stageRanks returns the first rank of each of a pipeline's first stages.
func stageRanks(found *diagnosis.Result) (ranks []int) {
	stages := found.Stragglers.Comm.Stages
	for _, stage := range stages[:min(len(stages), mostRanks)] {
		ranks = append(ranks, stage[0])
	}
	return ranks
}

// read makes the page of each stage.
func (s *Server) read(ctx context.Context) error {
	report, err := html.Diagnose(ctx, s.job, s.options, s.request.Base)
	if err != nil {
		return err
	}
	diagnoses := report.Summaries()
	s.viewing = engine.View(s.job, diagnoses.Traces, diagnoses.Options, report.Diagnosis().Paths, report.Diagnosis().Stragglers.Comm)
	if s.base != nil {
		listed, err := engine.Summarise(ctx, s.base, engine.Analysis[comm.Summary]{Summarise: comm.Summarise})
		if err != nil {
			return fmt.Errorf("--base: %w", err)
		}
		s.baseViewing = engine.View(s.base, listed.Traces, diagnoses.Options, listed.Traces, comm.Match(listed.Traces))
	}
	job := served{Ranks: ranksOf(s.viewing), BaseRanks: ranksOf(s.baseViewing), Opening: openingOf(report), Fixes: [][2]string{}, Budget: s.request.Budget}
	for _, f := range report.Diagnosis().Findings {
		change := engine.FixPrefix + f.Code
		if _, hasRemedy := report.Diagnosis().Remedy(f.Code); hasRemedy && !slices.ContainsFunc(job.Fixes, func(fix [2]string) bool { return fix[0] == change }) {
			job.Fixes = append(job.Fixes, [2]string{change, html.Text(f.Title)})
		}
	}
	s.targets.viewing = s.viewing
	viewer := &html.Viewer{Base: s.request.Base, Timeline: job, LinkRow: s.targets.addRow, LinkFinding: s.targets.addFinding}
	if s.first.page, err = report.Page(viewer); err != nil {
		return err
	}
	close(s.first.ready)

	// The tracks that the page opens with come before the tables. Their errors are for the page to ask about.
	for i, rank := range job.Ranks {
		if slices.ContainsFunc(job.Opening, func(o html.Opening) bool { return o.Rank == rank }) && slices.Index(job.Ranks, rank) == i {
			_ = s.viewing.Use(ctx, i, "", func(*engine.Timeline) error { return nil })
		}
	}
	if report, err = report.Complete(ctx, s.job, s.options, s.base); err != nil {
		return err
	}
	if s.whole.page, err = report.Page(viewer); err != nil {
		return err
	}
	close(s.whole.ready)
	return nil
}

// progress is how far the reading of traces has come.
type progress struct {
	mu          sync.Mutex
	done, total int64
}

// update ignores a pass that ends without having been under way, as one over a trace in the cache does.
func (p *progress) update(done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if done < total || total == 0 || total == p.total {
		p.done, p.total = done, total
	}
}

func (p *progress) get() [2]int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return [2]int64{p.done, p.total}
}
