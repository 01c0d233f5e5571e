// Package hostmemory says how much more memory this process can take.
package hostmemory

import (
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v4/mem"
)

// assumed is taken for a machine that does not say what it has.
const assumed = 4 << 30

// Available returns the bytes that can be taken without swapping, and without
// passing the limit of a container, a Slurm job or a login session.
func Available() int64 {
	available := int64(assumed)
	if machine, err := mem.VirtualMemory(); err == nil && machine.Total > 0 {
		available = int64(min(machine.Available, math.MaxInt64))
	}
	return min(available, cgroupRoom(os.DirFS("/")))
}

// A hierarchy names the files of one version of Linux's control groups.
type hierarchy struct {
	mount  string
	limits []string
	usage  string
	cached []string // the lines of memory.stat that count caches, which the kernel gives up
}

var (
	version1 = hierarchy{
		"sys/fs/cgroup/memory", []string{"memory.limit_in_bytes"}, "memory.usage_in_bytes",
		[]string{"total_inactive_file", "total_active_file"},
	}
	// Above memory.high a process is not killed, but slowed to a crawl.
	version2 = hierarchy{
		"sys/fs/cgroup", []string{"memory.max", "memory.high"}, "memory.current",
		[]string{"inactive_file", "active_file", "slab_reclaimable"},
	}
)

// cgroupRoom returns the least room in the process's group and those around it.
// Slurm limits the job and the step, and runs the task in a group below them, beside other tasks.
//
// In a container the group's path can be the host's, and lead nowhere. The
// container's own group is then the root of the mount, where every walk ends.
func cgroupRoom(root fs.FS) int64 {
	room := int64(math.MaxInt64)
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		_, line, _ = strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, group, _ := strings.Cut(line, ":")
		h := version2
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			h = version1
		} else if controllers != "" {
			continue
		}
		for group = path.Join("/", group); ; group = path.Dir(group) {
			room = min(room, h.room(root, path.Join(h.mount, group)))
			if group == "/" {
				break
			}
		}
	}
	return room
}

// room returns what one group's limit leaves.
func (h hierarchy) room(root fs.FS, folder string) int64 {
	read := func(name string) string {
		text, _ := fs.ReadFile(root, path.Join(folder, name))
		return string(text)
	}
	const unlimited = 1 << 62 // version 1 writes a huge number, and version 2 "max"
	limit := int64(unlimited)
	for _, name := range h.limits {
		limit = min(limit, number(read(name), unlimited))
	}
	if limit == unlimited {
		return math.MaxInt64
	}
	used := number(read(h.usage), 0)
	for line := range strings.Lines(read("memory.stat")) {
		if name, value, _ := strings.Cut(line, " "); slices.Contains(h.cached, name) {
			used -= number(value, 0)
		}
	}
	return max(0, limit-max(0, used))
}

func number(text string, otherwise int64) int64 {
	if n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil {
		return n
	}
	return otherwise
}
