package html

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/safetext"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/engine"
)

// A Viewer is what a server adds to the page.
type Viewer struct {
	Base string // the path of the run to compare with, or ""
	// Timeline is the data of the timeline's block, in place of excerpts.
	Timeline any
	// These return the key with which the timeline finds a row's or a finding's instances, or "".
	LinkRow     func(block string, report *table.Report, t *table.Table, row []any) string
	LinkFinding func(*diagnosis.Result, diagnosis.Finding) string
}

// ViewerShell returns the page without its data, which it then asks its server for.
func ViewerShell(paths []string) []byte { return document(titleOf(paths), nil, ViewerPolicy()) }

// ViewerPolicy returns the content security policy of that page.
func ViewerPolicy() string { return policy() + "; connect-src 'self'" }

// Diagnose reads a job as summary does, and returns the part of a report that needs no more. The base is a path, or "".
func Diagnose(ctx context.Context, j *engine.Job, options diagnosis.Options, base string) (*Report, error) {
	streams := streamsAmong(append(slices.Clip(j.Paths()), base)...)
	options.Suggest = streams.reworded(options.Suggest, j.Paths())
	summaries, err := j.Diagnoses(ctx, options)
	if err != nil {
		return nil, err
	}
	r, err := diagnose(titleOf(j.Paths()), summaries)
	if err == nil {
		r.streams = streams
	}
	return r, err
}

// Summaries returns those that the report was made from.
func (r *Report) Summaries() *engine.JobSummaries { return r.job }

// Diagnosis returns the report's findings, and what they rest on.
func (r *Report) Diagnosis() *diagnosis.Result { return r.diagnosis }

// An Opening is a rank and a step that are worth a first look.
type Opening struct {
	Rank int    `json:"rank"`
	Role string `json:"role"`
	Step int    `json:"step"`
}

// Opening returns those that the offline report would draw.
func (r *Report) Opening() []Opening {
	opening := []Opening{}
	for _, t := range r.tracks {
		opening = append(opening, Opening{t.rank, t.role, t.step.Number})
	}
	return opening
}

// Complete returns the whole report of a job that has been diagnosed, with the change from a base if that is not nil.
func (r *Report) Complete(ctx context.Context, j *engine.Job, options diagnosis.Options, base *engine.Job) (*Report, error) {
	options.Suggest = r.job.Options.Suggest
	summaries, err := j.Summaries(ctx, options, base != nil)
	if err != nil {
		return nil, err
	}
	whole := *r
	if err := whole.addTables(summaries); err != nil {
		return nil, err
	}
	if base != nil {
		if err := whole.compare(ctx, base); err != nil {
			return nil, fmt.Errorf("--base: %w", err)
		}
		whole.diff.command.Paths = slices.Concat(base.Paths(), j.Paths())
	}
	return &whole, nil
}

// Page returns the JSON of a viewer's page. That of a report which is not complete has the findings and the timeline.
func (r *Report) Page(v *Viewer) ([]byte, error) {
	b := fullBudget
	b.viewer = v
	return json.Marshal(r.page(b))
}

// A Table is one that the page asked for.
type Table struct {
	Name  string    `json:"name"`
	Title string    `json:"title"`
	Data  tableData `json:"data"`
}

// Tables returns those of a report's tables that have rows, as the page shows them.
func Tables(report *table.Report) []Table {
	tables := []Table{}
	for _, t := range report.Tables {
		if len(t.Rows()) > 0 {
			tables = append(tables, Table{t.Name, t.Title, fullBudget.tableData(t, 0)})
		}
	}
	return tables
}

// WholeText is Text without a limit.
func WholeText(text string) string { return safetext.Escape(text) }
