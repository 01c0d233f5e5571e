package diff

import (
	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// Instances are what some rows stand for in the steps of one trace.
type Instances struct {
	Work  []index.WorkID
	Calls map[index.NodeID]bool // without a device: ops and collectives
	Times interval.Set          // of Idle and Host rows
}

// InstancesOf returns those of the rows that pass a test.
func InstancesOf(x *index.Index, test func(Key) bool) Instances {
	n, found := &namer{x: x, roots: map[*index.Index][]index.NodeID{}}, Instances{Calls: map[index.NodeID]bool{}}
	for id := range index.WorkID(len(x.Work)) {
		if !x.Work[id].OnTimeline {
			continue
		}
		if r, _ := n.ofWork(id); test(r.Key) {
			found.Work = append(found.Work, id)
		}
	}
	split := depgraph.Of(x).Split(x.Devices...)
	for _, step := range x.Steps {
		for s := range split.Segments(step.Window) {
			if s.IsWork() {
				continue
			}
			switch r, call := n.ofSegment(s); {
			case !test(r.Key):
			case call == index.NoNode:
				found.Times = found.Times.Append(s.Interval)
			default:
				found.Calls[call] = true
			}
		}
	}
	return found
}
