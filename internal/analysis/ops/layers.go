package ops

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/moduletree"
)

// layers groups by the layer of the model, which unlike in the module view are
// not folded. Where nothing names a layer, it goes by what repeats.
type layers struct {
	*builder
	trees   map[*index.Index]*moduletree.Tree[*module] // of the trace, and of its captures
	repeats []*Row                                     // by WorkID, if nothing names a layer
}

// A module is one instance of an nn.Module.
type module struct {
	class, instance string
	parent          *module
	children        map[string]*module
	classes         map[string]int // how many children have each

	placed bool
	layer  *module // the one that it is or is in, once placed
}

func newLayers(b *builder) *layers {
	l := &layers{builder: b, trees: map[*index.Index]*moduletree.Tree[*module]{}}
	for id := range index.WorkID(len(b.x.Work)) {
		if row, _ := l.ofWork(id); row.Kind == Layer {
			return l
		}
	}
	l.repeats = findRepeats(b)
	return l
}

func (l *layers) ofOp(id index.NodeID) (*Row, Phase) { return l.at(l.x, id) }

func (l *layers) ofWork(id index.WorkID) (*Row, Phase) {
	label, phase := l.x.GraphLabel(id), Forward
	if label != nil && label.Backward || l.x.InBackward(l.x.Work[id].Launch) {
		phase = Backward
	}
	labelled := ""
	if label != nil {
		labelled = layerOfPath(cmp.Or(label.Module, label.Name))
	}
	switch in, anchor := l.x.Anchor(id); {
	case l.repeats != nil && l.repeats[id] != nil:
		return l.repeats[id], phase
	case labelled != "":
		return l.get(Key{Kind: Layer, Name: labelled}), phase
	case anchor != index.NoNode:
		return l.at(in, anchor)
	case label != nil, l.repeats != nil && l.x.Work[id].Step != index.NoStep:
		return l.outside(), phase
	}
	return l.unplaced(id), phase
}

func (l *layers) outside() *Row { return l.remainder(Outside, "outside any layer") }

func (l *layers) at(in *index.Index, id index.NodeID) (*Row, Phase) {
	if l.trees[in] == nil {
		root := &module{placed: true}
		l.trees[in] = moduletree.New(in, func(parent *module, class, instance string) *module {
			return cmp.Or(parent, root).child(class, instance)
		})
	}
	m, phase := l.trees[in].Charged(in.Around(id, index.Frames), id)
	if m == nil || m.place() == nil {
		return l.outside(), phase
	}
	return l.get(Key{Kind: Layer, Name: m.layer.instance}), phase
}

func (m *module) child(class, instance string) *module {
	if m.children == nil {
		m.children, m.classes = map[string]*module{}, map[string]int{}
	}
	if m.children[instance] == nil {
		m.children[instance] = &module{class: class, instance: instance, parent: m}
		m.classes[class]++
	}
	return m.children[instance]
}

// place returns the outermost layer at or above the module, or nil.
func (m *module) place() *module {
	if !m.placed {
		m.placed, m.layer = true, m.parent.place()
		if m.layer == nil && m.isLayer() {
			m.layer = m
		}
	}
	return m.layer
}

// isLayer recognises a module that is made of others and has siblings of its class,
// or is named as a layer is. A fused or compiled one shows no parts, so it needs both.
// A Sequential of layers, like a ResNet's stage, is none.
func (m *module) isLayer() bool {
	hasSiblings, isNamedSo := m.parent.classes[m.class] > 1, strings.HasSuffix(m.class, "Layer") || strings.Contains(m.class, "Block")
	if len(m.children) == 0 {
		return hasSiblings && isNamedSo
	}
	if m.class == "Sequential" {
		for _, child := range m.children {
			if child.isLayer() {
				return false
			}
		}
	}
	return hasSiblings || m.parent.parent != nil && isNamedSo
}

// layerOfPath turns model.layers.3.mlp into model.layers.3, and a path without a number into "".
func layerOfPath(qualified string) string {
	parts := strings.Split(qualified, ".")
	return strings.Join(parts[:slices.IndexFunc(parts, isNumber)+1], ".")
}

// A place orders layers by their stack and number, and the rows in brackets after them.
type place struct {
	stack        string
	size, number int
}

func placeOf(r Row) (p place) {
	switch r.Kind {
	case Layer:
		p.stack = strings.TrimRight(r.Name, "0123456789")
		p.number, _ = strconv.Atoi(r.Name[len(p.stack):])
	case Repeat:
		_, _ = fmt.Sscanf(r.Name, repeatName, &p.number, &p.size)
	default:
		p.size = math.MaxInt
	}
	return p
}

func inModelOrder(first, second Row) int {
	a, b := placeOf(first), placeOf(second)
	return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(a.stack, b.stack), cmp.Compare(a.number, b.number))
}

func addLayers(r *table.Report, s *Summary, l layout) *table.Table {
	trains := l.total.GPU[Backward] > 0
	t := l.flat(r, "layers", "layer", []table.Column{table.Name("name").As("layer")}, append([]table.Column{
		table.Duration("forward_us").Sum().ShownIf(trains), table.Duration("backward_us").Sum().ShownIf(trains),
		table.Duration("recompute_us").Sum().ShownIf(l.total.GPU[Recompute] > 0), l.comm(),
	}, l.hostColumns(true)...))
	t.Top = table.All // the rows are not ranked
	for _, row := range slices.SortedStableFunc(slices.Values(s.Rows), inModelOrder) {
		t.Row(l.cells(&row, []any{row.Name}, append([]any{row.GPU[Forward], row.GPU[Backward], row.GPU[Recompute], row.Comm}, host(&row)...)...)...)
	}
	if slices.ContainsFunc(s.Rows, isKind(Repeat)) {
		t.Notef("The trace has no layer names, so layers are inferred from repeating kernels in a step's forward pass. One may start inside a layer, or hold several layers of a hybrid model.")
	}
	return t
}
