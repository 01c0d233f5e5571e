package html

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/analysis/ops"
	"github.com/kinetrace/kinetrace/internal/analysis/stragglers"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

// analysed builds the report of a job whose ranks have these traces.
func analysed(t testing.TB, ranks ...string) *Report {
	t.Helper()
	folder := t.TempDir()
	for rank, text := range ranks {
		if err := os.WriteFile(filepath.Join(folder, fmt.Sprintf("rank%d.json", rank)), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	s, input := engine.New(engine.Config{}).Session(engine.Caller{}), engine.Input{Paths: []string{folder}}
	j, err := s.Open(t.Context(), input, engine.OpenOptions{Revisit: true})
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	r, err := read(t.Context(), j, diagnosis.Options{Suggest: s.Suggester(input, engine.Peaks{})}, false)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func traceOf(events ...string) string { return `{"traceEvents":[` + strings.Join(events, ",") + "]}" }

func demoTraces(t *testing.T) (ranks []string) {
	job, err := simulate.Run(simulate.Demo())
	if err != nil {
		t.Fatal(err)
	}
	for rank := range job.Ranks {
		var text strings.Builder
		if err := job.WriteRank(&text, rank); err != nil {
			t.Fatal(err)
		}
		ranks = append(ranks, text.String())
	}
	return ranks
}

func written(t *testing.T, r *Report) string {
	t.Helper()
	var out strings.Builder
	if err := r.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestDemoJob(t *testing.T) {
	r := analysed(t, demoTraces(t)...)
	if len(r.tracks) != 2 || r.tracks[0].rank != 5 || r.tracks[1].rank == 5 || r.tracks[0].step.Number != r.tracks[1].step.Number {
		t.Errorf("want the same step of rank 5 and of a peer, got %+v", r.tracks)
	}

	sections := r.page(fullBudget).Sections
	for code := range charts {
		if !slices.Contains(diagnosis.Codes(), code) {
			t.Errorf("%s is no finding's code", code)
		}
	}
	for _, f := range sections[0].Blocks[slices.IndexFunc(sections[0].Blocks, func(b *block) bool { return b.Kind == "findings" })].Data.([]findingData) {
		if len(f.Links) == 0 {
			t.Errorf("%q links to no evidence", f.Title)
		}
	}
}

func TestOpsBeyondTheLimitAreSummed(t *testing.T) {
	var events []string
	for i := range 10 { // op i takes i+1 µs
		events = append(events, indextest.Op(fmt.Sprint("op", i), 100*i, 101*i+1))
	}
	traces := analysed(t, traceOf(events...)).job.Traces
	r, err := opsResult(traces, ops.ByName, 4)
	if err != nil {
		t.Fatal(err)
	}
	for limit, want := range map[int]float64{4: 21_000, 2: 36_000} { // 1+…+6 and 1+…+8 µs
		d := budget{rows: limit, text: 300}.tableData(r.Table("ops"), r.unbuilt)
		self := slices.IndexFunc(d.Columns, func(c columnData) bool { return c.Name == "cpu_self_us" })
		if d.Rows[0][0] != "op9" || d.LeftOut != 10-limit || d.Rest[self] != want {
			t.Errorf("limit %d: rows %v, and %d summed as %v", limit, d.Rows, d.LeftOut, d.Rest)
		}
	}
	if rows := traces[0].Value.Ops[ops.ByName].Rows; rows[4].Name != "op5" || rows[4].CPUCalls != 1 {
		t.Errorf("the summary was changed: %+v", rows[4])
	}
}

func TestOddTracesGetAPage(t *testing.T) {
	for seed := range uint64(20) {
		if page := written(t, analysed(t, traceOf(indextest.Jumble(seed)...))); !strings.Contains(page, `"kind":"timeline"`) {
			t.Errorf("seed %d: no timeline", seed)
		}
	}
}

func TestLongNamesAreCutToFit(t *testing.T) {
	const kernels = 2000
	var events []string
	for i := range kernels {
		// Each < takes six bytes of the page.
		events = append(events, indextest.Kernel(fmt.Sprintf("k%d %s", i, strings.Repeat("<", 500)), 7, i+1, 1000+10*i, 1005+10*i))
	}
	page := written(t, analysed(t, traceOf(events...)))
	if len(page) >= maxBytes || strings.Contains(page, "<<") {
		t.Fatalf("the page has %d bytes, or a name that is not escaped", len(page))
	}
	var data struct {
		Sections []struct {
			Blocks []struct {
				ID   string
				Data json.RawMessage
			}
		}
	}
	if err := json.Unmarshal([]byte(regexp.MustCompile(`id="data">(.*)</script>`).FindStringSubmatch(page)[1]), &data); err != nil {
		t.Fatal(err)
	}
	var got tableData
	for _, s := range data.Sections {
		for _, b := range s.Blocks {
			if b.ID == "kernels.kernels" {
				if err := json.Unmarshal(b.Data, &got); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	total := slices.IndexFunc(got.Columns, func(c columnData) bool { return c.Name == "total_us" })
	if got.LeftOut == 0 || len(got.Rows)+got.LeftOut != kernels || got.Rest[total] != float64(5000*got.LeftOut) {
		t.Errorf("%d rows and %d left out, summed as %v; want %d in all, of 5 µs each", len(got.Rows), got.LeftOut, got.Rest, kernels)
	}
}

func TestCutTreeKeepsItsRoots(t *testing.T) {
	tree := table.New("tree", "", table.Depth("depth"), table.Text("name"))
	for i, depth := range []int{0, 1, 2, 2, 1, 0} {
		tree.Row(depth, string(rune('a'+i)))
	}
	d := budget{rows: 4, text: 10}.tableData(tree, 0)
	if got := fmt.Sprint(d.Rows, d.Depths, d.LeftOut); got != "[[a] [b] [e] [f]] [0 1 1 0] 2" {
		t.Error(got)
	}
}

func TestHeatMapAveragesStepsThatDoNotFit(t *testing.T) {
	r := &stragglers.Result{Steps: []int{10, 11, 12}}
	for rank := range 2 {
		r.Accounts = append(r.Accounts, stragglers.RankAccounts{Rank: rank, Steps: []*stragglers.Account{{Comm: 2}, {Comm: int64(4 + 2*rank)}, {Comm: 9}}})
	}
	s := section{budget: budget{rows: 10, cells: 4, text: 300}}
	s.heatMap(r)
	d := s.Blocks[0].Data.(heatData)
	if got := fmt.Sprint(d.Steps, d.Measures[0].Times, s.Blocks[0].Notes[1:]); got != "[10–11 12] [[3 4] [9 9]] [Each row is the average of up to 2 steps.]" {
		t.Error(got)
	}
}

func TestScriptCannotEndItsElement(t *testing.T) {
	if found := regexp.MustCompile(`(?i)</script|<!--`).FindString(script); found != "" {
		t.Errorf("the bundle has %q", found)
	}
}
