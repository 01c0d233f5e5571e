package ops

import (
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
)

type presentation struct {
	view   View
	table  string
	add    func(*table.Report, *Summary, layout) *table.Table
	has    func(Row) bool // whether a row shows that the trace has the view's data
	code   string
	advice string
}

func isKind(kind Kind) func(Row) bool { return func(r Row) bool { return r.Kind == kind } }

var presentations = []presentation{
	{ByName, "ops", addOps, isKind(Op), "no_ops", "no ops were recorded; profile with ProfilerActivity.CPU among the activities"},
	{ByShape, "shapes", addShapes, func(r Row) bool { return r.Dims != "" }, "no_shapes", "no shapes were recorded; profile with record_shapes=True"},
	{ByModule, "modules", addModules, isKind(Module), "no_modules", "no nn.Module calls were recorded; profile with with_stack=True"},
	{
		ByLayer, "layers", addLayers, func(r Row) bool { return r.Kind == Layer || r.Kind == Repeat },
		"no_layers", "no layers were found; profile with with_stack=True and, for CUDA graphs, pass --capture or --annotations",
	},
	{
		ByAnnotation, "annotations", addAnnotations, func(r Row) bool { return r.Kind == Annotation || r.Kind == GraphLabel },
		"no_annotations", "no annotations were recorded; wrap parts of the step in torch.profiler.record_function",
	},
	{BySource, "sources", addSources, isKind(Source), "no_stacks", "no Python frames of your own code were recorded; profile with with_stack=True"},
}

// Views returns the names of the views.
func Views() (views []string) {
	for _, p := range presentations {
		views = append(views, string(p.view))
	}
	return views
}

// Tables returns the names of the tables of all views.
func Tables() (tables []string) {
	for _, p := range presentations {
		tables = append(tables, p.table)
	}
	return append(tables, ModuleKernelsTable)
}

// ViewWith returns the view that has a table, or "".
func ViewWith(name string) View {
	for _, p := range presentations {
		if p.table == name || p.view == ByModule && name == ModuleKernelsTable {
			return p.view
		}
	}
	return ""
}

// Report turns a summary into its table. It fails if none of the wanted steps exists.
func Report(s Summary) (*table.Report, error) {
	r := &table.Report{}
	if err := s.Steps.Check(r); err != nil {
		return nil, err
	}
	l := layout{total: s.Total(), measure: "GPU", crowded: hasLongNames(s.Rows)}
	l.hasGPU = l.total.GPUEvents > 0
	if l.hasGPU {
		r.Headlinef("%s took %s in %s.", table.Plural(l.total.GPUEvents, "GPU event"), table.FormatDuration(l.total.GPU.Sum()), s.Steps.Scope(s.Ranks))
	} else {
		l.measure = "CPU"
		r.Headlinef("There is no GPU work in %s, so rows are ranked by CPU time.", s.Steps.Scope(s.Ranks))
	}
	p := presentations[slices.IndexFunc(presentations, func(p presentation) bool { return p.view == s.View })]
	t := p.add(r, &s, l)
	if !slices.ContainsFunc(s.Rows, p.has) && (len(s.Rows) > 0 || s.Steps.IsAll()) {
		r.Warnf(p.code, "%s", p.advice)
	}
	if l.total.Comm > 0 {
		t.Notef("Communication includes waiting for other ranks, and may overlap other rows.")
	}
	return r, nil
}

// A layout leaves out of text the columns that a trace has nothing for.
type layout struct {
	total   Row
	hasGPU  bool
	measure string
	crowded bool // the names need the room of the lesser columns
}

// hasLongNames reports whether a name on the first screen would be cut beside every column.
func hasLongNames(rows []Row) bool {
	const screenful, room = 20, 36
	return slices.ContainsFunc(rows[:min(len(rows), screenful)], func(r Row) bool { return len(r.Name) > room })
}

func hideIf(hidden bool, c table.Column) table.Column {
	if hidden {
		return c.Hidden()
	}
	return c
}

func (l layout) gpu(c table.Column) table.Column { return hideIf(!l.hasGPU, c) }
func (l layout) cpu(c table.Column) table.Column { return hideIf(!l.total.ranOnHost(), c) }

func (l layout) comm() table.Column {
	return hideIf(l.total.Comm == 0, table.Duration("comm_us").Sum().Optional())
}

// share is of GPU time or, without any, of CPU time.
func (l layout) share(r *Row) any {
	if l.hasGPU {
		return table.Share(r.GPU.Sum(), l.total.GPU.Sum())
	}
	return table.Share(r.CPUSelf.Sum(), l.total.CPUSelf.Sum())
}

// flat adds a table with the columns that the flat views share, around their own.
func (l layout) flat(r *table.Report, name, title string, first, last []table.Column) *table.Table {
	return r.Add(name, l.measure+" time by "+title, slices.Concat(first, []table.Column{
		table.Text("kind").Hidden(), l.gpu(table.Count("calls").Sum()), l.gpu(table.Duration("gpu_us").Sum().As("GPU")), table.Percent("share_pct").Sum(),
		table.Duration("gpu_sum_us").Sum().Hidden(),
	}, last)...)
}

func (l layout) cells(r *Row, first []any, last ...any) []any {
	return slices.Concat(first, []any{r.Kind, r.Calls, r.GPU.Sum(), l.share(r), r.GPUSum}, last)
}

// hostColumns are those of host; brief keeps them out of text where there is GPU time to show.
func (l layout) hostColumns(brief bool) []table.Column {
	brief = brief && l.hasGPU
	lesser := brief || l.crowded && l.hasGPU
	self := table.Duration("cpu_self_us").Sum().As("CPU self")
	if brief {
		self = self.Optional()
	}
	return []table.Column{
		hideIf(lesser, l.gpu(table.Count("gpu_events").Sum().As("events").Optional())), hideIf(lesser, l.cpu(table.Count("cpu_calls").Sum().As("CPU calls").Optional())),
		l.cpu(self), hideIf(brief, l.cpu(table.Duration("cpu_total_us").As("CPU total"))),
	}
}

// ranOnHost is also true of the time between annotations, which has no calls.
func (r *Row) ranOnHost() bool { return r.CPUCalls > 0 || r.CPUTotal > 0 }

// host leaves CPU times absent for what did not run on the host, such as a replayed op.
func host(r *Row) []any {
	return []any{r.GPUEvents, r.CPUCalls, table.If(r.ranOnHost(), r.CPUSelf.Sum()), table.If(r.ranOnHost(), r.CPUTotal)}
}

func addOps(r *table.Report, s *Summary, l layout) *table.Table {
	t := l.flat(r, "ops", "op", []table.Column{table.Name("name")},
		append([]table.Column{l.gpu(table.Duration("gpu_total_us").As("GPU total"))}, l.hostColumns(false)...))
	for _, row := range s.Rows {
		t.Row(l.cells(&row, []any{row.Name}, append([]any{row.GPUTotal}, host(&row)...)...)...)
	}
	return t
}

func addShapes(r *table.Report, s *Summary, l layout) *table.Table {
	t := l.flat(r, "shapes", "op and inputs",
		[]table.Column{table.Name("name"), table.Name("inputs"), table.Text("input_dims").Hidden(), table.Text("input_types").Hidden()},
		append([]table.Column{table.Duration("gpu_total_us").Hidden()}, l.hostColumns(true)...))
	for _, row := range s.Rows {
		t.Row(l.cells(&row, []any{row.Name, table.NonZero(describeInputs(row.Dims, row.Types)), table.NonZero(row.Dims), table.NonZero(row.Types)},
			append([]any{row.GPUTotal}, host(&row)...)...)...)
	}
	return t
}

func addAnnotations(r *table.Report, s *Summary, l layout) *table.Table {
	t := l.flat(r, "annotations", "innermost annotation", []table.Column{table.Name("name")},
		append([]table.Column{l.gpu(table.Duration("gpu_total_us").As("GPU total")), l.comm()}, l.hostColumns(false)...))
	for _, row := range s.Rows {
		t.Row(l.cells(&row, []any{row.Name}, append([]any{row.GPUTotal, row.Comm}, host(&row)...)...)...)
	}
	return t
}

func addSources(r *table.Report, s *Summary, l layout) *table.Table {
	t := l.flat(r, "sources", "your own Python code", []table.Column{table.Path("name")}, append([]table.Column{l.comm()}, l.hostColumns(true)...))
	for _, row := range s.Rows {
		t.Row(l.cells(&row, []any{row.Name}, append([]any{row.Comm}, host(&row)...)...)...)
	}
	return t
}

var shortTypes = map[string]string{
	"float": "f32", "double": "f64", "c10::Half": "f16", "c10::BFloat16": "bf16", "long int": "i64", "long": "i64", "int": "i32",
	"short int": "i16", "signed char": "i8", "unsigned char": "u8", "TensorList": "",
}

var dimsInWords = strings.NewReplacer("],[", " ", ",", "×", "[[", "{", "]]", "}", "[", "", "]", "")

// describeInputs lists the tensors, as in "bf16 8×512, 512×64", naming a type where it changes.
func describeInputs(dims, types string) string {
	if dims == "" {
		return ""
	}
	var typeNames, parts []string
	if types != "" {
		for name := range event.ParseValue([]byte(types)).Elements() {
			typeNames = append(typeNames, name.String())
		}
	}
	lastType := ""
	for i, input := range slices.Collect(event.ParseValue([]byte(dims)).Elements()) {
		text := dimsInWords.Replace(input.JSON())
		if text == "" {
			continue
		}
		if i < len(typeNames) {
			name, known := shortTypes[typeNames[i]]
			if !known {
				name = strings.TrimPrefix(typeNames[i], "c10::")
			}
			if name != lastType && name != "" {
				text, lastType = name+" "+text, name
			}
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, ", ")
}
