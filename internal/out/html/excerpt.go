package html

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/analysis/timeline"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
)

const (
	// excerptBytes are for the timeline's tracks together, and leave the tables half of the file.
	excerptBytes = 2_700_000
	// excerptSlices keeps the page quick to write and to open.
	excerptSlices = 200_000
	// excerptLaunches is how many of its kernels an op lists.
	excerptLaunches = 50
)

// An excerpt is a track that lies in the file, with all that can be asked about it.
type excerpt struct {
	Head Head `json:"head"`
	// Packed is the gzip of its excerptBody as JSON, which is a tenth as large.
	Packed  []byte `json:"packed"`
	Command string `json:"command"`

	note string // on what had to be merged
}

type excerptBody struct {
	bars  Bars
	Names []string `json:"names"` // in whole, for each of the labels
	// Searched has the rows that a search looks through.
	Searched []int       `json:"searched"`
	Facts    [][2]string `json:"facts"` // label and text
	// Details has those of each bar of a row in turn: see readDetails in web/timeline/embedded.js.
	Details []json.RawMessage `json:"details"`
}

type describer func(p timeline.Place, launches int) timeline.Details

// excerptOf keeps every slice of a drawing, if they fit in some bytes. Otherwise
// it merges the finest, and spares the devices' work for as long as it can.
func excerptOf(d Drawing, title string, describe describer, limit int) excerpt {
	for most := excerptSlices * limit / excerptBytes; ; most /= 2 {
		var work, others []int
		for _, row := range d.Rows {
			if row.Lane.Kind == timeline.Stream {
				work = append(work, row.Number)
			} else {
				others = append(others, row.Number)
			}
		}
		workGrain, workBars := grainFor(d, work, most*2/3)
		otherGrain, _ := grainFor(d, others, most-workBars)
		e := excerpt{Head: d.Head(title), Packed: pack(bodyOf(d, describe, workGrain, otherGrain))}
		if workGrain > 0 || len(work) == 0 && otherGrain > 0 {
			e.note = fmt.Sprintf("merges the slices that start within %s of each other", table.FormatDuration(max(workGrain, otherGrain)))
		} else if otherGrain > 0 {
			e.note = fmt.Sprintf("has every GPU event, but merges other slices that start within %s of each other", table.FormatDuration(otherGrain))
		}
		if len(e.Packed) <= limit || most == 0 {
			return e
		}
	}
}

// grainFor returns the least grain, or 0 for none, at which some rows have at most so many bars, and how many that is.
func grainFor(d Drawing, rows []int, most int) (grain int64, bars int) {
	for ; ; grain = max(1000, 2*grain) {
		bars = 0
		for _, row := range rows {
			for range d.Rows[row].Bars(d.Window(), grain, nil) {
				bars++
				if bars > most {
					break
				}
			}
		}
		if bars <= most || grain > d.Span.Length() {
			return grain, bars
		}
	}
}

func bodyOf(d Drawing, describe describer, workGrain, otherGrain int64) *excerptBody {
	body := &excerptBody{Searched: []int{}}
	rows, before := make([]int, len(d.Rows)), make([]int, len(d.Rows)+1)
	for i := range rows {
		rows[i] = i
	}
	bars := d.Draw(rows, d.Window(), func(row *timeline.Row) int64 {
		if row.Lane.Kind == timeline.Stream {
			return workGrain
		}
		return otherGrain
	}, nil)
	for i, row := range d.Rows {
		body.bars.AddRow(d, i, bars[i])
		before[i+1] = before[i] + len(bars[i])
		if kind := row.Lane.Kind; kind != timeline.Steps && kind != timeline.Path && kind != timeline.Idle {
			body.Searched = append(body.Searched, i)
		}
	}
	for _, label := range body.bars.shown {
		body.Names = append(body.Names, Text(label.Name))
	}
	// numberOf counts the bars of all rows from 1. A slice that another stands for has none.
	numberOf := func(p timeline.Place) int64 {
		if p == timeline.Nowhere {
			return 0
		}
		at, found := slices.BinarySearchFunc(bars[p.Row], p.Position, func(bar timeline.Drawn, position int) int { return bar.Shown - position })
		if !found {
			return 0
		}
		return int64(before[p.Row] + at + 1)
	}
	var facts list.Tally[timeline.Fact, struct{}]
	for row := range bars {
		flat := []byte("[")
		for _, bar := range bars[row] {
			details := describe(timeline.Place{Row: row, Position: bar.Shown}, excerptLaunches)
			flat = appendNumbers(flat, int64(len(details.Facts)), int64(len(details.Launched)))
			for _, f := range details.Facts {
				target := numberOf(f.Place)
				if f.IsCause {
					target = -target
				}
				fact := facts.Position(timeline.Fact{Label: f.Label, Text: f.Text, IsName: f.IsName}, struct{}{})
				flat = appendNumbers(flat, int64(fact), target)
			}
			for _, launch := range details.Launched {
				flat = appendNumbers(flat, numberOf(launch.Call), numberOf(launch.Work))
			}
		}
		body.Details = append(body.Details, append(flat, ']'))
	}
	for _, f := range facts.Keys {
		body.Facts = append(body.Facts, [2]string{f.Label, d.FactText(f)})
	}
	return body
}

// pack cannot fail: the body is plain data, and goes to memory.
func pack(body *excerptBody) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	text, _ := body.bars.JSON(body)
	_, _ = w.Write(text)
	_ = w.Close()
	return packed.Bytes()
}
