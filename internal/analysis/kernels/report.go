package kernels

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Tables returns the names of Report's tables.
func Tables() []string {
	return []string{"kernels", "classes", "copies", "sequences", "sequence_kernels", "layers", "layer_kernels"}
}

// Report turns a summary into tables. It fails if none of the wanted steps exists.
func Report(s Summary) (*table.Report, error) {
	r := &table.Report{}
	if err := s.Steps.Check(r); err != nil {
		return nil, err
	}
	calls, total := 0, int64(0)
	for _, k := range s.Kernels {
		calls, total = calls+k.Calls, total+k.Total
	}
	switch scope := s.Steps.Scope(s.Ranks); {
	case calls > 0:
		r.Headlinef("%s of %s took %s in %s.", table.Plural(calls, "call"), table.Plural(len(s.Kernels), "kernel"), table.FormatDuration(total), scope)
	case s.NoWork != "":
		r.Headlinef("There are no kernels in %s: %s. For CPU time, see `kinetrace ops`.", scope, s.NoWork)
	default:
		r.Headlinef("No kernel was launched in %s.", scope)
	}
	addKernels(r, s.Kernels, total)
	addClasses(r, s.Classes())
	addCopies(r, s.Copies)
	addSequences(r, s.Sequences, total)
	addLayers(r, s.Layers, total)
	return r, nil
}

func addKernels(r *table.Report, kernels []Kernel, total int64) {
	t := r.Add("kernels", "Kernels by total time",
		table.Name("name"), table.Text("class"), table.Count("calls").Sum(), table.Duration("total_us").Sum(), table.Percent("share_pct").Sum(),
		table.Duration("mean_us"), table.Percent("occupancy_pct").Optional().As("occup."), table.Duration("min_us").Hidden(),
		table.Duration("median_us").Hidden(), table.Duration("p90_us").Hidden(), table.Duration("p99_us").Optional(), table.Duration("max_us").Hidden(),
		table.Name("op").Optional())
	t.Top = 12
	for _, k := range kernels {
		t.Row(k.Name, k.Class().String(), k.Calls, k.Total, table.Share(k.Total, total), k.Mean(),
			table.If(k.OccupancyTime > 0, k.OccupancyProduct/float64(k.OccupancyTime)), k.Min, k.Percentile(50), k.Percentile(90), k.Percentile(99), k.Max,
			table.NonZero(k.Ops()))
	}
}

func addClasses(r *table.Report, uses []Use) {
	t := r.Add("classes", "All GPU work by class",
		table.Text("class"), table.Count("calls").Sum(), table.Duration("total_us").Sum(), table.Percent("share_pct").Sum().Bar())
	t.Top = table.All
	var busy int64
	for _, u := range uses {
		if u.Class != index.StreamSync {
			busy += u.Total
		}
	}
	for _, u := range uses {
		t.Row(u.Class.String(), u.Calls, u.Total, table.If(u.Class != index.StreamSync, table.Share(u.Total, busy)))
	}
}

func addCopies(r *table.Report, copies []Kernel) {
	t := r.Add("copies", "Copies, memsets and waits",
		table.Text("name"), table.Text("class").Hidden(), table.Count("calls").Sum(), table.Duration("total_us").Sum(), table.Duration("mean_us"),
		table.Bytes("bytes").Sum(), table.Float("bandwidth_gbps").As("GB/s"))
	for _, k := range copies {
		t.Row(k.Name, k.Class().String(), k.Calls, k.Total, k.Mean(), table.NonZero(k.Bytes), table.If(k.BytesTime > 0, float64(k.Bytes)/float64(k.BytesTime)))
	}
}

func addSequences(r *table.Report, sequences []Sequence, total int64) {
	t := r.Add("sequences", "Repeated sequences: candidates for fusion",
		table.ID("sequence").As("#"), table.Count("kernels"), table.Count("repeats"), table.Count("launches_saved").Sum().Hidden(),
		table.Duration("total_us").Sum(), table.Percent("share_pct").Sum(), table.Duration("gaps_us").Sum(), table.Prose("ops"))
	t.Top = 5
	members := r.Add("sequence_kernels", "The kernels of each sequence",
		table.ID("sequence"), table.ID("position"), table.Name("name"), table.Name("op"), table.Duration("mean_us"))
	members.Hidden, members.Top = true, table.All
	for i, s := range sequences {
		t.Row(i+1, len(s.Members), s.Repeats, s.LaunchesSaved(), s.Total, table.Share(s.Total, total), s.Gaps, s.Outline())
		for position, m := range s.Members {
			members.Row(i+1, position+1, m.Name, table.NonZero(m.Op), m.Total/int64(s.Repeats))
		}
	}
}

func addLayers(r *table.Report, layers []Sequence, total int64) {
	t := r.Add("layers", "Repeating patterns in graph replays: usually the model's layers",
		table.ID("pattern").As("#"), table.Count("kernels"), table.Count("repeats"), table.Duration("total_us").Sum(),
		table.Percent("share_pct").Sum(), table.Duration("mean_us"))
	t.Top = 5
	members := r.Add("layer_kernels", "The kernels of each pattern, in order",
		table.ID("pattern"), table.ID("position"), table.Name("name"), table.Name("op"), table.Duration("mean_us"), table.Percent("share_pct"),
		table.Duration("min_us"), table.Duration("max_us"))
	members.Hidden, members.Top = true, table.All
	var mixed []int
	for i, s := range layers {
		if s.isMixed() {
			mixed = append(mixed, i+1)
		}
		t.Row(i+1, len(s.Members), s.Repeats, s.Total, table.Share(s.Total, total), s.Total/int64(s.Repeats))
		for position, m := range s.Members {
			members.Row(i+1, position+1, m.Name, table.NonZero(m.Op), m.Total/int64(s.Repeats), table.Share(m.Total, total), m.Min, m.Max)
		}
	}
	if len(mixed) > 0 {
		r.Warnf("mixed_layer_times", "in pattern %s, a kernel's time varies more than twofold between repeats: see min_us and max_us in --table layer_kernels",
			table.FormatNumbers(mixed))
	}
}

// Outline names a sequence's members by their ops or, failing those, their functions.
func (s *Sequence) Outline() string {
	var parts []string
	last, times := "", 0
	for _, m := range s.Members {
		if word := cmp.Or(strings.TrimPrefix(m.Op, "aten::"), functionOf(m.Name)); word != last || times == 0 {
			parts, last, times = append(parts, word), word, 1
		} else {
			times++
			parts[len(parts)-1] = fmt.Sprintf("%s ×%d", word, times)
		}
	}
	return strings.Join(parts, ", ")
}

func functionOf(name string) string {
	function := event.KernelFunction(name)
	function = function[strings.LastIndexAny(function, ": ")+1:]
	if runes := []rune(function); len(runes) > 32 {
		return string(runes[:31]) + "…"
	}
	return function
}
