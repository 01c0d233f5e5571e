//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// input returns the path of an input, which command makes at the path that it
// is given unless an earlier run has. Inputs are made by other processes, as a
// child is charged with the peak memory of its parent.
func (b *bench) input(name string, command func(path string) []string) string {
	path := filepath.Join(b.work, name)
	if _, err := os.Stat(path); err != nil {
		partial := filepath.Join(b.work, "partial-"+filepath.Base(name))
		check(os.MkdirAll(filepath.Dir(path), 0o777))
		must(b.run(command(partial)))
		check(os.Rename(partial, path))
	}
	return path
}

// grown repeats a real trace.
func (b *bench) grown(name, trace string, copies int, rank ...string) string {
	return b.input(name, func(path string) []string {
		tool, source := filepath.Join(b.reference, "tools", "grow_trace.py"), filepath.Join(b.reference, "traces", trace)
		return append([]string{b.python, tool, source, path, strconv.Itoa(copies)}, rank...)
	})
}

// longTrace is about 225 MB, with shapes, stacks and allocations.
func (b *bench) longTrace() string {
	if b.reference != "" {
		return b.grown("long.json", "h100-owlv2.json.gz", 4)
	}
	return b.simulatedTrace(simulatedSteps)
}

// simulatedSteps make a trace of about 225 MB.
const simulatedSteps = 100

func (b *bench) simulatedTrace(steps int) string {
	return b.input(fmt.Sprintf("steps-%d.json", steps), func(path string) []string { return b.child("simulate", path, strconv.Itoa(steps)) })
}

func (b *bench) longTraceGzip() string {
	return b.input("long.json.gz", func(path string) []string { return b.child("gzip", b.longTrace(), path) })
}

// job is eight gzipped ranks of 30 MB.
func (b *bench) job() (folder string) {
	for rank := range 8 {
		folder = filepath.Dir(b.grown(fmt.Sprintf("job/rank%d.pt.trace.json.gz", rank), "resnet-ddp-nccl.json.gz", 3, fmt.Sprintf("%d/8", rank)))
	}
	return folder
}

// graphTrace is 120 MB of CUDA-graph replays, with made-up labels for two nodes in three.
func (b *bench) graphTrace() (trace, labels string) {
	const makeLabels = `
import gzip, json, pickle, sys
nodes = {e.get("args", {}).get("graph node id", 0) for e in json.load(gzip.open(sys.argv[1]))["traceEvents"]}
labels = [{"module_fqn": "attention"}, {"module_fqn": "mlp", "stream": 61}]
with open(sys.argv[2], "wb") as out:
    pickle.dump({node: [labels[node % 3]] for node in nodes if node and node % 3 < 2}, out)`
	trace = b.grown("graphs.json.gz", "vllm-cuda-graphs.json.gz", 2)
	return trace, b.input("labels.pkl", func(path string) []string { return []string{b.python, "-c", makeLabels, trace, path} })
}

func (b *bench) manyRanks() string {
	return b.input("long-job", func(path string) []string { return b.child("long-job", path) })
}

func (b *bench) awkwardJob(shape string, events int) string {
	name := fmt.Sprintf("%s-%d", strings.NewReplacer(" ", "-", ",", "").Replace(shape), events)
	return b.input(name, func(path string) []string { return b.child("awkward", path, shape, strconv.Itoa(events)) })
}
