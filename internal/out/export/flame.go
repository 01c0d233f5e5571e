package export

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unique"

	"github.com/ianlancetaylor/demangle"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/out/dataset"
)

const frameSeparator = ";"

// A Flame is device time by stack. The ranks of a job have much the same stacks,
// so each is kept once, with its frames joined by frameSeparator.
type Flame map[unique.Handle[string]]weight

type weight struct{ kernels, kernelTime, copies, copyTime int64 }

func (w weight) plus(o weight) weight {
	return weight{w.kernels + o.kernels, w.kernelTime + o.kernelTime, w.copies + o.copies, w.copyTime + o.copyTime}
}

// FlameOf sums a trace's kernels and copies under what launched them.
func FlameOf(x *index.Index) Flame {
	flame, frames := Flame{}, map[string]string{}
	var stack []string
	for i := range x.Work {
		id := index.WorkID(i)
		stack = append(dataset.AppendStack(stack[:0], x, id), x.WorkName(id))
		for at, name := range stack {
			if frames[name] == "" {
				frames[name] = frameName(name)
			}
			stack[at] = frames[name]
		}
		w := weight{copies: 1, copyTime: x.Work[id].Length()}
		if x.IsKernel(id) {
			w = weight{kernels: 1, kernelTime: x.Work[id].Length()}
		}
		key := unique.Make(strings.Join(stack, frameSeparator))
		flame[key] = flame[key].plus(w)
	}
	return flame
}

// frameName drops the address in "<built-in method add of Tensor object at 0x7f…>",
// which would keep equal stacks apart, and what would break a folded line.
func frameName(name string) string {
	if strings.HasPrefix(name, "_Z") {
		name = demangle.Filter(name, demangle.MaxLength(14))
	}
	return cmp.Or(strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ReplaceAll(event.WithoutAddress(name), frameSeparator, ","))), "[no name]")
}

// MergeFlames sums the flames of a job.
func MergeFlames(traces []pertrace.Result[Flame]) Flame {
	merged := Flame{}
	for _, t := range traces {
		for stack, w := range t.Value {
			merged[stack] = merged[stack].plus(w)
		}
	}
	return merged
}

func (f Flame) stacks() []unique.Handle[string] {
	return slices.SortedFunc(maps.Keys(f), func(a, b unique.Handle[string]) int { return strings.Compare(a.Value(), b.Value()) })
}

// WriteFolded writes a line for each stack of kernels, with their nanoseconds.
func (f Flame) WriteFolded(out io.Writer) error {
	for _, stack := range f.stacks() {
		if w := f[stack]; w.kernels > 0 {
			if _, err := fmt.Fprintf(out, "%s %d\n", stack.Value(), w.kernelTime); err != nil {
				return err
			}
		}
	}
	return nil
}

// ProfileTable names the table of a flame's totals.
const ProfileTable = "profile"

// Report gives the totals of a flame that was written to path. The job's first
// trace explains an empty one.
func (f Flame) Report(path string, first *event.Meta) *table.Report {
	var total weight
	for _, w := range f {
		total = total.plus(w)
	}
	var r table.Report
	r.Headlinef("Wrote %s, %s in all, to %s.", table.Plural(total.kernels, "kernel"), table.FormatDuration(total.kernelTime), path)
	t := r.Add(ProfileTable, "Totals", table.Path("output"), table.Count("kernels"), table.Duration("kernel_us"), table.Count("copies"), table.Duration("copy_us"))
	t.Row(path, total.kernels, total.kernelTime, total.copies, total.copyTime)
	if total.copies > 0 {
		t.Notef("Copies and memsets are not kernels: pprof has them under -sample_index=copy_time, and folded text leaves them out.")
	}
	if total.kernels == 0 {
		why := "the GPU ran only copies and memsets"
		if total.copies == 0 {
			why = index.WhyNoDeviceWork(first)
		}
		r.Warnf("no_kernels", "the flame graph is empty, because %s", why)
	}
	return &r
}
