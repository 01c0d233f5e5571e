package job

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
)

// leaveOutStaleAnnotations finds the annotated copies whose traces have since
// been replaced by other recordings.
func leaveOutStaleAnnotations(traces []*recording) {
	originals := map[string]*recording{}
	for _, t := range traces {
		originals[AnnotatedPath(t.Path)] = t
	}
	for _, t := range traces {
		if original := originals[t.Path]; original != nil && !t.isAnnotationOf(original) {
			t.leftOut = isStale
		}
	}
}

func (r *recording) isAnnotationOf(original *recording) bool {
	return r.isAnnotated() && r.Fingerprint == original.Fingerprint && r.Trims == original.Trims
}

// A repeat is a trace that covers the same time as another, which counts instead.
type repeat struct{ trace, of *recording }

// chooseCycles returns, in order of time, one trace for each stretch of time
// that a rank's traces cover, and the others as repeats. Of a trace and its
// annotated copy it takes the copy, and does not call the trace a repeat.
func chooseCycles(traces []*recording) (cycles []*recording, repeats []repeat) {
	slices.SortStableFunc(traces, preferred)
	originals := map[*recording]*recording{} // of the annotated copies among cycles
	stretchOf, count := divideTime(traces)
	chosen := make([][]*recording, count) // by stretch
	for _, t := range traces {
		rivals := chosen[stretchOf[t]]
		switch at := slices.IndexFunc(rivals, t.covers); {
		case at < 0:
			chosen[stretchOf[t]] = append(rivals, t)
		case originals[rivals[at]] == nil && t.isAnnotationOf(rivals[at]):
			originals[t], rivals[at] = rivals[at], t
		default:
			repeats = append(repeats, repeat{t, rivals[at]})
		}
	}
	cycles = slices.Concat(chosen...)
	slices.SortStableFunc(cycles, byStart)
	return cycles, repeats
}

func byStart(a, b *recording) int { return cmp.Compare(a.span.Start, b.span.Start) }

// divideTime numbers stretches of time so that only traces of one stretch can overlap.
// Of two that do, one has its middle within the other.
func divideTime(traces []*recording) (stretchOf map[*recording]int, count int) {
	traces = slices.SortedFunc(slices.Values(traces), byStart)
	middle := func(t *recording) int64 { return t.span.Start + t.span.Length()/2 }
	firstMiddle, least := make([]int64, len(traces)), int64(math.MaxInt64) // from each trace on
	for i, t := range slices.Backward(traces) {
		least = min(least, middle(t))
		firstMiddle[i] = least
	}
	stretchOf = make(map[*recording]int, len(traces))
	lastMiddle, lastEnd := int64(math.MinInt64), int64(math.MinInt64)
	for i, t := range traces {
		if lastMiddle < t.span.Start && lastEnd < firstMiddle[i] {
			count++
		}
		stretchOf[t], lastMiddle, lastEnd = count-1, max(lastMiddle, middle(t)), max(lastEnd, t.span.End)
	}
	return stretchOf, count
}

// preferred puts first the trace that is nearest to what the profiler wrote.
// Not every copy says that it is one, but none has more of the profiler's events.
// Of two that have them all, a repaired one hides damage that analyses allow
// for, and one that critical-path marked has further events.
func preferred(a, b *recording) int {
	return cmp.Or(trueFirst(a.isOriginal(), b.isOriginal()),
		cmp.Compare(b.DeviceWork, a.DeviceWork), cmp.Compare(b.Ops, a.Ops), cmp.Compare(b.Known, a.Known),
		trueFirst(a.Damaged(), b.Damaged()), cmp.Compare(a.Events, b.Events))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// errAnnotated is the outcome of a trace whose annotated copy is read instead.
var errAnnotated = errors.New("its annotated copy is used instead")

// hasCurrentCopy reports whether a trace's annotated copy is at hand, and is of
// this recording. That only saves reading both: in any doubt, both are read.
func (j *Job) hasCurrentCopy(ctx context.Context, trace source.File) bool {
	copied, ok := j.annotated[trace.Path]
	if !ok || trace.ModTime().After(copied.ModTime()) {
		return false
	}
	start := startOf(ctx, trace)
	return start != 0 && start == startOf(ctx, copied)
}

// startOf returns the fingerprint of a trace's first ops and device work, or 0.
func startOf(ctx context.Context, file source.File) (fingerprint int64) {
	const enough = 256
	seen, done := 0, errors.New("done")
	_, err := importer.Scan(ctx, file, event.ReadOptions{Jobs: 1}, func(e event.Event) error {
		if e.Kind() == event.Op || e.Kind().IsDeviceWork() {
			fingerprint, seen = fingerprint+e.End(), seen+1
		}
		if seen == enough {
			return done
		}
		return nil
	})
	if err != nil && !errors.Is(err, done) {
		return 0
	}
	return fingerprint
}
