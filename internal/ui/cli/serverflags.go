package cli

import (
	"github.com/spf13/cobra"

	"github.com/kinetrace/kinetrace/internal/engine"
)

// usualCacheBytes spares a shared machine, where half of the memory is too much to take unasked.
const usualCacheBytes = 4e9

// serverFlags are those of the commands that keep running.
type serverFlags struct {
	memoryGB float64
	jobs     int
}

func addServerFlags(cmd *cobra.Command) *serverFlags {
	f := &serverFlags{}
	cmd.Flags().Float64Var(&f.memoryGB, "memory", 0, "keep up to `GB` of traces open (default: 4, or half of what is available if that is less)")
	cmd.Flags().IntVar(&f.jobs, "jobs", 0, "use `N` cores (default: all)")
	return f
}

func (f *serverFlags) check() error {
	switch {
	case f.jobs < 0:
		return engine.Usagef("--jobs is %d: give a number of cores, or 0 for all", f.jobs)
	case !(f.memoryGB >= 0 && f.memoryGB < 1e6):
		return engine.Usagef("--memory is %v: give a number of GB", f.memoryGB)
	}
	return nil
}

func (f *serverFlags) cacheBytes() int64 {
	if f.memoryGB > 0 {
		return max(1, int64(f.memoryGB*1e9))
	}
	return min(usualCacheBytes, engine.DefaultCacheBytes())
}
