package stragglers

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A Place is where the host was. Any of its names can be empty.
type Place struct {
	What       string // the innermost op, call or frame
	Line       string // the innermost frame of the user's own
	Annotation string // the innermost that is not a step
	InLoader   bool
}

// A PlaceUse is the host's time in a place.
type PlaceUse struct {
	Place int32 // position in Summary.Places
	Time  int64
}

// placesKept is how many places a step keeps. One that holds a delay worth
// reporting is among the longest.
const placesKept = 24

type placeKey struct {
	what, line, annotation int // name ids
	inLoader               bool
}

type placeTime struct {
	what, line, annotation index.NodeID
	inLoader               bool
	time                   int64
}

// A placeCounter adds up one step's host time by place.
type placeCounter struct {
	x     *index.Index
	slots map[placeKey]int
	times []placeTime
	ids   map[Place]int32
	known map[placeKey]int32 // the ids again, without the cost of the names
	all   []Place
	// This is a sampling profiler over the trace: once in each tick, the place that
	// the host is in gets the whole tick. Most short ops need no look-up that way.
	tick, unspent int64
	host          *index.HostSampler
}

const ticksPerStep = 250

func (c *placeCounter) begin(step int64) { c.tick, c.unspent = max(1, step/ticksPerStep), 0 }

func newPlaceCounter(x *index.Index) *placeCounter {
	return &placeCounter{x: x, host: x.SampleHost(), slots: map[placeKey]int{}, ids: map[Place]int32{}, known: map[placeKey]int32{}}
}

func (c *placeCounter) add(s index.Stretch, time int64) {
	c.unspent += time
	if c.unspent >= c.tick {
		c.addTicks(s, c.unspent-c.unspent%c.tick)
		c.unspent %= c.tick
	}
}

func (c *placeCounter) addTicks(s index.Stretch, time int64) {
	c.count(placeTime{innermost(s), c.x.Focus(s.Frame), c.x.Focus(s.Annotation), false, time})
}

// sample adds a span of the main thread's time, looking only where ticks end.
func (c *placeCounter) sample(span interval.Interval) {
	for span.Length() >= c.tick-c.unspent {
		t := span.Start + c.tick - c.unspent
		// One look serves every tick that ends in the same stretch.
		s := c.host.From(t - 1)
		further := (min(s.End, span.End) - t) / c.tick * c.tick
		c.addTicks(s, c.tick+further)
		span.Start, c.unspent = t+further, 0
	}
	c.unspent += span.Length()
}

func (c *placeCounter) addLoader(s index.Stretch, loader index.NodeID) {
	if inner := c.x.Focus(s.Annotation); inner != index.NoNode && c.x.Nodes[inner].Start >= c.x.Nodes[loader].Start {
		loader = inner
	}
	c.count(placeTime{innermost(s), c.x.Focus(s.Frame), loader, true, s.Length()})
}

func innermost(s index.Stretch) index.NodeID {
	if s.Op != index.NoNode {
		return s.Op
	}
	return s.Frame
}

func (c *placeCounter) keyOf(p placeTime) placeKey {
	return placeKey{c.x.NameID(p.what), c.x.NameID(p.line), c.x.NameID(p.annotation), p.inLoader}
}

func (c *placeCounter) count(p placeTime) {
	key := c.keyOf(p)
	if slot, seen := c.slots[key]; seen {
		c.times[slot].time += p.time
		return
	}
	c.slots[key], c.times = len(c.times), append(c.times, p)
}

// take returns the longest places of the step, and forgets them.
func (c *placeCounter) take() []PlaceUse {
	slices.SortStableFunc(c.times, func(a, b placeTime) int { return cmp.Compare(b.time, a.time) })
	uses := make([]PlaceUse, min(len(c.times), placesKept))
	for i := range uses {
		uses[i] = PlaceUse{c.idOf(c.times[i]), c.times[i].time}
	}
	clear(c.slots)
	c.times = c.times[:0]
	return uses
}

// idOf returns a position in all.
func (c *placeCounter) idOf(p placeTime) int32 {
	key := c.keyOf(p)
	id, seen := c.known[key]
	if seen {
		return id
	}
	place := Place{c.name(p.what), c.name(p.line), c.name(p.annotation), p.inLoader}
	if id, seen = c.ids[place]; !seen {
		id = int32(len(c.all))
		c.ids[place], c.all = id, append(c.all, place)
	}
	c.known[key] = id
	return id
}

// name drops an object's address, which differs from rank to rank.
func (c *placeCounter) name(id index.NodeID) string {
	return unique.Make(event.WithoutAddress(c.x.Name(id))).Value()
}

// Names returns the distinct names of a place, from the inside out.
func (p Place) Names() []string {
	return slices.DeleteFunc(slices.Compact([]string{p.What, p.Line, p.Annotation}), func(name string) bool { return name == "" })
}

func (p Place) String() string {
	p.What, p.Annotation = event.WithoutEnumerate(p.What), event.WithoutEnumerate(p.Annotation)
	return strings.Join(p.Names(), " in ")
}
