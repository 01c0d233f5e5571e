package event

import (
	"fmt"
	"slices"
	"time"
)

// An Extent is how much a file's events amount to.
type Extent struct {
	Events     int
	Slices     int // how many of them have a start and an end
	AtZero     int // how many of those start at 0
	Known      int // how many are of a Kind other than Other
	Ops        int
	DeviceWork int // how many keep a device busy
	APICalls   int
	Trims      int // how many record a trim
	// Fingerprint is the sum of the ends of ops and device work, which two
	// recordings never share. Unlike starts, ends survive annotate.
	Fingerprint int64
	// Start and End span the slices, without the base time, or are both 0. They
	// leave out the profiler's own extent and times of zero, which mean "unknown".
	Start, End int64
	Process    Process
	// HasPyTorchEvents is set if some event can only be from PyTorch's profiler.
	HasPyTorchEvents bool
	HasNanos         bool // some slice is not in whole microseconds
	HasPathLane      bool // critical-path has drawn in the file
	IsAscend         bool // the events are from torch_npu's profiler
	IsFused          bool // TraceLens has put several ranks in the file
}

func (x *Extent) add(p *Page) {
	x.Events += len(p.Rows)
	ops, calls := noRows, noRows
	for first := 0; first < len(p.Rows); {
		s, run := p.entries.shapes[p.Rows[first].Shape.position()].shape, measureRun(p.Rows[first:])
		end := first + run.count
		if s.kind != Other {
			x.Known += run.count
		}
		switch {
		case s.kind == Op:
			x.Ops += run.count
			x.Fingerprint += run.sumOfEnds
			ops.include(first, end-1)
		case s.kind.IsDeviceWork():
			x.DeviceWork += run.count
			x.Fingerprint += run.sumOfEnds
		case s.kind.IsAPICall():
			x.APICalls += run.count
			calls.include(first, end-1)
		}
		x.IsAscend = x.IsAscend || s.isAscend
		if s.phase == Slice {
			if x.Slices == 0 {
				x.IsFused = p.Event(first).ArgNamed(FusedPid).Exists()
			}
			x.Slices += run.count
		}
		for i := first; i < end && (run.start <= 0 || x.needsEach(s)); i++ {
			x.addEvent(p, i)
		}
		if s.phase == Slice && s.kind != Span && run.start > 0 {
			x.span(run.start, run.end)
		}
		first = end
	}
	x.Process.OpIDs.add(p, ExternalID, ops)
	x.Process.CallIDs.add(p, Correlation, calls)
}

// A shapeRun is some neighbouring events of one shape.
type shapeRun struct {
	count                 int
	start, end, sumOfEnds int64
}

// measureRun takes the first row and those that follow it with the same shape.
func measureRun(rows []Row) shapeRun {
	run := shapeRun{start: rows[0].Start, end: rows[0].Start}
	for shape := rows[0].Shape; run.count < len(rows) && rows[run.count].Shape == shape; run.count++ {
		start, end := rows[run.count].Start, rows[run.count].Start+rows[run.count].Duration
		run.start, run.end, run.sumOfEnds = min(run.start, start), max(run.end, end), run.sumOfEnds+end
	}
	return run
}

// needsEach reports whether addEvent may still learn from an event of some shape whose time is known.
func (x *Extent) needsEach(s *shape) bool {
	return s.kind == Other || s.kind == Span || s.kind == Annotation || s.phase == Metadata || !x.HasPyTorchEvents ||
		s.phase == Slice && (!x.HasNanos || x.Process.Pid == 0)
}

// addEvent notes what a shapeRun does not tell.
func (x *Extent) addEvent(p *Page, i int) {
	r, e := &p.Rows[i], p.Event(i)
	s := e.shape()
	switch {
	case s.kind == Span:
		x.Process.ProfilerStart, x.Process.ProfilerEnd = r.Start, r.Start+r.Duration
	case s.phase == Metadata && e.Name() == TrimName:
		x.Trims++
	case s.kind == Other && s.category == PathCategory:
		x.HasPathLane = true
	}
	x.HasPyTorchEvents = x.HasPyTorchEvents || isPyTorchEvent(e)
	if s.phase != Slice {
		return
	}
	x.HasNanos = x.HasNanos || r.Start%1000 != 0 || r.Duration%1000 != 0
	if r.Start == 0 {
		x.AtZero++
	}
	if s.kind != Span && r.Start > 0 {
		x.Process.add(p, r, s.kind)
		x.span(r.Start, r.Start+r.Duration)
	}
}

func (x *Extent) span(start, end int64) {
	if x.Start == 0 || start < x.Start {
		x.Start = start
	}
	x.End = max(x.End, end)
}

// A rowRange is the first and last row of a page that hold some kind of event.
type rowRange struct{ first, last int }

var noRows = rowRange{-1, -1}

func (r *rowRange) include(first, last int) {
	if r.first < 0 {
		r.first = first
	}
	r.last = last
}

// isPyTorchEvent goes by the category. A slice without one, as in a trace made
// by hand, must have Kineto's args, or an op's name and no args. Other profilers
// record the same API calls, and with emit_nvtx the same ops, but add args of their own.
func isPyTorchEvent(e Event) bool {
	switch s := e.shape(); {
	case s.kind.IsDeviceWork() && e.Arg(Stream).IsString(): // ONNX Runtime has the category Kernel too, and quotes every arg
		return slices.ContainsFunc(kinetoKeys, s.has)
	case s.kind != Other:
		return true
	case s.phase != Slice:
		return false
	case len(s.fields) == 0:
		return hasPrefix(e.Name(), "aten::", "autograd::", "record_param_comms")
	default:
		return slices.ContainsFunc(kinetoKeys, s.has)
	}
}

var kinetoKeys = []Key{ExternalID, Correlation, InputDims, SequenceNumber, SyncKind, CollectiveName, GraphNodeID}

// IsForeign reports whether the file is another tool's trace: it has slices, and
// nothing from PyTorch's profiler.
func (x *Extent) IsForeign() bool { return x.Slices > 0 && !x.HasPyTorchEvents && x.Trims == 0 }

// ErrOtherTool is the ErrNotTrace of a trace that IsForeign.
var ErrOtherTool = fmt.Errorf("%w: it is a trace of another tool", ErrNotTrace)

// RefuseForeign returns an ErrOtherTool that names the file if it IsForeign, or else nil.
func (m *Meta) RefuseForeign() error {
	if !m.IsForeign() {
		return nil
	}
	return fmt.Errorf("%s: %w, such as rocprof, in which no event is marked as an op, an API call or a kernel; "+
		"open it at ui.perfetto.dev, or record with torch.profiler and export_chrome_trace", m.Path, ErrOtherTool)
}

// HasTime reports whether a slice's start is a real time. The profiler writes 0
// for a start that it could not collect, but a trace that was made by hand or
// rebased really begins at 0. So a zero is believed only if the slice comes
// within a second of the first slice that starts later. The length of device
// work does not count towards that: it is lost together with its start.
func (x *Extent) HasTime(e Event) bool {
	if e.Start() != 0 {
		return true
	}
	reach := int64(time.Second)
	if !e.Kind().IsDeviceWork() {
		reach += e.Duration()
	}
	return x.Start <= reach
}
