package cli

import (
	"fmt"
	"slices"
	"testing"
)

func TestOnlyUnchangedPagesOfTheExecutableAreReleased(t *testing.T) {
	entry := func(span, access, path string, anonymous, swapped int) string {
		return fmt.Sprintf("%s %s 00000000 fe:00 42       %s\nRss:  64 kB\nAnonymous:  %d kB\nSwap:  %d kB\nVmFlags: rd\n", span, access, path, anonymous, swapped)
	}
	const own = "/my tools/kinetrace"
	smaps := entry("00400000-00500000", "r-xp", own, 0, 0) +
		entry("00500000-00600000", "r-xp", own, 4, 0) + // a breakpoint
		entry("00600000-00700000", "r--p", own, 0, 40) + // relocations, swapped out
		entry("00700000-00800000", "r--p", own, 0, 0) +
		entry("00800000-00900000", "rw-p", own, 0, 0) +
		entry("00900000-00a00000", "r--p", own+".so", 0, 0)
	if got, want := unchangedMappings(smaps, own), []mapping{{0x400000, 0x500000}, {0x700000, 0x800000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
