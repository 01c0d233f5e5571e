package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Difference is a reason why two runs may not be comparable. Each has a warning too.
type Difference struct{ What, Base, New string }

func (r *Result) warnf(code, format string, args ...any) {
	r.Warnings = append(r.Warnings, table.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

func (r *Result) differ(code, what, base, next, effect string) {
	r.Differences = append(r.Differences, Difference{what, base, next})
	r.warnf(code, "the runs differ in %s (base: %s; new: %s): %s", what, base, next, effect)
}

func (r *Result) checkSetups(b, n Setup) {
	check := func(code, what, base, next, effect string) {
		if base != next {
			r.differ(code, what, base, next, effect)
		}
	}
	const hardware, options = "the code is not the only thing that changed", "different_profiler_options"
	if !sameDevice(b, n) {
		r.differ("different_gpu", "device", b.describeDevice(), n.describeDevice(), hardware)
	}
	check("different_gpu", "GPUs per process", strconv.Itoa(max(b.Devices, 1)), strconv.Itoa(max(n.Devices, 1)), hardware)
	check("different_world_size", "world size", strconv.Itoa(b.WorldSize), strconv.Itoa(n.WorldSize), "a step may not be the same amount of work")
	check("different_step_source", "what marks steps", string(b.StepSource), string(n.StepSource), "a step may not mean the same thing in both; --step-marker REGEX sets it for both")
	check("different_step_source", "the profiler's steps in each step", strconv.Itoa(max(b.Joined, 1)), strconv.Itoa(max(n.Joined, 1)),
		"a step is not the same amount of work; record full gradient accumulation cycles in both")
	onOff := map[bool]string{true: "on", false: "off"}
	check(options, "ProfilerActivity.CPU", onOff[b.Ops], onOff[n.Ops], "GPU work has no op in one run")
	check(options, "with_stack", onOff[b.Stacks], onOff[n.Stacks], "recording stacks slows the host, and renames the time between ops")
	check(options, "record_shapes", onOff[b.Shapes], onOff[n.Shapes], "recording shapes slows the host, and ops are compared by name only")
	check(options, "profile_memory", onOff[b.Memory], onOff[n.Memory], "recording allocations slows the host")
	for _, source := range []index.StepSource{b.StepSource, n.StepSource} {
		if source.IsInferred() {
			r.Inferred = source.Evidence()
		}
	}
	r.Unmarked = b.StepSource == index.WholeTrace && n.StepSource == index.WholeTrace
	if r.Unmarked {
		r.warnf("no_steps", "there are no step markers, so whole traces are compared, and they must hold the same number of iterations; --step-marker REGEX can split them")
	}
}

// sameDevice goes by the best evidence that both traces have.
func sameDevice(a, b Setup) bool {
	switch {
	case a.Devices == 0 || b.Devices == 0:
		return a.Devices == b.Devices
	case a.Device != "" && b.Device != "":
		return a.Device == b.Device
	case a.Design != "" && b.Design != "":
		return a.Design == b.Design
	}
	return a.ROCm == b.ROCm || !a.Ops || !b.Ops
}

func (s Setup) describeDevice() string {
	unnamed := "an unnamed GPU"
	switch {
	case s.Devices == 0:
		return "no GPU"
	case s.ROCm:
		unnamed = "an unnamed AMD GPU"
	}
	if s.Design != "" {
		unnamed += " of " + s.Design
	}
	return cmp.Or(s.Device, unnamed)
}

// checkWork warns if much of the compute time has no counterpart in the other run.
func (r *Result) checkWork(byShape bool) {
	const leastOps, leastShapes = 50, 75 // percent
	shared := map[Key]bool{}
	for _, c := range r.Ops {
		shared[c.Key] = c.inBoth()
	}
	describe := func(percent float64, what string) string {
		return table.FormatPercent(100-percent) + " of compute in " + what + " that the other lacks"
	}
	if b, n := matched(r.Ops, func(Change) bool { return true }); min(b, n) < leastOps {
		r.differ("different_ops", "ops", describe(b, "ops"), describe(n, "ops"), "they may be different programs, or one is compiled or replayed")
		return
	}
	if b, n := matched(r.Leaves, func(c Change) bool { return c.Shape != "" && shared[c.op()] }); byShape && min(b, n) < leastShapes {
		r.differ("different_shapes", "shapes", describe(b, "shapes"), describe(n, "shapes"), "the batch size, sequence length or model may have changed")
	}
}

func (c Change) inBoth() bool {
	return (c.Base.Calls > 0 || c.Base.Time > 0) && (c.New.Calls > 0 || c.New.Time > 0)
}

// matched returns the percentage of each run's time in the chosen compute rows that is in rows of both.
func matched(changes []Change, chosen func(Change) bool) (base, next float64) {
	var all, both Change
	for _, c := range changes {
		if c.Kind != Compute || !chosen(c) {
			continue
		}
		all.Base.Time, all.New.Time = all.Base.Time+c.Base.Time, all.New.Time+c.New.Time
		if c.inBoth() {
			both.Base.Time, both.New.Time = both.Base.Time+c.Base.Time, both.New.Time+c.New.Time
		}
	}
	percent := func(part, whole int64) float64 { return 100 - 100*float64(whole-part)/float64(max(whole, 1)) }
	return percent(both.Base.Time, all.Base.Time), percent(both.New.Time, all.New.Time)
}

// checkBatches warns if a server's steps of one phase differ in size.
func (r *Result) checkBatches(phase event.BatchPhase, p pair) {
	b, n := p.base, p.new
	load := func(what string, base, next int) {
		x, y := float64(base)/float64(b.Steps), float64(next)/float64(n.Steps)
		if min(x, y) > 0 && max(x, y) > 1.1*min(x, y) {
			r.differ("different_batch_size", what+" per "+stepOf(phase), fmt.Sprintf("%.1f", x), fmt.Sprintf("%.1f", y), "a step is not the same amount of work")
		}
	}
	load("requests", b.Requests, n.Requests)
	if b.Tokens != b.Requests || n.Tokens != n.Requests {
		load("tokens", b.Tokens, n.Tokens)
	}
}

func (r *Result) checkPhases(base, next run) {
	list := func(of run) string {
		var names []string
		for _, phase := range slices.Sorted(maps.Keys(of.phases)) {
			names = append(names, cmp.Or(string(phase), "none"))
		}
		return strings.Join(names, ", ")
	}
	effect := "only the phases that both runs have are compared"
	if r.Phase == "" && (base.phases[""] == nil || next.phases[""] == nil) {
		effect = "the longest phase of each is compared, although they are different phases"
	}
	if b, n := list(base), list(next); b != n {
		r.differ("different_phases", "phases", b, n, effect)
	}
}

// stepOf returns "step", or for example "decode step".
func stepOf(phase event.BatchPhase) string { return strings.TrimSpace(string(phase) + " step") }
