package cli

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseStartUpPages unmaps the pages of the executable that start-up has touched.
// Every linked package initialises itself, and Linux maps 64 KB to 2 MB around each
// page that this reads. Schedulers and users see all that as the process's memory,
// though a command needs little of it again. What it does need comes back from the page cache.
func releaseStartUpPages() {
	executable, err := os.Executable()
	mappings, readErr := os.ReadFile("/proc/self/smaps")
	if err != nil || readErr != nil {
		return
	}
	for _, m := range unchangedMappings(string(mappings), executable) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED) // failing costs nothing
	}
}

type mapping struct{ start, end uintptr }

// unchangedMappings returns the read-only mappings of a file whose pages are all still
// the file's. Any other would lose what a loader or a debugger has written there.
func unchangedMappings(smaps, path string) (found []mapping) {
	for {
		before, after, isMapped := strings.Cut(smaps, " "+path+"\n")
		if !isMapped {
			return found
		}
		var m mapping
		var access string
		_, err := fmt.Sscanf(before[strings.LastIndexByte(before, '\n')+1:], "%x-%x %s", &m.start, &m.end, &access)
		if err == nil && !strings.Contains(access, "w") && isZero(after, "Anonymous") && isZero(after, "Swap") {
			found = append(found, m)
		}
		smaps = after
	}
}

// isZero reports whether the first field of some name is there, and is 0.
func isZero(smaps, field string) bool {
	_, value, _ := strings.Cut(smaps, "\n"+field+":")
	return strings.HasPrefix(strings.TrimLeft(value, " "), "0 kB")
}
