package timeline

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/moduletree"
)

// Details say what a slice belongs to.
type Details struct {
	Facts []Fact
	// Launched is the first of the device work that a host slice launched.
	Launched []Launch
}

// A Fact is one line about a slice.
type Fact struct {
	Label, Text string
	IsName      bool  // the text is the name of an event
	Place       Place // of the slice that it names, or Nowhere
	// IsCause is set if that slice led to this one, and gets an arrow.
	IsCause bool
}

// A Launch is device work, and the call that launched it or Nowhere.
type Launch struct{ Call, Work Place }

// Note adds a fact that names no slice, unless its text is empty.
func (d *Details) Note(label, text string) {
	if text != "" {
		d.add(Fact{Label: label, Text: text, Place: Nowhere})
	}
}

func (d *Details) point(label, text string, p Place, isCause bool) {
	if text != "" {
		d.add(Fact{label, text, true, p, isCause && p != Nowhere})
	}
}

func (d *Details) add(f Fact) {
	const usual = 6 // a report describes every slice, and growing one by one shows
	if d.Facts == nil {
		d.Facts = make([]Fact, 0, usual)
	}
	d.Facts = append(d.Facts, f)
}

// Describe returns the details of a slice, with at most limit of its launches.
func (l *Layout) Describe(p Place, limit int) (d Details) {
	switch row := l.Rows[p.Row]; {
	case row.holds == holdsWork:
		l.describeWork(&d, l.Work(p))
	case row.holds == holdsNodes:
		l.describeNode(&d, l.Node(p), limit)
	case row.Lane.Kind == Idle:
		l.describeIdle(&d, row.Lane, l.At(p))
	}
	return d
}

// pointAt adds a fact about a node, which is not drawn if it is of a capture trace.
func (l *Layout) pointAt(d *Details, label string, in *index.Index, id index.NodeID, isCause bool) {
	p := Nowhere
	if in == l.x {
		p = l.PlaceOfNode(id)
	}
	d.point(label, in.Name(id), p, isCause)
}

func (l *Layout) describeWork(d *Details, id index.WorkID) {
	x, w, from := l.x, &l.x.Work[id], l.x.Origin(id)
	if l.options.Prediction != nil {
		d.Note("Recorded", table.FormatDuration(w.Length()))
	}
	l.pointAt(d, "Op", from.In, from.Op, false)
	if outer := from.In.Focus(from.Op); outer != from.Op {
		l.pointAt(d, "Inside", from.In, outer, false)
	}
	switch {
	case from.Op != index.NoNode:
		d.Note("Shapes", l.shapesOf(from.In.Event(from.Op)))
	case w.Replayed:
		d.Note("Op", "unknown: a CUDA graph replayed it, and --capture would name it")
	case w.Launch == index.NoNode:
		d.Note("Op", "unknown: its launch is not in the trace")
	default:
		d.Note("Op", "none: it was launched outside any op")
	}
	l.pointAt(d, "Launch", x, w.Launch, true)
	label := x.GraphLabel(id)
	if label != nil {
		d.Note("Label", label.Name)
		d.Note("Module", label.Module)
	}
	if in, anchor := x.Anchor(id); anchor != index.NoNode {
		l.describeOrigin(d, in, anchor, label == nil || label.Module == "")
	}
	if waits := depgraph.Of(x).Dependencies(id); w.OnTimeline && waits.Delay == depgraph.StreamWait && waits.Last.Work != index.NoWork && l.options.Prediction == nil {
		heading := map[bool]string{false: "Waited for", true: "Seems to wait for"}[waits.Last.Inferred]
		d.point(heading, x.WorkName(waits.Last.Work), l.PlaceOfWork(waits.Last.Work), true)
	}
	class := w.Class.String()
	if w.Step != index.NoStep && x.StepSource != index.WholeTrace {
		class += ", launched in step " + strconv.Itoa(x.Steps[w.Step].Number)
	}
	d.Note("Class", class)
}

// describeOrigin says where in the user's code an op or call is, as the ops command charges it.
func (l *Layout) describeOrigin(d *Details, in *index.Index, id index.NodeID, withModule bool) {
	l.pointAt(d, "Forward op", in, in.Forward(id), false)
	if withModule {
		d.Note("Module", l.modules.charged(in, id))
	}
	d.Note("Source", in.ChargedSource(id))
	l.pointAt(d, "Annotation", in, in.Focus(in.Around(id, index.Annotations)), false)
}

func (l *Layout) describeNode(d *Details, id index.NodeID, limit int) {
	x, n := l.x, &l.x.Nodes[id]
	if l.options.Prediction != nil {
		d.Note("Recorded", table.FormatDuration(n.Length()))
	}
	if n.Kind == event.Op {
		d.Note("Shapes", l.shapesOf(x.Event(id)))
	} else if n.Kind.IsAPICall() {
		l.pointAt(d, "Op", x, x.Owner(id), false)
	}
	if n.Kind == event.Op || n.Kind.IsAPICall() {
		l.describeOrigin(d, x, id, true)
	}
	all, count, time := l.launches(), 0, int64(0)
	for _, run := range l.launchedIn(id) {
		count, time = count+run.end-run.first, time+all.timeBefore[run.end]-all.timeBefore[run.first]
		for _, w := range all.work[run.first:min(run.end, run.first+limit-len(d.Launched))] {
			if p := l.PlaceOfWork(w); p != Nowhere {
				d.Launched = append(d.Launched, Launch{l.PlaceOfNode(x.Work[w].Launch), p})
			}
		}
	}
	if count > 0 {
		d.Note("Launched", table.Plural(count, "GPU event")+", "+table.FormatDuration(time)+" in all")
	}
}

func (l *Layout) shapesOf(op event.Event) string {
	key := opInputs{op.Arg(event.InputDims), op.Arg(event.InputType)}
	text, known := l.shapes.Load(key)
	if !known {
		text = key.String()
		l.shapes.Store(key, text)
	}
	return text.(string)
}

type opInputs struct{ dims, types event.Value }

func (in opInputs) String() string {
	types := slices.Collect(in.types.Elements())
	var inputs []string
	for i, dims := range slices.Collect(in.dims.Elements()) {
		text := strings.ReplaceAll(dims.JSON(), " ", "")
		if text == "[]" {
			continue
		}
		if i < len(types) {
			text = strings.TrimPrefix(types[i].String(), "c10::") + text
		}
		inputs = append(inputs, text)
	}
	return strings.Join(inputs, ", ")
}

func (l *Layout) describeIdle(d *Details, lane *Lane, span interval.Interval) {
	gap := l.explain(lane, span)
	d.Note("Source", gap.Source)
	if gap.delayed != index.NoWork {
		d.point("Delayed", l.x.WorkName(gap.delayed), l.PlaceOfWork(gap.delayed), false)
	}
}

// moduleNames has the path of instances to each module, in the trace and its captures.
type moduleNames struct {
	mu    sync.Mutex // a tree is built on first use
	trees map[*index.Index]*moduletree.Tree[*modulePath]
	paths map[moduleInstance]*modulePath
}

type modulePath struct {
	text  string
	depth int
}

type moduleInstance struct {
	parent *modulePath
	name   string
}

func (m *moduleNames) child(parent *modulePath, _, instance string) *modulePath {
	key := moduleInstance{parent, instance}
	switch {
	case m.paths[key] != nil:
	case parent == nil:
		m.paths[key] = &modulePath{instance, 1}
	case parent.depth >= index.MaxModuleDepth:
		return parent
	default:
		m.paths[key] = &modulePath{parent.text + " / " + instance, parent.depth + 1}
	}
	return m.paths[key]
}

func (m *moduleNames) charged(in *index.Index, id index.NodeID) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.trees == nil {
		m.trees, m.paths = map[*index.Index]*moduletree.Tree[*modulePath]{}, map[moduleInstance]*modulePath{}
	}
	if m.trees[in] == nil {
		m.trees[in] = moduletree.New(in, m.child)
	}
	if module, _ := m.trees[in].Charged(in.Around(id, index.Frames), id); module != nil {
		return module.text
	}
	return ""
}
