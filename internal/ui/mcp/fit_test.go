package mcp

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/safetext"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

// allRows follows a table's cuts to its end.
func (a *agent) allRows(tool string, arguments args, table string) (rows []row, calls int) {
	a.t.Helper()
	for more := (args{}); ; {
		r := a.call(tool, with(arguments, more))
		rows, calls = append(rows, r.Tables[table]...), calls+1
		c := r.cutOf(table)
		if c == nil {
			return rows, calls
		}
		if c.Shown != len(r.Tables[table]) {
			a.t.Fatalf("%+v for %d rows", c, len(r.Tables[table]))
		}
		rows, more = rows[:len(rows)-c.FromEnd], c.RepeatWith
	}
}

func TestHugeNamesAreCutAndCanBeHadWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	var names []string
	for i := range 120 {
		names = append(names, fmt.Sprintf("k%d<%s>", i, strings.Repeat("é", 5000)))
	}
	writeFile("t.json", kernelTrace(0, names...))
	a := connect(t, serverOf("."))
	for _, tool := range a.tools() {
		a.call(tool, args{"path": "t.json"})
	}
	rows, calls := a.allRows("kernels", args{"path": "t.json"}, "kernels")
	if len(rows) != len(names) || calls < 3 {
		t.Fatalf("%d rows in %d calls", len(rows), calls)
	}
	slices.Reverse(names) // the longest first
	for i, r := range rows {
		if start, isCut := strings.CutSuffix(r["name"].(string), "…"); !isCut || !strings.HasPrefix(names[i], start) {
			t.Fatalf("row %d: %s", i, r["name"])
		}
	}
	for tool, arguments := range map[string]args{"kernels": {"table": "kernels"}, "query": {"sql": "select name from kernels order by dur_ns desc"}} {
		r := a.call(tool, with(arguments, args{"path": "t.json"}))
		for r.cutOf("") != nil {
			r = a.call(tool, with(with(arguments, args{"path": "t.json"}), r.cutOf("").RepeatWith))
		}
		if got := slices.Concat(r.Tables["kernels"], r.Tables["result"])[0]["name"]; got != names[0] {
			t.Errorf("%s: %.50s", tool, got)
		}
	}
}

func TestNamesThatStartAlikeStayApart(t *testing.T) {
	t.Chdir(t.TempDir())
	start := "void elementwise<" + strings.Repeat("at::native::Wrap<", 60)
	words := []string{"AddFunctor", "MulFunctor", "DivFunctor"}
	writeFile("t.json", kernelTrace(0, start+words[2]+">", start+words[1]+">", start+words[0]+">"))
	a := connect(t, serverOf("."))
	paged, _ := a.allRows("kernels", args{"path": "t.json", "top": 1}, "kernels")
	queried := a.call("query", args{"path": "t.json", "sql": "select name from kernels order by dur_ns desc"}).Tables["result"]
	for i, r := range slices.Concat(paged, queried) {
		name := r["name"].(string)
		if kept, word, _ := strings.Cut(name, "…"); !strings.HasPrefix(start, kept) || !strings.Contains(word, words[i%3]) || len(name) > defaultWidth+len("…") {
			t.Errorf("row %d: %s", i, name)
		}
	}
	if rows := a.call("kernels", args{"path": "t.json", "width": 1}).Tables["kernels"]; rows[0]["name"] == rows[1]["name"] {
		t.Errorf("%v", rows)
	}
}

// tools returns those that need only a path.
func (a *agent) tools() (names []string) {
	for _, tool := range commandTools() {
		if tool.name != "diff" && tool.name != "query" {
			names = append(names, tool.name)
		}
	}
	return names
}

func TestResultsDoNotGrowWithRanks(t *testing.T) {
	t.Chdir(t.TempDir())
	writeJob("a", simulate.Config{DP: 32, Steps: 2})
	writeJob("b", simulate.Config{DP: 128, Steps: 2})
	a := connect(t, serverOf("."))
	for _, tool := range a.tools() {
		if few, many := len(a.call(tool, args{"path": "a"}).text), len(a.call(tool, args{"path": "b"}).text); many > few*11/10 {
			t.Errorf("%s: %d bytes for 32 ranks, and %d for 128", tool, few, many)
		}
	}
	a.call("diff", args{"base": "b", "path": "b"})

	whole := a.call("stragglers", args{"path": "b", "table": "ranks", "top": 500}).Tables["ranks"]
	paged, _ := a.allRows("stragglers", args{"path": "b"}, "ranks")
	if len(paged) != 128 || !reflect.DeepEqual(paged[:len(whole)], whole) {
		t.Fatalf("%d ranks", len(paged))
	}
	if ends := a.call("stragglers", args{"path": "b"}).Tables["ranks"]; !reflect.DeepEqual(ends, slices.Concat(paged[:5], paged[123:])) {
		t.Errorf("want both ends, got %v", ends)
	}
}

func TestATableThatWasNotMadeIsSaidToBeCut(t *testing.T) {
	t.Chdir(t.TempDir())
	writeJob("job", simulate.Config{Steps: 2})
	if rows, _ := connect(t, serverOf(".")).allRows("critical_path", args{"path": "job", "top": 500}, "segments"); len(rows) == 0 {
		t.Error("the path seems to have no segments")
	}
}

func TestQueriesArePaged(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile("t.json", kernelTrace(0, "k"))
	a := connect(t, serverOf("."))
	query := func(sql string) args { return args{"path": "t.json", "sql": sql} }
	rows, _ := a.allRows("query", with(query(endless+"select i from n limit 1234"), args{"top": 300}), "result")
	for i, r := range rows {
		if r["i"] != json.Number(fmt.Sprint(i+1)) || len(rows) != 1234 {
			t.Fatalf("row %d of %d is %v", i, len(rows), r)
		}
	}
	if c := a.call("query", query(endless+"select i from n")).cutOf("result"); c.Rows != 0 || c.RowsAtLeast <= c.Shown {
		t.Errorf("an endless result: %+v", c)
	}
	if c := a.call("query", with(query(endless+"select i from n limit 99"), args{"top": 5, "offset": 10})).cutOf("result"); c.Rows != 99 {
		t.Errorf("99 rows: %+v", c)
	}
	if got := a.call("query", query("select 9007199254740993 as id")).Tables["result"][0]["id"]; got != json.Number("9007199254740993") {
		t.Errorf("the id passed through a float: %v", got)
	}
	a.call("query", query("select "+strings.Repeat("zeroblob(1e5) as b, ", 200)+"1"))
	a.refused("select fewer columns", "query", query("select '"+strings.Repeat("x", maxBytes)+"'"))
}

func TestEveryKindOfWarningIsShown(t *testing.T) {
	report := &table.Report{}
	for i := range 1000 {
		report.Warnf("damaged", "file %d", i)
	}
	report.Warnf("rare", "last")
	var first, rest answer
	must(0, json.Unmarshal(must(fit(report, page{})), &first))
	if c := first.cutOf(warningsTable); c.Rows != 1001 || first.Warnings[c.Shown-1].Code != "rare" {
		t.Errorf("%+v", first)
	}
	must(0, json.Unmarshal(must(fit(report, page{Table: warningsTable, Offset: 999})), &rest))
	if rows := rest.Tables[warningsTable]; len(rows) != 2 || rows[0]["message"] != "file 999" {
		t.Errorf("%v", rows)
	}
}

func TestTextFromATraceStaysText(t *testing.T) {
	t.Chdir(t.TempDir())
	const name = "k\"}]}\n{\"jsonrpc\":\"2.0\"} \x1b[2J \u202e'; kinetrace ops --rank"
	writeFile("t.json", kernelTrace(0, name))
	a := connect(t, serverOf("."))
	if got := a.call("kernels", args{"path": "t.json"}).Tables["kernels"][0]["name"]; got != name {
		t.Errorf("got %q", got)
	}
	texts := []string{}
	for _, tool := range a.tools() {
		texts = append(texts, a.call(tool, args{"path": "t.json"}).text)
	}
	quoting, _ := a.try("what_if", args{"path": "t.json", "scale": "kernel:jsonrpd=0"})
	for _, text := range append(texts, quoting) {
		if strings.ContainsFunc(text, safetext.IsControl) {
			t.Errorf("a control character in %q", text)
		}
	}
}
