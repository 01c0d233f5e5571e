package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/check"
)

// Tables names the tables of Report and Catalogue.
var Tables = []string{"findings", "rules", "job_findings", "job_rules", "events", "rule_docs"}

const damageRule = "file_damage"

// An outcome is a rule's result for one file, or for the folder of a job.
type outcome struct {
	path string
	check.Result
}

type finding struct {
	path, rule string
	check.Finding
}

// Report builds the tables. Its first headline says whether the job can be
// trusted. Text shows findings and rules for one file, and for several their
// sums, job_findings and job_rules.
func Report(j Job, options Options) *table.Report {
	outcomes := j.outcomes(options)
	var findings []finding
	for _, o := range outcomes {
		for _, f := range o.Findings {
			findings = append(findings, finding{o.path, o.Rule, f})
		}
	}
	slices.SortStableFunc(findings, func(a, b finding) int { return cmp.Compare(b.Severity, a.Severity) })
	kinds := groupFindings(findings)

	files := len(j.Files) + len(j.Unreadable)
	r := &table.Report{}
	checked := slices.ContainsFunc(outcomes, func(o outcome) bool { return o.Checked > 0 }) &&
		slices.ContainsFunc(j.Files, func(s Summary) bool { return !s.IsEmpty })
	addVerdict(r, files, kinds, checked, options.Strict)
	addFindings(r, findings).Hidden = files > 1
	addRules(r, outcomes).Hidden = files > 1
	addJobFindings(r, kinds).Hidden = files == 1
	addJobRules(r, outcomes).Hidden = files == 1
	addEvents(r, j.Files, options.MaxEvents)
	return r
}

func (j Job) outcomes(options Options) (all []outcome) {
	var paths []string
	for _, file := range j.Files {
		paths = append(paths, file.Path)
		for _, result := range file.Results {
			all = append(all, outcome{file.Path, result})
		}
	}
	for _, file := range j.Unreadable {
		paths = append(paths, file.Path)
		if options.applies(damageRule) {
			all = append(all, outcome{file.Path, check.Result{Rule: damageRule, Flagged: 1, Findings: []check.Finding{{
				Code: "unreadable_file", Severity: check.Error, Count: 1, Message: file.Err.Error(),
				Impact: "Nothing in this file was checked, and every analysis leaves it out.",
			}}}})
		}
	}
	for _, rule := range jobRules {
		if options.applies(rule.Name) {
			result := rule.apply(j)
			result.Rule = rule.Name
			all = append(all, outcome{analysis.CommonPath(paths), result})
		}
	}
	return all
}

// A findingKind is one kind of finding over all files.
type findingKind struct {
	example      finding // from the file that has it most often
	files, count int
}

func groupFindings(findings []finding) (kinds []findingKind) {
	for _, f := range findings {
		i := slices.IndexFunc(kinds, func(k findingKind) bool { return k.example.rule == f.rule && k.example.Code == f.Code })
		if i < 0 {
			i, kinds = len(kinds), append(kinds, findingKind{example: f})
		}
		k := &kinds[i]
		k.files, k.count = k.files+1, k.count+f.Count
		if f.Count > k.example.Count {
			k.example = f
		}
	}
	return kinds
}

func addVerdict(r *table.Report, files int, kinds []findingKind, checked, strict bool) {
	counts := map[check.Severity]int{}
	for _, kind := range kinds {
		counts[kind.example.Severity]++
	}
	var parts []string
	for _, severity := range []check.Severity{check.Error, check.Warning, check.Note} {
		if counts[severity] > 0 {
			parts = append(parts, table.Plural(counts[severity], severity.String()))
		}
	}
	verdict := "Passed"
	switch {
	case counts[check.Error] > 0:
		verdict, r.Failed = "Failed", true
	case counts[check.Warning] > 0 && strict:
		verdict, r.Failed = "Failed under --strict", true
	case counts[check.Warning] > 0:
		verdict = "Usable, with warnings"
	case !checked:
		verdict = "Nothing to check"
	}
	found := cmp.Or(strings.Join(parts, ", "), "no findings")
	r.Headlines = append(r.Headlines, fmt.Sprintf("%s: %s in %s.", verdict, found, table.Plural(files, "trace")))
}
