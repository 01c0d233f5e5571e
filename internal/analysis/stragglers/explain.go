package stragglers

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
)

// An explanation says where a rank spent more than its peer.
type explanation struct {
	detail string
	// key is what two stalls share if they have one cause, or "" if nothing stands out.
	key    string
	place  Place  // if detail names one
	inputs string // the part of detail on larger inputs
}

// explain says where a rank spent longer than a peer in some steps, and whether it had more to do.
func explain(cause Cause, r, peer *rank, steps []int) explanation {
	why := explainWork(cause, r, peer, steps)
	if cause != Unknown {
		why.inputs = largerInputs(r, peer, steps)
	}
	if why.inputs != "" {
		why.detail += "; " + why.inputs
	}
	return why
}

func explainWork(cause Cause, r, peer *rank, steps []int) explanation {
	switch cause {
	case DataLoader, Host:
		return explainHost(cause, r, peer, steps)
	case GPUCompute, GPUMemcpy:
		detail, key := explainKernels(cause, r, peer, steps)
		return explanation{detail: detail, key: key}
	default:
		return explanation{detail: "its GPU stays idle although work has been launched"}
	}
}

func explainHost(cause Cause, r, peer *rank, steps []int) explanation {
	var delay int64
	extra := map[Place]int64{}
	add := func(step rankStep, sign int64) {
		if cause == DataLoader {
			delay += sign * step.Loader
		} else {
			delay += sign * step.Host
		}
		for _, u := range step.Places {
			if p := step.of.Places[u.Place]; p.InLoader == (cause == DataLoader) {
				extra[p] += sign * u.Time
			}
		}
	}
	for _, s := range steps {
		add(r.steps[s], 1)
		add(peer.steps[s], -1)
	}
	// Widen the place until it holds most of the delay.
	for _, widen := range []func(Place) Place{
		func(p Place) Place { return p },
		func(p Place) Place { return Place{Line: p.Line, Annotation: p.Annotation} },
		func(p Place) Place { return Place{Annotation: p.Annotation} },
	} {
		byName, places := map[string]int64{}, map[string]Place{}
		for p, time := range extra {
			wide := widen(p)
			name := wide.String()
			byName[name], places[name] = byName[name]+time, wide
		}
		if name, time := largest(byName); name != "" && 2*time >= delay {
			return explanation{detail: name, key: name, place: places[name]}
		}
	}
	if 2*extra[Place{}] >= delay {
		const untraced = "code outside any op or annotation; with_stack=True would name the line"
		return explanation{detail: untraced, key: untraced}
	}
	return explanation{detail: "spread over many ops"}
}

func largest(times map[string]int64) (name string, time int64) {
	for _, candidate := range slices.Sorted(maps.Keys(times)) {
		if times[candidate] > time {
			name, time = candidate, times[candidate]
		}
	}
	return name, time
}

// work adds up a rank's compute kernels, or its copies, by name.
func (r *rank) work(cause Cause, steps []int) map[string]KernelUse {
	byName := map[string]KernelUse{}
	for _, s := range steps {
		step := r.steps[s]
		for _, u := range step.Kernels {
			if k := step.of.Kernels[u.Kernel]; k.Use != Communicating && (k.Use == Copying) == (cause == GPUMemcpy) {
				total := byName[k.Name]
				byName[k.Name] = KernelUse{Calls: total.Calls + u.Calls, Time: total.Time + u.Time, Sizes: total.Sizes + u.Sizes}
			}
		}
	}
	return byName
}

func explainKernels(cause Cause, r, peer *rank, steps []int) (detail, key string) {
	ours, theirs := r.work(cause, steps), peer.work(cause, steps)
	extra, byChange := map[string]int64{}, map[string]int64{}
	var ourTime, theirTime, delay int64
	for name, u := range ours {
		if more := u.Time - theirs[name].Time; more > 0 {
			extra[name], delay = more, delay+more
			byChange[change(u, theirs[name])] += more
		}
		ourTime += u.Time
	}
	for _, u := range theirs {
		theirTime += u.Time
	}
	name, time := largest(extra)
	shown := name
	what, _ := largest(byChange)
	if name == "" {
		return "the same kernels overlap less than on its peers", ""
	}
	if cause == GPUCompute {
		shown = event.KernelFunction(name)
	}
	// A kernel that slowed no more than the rest is not the place, however long it is.
	if 2*time < delay || float64(time)/float64(delay) < 1.25*float64(ours[name].Time)/float64(ourTime) && len(extra) > 1 {
		return fmt.Sprintf("%s: %s in total, led by %s", what, against(ourTime, theirTime, len(steps)), shown), what
	}
	return fmt.Sprintf("%s: %s for %s", what, against(ours[name].Time, theirs[name].Time, len(steps)), shown), name
}

// change says how a rank's calls of a kernel differ from its peer's.
func change(ours, theirs KernelUse) string {
	switch {
	case theirs.Calls == 0:
		return "different kernels from its peers"
	case ours.Calls > theirs.Calls:
		return "more work, in more calls"
	case ours.Sizes != theirs.Sizes || ours.Calls != theirs.Calls:
		return "more work, with different sizes"
	case ours.Sizes == 0:
		return "slower calls, whose sizes are not recorded"
	}
	return "the same sizes run slower"
}

func against(ours, theirs int64, steps int) string {
	return table.FormatDuration(ours/int64(steps)) + " vs " + table.FormatDuration(theirs/int64(steps))
}
