package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis"
	"github.com/kinetrace/kinetrace/internal/base/stats"
	"github.com/kinetrace/kinetrace/internal/base/table"
)

// Tables names the tables of Report.
var Tables = []string{"time", "findings", "sites", "steps", "overview"}

// Report lays the result out as one screen.
func (r *Result) Report() *table.Report {
	report := &table.Report{Warnings: slices.Clip(r.Warnings), Headlines: []string{r.subject(), r.Trust.sentence()}}
	report.Headlines = slices.Concat(report.Headlines, strings.Split(r.stepSentence(), "\n"), r.trainingHeadlines())
	r.Training.warn(report)
	r.addTime(report)
	r.addFindings(report)
	r.addSites(report)
	r.addSteps(report)
	r.addOverview(report)
	return report
}

func (o *Overview) subject() string {
	text := table.Plural(o.Ranks, "rank")
	if o.WorldSize > o.Ranks {
		text = fmt.Sprintf("%d of %s", o.Ranks, table.Plural(o.WorldSize, "rank"))
	}
	if o.Layout != "" {
		text += " (" + o.Layout + ")"
	}
	devices := table.Plural(o.Devices, "GPU")
	if len(o.GPUs) > 0 {
		devices += " (" + strings.Join(o.GPUs, " and ") + ")"
	}
	switch {
	case o.Devices == 0 && max(o.Ranks, o.WorldSize) == 1:
		text = "No GPU work"
	case o.Devices == 0:
		text += " without GPU work"
	case max(o.Ranks, o.WorldSize) == 1:
		text = devices
	default:
		text += " on " + devices
	}
	if o.hasSteps() && o.AllPartial {
		text += ", " + table.Plural(o.Steps, "partial step")
	} else if o.hasSteps() {
		text += ", " + table.Plural(o.Steps, "step")
	}
	if o.LeftOut > 0 {
		text += fmt.Sprintf(" (and %d partial, excluded)", o.LeftOut)
	}
	if o.Simulated {
		return "Simulated data, not a measurement: " + text + "."
	}
	return text + "."
}

func (t *Trust) sentence() string {
	text := "Trace checks passed."
	switch {
	case len(t.Errors) > 0:
		text = fmt.Sprintf("Trace checks FAILED (%s), so figures may be wrong: see kinetrace validate.", strings.Join(t.Errors, ", "))
	case len(t.Warnings) > 0:
		text = fmt.Sprintf("Trace checks gave warnings (%s): see kinetrace validate.", strings.Join(t.Warnings, ", "))
	}
	if t.HostNotJudged != "" {
		text += " Host time was not analysed: " + t.HostNotJudged + "."
	}
	return text
}

// stepSentence has a line for each phase, if there are several.
func (r *Result) stepSentence() string {
	if r.Step == 0 {
		return "Nothing that takes time was recorded."
	}
	if !r.hasSteps() && r.Steps > 1 {
		s := r.Spreads[0]
		return fmt.Sprintf("There are no step markers, so each of a rank's %d traces counts as one step: %s on average, from %s to %s. --step-marker REGEX can split them.",
			r.Steps, table.FormatDuration(s.Mean), table.FormatDuration(s.Least), table.FormatDuration(s.Most))
	}
	if !r.hasSteps() {
		return fmt.Sprintf("There are no step markers, so the whole trace (%s) counts as one step; --step-marker REGEX can split it.", table.FormatDuration(r.Step))
	}
	var lines, sentences []string
	hasTokens := false
	for _, s := range r.Spreads {
		noun := strings.TrimSpace(string(s.Phase) + " step")
		if n := r.Training.Microbatches; n > 1 {
			noun = fmt.Sprintf("step of %d microbatches", n)
		}
		if s.Steps == 1 {
			sentences = append(sentences, fmt.Sprintf("The only %s takes %s, so the variation between steps is unknown.", noun, table.FormatDuration(s.Mean)))
		} else if table.FormatDuration(s.Least) == table.FormatDuration(s.Most) {
			sentences = append(sentences, fmt.Sprintf("Every %s takes %s.", noun, table.FormatDuration(s.Mean)))
		} else {
			sentences = append(sentences, fmt.Sprintf("A %s takes %s on average (median %s, min %s, max %s).", noun,
				table.FormatDuration(s.Mean), table.FormatDuration(s.Median), table.FormatDuration(s.Least), table.FormatDuration(s.Most)))
		}
		if rate := s.Rate.Sentence(s.Phase); rate != "" && r.Training.TokensPerS == 0 {
			sentences, hasTokens = append(sentences, rate), true
		}
		if len(r.Spreads) > 1 {
			lines, sentences = append(lines, strings.Join(sentences, " ")), nil
		}
	}
	if hasTokens && r.Ranks > 1 {
		sentences = append(sentences, "Token rates are per rank; tensor-parallel ranks process the same tokens.")
	}
	if r.Idle > 0 {
		sentences = append(sentences, fmt.Sprintf("This excludes %s of idle time between steps, assumed to be waiting for requests.", table.FormatDuration(r.Idle)))
	}
	if r.StepSource.IsInferred() {
		sentences = append(sentences, "Steps are inferred from "+r.StepSource.Evidence()+".")
	}
	if len(r.Spreads) > 1 {
		sentences = append(sentences, "The time table averages over all phases; --phase selects one. Findings are per phase.")
	}
	return strings.Join(append(lines, strings.Join(sentences, " ")), "\n")
}

func (r *Result) addTime(report *table.Report) {
	title := "Where the time goes, on the critical path"
	switch {
	case r.OffPath && len(r.Stragglers.Verdict) > 0:
		title = "Where the time goes, on the GPUs of the ranks that are not stragglers"
	case r.OffPath:
		title = "Where the time goes, on the GPU"
	case len(r.Stragglers.Totals) > 1:
		title += " across ranks"
	}
	t := report.Add("time", title, table.Text("part"), table.Duration("time_us_per_step").As("per step").Sum(), table.Percent("share_pct").Sum().Bar())
	t.Top, t.Whole = table.All, true
	whole := stats.Sum(stats.Of(r.Parts, func(p Part) int64 { return p.Time }))
	for _, p := range r.Parts {
		t.Row(p.Name, p.Time, table.Share(p.Time, whole))
	}
}

func (r *Result) addFindings(report *table.Report) {
	t := report.Add("findings", "Findings, largest saving first",
		table.Text("code").Hidden(), table.Prose("title").Hidden(), table.Duration("cost_us_per_step").Hidden(), table.Percent("cost_pct").Hidden(),
		table.Prose("headline").As("finding"), table.Prose("evidence"), table.Prose("advice"), table.Command("command").As("details"),
		table.Command("related_command").As("see also"), table.Text("phase").Hidden())
	t.Records, t.Top = true, 4
	if firstRepeat := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.isRepeat }); firstRepeat > 0 {
		t.Top = min(t.Top, firstRepeat)
	}
	for _, v := range r.Verdicts {
		t.Notes = append(t.Notes, v.Remarks...)
	}
	t.Notes = append(t.Notes, r.Notes...)
	switch {
	case r.Step == 0:
		t.Empty = "None: there is no time to explain."
	case r.Trust.HostNotJudged != "":
		t.Empty = "None in GPU work or communication. Host time could not be analysed."
	case slices.ContainsFunc(r.Verdicts, func(v Verdict) bool { return len(v.Unexplained) > 0 }):
		t.Empty = "None, but part of the step is unexplained."
	default:
		t.Empty = "None: no known problem costs a noticeable share of the step. kinetrace ops shows where the time goes."
	}
	for _, f := range r.Findings {
		t.Row(f.Code, f.Title, table.NonZero(f.Cost), table.If(f.Cost > 0, table.Share(f.Cost, f.Step)), f.costText()+": "+r.TitleOf(f),
			f.Evidence, f.Advice, f.Command, table.NonZero(f.Related), table.NonZero(f.Phase))
	}
}

func (r *Result) addSites(report *table.Report) {
	t := report.Add("sites", "Where each finding's time is spent", table.Text("code"), table.Name("name"), table.Prose("detail"),
		table.Duration("time_us_per_step").As("per step"), table.Text("module").Optional(), table.Path("source").Optional(), table.Text("phase").Optional())
	t.Hidden, t.Top = true, table.All
	for _, f := range r.Findings {
		for _, s := range f.Sites[:min(len(f.Sites), keptSites)] {
			t.Row(f.Code, s.name(), table.NonZero(s.detail()), s.Time, table.NonZero(s.Module), table.NonZero(s.Source), table.NonZero(f.Phase))
		}
	}
}

func (r *Result) addSteps(report *table.Report) {
	t := report.Add("steps", "Step times", slices.Concat([]table.Column{
		table.Text("phase"), table.Count("steps"),
		table.Duration("mean_us"), table.Duration("median_us"), table.Duration("min_us"), table.Duration("max_us"),
	}, analysis.ThroughputColumns(), utilisationColumns())...)
	t.Hidden = true
	for _, s := range r.Spreads {
		t.Row(slices.Concat([]any{table.NonZero(s.Phase), s.Steps, s.Mean, s.Median, s.Least, s.Most}, s.Rate.Cells(), r.Training.cells())...)
	}
}

func (r *Result) addOverview(report *table.Report) {
	t := report.Add("overview", "Overview", table.Text("gpu"), table.Count("devices"), table.Count("ranks"), table.Count("world_size"), table.Count("steps"),
		table.Duration("step_us"), table.Bool("simulated"), table.Text("checks"), table.Prose("host_not_judged"), table.Prose("notes"),
		table.Duration("all_fixes_us_per_step"))
	t.Hidden, t.Records = true, true
	checks := cmp.Or(table.If(len(r.Trust.Errors) > 0, "failed"), table.If(len(r.Trust.Warnings) > 0, "warned"), "passed")
	t.Row(table.NonZero(strings.Join(r.GPUs, ", ")), r.Devices, r.Ranks, table.NonZero(r.WorldSize), r.Steps, r.Step, r.Simulated,
		checks, table.NonZero(r.Trust.HostNotJudged), table.NonZero(strings.Join(r.Notes, " ")), table.NonZero(r.Together()))
}

func (f *Finding) costText() string {
	if f.Cost == 0 {
		return "no time"
	}
	return fmt.Sprintf("%s (%s)", table.FormatDuration(f.Cost), table.FormatShare(f.Cost, f.Step))
}

// TitleOf returns a finding's title. If the job has several phases, it adds the finding's,
// and what the same fault costs in the others.
func (r *Result) TitleOf(f Finding) string {
	if len(r.Verdicts) < 2 || f.Phase == "" {
		return f.Title
	}
	phases := []string{fmt.Sprintf("in %s steps", f.Phase)}
	for _, other := range f.elsewhere {
		phases = append(phases, fmt.Sprintf("also %s in %s steps", table.FormatDuration(other.Cost), other.Phase))
	}
	return fmt.Sprintf("%s (%s)", f.Title, strings.Join(phases, "; "))
}
