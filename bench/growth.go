//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const outputFolder = "output"

// everyCommand returns the arguments of each command that reads a job.
func everyCommand(job string) (commands [][]string) {
	for _, name := range slices.Concat(analyses, []string{"what-if", "stragglers", "collectives"}) {
		commands = append(commands, []string{name, job})
	}
	out := func(name string) string { return filepath.Join(outputFolder, name) }
	return append(commands,
		[]string{"what-if", job, "--scale", "class:gemm=0.5", "-o", out("predicted") + "/"},
		[]string{"diff", job, job},
		[]string{"report", job, "-o", out("report.html")},
		[]string{"merge", job, "-o", out("merged.json")},
		[]string{"trim", job, "--step", "1", "-o", out("trimmed") + "/"},
		[]string{"export", job, "--to", "parquet", "-o", out("tables") + "/"},
		[]string{"query", job, "select count(*) from kernels"},
		[]string{"leaf-ops", job, "--model-name", "m", "--ml-task", "t", "--is-training", "True"},
	)
}

// growth shows how time grows with the size of ordinary and awkward traces.
func (b *bench) growth() {
	heading("Growth over ten times the size (simulated traces; 10 is linear)",
		"Trace", "MB", "`summary` CPU s", "Peak MB", "Steepest command", "Its CPU s", "Growth")
	if b.shapes.MatchString("training") {
		b.grow("training", b.simulatedTrace(simulatedSteps), b.simulatedTrace(10*simulatedSteps))
	}
	for _, shape := range shapes {
		if b.shapes.MatchString(shape.name) {
			b.grow(shape.name, b.awkwardJob(shape.name, b.events/10), b.awkwardJob(shape.name, b.events))
		}
	}
}

func (b *bench) grow(title, small, large string) {
	var steepest string
	var steepestCost, growth float64
	var summary cost
	ofLarge := everyCommand(large)
	for i, ofSmall := range everyCommand(small) {
		c := b.measure(b.kinetrace(ofSmall...), b.kinetrace(ofLarge[i]...))
		if c[0] == nil || c[1] == nil {
			continue
		}
		if ofSmall[0] == "summary" {
			summary = *c[1]
		}
		if c[1].cpu/c[0].cpu > growth {
			steepest, steepestCost, growth = ofSmall[0], c[1].cpu, c[1].cpu/c[0].cpu
		}
	}
	fmt.Printf("| %s | %.0f | %.2f | %.0f | `%s` | %.2f | %.1f |\n", title, megabytesOf(large), summary.cpu, summary.megabytes, steepest, steepestCost, growth)
}

// clearOutput leaves an empty folder for what a command writes.
func (b *bench) clearOutput() {
	folder := filepath.Join(b.work, outputFolder)
	check(os.RemoveAll(folder))
	check(os.MkdirAll(folder, 0o777))
}
