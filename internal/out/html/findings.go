package html

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
)

// charts has, for a finding's code, the pictures that show it best. Any other
// finding links to the timeline. Tables are not listed here: each adds up in
// its own way, so a finding links only to those that have its very figures.
var charts = map[string][]string{
	"straggler":       {"heatmap", "step"},
	"uneven_ranks":    {"heatmap"},
	"stage_imbalance": {"stages", "heatmap"},
	"pipeline_bubble": {"stages"},
	"outlier_step":    {"steps"},
	"memory_growth":   {"memory.curve"},
}

type findingData struct {
	Title    string     `json:"title"`
	Cost     any        `json:"cost"`
	Share    any        `json:"share"`
	Evidence string     `json:"evidence"`
	Advice   string     `json:"advice"`
	Command  string     `json:"command"`
	Related  string     `json:"related"`
	Links    []linkData `json:"links"`
	// Instances is, in the viewer, the key with which the timeline finds them.
	Instances string `json:"instances,omitempty"`
}

type linkData struct {
	Label   string `json:"label"`
	Section string `json:"section"`
	Block   string `json:"block"`
	Rows    []int  `json:"rows"` // to mark in a table
}

// addFindings puts the findings at the start of the overview. They link only to blocks that sections have.
func (r *Report) addFindings(overview *section, sections []*section) {
	rest := overview.Blocks
	overview.Blocks, overview.warned = nil, nil
	overview.introduce("", result{id: "summary", Report: &table.Report{Headlines: r.summary.Headlines[1:], Warnings: r.summary.Warnings}})
	t := r.summary.Table("findings")
	notes := t.Notes
	// Ranking the levers takes a second reading of the traces, so it is left to its command.
	if command := overview.exact(overview.suggest(table.Suggestion{Command: "what-if"})); command != "" {
		notes = append(slices.Clip(notes), "To see what other changes would save, run: "+command)
	}
	list := overview.add("missing", "findings", "Findings", []string{t.Empty}, notes...)
	overview.foldedTables(r.summary, "sites")
	overview.tables(r.summary, "time")
	overview.Blocks = append(overview.Blocks, rest...)

	var findings []findingData
	for _, f := range r.diagnosis.Findings {
		links, instances := r.linksOf(f, sections), ""
		if overview.viewer != nil {
			links = slices.DeleteFunc(links, func(link linkData) bool { return link.Block == "step" })
			instances = overview.viewer.LinkFinding(r.diagnosis, f)
		}
		findings = append(findings, findingData{
			Title: overview.clip(r.diagnosis.TitleOf(f)), Cost: table.NonZero(f.Cost), Share: table.If(f.Cost > 0, table.Share(f.Cost, f.Step)),
			Evidence: overview.clip(r.reword(f.Evidence)), Advice: overview.clip(r.reword(f.Advice)), Command: overview.exact(f.Command), Related: overview.exact(f.Related),
			Links: links, Instances: instances,
		})
	}
	if len(findings) > 0 {
		list.Kind, list.Title, list.Data = "findings", t.Title, findings
	}
}

// linksOf leads to the rows that a finding quotes, to its sites and to its charts.
func (r *Report) linksOf(f diagnosis.Finding, sections []*section) []linkData {
	links, sites := []linkData{}, r.summary.id+".sites"
	add := func(id string, rows ...table.Match) {
		if link, found := linkTo(id, rows, sections); found {
			if id == sites {
				link.Label = "Where its time is spent"
			}
			links = append(links, link)
		}
	}
	// The page's tables cover every phase, so they do not have the figures of one.
	if source := f.Source; source.Phase == "" && source.Command != r.summary.command.Command {
		for _, candidate := range []result{r.breakdown, r.path, r.stragglers, r.collectives, r.kernels, r.roofline, r.memory} {
			if candidate.command.Command == source.Command {
				add(candidate.id+"."+cmp.Or(source.Table, "headlines"), f.Quoted...)
			}
		}
	}
	add(sites, table.Match{"code": f.Code, "phase": table.NonZero(f.Phase)})
	pictures, isListed := charts[f.Code]
	if !isListed {
		pictures = []string{"step"}
	}
	for _, id := range pictures {
		add(id)
	}
	return links
}

// linkTo returns a link to a block, if the page has it with all of those rows.
func linkTo(id string, rows []table.Match, sections []*section) (linkData, bool) {
	for _, s := range sections {
		b := s.find(id)
		if b == nil {
			continue
		}
		title, _, _ := strings.Cut(b.Title, ",")
		link := linkData{Label: s.Title + ": " + cmp.Or(title, "Summary"), Section: s.ID, Block: id}
		for _, match := range rows {
			found := b.table.Find(match)
			if len(found) == 0 || slices.Max(found) >= len(b.Data.(tableData).Rows) {
				return linkData{}, false
			}
			link.Rows = append(link.Rows, found...)
		}
		return link, true
	}
	return linkData{}, false
}
