package cli

import (
	"context"
	"errors"
	"math/big"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
)

func trimCommand(r *engine.Trim) (*cobra.Command, reportFunc) {
	cmd := &cobra.Command{
		Use: "trim PATH... -o OUT",
		Long: `Make a trace small enough for a viewer, by step, time, category or duration.

Lane names stay, slices are never shortened, and a launch stays with its device work, sync
records and arrows: a step keeps the kernels that it launched, however late they run.
Only --drop can separate them: it removes just the categories named, and the arrows on them.
Without any of these filters, it writes the whole trace as Chrome JSON.

A TIME is a number with ns, us, ms, s, min or h; a bare number is microseconds.
--from and --to count from the start of each trace's first slice.`,
		Example: `  kinetrace trim trace.json.gz --step 12 -o step12.json.gz
  kinetrace trim trace.json.gz --from 10ms --to 30ms --min-dur 5us -o part.json
  kinetrace trim traces/ --drop python_function,cpu_instant_event -o small/`,
		Args: needs("PATH..."),
	}
	requireOutputFlag(cmd, &r.Output)
	addStepFlags(cmd, &r.Steps, &r.Phases)
	addStepMarkerFlag(cmd, &r.StepMarker)
	set := cmd.Flags()
	set.Var((*exactDuration)(&r.From), "from", "keep what runs from this `TIME` on")
	set.Var((*exactDuration)(&r.To), "to", "keep what runs before this `TIME`")
	set.Var((*exactDuration)(&r.MinDuration), "min-dur", "drop slices shorter than this `TIME`")
	set.StringSliceVar(&r.Drop, "drop", nil, "drop the events of this `CATEGORY`; repeat it, or separate with commas")
	completeFlag(cmd, "drop", "python_function", "cpu_op", "cpu_instant_event", "user_annotation", "gpu_user_annotation", "ac2g", "fwdbwd")
	return cmd, func(ctx context.Context, in invocation) (*table.Report, error) {
		// In the request, these would mean that the flag was not given.
		switch {
		case set.Changed("to") && r.To == 0:
			return nil, engine.Usagef("--to must be later than --from")
		case set.Changed("drop") && len(r.Drop) == 0:
			return nil, engine.Usagef("--drop has an empty category")
		}
		return running(r, &r.Paths)(ctx, in)
	}
}

// An exactDuration is a flag in nanoseconds. time.ParseDuration would take
// fractions through a float.
type exactDuration int64

func (d *exactDuration) Set(text string) error {
	units := map[string]time.Duration{
		"ns": time.Nanosecond, "": time.Microsecond, "us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond,
		"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "min": time.Minute, "h": time.Hour,
	}
	match := regexp.MustCompile(`^\s*(\d+\.?\d*|\.\d+)\s*(\pL*)\s*$`).FindStringSubmatch(text)
	if match == nil || units[match[2]] == 0 {
		return errors.New("give a time such as 250us, 40ms or 1.5s")
	}
	ns, _ := new(big.Rat).SetString(match[1])
	ns.Mul(ns, big.NewRat(int64(units[match[2]]), 1))
	switch {
	case !ns.IsInt():
		return errors.New("times are whole nanoseconds")
	case !ns.Num().IsInt64():
		return errors.New("that is longer than any trace")
	}
	*d = exactDuration(ns.Num().Int64())
	return nil
}

func (d *exactDuration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *exactDuration) Type() string { return "time" }
