package engine

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/analysis/roofline"
	"github.com/kinetrace/kinetrace/internal/analysis/timeline"
	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Timeline is the layout of a trace, with what other analyses know of its slices.
type Timeline struct {
	*timeline.Layout

	x           *index.Index
	options     diagnosis.Options
	isPredicted bool
	roofline    func() *roofline.Analysis
	calls       func() callPlaces
	lastMatches *lastMatches
	shapeTexts  *sync.Map // by *roofline.Shape

	// These are set in a Viewing.
	viewing *Viewing
	trace   *ViewedTrace
}

// callPlaces says where the calls of a comm.Summary are drawn.
type callPlaces struct {
	places []timeline.Place
	callAt map[timeline.Place]int
}

// NewTimeline lays out a trace.
func NewTimeline(x *index.Index, options diagnosis.Options, layout timeline.Options) *Timeline {
	layout.IdleDetail = breakdown.IdleDetails(x)
	t := &Timeline{Layout: timeline.Of(x, layout), x: x, options: options, isPredicted: layout.Prediction != nil, lastMatches: &lastMatches{}, shapeTexts: &sync.Map{}}
	t.roofline = sync.OnceValue(func() *roofline.Analysis {
		return roofline.Analyse(x, roofline.Options{Steps: options.Steps, Overrides: options.Peaks})
	})
	t.calls = sync.OnceValue(t.placeCalls)
	return t
}

// Bytes estimates the memory that the trace takes in the cache.
func (t *Timeline) Bytes() int64 { return t.x.Trace.Bytes() + indexBytes(t.x) }

// Extent runs from the trace's first host slice or device work to its last.
func (t *Timeline) Extent() interval.Interval { return t.x.Extent }

// Event returns the event at a place, unless that has a stretch.
func (t *Timeline) Event(p timeline.Place) (e event.Event, isEvent bool) {
	if position := t.EventIndex(p); position >= 0 {
		return t.x.Trace.At(position), true
	}
	return e, false
}

// Describe adds the roofline and the part in a collective to the layout's details.
func (t *Timeline) Describe(p timeline.Place, limit int) timeline.Details {
	d := t.Layout.Describe(p, limit)
	if t.isPredicted {
		return d
	}
	work := t.Work(p)
	if node := t.Node(p); len(d.Launched) > 0 {
		if first := t.Work(d.Launched[0].Work); t.x.Work[first].Op == node {
			work = first
		}
	}
	if work != index.NoWork {
		d.Note("Roofline", t.describeShape(t.roofline().Of(work)))
	} else if node := t.Node(p); node != index.NoNode && len(t.x.Work) == 0 && !t.roofline().OnlyLaunches {
		shape, _ := t.roofline().OfOp(node)
		d.Note("Roofline", t.describeShape(shape))
	}
	if part := t.partAt(p); part != nil {
		d.Note("Communication", describePart(part))
	}
	return d
}

func (t *Timeline) describeShape(s *roofline.Shape) string {
	text, known := t.shapeTexts.Load(s)
	if !known {
		text = wordShape(s)
		t.shapeTexts.Store(s, text)
	}
	return text.(string)
}

// wordShape words the row that roofline has for all calls of a shape.
func wordShape(s *roofline.Shape) string {
	if s == nil || s.Time == 0 {
		return ""
	}
	perNS, figure := float64(s.Calls)/float64(s.Time), table.Float("rate").Format
	parts := []string{strings.TrimSpace(fmt.Sprint(s.Dims, " ", s.DType))}
	if s.FLOPs > 0 {
		parts = append(parts, figure(s.FLOPs*perNS/1e3)+" TFLOP/s")
	}
	if !s.FewerExperts() {
		parts = append(parts, figure(s.Bytes*perNS)+" GB/s")
	}
	if efficiency, known := s.Efficiency(); known {
		_, bound := s.Ideal()
		parts = append(parts, fmt.Sprintf("%s of the %s roofline", table.FormatPercent(100*efficiency), bound))
	}
	if s.Calls > 1 {
		parts = append(parts, "averaged over "+table.Plural(s.Calls, "call"))
	}
	return strings.Join(parts, " · ")
}

func describePart(part *comm.Part) string {
	parts := []string{string(part.Form.Kind)}
	if part.Collective != nil {
		parts[0] += " in " + part.Collective.Group.Label()
	}
	if part.Bytes > 0 {
		parts = append(parts, table.FormatBytes(part.Bytes))
	}
	if last, wait := part.Awaited(); last != nil && wait > 0 {
		parts = append(parts, fmt.Sprintf("waited %s for rank %d", table.FormatDuration(wait), last.Rank))
	}
	return strings.Join(parts, " · ")
}

func (t *Timeline) placeCalls() callPlaces {
	_, firsts := comm.SummariseWithEvents(t.x)
	c := callPlaces{slices.Repeat([]timeline.Place{timeline.Nowhere}, len(firsts)), map[timeline.Place]int{}}
	if len(firsts) == 0 {
		return c
	}
	callOf := map[int]int{} // by the event's position
	for call, first := range firsts {
		callOf[first.Position] = call
	}
	note := func(position int, p timeline.Place) {
		if call, isCall := callOf[position]; isCall && p != timeline.Nowhere {
			c.places[call], c.callAt[p] = p, call
		}
	}
	for id := range index.WorkID(len(t.x.Work)) {
		if class := t.x.Work[id].Class; !class.IsCompute() {
			note(t.x.WorkEventIndex(id), t.PlaceOfWork(id))
		}
	}
	for id := range comm.OnHost(t.x) {
		note(t.x.EventIndex(id), t.PlaceOfNode(id))
	}
	return c
}

func (t *Timeline) partAt(p timeline.Place) *comm.Part {
	if t.trace == nil || t.isPredicted || len(t.trace.parts) == 0 {
		return nil
	}
	if call, isCall := t.calls().callAt[p]; isCall {
		return t.trace.parts[call]
	}
	return nil
}

// PlaceOfCall returns where the call of a Peer is drawn, or Nowhere.
func (t *Timeline) PlaceOfCall(call int) timeline.Place {
	if places := t.calls().places; call >= 0 && call < len(places) {
		return places[call]
	}
	return timeline.Nowhere
}

// A Peer is another rank's call in the same collective, or at the other end of a message.
type Peer struct {
	Trace, Call, Rank int
	Kind              comm.Kind
	Lag, Duration     int64 // Lag is how much later it began
}

// Peers returns those of the slice at a place, if it is communication.
func (t *Timeline) Peers(p timeline.Place) (peers []Peer) {
	part := t.partAt(p)
	if part == nil {
		return nil
	}
	others := part.Partners
	if part.Collective != nil {
		others = part.Collective.Parts
	}
	for _, other := range others {
		if trace, call := other.Position(); other != part {
			peers = append(peers, Peer{t.viewing.matched[trace], call, other.Rank, other.Form.Kind, part.Lag(other), other.Duration})
		}
	}
	return peers
}

// Links returns keys that the slice at a place shares with its Peers: one for
// its collective, or one for each of its messages.
func (t *Timeline) Links(p timeline.Place) (keys []string) {
	part := t.partAt(p)
	if part == nil {
		return nil
	}
	keyOf := func(part *comm.Part) string {
		trace, call := part.Position()
		return fmt.Sprint(trace, ".", call)
	}
	if part.Collective != nil {
		return []string{keyOf(part.Collective.Parts[0])}
	}
	for _, partner := range part.Partners {
		a, b := keyOf(part), keyOf(partner)
		keys = append(keys, min(a, b)+"-"+max(a, b))
	}
	return keys
}

// Gaps returns the longest idle gaps in the steps that were chosen.
func (t *Timeline) Gaps(limit int) []timeline.Gap {
	var windows interval.Set
	if chosen := t.x.ChooseSteps(t.options.Steps); !chosen.IsAll() {
		for _, step := range chosen.Chosen(t.x.Steps) {
			windows = windows.Append(step.Window)
		}
		if len(windows) == 0 {
			return nil
		}
	}
	return t.Layout.Gaps(limit, windows)
}
