package render

import (
	"math"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/safetext"
	"github.com/kinetrace/kinetrace/internal/base/table"
)

const (
	gutter       = 2
	barWidth     = 10
	easyWidth    = 36 // optional columns go before strings are squeezed below this
	fairWidth    = 24 // strings are squeezed down to this before a word is broken
	tightWidth   = 14 // below this, strings say too little and the grid is given up
	shortestRoot = 16 // a shared folder shorter than this is not worth a note
)

// grid lays a view out in columns.
type grid struct {
	columns []*column
	notes   []string
}

type column struct {
	kind         table.Kind
	heading, sum string
	cells        []string
	depths       []int
	width        int
	whole        int // the width of what is not to be broken or cut

	right, optional, wraps, bar bool
}

func newGrid(v view) *grid {
	g := &grid{}
	for _, i := range v.columns {
		spec := v.Columns[i]
		c := &column{
			kind: spec.Kind, heading: safetext.Escape(spec.Heading), sum: v.sum(i), cells: v.cells(i), depths: v.depths(i),
			right: v.isNumeric(i), optional: spec.IsOptional,
		}
		c.wraps = c.kind == table.KindProse || c.kind == table.KindAny && !c.right
		if c.kind == table.KindPath {
			if root := trimRoot(c.cells); root != "" {
				g.notes = append(g.notes, "Files are in "+root)
			}
		}
		c.measure()
		g.columns = append(g.columns, c)
		if spec.HasBar {
			g.columns = append(g.columns, barColumn(v, i))
		}
	}
	return g
}

func (c *column) measure() {
	c.width = max(widthOf(c.heading), widthOf(c.sum))
	cells := c.cells
	if c.kind == table.KindName {
		cells = ShortNames(cells, math.MaxInt32)
	}
	for n, cell := range cells {
		c.width = max(c.width, c.indent(n)+widthOf(cell))
		if c.wraps {
			for word := range strings.FieldsSeq(cell) {
				c.whole = max(c.whole, widthOf(word))
			}
		}
	}
}

func (c *column) indent(row int) int {
	if c.depths == nil {
		return 0
	}
	return 2 * c.depths[row]
}

// widthUnder returns the column's width when strings may take up to limit.
func (c *column) widthUnder(limit int) int {
	if c.bar || !c.kind.IsText() && !c.wraps {
		return c.width
	}
	return min(c.width, max(limit, c.whole, widthOf(c.heading)))
}

func (g *grid) widthUnder(limit int) int {
	total := -gutter
	for _, c := range g.columns {
		total += c.widthUnder(limit) + gutter
	}
	return total
}

// uncutWidth returns the width at which sentences wrap, but nothing is cut.
func (g *grid) uncutWidth() int {
	total := g.widthUnder(easyWidth)
	for _, c := range g.columns {
		if !c.wraps {
			total += c.width - c.widthUnder(easyWidth)
		}
	}
	return total
}

// fit drops optional columns, then narrows the widest columns of strings. It
// reports whether that was enough.
func (g *grid) fit(width int) bool {
	needed := grid{columns: slices.DeleteFunc(slices.Clone(g.columns), func(c *column) bool { return c.optional })}
	if needed.widthUnder(fairWidth) > width {
		for _, c := range g.columns {
			c.whole = 0
		}
	}
	// Names that would be cut in any case, as kernels' are, do not cost a column.
	enough := func(g *grid) int { return g.widthUnder(easyWidth) }
	if needed.uncutWidth() <= width {
		enough = (*grid).uncutWidth
	}
	for i := len(g.columns) - 1; i >= 0 && len(g.columns) > 1 && enough(g) > width; i-- {
		if g.columns[i].optional {
			g.columns = slices.Delete(g.columns, i, i+1)
		}
	}
	if g.uncutWidth() <= width {
		for _, c := range g.columns {
			if !c.wraps {
				c.whole = c.width
			}
		}
	}
	if g.widthUnder(tightWidth) > width {
		return false
	}
	limit := min(width, 1<<12)
	for g.widthUnder(limit) > width {
		limit--
	}
	for _, c := range g.columns {
		c.width = c.widthUnder(limit)
		c.shorten()
	}
	return true
}

func (c *column) shorten() {
	if c.bar || c.wraps || !c.kind.IsText() {
		return
	}
	// A tree's indentation takes half of the column at most.
	byIndent := map[int][]int{}
	for n := range c.cells {
		indent := min(c.indent(n), max(c.width/2, c.width-widthOf(c.cells[n])))
		byIndent[indent] = append(byIndent[indent], n)
	}
	cut := cutRight
	switch c.kind {
	case table.KindName:
		cut = shortName
	case table.KindPath:
		cut = shortPath
	}
	for indent, rows := range byIndent {
		cells := make([]string, len(rows))
		for k, n := range rows {
			cells[k] = c.cells[n]
		}
		for k, cell := range ShortenApart(cells, c.width-indent, cut) {
			c.cells[rows[k]] = spaces(indent) + cell
		}
	}
}

// join returns one line of the grid. Bars come padded, as they may be coloured.
func (g *grid) join(cell func(*column) string) string {
	var b strings.Builder
	for i, c := range g.columns {
		if i > 0 {
			b.WriteString(spaces(gutter))
		}
		s := cell(c)
		pad := spaces(c.width - widthOf(s))
		if c.right {
			s, pad = pad, s
		}
		b.WriteString(s)
		b.WriteString(pad)
	}
	return b.String()
}

// trimRoot removes the folder that all paths share, and returns it.
func trimRoot(paths []string) string {
	root := paths[0]
	for _, path := range paths {
		root = root[:commonPrefix(root, path)]
	}
	root = root[:strings.LastIndexAny(root, `/\`)+1]
	if len(root) < shortestRoot || strings.HasSuffix(root, `\`) && !strings.Contains(root, `:\`) {
		return ""
	}
	for i := range paths {
		paths[i] = paths[i][len(root):]
	}
	return root
}

func barColumn(v view, i int) *column {
	c := &column{bar: true, optional: true, width: barWidth, cells: make([]string, len(v.rows))}
	size := func(row []any) float64 {
		n, _ := row[i].(int64)
		f, _ := row[i].(float64)
		return math.Abs(float64(n) + f)
	}
	full := math.SmallestNonzeroFloat64
	if v.Columns[i].Kind == table.KindPercent {
		full = 100
	}
	for _, row := range v.rows {
		full = max(full, size(row))
	}
	tips := []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}
	for n, row := range v.rows {
		eighths := int(math.Round(size(row) / full * barWidth * 8))
		c.cells[n] = strings.Repeat("█", eighths/8) + tips[eighths%8]
	}
	return c
}
