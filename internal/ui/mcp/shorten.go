package mcp

import (
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/out/render"
)

// shorten keeps the start of text, which is still good for a regular expression or LIKE.
func shorten(text string, width int) string {
	for at := range text {
		if width--; width < 0 {
			return text[:at] + "…"
		}
	}
	return text
}

// A textColumn is a column of a table, at a width.
type textColumn struct {
	table     *table.Table
	at, width int
}

// shortNames holds the short form of each text that is too long for its column.
type shortNames map[textColumn]map[string]string

// of shortens a whole column at once. So C++ names that start alike get the words
// in which they differ, and get the same ones on every page.
func (known shortNames) of(column textColumn) map[string]string {
	if known[column] == nil {
		var long []string
		for _, row := range column.table.Rows() {
			if text, _ := row[column.at].(string); shorten(text, column.width) != text {
				long = append(long, text)
			}
		}
		known[column] = map[string]string{}
		for i, short := range render.ShortenApart(long, column.width, shorten) {
			known[column][long[i]] = short
		}
	}
	return known[column]
}
