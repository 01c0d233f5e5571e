package engine

import "github.com/kinetrace/kinetrace/internal/analysis/ops"

// Shown says what a front end will show of a report.
type Shown struct {
	Table  string // the only table, or "" for all
	Rows   int    // of each table: 0 for the default, or table.All
	Hidden bool   // the tables that text leaves out are shown whole
}

// Prepare adjusts a request whose work depends on what will be shown.
func (shown Shown) Prepare(request Request) error {
	switch r := request.(type) {
	case *Ops: // asking for a view's table is asking for the view
		if view := string(ops.ViewWith(shown.Table)); view != "" {
			if r.By != "" && r.By != view {
				return Usagef("--table %s belongs to --by %s, not --by %s", shown.Table, view, r.By)
			}
			r.By = view
		}
	case *CriticalPath: // segments are many
		switch {
		case shown.Table == "segments":
			r.Segments = SegmentsRequired
		case shown.Table == "" && shown.Hidden:
			r.Segments = SegmentsIfFew
		}
	case *Roofline:
		r.Top = shown.Rows
	}
	return nil
}
