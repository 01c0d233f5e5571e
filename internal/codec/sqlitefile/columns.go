package sqlitefile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
)

// token matches a comment, a quoted name or string, a word, or any other character.
var token = lazy.Regexp(`(?s)--[^\n]*|/\*.*?(?:\*/|$)|"(?:[^"]|"")*"?|'(?:[^']|'')*'?|` + "`[^`]*`?" + `|\[[^\]]*\]?|[\w$\x{80}-\x{10FFFF}]+|\S`)

// parseColumns reads a CREATE TABLE statement, which is all that a database has to
// say of its columns. It returns false for a table whose rows do not simply hold
// them in order: one with generated columns, or WITHOUT ROWID.
func (t *Table) parseColumns(sql string) bool {
	const maxStatement = 1 << 20
	if len(sql) > maxStatement {
		return false
	}
	var clauses [][]string // the words of each column or constraint, without what is in brackets
	var key []string       // those in the brackets of a PRIMARY KEY constraint
	depth := 0
	for _, word := range token().FindAllString(strings.ToLower(sql), -1) {
		last := len(clauses) - 1
		switch {
		case strings.HasPrefix(word, "--"), strings.HasPrefix(word, "/*"):
		case word == "(" && depth == 0, word == "," && depth == 1:
			clauses, depth = append(clauses, nil), 1
		case word == "(":
			depth++
		case word == ")":
			depth = max(depth-1, 0)
		case depth == 0 && last >= 0 && word == "without", depth == 1 && word == "as":
			return false
		case depth == 1:
			clauses[last] = append(clauses[last], word)
		case depth == 2 && len(clauses[last]) > 0 && clauses[last][len(clauses[last])-1] == "key" && isPrimaryKey(clauses[last]):
			key = append(key, unquote(word))
		}
	}
	t.columns, t.defaults = map[string]Column{}, map[Column]int64{}
	for i, words := range clauses {
		if len(words) == 0 {
			return false
		}
		if slices.Contains([]string{"constraint", "primary", "unique", "check", "foreign"}, words[0]) {
			break
		}
		name := unquote(words[0])
		t.columns[name] = Column(i)
		if at := slices.Index(words, "default"); at > 0 {
			t.noteDefault(Column(i), words[at+1:])
		}
		if len(words) > 1 && words[1] == "integer" && (isPrimaryKey(words) && !slices.Contains(words, "desc") || len(key) == 1 && key[0] == name) {
			t.rowid = Column(i)
		}
	}
	return len(t.columns) > 0
}

// noteDefault keeps a default that is a whole number. Rows that are older than the column do not store it.
func (t *Table) noteDefault(c Column, words []string) {
	sign := ""
	if len(words) > 0 && (words[0] == "-" || words[0] == "+") {
		sign, words = words[0], words[1:]
	}
	if len(words) == 0 || len(words) > 1 && words[1] == "." {
		return
	}
	if n, err := strconv.ParseInt(sign+words[0], 10, 64); err == nil {
		t.defaults[c] = n
	}
}

func isPrimaryKey(words []string) bool {
	return slices.Contains(words[:min(len(words), 32)], "primary")
}

func unquote(word string) string { return strings.Trim(word, "\"'`[]") }
