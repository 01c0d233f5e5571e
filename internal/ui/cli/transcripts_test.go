package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

var transcript = regexp.MustCompile("(?ms)^```console\n(\\$ [^\n]*\n)(.*?)^```$")

// elision ends a transcript that shows only the first paragraphs of the output.
const elision = "...\n"

// TestShownOutput runs the command of each console block in the manual, and compares
// its standard output with the rest of the block. -update rewrites the blocks.
func TestShownOutput(t *testing.T) {
	t.Setenv("COLUMNS", "100")
	folder, checked := newTranscriptFolder(t), 0
	for _, page := range manualPages() {
		t.Run(must(filepath.Rel(repository, page)), func(t *testing.T) {
			folder.enter(t)
			text := string(must(os.ReadFile(page)))
			updated := transcript.ReplaceAllStringFunc(text, func(block string) string {
				match := transcript.FindStringSubmatch(block)
				command, shown := match[1], match[2]
				actual := shortenedLike(shown, stdoutOf(t, command))
				if checked++; actual != shown && !*update {
					t.Errorf("out of date; run go test ./internal/ui/cli -run ShownOutput -update\n%s%s", command, actual)
				}
				return "```console\n" + command + actual + "```"
			})
			if *update && updated != text {
				must(0, os.WriteFile(page, []byte(updated), 0o644))
			}
		})
	}
	if checked == 0 {
		t.Error("found no console block")
	}
}

func stdoutOf(t *testing.T, command string) string {
	t.Helper()
	lines := commandLines(command)
	if len(lines) != 1 {
		t.Fatalf("not one use of kinetrace: %s", command)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute) // a server would never end
	defer cancel()
	var stdout, stderr strings.Builder
	if status := Run(ctx, lines[0], nil, &stdout, &stderr); status != exitDone && status != exitFailed {
		t.Fatalf("%sexit status %d\n%s", command, status, &stderr)
	}
	return stdout.String()
}

// shortenedLike keeps as many paragraphs of an output as the page shows.
func shortenedLike(shown, output string) string {
	paragraphs, kept := strings.Split(output, "\n\n"), strings.Count(shown, "\n\n")+1
	if !strings.HasSuffix("\n"+shown, "\n"+elision) || kept >= len(paragraphs) {
		return output
	}
	return strings.Join(paragraphs[:kept], "\n\n") + "\n" + elision
}

// newTranscriptFolder holds the demo job, what the tutorial's script once recorded, and a few made-up traces.
func newTranscriptFolder(t *testing.T) exampleFolder {
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata/tutorial")))
	t.Chdir(dir)
	stdoutOf(t, "kinetrace demo --out demo")
	whole := must(os.ReadFile(filepath.Join("demo", simulate.FileName(0))))

	replay, job := simulatedRanks(simulate.Config{GraphStreams: 2})
	var labels []string
	for node, module := range job.GraphModules(0) {
		labels = append(labels, fmt.Sprintf(`"%d": [{"module_fqn": %q}]`, node, module))
	}
	for name, content := range map[string][]byte{
		"killed.json": whole[:len(whole)*9/10],
		"vllm.json":   madeUpServer(),
		"replay.json": replay[0],
		"labels.json": []byte("{" + strings.Join(labels, ",") + "}"),

		// One launch of a graph whose kernel is followed by two event records.
		"launch.json": []byte(`[{"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 10, "dur": 4, "args": {"correlation": 10, "graph id": 1, "graph node id": 0}}]`),
		"graphs.jsonl": []byte(`{"exec_graph_id": 1, "nodes": [{"node_type": "kernel", "tools_id": 4294967296}, ` +
			`{"node_type": "event_record", "tools_id": 4294967297, "dependencies": [0]}, {"node_type": "event_record", "tools_id": 4294967298, "dependencies": [0]}]}`),
		"records.jsonl": []byte(`{"correlation_id": 10, "cuda_event_sync_id": 1}` + "\n" + `{"correlation_id": 10, "cuda_event_sync_id": 2}`),
	} {
		must(0, os.WriteFile(name, content, 0o644))
	}
	must(0, os.Mkdir("pipeline", 0o755))
	stages, _ := simulatedRanks(simulate.Config{PP: 4, Microbatches: 8})
	for rank, text := range stages {
		must(0, os.WriteFile(filepath.Join("pipeline", simulate.FileName(rank)), text, 0o644))
	}
	return exampleFolder(dir)
}

// madeUpServer decodes eight requests. Its GPU idles while the host schedules and prepares each step.
func madeUpServer() []byte {
	var events []string
	for step := 1; step <= 10; step++ {
		at := step * 12_000
		events = append(events,
			it.Annotation("execute_context_0(0)_generation_8(8)", at, at+10_500),
			it.Annotation("gpu_model_runner: preprocess", at, at+2_000),
			it.Annotation("gpu_model_runner: forward", at+2_000, at+2_300),
			it.Call("cudaGraphLaunch", step, at+2_200, at+2_250),
			it.Kernel("gemm", 7, step, at+2_260, at+10_400),
			it.Annotation("gpu_model_runner: sample", at+2_300, at+10_500),
			it.Call("cudaStreamSynchronize", 100+step, at+2_600, at+10_410),
			it.Annotation("schedule: allocate_slots", at+10_500, at+12_000))
	}
	return []byte("[" + strings.Join(events, ",\n") + "]")
}
