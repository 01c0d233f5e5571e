package check

import (
	"slices"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

var fileDamage = Rule{
	Name:    "file_damage",
	Summary: "The file is complete and valid JSON.",
	Doc: "Whatever the reader had to repair or drop is an error, with its count and first byte offset. " +
		"Valid JSON with events that cannot be used, such as slices without a time, is a warning, and so is a copy of a trace that lost events. " +
		"The other rules check what was recovered.",
	check: checkDamage,
}

func checkDamage(p *pass) {
	p.checked = p.trace.Len()
	isCut := slices.ContainsFunc(p.trace.Meta().Damage, func(d event.Damage) bool { return d.Kind == event.CutFile })
	for _, damage := range p.trace.Meta().Damage {
		f := Finding{Code: damage.Kind, Severity: Error, Count: damage.Count, Message: damage.String()}
		switch {
		case isCut && (damage.Kind == event.CutEvent || damage.Kind == source.FaultCut):
			f.Severity, f.Impact = Note, "This is part of the same truncation, and has no further effect."
		case damage.Effect() == event.Lost:
			f.Impact = "Events may be missing or altered, so totals may be wrong and steps incomplete. 'kinetrace repair' saves what can be read as valid JSON."
		case damage.Effect() == event.Repaired:
			f.Impact = "No events were lost, but other tools may refuse the file. 'kinetrace repair' writes it as valid JSON."
		case damage.Kind == event.NotAnEvent:
			f.Severity, f.Impact = Note, "No figure is affected."
		default:
			f.Severity, f.Impact = Warning, "The time of these events is missing from every total."
		}
		p.findings = append(p.findings, f)
		p.unplaced += damage.Count
	}
	if losses := p.trace.Meta().DescribeInheritedLosses(); losses != "" {
		p.findings = append(p.findings, Finding{
			Code: event.InheritedLoss, Severity: Warning, Count: 1, Message: losses,
			Impact: "Totals may be wrong and steps incomplete, as in the original.",
		})
		p.unplaced++
	}
}
