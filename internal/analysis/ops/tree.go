package ops

import (
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
)

// A branch is a module with all that is beneath it.
type branch struct {
	own, total Row
	name       string
	children   []*branch
}

func growTree(list []Row) *branch {
	root, byPath := &branch{}, map[string]*branch{}
	for _, row := range list {
		at := root
		if row.Kind != Module {
			at.children = append(at.children, &branch{own: row, total: row, name: row.Name})
			continue
		}
		path := ""
		for part := range strings.SplitSeq(row.Name, pathSeparator) {
			path += part
			if byPath[path] == nil {
				byPath[path] = &branch{name: part, total: Row{Key: Key{Kind: Module, Name: path}}}
				at.children = append(at.children, byPath[path])
			}
			at, path = byPath[path], path+pathSeparator
			at.total.add(&row)
		}
		at.own = row
	}
	return root
}

// walk visits what is beneath b and has any time, heaviest first.
func (b *branch) walk(depth int, visit func(*branch, int)) {
	slices.SortFunc(b.children, func(a, b *branch) int { return mostTimeFirst(&a.total, &b.total) })
	for _, child := range b.children {
		if child.total.GPUEvents > 0 || child.total.CPUCalls > 0 {
			visit(child, depth)
			child.walk(depth+1, visit)
		}
	}
}

func addModules(r *table.Report, s *Summary, l layout) *table.Table {
	trains, recomputes := l.total.GPU[Backward]+l.total.CPUSelf[Backward] > 0, l.total.GPU[Recompute]+l.total.CPUSelf[Recompute] > 0
	t := r.Add("modules", l.measure+" time by module, including submodules",
		table.Depth("depth"), table.Text("name").As("module"), table.Text("module").Hidden(), table.Text("kind").Hidden(), table.Count("instances").As("×"),
		l.gpu(table.Duration("gpu_total_us").As("GPU")), hideIf(l.hasGPU, table.Duration("cpu_total_us").As("CPU")), table.Percent("share_pct"),
		hideIf(!trains, l.gpu(table.Duration("forward_us"))), hideIf(!trains, l.gpu(table.Duration("backward_us"))),
		hideIf(!recomputes, l.gpu(table.Duration("recompute_us"))), l.comm(),
		l.gpu(table.Duration("gpu_us").As("own").Optional()), table.Duration("gpu_sum_us").Hidden(), table.Count("gpu_events").Hidden(),
		hideIf(l.hasGPU || !trains, table.Duration("cpu_forward_us").As("forward")), hideIf(l.hasGPU || !trains, table.Duration("cpu_backward_us").As("backward")),
		hideIf(l.hasGPU || !recomputes, table.Duration("cpu_recompute_us").As("recompute")), hideIf(l.hasGPU, table.Duration("cpu_self_us").As("own")))
	t.Top = table.All // a cut would lose whole branches, however heavy
	growTree(s.Rows).walk(0, func(b *branch, depth int) {
		// Outside the modules, what is not backward may as well be the optimizer.
		all, inModel := &b.total, b.total.Kind == Module
		t.Row(depth, b.name, all.Name, all.Kind, table.NonZero(b.own.Instances), all.GPU.Sum(), all.CPUSelf.Sum(), l.share(all),
			table.If(inModel, all.GPU[Forward]), all.GPU[Backward], all.GPU[Recompute], all.Comm,
			b.own.GPU.Sum(), b.own.GPUSum, b.own.GPUEvents,
			table.If(inModel, all.CPUSelf[Forward]), all.CPUSelf[Backward], all.CPUSelf[Recompute], b.own.CPUSelf.Sum())
	})
	addModuleKernels(r, s.Kernels, l)
	return t
}
