package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/safetext"
	"github.com/kinetrace/kinetrace/internal/base/table"
)

const (
	defaultTop  = 20
	defaultEnds = 3
)

// page is the part of a report that text and Markdown show.
type page struct {
	headlines []string
	views     []view
	footer    string
}

// view is the part of a table that they show.
type view struct {
	*table.Table
	rows    [][]any
	columns []int // positions in Table.Columns
	cut     int   // how many rows are left out
	cutAt   int   // how many of rows come before those
	sums    []any // of the rows left out, by position; nil where there is none
}

func newPage(r *table.Report, tables []*table.Table, opt Options) page {
	var p page
	asked := opt.Table != ""
	if !asked {
		p.headlines = r.Headlines
	}
	var hidden []string
	for _, t := range tables {
		switch filled := len(t.Rows()) > 0; {
		case !asked && t.Whole && !t.Hidden && filled:
			p.views = append(p.views, newView(t, table.All))
		case asked || !t.Hidden && (filled || t.Empty != ""):
			p.views = append(p.views, newView(t, opt.Top))
		case filled:
			hidden = append(hidden, t.Name)
		}
	}
	if len(hidden) > 0 {
		p.footer = "More with --table: " + strings.Join(hidden, ", ")
	}
	return p
}

func newView(t *table.Table, top int) view {
	all := t.Rows()
	v := view{Table: t, rows: all}
	first, last := cmp.Or(top, t.Top, defaultTop), 0
	if t.Ends {
		first = cmp.Or(top, t.Top, defaultEnds)
		last = first
	}
	if first > 0 && first < len(all)-last {
		end := len(all) - last
		v.rows = slices.Concat(all[:first], all[end:])
		v.cut, v.cutAt, v.sums = end-first, first, sums(t, all[first:end])
	}
	for i, c := range t.Columns {
		if !c.IsHidden && (c.Kind == table.KindAny || slices.ContainsFunc(all, func(row []any) bool { return row[i] != nil })) {
			v.columns = append(v.columns, i)
		}
	}
	return v
}

func sums(t *table.Table, rows [][]any) []any {
	totals := make([]any, len(t.Columns))
	if depthColumn(t) >= 0 {
		return totals
	}
	for i, c := range t.Columns {
		if c.Summed {
			totals[i] = cmp.Or(sum[int64](rows, i), sum[float64](rows, i))
		}
	}
	return totals
}

func sum[T int64 | float64](rows [][]any, column int) any {
	var total T
	found := false
	for _, row := range rows {
		if v, ok := row[column].(T); ok {
			total, found = total+v, true
		}
	}
	return table.If(found, total)
}

func depthColumn(t *table.Table) int {
	return slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.Kind == table.KindDepth })
}

// cells returns a column's cells, safe to print.
func (v view) cells(column int) []string {
	cells := make([]string, len(v.rows))
	for i, row := range v.rows {
		cells[i] = safetext.Escape(v.Columns[column].Format(row[column]))
	}
	return cells
}

// depths returns how far each of a column's cells is indented, or nil.
func (v view) depths(column int) []int {
	depth := depthColumn(v.Table)
	label := slices.IndexFunc(v.columns, func(i int) bool { return v.Columns[i].Kind.IsText() })
	if depth < 0 || label < 0 || v.columns[label] != column {
		return nil
	}
	const deepest = 40
	depths := make([]int, len(v.rows))
	for i, row := range v.rows {
		d, _ := row[depth].(int64)
		depths[i] = int(min(max(d, 0), deepest))
	}
	return depths
}

// isNumeric reports whether a column is set flush right.
func (v view) isNumeric(column int) bool {
	kind := v.Columns[column].Kind
	if kind == table.KindAny {
		return !slices.ContainsFunc(v.rows, func(row []any) bool { _, ok := row[column].(string); return ok })
	}
	return !kind.IsText() && kind != table.KindBool
}

func (v view) sum(column int) string {
	if v.sums == nil || v.sums[column] == nil {
		return ""
	}
	return v.Columns[column].Format(v.sums[column])
}

func (v view) cutLabel() string { return ellipsis + " " + table.FormatCount(v.cut) + " more" }

func (v view) emptyLabel() string { return cmp.Or(v.Empty, "No rows.") }
