package html

import (
	"encoding/json"
	"slices"
	"strconv"
	"sync"

	"github.com/kinetrace/kinetrace/internal/analysis/timeline"
	"github.com/kinetrace/kinetrace/internal/base/list"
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

const useful, essential, whole = 1, 2, 3

var laneWeights = map[timeline.LaneKind]int{timeline.Given: whole, timeline.Stream: whole, timeline.Steps: useful, timeline.Path: useful, timeline.Idle: useful}

// Head returns the track's head, on a clock of its own.
func (d Drawing) Head(title string) Head {
	span := [2]int64{d.Span.Start - d.Origin, d.Span.End - d.Origin}
	h := Head{Title: Text(title), Rate: 1, Span: span, Home: span, Lanes: []laneHead{}, Steps: [][3]int64{}}
	isHostOnly := !slices.ContainsFunc(d.Lanes, func(lane *timeline.Lane) bool { return lane.Kind == timeline.Stream })
	for _, lane := range d.Lanes {
		weight := laneWeights[lane.Kind]
		switch {
		case isHostOnly && lane.Kind == timeline.Ranges:
			weight = whole
		case lane.InLoop && isHostOnly:
			weight = essential
		case lane.InLoop:
			weight = useful
		}
		h.Lanes = append(h.Lanes, laneHead{Text(lane.Label), len(lane.Rows), lane.Kind == timeline.Python || lane.Kind == timeline.Others, weight})
	}
	for _, step := range d.Steps {
		h.Steps = append(h.Steps, [3]int64{int64(step.Number), step.Start - d.Origin, step.Length()})
	}
	return h
}

// FactText returns what the page shows of a fact. The name of another slice is shortened.
func (d Drawing) FactText(f timeline.Fact) string {
	if f.IsName {
		return d.Names.Of(f.Text)
	}
	return Text(f.Text)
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

// Bars are what to draw of some rows.
type Bars struct {
	// rows is JSON, with seven numbers for each bar: see readBars in web/timeline/source.js.
	rows   []byte
	labels list.Tally[timeline.LabelID, struct{}]
	shown  []timeline.Label
	names  *ShortNames
}

// appendNumbers adds to a JSON array that is open. A screenful has too many for package json to be quick.
func appendNumbers(text []byte, numbers ...int64) []byte {
	for _, number := range numbers {
		if text[len(text)-1] != '[' {
			text = append(text, ',')
		}
		if 0 <= number && number < 10 {
			text = append(text, '0'+byte(number))
		} else {
			text = strconv.AppendInt(text, number, 10)
		}
	}
	return text
}

// JSON returns an object with the bars, and with the members of a struct that has some.
func (b *Bars) JSON(more any) ([]byte, error) {
	labels := make([][2]string, len(b.shown))
	for i, label := range b.shown {
		labels[i] = [2]string{b.names.Of(label.Name), label.Sort}
	}
	named, err := json.Marshal(labels)
	if err != nil {
		return nil, err
	}
	members, err := json.Marshal(more)
	if err != nil {
		return nil, err
	}
	return slices.Concat([]byte(`{"rows":[`), b.rows, []byte(`],"labels":`), named, []byte(","), members[1:]), nil
}

const onPath, matching = 1, 2

// AddRow appends the bars of a row.
func (b *Bars) AddRow(d Drawing, row int, bars []timeline.Drawn) {
	if len(b.rows) > 0 {
		b.rows = append(b.rows, ',')
	}
	b.rows, b.names = append(b.rows, '['), d.Names
	end, position := d.Origin, 0
	for _, bar := range bars {
		number := int64(b.labels.Position(bar.Label, struct{}{}))
		if int(number) == len(b.shown) {
			b.shown = append(b.shown, d.Label(timeline.Place{Row: row, Position: bar.Shown}))
		}
		var flags int64
		if bar.OnPath {
			flags |= onPath
		}
		if bar.Matches {
			flags |= matching
		}
		b.rows = appendNumbers(b.rows, int64(bar.Shown-position), bar.Start-end, bar.Length(), bar.Length()-bar.Busy, int64(bar.Count), number, flags)
		end, position = bar.End, bar.Shown
	}
	b.rows = append(b.rows, ']')
}
