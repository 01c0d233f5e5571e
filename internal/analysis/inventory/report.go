package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A File is a trace and its place in the job.
type File struct {
	Meta     *event.Meta
	Contents *Contents
	Rank     int // negative for a trace that is not a rank
	RankFrom string
}

// Report builds the tables. One file is shown in full, several a line each.
func Report(files []File) *table.Report {
	var r table.Report
	addFiles(&r, files)
	addCategories(&r, files)
	addDevices(&r, files)
	return &r
}

func addFiles(r *table.Report, files []File) {
	// Several files leave room for the main columns only.
	detail := func(c table.Column) table.Column {
		if len(files) > 1 {
			return c.Hidden()
		}
		return c
	}
	t := r.Add("files", table.Plural(len(files), "trace"),
		table.Path("path"), table.ID("rank"), detail(table.Text("rank_from")), table.ID("world_size").Optional(),
		detail(table.Text("backend")), detail(table.Text("host")), detail(table.Prose("device_names").As("devices")),
		table.Count("steps").As("marked steps"), detail(table.Text("step_numbers")), table.Duration("span_us").Optional(),
		table.Count("events").Sum(), table.Count("kernels").Sum(), table.Duration("kernel_us").Sum().As("kernel time"),
		detail(table.Count("graphed").As("with graph node ids")), detail(table.Prose("options")),
		detail(table.Bytes("text_bytes").As("JSON size")), detail(table.Text("compression")), table.Bool("damaged"))
	t.Records = len(files) == 1
	neverOn := map[string]string{}
	for i, f := range files {
		m, c := f.Meta, f.Contents
		var on []string
		for _, o := range c.options(m) {
			if o.on {
				on = append(on, o.name)
				delete(neverOn, o.name)
			} else if i == 0 && o.adds != "" {
				neverOn[o.name] = o.adds
			}
		}
		worldSize, hasWorld := m.WorldSize()
		t.Row(m.Path, table.If(f.Rank >= 0, f.Rank), table.If(f.Rank >= 0, f.RankFrom), table.If(hasWorld, worldSize),
			table.NonZero(m.Backend()), table.NonZero(m.Host()), table.NonZero(f.deviceNames()),
			c.MarkedSteps(), table.NonZero(table.FormatNumbers(c.Steps)), table.If(m.End > 0, m.End-m.Start),
			m.Events, c.Kernels.Events, c.Kernels.Time,
			table.NonZero(c.GraphWork), table.NonZero(strings.Join(on, ", ")),
			m.Bytes, table.NonZero(m.Compression), m.Damaged())
	}
	var missing []string
	for _, name := range slices.Sorted(maps.Keys(neverOn)) {
		missing = append(missing, fmt.Sprintf("%s (%s=True)", neverOn[name], name))
	}
	switch {
	case len(missing) == 0:
	case slices.ContainsFunc(files, File.lacksEvents):
		t.Notef("Not recorded, or lost from the file: %s.", strings.Join(missing, ", "))
	default:
		t.Notef("Not recorded: %s.", strings.Join(missing, ", "))
	}
	if slices.ContainsFunc(files, func(f File) bool { return f.Contents.MarkedSteps() == 0 && f.Meta.Ops > 0 }) {
		t.Notef("Where no steps are marked, the analyses infer them from what repeats.")
	}
}

func (f File) lacksEvents() bool { return index.HasLostEvents(f.Meta) || f.Meta.Trims > 0 }

func (f File) deviceName(id int64) string { return f.Meta.GPU(id).Name }

// deviceNames describes the devices that did work, as in "0-3: NVIDIA H100".
func (f File) deviceNames() string {
	var names []string
	ids := map[string][]int{}
	for _, id := range slices.Sorted(maps.Keys(f.Contents.Devices)) {
		name := cmp.Or(f.deviceName(id), "unnamed")
		if ids[name] == nil {
			names = append(names, name)
		}
		ids[name] = append(ids[name], int(id))
	}
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (device %s)", name, table.FormatNumbers(ids[name]))
	}
	return strings.Join(names, "; ")
}

func addCategories(r *table.Report, files []File) {
	t := r.Add("categories", "Events by category",
		pathColumn(files), table.Text("category"), table.Count("events").Sum(), table.Duration("total_us").As("total time"))
	t.Hidden = len(files) > 1
	for _, f := range files {
		tallies := f.Contents.Categories
		for _, name := range slices.SortedFunc(maps.Keys(tallies), func(a, b string) int {
			return cmp.Or(cmp.Compare(tallies[b].Events, tallies[a].Events), cmp.Compare(a, b))
		}) {
			t.Row(f.Meta.Path, name, tallies[name].Events, table.NonZero(tallies[name].Time))
		}
	}
}

func addDevices(r *table.Report, files []File) {
	t := r.Add("devices", "Devices used",
		pathColumn(files), table.ID("device"), table.Text("name"), table.Bytes("memory_bytes").As("memory"),
		table.Count("streams"), table.Count("gpu_events"), table.Duration("total_us").As("total time"))
	t.Hidden = true
	for _, f := range files {
		for _, id := range slices.Sorted(maps.Keys(f.Contents.Devices)) {
			d := f.Contents.Devices[id]
			memory := f.Meta.GPU(id).MemoryBytes
			t.Row(f.Meta.Path, id, table.NonZero(f.deviceName(id)), table.NonZero(memory), len(d.Streams), d.Work.Events, d.Work.Time)
		}
	}
}

func pathColumn(files []File) table.Column {
	if len(files) == 1 {
		return table.Path("path").Hidden()
	}
	return table.Path("path")
}
