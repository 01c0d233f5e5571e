package breakdown

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// Tables names the tables of Report.
var Tables = []string{
	"devices", "job", "throughput", "phases", "scheduler", "passes", "rank_passes", "units",
	"causes", "idle", "host", "steps", "host_steps", "step_causes", "launches", "copies",
}

// A view is the accounts of a job, on their way to becoming tables.
type view struct {
	*table.Report
	devices, hosts []RankAccount
	sources        []index.StepSource
	stepsOnly      bool
}

// Report builds the tables. Text shows one device in full, and several by their
// typical and worst figures.
func Report(traces []pertrace.Result[Summary], options Options) (*table.Report, error) {
	v := view{Report: &table.Report{}, stepsOnly: len(options.Steps) > 0}
	traces = analysis.KeepWithSteps(v.Report, traces, func(s Summary) index.StepSource { return s.StepSource })
	for _, a := range Merge(traces) {
		if a.Device == Host {
			v.hosts = append(v.hosts, a)
		} else {
			v.devices = append(v.devices, a)
		}
	}
	var chosen index.StepCount
	cut := 0
	for _, t := range traces {
		chosen.Add(t.Value.Chosen)
		if t.Meta != nil && index.IsCutShort(t.Meta) {
			cut++
		}
		if !slices.Contains(v.sources, t.Value.StepSource) {
			v.sources = append(v.sources, t.Value.StepSource)
		}
	}
	v.Warnings = append(v.Warnings, analysis.Warnings(traces, func(s Summary) []table.Warning { return s.Warnings })...)
	if err := chosen.Check(v.Report); err != nil {
		return nil, err
	}
	if cut > 0 {
		v.Headlinef("The end of %s is missing. Where GPU work was lost with it, the GPU shows as idle, with the cause lost_work.", table.Plural(cut, "file"))
	}
	if len(v.devices) > 0 && len(v.hosts) > 0 {
		v.Warnf("no_device_work", "%s had no GPU work; only the tables host, host_steps, causes and step_causes cover that", table.Plural(len(v.hosts), "rank"))
	}
	v.addHeadlines()
	v.addDevices()
	v.addJob()
	v.addServing()
	v.addPasses(traces)
	v.addUnits(traces)
	v.addCauses()
	v.addCharges()
	v.addSteps()
	v.addHostSteps()
	v.addStepCauses()
	v.addLaunches()
	v.addCopies()
	return v.Report, nil
}

func (v *view) all() []RankAccount { return slices.Concat(v.devices, v.hosts) }

// subjects returns the accounts that headlines and averages are about.
func (v *view) subjects() []RankAccount {
	if len(v.devices) > 0 {
		return v.devices
	}
	return v.hosts
}

func (v *view) isJob() bool { return len(v.subjects()) > 1 }

// isOneRank reports whether all the devices are those of one process.
func (v *view) isOneRank() bool {
	accounts := v.subjects()
	return accounts[0].Rank == accounts[len(accounts)-1].Rank
}

func (v *view) hasSteps() bool { return !slices.Equal(v.sources, []index.StepSource{index.WholeTrace}) }

// scope words what an account's Total covers.
func (v *view) scope() string {
	switch {
	case v.stepsOnly:
		return "in the chosen steps"
	case len(v.devices) > 0:
		return "from the first GPU event to the last"
	case v.hasSteps():
		return "from the first step to the last"
	}
	return "over the whole trace"
}

func (v *view) addHeadlines() {
	var total, steps depgraph.Parts
	count, leftOut := 0, 0
	for _, a := range v.subjects() {
		sum, n := a.UsualSteps()
		total.Add(a.Total)
		steps.Add(sum)
		count, leftOut = count+n, max(leftOut, len(a.Steps)-n)
	}
	switch {
	case total.Length == 0 && steps.Length == 0:
		v.Headlinef("Nothing that takes time was recorded.")
		return
	case len(v.devices) == 0:
		v.Headlinef("There is no GPU work, so this is the main thread's time.%s", chiefCause(total, "that"))
	default:
		v.addDeviceHeadlines(total, steps)
	}
	v.Headlines = append(v.Headlines, analysis.DescribeSteps(v.sources, steps.Length/int64(count), leftOut))
}

func (v *view) addDeviceHeadlines(total, steps depgraph.Parts) {
	subject := "The GPU is"
	if v.isJob() {
		subject = fmt.Sprintf("Together, the %s are", table.Plural(len(v.devices), "GPU"))
	}
	v.Headlinef("%s computing %s of the time, idle %s, and in exposed communication or copies %s.", subject,
		table.FormatShare(total.Compute, total.Length), table.FormatShare(total.Idle, total.Length), table.FormatShare(total.ExposedComm+total.ExposedMemcpy, total.Length))
	if total.Idle > 0 {
		v.Headlinef("%s", strings.TrimSpace(chiefCause(total, "the idle")))
	}
	// The span hides what a step waits for before its first work, such as its batch.
	const telling = 0.05
	idleShare := func(p depgraph.Parts) float64 { return float64(p.Idle) / float64(max(p.Length, 1)) }
	if !v.stepsOnly && v.hasSteps() && steps.Length > 0 && math.Abs(idleShare(steps)-idleShare(total)) > telling {
		v.Headlinef("That covers the first GPU event to the last. A whole step is %s idle.%s", table.FormatShare(steps.Idle, steps.Length), chiefCause(steps, "its idle"))
	}
}

// chiefCause returns a sentence, after a space, on the largest cause of "which time".
func chiefCause(p depgraph.Parts, which string) string {
	causes := p.Causes.Ranked()
	if len(causes) == 0 {
		return ""
	}
	return fmt.Sprintf(" For %s of %s time, %s.", table.FormatShare(p.Causes[causes[0]], p.Idle), which, meanings[causes[0]])
}
