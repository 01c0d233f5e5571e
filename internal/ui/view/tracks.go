package view

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/timeline"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/out/html"
)

// The answers about one track. Their JSON is described in web/timeline/source.js.

func (s *Server) head(t track, q *query) (any, error) {
	h := t.drawing.Head(fmt.Sprintf("Rank %d", t.trace.Rank))
	h.Offset, h.Rate = t.trace.Offset, t.trace.Rate
	notes := []string{filepath.Base(t.trace.Meta.Path)}
	if q.Get("change") != "" {
		return h, nil
	}
	switch several := s.viewing.Traces[0].Rank != s.viewing.Traces[len(s.viewing.Traces)-1].Rank; {
	case q.Has("base"):
		notes[0] = t.trace.Meta.Path
	case t.trace.IsApart:
		notes = append(notes, "recorded over a month later, and drawn from the start")
	case t.trace.Correction != 0:
		notes = append(notes, "clock corrected by "+table.FormatDuration(t.trace.Correction))
	case several && !t.trace.IsLinked:
		notes = append(notes, "clock as recorded")
	}
	if t.Untimed > 0 {
		notes = append(notes, "not drawn: "+table.Plural(t.Untimed, "GPU event")+" without a time")
	}
	h.Note, h.Bytes = html.Text(strings.Join(notes, " · ")), t.Bytes()
	h.Home = [2]int64{t.Extent().Start - t.drawing.Origin, t.Extent().End - t.drawing.Origin}
	return h, nil
}

// mostGrains is more than any screen has pixels. It bounds an answer, whatever was asked.
const mostGrains = 8192

// A link is a bar's row and position, and a key that it shares with bars of other ranks.
type link struct {
	Row      int    `json:"row"`
	Position int    `json:"position"`
	Key      string `json:"key"`
}

func bars(t track, q *query) (any, error) {
	var drawn html.Bars
	var answer struct {
		Links []link `json:"links"`
	}
	window, rows, linked := t.window(q), q.numbers("rows"), q.Has("links")
	grain := max(q.number("grain"), window.Length()/mostGrains)
	for _, row := range rows {
		if !t.Has(timeline.Place{Row: row}) {
			return nil, engine.Usagef("this trace has no row %d", row)
		}
	}
	for i, bars := range t.Draw(rows, window, func(*timeline.Row) int64 { return grain }, t.matches) {
		drawn.AddRow(t.drawing, rows[i], bars)
		for _, bar := range bars {
			if linked && bar.Count == 1 {
				for _, key := range t.Links(timeline.Place{Row: rows[i], Position: bar.Shown}) {
					answer.Links = append(answer.Links, link{rows[i], bar.Shown, key})
				}
			}
		}
	}
	return drawn.JSON(answer)
}

type factData struct {
	Label   string     `json:"label"`
	Text    string     `json:"text"`
	Spot    *html.Spot `json:"spot"`
	IsCause bool       `json:"isCause"`
}

type launchData struct {
	Name string     `json:"name"`
	Call *html.Spot `json:"call"`
	Work *html.Spot `json:"work"`
}

type peerData struct {
	Trace  int    `json:"trace"`
	Call   int    `json:"call"`
	Rank   int    `json:"rank"`
	Kind   string `json:"kind"`
	Lag    int64  `json:"lag"`
	Length int64  `json:"length"`
}

type detailsData struct {
	Spot     *html.Spot   `json:"spot"`
	Name     string       `json:"name"`
	Short    string       `json:"short"`
	Sort     string       `json:"sort"`
	OnPath   bool         `json:"onPath"`
	Facts    []factData   `json:"facts"`
	Launched []launchData `json:"launched"`
	Peers    []peerData   `json:"peers"`
	// Args are text, so that ids and times keep their digits.
	Args [][2]string `json:"args"`
}

const listedLaunches = 200

func details(t track, q *query) (any, error) {
	p, err := t.place(q)
	if err != nil {
		return nil, err
	}
	d, label, found := t.drawing, t.Label(p), t.Describe(p, listedLaunches)
	answer := detailsData{Spot: d.Spot(p), Name: html.WholeText(label.Name), Short: d.Names.Of(label.Name), Sort: label.Sort, OnPath: t.IsOnPath(p)}
	for _, f := range found.Facts {
		answer.Facts = append(answer.Facts, factData{f.Label, d.FactText(f), d.Spot(f.Place), f.IsCause})
	}
	for _, launch := range found.Launched {
		answer.Launched = append(answer.Launched, launchData{d.Names.Of(t.Label(launch.Work).Name), d.Spot(launch.Call), d.Spot(launch.Work)})
	}
	for _, peer := range t.Peers(p) {
		answer.Peers = append(answer.Peers, peerData{peer.Trace, peer.Call, peer.Rank, string(peer.Kind), peer.Lag, peer.Duration})
	}
	e, isEvent := t.Event(p)
	if !isEvent {
		return answer, nil
	}
	add := func(key, text string) {
		answer.Args = append(answer.Args, [2]string{html.Text(key), html.WholeText(text)})
	}
	add("cat", e.Category())
	add("pid, tid", e.Lane().Pid.String()+", "+e.Lane().Tid.String())
	add("ts", microseconds(e.Start()))
	add("dur", microseconds(e.Duration()))
	for key, value := range e.Args() {
		if value.IsString() {
			add(key, value.String())
		} else {
			add(key, value.JSON())
		}
	}
	return answer, nil
}

func microseconds(ns int64) string {
	return string(table.Duration("time_us").AppendExact(nil, ns)) + " µs"
}

// neighbour returns the slice of a row that is nearest to a time.
func neighbour(t track, q *query) (any, error) {
	row := int(q.number("row"))
	if !t.Has(timeline.Place{Row: row}) {
		return nil, engine.Usagef("this trace has no row %d", row)
	}
	if q.Has("position") {
		return t.drawing.Spot(timeline.Place{Row: row, Position: min(max(int(q.number("position")), 0), t.Rows[row].Len()-1)}), nil
	}
	return t.drawing.Spot(timeline.Place{Row: row, Position: t.Rows[row].Nearest(t.drawing.Origin + q.number("time"))}), nil
}

// call returns the spot of a peer's call.
func call(t track, q *query) (any, error) {
	return t.drawing.Spot(t.PlaceOfCall(int(q.number("call")))), nil
}

type foundData struct {
	Count    int        `json:"count"`
	Work     int        `json:"work"`
	WorkTime int64      `json:"workTime"`
	Before   int        `json:"before"`
	Previous *html.Spot `json:"previous"`
	Next     *html.Spot `json:"next"`
}

func find(t track, q *query) (any, error) {
	if t.matches == nil {
		return foundData{}, nil
	}
	place := timeline.Place{Row: int(q.number("row")), Position: int(q.number("position"))}
	before, previous, next := t.matches.Around(timeline.Cursor{Start: t.drawing.Origin + q.number("time"), Place: place})
	return foundData{t.matches.Count, t.matches.Work, t.matches.WorkTime, before, t.drawing.Spot(previous), t.drawing.Spot(next)}, nil
}

// longest returns the spot of the longest match in a window.
func longest(t track, q *query) (any, error) {
	p := timeline.Nowhere
	if t.matches != nil {
		p = t.matches.Longest(t.window(q))
	}
	return t.drawing.Spot(p), nil
}

func totals(t track, q *query) (any, error) { return html.Tables(t.Totals(t.window(q))), nil }

type gapData struct {
	Start     int64  `json:"start"`
	Length    int64  `json:"length"`
	Device    string `json:"device"`
	Step      *int   `json:"step"`
	Cause     string `json:"cause"`
	CauseTime int64  `json:"causeTime"`
	Name      string `json:"name"`
	Source    string `json:"source"`
}

const listedGaps = 50

func gaps(t track, _ *query) (any, error) {
	answer := []gapData{}
	for _, g := range t.Gaps(listedGaps) {
		var step *int
		for i := range t.Steps {
			if t.Steps[i].Contains(g.Start + g.Length()/2) {
				step = &t.Steps[i].Number
			}
		}
		answer = append(answer, gapData{
			g.Start - t.drawing.Origin, g.Length(), strconv.FormatInt(g.Device, 10), step, g.Cause.String(), g.CauseTime, t.drawing.Names.Of(g.Name), html.Text(g.Source),
		})
	}
	return answer, nil
}
