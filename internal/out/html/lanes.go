package html

import (
	"cmp"
	"slices"
	"strconv"
	"sync"

	"github.com/kinetrace/kinetrace/internal/analysis/timeline"
	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/out/render"
)

// A Drawing puts a layout in the terms of web/timeline/source.js, for the report
// and the viewer alike. Its times count from Origin: a JavaScript number holds
// every nanosecond of a hundred days, but not those since 1970.
type Drawing struct {
	*timeline.Layout
	Origin int64
	Names  *ShortNames
}

// ShortNames remembers how names are shortened. It may be used from many goroutines.
type ShortNames struct{ known sync.Map }

// Of returns a name as it is drawn.
func (n *ShortNames) Of(name string) string {
	short, known := n.known.Load(name)
	if !known {
		short = render.ShortNames([]string{name}, 100)[0]
		n.known.Store(name, short)
	}
	return short.(string)
}

// Text returns text from a trace with its control characters spelt out, and not too long.
func Text(text string) string { return fullBudget.clip(text) }

// A Head is what a track's drawing needs before any of its slices.
type Head struct {
	Title string `json:"title"`
	Note  string `json:"note"`
	// Offset and Rate put the track's times on the timeline's clock.
	Offset int64   `json:"offset"`
	Rate   float64 `json:"rate"`
	// Span has every slice, and Home is what to show of that when asked for the whole.
	Span  [2]int64   `json:"span"`
	Home  [2]int64   `json:"home"`
	Lanes []laneHead `json:"lanes"`
	Steps [][3]int64 `json:"steps"` // number, start and length
	Bytes int64      `json:"bytes"` // that the engine holds for it
}

type laneHead struct {
	Label  string `json:"label"`
	Rows   int    `json:"rows"`
	Folded bool   `json:"folded"` // to its first row, at first
	// Weight says how folded its track can be and still show it: see web/timeline/track.js.
	Weight int `json:"weight"`
}

const useful, essential = 1, 2

var laneWeights = map[timeline.LaneKind]int{timeline.Given: essential, timeline.Stream: essential, timeline.Steps: useful, timeline.Path: useful, timeline.Idle: useful}

// Head returns the track's head, on a clock of its own.
func (d Drawing) Head(title string) Head {
	span := [2]int64{d.Span.Start - d.Origin, d.Span.End - d.Origin}
	h := Head{Title: Text(title), Rate: 1, Span: span, Home: span, Lanes: []laneHead{}, Steps: [][3]int64{}}
	hasOps := false
	isHostOnly := !slices.ContainsFunc(d.Lanes, func(lane *timeline.Lane) bool { return lane.Kind == timeline.Stream })
	for _, lane := range d.Lanes {
		weight := laneWeights[lane.Kind]
		switch {
		case isHostOnly && lane.Kind == timeline.Ranges:
			weight = essential
		case lane.Kind == timeline.Ops && !hasOps && isHostOnly:
			weight = essential
		case lane.Kind == timeline.Ops && !hasOps: // the main thread's
			weight = useful
		}
		hasOps = hasOps || lane.Kind == timeline.Ops
		h.Lanes = append(h.Lanes, laneHead{Text(lane.Label), len(lane.Rows), lane.Kind == timeline.Python || lane.Kind == timeline.Others, weight})
	}
	for _, step := range d.Steps {
		h.Steps = append(h.Steps, [3]int64{int64(step.Number), step.Start - d.Origin, step.Length()})
	}
	return h
}

// A Spot is the row, position, start and length of a slice.
type Spot [4]int64

// Spot returns that of a place, or nil for Nowhere.
func (d Drawing) Spot(p timeline.Place) *Spot {
	if p == timeline.Nowhere {
		return nil
	}
	at := d.At(p)
	return &Spot{int64(p.Row), int64(p.Position), at.Start - d.Origin, at.Length()}
}

// A dictionary numbers values in order of appearance.
type dictionary[T comparable] struct {
	list      []T
	positions map[T]int64
}

func (d *dictionary[T]) number(value T) int64 {
	position, known := d.positions[value]
	if !known {
		if d.positions == nil {
			d.positions = map[T]int64{}
		}
		position, d.list = int64(len(d.list)), append(d.list, value)
		d.positions[value] = position
	}
	return position
}

// numbers are written without reflection, since a screenful has a hundred thousand.
type numbers []int64

func (n numbers) MarshalJSON() ([]byte, error) {
	text := append(make([]byte, 0, 4*len(n)+2), '[')
	for i, number := range n {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, number, 10)
	}
	return append(text, ']'), nil
}

// Bars are what to draw of some rows.
type Bars struct {
	// Rows have seven numbers for each bar: see readBars in web/timeline/source.js.
	Rows   []numbers   `json:"rows"`
	Labels [][2]string `json:"labels"` // short name and sort

	labels dictionary[timeline.Label]
}

const onPath, matching = 1, 2

// AddRow appends the bars of a row within a window, and shows each to visit.
func (b *Bars) AddRow(d Drawing, row int, window interval.Interval, grain int64, matches []int32, visit func(timeline.Bar)) {
	var flat numbers
	end, position := d.Origin, 0
	for bar := range d.Rows[row].Bars(window, grain, matches) {
		shown := timeline.Place{Row: row, Position: bar.Shown}
		label := d.Label(shown)
		number := b.labels.number(label)
		if int(number) == len(b.Labels) {
			b.Labels = append(b.Labels, [2]string{d.Names.Of(label.Name), Text(cmp.Or(label.Sort, "other"))})
		}
		var flags int64
		if d.IsOnPath(shown) {
			flags |= onPath
		}
		if bar.Matches {
			flags |= matching
		}
		flat = append(flat, int64(bar.Shown-position), bar.Start-end, bar.Length(), bar.Length()-bar.Busy, int64(bar.Count), number, flags)
		end, position = bar.End, bar.Shown
		visit(bar)
	}
	b.Rows = append(b.Rows, flat)
}
