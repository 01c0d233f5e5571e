package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/replay"
)

// A Finding is one reason why a step is slow. Times are nanoseconds.
type Finding struct {
	Code  string // stable and in snake case; one of Codes
	Phase event.BatchPhase
	Title string
	// Cost is the time per step that a replay saves when this fault alone is fixed.
	// It is 0 for a finding that costs no time. Step is the mean step of its phase.
	Cost, Step int64
	Evidence   string
	Advice     string
	Command    string // shows every figure of the evidence
	Related    string // another command that is worth a look, or ""
	Sites      []Site // the longest first, with times per step; some findings have none
	// Source is Command before it was worded, and Quoted picks the evidence's rows in its table.
	Source table.Suggestion
	Quoted []table.Match

	remedy replay.Scenario
	// elsewhere is the same fault in other phases. Those are findings too, with isRepeat set.
	elsewhere []Finding
	isRepeat  bool
}

// also adds a related command.
func (f Finding) also(j *job, command table.Suggestion) Finding {
	f.Related = j.suggest(command)
	return f
}

// A Verdict is the judgement of the steps of one phase. Most jobs have just one.
type Verdict struct {
	Phase    event.BatchPhase
	Step     int64
	Findings []Finding
	// Together is what fixing all the findings would save. Their costs overlap, so it
	// is not their sum.
	Together int64
	// Remarks qualify the costs or say what the step is made of, and Unexplained says what could not be judged.
	Remarks, Unexplained []string

	steps int // of all ranks
}

func (j *job) verdict() Verdict {
	results := j.judge()
	v := Verdict{Phase: j.phase(), Step: j.meanStep(), steps: len(j.steps), Unexplained: j.notes(j.parts(), results)}
	for _, r := range results {
		v.Findings = append(v.Findings, j.describe(r))
	}
	saving := slices.DeleteFunc(slices.Clone(results), func(r *result) bool { return r.movesWork })
	if len(saving) > 0 {
		var exact bool
		v.Together, exact = j.gain(saving...)
		v.Remarks = j.costNotes(len(saving), v.Together, exact)
	}
	if makeup := j.describeMakeup(); makeup != "" && (len(saving) == 0 || j.server() != nil && !j.isOnePhase) {
		v.Remarks = append(v.Remarks, makeup)
	}
	if j.isOnePhase {
		for _, notes := range [][]string{v.Remarks, v.Unexplained} {
			for i, note := range notes {
				notes[i] = fmt.Sprintf("In %s steps, %s", v.Phase, strings.ToLower(note[:1])+note[1:])
			}
		}
	}
	return v
}

const stackCaveat = " with_stack=True slows the host, and may inflate this."

func (j *job) describe(r *result) Finding {
	f := r.describe(j, r)
	f.Code, f.Phase, f.Cost, f.Step, f.remedy = r.code, j.phase(), r.cost, j.meanStep(), r.remedy
	if f.Sites == nil {
		f.Sites = r.sites
	}
	if r.changesTraces() {
		f.remedy.Change = r.code
	}
	if len(r.sites) > 0 {
		f.Evidence += j.whereAndWhen(r)
	}
	if r.inPython && j.stacks {
		f.Evidence += stackCaveat
	}
	return f
}

// costNotes says what all the fixes are worth together, and how far costs can be trusted.
func (j *job) costNotes(fixes int, together int64, exact bool) (notes []string) {
	if fixes > 1 {
		least := "at least "
		if exact {
			least = ""
		}
		notes = append(notes, fmt.Sprintf("All these fixes together would save %s%s (%s).", least, table.FormatDuration(together), table.FormatShare(together, j.meanStep())))
	}
	if j.replay.IsBound {
		notes = append(notes, "Some ranks are missing, so these savings are upper bounds: they assume the same fix on those ranks.")
	} else if float64(j.replay.Unmatched) > substantial*float64(j.meanStep()) {
		notes = append(notes, fmt.Sprintf("These savings are rough: %s per step is in communication that could not be matched across ranks.", table.FormatDuration(j.replay.Unmatched)))
	}
	if lead := j.replay.SpentLead(); lead != "" {
		notes = append(notes, lead)
	}
	return notes
}
