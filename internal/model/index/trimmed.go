package index

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
)

// A Trim says what a trimmed or merged copy lacks, so that its gaps are not taken
// for idle time. Times are nanoseconds on the copy's clock. It is stored in
// users' files, so its keys keep their meaning.
type Trim struct {
	// From and To bound the time that was kept, if not 0.
	From int64 `json:"from_ns,omitempty"`
	To   int64 `json:"to_ns,omitempty"`
	// Thinned is set if ops, calls or device work were dropped by length or category.
	Thinned bool `json:"thinned,omitempty"`

	// Steps are those that were kept, as the original had them. Their numbers and
	// windows depend on steps that are gone, so they cannot be found again.
	Steps   []KeptStep `json:"steps,omitempty"`
	Source  StepSource `json:"step_source,omitempty"`
	Pattern string     `json:"step_marker,omitempty"` // if Source is FromMarker
	// Pids, in a merged trace, are the half-open range of those of one rank.
	Pids [2]int64 `json:"pids,omitzero"`

	// Busy stands in for Steps in older copies. It has, by the start of a kept
	// step, when the work of the dropped ones before it ended.
	Busy map[int64]int64 `json:"busy_until_ns,omitempty"`
}

// Events returns the event that records the trim, or none if there is nothing to say.
func (t Trim) Events() [][]byte {
	args, _ := json.Marshal(t) // numbers, strings and booleans cannot fail
	if string(args) == "{}" {
		return nil
	}
	return [][]byte{[]byte(`{"ph": "M", "name": ` + strconv.Quote(event.TrimName) + `, "pid": 0, "tid": 0, "args": {"lacks": ` + string(args) + `}}`)}
}

// IsTrimRecord reports whether e is the event of a Trim.
func IsTrimRecord(e event.Event) bool {
	return e.Phase() == event.Metadata && e.Name() == event.TrimName
}

func (x *Index) readTrims() (trims []Trim) {
	if x.Trace.Meta().Trims == 0 {
		return nil
	}
	for _, e := range x.Trace.Events() {
		var t Trim
		if IsTrimRecord(e) && json.Unmarshal([]byte(e.Arg(event.TrimLacks).JSON()), &t) == nil {
			trims = append(trims, t)
		}
	}
	return trims
}

// buildStepsOfCopy is buildSteps for a trace that may be a trimmed or merged copy.
func (x *Index) buildStepsOfCopy(marker *regexp.Regexp) {
	trims := x.readTrims()
	// Steps that were recorded hold unless the user asks for other ones.
	recorded := slices.DeleteFunc(slices.Clone(trims), func(t Trim) bool {
		return len(t.Steps) == 0 || marker != nil && marker.String() != t.Pattern
	})
	if len(recorded) > 0 {
		x.restoreSteps(recorded)
	} else {
		x.buildSteps(marker)
	}
	if marker != nil && x.StepSource == FromMarker {
		x.trim.Pattern = marker.String()
	}
	for _, t := range trims {
		x.Thinned = x.Thinned || t.Thinned
		x.Trimmed = x.Trimmed || t.Thinned || t.From != 0 || t.To != 0
		if t.Pids == [2]int64{} {
			x.trim = x.trim.Within(t.From, t.To)
			if len(recorded) == 0 {
				x.delaySteps(t.busy())
				t.cut(x.Steps)
			}
		}
	}
	if x.Trimmed {
		x.warn("trimmed_trace", "kinetrace trim dropped part of these steps, so figures cover only what is left; analyse the original, or trim by --step alone")
	}
}

// Within returns the trim after a further cut in time. A bound of 0 is none.
func (t Trim) Within(from, to int64) Trim {
	if from != 0 && (t.From == 0 || from > t.From) {
		t.From = from
	}
	if to != 0 && (t.To == 0 || to < t.To) {
		t.To = to
	}
	return t
}

// busy returns Busy, or works it out from Steps.
func (t Trim) busy() map[int64]int64 {
	if len(t.Steps) == 0 {
		return t.Busy
	}
	busy := map[int64]int64{}
	for _, s := range t.Steps {
		if s.FollowsGap {
			busy[s.Host[0]] = s.Window[0]
		}
	}
	return busy
}

// rounding is how far a time may move when Python saves a trace again.
const rounding = 1000 // ns

// delaySteps starts windows where the dropped work ended, which can be several
// steps on. That is known, so it replaces what measureWindows guessed.
func (x *Index) delaySteps(busy map[int64]int64) {
	if len(busy) == 0 {
		return
	}
	starts, from := slices.Sorted(maps.Keys(busy)), int64(math.MinInt64)
	// Whatever marks the steps now, none began its own work before that of the first kept one.
	if x.StepSource != FromProfiler && busy[starts[0]] <= x.Steps[0].Window.End {
		from = busy[starts[0]]
	}
	for i := range x.Steps {
		s := &x.Steps[i]
		for ; len(starts) > 0 && starts[0] <= s.Host.Start+rounding; starts = starts[1:] {
			from = max(from, busy[starts[0]])
			s.Window.Start, s.EarlierWork = s.Window.Start-s.EarlierWork, 0
		}
		s.confine(from, math.MaxInt64)
	}
}

// cut ends at From and To the steps that reach beyond them.
func (t Trim) cut(steps []Step) {
	from, to := cmp.Or(t.From, math.MinInt64), cmp.Or(t.To, math.MaxInt64)
	for i := range steps {
		if s := &steps[i]; s.Host.Start < from || s.Window.End > to {
			s.confine(from, to)
			s.Partial, s.LostWork = true, true
		}
	}
}

func (s *Step) confine(from, to int64) {
	clamp := func(t int64) int64 { return min(max(t, from), to) }
	s.Window = interval.Interval{Start: clamp(s.Window.Start), End: clamp(s.Window.End)}
}
