package table

import (
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
)

// Kind says what a column's cells are, and so how each format prints them.
type Kind uint8

// The kinds, each with the type that Table.Rows gives its cells.
const (
	KindText      Kind = iota // string
	KindName                  // string
	KindPath                  // string
	KindCommand               // string
	KindProse                 // string
	KindID                    // int64
	KindDepth                 // int64
	KindCount                 // int64
	KindBytes                 // int64
	KindDuration              // int64 nanoseconds
	KindTimestamp             // int64 nanoseconds
	KindUint64                // uint64
	KindFloat                 // float64
	KindPercent               // float64, 100 for the whole
	KindBool                  // bool
	KindAny                   // string, int64, float64 or bool
)

// IsText reports whether cells are strings.
func (k Kind) IsText() bool { return k <= KindProse }

// IsTime reports whether cells are nanoseconds.
func (k Kind) IsTime() bool { return k == KindDuration || k == KindTimestamp }

func (k Kind) isFloat() bool { return k == KindFloat || k == KindPercent }

// JSONType names the type of a column's cells, in the words of JSON Schema.
func (k Kind) JSONType() string {
	switch {
	case k.IsText():
		return "string"
	case k.IsTime(), k.isFloat():
		return "number"
	case k == KindBool:
		return "boolean"
	case k == KindAny:
		return "any"
	}
	return "integer"
}

// Column describes one column. Make one with a constructor and adjust it with
// the methods; the fields are for renderers to read.
type Column struct {
	Name    string // the key in JSON and the header in CSV
	Kind    Kind
	Heading string // the header in text and Markdown

	Summed, IsHidden, IsOptional, HasBar bool
}

// Text is a column of short labels, such as a class or a status.
func Text(name string) Column { return newColumn(name, KindText) }

// Name is a column of kernel or op names, shortened in text to what tells them apart.
func Name(name string) Column { return newColumn(name, KindName) }

// Path is a column of file paths, shortened from the left in text.
func Path(name string) Column { return newColumn(name, KindPath) }

// Prose is a column of sentences, wrapped in text and never cut.
func Prose(name string) Column { return newColumn(name, KindProse) }

// Command is a column of commands to copy, which text never wraps or cuts. It
// makes text show the table as records.
func Command(name string) Column { return newColumn(name, KindCommand) }

// ID is a column of integers that name things, such as ranks and steps.
func ID(name string) Column { return newColumn(name, KindID) }

// Uint64 is a column of unsigned 64-bit ids.
func Uint64(name string) Column { return newColumn(name, KindUint64) }

// Depth makes the table a tree. Its cells count from 0 at the roots; text
// hides them and indents the first column of strings instead.
func Depth(name string) Column { return newColumn(name, KindDepth).Hidden() }

// Count is a column of integer quantities.
func Count(name string) Column { return newColumn(name, KindCount) }

// Bytes is a column of sizes in bytes.
func Bytes(name string) Column { return newColumn(name, KindBytes) }

// Duration is a column of lengths of time. Cells are integer nanoseconds, but
// JSON and CSV print microseconds, so the name ends in _us or _us_per_NOUN.
func Duration(name string) Column { return newColumn(name, KindDuration) }

// Timestamp is a column of points in time, with Duration's units and naming.
func Timestamp(name string) Column { return newColumn(name, KindTimestamp) }

// Float is a column of measurements. The name gives the unit.
func Float(name string) Column { return newColumn(name, KindFloat) }

// Percent is a column of percentages, 100 for the whole; see Share. By
// convention the name ends in _pct.
func Percent(name string) Column { return newColumn(name, KindPercent) }

// Bool is a column of yes and no.
func Bool(name string) Column { return newColumn(name, KindBool) }

// Any is a column whose name and types the user chose, as in a query's result.
func Any(name string) Column { return Column{Name: name, Kind: KindAny, Heading: name} }

// Sum adds the column up in the row that stands for the rows cut from text.
// A tree has no such sums, as its rows contain one another.
func (c Column) Sum() Column { c.Summed = true; return c.quantity() }

// Bar draws a bar beside each cell in text, where there is room. The longest
// is the largest cell, or 100 in a column of percentages.
func (c Column) Bar() Column { c.HasBar = true; return c.quantity() }

// Hidden leaves the column out of text and Markdown.
func (c Column) Hidden() Column { c.IsHidden = true; return c }

// ShownIf is Hidden unless shown is set, as for a column that would be empty.
func (c Column) ShownIf(shown bool) Column { c.IsHidden = !shown; return c }

// Optional lets text drop the column, rightmost first, when space is short.
func (c Column) Optional() Column { c.IsOptional = true; return c }

// As sets the heading. The default is the name in words, less _us or _pct.
func (c Column) As(heading string) Column { c.Heading = heading; return c }

func (c Column) quantity() Column {
	if c.Kind != KindCount && c.Kind != KindBytes && c.Kind != KindDuration && !c.Kind.isFloat() {
		panic("table: column " + c.Name + " is not a quantity")
	}
	return c
}

var (
	snakeCase = lazy.Regexp(`^[a-z][a-z0-9_]*$`)
	timeUnit  = lazy.Regexp(`_us(_per_[a-z]+)?$`)
)

func newColumn(name string, kind Kind) Column {
	if !snakeCase().MatchString(name) {
		panic("table: column " + name + " is not in snake case")
	}
	if timeUnit().MatchString(name) != kind.IsTime() {
		panic("table: column " + name + ": durations and timestamps, and only they, end in _us")
	}
	heading := name
	switch kind {
	case KindDuration:
		heading = timeUnit().ReplaceAllString(name, "$1")
	case KindTimestamp:
		heading = timeUnit().ReplaceAllString(name, " (µs)$1")
	case KindPercent:
		heading = strings.TrimSuffix(name, "_pct")
	}
	return Column{Name: name, Kind: kind, Heading: strings.ReplaceAll(heading, "_", " ")}
}
