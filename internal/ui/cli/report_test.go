package cli

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/simulate"
	"github.com/kinetrace/kinetrace/internal/testenv"
)

type pageBlock struct {
	Kind, ID string
	Notes    []string
	Data     json.RawMessage
}

type pageTable struct {
	Columns []struct{ Name, Kind string }
	Rows    [][]any
	LeftOut int
	Command string
}

type pageFinding struct {
	Title, Evidence, Command string
	Links                    []struct {
		Section, Block string
		Rows           []int
	}
}

func decoded[T any](text []byte) (value T) {
	must(0, json.Unmarshal(text, &value))
	return value
}

// blocksOf returns the blocks of a report's page, by section.
func blocksOf(page string) map[string][]pageBlock {
	_, data, _ := strings.Cut(page, `id="data">`)
	data, _, _ = strings.Cut(data, "</script>")
	blocks := map[string][]pageBlock{}
	for _, section := range decoded[struct {
		Sections []struct {
			ID     string
			Blocks []pageBlock
		}
	}]([]byte(data)).Sections {
		blocks[section.ID] = section.Blocks
	}
	return blocks
}

// shown returns a row's cells as the page prints them.
func (t pageTable) shown(row int) string {
	var cells []string
	for i, cell := range t.Rows[row] {
		n, isNumber := cell.(float64)
		switch kind := t.Columns[i].Kind; {
		case !isNumber:
			cells = append(cells, fmt.Sprint(cell))
		case kind == "duration":
			cells = append(cells, table.FormatDuration(int64(n)))
		case kind == "percent":
			cells = append(cells, table.FormatPercent(n))
		case kind == "bytes":
			cells = append(cells, table.FormatBytes(int64(n)))
		case kind == "count":
			cells = append(cells, table.FormatCount(int64(n)))
		default:
			cells = append(cells, table.Float("f").Format(n))
		}
	}
	return strings.Join(cells, " ")
}

// checkLinks follows the first link of each finding in the report of the input named "input", and
// looks for the finding's figures in the rows that it marks or, if it leads to headlines, in that section.
func checkLinks(t *testing.T) {
	t.Helper()
	blocks := blocksOf(outputOf(t, "report", "input", "-o", "-"))
	for _, list := range blocks["overview"] {
		if list.Kind != "findings" {
			continue
		}
		for _, f := range decoded[[]pageFinding](list.Data) {
			if len(f.Links) == 0 {
				t.Errorf("%q has no link", f.Title)
				continue
			}
			link := f.Links[0]
			// Of a command that the page does not repeat, only the sites of the critical path have the figures.
			if isElsewhere := regexp.MustCompile(`--phase|what-if`).MatchString(f.Command); isElsewhere && !strings.Contains(f.Command, "critical-path") {
				if link.Rows != nil && link.Block != "summary.sites" {
					t.Errorf("%q is about %s, but links to %s", f.Title, f.Command, link.Block)
				}
				continue
			}
			var shown []string
			for _, b := range blocks[link.Section] {
				switch isTarget := b.ID == link.Block; {
				case b.Kind == "table" && isTarget:
					for _, row := range link.Rows {
						shown = append(append(shown, b.Notes...), decoded[pageTable](b.Data).shown(row))
					}
				case b.Kind == "table" && link.Rows == nil:
					rows := decoded[pageTable](b.Data)
					for row := range rows.Rows {
						shown = append(shown, rows.shown(row))
					}
				case b.Kind == "headlines" && isTarget:
					shown = append(shown, decoded[[]string](b.Data)...)
				}
			}
			for _, figure := range missingFigures(figuresIn(f.Evidence), strings.Join(shown, " ")) {
				t.Errorf("a finding says %q,\nbut %s does not show %s: %q", f.Evidence, link.Block, figure, shown)
			}
		}
	}
}

// checkCommands runs the command beneath each table of a page, and compares every number.
func checkCommands(t *testing.T, page string, variables *strings.Replacer) {
	t.Helper()
	for _, blocks := range blocksOf(page) {
		for _, b := range blocks {
			if b.Kind != "table" {
				continue
			}
			want := decoded[pageTable](b.Data)
			args := append(strings.Fields(variables.Replace(want.Command))[1:], "--format", "json")
			_, name, _ := strings.Cut(b.ID, ".")
			got := decoded[struct{ Tables map[string][]map[string]any }]([]byte(outputOf(t, args...))).Tables[name]
			if len(got) != len(want.Rows)+want.LeftOut {
				t.Errorf("%s has %d rows, and %s prints %d", b.ID, len(want.Rows)+want.LeftOut, want.Command, len(got))
				continue
			}
			for row, cells := range want.Rows {
				for i, c := range want.Columns {
					n, isNumber := cells[i].(float64)
					if c.Kind == "duration" {
						n /= 1000
					}
					if printed, _ := got[row][c.Name].(float64); isNumber && math.Abs(printed-n) > 1e-3*math.Abs(n) {
						t.Errorf("row %d of %s has the %s %v, and %s prints %v", row, b.ID, c.Name, n, want.Command, printed)
					}
				}
			}
		}
	}
}

func writeSmallJob(folder string, config simulate.Config) {
	config.Steps, config.Detail = 4, simulate.Detail{Stacks: true, Shapes: true, Memory: true}
	config.Model.Layers = 2
	must(0, must(simulate.Run(config)).WriteFolder(folder))
}

func TestReportsCommandsPrintItsTables(t *testing.T) {
	graphs := must(filepath.Abs(testenv.Shared(t, "traces/vllm-rocm-replay")))
	t.Chdir(t.TempDir())
	writeSmallJob("job", simulate.Config{DP: 2, PP: 2, Microbatches: 2})
	writeSmallJob("base", simulate.Config{DP: 2})
	must(0, os.Symlink(graphs, "graphs"))
	for _, args := range []string{"job --base base", "job --rank 1 --step 3 --gpu H20", "graphs"} {
		t.Run(args, func(t *testing.T) {
			checkCommands(t, outputOf(t, strings.Fields("report -o - "+args)...), strings.NewReplacer())
		})
	}
}

func TestCommandsOfAReportFromStandardInput(t *testing.T) {
	t.Chdir(t.TempDir())
	writeSmallJob("job", simulate.Config{})
	path := must(filepath.Glob("job/*"))[0]
	var page, stderr strings.Builder
	if status := Run(t.Context(), []string{"report", "-", "-o", "-"}, strings.NewReader(string(must(os.ReadFile(path)))), &page, &stderr); status != exitDone {
		t.Fatal(&stderr)
	}
	if found := regexp.MustCompile(`kinetrace [a-z-]+ (-|'\$TRACE').{0,40}`).FindString(page.String()); found != "" || !strings.Contains(page.String(), "set TRACE to") {
		t.Errorf("the page has the command %q, or does not say what TRACE is", found)
	}
	checkCommands(t, page.String(), strings.NewReplacer(`"$TRACE"`, path))
}

func TestReportWordsAdviceForItsRecorder(t *testing.T) {
	page := outputOf(t, "report", testenv.Shared(t, "formats/ascend.json.gz"), "-o", "-")
	if found := regexp.MustCompile(`.{0,60}(ProfilerActivity.CUDA|reduce-overhead)`).FindString(page); found != "" || !strings.Contains(page, "NPU graphs") {
		t.Errorf("an Ascend trace gets the advice %q, or none on NPU graphs", found)
	}
}
