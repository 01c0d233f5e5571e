package job

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
)

// A process is the traces that one OS process recorded, and their copies.
type process struct {
	traces []*recording // by start
	order  int          // of its first trace among all, by start
	// While traces are added: those that a later one may overlap, and the one that ends last.
	open []*recording
	last *recording
	span interval.Interval
	pid  int64 // 0 if unknown
	// These are the first known values among the traces.
	host                 string
	label, stated, world int

	rank     int // NoRank until it is known
	rankFrom RankSource
}

// groupByProcess returns the processes in the order of their first paths.
func groupByProcess(traces []*recording) (processes []*process) {
	inheritBaseTimes(traces)
	inheritPids(traces)
	known, owners := namesakes{}, map[*recording]*process{}
	for i, t := range slices.SortedStableFunc(slices.Values(traces), byStart) {
		p := owner(known.of(t), t)
		if p == nil {
			p = &process{order: i, pid: t.pid, span: t.span, last: t, label: NoRank, stated: NoRank, rank: NoRank}
			known.add(p, t.label)
		}
		p.add(t)
		owners[t] = p
	}
	listed := map[*process]bool{}
	for _, t := range traces {
		if p := owners[t]; !listed[p] {
			processes, listed[p] = append(processes, p), true
		}
	}
	return processes
}

// namesakes holds the processes by pid, and by the label of their first traces.
// In containers, thousands of ranks can have one pid.
type namesakes map[int64]map[int][]*process

func (n namesakes) add(p *process, label int) {
	if n[p.pid] == nil {
		n[p.pid] = map[int][]*process{}
	}
	n[p.pid][label] = append(n[p.pid][label], p)
}

// of returns the processes that may have recorded a trace, oldest first.
func (n namesakes) of(t *recording) []*process {
	byLabel := n[t.pid]
	found := slices.Concat(byLabel[NoRank], byLabel[t.label])
	if t.label == NoRank {
		found = slices.Concat(slices.Collect(maps.Values(byLabel))...)
	}
	slices.SortFunc(found, func(a, b *process) int { return cmp.Compare(a.order, b.order) })
	return found
}

// inheritBaseTimes puts on the wall clock the traces that have lost their base
// time, which some versions write after the events, by a cut. Each takes the base
// of the trace whose own times are nearest to its.
func inheritBaseTimes(traces []*recording) {
	withBase := slices.DeleteFunc(slices.Clone(traces), func(t *recording) bool { return t.base == 0 })
	for _, t := range traces {
		if t.base != 0 || len(withBase) == 0 {
			continue
		}
		distance := func(other *recording) int64 { return max(other.Start-t.Start, t.Start-other.Start) }
		nearest := slices.MinFunc(withBase, func(a, b *recording) int { return cmp.Compare(distance(a), distance(b)) })
		if distance(nearest) < nearest.base/2 { // or else its times count from 1970
			t.span = interval.Interval{Start: nearest.base + t.Start, End: nearest.base + t.End}
		}
	}
}

// inheritPids gives a copy that has lost all the host's events, by a trim or a
// cut, the pid of its recording.
func inheritPids(traces []*recording) {
	withPid := slices.DeleteFunc(slices.Clone(traces), func(t *recording) bool { return t.pid == 0 })
	for _, t := range traces {
		if t.pid != 0 {
			continue
		}
		if at := slices.IndexFunc(withPid, func(whole *recording) bool {
			return !conflict(t.label, whole.label, NoRank) && overlap(t.span, whole.span) && sameRecording(t, whole)
		}); at >= 0 {
			t.pid = withPid[at].pid
		}
	}
}

// owner returns which of the processes with its pid recorded a trace that starts
// no earlier than theirs, or nil. A copy of it counts before an earlier cycle.
func owner(processes []*process, t *recording) (continued *process) {
	for _, p := range processes {
		if conflict(p.label, t.label, NoRank) || conflict(p.stated, t.stated, NoRank) || conflict(p.world, t.world, 0) || conflict(p.host, t.host, "") {
			continue
		}
		overlaps := false
		for _, other := range p.open {
			if overlap(other.span, t.span) {
				if sameRecording(other, t) {
					return p
				}
				overlaps = true
			}
		}
		// Of the runs in one container, the latest is the one that can go on.
		if !overlaps && continues(p.last, t) && (continued == nil || p.span.Start > continued.span.End) {
			continued = p
		}
	}
	return continued
}

// conflict reports whether two values are both known, and differ.
func conflict[T comparable](a, b, unknown T) bool { return a != b && a != unknown && b != unknown }

func (p *process) add(t *recording) {
	p.traces, p.span.End = append(p.traces, t), max(p.span.End, t.span.End)
	p.open = append(slices.DeleteFunc(p.open, func(other *recording) bool { return other.span.End < t.span.Start }), t)
	if t.span.End > p.last.span.End {
		p.last = t
	}
	p.host, p.world = cmp.Or(p.host, t.host), cmp.Or(p.world, t.world)
	p.label, p.stated = max(p.label, t.label), max(p.stated, t.stated)
}

func (p *process) has(test func(*recording) bool) bool { return slices.ContainsFunc(p.traces, test) }

func (p *process) leaveOut(why reason) {
	for _, t := range p.traces {
		t.leftOut = why
	}
}

func (p *process) isLeftOut() bool { return p.traces[0].leftOut != "" }

// anyRanTogether reports whether any two of the processes ran at the same time.
func anyRanTogether(processes []*process) bool {
	slices.SortFunc(processes, func(a, b *process) int { return cmp.Compare(a.span.Start, b.span.Start) })
	for i := 1; i < len(processes); i++ {
		if processes[i].span.Start < processes[i-1].span.End {
			return true
		}
	}
	return false
}
