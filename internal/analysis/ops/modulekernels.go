package ops

import (
	"cmp"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// ModuleKernelsTable names the second table of the view by module.
const ModuleKernelsTable = "module_kernels"

// A ModuleKernel is the device work of one name that one op launched in one module.
type ModuleKernel struct {
	Launched
	Calls int
	GPU   int64 // its part of the module's own time
}

// Launched identifies a ModuleKernel.
type Launched struct{ Module, Op, Name string }

type moduleKernels struct {
	list.Tally[Launched, ModuleKernel]
}

func (m *moduleKernels) add(x *index.Index, id index.WorkID, module *Row, time int64) {
	from, e := x.Origin(id), x.WorkEvent(id)
	k := m.RowBy(e.NameID(), Launched{module.Name, from.In.Name(from.Op), e.Name()}, ModuleKernel{})
	if k.Calls == 0 {
		k.Launched = Launched{module.Name, strings.Clone(from.In.Name(from.Op)), strings.Clone(e.Name())}
	}
	k.Calls, k.GPU = k.Calls+1, k.GPU+time
}

func (m *moduleKernels) sorted() []ModuleKernel {
	return list.Sorted(m.Rows, func(a, b *ModuleKernel) int {
		return cmp.Or(cmp.Compare(b.GPU, a.GPU), cmp.Compare(a.Module, b.Module), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Op, b.Op))
	})
}

func mergeKernels(traces []pertrace.Result[Summary]) []ModuleKernel {
	var all moduleKernels
	for _, t := range traces {
		for _, other := range t.Value.Kernels {
			k := all.Row(other.Launched, ModuleKernel{Launched: other.Launched})
			k.Calls, k.GPU = k.Calls+other.Calls, k.GPU+other.GPU
		}
	}
	return all.sorted()
}

func addModuleKernels(r *table.Report, kernels []ModuleKernel, l layout) {
	t := r.Add(ModuleKernelsTable, "Kernels and copies by module",
		table.Name("name"), table.Name("op"), table.Path("module"),
		table.Count("calls").Sum(), table.Duration("gpu_us").Sum().As("GPU"), table.Percent("share_pct").Sum())
	t.Hidden = true
	for _, k := range kernels {
		t.Row(k.Name, table.NonZero(k.Op), k.Module, k.Calls, k.GPU, table.Share(k.GPU, l.total.GPU.Sum()))
	}
}
