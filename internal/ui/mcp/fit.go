package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/out/render"
)

const (
	// maxBytes bounds a result's JSON. It is under 10,000 tokens, at which some clients start to warn.
	maxBytes = 24 << 10

	maxRows      = 500
	usualRows    = 20
	oneTableRows = 50
	hiddenRows   = 5 // of a table that the command's text leaves out

	minWidth     = 20
	defaultWidth = 200
	maxWidth     = 16 << 10
	proseWidth   = 2000 // for sentences and paths, which a cut would spoil

	// warningsTable stands for the warnings, so that they can be paged through like rows.
	warningsTable = "warnings"
)

// A page is the part of a report that a call asks for. 0 is a field's default.
type page struct {
	Table  string `json:"table"`
	Top    int    `json:"top"`
	Offset int    `json:"offset"`
	Width  int    `json:"width"`

	// isExcerpt says that the table starts at Offset already, and that with over maxRows rows it may go on.
	isExcerpt bool
	// onRequest names a table that is empty only because the call did not ask for it.
	onRequest string
}

func (p page) width() int { return min(max(cmp.Or(p.Width, defaultWidth), minWidth), maxWidth) }
func (p page) rows() int  { return min(cmp.Or(p.Top, oneTableRows), maxRows) }

// rowsOf returns how many of a table's rows to show if there is room.
func (p page) rowsOf(t *table.Table) int {
	switch {
	case p.Top > 0 || p.Table != "":
		return p.rows()
	case t.Hidden && t.Top == table.All: // which must not grow with the ranks
		return 2 * hiddenRows
	case t.Hidden:
		return hiddenRows
	case t.Records || t.Top == table.All:
		return maxRows
	case t.Ends:
		return 2 * hiddenRows
	}
	return cmp.Or(t.Top, usualRows)
}

// fit returns the largest result within maxBytes. Every table gets the same
// allowance of bytes, which shrinks until all fit; only then is text cut further.
func fit(report *table.Report, p page) (json.RawMessage, error) {
	report, err := p.choose(report)
	if err != nil {
		return nil, err
	}
	size := size{maxBytes, p.width(), max(p.width(), proseWidth), shortNames{}}
	// A small report comes whole, since a second call would cost more than the rows.
	whole := p
	whole.Top = cmp.Or(p.Top, maxRows)
	if r := excerpt(report, whole, size); !slices.ContainsFunc(r.Cut, func(c cut) bool { return c.Shown > 0 }) {
		if object := r.encode(); len(object) <= maxBytes/2 {
			return object, nil
		}
	}
	for size.prose > minWidth {
		if object := excerpt(report, p, size).encode(); len(object) <= maxBytes {
			return object, nil
		}
		if size.allowance = size.allowance * 7 / 8; size.allowance < 200 {
			size.prose /= 2
			size.name = min(size.name, size.prose)
		}
	}
	return nil, errors.New("even one row is too large to return: select fewer columns, and give them short names with AS")
}

// choose narrows a report to the page's table.
func (p page) choose(report *table.Report) (*table.Report, error) {
	chosen := *report
	switch t := report.Table(p.Table); {
	case p.Table == "" && p.Offset > 0:
		return nil, errors.New("offset needs the argument table, to say whose rows to skip")
	case p.Table == "":
	case p.Table == warningsTable:
		chosen.Tables, chosen.Warnings = nil, nil
		t = chosen.Add(warningsTable, "", table.Text("code"), table.Prose("message"))
		for _, w := range report.Warnings {
			t.Row(w.Code, w.Message)
		}
	case t == nil:
		var names []string
		for _, t := range report.Tables {
			names = append(names, t.Name)
		}
		return nil, fmt.Errorf("with this input and these arguments there is %w", render.CheckTable(p.Table, names))
	default:
		chosen.Tables = []*table.Table{t}
	}
	return &chosen, nil
}

// A size says how much of a report to keep.
type size struct {
	allowance   int // bytes for each table
	name, prose int // characters
	names       shortNames
}

// excerpt cuts a report to a size, and notes what is missing.
func excerpt(report *table.Report, p page, size size) *result {
	r := &result{report: table.Report{Command: report.Command}, size: size, Failed: report.Failed, Notes: map[string]string{}}
	for _, headline := range report.Headlines {
		r.Headlines = append(r.Headlines, r.shorten(headline, size.prose))
	}
	r.addWarnings(report.Warnings)
	for _, t := range report.Tables {
		r.addTable(t, p)
	}
	if r.shortened > 0 {
		c := cut{ShortenedTexts: r.shortened}
		if wider := min(10*p.width(), maxWidth); wider > p.width() && size.prose >= max(p.width(), proseWidth) {
			c.RepeatWith = map[string]any{"width": wider}
		}
		r.Cut = append(r.Cut, c)
	}
	return r
}

// addWarnings takes one of each code before it takes any repeat.
func (r *result) addWarnings(warnings []table.Warning) {
	const mostRepeats = 3
	room, counts := 4*r.size.allowance, map[string]int{}
	for _, w := range warnings {
		if counts[w.Code]++; counts[w.Code] == 1 || counts[w.Code] <= mostRepeats && room > 0 {
			w.Message = r.shorten(w.Message, r.size.prose)
			r.report.Warnings, room = append(r.report.Warnings, w), room-len(w.Message)
		}
	}
	if shown := len(r.report.Warnings); shown < len(warnings) {
		r.Cut = append(r.Cut, cut{Table: warningsTable, Shown: shown, Rows: len(warnings), RepeatWith: map[string]any{"table": warningsTable}})
	}
}

func (r *result) addTable(t *table.Table, p page) {
	if t.Name == p.onRequest {
		r.Cut = append(r.Cut, cut{Table: t.Name, RepeatWith: map[string]any{"table": t.Name}})
	}
	rows, all := t.Rows(), len(t.Rows())
	if p.isExcerpt {
		all += p.Offset
	} else {
		rows = rows[min(p.Offset, all):]
	}
	allowance := r.size.allowance
	switch {
	case p.Table != "":
	case t.Hidden:
		allowance /= 4
	case t.Records: // findings and verdicts
		allowance *= 4
	}
	// A table sorted so that both extremes matter loses its middle.
	keepsEnds := t.Ends && p.Table == ""
	var first, last [][]any
	for n := range min(p.rowsOf(t), len(rows)) {
		end, row := &first, rows[len(first)]
		if keepsEnds && n%2 == 1 {
			end, row = &last, rows[len(rows)-1-len(last)]
		}
		before := r.shortened
		row, bytes := r.shortenRow(t, row)
		if allowance -= bytes; allowance < 0 && n > 0 {
			r.shortened = before
			break
		}
		*end = append(*end, row)
	}
	slices.Reverse(last)
	kept := r.report.Add(t.Name, t.Title, t.Columns...)
	for _, row := range slices.Concat(first, last) {
		kept.Row(row...)
	}
	if shown := len(kept.Rows()); shown < len(rows) {
		c := cut{Table: t.Name, Shown: shown, FromEnd: len(last), Rows: all, RepeatWith: map[string]any{"table": t.Name, "offset": p.Offset + len(first)}}
		if p.isExcerpt && len(rows) > maxRows {
			c.Rows, c.RowsAtLeast = 0, all
		}
		r.Cut = append(r.Cut, c)
	}
	r.addNotes(t, len(rows) > 0, p)
}

// addNotes keeps what the command's text says around a table.
func (r *result) addNotes(t *table.Table, hasRows bool, p page) {
	var sentences []string
	switch {
	case hasRows && t.Title != "" && !strings.EqualFold(t.Title, t.Name):
		sentences = append(sentences, t.Title+".")
	case !hasRows && p.Offset > 0:
		sentences = append(sentences, "The offset is past the last row.")
	case !hasRows && t.Empty != "":
		sentences = append(sentences, t.Empty)
	}
	if sentences = append(sentences, t.Notes...); len(sentences) > 0 {
		r.Notes[t.Name] = r.shorten(strings.Join(sentences, " "), 2*r.size.prose)
	}
}

// shortenRow returns a row with its text cut, and about how many bytes its JSON has.
func (r *result) shortenRow(t *table.Table, row []any) (_ []any, bytes int) {
	row = slices.Clone(row)
	for i, c := range t.Columns {
		bytes += len(c.Name) + len(`"":,`)
		text, isText := row[i].(string)
		switch {
		case !isText:
			bytes += len(c.AppendExact(nil, row[i]))
			continue
		case c.Kind == table.KindCommand: // it holds only the caller's own arguments
		case c.Kind == table.KindProse || c.Kind == table.KindPath:
			text = r.shorten(text, r.size.prose)
		case shorten(text, r.size.name) != text:
			text = r.size.names.of(textColumn{t, i, r.size.name})[text]
			r.shortened++
		}
		row[i], bytes = text, bytes+len(text)
	}
	return row, bytes
}

func (r *result) shorten(text string, width int) string {
	short := shorten(text, width)
	if short != text {
		r.shortened++
	}
	return short
}
