// Package check holds the rules that say whether one trace can be trusted.
//
// Each is a Rule that carries its own documentation. Applying it gives a Result:
// how many events it checked, its findings with repeats grouped, and the events
// that it flagged. The public package validate is a thin layer over this one.
package check

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Rule is one check of a trace.
type Rule struct {
	Name    string // stable and in snake case
	Summary string // what a sound trace satisfies, in one line
	Doc     string // what is checked, and what is let through as normal
	// OnlyNotes is set if it can neither warn nor fail.
	OnlyNotes bool

	check func(*pass)
}

// Rules returns every rule, in the order of a report.
func Rules() []Rule {
	return []Rule{
		fileDamage,
		kernelCausality, waitIDPopulated, streamSyncOverlap, waitIDInPast, ncclMetadata, backwardSequence,
		zeroTimestamps, kernelOverrun, launchWithoutKernel, recordingStopped, hiddenSlices,
	}
}

// DefaultMaxSkew is the default of [Options.MaxSkew].
const DefaultMaxSkew = 50 * time.Microsecond

// Options adjust the rules. The zero value is the default.
type Options struct {
	// MaxSkew is how far the device's clock may be from the host's before that
	// is an error rather than a warning. Zero means DefaultMaxSkew; if it is
	// negative, any skew is an error.
	MaxSkew time.Duration
}

// Trace applies rules, which come from [Rules], and returns a result for each.
// It builds no more of an index than they need, which is seldom more than the links.
func Trace(t *event.Trace, rules []Rule, options Options) []Result {
	indexed := sync.OnceValue(func() *index.Index { return index.Build(t, index.Options{}) })
	return newSurvey(t, func() *index.Links { return index.NewLinks(t) }, indexed).apply(rules, options)
}

// Indexed is Trace for a trace that has its index already.
func Indexed(x *index.Index, rules []Rule, options Options) []Result {
	return newSurvey(x.Trace, func() *index.Links { return x.Links }, func() *index.Index { return x }).apply(rules, options)
}

func (s *survey) apply(rules []Rule, options Options) []Result {
	results := make([]Result, len(rules))
	s.trace.Each(len(rules), func(i int) {
		p := &pass{survey: s, maxSkew: int64(cmp.Or(options.MaxSkew, DefaultMaxSkew))}
		rules[i].check(p)
		results[i] = p.result(rules[i].Name)
	})
	return results
}

// Severity says how much a finding matters. A greater one matters more.
type Severity uint8

// The severities.
const (
	Note    Severity = iota + 1 // normal, but good to know
	Warning                     // some results are incomplete or slightly off
	Error                       // the file is damaged, or records the impossible
)

func (s Severity) String() string {
	switch s {
	case Note:
		return "note"
	case Warning:
		return "warning"
	case Error:
		return "error"
	}
	return "none"
}

// Status is the outcome of a rule.
type Status string

// The statuses.
const (
	NotApplicable Status = "not_applicable" // there was nothing to check
	Passed        Status = "passed"         // no finding, or only notes
	Warned        Status = "warned"
	Failed        Status = "failed"
)

// A Finding is one kind of fault, however often it occurs.
type Finding struct {
	Code     string // stable and in snake case; names the kind within its rule
	Severity Severity
	Count    int    // how often it occurs
	Message  string // what was found, with an example
	Impact   string // what it means for numbers taken from the trace
}

// A Result is what one rule made of a trace.
type Result struct {
	Rule string
	// Checked counts the events that the rule could judge, and Flagged those
	// that break it, however Findings groups them.
	Checked, Flagged int
	Findings         []Finding // the most severe first

	flags    []flag
	describe func(flag) string
}

// Status returns the rule's outcome.
func (r Result) Status() Status {
	var worst Severity
	for _, f := range r.Findings {
		worst = max(worst, f.Severity)
	}
	return StatusOf(worst, r.Checked)
}

// StatusOf returns the outcome of a rule from its worst finding, or 0 for none,
// and the number of events that it checked.
func StatusOf(worst Severity, checked int) Status {
	switch {
	case worst == Error:
		return Failed
	case worst == Warning:
		return Warned
	case checked == 0:
		return NotApplicable
	}
	return Passed
}

// Violations yields one value for each flagged event, in file order. File
// damage yields none, since it lies in the text rather than in an event.
func (r Result) Violations() iter.Seq[Violation] {
	return func(yield func(Violation) bool) {
		for _, f := range r.flags {
			if !yield(Violation{Index: int(f.event), Severity: f.fault.severity, flag: f, describe: r.describe}) {
				return
			}
		}
	}
}

// Detached returns r without its violations, which keep the trace in memory.
func (r Result) Detached() Result {
	return Result{Rule: r.Rule, Checked: r.Checked, Flagged: r.Flagged, Findings: slices.Clone(r.Findings)}
}

// A Violation is one flagged event.
type Violation struct {
	Index    int // of the event in the trace
	Severity Severity

	flag     flag
	describe func(flag) string
}

// Message says what is wrong with the event. It is built on demand. The rules
// that torch.profiler's validator also has use its wording.
func (v Violation) Message() string {
	if v.describe == nil {
		return ""
	}
	return v.describe(v.flag)
}
