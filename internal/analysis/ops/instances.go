package ops

import (
	"strings"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Instances returns tests for the device work and the host slices that a view
// charges to the row with a key, whose Kind is ignored. A module also has those of
// the modules inside it. The tests share a cache, so they are for one goroutine.
func Instances(x *index.Index, view View, key Key) (work func(index.WorkID) bool, slice func(index.NodeID) bool) {
	b, kind := &builder{rows: rows{}, x: x, chosen: x.ChooseSteps(nil)}, event.Op
	var g grouping
	switch view {
	case ByAnnotation:
		g, kind = newAnnotations(b), event.Annotation
	case ByModule:
		g = newModules(b)
	case ByLayer:
		g = newLayers(b)
	case BySource:
		g = sources{b}
	default:
		g = &operators{builder: b, withShapes: view == ByShape}
	}
	isWanted := func(row *Row, _ Phase) bool {
		if row == nil {
			return false
		}
		rest, isBelow := strings.CutPrefix(row.Name, key.Name)
		return isBelow && (rest == "" || view == ByModule && strings.HasPrefix(rest, pathSeparator)) && row.Dims == key.Dims && row.Types == key.Types
	}
	work = func(id index.WorkID) bool { return isWanted(g.ofWork(id)) }
	slice = func(id index.NodeID) bool { return x.Nodes[id].Kind == kind && isWanted(g.ofOp(id)) }
	return work, slice
}

// InstancesOfKernel returns such a test for the work of a ModuleKernel.
func InstancesOfKernel(x *index.Index, key Launched) func(index.WorkID) bool {
	m := newModules(&builder{rows: rows{}, x: x, chosen: x.ChooseSteps(nil)})
	return func(id index.WorkID) bool {
		if from := x.Origin(id); x.WorkName(id) != key.Name || from.In.Name(from.Op) != key.Op {
			return false
		}
		module, _ := m.ofWork(id)
		return module.Name == key.Module
	}
}
