// Package annotate writes labels into the events of CUDA graph replays and lays
// those events out on lanes where no viewer hides them.
//
// It reads a trace twice. Read keeps a few words about each device event, and
// Write plans the changes from those and streams the trace through them, scanning
// only the stretches that change. A plan starts from the recorded times, so a second
// run changes nothing.
package annotate

import (
	"context"
	"maps"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/importer/chrome"
)

// A Survey is what planning needs to know of a trace. It serves one Write.
type Survey struct {
	Meta *event.Meta
	// HasGraphIDs says whether the writer records graph ids, even if all are 0.
	HasGraphIDs bool
	// CUDALaunches and HIPLaunches count the API calls that replay a graph.
	CUDALaunches, HIPLaunches int

	file    source.File
	lanes   map[event.Lane]*lane
	last    *lane
	ordered []*lane // as first met
	graphed []graphed
	flows   []flow
	ranges  []gpuRange
	sound   []chrome.Stretch
}

type interval struct{ start, end int64 }

// A graphed event replays a node of a graph.
type graphed struct {
	interval    // as the input draws it
	index       int
	node        uint64
	correlation int64
	recorded    int64 // start
	newStart    int64
	from, to    *lane
	hasArrow    bool
}

// A flow is an end of a launch arrow or of a dependency arrow.
type flow struct {
	index   int
	id      int64
	time    int64
	lane    *lane
	isStart bool
	isEdge  bool // between two nodes of a graph; otherwise id is the correlation of a launch
}

// A gpuRange is a gpu_user_annotation.
type gpuRange struct {
	interval
	index int
	name  string
	id    int64 // shared by the replicas of one annotation; 0 if unknown
	lane  *lane
}

const noID = -1

// Read surveys a trace, which must be one that can be read again.
func Read(ctx context.Context, file source.File, options event.ReadOptions) (*Survey, error) {
	s := &Survey{file: file, lanes: map[event.Lane]*lane{}}
	options.Text = true
	first := 0
	meta, err := importer.ScanPages(ctx, file, options, func(p *event.Page) error {
		if stretch, ok := chrome.StretchOf(p, first); ok {
			s.sound = append(s.sound, stretch)
		}
		for i := range p.Rows {
			s.add(first+i, p.Event(i))
		}
		first += len(p.Rows)
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.Meta = meta
	return s, nil
}

// Graphs returns the ids of the graphs that the trace replays, ascending.
func (s *Survey) Graphs() []int {
	graphs := map[int]bool{}
	for _, g := range s.graphed {
		graphs[int(g.node>>32)] = true
	}
	return slices.Sorted(maps.Keys(graphs))
}

func (s *Survey) add(index int, e event.Event) {
	if s.last == nil || s.last.id != e.Lane() {
		s.last = s.lane(e.Lane())
	}
	l := s.last
	switch e.Phase() {
	case event.Begin: // its whole slice follows
		return
	case event.Metadata:
		l.addMetadata(index, e)
		return
	}
	l.events++
	if l.events == 1 {
		l.learnSpelling(e)
	}
	span := interval{e.Start(), e.End()}
	switch kind := kindOf(e); {
	case kind == event.LaunchFlow:
		f := flow{index, e.FlowID().IntOr(noID), span.start, l, e.Phase() == event.FlowStart, e.IsGraphEdge()}
		l.flows++
		if !f.isStart || f.isEdge {
			s.flows = list.Append(s.flows, f)
		}
	case kind == event.GPUAnnotation:
		s.ranges = append(s.ranges, gpuRange{span, index, e.Name(), e.Arg(event.ExternalID).IntOr(0), l})
	case kind.IsAPICall() && e.Is(event.GraphLaunch):
		if e.Is(event.HIPCall) {
			s.HIPLaunches++
		} else {
			s.CUDALaunches++
		}
	case kind.IsDeviceWork(), kind == event.Other, kind == event.GraphEventNode, kind == event.GraphHostNode, kind == event.EventRecord, kind == event.Sync:
		s.addDeviceEvent(index, e, kind, l)
	}
}

func (s *Survey) addDeviceEvent(index int, e event.Event, kind event.Kind, l *lane) {
	if stream := e.Stream(); stream != l.id.Tid.Number {
		s.lane(event.Lane{Pid: l.id.Pid, Tid: event.ID{Number: stream}}) // a real stream's number is never free
	}
	s.HasGraphIDs = s.HasGraphIDs || e.Arg(event.GraphNodeID).Exists()
	span := interval{e.Start(), e.End()}
	if node := e.GraphNode(); node != 0 && kind != event.Sync {
		s.graphed = list.Append(s.graphed, graphed{
			interval: span, index: index, node: node, correlation: e.Arg(event.Correlation).IntOr(noID),
			recorded: e.RecordedStart(), newStart: span.start, from: l, to: l,
		})
	} else if kind.IsDeviceWork() {
		l.eager = append(l.eager, span)
	}
}

// kindOf goes by the category when there is no "ph", as in traces made by hand.
func kindOf(e event.Event) event.Kind {
	if e.Phase() == event.NoPhase {
		if kind := event.KindOfCategory(e.Category()); kind.IsDeviceWork() || kind == event.GPUAnnotation {
			return kind
		}
	}
	return e.Kind()
}

func (s *Survey) lane(id event.Lane) *lane {
	l := s.lanes[id]
	if l == nil {
		l = &lane{id: id, sortIndex: id.Tid.Number}
		s.lanes[id], s.ordered = l, append(s.ordered, l)
	}
	return l
}
