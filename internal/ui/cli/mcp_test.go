package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/pflag"
)

// startMCP runs "kinetrace mcp" in the working folder. It must end well, and print nothing but the protocol.
func startMCP(t *testing.T) *sdk.ClientSession {
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	var stderr strings.Builder
	status := make(chan int, 1)
	go func() {
		status <- Run(context.WithoutCancel(t.Context()), []string{"mcp"}, stdin, stdout, &stderr)
		_ = stdout.Close()
	}()
	session := must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.IOTransport{Reader: fromServer, Writer: toServer}, nil))
	t.Cleanup(func() {
		_ = session.Close()
		if got := <-status; got != exitDone || stderr.Len() > 0 {
			t.Errorf("exit status %d: %s", got, &stderr)
		}
	})
	return session
}

func propertiesOf(tool *sdk.Tool) map[string]any {
	return tool.InputSchema.(map[string]any)["properties"].(map[string]any)
}

func TestToolsHaveTheFlagsOfTheirCommands(t *testing.T) {
	// The server writes nothing, reaches no other machine, and has one format and one number of cores.
	withheld := regexp.MustCompile(`^(output|format|jobs|instance-credentials|slurm|shards|work-dir|dry-run|sbatch-arg)$`)
	notFlags := []string{"path", "base", "sql", "offset", "width"}
	root := newRoot(groups())
	for _, tool := range must(startMCP(t).ListTools(t.Context(), nil)).Tools {
		if tool.Name == "list_traces" {
			continue
		}
		cmd, _, err := root.Find([]string{strings.ReplaceAll(tool.Name, "_", "-")})
		if err != nil {
			t.Fatal(err)
		}
		var flags []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden && !withheld.MatchString(f.Name) {
				flags = append(flags, strings.ReplaceAll(f.Name, "-", "_"))
			}
		})
		slices.Sort(flags)
		arguments := slices.DeleteFunc(slices.Sorted(maps.Keys(propertiesOf(tool))), func(name string) bool { return slices.Contains(notFlags, name) })
		if !slices.Equal(arguments, flags) {
			t.Errorf("%s takes %v, but its command %v; see parameters in package mcp", tool.Name, arguments, flags)
		}
	}
}

func TestToolsAnswerLikeTheirCommands(t *testing.T) {
	newExampleFolder(t)
	session := startMCP(t)
	type object struct {
		Schema   int
		Command  string
		Warnings []struct{ Code string }
		Tables   map[string][]map[string]any
		Columns  map[string]map[string]string
	}
	for line, arguments := range map[string]string{
		"summary traces --step 11-12 --tokens-per-step 4096": `{"path": "traces", "step": [12, 11], "tokens_per_step": 4096}`,
		"what-if before --scale host=0.5":                    `{"path": "before", "scale": ["host=0.5"]}`,
		"info traces":                                        `{"path": "traces"}`,
		"validate killed.json --rule file_damage":            `{"path": "killed.json", "rule": ["file_damage"]}`,
		"breakdown old-server --phase prefill":               `{"path": "old-server", "phase": ["prefill"]}`,
		"critical-path trace.json.gz --table segments":       `{"path": "trace.json.gz", "table": "segments"}`,
		"kernels replay.json.gz -a forward.pkl":              `{"path": "replay.json.gz", "annotations": ["forward.pkl"]}`,
		"ops trace.json.gz --table modules":                  `{"path": "trace.json.gz", "table": "modules"}`,
		"roofline trace.json.gz --gpu B200":                  `{"path": "trace.json.gz", "gpu": "B200"}`,
		"memory trace.json.gz":                               `{"path": "trace.json.gz"}`,
		"stragglers traces":                                  `{"path": "traces"}`,
		"collectives traces --rank 1-6":                      `{"path": "traces", "rank": [1, 2, 3, 4, 5, 6]}`,
		"diff before traces":                                 `{"base": "before", "path": "traces"}`,
		"query cpu.json select*from(ops)":                    `{"path": "cpu.json", "sql": "select*from(ops)"}`,
	} {
		var printed bytes.Buffer
		var want, got object
		words := strings.Fields(line + " --format json")
		Run(t.Context(), words, nil, &printed, io.Discard)
		must(0, json.Unmarshal(printed.Bytes(), &want))
		result := must(session.CallTool(t.Context(), &sdk.CallToolParams{Name: strings.ReplaceAll(words[0], "-", "_"), Arguments: json.RawMessage(arguments)}))
		if result.IsError {
			t.Fatalf("%s: %+v", line, result.Content[0])
		}
		must(0, json.Unmarshal(must(json.Marshal(result.StructuredContent)), &got))
		for name, all := range want.Tables {
			rows := got.Tables[name]
			if len(rows) == 0 && len(all) > 0 {
				t.Errorf("%s: no rows of %s", line, name)
			}
			for i, row := range rows { // a cut table has its first rows, and perhaps its last
				if !isSameRow(row, all[i]) && !isSameRow(row, all[len(all)-len(rows)+i]) {
					t.Errorf("%s: %s has\n%v, not\n%v", line, name, row, all[i])
				}
			}
		}
		if got.Tables, want.Tables = nil, nil; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", line, got, want)
		}
	}
}

// isSameRow allows for text that is shortened, or that names a command or a flag.
func isSameRow(tool, command map[string]any) bool {
	return maps.EqualFunc(tool, command, func(a, b any) bool {
		text, _ := b.(string)
		short, _ := a.(string)
		start, _, isShort := strings.Cut(short, "…")
		return a == b || isShort && strings.HasPrefix(text, start) || strings.Contains(text, "kinetrace ") || strings.Contains(text, " --")
	})
}

// TestShownOutputOfATool makes the manual's call, whose result must hold all that the manual shows.
func TestShownOutputOfATool(t *testing.T) {
	page := must(os.ReadFile(filepath.Join(repository, "docs", "agents.md")))
	match := regexp.MustCompile("(?s)`(\\w+) (\\{.*?)`.*?```json\n(.*?)```").FindSubmatch(page)
	if match == nil {
		t.Fatal("the page shows no call")
	}
	t.Chdir(t.TempDir())
	stdoutOf(t, "kinetrace demo --out demo")
	result := must(startMCP(t).CallTool(t.Context(), &sdk.CallToolParams{Name: string(match[1]), Arguments: json.RawMessage(match[2])}))
	var shown, got any
	must(0, json.Unmarshal(match[3], &shown))
	text := must(json.Marshal(result.StructuredContent))
	must(0, json.Unmarshal(text, &got))
	if !isExcerpt(shown, got) {
		t.Errorf("docs/agents.md is out of date; the result is %s", text)
	}
}

// isExcerpt reports whether one JSON value is another, less some keys of its objects.
func isExcerpt(part, whole any) bool {
	switch part := part.(type) {
	case map[string]any:
		object, _ := whole.(map[string]any)
		for key, value := range part {
			if !isExcerpt(value, object[key]) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		return slices.EqualFunc(part, items, isExcerpt)
	}
	return part == whole
}

func TestSurfaceOfTools(t *testing.T) {
	s := surface{}
	for _, tool := range must(startMCP(t).ListTools(t.Context(), nil)).Tools {
		for name, property := range propertiesOf(tool) {
			s.addf("%s %s %s", tool.Name, name, property.(map[string]any)["type"])
		}
	}
	s.check(t, "mcp")
}

func TestMCPDoesNotServeTheWholeDiskUnasked(t *testing.T) {
	t.Chdir("/")
	var stderr strings.Builder
	if status := Run(t.Context(), []string{"mcp"}, strings.NewReader(""), io.Discard, &stderr); status != exitError || !strings.Contains(stderr.String(), "missing FOLDER") {
		t.Errorf("exit status %d: %s", status, &stderr)
	}
}

// TestExamplesRun runs the skill's commands. The rules here are the Agent Skills format's.
func TestSkillHasItsFrontMatter(t *testing.T) {
	text := must(os.ReadFile(filepath.Join(repository, "skills", "kinetrace", "SKILL.md")))
	if !regexp.MustCompile(`\A---\r?\nname: kinetrace\r?\ndescription: [^:#\n]{1,1000}\n---\r?\n`).Match(text) {
		t.Errorf("%.300s", text)
	}
}
