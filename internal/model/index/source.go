package index

import (
	"slices"
	"strings"

	"github.com/kinetrace/kinetrace/internal/event"
)

// Source returns the innermost Python frame that is the user's own, rather
// than PyTorch's or Python's, as "file.py(line): function", or "". The profiler
// records one line for a frame, not the line of each call made from it.
func (x *Index) Source(id NodeID) string {
	if frame := x.Focus(x.Around(id, Frames)); frame != NoNode {
		return x.Name(frame)
	}
	if !x.hasCallStacks() {
		return ""
	}
	op := x.Nearest(id, "user's caller", func(id NodeID) bool { return x.Event(id).UserCaller() != "" })
	if op == NoNode {
		return ""
	}
	return x.Event(op).UserCaller()
}

// hasCallStacks reports whether ops carry their own stacks, as they did before 2022.
func (x *Index) hasCallStacks() bool {
	x.callStacksOnce.Do(func() {
		x.callStacks = x.Trace.KindsWith(event.CallStack).Has(event.Op) && slices.ContainsFunc(x.Nodes, func(n Node) bool {
			return n.Kind == event.Op && x.Trace.At(int(n.event)).Arg(event.CallStack).Exists()
		})
	})
	return x.callStacks
}

// ChargedSource returns the Source to which an op or call is charged. In the
// backward pass that is the forward op's, or failing that the caller of backward().
func (x *Index) ChargedSource(id NodeID) string {
	if id == NoNode {
		return ""
	}
	if forward := x.Forward(id); forward != NoNode && !x.BeganInBackward(x.Focus(x.Around(id, Frames))) {
		if line := x.Source(forward); line != "" {
			return line
		}
	}
	if line := x.Source(id); line != "" {
		return line
	}
	return x.Name(x.Focus(x.OnMainThread(id, Frames)))
}

// MaxModuleDepth keeps a runaway recursion from making module paths of quadratic size.
const MaxModuleDepth = 64

// ModuleClass drops the number that the profiler gives each instance, as in Linear_3.
func ModuleClass(name string) string {
	unnumbered := strings.TrimRight(name, "0123456789")
	if class, ok := strings.CutSuffix(unnumbered, "_"); ok && class != "" && unnumbered != name {
		return class
	}
	return name
}

// Modules returns the nn.Module frames open at time t on a thread, outermost first.
func (x *Index) Modules(thread ThreadID, t int64) (modules []NodeID) {
	for frame := range x.Ancestry(x.At(thread, Frames, t)) {
		if x.has(frame, moduleFrame) {
			modules = append(modules, frame)
		}
	}
	slices.Reverse(modules)
	return modules
}

// ModuleName returns the name of an nn.Module frame, such as "Linear_3".
func (x *Index) ModuleName(frame NodeID) (name string, isModule bool) {
	return event.ModuleName(x.Name(frame))
}
