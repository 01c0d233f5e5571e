package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kinetrace/kinetrace/internal/analysis/ops"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/out/dataset"
	"github.com/kinetrace/kinetrace/internal/out/render"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

// A surface is a set of promises to users, one on each line.
type surface map[string]bool

func (s surface) addf(format string, args ...any) { s[fmt.Sprintf(format, args...)] = true }

// check compares s with its record. -update adds to the record, and never takes from it.
func (s surface) check(t *testing.T, name string) {
	t.Helper()
	path := filepath.Join(repository, "internal", "ui", "cli", "testdata", "surface", name+".txt")
	text, err := os.ReadFile(path)
	if err != nil && !*update {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range recorded {
		if !s[line] {
			t.Errorf("removed or changed, though %s.txt promises it: %s", name, line)
		}
	}
	all := slices.Clone(recorded)
	for line := range s {
		if !slices.Contains(recorded, line) {
			all = append(all, line)
			if !*update {
				t.Errorf("new; record it with go test ./internal/ui/cli -run Surface -update: %s", line)
			}
		}
	}
	if *update {
		slices.Sort(all)
		must(0, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	}
}

// choices returns the values that the shell is offered for a flag.
func choices(cmd *cobra.Command, flag string) (values []string) {
	if complete, ok := cmd.GetFlagCompletionFunc(flag); ok {
		values, _ = complete(cmd, nil, "")
	}
	return values
}

func TestSurfaceOfCommands(t *testing.T) {
	s := surface{}
	for meaning, status := range map[string]int{"done": exitDone, "failed": exitFailed, "error": exitError, "interrupted": exitInterrupted} {
		s.addf("(exit status) %d %s", status, meaning)
	}
	root := newRoot(groups())
	for _, cmd := range append(root.Commands(), root) {
		s.addf("%s", cmd.Name())
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if f.Hidden {
				return
			}
			s.addf("%s --%s %s default=%q", cmd.Name(), f.Name, f.Value.Type(), f.DefValue)
			if f.Shorthand != "" {
				s.addf("%s --%s short -%s", cmd.Name(), f.Name, f.Shorthand)
			}
			for _, value := range choices(cmd, f.Name) {
				s.addf("%s --%s takes %s", cmd.Name(), f.Name, value)
			}
		})
	}
	s.check(t, "commands")
}

// tableRuns between them make every table of every command.
func tableRuns() []string {
	runs := []string{
		"summary traces", "report cpu.json", "demo", "info traces", "validate traces", "validate --list-rules",
		"breakdown traces", "breakdown cpu.json", "breakdown old-server", "critical-path traces", "roofline trace.json.gz", "memory trace.json.gz",
		"stragglers traces", "collectives traces", "map before --shard 0/1 --work-dir out", "diff before after", "diff old-server new-server",
		"what-if before", "what-if before --scale host=0.5",
		"annotate replay.json.gz -a forward.pkl", "graph-events replay.json.gz --graphs graphs.jsonl",
		"merge before -o out.json", "repair killed.json -o out.json", "trim before --step 12 -o out",
		"leaf-ops cpu.json --model-name m --ml-task t --is-training True --format json", "query cpu.json select(1)", "query --schema",
		"export cpu.json --to parquet -o out", "export cpu.json --to pprof -o out", "version",
	}
	for _, view := range ops.Views() {
		runs = append(runs, "ops trace.json.gz --by "+view)
	}
	for _, name := range []string{"breakdown", "critical-path", "kernels", "ops", "roofline", "stragglers", "collectives", "diff replay.json.gz"} {
		runs = append(runs, name+" replay.json.gz --annotations forward.pkl")
	}
	return append(runs, "query replay.json.gz select(1) -a forward.pkl", "export replay.json.gz --to pprof -o out -a forward.pkl")
}

func TestSurfaceOfTables(t *testing.T) {
	s := surface{}
	// The columns of an empty table, and the types of null cells, are not in the output.
	printReport = func(_, _ io.Writer, report *table.Report, _ render.Options) error {
		for _, table := range report.Tables {
			s.addf("%s %s", report.Command, table.Name)
			for _, c := range table.Columns {
				if kind := c.Kind.JSONType(); kind != "any" {
					s.addf("%s %s.%s %s", report.Command, table.Name, c.Name, kind)
				}
			}
		}
		return nil
	}
	defer func() { printReport = render.Report }()
	folder := newExampleFolder(t)
	for _, line := range tableRuns() {
		folder.enter(t)
		runHere(t, strings.Fields(line))
	}
	for _, cmd := range newRoot(groups()).Commands() {
		for _, name := range choices(cmd, "table") {
			if !s[cmd.Name()+" "+name] {
				t.Errorf("%s offers the table %s, but none of tableRuns makes it", cmd.Name(), name)
			}
		}
	}
	s.check(t, "tables")
}

func TestSurfaceOfSQL(t *testing.T) {
	s := surface{}
	for _, table := range dataset.Tables() {
		for _, c := range table.Columns {
			s.addf("%s.%s %s", table.Name, c.Name, c.Type)
		}
	}
	s.check(t, "sql")
}

func TestSurfaceOfParquet(t *testing.T) {
	t.Chdir(t.TempDir())
	ranks, _ := simulatedRanks(simulate.Config{Steps: 1, DP: 2, Detail: simulate.Detail{Stacks: true, Memory: true, SyncRecords: true}})
	if status := Run(t.Context(), strings.Fields("export - --to parquet -o out"), bytes.NewReader(ranks[0]), io.Discard, os.Stderr); status != exitDone {
		t.Fatalf("exit status %d", status)
	}
	s := surface{}
	for _, table := range dataset.Tables() {
		paths := must(filepath.Glob(filepath.Join("out", table.Name, "rank=0", "*.parquet")))
		if len(paths) == 0 {
			t.Fatalf("no file for %s", table.Name)
		}
		content := must(os.ReadFile(paths[0]))
		file := must(parquet.OpenFile(bytes.NewReader(content), int64(len(content))))
		version, _ := file.Lookup("kinetrace.format_version")
		s.addf("(format version) %s", version)
		for _, field := range file.Schema().Fields() {
			s.addf("%s.%s %s", table.Name, field.Name(), field.Type())
		}
	}
	s.check(t, "parquet")
}
