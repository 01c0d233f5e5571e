package dataset

import (
	"strings"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

const (
	moduleDoc = "The path of nn.Module calls, as in Net_0/Linear_3; in the backward pass, that of the forward op. Needs with_stack=True."
	phaseDoc  = "backward under autograd, recompute in a checkpointed module that runs again, and otherwise forward."
	sourceDoc = "The innermost frame of your own code; in the backward pass, that of the forward op. Needs with_stack=True."
)

const forward, backward, recompute = "forward", "backward", "recompute"

// forwardOf is Forward, except for a module that is run again inside a backward
// op: its ops are not that op's gradient.
func forwardOf(x *index.Index, id index.NodeID) index.NodeID {
	if phaseOf(x, id).Text != backward {
		return index.NoNode
	}
	return x.Forward(id)
}

func phaseOf(x *index.Index, id index.NodeID) Cell {
	switch {
	case id == index.NoNode:
		return Cell{}
	case !x.InBackward(id):
		return text(forward)
	case x.BeganInBackward(moduleAbove(x, x.Around(id, index.Frames))):
		return text(recompute)
	}
	return text(backward)
}

// moduleAbove returns the innermost module call at or above a frame, or NoNode.
func moduleAbove(x *index.Index, frame index.NodeID) index.NodeID {
	return x.Above(frame, event.ModuleFrame)
}

func (t *Trace) moduleOf(in *index.Index, id index.NodeID) Cell {
	if phaseOf(in, id).Text == backward {
		id = in.Forward(id)
	}
	if t.modules[in] == nil {
		t.modules[in] = newModulePaths(in)
	}
	return nonEmpty(t.modules[in].of(moduleAbove(in, in.Around(id, index.Frames))))
}

// modulePaths names the module calls of an index.
type modulePaths struct {
	x            *index.Index
	paths        map[index.NodeID]string
	forwardCalls map[string]index.NodeID // a call of each instance in the forward pass
}

func newModulePaths(x *index.Index) *modulePaths {
	m := &modulePaths{x, map[index.NodeID]string{index.NoNode: ""}, map[string]index.NodeID{}}
	for thread := range x.Threads {
		for id, end := x.Range(index.ThreadID(thread), index.Frames); id < end; id++ {
			if name, isModule := x.ModuleName(id); isModule && !x.BeganInBackward(id) {
				m.forwardCalls[name] = id
			}
		}
	}
	return m
}

func (m *modulePaths) of(call index.NodeID) string {
	path, known := m.paths[call]
	if known {
		return path
	}
	m.paths[call] = "" // in a jumbled trace, a forward call can lead back here
	name, _ := m.x.ModuleName(call)
	parent := moduleAbove(m.x, m.x.Nodes[call].Parent)
	// A recomputed module is called without its parents.
	switch inForward, found := m.forwardCalls[name]; {
	case found && m.x.BeganInBackward(call) && !m.x.BeganInBackward(parent):
		path = m.of(inForward)
	case parent == index.NoNode:
		path = name
	default:
		path = m.of(parent)
		if strings.Count(path, "/") < index.MaxModuleDepth {
			path += "/" + name
		}
	}
	m.paths[call] = path
	return path
}

func sourceOf(x *index.Index, id index.NodeID) Cell { return nonEmpty(x.ChargedSource(id)) }
