package cli

import (
	"runtime/debug"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"golang.org/x/sys/unix"
)

// hugePageBytes of the heap are asked for. Each gigabyte takes a megabyte of Go's own records.
const hugePageBytes = 1 << 29

// hasAddressesToSpare reports whether memory that is never touched costs nothing.
// Where address space is limited, a failed allocation would end the program.
func hasAddressesToSpare() bool {
	trial, err := unix.Mmap(-1, 0, 2*hugePageBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	return err == nil && unix.Munmap(trial) == nil && !source.AddressesAreLimited()
}

// askForHugePages has the heap grow 2 MB at a time. Page faults otherwise cost a
// sixth of an analysis, and most Linux systems give huge pages only to those who ask.
//
// Go has no way to ask, so this allocates the bytes, marks them, and frees them
// untouched. The mark stays with the addresses, which the heap uses next.
func askForHugePages() {
	_ = unix.Madvise(make([]byte, hugePageBytes), unix.MADV_HUGEPAGE) // failing costs nothing
	debug.FreeOSMemory()
}
