package table

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
)

// All means every row, where a number of rows is asked for.
const All = -1

// Table is a list of rows, most important first. The fields from Notes on
// shape text and Markdown only.
type Table struct {
	Name    string // the key in JSON, and the value of --table
	Title   string
	Columns []Column

	Notes   []string // sentences printed beneath the rows
	Empty   string   // printed when there are no rows; without it an empty table is left out
	Top     int      // rows shown when --top is not given: 0 for the usual number, or All
	Whole   bool     // its few rows add up to a total, so --top cuts it only with --table
	Ends    bool     // show Top rows (usually 3) from each end, and cut the middle
	Records bool     // show each row as "key: value" lines; suits a few wide rows
	Hidden  bool     // show only when --table asks for it

	rows [][]any
}

// New returns an empty table that belongs to no report yet.
func New(name, title string, columns ...Column) *Table {
	for i, c := range columns {
		if slices.ContainsFunc(columns[:i], func(o Column) bool { return o.Name == c.Name }) {
			panic(fmt.Sprintf("table %s: two columns named %s", name, c.Name))
		}
	}
	return &Table{Name: name, Title: title, Columns: columns}
}

// Row appends a row with one cell for each column. A cell may be of any type
// whose underlying type suits the column, time.Duration for example. Nil, NaN
// and the infinities are absent.
func (t *Table) Row(cells ...any) {
	if len(cells) != len(t.Columns) {
		panic(fmt.Sprintf("table %s: %d cells for %d columns", t.Name, len(cells), len(t.Columns)))
	}
	row := make([]any, len(cells))
	for i, cell := range cells {
		var ok bool
		row[i], ok = normalise(cell, t.Columns[i].Kind)
		if !ok {
			panic(fmt.Sprintf("table %s: column %s cannot hold a %T", t.Name, t.Columns[i].Name, cell))
		}
	}
	t.rows = list.Append(t.rows, row)
}

// Notef appends a note.
func (t *Table) Notef(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}

// Rows returns the rows, which the caller must not change. Each cell is nil or
// of the type that its column's Kind names.
func (t *Table) Rows() [][]any { return t.rows }

// Index returns the position of the named column, or -1.
func (t *Table) Index(column string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == column })
}

// Cell returns one cell by row number and column name.
func (t *Table) Cell(row int, column string) any {
	i := t.Index(column)
	if i < 0 {
		panic(fmt.Sprintf("table %s: no column %s", t.Name, column))
	}
	return t.rows[row][i]
}

// If returns a cell that is absent unless known.
func If(known bool, cell any) any {
	if !known {
		return nil
	}
	return cell
}

// NonZero returns a cell that is absent when v is 0 or "".
func NonZero[T comparable](v T) any {
	var zero T
	return If(v != zero, v)
}

// Share returns part as a percentage of whole, absent when whole is 0.
func Share[T ~int | ~int64 | ~float64](part, whole T) any {
	return If(whole != 0, 100*float64(part)/float64(whole))
}

func normalise(cell any, kind Kind) (any, bool) {
	// Most cells are of their final type, and need not be allocated again.
	switch cell.(type) {
	case nil:
		return nil, true
	case string:
		return cell, kind.IsText() || kind == KindAny
	case int64:
		if !kind.isFloat() && kind != KindUint64 {
			return cell, !kind.IsText() && kind != KindBool
		}
	}
	switch v := reflect.ValueOf(cell); {
	case v.Kind() == reflect.String:
		return v.String(), kind.IsText() || kind == KindAny
	case v.Kind() == reflect.Bool:
		return v.Bool(), kind == KindBool || kind == KindAny
	case v.CanFloat():
		f := v.Float()
		return If(!math.IsNaN(f) && !math.IsInf(f, 0), f), kind.isFloat() || kind == KindAny
	case v.CanInt():
		return fromInteger(v.Int(), kind)
	case v.CanUint():
		return fromInteger(v.Uint(), kind)
	}
	return nil, false
}

func fromInteger[T int64 | uint64](n T, kind Kind) (any, bool) {
	switch {
	case kind.isFloat():
		return float64(n), true
	case kind == KindUint64:
		return uint64(n), true
	}
	// What int64 cannot hold is absent rather than negative.
	return If(n <= math.MaxInt64, int64(n)), !kind.IsText() && kind != KindBool
}
