// Package dataset defines the row tables that SQL, Parquet and query --schema
// share. Cells are worked out when asked for, so a column that nobody reads
// costs nothing.
package dataset

import (
	"strconv"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Type is what the cells of a column hold.
type Type string

// The types.
const (
	Integer  Type = "integer"
	Unsigned Type = "unsigned" // all 64 bits of Cell.Int
	Boolean  Type = "boolean"  // Cell.Int is 0 or 1
	Text     Type = "text"
	JSON     Type = "json" // in Cell.Text
)

// IsText reports whether cells of this type are in Cell.Text.
func (t Type) IsText() bool { return t == Text || t == JSON }

// A Cell is one value. The zero Cell is null.
type Cell struct {
	Text  string
	Int   int64
	Known bool
}

// A Column is a documented field of a table.
type Column struct {
	Name string
	Type Type
	Doc  string
	cell func(t *Trace, item int) Cell
}

// RankColumn is in every table.
const RankColumn = "rank"

// A Table has a row for each item of some kind in each trace.
type Table struct {
	Name    string
	Doc     string
	Columns []Column
	// items lists what the rows stand for. Without it they are 0 to count.
	items func(*Trace) []int32
	count func(*Trace) int
}

// Tables returns every table, in the order of query --schema.
func Tables() []*Table {
	return []*Table{eventsTable(), kernelsTable(), copiesTable(), opsTable(), launchesTable(), stepsTable(), collectivesTable(), filesTable()}
}

// Rows are one trace's part of a table.
type Rows struct {
	Len   int
	trace *Trace
	items []int32
}

// Rows returns the rows that a trace has in the table.
func (table *Table) Rows(t *Trace) Rows {
	if table.items == nil {
		return Rows{Len: table.count(t), trace: t}
	}
	items := table.items(t)
	return Rows{len(items), t, items}
}

// Cell returns the value that a row has in a column of its table.
func (r *Rows) Cell(row int, column *Column) Cell {
	if r.items != nil {
		row = int(r.items[row])
	}
	return column.cell(r.trace, row)
}

// A Trace is one file of a job. It remembers what its cells have worked out, so
// it is for one goroutine at a time.
type Trace struct {
	// File numbers the trace within its job, and makes its ids unique.
	File int
	// Rank may be set later: it is certain only when the whole job has been read.
	Rank int

	x           *index.Index
	modules     map[*index.Index]*modulePaths
	owned       map[index.NodeID]workTotal
	calls       []collectiveCall
	argPrefixes map[string][]byte // as in ,"key":
}

// NewTrace returns the tables' view of an indexed trace.
func NewTrace(x *index.Index, file int) *Trace {
	return &Trace{File: file, x: x, modules: map[*index.Index]*modulePaths{}, argPrefixes: map[string][]byte{}}
}

// An id has the file's number in its high half, and the event's position in its low half.
const (
	fileShift = 32
	noEvent   = 1<<fileShift - 1
)

// FileOf returns the Trace.File that an id belongs to.
func FileOf(id int64) int { return int(id >> fileShift) }

func (t *Trace) id(event int) Cell { return integer(int64(t.File)<<fileShift | int64(event)) }

func (t *Trace) nodeID(id index.NodeID) Cell {
	if id == index.NoNode {
		return Cell{}
	}
	return t.id(t.x.EventIndex(id))
}

func placeColumns() []Column {
	return []Column{
		{RankColumn, Integer, "The rank.", func(t *Trace, _ int) Cell { return integer(t.Rank) }},
		{"file_id", Integer, "The trace, in files.", func(t *Trace, _ int) Cell { return integer(t.File) }},
	}
}

func integer[T ~int | ~int64 | ~uint64](n T) Cell { return Cell{Int: int64(n), Known: true} }

func text(s string) Cell { return Cell{Text: s, Known: true} }

func boolean(b bool) Cell {
	if b {
		return integer(1)
	}
	return integer(0)
}

func integerIf[T ~int | ~int64 | ~uint64](n T, known bool) Cell {
	if !known {
		return Cell{}
	}
	return integer(n)
}

func nonZero[T ~int | ~int64 | ~uint64](n T) Cell { return integerIf(n, n != 0) }

func nonEmpty(s string) Cell { return Cell{Text: s, Known: s != ""} }

// Digits returns an Unsigned cell in decimal.
func (c Cell) Digits() string { return strconv.FormatUint(uint64(c.Int), 10) }

// Schema describes the tables.
func Schema() *table.Report {
	var r table.Report
	tables := r.Add("tables", "Tables", table.Text("table"), table.Prose("meaning"))
	columns := r.Add("columns", "Columns", table.Text("table"), table.Text("column"), table.Text("type"), table.Prose("meaning"))
	tables.Top, columns.Top = table.All, table.All
	for _, t := range Tables() {
		tables.Row(t.Name, t.Doc)
		for _, c := range t.Columns {
			columns.Row(t.Name, c.Name, c.Type, c.Doc)
		}
	}
	return &r
}
