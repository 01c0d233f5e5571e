//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// megabytesOf returns the size of a file, or of those in a folder.
func megabytesOf(path string) (size float64) {
	check(filepath.Walk(path, func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += float64(info.Size()) / 1e6
		}
		return err
	}))
	return size
}

// readers compares ways of reading one trace on one core.
func (b *bench) readers() {
	plain, packed := b.longTrace(), b.longTraceGzip()
	size := megabytesOf(plain)
	rows := []struct {
		name    string
		command []string
	}{
		{"`wc -l`", []string{"wc", "-l", plain}},
		{"kinetrace `Load`, every arg kept", b.child("load", plain)},
		{"kinetrace `Scan`", b.child("scan", plain)},
		{"kinetrace `Load` from gzip", b.child("load", packed)},
		{"simdjson (C++), a few fields", b.simdjson(plain)},
		{"Go `encoding/json`, a few fields", b.child("encoding-json", plain)},
		{"Python `json.load`", b.jsonLoad(plain)},
		{"inflate only: kinetrace", b.child("inflate", packed)},
		{"inflate only: ISA-L `igzip`", []string{"igzip", "-t", packed}},
		{"inflate only: klauspost", b.child("klauspost", packed)},
	}
	var commands [][]string
	for _, row := range rows {
		commands = append(commands, row.command)
	}
	heading(fmt.Sprintf("Reading %.0f MB of JSON on one core", size), "Reader", "CPU s", "MB/s", "Peak MB")
	costs := b.measure(commands...)
	for i, c := range costs {
		if c != nil {
			fmt.Printf("| %s | %.2f | %.0f | %.0f |\n", rows[i].name, c.cpu, size/c.cpu, c.megabytes)
		}
	}
	fmt.Printf("\nA loaded trace holds %s bytes per event.\n", must(b.run(b.child("footprint", plain))).output)
}

// simdjson builds the C++ peer against an installed simdjson.
func (b *bench) simdjson(path string) []string {
	program := filepath.Join(b.work, "simdjson")
	build := []string{"c++", "-O3", "-std=c++17", "-march=native", "-o", program, must(filepath.Abs("bench/testdata/simdjson.cpp")), "-lsimdjson"}
	if prefix := os.Getenv("CONDA_PREFIX"); prefix != "" {
		build = append(build, "-I"+prefix+"/include", "-L"+prefix+"/lib", "-Wl,-rpath,"+prefix+"/lib")
	}
	if _, err := b.run(build); err != nil {
		return build // fails again, and is reported as left out
	}
	return []string{program, path}
}

// scripts compares each command with the script that it replaces.
func (b *bench) scripts() {
	if b.reference == "" {
		fmt.Println("\nThe scripts were not found; see -reference.")
		return
	}
	script := func(name string, args ...string) []string {
		return append([]string{b.python, filepath.Join(b.reference, "reference", name)}, args...)
	}
	long, job := b.longTrace(), b.job()
	leafOps := []string{long, "--model-name", "m", "--ml-task", "t", "--is-training", "True"}
	graphs, labels := b.graphTrace()
	annotate := []string{graphs, "-a", labels, "-o"} // kinetrace would not replace the script's output
	validate := slices.Insert(script("001_trace_validator.py", long), 1,
		"-c", "import runpy, sys; runpy.run_path(sys.argv[1])['validate_trace'](sys.argv[2])")
	heading("Against the scripts", "Command", "CPU s", "Script's", "Times faster", "Peak MB", "Script's")
	for _, pair := range [][2][]string{
		{{"validate", long}, validate},
		{append([]string{"leaf-ops"}, leafOps...), script("004_parse_trace.py", leafOps...)},
		{{"stragglers", job}, script("002_find_slowest.py", job)},
		{slices.Concat([]string{"annotate"}, annotate, []string{"ours.json.gz"}), append(script("000_annotate_cuda_graph_trace.py", annotate...), "theirs.json.gz")},
	} {
		if c := b.measure(b.kinetrace(pair[0]...), pair[1]); c[0] != nil && c[1] != nil {
			fmt.Printf("| `%s` | %.2f | %.1f | %.0f | %.0f | %.0f |\n", pair[0][0], c[0].cpu, c[1].cpu, c[1].cpu/c[0].cpu, c[0].megabytes, c[1].megabytes)
		}
	}
}

// analyses are the commands that take one trace and print tables.
var analyses = []string{"info", "validate", "summary", "breakdown", "kernels", "ops", "roofline", "memory", "critical-path"}

// commands compares each analysis with Python merely parsing the file.
func (b *bench) commands() {
	long := b.longTrace()
	commands := [][]string{b.jsonLoad(long), b.kinetrace("version")}
	for _, name := range analyses {
		commands = append(commands, b.kinetrace(name, long))
	}
	costs := b.measure(commands...)
	python, start := costs[0], costs[1]
	if python == nil || start == nil {
		return
	}
	heading(fmt.Sprintf("Commands on %.0f MB; Python's `json.load` takes %.2f CPU s", megabytesOf(long), python.cpu),
		"Command", "CPU s", "Times faster than `json.load`", "Peak MB", "Wall s")
	for i, name := range analyses {
		if c := costs[2+i]; c != nil {
			fmt.Printf("| `%s` | %.2f | %.1f | %.0f | %.2f |\n", name, c.cpu, python.cpu/c.cpu, c.megabytes, c.wall)
		}
	}
	fmt.Printf("\nStart-up takes %.1f ms.\n", start.wall*1000)
}
