package depgraph

import (
	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Segment is a piece of a step's time that has one cause. It is never empty.
type Segment struct {
	// Stretch has the time, and for host time the thread and the slices that it
	// was in. Otherwise its thread is NoThread and its nodes are NoNode.
	index.Stretch
	Cause Cause
	Work  index.WorkID // the work that runs or is delayed; NoWork for host time and LostWork
	Node  index.NodeID // what names host time, or the launch that is under way; or NoNode
	// Inferred is set, on a critical path, if timing suggests that the next segment
	// waited for this one, but no record states it.
	Inferred bool
}

// bareSegment returns a segment that is on no thread.
func bareSegment(span interval.Interval, cause Cause, work index.WorkID) (s Segment) {
	s.Interval, s.Cause, s.Work = span, cause, work
	s.Thread, s.Op, s.Annotation, s.Frame, s.Node = index.NoThread, index.NoNode, index.NoNode, index.NoNode, index.NoNode
	return s
}

// yieldAny yields a segment unless it is empty, and reports whether more are wanted.
func yieldAny(yield func(Segment) bool, s Segment) bool { return s.Length() == 0 || yield(s) }

// IsWork reports whether the device is running the segment's work.
func (s *Segment) IsWork() bool {
	return s.Cause == Compute || s.Cause == Communication || s.Cause == Memcpy
}

// Name returns the name of a segment's node or running work, or "".
func (s *Segment) Name(x *index.Index) string {
	_, name := s.NameWithID(x)
	return name
}

// NameWithID is Name with the name's id in the trace, or list.NoID.
func (s *Segment) NameWithID(x *index.Index) (id int, name string) {
	switch {
	case s.Node != index.NoNode:
		id = x.NameID(s.Node)
	case s.IsWork():
		id = x.WorkNameID(s.Work)
	default:
		return list.NoID, ""
	}
	return id, x.Trace.Name(id)
}
