// Package roofline compares what each op must compute and move with how long
// it took, and with what the GPU could do at best.
package roofline

import (
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Options choose the work and the peaks. The zero value takes all and detects the GPU.
type Options struct {
	Steps     []int // ascending step numbers; nil for the whole trace
	Overrides Overrides
	// OnlyModelled leaves Summary.Unmodelled and Summary.Fused empty.
	OnlyModelled bool
}

// Summary is the roofline of one trace. Times are in ns.
type Summary struct {
	OnCPU    bool // the trace has no device work, so times are the host's
	CutShort bool // the end of the file is missing
	// RecordsShapes is set if record_shapes was on, even though some ops may have none.
	RecordsShapes bool
	// MissingWork says why a trace that shows signs of a GPU has none of its work, or is "".
	MissingWork string
	// OnlyLaunches is set if the ops certainly ran on that GPU. Their times are
	// then those of launching them, which give no rates.
	OnlyLaunches bool

	Shapes     []Shape // in order of first appearance
	Unmodelled []Unmodelled
	Fused      []Fused
	Steps      []Step // the chosen ones
	Chosen     index.StepCount
	WholeTrace bool // nothing marks steps, so the one Step is the whole trace

	// Communication and Transfers between host and devices have other limits than a roofline.
	Communication, Transfers int64
}

// Unmodelled is the work of an op, or else of a kernel, that has no model.
type Unmodelled struct {
	Name         string
	Gap          Gap
	Missing      string // the size that is lacking, if Gap is MissingSizes
	Events, Time int64
}

// Fused is one of Inductor's Triton kernels.
type Fused struct {
	Name, File  string
	Calls, Time int64
}

// Step is how near one step is to the roof. FLOPs are those of its GEMMs, convolutions, attention and experts.
type Step struct {
	Number  int
	Partial bool
	Window  int64
	FLOPs   float64
	// SurplusFLOPs are those of FLOPs that are not the model's: a recompute's, or the optimizer's.
	SurplusFLOPs float64
	AtPeak       float64 // how long those FLOPs take at their peak rates, shared among the devices that do such work
	// Counted and Missed divide the time of matrix kernels by whether FLOPs has their work.
	Counted, Missed int64
	Unclassed       int64 // of kernels with neither a model nor a class, which may be matrix kernels
	Unrated         bool  // some have no known peak
	// Compute is the GPU time other than communication and transfers, on all devices. Rated is the
	// part of it that has a model and peaks, of any family, and AtRoof what that would take at the roof.
	Compute, Rated int64
	AtRoof         float64
}

// An Analysis is a Summary that can still be asked about single pieces of work.
type Analysis struct {
	Summary
	shapeOfWork []int32 // one more than the position in Shapes
	gapOfWork   []int32 // likewise in Unmodelled
	// OnCPU, these do the same for the nodes.
	shapeOfOp, gapOfOp []int32
}

// Of returns the shape of the op that a piece of work belongs to, with the
// totals of all its calls, or nil if it has no model.
func (a *Analysis) Of(id index.WorkID) *Shape {
	if a.shapeOfWork[id] == 0 {
		return nil
	}
	return &a.Shapes[a.shapeOfWork[id]-1]
}

// UnmodelledOf returns the row that counts a piece of work without a model, or nil.
func (a *Analysis) UnmodelledOf(id index.WorkID) *Unmodelled {
	if a.gapOfWork[id] == 0 {
		return nil
	}
	return &a.Unmodelled[a.gapOfWork[id]-1]
}

// OfOp returns the row that counts a host op in a trace without device work: at most one is not nil.
func (a *Analysis) OfOp(id index.NodeID) (shape *Shape, gap *Unmodelled) {
	if a.OnCPU && a.shapeOfOp[id] > 0 {
		shape = &a.Shapes[a.shapeOfOp[id]-1]
	} else if a.OnCPU && a.gapOfOp[id] > 0 {
		gap = &a.Unmodelled[a.gapOfOp[id]-1]
	}
	return shape, gap
}

// Summarise is Analyse for those who need only the totals.
func Summarise(x *index.Index, options Options) Summary { return Analyse(x, options).Summary }

// Analyse models a trace's device work, or its host ops if it has none.
func Analyse(x *index.Index, options Options) *Analysis {
	b := &builder{
		x: x, options: options, choice: x.ChooseSteps(options.Steps), Analysis: &Analysis{shapeOfWork: make([]int32, len(x.Work)), gapOfWork: make([]int32, len(x.Work))},
		resolvers: map[*index.Index]*resolver{}, peaks: map[int64]peaks{}, lateCosts: map[lateKey]*costed{}, elsewhere: map[index.OpCall]int64{},
		listType: index.ByWorkName(x, listDType), arithmetic: index.ByWorkName(x, arithmeticOf),
	}
	b.WholeTrace, b.Chosen = x.StepSource == index.WholeTrace, b.choice.StepCount
	b.CutShort = index.IsCutShort(x.Trace.Meta())
	b.Steps = make([]Step, len(x.Steps))
	for i := range x.Steps {
		s := &x.Steps[i]
		b.Steps[i] = Step{Number: s.Number, Partial: s.Partial, Window: s.Window.Length()}
	}
	if len(x.Work) == 0 {
		b.addHostOps()
	} else {
		x.Trace.Together(b.addDeviceWork, func() { x.Passes() }) // which matrix ops will ask for
	}
	b.RecordsShapes = recordsShapes(x)
	b.Shapes, b.Unmodelled, b.Fused = b.shapes.Rows, b.unmodelled.Rows, b.fused.Rows
	all, devices := b.Steps, float64(max(1, matrixDevices(x)))
	b.Steps = all[:0]
	for id, s := range all {
		s.AtPeak /= devices
		if b.choice.Has(index.StepID(id)) {
			b.Steps = append(b.Steps, s)
		}
	}
	return b.Analysis
}

// matrixDevices counts the devices that the model runs on. A process often
// touches another with a stray copy or fill.
func matrixDevices(x *index.Index) (n int) {
	for _, d := range x.Devices {
		if slices.ContainsFunc(d.Work, func(id index.WorkID) bool { return x.Work[id].Class.IsMatrix() }) {
			n++
		}
	}
	return n
}

type builder struct {
	*Analysis
	x          *index.Index
	options    Options
	choice     index.StepChoice
	resolvers  map[*index.Index]*resolver
	peaks      map[int64]peaks // by device
	lateCosts  map[lateKey]*costed
	elsewhere  map[index.OpCall]int64 // by call of a layer, the kernels inside it that are not its own
	listType   func(index.WorkID) event.DType
	arithmetic func(index.WorkID) arithmetic
	shapes     list.Tally[Model, Shape]
	unmodelled list.Tally[Unmodelled, Unmodelled]
	fused      list.Tally[Fused, Fused]
}

// A call is one execution of a modelled op.
type call struct {
	*costed
	launches, kernels int64
	launched          int64 // the kernels that are not copies or memsets
	time, end         int64
	longest           index.WorkID
	units             arithmetic
	shape             int32          // as in shapeOfWork
	unmodelled        int32          // as in gapOfWork
	work              []index.WorkID // if its model is late
}

func (b *builder) addDeviceWork() {
	var calls list.Tally[index.OpCall, call]
	calls.Reserve(len(b.x.Work), 0)
	callOfWork := make([]int32, len(b.x.Work))
	for i := range b.x.Work {
		id, w := index.WorkID(i), &b.x.Work[i]
		callOfWork[i] = none
		if !b.choice.Has(w.Step) {
			continue
		}
		if b.setAside(id) {
			b.countInLayer(id)
			continue
		}
		key, r, c := b.resolve(id)
		if r != nil && r.hasLayers && (c == nil || !c.wraps) {
			b.countInLayer(id)
		}
		if c == nil {
			continue
		}
		position := calls.PositionBy(callID(key), key, call{costed: c, end: w.Start, longest: id})
		callOfWork[i] = int32(position)
		if calls.Rows[position].kernels == 0 {
			calls.Rows[position].launches = r.launches(key.Op)
		}
		b.extend(&calls.Rows[position], id)
	}
	windows := b.windowsOf(calls.Rows)
	for i := range calls.Rows {
		c := &calls.Rows[i]
		if c.late {
			c.launches -= b.elsewhere[calls.Keys[i]]
			c.costed = b.finish(calls.Keys[i], c, windows[i])
		}
		b.addCall(c)
	}
	for i, position := range callOfWork {
		if position != none {
			b.shapeOfWork[i], b.gapOfWork[i] = calls.Rows[position].shape, calls.Rows[position].unmodelled
		}
		switch w := &b.x.Work[i]; {
		case w.Step == index.NoStep || b.shapeOfWork[i] != 0:
		case w.Class.IsMatrix():
			b.Steps[w.Step].Missed += w.Length()
		case w.Class == index.OtherCompute:
			b.Steps[w.Step].Unclassed += w.Length()
		}
	}
}

// callID numbers the eager calls by their ops, which spares hashing them.
func callID(key index.OpCall) int {
	if key.Replay != index.NoNode {
		return list.NoID
	}
	return int(key.Op)
}

// countInLayer notes a kernel that the op around its layer launched, but does not own.
func (b *builder) countInLayer(id index.WorkID) {
	key := b.x.CallOf(id)
	if key.Op == index.NoNode || b.x.Work[id].Kind == event.Memcpy || b.x.Work[id].Kind == event.Memset {
		return
	}
	if key.Op = b.resolver(key.In).layerAround(key.Op); key.Op != index.NoNode {
		b.elsewhere[key]++
	}
}

func (b *builder) resolver(x *index.Index) *resolver {
	if b.resolvers[x] == nil {
		b.resolvers[x] = newResolver(x, b.options.Overrides)
	}
	return b.resolvers[x]
}

// setAside accounts for work that a roofline does not apply to.
func (b *builder) setAside(id index.WorkID) bool {
	w := &b.x.Work[id]
	switch {
	case !w.OnTimeline:
	case w.Class == index.Communication:
		b.Communication += w.Length()
	case w.Class == index.Memcpy && b.x.Copy(id).Direction != event.DeviceToDevice:
		b.Transfers += w.Length()
	default:
		return false
	}
	return true
}

// resolve finds the modelled call that work is part of, or files it as unmodelled.
func (b *builder) resolve(id index.WorkID) (index.OpCall, *resolver, *costed) {
	w, kernel, key := &b.x.Work[id], b.x.WorkName(id), b.x.CallOf(id)
	if !b.options.OnlyModelled && b.x.WorkIs(id, event.TritonKernel) {
		b.addFused(kernel, key, w.Length())
	}
	if key.Op == index.NoNode {
		gap := NoOp
		if w.Replayed {
			gap = Replayed
		} else if w.Launch == index.NoNode && len(b.x.Nodes) > 0 {
			gap = NoLaunch
		}
		b.gapOfWork[id] = b.addUnmodelledWork(Unmodelled{Name: kernel, Gap: gap}, 1, w.Length(), w.Step)
		return key, nil, nil
	}
	r := b.resolver(key.In)
	var c *costed
	key.Op, c = r.owner(key.Op, firstKernel{kernel, b.listType(id)})
	switch {
	case c == nil:
		b.gapOfWork[id] = b.addUnmodelledWork(Unmodelled{Name: key.In.Name(key.Op), Gap: NoFormula}, 1, w.Length(), w.Step)
	case c.gap != "":
		b.gapOfWork[id] = b.addUnmodelledWork(Unmodelled{Name: c.name, Gap: c.gap, Missing: c.missing}, 1, w.Length(), w.Step)
		c = nil
	}
	return key, r, c
}

// extend adds work to a call. Work comes in order of start, so end tracks the union.
func (b *builder) extend(c *call, id index.WorkID) {
	w := &b.x.Work[id]
	c.kernels++
	if c.late {
		c.work = append(c.work, id)
	}
	if w.Kind != event.Memset && w.Kind != event.Memcpy {
		c.launched++
	}
	c.time += max(0, w.End-max(w.Start, c.end))
	c.end = max(c.end, w.End)
	if w.Length() > b.x.Work[c.longest].Length() {
		c.longest = id
	}
	if c.DType == event.FP32 && c.family.IsMatrix() {
		c.units |= b.arithmetic(id)
	}
}

func (b *builder) addCall(c *call) {
	w, m := &b.x.Work[c.longest], &c.last
	if m.Op == "" || m.device != w.Device || m.units != c.units {
		roof := b.peaksOf(w.Device).roof(precisionOf(c.family, c.DType, c.units))
		*m = placed{Model: Model{c.name, c.family, c.Cost, roof, c.units == inFullFP32}, device: w.Device, units: c.units}
	}
	gap := Unmodelled{Name: c.name, Gap: c.gap, Missing: c.missing}
	if c.gap == "" && (c.launched < c.launches || c.launched == 0 && c.family.IsMatrix()) {
		gap.Gap = MissingKernels // all of the FLOPs over part of the time would flatter the op
	} else if doubted := m.disproved(c.time, c.late); c.gap == "" && doubted != "" {
		gap.Gap, gap.Missing = MissingSizes, doubted
	}
	if gap.Gap != "" {
		c.unmodelled = b.addUnmodelledWork(gap, c.kernels, c.time, w.Step)
		return
	}
	if m.shape == 0 {
		m.shape = b.shapeOf(m.Model, b.x.WorkName(c.longest))
	}
	c.shape = b.countCall(m, c.kernels, c.time, w.Step)
	if w.Step != index.NoStep {
		s := &b.Steps[w.Step]
		s.Compute += c.time
		if m.Family.IsMatrix() {
			if pass := b.x.Passes().OfWork(c.longest); pass == index.RecomputePass || pass == index.OptimizerPass {
				s.SurplusFLOPs += m.FLOPs
			}
		}
		if ideal, bound := m.Ideal(); bound != "" {
			s.Rated, s.AtRoof = s.Rated+c.time, s.AtRoof+min(ideal, float64(c.time))
		}
	}
}

func (b *builder) peaksOf(device int64) peaks {
	p, ok := b.peaks[device]
	if !ok {
		p = b.options.Overrides.apply(b.x.Trace.Meta().GPU(device))
		b.peaks[device] = p
	}
	return p
}

// shapeOf returns one more than the position of a model's row.
func (b *builder) shapeOf(m Model, kernel string) int32 {
	return 1 + int32(b.shapes.Position(m, Shape{Model: m, Kernel: kernel}))
}

func (b *builder) countCall(m *placed, kernels, time int64, step index.StepID) int32 {
	row := &b.shapes.Rows[m.shape-1]
	row.Calls, row.Kernels, row.Time = row.Calls+1, row.Kernels+kernels, row.Time+time
	if step != index.NoStep && m.Family.IsMatrix() {
		s := &b.Steps[step]
		s.FLOPs += m.FLOPs
		s.Counted += time
		s.AtPeak += m.computeTime()
		s.Unrated = s.Unrated || m.Roof.TFLOPS == 0
	}
	return m.shape
}

// addUnmodelledWork returns what gapOfWork is to have.
func (b *builder) addUnmodelledWork(key Unmodelled, events, time int64, step index.StepID) int32 {
	if step != index.NoStep {
		b.Steps[step].Compute += time
	}
	return b.addUnmodelled(key, events, time)
}

// addUnmodelled returns one more than the position of the row.
func (b *builder) addUnmodelled(key Unmodelled, events, time int64) int32 {
	if b.options.OnlyModelled {
		return 0
	}
	position := b.unmodelled.Position(key, key)
	b.unmodelled.Rows[position].Events += events
	b.unmodelled.Rows[position].Time += time
	return int32(position) + 1
}

func (b *builder) addFused(kernel string, origin index.OpCall, time int64) {
	key := Fused{Name: kernel}
	if origin.Op != index.NoNode {
		e := origin.In.Event(origin.Op)
		key.File = e.Arg(event.KernelFile).String()
		if strings.HasPrefix(e.Name(), kernel) {
			key.Name = e.Name() // older kernels are all called "triton_"
		}
	}
	row := b.fused.Row(key, key)
	row.Calls++
	row.Time += time
}

// recordsShapes looks only at the first ops, since the option holds for a whole recording.
func recordsShapes(x *index.Index) bool {
	left := 100
	for _, e := range x.Trace.EventsOf(event.KindsOf(event.Op)) {
		if e.Arg(event.InputDims).Exists() {
			return true
		}
		if left--; left == 0 {
			break
		}
	}
	return false
}
