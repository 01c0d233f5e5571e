package cli

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/simulate"
)

const (
	firstExampleStep = 10
	exampleCapture   = `[{"ph": "X", "cat": "cuda_runtime", "name": "cudaStreamBeginCapture", "pid": 1, "tid": 1, "ts": 1, "dur": 1},
{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 1, "ts": 3, "dur": 1},
{"ph": "X", "cat": "cuda_runtime", "name": "cudaStreamEndCapture", "pid": 1, "tid": 1, "ts": 5, "dur": 1}]`
)

var stepName = regexp.MustCompile(`ProfilerStep#\d+`)

// simulatedRanks returns the traces of a job, with steps numbered as the examples have them.
func simulatedRanks(config simulate.Config) (ranks [][]byte, job *simulate.Job) {
	job = must(simulate.Run(config))
	for rank := range job.Ranks {
		var text bytes.Buffer
		must(0, job.WriteRank(&text, rank))
		var seen []string
		ranks = append(ranks, stepName.ReplaceAllFunc(text.Bytes(), func(name []byte) []byte {
			if !slices.Contains(seen, string(name)) {
				seen = append(seen, string(name))
			}
			return []byte("ProfilerStep#" + strconv.Itoa(firstExampleStep+slices.Index(seen, string(name))))
		}))
	}
	return ranks, job
}

// exampleFiles returns made-up inputs under the names that the manual and the help use.
func exampleFiles() map[string][]byte {
	config := simulate.Config{Steps: 5, Detail: simulate.Detail{Stacks: true, Shapes: true, Memory: true, SyncRecords: true}}
	eager, _ := simulatedRanks(config)
	one := eager[0]
	pair, _ := simulatedRanks(simulate.Config{Steps: 5, DP: 2})
	eight, _ := simulatedRanks(simulate.Config{Steps: 5, DP: 8, Faults: simulate.Demo().Faults})
	replay, graphed := simulatedRanks(simulate.Config{GraphStreams: 1})
	node := slices.Min(slices.Collect(maps.Keys(graphed.GraphModules(0))))
	labels := fmt.Appendf(nil, "(dL%dL\n(lVlabel\nas.", node)
	graph := fmt.Appendf(nil, `{"exec_graph_id": %d, "nodes": [{"node_type": "kernel", "tools_id": %d}]}`, node>>32, node)
	server := stepName.ReplaceAll(one, []byte("execute_context_1(888)_generation_0(0)"))

	files := map[string][]byte{
		"trace.json.gz": one, "before.json.gz": one, "after.json.gz": one, "h100.json.gz": one, "mi300.json.gz": one,
		"killed.json":    one[:len(one)/2],
		"cpu.json":       []byte(`[{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": 1, "dur": 5}]`),
		"replay.json.gz": replay[0], "captures/capture.json": []byte(exampleCapture), "forward.pkl": labels, "backward.pkl": labels,
		"graphs.jsonl": graph, "records.jsonl": []byte(`{"correlation_id": 1, "cuda_event_sync_id": 1}`),
		"vllm.json.gz":          stepName.ReplaceAll(one, []byte("execute_context_0(0)_generation_4(4)")),
		"old-server/rank0.json": server, "new-server/rank0.json": server,
		"config.json": []byte(`{"hidden_size": 4096}`),

		"traces/rank0.1766658000123456789.pt.trace.json":        eight[0],
		"traces/cuda_graphs_rank0.1766658000123456789.jsonl.gz": graph,
		"traces/step_14/000000.77.pt.trace.json.gz":             eight[1],
		"traces/kernel_annotations_rank1_fwd.pkl":               labels,
	}
	for rank := 2; rank < len(eight); rank++ {
		files["traces/"+simulate.FileName(rank)] = eight[rank]
	}
	for rank, text := range pair {
		files["before/"+simulate.FileName(rank)], files["after/"+simulate.FileName(rank)] = text, text
	}
	return files
}

// An exampleFolder holds exampleFiles, and in "parts" what map makes of "traces".
type exampleFolder string

func newExampleFolder(t *testing.T) exampleFolder {
	dir := t.TempDir()
	t.Chdir(dir)
	for name, content := range exampleFiles() {
		if strings.HasSuffix(name, ".gz") {
			var packed bytes.Buffer
			w := must(gzip.NewWriterLevel(&packed, gzip.BestSpeed))
			must(w.Write(content))
			content = must(&packed, w.Close()).Bytes()
		}
		must(0, os.MkdirAll(filepath.Dir(name), 0o755))
		must(0, os.WriteFile(name, content, 0o644))
	}
	runHere(t, strings.Fields("map traces/ --shard 0/1 --work-dir parts"))
	return exampleFolder(dir)
}

// enter makes a scratch copy of the folder the working one.
func (f exampleFolder) enter(t *testing.T) {
	t.Chdir(t.TempDir())
	must(0, fs.WalkDir(os.DirFS(string(f)), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(name, 0o755)
		}
		return os.Link(filepath.Join(string(f), name), name) // safe, as no command writes in place
	}))
}

// runHere runs a command that must succeed, unless it is a gate, with a cut trace as standard input.
func runHere(t *testing.T, args []string) {
	t.Helper()
	var stderr strings.Builder
	stdin := must(os.ReadFile("killed.json"))
	if args[0] == "mcp" {
		stdin = nil // a client that leaves at once
	}
	status := Run(t.Context(), args, bytes.NewReader(stdin), io.Discard, &stderr)
	isGate := slices.Contains(args, "--strict") || slices.Contains(args, "--fail-above")
	if status != exitDone && (status != exitFailed || !isGate) {
		t.Errorf("kinetrace %s: exit status %d\n%s", strings.Join(args, " "), status, &stderr)
	}
}
