package view

import (
	"context"

	"github.com/kinetrace/kinetrace/internal/out/html"
)

type leverData struct {
	Name string `json:"name"`
	// Half and Free are what a step gains if the lever is twice as fast, or takes no time.
	Half int64 `json:"half"`
	Free int64 `json:"free"`
}

type predictionData struct {
	Sentences    []string    `json:"sentences"`
	Warnings     []string    `json:"warnings"`
	HasTimelines bool        `json:"hasTimelines"`
	Levers       []leverData `json:"levers"`
}

// predict says what the what-if command would, for one change or, without one, of the levers.
func (s *Server) predict(ctx context.Context, q *query) (any, error) {
	if err := s.first.await(ctx); err != nil {
		return nil, err
	}
	p, err := s.viewing.Predict(ctx, q.Get("change"))
	if err != nil {
		return nil, err
	}
	answer := predictionData{HasTimelines: p.HasTimelines, Warnings: []string{}, Levers: []leverData{}}
	for _, sentence := range p.Report.Headlines {
		answer.Sentences = append(answer.Sentences, html.Text(sentence))
	}
	if p.Caveat != "" {
		answer.Sentences = append(answer.Sentences, p.Caveat)
	}
	for _, w := range p.Report.Warnings {
		answer.Warnings = append(answer.Warnings, html.Text(w.Message))
	}
	if t := p.Report.Table("levers"); t != nil {
		for i := range t.Rows() {
			// Evening out the ranks has no factor. It is offered as the remedy of its finding.
			if half, hasFactor := t.Cell(i, "half_gain_us").(int64); hasFactor {
				answer.Levers = append(answer.Levers, leverData{html.WholeText(t.Cell(i, "lever").(string)), half, t.Cell(i, "free_gain_us").(int64)})
			}
		}
	}
	return answer, nil
}
