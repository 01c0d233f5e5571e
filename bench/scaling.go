//go:build unix

package main

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// coreCounts returns 1, 2, 4 and so on, up to all the cores.
func coreCounts() (counts []int) {
	all := runtime.GOMAXPROCS(0)
	for cores := 1; cores < all; cores *= 2 {
		counts = append(counts, cores)
	}
	return append(counts, all)
}

// scaling shows what more cores gain.
func (b *bench) scaling() {
	b.scale("one plain trace", b.longTrace(), analyses)
	b.scale("one gzipped trace", b.longTraceGzip(), []string{"info", "summary"})
	b.scale(fmt.Sprintf("%d gzipped ranks (simulated)", scalingRanks), b.manyRanks(), []string{"summary", "stragglers"})
}

func (b *bench) scale(title, path string, commands []string) {
	counts, columns := coreCounts(), []string{"Command", "Wall s on 1 core"}
	for _, cores := range counts[1:] {
		columns = append(columns, fmt.Sprint("Gain on ", cores))
	}
	heading(fmt.Sprintf("Cores on %s, %.0f MB as stored", title, megabytesOf(path)), append(columns, "Most possible", "CPU s on 1", "On all", "Peak MB on 1", "On all")...)
	for _, name := range commands {
		var runs [][]string
		for _, cores := range counts {
			runs = append(runs, b.onCores(cores, name, path))
		}
		costs := b.measure(append(runs, onEachCore(runs[0]))...)
		if slices.Contains(costs, nil) {
			continue
		}
		costs, copies := costs[:len(runs)], costs[len(runs)]
		one, all := costs[0], costs[len(costs)-1]
		fmt.Printf("| `%s` | %.3f |", name, one.wall)
		for _, c := range costs[1:] {
			fmt.Printf(" %.2f |", one.wall/c.wall)
		}
		fmt.Printf(" %.2f | %.2f | %.2f | %.0f | %.0f |\n", float64(counts[len(counts)-1])*one.wall/copies.wall, one.cpu, all.cpu, one.megabytes, all.megabytes)
	}
}

// onEachCore runs as many copies of a command as there are cores. They share nothing, so
// their gain is all that the machine has to give.
func onEachCore(command []string) []string {
	script := strings.Repeat(`"$@" & `, runtime.GOMAXPROCS(0)) + "wait"
	return append([]string{"sh", "-c", script, "sh"}, command...)
}

// onCores limits the garbage collector too, which --jobs does not.
func (b *bench) onCores(cores int, args ...string) []string {
	return slices.Concat([]string{"env", "GOMAXPROCS=" + strconv.Itoa(cores)}, b.kinetrace(args...))
}
