package annotate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/importer/chrome"
	"github.com/kinetrace/kinetrace/internal/model/graphs"
)

// The usual options.
const (
	DefaultStream   = 7
	DefaultMaxShift = 1000
)

// Options say what Write changes.
type Options struct {
	Labels        *graphs.Labels // nil only tidies the lanes
	KeepLanes     bool           // only write the labels
	DefaultStream int64          // the lane of graphed events whose label names none
	MaxShift      int64          // the longest overlap that is jitter, in nanoseconds
}

// Result counts what Write found and changed.
type Result struct {
	Graphed, Labelled                         int
	Moved, Separated, Shifted                 int
	FlowsMoved, FlowsRemoved                  int
	RangesMoved, RangesWidened, RangesRemoved int
	LanesNamed, LanesEmptied                  int
}

type role uint8

const (
	roleFlow role = iota
	roleGraphed
	roleRange
)

// An edit is what becomes of the event at an index.
type edit struct {
	index      int
	to         *lane
	start, end int64
	label      *graphs.Label
	role       role
	drop       bool
}

// Write streams the annotated trace to out.
func (s *Survey) Write(ctx context.Context, out io.Writer, reading event.ReadOptions, options Options) (Result, error) {
	p := s.plan(options)
	edits := p.edits
	meta, err := importer.Rewrite(ctx, s.file, out, reading, chrome.Edits{
		Event: func(index int, e event.Event, patch *chrome.Patch) error {
			if len(edits) > 0 && edits[0].index == index {
				edits[0].apply(e, patch)
				edits = edits[1:]
			}
			return nil
		},
		Append:    func() [][]byte { return p.appended },
		Untouched: slices.DeleteFunc(s.sound, p.touches),
		Blocks:    s.Meta.Blocks,
	})
	if err == nil && (meta.Bytes != s.Meta.Bytes || !slices.Equal(meta.Blocks, s.Meta.Blocks)) {
		err = fmt.Errorf("%s changed while it was being read; wait until the profiler has finished it", s.file.Path)
	}
	return p.result, err
}

func (s *Survey) plan(options Options) *planner {
	p := &planner{
		Survey: s, options: options, result: Result{Graphed: len(s.graphed)},
		replaying: map[event.ID]bool{}, earlier: map[namedLane]*lane{}, nextFree: map[*lane]int64{},
	}
	if !options.KeepLanes {
		p.layOut()
		p.moveRanges()
		p.moveFlows()
		p.nameLanes()
	}
	for _, g := range s.graphed {
		label := options.Labels.Label(g.node)
		if label != nil {
			p.result.Labelled++
		}
		if label != nil || g.to != g.from || g.newStart != g.start {
			p.edits = list.Append(p.edits, edit{index: g.index, to: g.to, start: g.newStart, end: g.end, label: label, role: roleGraphed})
		}
	}
	slices.SortFunc(p.edits, func(a, b edit) int { return cmp.Compare(a.index, b.index) })
	return p
}

func (p *planner) touches(s chrome.Stretch) bool {
	at, _ := slices.BinarySearchFunc(p.edits, s.First, func(e edit, index int) int { return cmp.Compare(e.index, index) })
	return at < len(p.edits) && p.edits[at].index < s.First+s.Count
}

func (c edit) apply(e event.Event, patch *chrome.Patch) {
	if c.drop {
		patch.Drop()
		return
	}
	if c.label != nil {
		for _, field := range c.label.Fields {
			patch.SetArg(field.Key, field.JSON)
		}
	}
	if c.to.id != e.Lane() {
		patch.Set("tid", c.to.tid)
		if c.role != roleFlow {
			patch.SetArgInt(event.OriginalStream.String(), e.Stream())
		}
		if c.role == roleGraphed {
			patch.SetArgInt(event.Stream.String(), c.to.id.Tid.Number)
		}
	}
	if c.start != e.Start() {
		patch.SetTime("ts", c.start)
		if c.role == roleGraphed {
			patch.SetArgTime(event.OriginalStart.String(), e.RecordedStart())
		}
	}
	if c.role != roleFlow && c.end-c.start != e.Duration() {
		patch.SetTime("dur", c.end-c.start)
	}
}
