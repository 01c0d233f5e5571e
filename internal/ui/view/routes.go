package view

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/analysis/timeline"
	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/out/html"
)

// routes are the questions of web/server.js and web/timeline/served.js. None takes a path: a trace is asked for by its number.
func (s *Server) routes() http.Handler {
	mux, shell := http.NewServeMux(), html.ViewerShell(s.job.Paths())
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = w.Write(shell)
	})
	answers := map[string]answer{
		"progress": func(context.Context, *query) (any, error) { return s.progress.get(), nil },
		"page":     s.page,
		"target":   s.target,
		"locate":   s.locate,
		"predict":  s.predict,
	}
	for name, answer := range map[string]trackAnswer{
		"head": s.head, "bars": bars, "details": details, "neighbour": neighbour, "call": call, "find": find, "longest": longest, "totals": totals, "gaps": gaps,
	} {
		answers[name] = s.onTrack(answer)
	}
	for name, answer := range answers {
		mux.Handle("GET /"+name, answer)
	}
	return mux
}

// An answer is sent as JSON. So is an error, since a mistyped pattern is no failure of the request.
type answer func(context.Context, *query) (any, error)

func (a answer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	value, err := a(r.Context(), &query{Values: r.URL.Query()})
	text, isText := value.([]byte)
	if err == nil && !isText {
		text, err = json.Marshal(value)
	}
	if err != nil {
		text, _ = json.Marshal(map[string]string{"error": html.Text(cmp.Or(context.Cause(r.Context()), err).Error())})
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(text)
}

// A query is a request's parameters. It keeps its first error, and gives 0 for what it cannot read.
type query struct {
	url.Values
	err error
}

// largest is what JavaScript can count to. It also keeps sums of times from overflowing.
const largest = 1 << 53

func (q *query) parse(name, text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < -largest || n > largest {
		q.err = cmp.Or(q.err, engine.Usagef("%s is %q, which is not an integer within range", name, text))
		return 0
	}
	return n
}

func (q *query) number(name string) int64 { return q.parse(name, q.Get(name)) }

func (q *query) numbers(name string) (numbers []int) {
	for text := range strings.FieldsFuncSeq(q.Get(name), func(r rune) bool { return r == ',' }) {
		numbers = append(numbers, int(q.parse(name, text)))
	}
	return numbers
}

func (s *Server) page(ctx context.Context, q *query) (any, error) {
	wanted := &s.first
	select {
	case <-s.whole.ready:
		wanted = &s.whole
	default:
		if q.Has("whole") {
			wanted = &s.whole
		}
	}
	if err := wanted.await(ctx); err != nil {
		return nil, err
	}
	return wanted.page, nil
}

// A track is the timeline that a request is about.
type track struct {
	*engine.Timeline
	drawing html.Drawing
	trace   *engine.ViewedTrace
	matches *timeline.Matches // of the request's text or target, or nil
}

type trackAnswer func(track, *query) (any, error)

func (s *Server) onTrack(ask trackAnswer) answer {
	return func(ctx context.Context, q *query) (value any, err error) {
		if err := s.first.await(ctx); err != nil {
			return nil, err
		}
		viewing, trace := s.viewing, int(q.number("trace"))
		if q.Has("base") && s.baseViewing != nil {
			viewing = s.baseViewing
		}
		match, err := s.matcher(ctx, q)
		if err = cmp.Or(q.err, err); err != nil {
			return nil, err
		}
		err = viewing.Use(ctx, trace, q.Get("change"), func(line *engine.Timeline) (err error) {
			t := track{Timeline: line, trace: &viewing.Traces[trace]}
			t.drawing = html.Drawing{Layout: line.Layout, Origin: t.trace.Meta.Start, Names: &s.names}
			if t.matches, err = match(line); err == nil {
				value, err = ask(t, q)
			}
			return cmp.Or(q.err, err)
		})
		return value, err
	}
}

// matcher returns the function that finds a request's text or target in a timeline.
func (s *Server) matcher(ctx context.Context, q *query) (func(*engine.Timeline) (*timeline.Matches, error), error) {
	if text := q.Get("text"); text != "" {
		return func(line *engine.Timeline) (*timeline.Matches, error) { return line.Search(text, s.names.Of) }, nil
	}
	key, wanted := q.Get("target"), target{}
	if key != "" {
		var err error
		if wanted, err = s.findTarget(ctx, key); err != nil {
			return nil, err
		}
	}
	return func(line *engine.Timeline) (*timeline.Matches, error) {
		if wanted.instances == nil {
			return nil, nil //nolint:nilnil // nil matches are those of no search
		}
		return line.Instances(key, wanted.instances)
	}, nil
}

func (t track) window(q *query) interval.Interval {
	return interval.Interval{Start: t.drawing.Origin + q.number("from"), End: t.drawing.Origin + q.number("to")}
}

func (t track) place(q *query) (timeline.Place, error) {
	p := timeline.Place{Row: int(q.number("row")), Position: int(q.number("position"))}
	if !t.Has(p) {
		return p, engine.Usagef("this trace has no such slice")
	}
	return p, nil
}
