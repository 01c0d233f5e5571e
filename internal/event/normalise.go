package event

import (
	"fmt"
	"slices"
	"strings"
)

// Most quirks are settled once for a shape: its category, kind and keys. This
// file has those that depend on an event's name or values.

// hasQuirks reports whether any rule of this file can apply to a shape.
func hasQuirks(s *shape) bool {
	switch s.kind {
	case Other:
		return s.category == "" && (s.phase == Slice || s.phase == Instant)
	case Memory, Collective:
		return true
	}
	return s.kind.IsDeviceWork() && (s.has(graphLabel) || s.has(copyKind) || s.has(filledMemory))
}

// A Normaliser rewrites events into the one vocabulary. It remembers its
// results, since a trace repeats the same few cases. It is for one goroutine.
type Normaliser struct {
	dictionary *Dictionary
	results    map[quirkInput]quirkResult
}

// A quirkInput is all that the rules look at.
type quirkInput struct {
	shape      ShapeID
	name, lane uint32
	args       [len(quirkKeys)]Value
}

var quirkKeys = [...]Key{graphLabel, copyKind, sourceMemory, targetMemory, filledMemory, ascendTaskType}

type quirkResult struct {
	shape     ShapeID
	name      uint32
	cells     []Cell // to follow the event's own
	isInstant bool
}

const maxQuirkResults = 1 << 16

// NewNormaliser returns one for pages that are filled from d.
func NewNormaliser(d *Dictionary) *Normaliser { return &Normaliser{dictionary: d} }

// NormaliseLast applies the rules to the event last added to a page.
func (n *Normaliser) NormaliseLast(p *Page) {
	p.Seal(n.dictionary)
	e := p.Event(len(p.Rows) - 1)
	if e.Kind() == Memory {
		e.row.Duration = 0 // the Python exporter writes a meaningless one
		return
	}
	input := quirkInput{shape: e.row.Shape, name: e.row.Name, lane: e.row.Lane}
	for i, key := range quirkKeys {
		input.args[i] = e.Arg(key)
	}
	result, seen := n.results[input]
	if !seen {
		if n.results == nil || len(n.results) >= maxQuirkResults {
			n.results = map[quirkInput]quirkResult{}
		}
		result = n.apply(e)
		n.results[input] = result
	}
	e.row.Shape, e.row.Name = result.shape, result.name
	p.Cells = append(p.Cells, result.cells...)
	if result.isInstant {
		e.row.Duration = 0
	}
}

func (n *Normaliser) apply(e Event) (result quirkResult) {
	s, name := *e.shape(), e.Name()
	switch {
	// The oldest writers gave allocations and ops no category.
	case s.kind == Other && name == allocationName:
		s.phase, s.kind, s.category, result.isInstant = Instant, Memory, "cpu_instant_event", true
	case s.kind == Other && s.phase == Slice && e.Lane().Pid.Text == "CPU functions":
		s.kind, s.category = Op, "cpu_op"
	case s.kind == Other && s.phase == Slice:
		s.category, name = ascendWork(e)
		s.kind = kindOfCategory[s.category]
	// On an XPU this category holds oneCCL's calls, on the thread that made them.
	case s.kind == Collective && (s.has(communicator) || hasPrefix(name, "xccl::")):
		s.kind = Annotation
	// The CUPTI monitor leaves to the args what Kineto puts in the name.
	case s.kind == Memcpy && name == "Memcpy" && s.has(copyKind):
		name = fmt.Sprintf("Memcpy %s (%s -> %s)", copyKindName(e.Arg(copyKind)), memoryName(e.Arg(sourceMemory)), memoryName(e.Arg(targetMemory)))
	case s.kind == Memset && name == "Memset" && s.has(filledMemory):
		name = fmt.Sprintf("Memset (%s)", memoryName(e.Arg(filledMemory)))
	}
	s.fields = slices.Clip(s.fields)
	for key, value := range collectiveFields(e.Arg(graphLabel)) {
		if value.Exists() && !s.has(Key(key)) {
			s.fields = append(s.fields, Field{Key(key).String(), inLabel})
			result.cells = append(result.cells, n.dictionary.cell(value))
		}
	}
	result.shape, result.name = n.dictionary.internShape(s), n.dictionary.Name(name)
	return result
}

// collectiveFields returns, by Key, the fields of a collective that a graph
// label holds. An inner scope overrides an outer one.
func collectiveFields(label Value) (values [keyCount]Value) {
	for _, scope := range labelScopes(label) {
		for name, value := range scope.Members() {
			if key, ok := KeyNamed(name); ok && key >= CollectiveName && key <= TargetRank && !value.IsNull() {
				values[key] = value
			}
		}
	}
	return values
}

// Kineto's words for CUPTI's kinds of copy and of memory, by their numbers. The
// monitor writes some as numbers, and the rest in a spelling of its own.
var (
	copyKindNames = []string{"Unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"}
	memoryNames   = []string{"Unknown", "Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"}
)

func copyKindName(v Value) string { return enumName(copyKindNames, v) }
func memoryName(v Value) string   { return enumName(memoryNames, v) }

func enumName(names []string, v Value) string {
	number, isNumber := v.Int()
	text := strings.ReplaceAll(v.String(), "_", " ")
	for i, name := range names {
		if isNumber && number == int64(i) || strings.EqualFold(name, text) {
			return name
		}
	}
	return names[0]
}
