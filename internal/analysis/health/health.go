// Package health says whether the traces of a job can be trusted. It applies
// the rules of package check to each trace, adds the rules that compare
// ranks, and builds the tables.
package health

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/check"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Options choose and adjust the rules. The zero value applies them all and
// lists no events.
type Options struct {
	check.Options
	Only, Skip  []string // names of rules
	Strict      bool     // a warning fails the report too
	VerdictOnly bool     // spares the rules that can only add notes
	MaxEvents   int      // flagged events listed for each rule and trace, or table.All
}

// Rules returns the rules for one trace, then those for a job.
func Rules() []check.Rule {
	rules := check.Rules()
	for _, rule := range jobRules {
		rules = append(rules, rule.Rule)
	}
	return rules
}

// RuleNames returns the names of Rules.
func RuleNames() (names []string) {
	for _, rule := range Rules() {
		names = append(names, rule.Name)
	}
	return names
}

// Validate reports a name that is no rule's, or a choice that leaves none.
func (o Options) Validate() error {
	names := RuleNames()
	for _, name := range slices.Concat(o.Only, o.Skip) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no rule %q; choose from %s", name, strings.Join(names, ", "))
		}
	}
	if !slices.ContainsFunc(names, o.applies) {
		return errors.New("every rule is skipped")
	}
	return nil
}

func (o Options) applies(rule string) bool {
	return (len(o.Only) == 0 || slices.Contains(o.Only, rule)) && !slices.Contains(o.Skip, rule)
}

// A Summary is what the report needs of one trace. It does not keep the trace.
// Encoding it leaves out the events that Options.MaxEvents asks for.
type Summary struct {
	Path     string
	Results  []check.Result
	Steps    []int // ascending
	IsEmpty  bool  // it has no slice but the profiler's own
	events   []flaggedEvent
	unlisted int // flagged events beyond Options.MaxEvents
}

type flaggedEvent struct {
	rule, name, message string
	severity            check.Severity
	index               int
	start               int64
}

// Summarise checks one trace.
func Summarise(t *event.Trace, options Options) Summary {
	return summarise(t, check.Trace(t, options.traceRules(), options.Options), options)
}

// SummariseIndexed checks a trace that has its index already.
func SummariseIndexed(x *index.Index, options Options) Summary {
	return summarise(x.Trace, check.Indexed(x, options.traceRules(), options.Options), options)
}

func (o Options) traceRules() []check.Rule {
	return slices.DeleteFunc(check.Rules(), func(rule check.Rule) bool { return !o.applies(rule.Name) || o.VerdictOnly && rule.OnlyNotes })
}

func summarise(t *event.Trace, results []check.Result, options Options) Summary {
	s := Summary{Path: t.Meta().Path, Steps: stepsOf(t), IsEmpty: isEmpty(t)}
	for _, result := range results {
		s.Results = append(s.Results, result.Detached())
		listed := 0
		for v := range result.Violations() {
			if listed == options.MaxEvents {
				s.unlisted += result.Flagged - listed
				break
			}
			listed++
			e := t.At(v.Index)
			s.events = append(s.events, flaggedEvent{result.Rule, strings.Clone(e.Name()), v.Message(), v.Severity, v.Index, e.Start()})
		}
	}
	return s
}

func isEmpty(t *event.Trace) bool {
	for _, e := range t.Events() {
		if e.Phase() == event.Slice && e.Kind() != event.Span {
			return false
		}
	}
	return true
}

func stepsOf(t *event.Trace) (steps []int) {
	for _, e := range t.EventsOf(event.KindsOf(event.Annotation, event.Op)) {
		if step, ok := index.ProfilerStep(e); ok {
			steps = append(steps, step)
		}
	}
	slices.Sort(steps)
	return slices.Compact(steps)
}
