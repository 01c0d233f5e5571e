package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kinetrace/kinetrace/internal/out/dataset"
	"github.com/kinetrace/kinetrace/internal/simulate"
	"github.com/kinetrace/kinetrace/internal/testenv"
)

// That the tools have the command line's options and results is tested in package cli.

func (a *agent) schemas() map[string]*jsonschema.Resolved {
	schemas := map[string]*jsonschema.Resolved{}
	for _, tool := range must(a.ListTools(a.t.Context(), nil)).Tools {
		var schema jsonschema.Schema
		must(0, json.Unmarshal(must(json.Marshal(tool.InputSchema)), &schema))
		schemas[tool.Name] = must(schema.Resolve(nil))
	}
	return schemas
}

func TestToolsAreFewTypedAndReadOnly(t *testing.T) {
	a := connect(t, serverOf(t.TempDir()))
	tools := must(a.ListTools(t.Context(), nil)).Tools
	if len(tools) > 16 {
		t.Errorf("%d tools", len(tools))
	}
	for _, tool := range tools {
		if !tool.Annotations.ReadOnlyHint || !regexp.MustCompile(`\. (Use it|Start here)`).MatchString(tool.Description) {
			t.Errorf("%s: %+v", tool.Name, tool)
		}
	}
	schemas := a.schemas()
	for name, schema := range schemas {
		for argument, property := range schema.Schema().Properties {
			described := cmp.Or(schemas["summary"].Schema().Properties[argument], property)
			if property.Type == "" || described.Description == "" || property.Items != nil && property.Items.Type == "" {
				t.Errorf("%s %s: %+v", name, argument, property)
			}
		}
	}
}

func TestTheToolListIsShort(t *testing.T) {
	size := 0
	for _, tool := range must(connect(t, serverOf(t.TempDir())).ListTools(t.Context(), nil)).Tools {
		size += len(tool.Name) + len(tool.Description) + len(marshal(tool.InputSchema))
	}
	if size > 17<<10 {
		t.Errorf("the tools take %d bytes of a model's context", size)
	}
}

func TestSQLSchemaIsAResource(t *testing.T) {
	a := connect(t, serverOf(t.TempDir()))
	uri := must(a.ListResources(t.Context(), nil)).Resources[0].URI
	text, columns := must(a.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: uri})).Contents[0].Text, 0
	for _, table := range dataset.Tables() {
		for _, column := range table.Columns {
			if columns++; !strings.Contains(text, column.Doc) {
				t.Errorf("no %s.%s", table.Name, column.Name)
			}
		}
	}
	if got := len(a.call("query", args{"schema": true}).Tables["columns"]); got != columns {
		t.Errorf("the tool describes %d columns of %d", got, columns)
	}
}

// followFindings makes each call that a summary suggests, and returns how many there were.
func (a *agent) followFindings(arguments args) (calls int) {
	a.t.Helper()
	summary, schemas := a.call("summary", arguments), a.schemas()
	texts := slices.Concat(summary.Headlines, []string{summary.Notes["findings"]})
	for _, finding := range summary.Tables["findings"] {
		if command, _ := finding["command"].(string); !strings.Contains(command, ` {"`) {
			a.t.Errorf("%v: %s names no call: %q", arguments, finding["code"], command)
		}
		texts = append(texts, fmt.Sprint(finding["command"], " ", finding["related_command"], " ", finding["evidence"], " ", finding["advice"]))
	}
	text, made := strings.Join(texts, " "), map[string]bool{}
	if shell := regexp.MustCompile(`kinetrace [a-z-]+| --(rank|step|table|phase) \w`).FindString(text); shell != "" {
		a.t.Errorf("%v speaks of the shell: %q", arguments, shell)
	}
	for _, at := range regexp.MustCompile(`([a-z_]+) (\{")`).FindAllStringSubmatchIndex(text, -1) {
		tool, next := text[at[2]:at[3]], args{}
		must(0, json.NewDecoder(strings.NewReader(text[at[4]:])).Decode(&next))
		if key := fmt.Sprint(tool, next); !made[key] {
			made[key] = true
			if err := schemas[tool].Validate(next); err != nil {
				a.t.Errorf("%s: %v", key, err)
			}
			if table, _ := next["table"].(string); len(a.call(tool, next).Tables[table]) == 0 && table != "" {
				a.t.Errorf("%s shows nothing", key)
			}
		}
	}
	return len(made)
}

func TestSuggestedCallsWork(t *testing.T) {
	t.Chdir(t.TempDir())
	const awkward = `a "job" --rank 'x' é`
	writeJob(awkward, simulate.Demo())
	writeFile("config.json", []byte(`{"hidden_size": 4096}`))
	a := connect(t, serverOf("."))
	for _, more := range []args{{}, {"rank": []int{4, 5}, "gpu": "H100-SXM", "class": []string{`gemm=\d{99}`}, "model": "config.json", "peak_gbps": 3e3}} {
		if a.followFindings(with(more, args{"path": awkward})) == 0 {
			t.Errorf("%v suggests nothing", more)
		}
	}
	command := a.call("summary", args{"path": awkward, "step_marker": "Prof", "step": 1}).Tables["findings"][0]["command"].(string)
	if !strings.Contains(command, `"step":[1],"step_marker":"Prof"`) {
		t.Errorf("%s loses the options", command)
	}
}

func TestSuggestedCallsWorkOnRealTraces(t *testing.T) {
	a, calls := connect(t, serverOf(testenv.Shared(t))), 0
	for _, folder := range []string{"traces", "jobs"} {
		for _, entry := range must(os.ReadDir(testenv.Shared(t, folder))) {
			calls += a.followFindings(args{"path": filepath.Join(folder, entry.Name())})
		}
	}
	if calls < 30 {
		t.Errorf("only %d calls", calls)
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile("t.json", kernelTrace(0, "k"))
	a := connect(t, serverOf("."))
	for want, arguments := range map[string]args{
		"needs the argument path":               {"path": nil},
		"Call list_traces":                      {"path": "missing/*.json"},
		`no argument "output"; it takes path, `: {"output": "out"},
		"its type is array of integers":         {"rank": []any{"first"}},
		"its type is integer":                   {"top": 1.5},
		"give a number of 0 or more":            {"offset": -1},
		"is not one of levers, total":           {"table": "x"},
		`no table "changes": choose from`:       {"table": "changes"},
		"offset needs the argument table":       {"offset": 3},
		"choose `rank` from 0":                  {"rank": "7-9"},
		"`scale` x: ":                           {"scale": "x"},
	} {
		a.refused(want, "what_if", with(args{"path": "t.json"}, arguments))
	}
	a.refused("needs the argument sql", "query", args{"path": "t.json"})
	a.refused(`query {"schema":true} lists`, "query", args{"path": "t.json", "sql": "select * from absent"})
	a.call("kernels", args{"path": []string{"t.json"}, "rank": 0, "step": nil, "step_marker": "", "capture": []string{}, "class": []string{""}})
	a.call("kernels", args{"path": "t.json", "rank": json.RawMessage("[0.0]"), "top": json.RawMessage("1e1")})
}

func TestAFailedCheckIsAResult(t *testing.T) {
	t.Chdir(t.TempDir())
	writeJob("base", simulate.Config{})
	writeJob("new", simulate.Config{Model: simulate.Model{Layers: 2}})
	a := connect(t, serverOf("."))
	if !a.call("diff", args{"base": "base", "path": "new", "fail_above": 5}).Failed || a.call("diff", args{"base": "new", "path": "base", "fail_above": 0}).Failed {
		t.Error("only the slower run fails")
	}
}

const endless = "with recursive n(i) as (select 1 union all select i + 1 from n) "

func isQuerying() bool {
	stacks := make([]byte, 1<<20)
	return strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "out/sql.collect")
}

func TestAQueryReportsProgressAndIsCancelled(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile("t.json", kernelTrace(0, "k"))
	a := connect(t, serverOf("."))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	params := &sdk.CallToolParams{Name: "query", Arguments: args{"path": "t.json", "sql": endless + "select count(*) from n"}}
	params.SetProgressToken("token")
	go a.CallTool(ctx, params) //nolint:errcheck // it is cancelled
	if first, second := <-a.progress, <-a.progress; first.ProgressToken != "token" || second.Progress <= first.Progress || second.Message == "" {
		t.Errorf("progress: %+v, then %+v", first, second)
	}
	for !isQuerying() {
		time.Sleep(time.Millisecond)
	}
	a.call("kernels", args{"path": "t.json"}) // meanwhile, and on the same trace
	cancel()
	for isQuerying() { // for ever, if only the client gave up
		time.Sleep(time.Millisecond)
	}
	a.call("kernels", args{"path": "t.json"})
}

func TestProgressHasATotalWhileReading(t *testing.T) {
	var p progress
	for _, c := range []struct {
		done  int64
		total float64
	}{{0, 0}, {100, 8}, {400, 0}} {
		if p.update(c.done, 400); p.notice(2).Total != c.total {
			t.Errorf("%d of 400 bytes in 2 seconds: %+v", c.done, p.notice(2))
		}
	}
}

func TestAQueryThatNobodyCancelsIsStopped(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile("t.json", kernelTrace(0, "k"))
	s := serverOf(".")
	s.queryTime = 50 * time.Millisecond
	connect(t, s).refused("the query was stopped after 50ms", "query", args{"path": "t.json", "sql": endless + "select count(*) from n"})
}

func TestListing(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"old/a.json", "old/b.json", "new/rank0.json"} {
		writeFile(path, kernelTrace(0, "k"))
	}
	writeFile("new/config.json", []byte(`{"hidden_size": 1}`))
	writeFile("src/train.py", []byte(`"traceEvents"`))
	must(0, os.Chtimes("new/rank0.json", time.Time{}, time.Now().Add(time.Hour)))
	must(0, os.Mkdir("empty", 0o755))
	writeFile("dist/package.tar.gz", []byte("not opened"))
	listed := connect(t, serverOf("empty", ".", "old")).call(listingName, nil)
	if len(listed.Tables["traces"]) != 3 || len(listed.Tables["archives"]) != 1 {
		t.Error(listed.text)
	}
	var got []string
	for _, folder := range listed.Tables["folders"] {
		got = append(got, fmt.Sprint(filepath.Base(folder["path"].(string)), " ", folder["traces"]))
	}
	if want := []string{"new 1", "old 2"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMessagesNameToolsAndArguments(t *testing.T) {
	s := serverOf(t.TempDir())
	for message, want := range map[string]string{
		"see kinetrace critical-path, or pass --step-marker REGEX (--rank 3)":       "see the `critical_path` tool, or pass `step_marker` REGEX (`rank` 3)",
		"see `kinetrace ops` or 'kinetrace what-if', not 'kinetrace repair'":        "see the `ops` tool or the `what_if` tool, not 'kinetrace repair'",
		`run kinetrace repair, or vLLM with --step-size on run--rank, at " --rank"`: "",
	} {
		if got := s.reword(message); got != cmp.Or(want, message) {
			t.Errorf("got %s", got)
		}
	}
}
