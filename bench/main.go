//go:build unix

// Bench measures kinetrace beside the scripts that it replaces and beside other
// readers, and prints Markdown tables. Run it from the root of the checkout:
//
//	go run ./bench [GROUP...]
//
// It makes its own inputs: from real traces if it finds the reference material,
// and otherwise by simulation. A peer that is not installed is left out. With
// -binary, a built bench runs anywhere, and needs neither Go nor the checkout.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
)

type bench struct {
	work, reference, python string
	runs, events            int
	binary, self, perfetto  string
	shapes                  *regexp.Regexp
}

type group struct {
	name string
	run  func(*bench)
}

var groups = []group{
	{"readers", (*bench).readers},
	{"scripts", (*bench).scripts},
	{"peers", (*bench).peers},
	{"commands", (*bench).commands},
	{"scaling", (*bench).scaling},
	{"growth", (*bench).growth},
	{"ranks", (*bench).ranks},
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	if len(os.Args) > 1 && os.Args[1] == childFlag {
		check(runChild(os.Args[2], os.Args[3:]))
		return
	}
	var b bench
	flag.StringVar(&b.work, "work", filepath.Join(os.TempDir(), "kinetrace-bench"), "folder for the inputs, which are kept for the next run")
	flag.StringVar(&b.reference, "reference", cmp.Or(os.Getenv("KINETRACE_SHARED"), "../shared"), "folder of the scripts and real traces")
	flag.StringVar(&b.python, "python", cmp.Or(os.Getenv("REFERENCE_PYTHON"), "python3"), "a Python; find_slowest needs one with pandas, and peers one with TraceLens")
	flag.StringVar(&b.perfetto, "perfetto", "trace_processor_shell", "Perfetto's trace processor")
	flag.StringVar(&b.binary, "binary", "", "the kinetrace to measure (default: build the checkout)")
	flag.IntVar(&b.events, "events", 1_000_000, "events in the larger of each awkward shape")
	shapes := flag.String("shapes", "", "a regular expression for the rows of growth")
	flag.IntVar(&b.runs, "runs", 3, "runs of each measurement; the median counts")
	flag.Parse()
	b.shapes = must(regexp.Compile(*shapes))
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(groups, func(g group) bool { return g.name == name }) {
			log.Fatalf("unknown group %q: choose from readers, scripts, peers, commands, scaling, growth and ranks", name)
		}
	}
	b.prepare()
	for _, g := range groups {
		if flag.NArg() == 0 || slices.Contains(flag.Args(), g.name) {
			g.run(&b)
		}
	}
}

func (b *bench) prepare() {
	b.work, b.reference, b.self = must(filepath.Abs(b.work)), must(filepath.Abs(b.reference)), must(os.Executable())
	inputs := "repeated real traces"
	if _, err := os.Stat(filepath.Join(b.reference, "traces")); err != nil {
		b.reference, inputs = "", "simulated traces"
		b.work = filepath.Join(b.work, "simulated")
	}
	check(os.MkdirAll(b.work, 0o777))
	if b.binary == "" {
		b.binary = filepath.Join(b.work, "kinetrace")
		if out, err := exec.Command("go", "build", "-o", b.binary, "./cmd/kinetrace").CombinedOutput(); err != nil {
			log.Fatalf("build: %v\n%s", err, out)
		}
	}
	b.binary = must(filepath.Abs(must(exec.LookPath(b.binary))))
	fmt.Printf("%s, %s/%s, %d cores; %s; median of %d runs.\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), inputs, b.runs)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
