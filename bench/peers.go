//go:build unix

package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// A peer is another tool's nearest match to a command of ours.
type peer struct {
	name    string
	version []string // prints it
	// refuse, if set, says why a version is no fair comparison, or "".
	refuse       func(version string) string
	theirs, ours []string
}

// peers compares kinetrace with the tools that people use on the same traces.
func (b *bench) peers() {
	long, query := b.longTrace(), filepath.Join(b.work, "count.sql")
	check(os.WriteFile(query, []byte("select count(*) from slice\n"), 0o666))
	heading(fmt.Sprintf("Against other tools on %.0f MB", megabytesOf(long)),
		"Tool", "Version", "CPU s", "Peak MB", "kinetrace", "CPU s", "Peak MB", "Times faster")
	for _, p := range []peer{
		{
			name:    "TraceLens, default report",
			version: []string{b.python, "-c", "import TraceLens.Reporting, importlib.metadata as m; print(m.version('TraceLens'))"},
			theirs: []string{
				b.python, "-m", "TraceLens.Reporting.generate_perf_report_pytorch",
				"--profile_json_path", long, "--output_xlsx_path", filepath.Join(outputFolder, "report.xlsx"),
			},
			ours: []string{"summary", long},
		},
		{
			name: "Perfetto, import and count", version: []string{b.perfetto, "--version"}, refuse: refuseOldPerfetto,
			theirs: []string{b.perfetto, "-q", query, long},
			ours:   []string{"query", long, "select count(*) from events"},
		},
	} {
		b.race(p)
	}
}

var versionNumber = regexp.MustCompile(`(\d+)\.\d\S*`)

func (b *bench) race(p peer) {
	asked, err := b.run(p.version)
	version := versionNumber.FindString(asked.output)
	switch {
	case err != nil || version == "":
		log.Printf("left out: %s is not installed, or does not give its version", p.name)
		return
	case p.refuse != nil && p.refuse(version) != "":
		log.Printf("left out: %s %s: %s", p.name, version, p.refuse(version))
		return
	}
	if c := b.measure(p.theirs, b.kinetrace(p.ours...)); c[0] != nil && c[1] != nil {
		fmt.Printf("| %s | %s | %.1f | %.0f | `%s` | %.2f | %.0f | %.0f |\n",
			p.name, version, c[0].cpu, c[0].megabytes, p.ours[0], c[1].cpu, c[1].megabytes, c[0].cpu/c[1].cpu)
	}
}

func refuseOldPerfetto(version string) string {
	if major, _ := strconv.Atoi(versionNumber.FindStringSubmatch(version)[1]); major <= 47 {
		return "its JSON parser became much faster after version 47"
	}
	return ""
}
