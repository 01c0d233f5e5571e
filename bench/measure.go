//go:build unix

package main

import (
	"bytes"
	"fmt"
	"log"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/kinetrace/kinetrace/internal/base/stats"
)

// A cost is what one process used, its children included.
type cost struct {
	cpu, wall, megabytes float64 // seconds of user and system time; peak resident memory
	output               string
}

// measure runs the commands in turn, again and again, so that a noisy spell of
// the machine falls on all alike, and returns the median of each. A command
// that cannot run gives nil.
func (b *bench) measure(commands ...[]string) []*cost {
	samples := make([][]cost, len(commands))
	for run := range b.runs {
		for i, command := range commands {
			if len(samples[i]) < run {
				continue
			}
			if c, err := b.run(command); err != nil {
				log.Printf("left out: %v", err)
			} else {
				samples[i] = append(samples[i], c)
			}
		}
	}
	costs := make([]*cost, len(commands))
	for i, s := range samples {
		if len(s) > 0 {
			costs[i] = &cost{
				cpu:       median(s, func(c cost) float64 { return c.cpu }),
				wall:      median(s, func(c cost) float64 { return c.wall }),
				megabytes: median(s, func(c cost) float64 { return c.megabytes }),
				output:    s[0].output,
			}
		}
	}
	return costs
}

func median(samples []cost, field func(cost) float64) float64 {
	_, high := stats.Middle(stats.Of(samples, field))
	return high
}

func (b *bench) run(command []string) (cost, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.work, &stdout, &stderr
	b.clearOutput()
	start := time.Now()
	// kinetrace exits with 1 when it has done its work, and a check has failed.
	if err := cmd.Run(); err != nil && (command[0] != b.binary || cmd.ProcessState.ExitCode() != 1) {
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		return cost{}, fmt.Errorf("%s: %w %s", strings.Join(command, " "), err, lines[len(lines)-1])
	}
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" {
		peak /= 1024 // it counts bytes there, not KiB
	}
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return cost{cpu.Seconds(), time.Since(start).Seconds(), peak, strings.TrimSpace(stdout.String())}, nil
}

func heading(title string, columns ...string) {
	fmt.Printf("\n%s\n\n| %s |\n|---%s|\n", title, strings.Join(columns, " | "), strings.Repeat("|--:", len(columns)-1))
}

func (b *bench) kinetrace(args ...string) []string { return append([]string{b.binary}, args...) }

func (b *bench) child(task string, args ...string) []string {
	return append([]string{b.self, childFlag, task}, args...)
}

func (b *bench) jsonLoad(path string) []string {
	return []string{b.python, "-c", "import json, sys; json.load(open(sys.argv[1]))", path}
}
