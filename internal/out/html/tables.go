package html

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

// A result is a command's report. Its id starts the ids of its tables' blocks.
type result struct {
	id      string
	command table.Suggestion // that prints it
	*table.Report
	// unbuilt counts the rows that its only table lacks, because they were summed
	// into its last row. No page has room to show that row itself.
	unbuilt int
}

func resultOf(id, command string, report *table.Report) result {
	return result{id: id, command: table.Suggestion{Command: command}, Report: report}
}

type tableData struct {
	Columns []columnData `json:"columns"`
	Rows    [][]any      `json:"rows"`
	Depths  []int64      `json:"depths"`
	Rest    []any        `json:"rest"`
	LeftOut int          `json:"leftOut"`
	Top     int          `json:"top"`
	// Unseen has, for each row, the text of the columns that are searched but not shown.
	Unseen  []string   `json:"unseen"`
	Command string     `json:"command"`
	Drill   *drillData `json:"drill"`
	// Instances has, in the viewer, the key with which the timeline finds those of each row, or "".
	Instances []string `json:"instances,omitempty"`

	kept [][]any // the table's own rows, one for each of Rows
}

// A drillData leads from each row to its kernels: the rows of another table that have the
// same key in a column, or a path beneath it.
type drillData struct {
	Section string   `json:"section"`
	Block   string   `json:"block"`
	Column  string   `json:"column"`
	Keys    []string `json:"keys"` // "" for a row that has no kernels
}

type columnData struct {
	Name    string `json:"name"`
	Heading string `json:"heading"`
	Kind    string `json:"kind"`
	Bar     bool   `json:"bar,omitempty"`
	Summed  bool   `json:"summed,omitempty"`
}

// kindNames has the kinds that the page formats or lays out. Cells of the others
// are sent as text, since a JavaScript number cannot hold 64 bits.
var kindNames = map[table.Kind]string{
	table.KindText: "text", table.KindName: "name", table.KindPath: "path", table.KindCommand: "prose", table.KindProse: "prose", table.KindCount: "count",
	table.KindBytes: "bytes", table.KindDuration: "duration", table.KindFloat: "float", table.KindPercent: "percent",
}

// tables adds those of the named tables that the command's text would show.
func (s *section) tables(r result, names ...string) {
	for _, name := range names {
		if t := r.Table(name); t != nil && !t.Hidden {
			s.table(r, t, false)
		}
	}
}

// shownTables adds the named tables, even those that text would leave out.
func (s *section) shownTables(r result, names ...string) {
	for _, name := range names {
		if t := r.Table(name); t != nil {
			s.table(r, t, false)
		}
	}
}

// foldedTables adds the named tables that are not there yet, closed.
func (s *section) foldedTables(r result, names ...string) {
	for _, name := range names {
		if t := r.Table(name); t != nil {
			s.table(r, t, true)
		}
	}
}

func (s *section) table(r result, t *table.Table, folded bool) {
	id := r.id + "." + t.Name
	if len(t.Rows()) == 0 || s.find(id) != nil {
		return
	}
	data, command := s.tableData(t, r.unbuilt), r.command
	command.Table, command.Top = t.Name, table.All
	data.Command = s.exact(s.suggest(command))
	if s.viewer != nil {
		for _, row := range data.kept {
			data.Instances = append(data.Instances, s.viewer.LinkRow(id, r.Report, t, row))
		}
	}
	b := s.add("table", id, t.Title, data, t.Notes...)
	b.Folded, b.table = folded, t
}

// drill has the rows of one of the section's tables lead to their kernels in another. Both have the column.
func (s *section) drill(from, to, column string) {
	source, target := s.find(from), s.find(to)
	if source == nil || target == nil {
		return
	}
	keyOf := func(t *table.Table, row []any) string { return fmt.Sprint(row[t.Index(column)]) }
	hasKernels := map[string]bool{}
	for _, row := range target.Data.(tableData).kept {
		for key := keyOf(target.table, row); key != "" && !hasKernels[key]; key = key[:max(0, strings.LastIndexByte(key, '/'))] {
			hasKernels[key] = true
		}
	}
	data := source.Data.(tableData)
	data.Drill = &drillData{Section: s.ID, Block: to, Column: column, Keys: make([]string, len(data.kept))}
	for i, row := range data.kept {
		if key := keyOf(source.table, row); hasKernels[key] {
			data.Drill.Keys[i] = s.clip(key)
		}
	}
	source.Data = data
}

func (b budget) tableData(t *table.Table, unbuilt int) tableData {
	const fewest, usual, most = 10, 15, 60
	depth := slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.Kind == table.KindDepth })
	rows := keptRows(t.Rows(), depth, b.rows)
	d := tableData{Rows: make([][]any, len(rows)), LeftOut: len(t.Rows()) + unbuilt - len(rows), Top: max(cmp.Or(t.Top, usual), fewest), kept: rows}
	d.Unseen = b.unseenText(t.Columns, rows)
	if t.Top == table.All || len(rows) <= d.Top+3 {
		d.Top = most
	}
	for i, c := range t.Columns {
		if c.IsHidden || !slices.ContainsFunc(t.Rows(), func(row []any) bool { return row[i] != nil && row[i] != "" }) {
			continue
		}
		d.Columns = append(d.Columns, columnData{c.Name, c.Heading, cmp.Or(kindNames[c.Kind], "id"), c.HasBar, c.Summed})
		for row, cell := range b.cellsOf(c, rows, i) {
			d.Rows[row] = append(d.Rows[row], cell)
		}
		if d.LeftOut > 0 && depth < 0 {
			d.Rest = append(d.Rest, sumOf(c, t.Rows()[len(rows):], i))
		}
	}
	if label := slices.IndexFunc(d.Columns, func(c columnData) bool { return c.Kind == "name" || c.Kind == "path" || c.Kind == "text" }); label >= 0 && d.Rest != nil {
		d.Rest[label] = "(" + table.Plural(d.LeftOut, "more row") + ")"
	}
	if depth >= 0 {
		for _, row := range rows {
			d.Depths = append(d.Depths, row[depth].(int64))
		}
	}
	return d
}

// unseenText joins each row's hidden labels and names, such as an op's family and its whole name.
func (b budget) unseenText(columns []table.Column, rows [][]any) (texts []string) {
	for _, row := range rows {
		var words []string
		for i, c := range columns {
			if text, isText := row[i].(string); isText && c.IsHidden && !slices.Contains(unsearched, c.Name) {
				words = append(words, text)
			}
		}
		texts = append(texts, b.clip(strings.Join(words, " ")))
	}
	return texts
}

// unsearched are the hidden columns that would match nearly any search for a word such as "op" or
// "gemm": a row's kind, and the C++ name of a shape's kernel.
var unsearched = []string{"kind", "kernel"}

// keptRows returns the first rows or, of a tree, the shallowest.
func keptRows(rows [][]any, depthColumn, limit int) (kept [][]any) {
	if len(rows) <= limit || depthColumn < 0 {
		return rows[:min(limit, len(rows))]
	}
	order := make([]int, len(rows))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rows[a][depthColumn].(int64), rows[b][depthColumn].(int64)) })
	for _, i := range slices.Sorted(slices.Values(order[:limit])) {
		kept = append(kept, rows[i])
	}
	return kept
}

func (b budget) cellsOf(c table.Column, rows [][]any, column int) []any {
	var names []any
	if c.Kind == table.KindName {
		whole := make([]string, len(rows))
		for i, row := range rows {
			whole[i], _ = row[column].(string)
		}
		names = b.names(whole)
	}
	cells := make([]any, len(rows))
	for i, row := range rows {
		switch cell := row[column]; {
		case cell == nil:
		case names != nil:
			cells[i] = names[i]
		case c.Kind == table.KindPath:
			cells[i] = b.path(cell.(string))
		case c.Kind.IsText() || kindNames[c.Kind] == "":
			cells[i] = b.clip(c.Format(cell))
		default:
			cells[i] = cell
		}
	}
	return cells
}

func sumOf(c table.Column, rows [][]any, column int) any {
	sum, known := 0.0, false
	for _, row := range rows {
		switch v := row[column].(type) {
		case int64:
			sum, known = sum+float64(v), true
		case float64:
			sum, known = sum+v, true
		}
	}
	return table.If(c.Summed && known, sum)
}
