package annotate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/event"
)

// maxLanesTried keeps the layout linear even if thousands of events overlap.
// No GPU runs this many kernels at once.
const maxLanesTried = 256

// A planner turns a survey into edits.
type planner struct {
	*Survey
	options  Options
	result   Result
	edits    []edit
	appended [][]byte

	replaying map[event.ID]bool   // the devices that have graphed events
	earlier   map[namedLane]*lane // the overflow lanes of an earlier run
	nextFree  map[*lane]int64     // where the search for a free number resumes
}

type namedLane struct {
	pid  event.ID
	name string
}

var overflowName = lazy.Regexp(`^stream \d+ overlap \d+$`)

// layOut gives each graphed event its lane and its start.
func (p *planner) layOut() {
	byTime := make([]*graphed, len(p.graphed))
	for i := range p.graphed {
		g := &p.graphed[i]
		stream := p.options.DefaultStream
		if label := p.options.Labels.Label(g.node); label != nil && label.HasStream {
			stream = label.Stream
		}
		g.to = p.lane(event.Lane{Pid: g.from.id.Pid, Tid: event.ID{Number: stream}})
		g.to.spellLike(g.from)
		g.to.isTarget, p.replaying[g.from.id.Pid] = true, true
		g.from.originalGraphed, byTime[i] = append(g.from.originalGraphed, g), g
	}
	for _, l := range p.ordered {
		l.prepare()
		slices.SortStableFunc(l.originalGraphed, func(a, b *graphed) int { return cmp.Compare(a.start, b.start) })
		p.noteEarlierOverflow(l)
	}
	slices.SortFunc(byTime, func(a, b *graphed) int {
		return cmp.Or(cmp.Compare(a.recorded, b.recorded), cmp.Compare(b.end, a.end), cmp.Compare(a.index, b.index))
	})
	for _, g := range byTime {
		p.place(g)
	}
	for _, l := range p.ordered {
		slices.Sort(l.starts)
	}
}

// noteEarlierOverflow lets a lane that an earlier run made serve again, or
// takes its name away if labels now ask for its number.
func (p *planner) noteEarlierOverflow(l *lane) {
	switch {
	case !overflowName().MatchString(l.name):
	case l.isTarget:
		p.unname(l)
	default:
		p.earlier[namedLane{l.id.Pid, l.name}] = l
	}
}

func (p *planner) place(g *graphed) {
	home := g.to
	start, ok := home.fit(g, p.options.MaxShift)
	for i := max(0, len(home.overflows)-maxLanesTried); !ok; i++ {
		if i == len(home.overflows) {
			home.overflows = append(home.overflows, p.newOverflow(home))
		}
		g.to = home.overflows[i]
		start, ok = g.to.fit(g, p.options.MaxShift)
	}
	g.newStart, g.to.starts = start, append(g.to.starts, start)
	if g.end > start {
		g.to.busyUntil = g.end
	}
	if start != g.start {
		p.result.Shifted++
	}
	move(g.from, g.to)
	switch g.to {
	case g.from:
	case home:
		p.result.Moved++
	default:
		p.result.Separated++
	}
}

// newOverflow returns a lane whose number no stream of the device has.
func (p *planner) newOverflow(home *lane) *lane {
	name := fmt.Sprintf("stream %s overlap %d", home.id.Tid, len(home.overflows)+1)
	l := p.earlier[namedLane{home.id.Pid, name}]
	for l == nil {
		p.nextFree[home]++
		id := event.Lane{Pid: home.id.Pid, Tid: event.ID{Number: home.id.Tid.Number + p.nextFree[home]}}
		if p.lanes[id] == nil {
			l = p.lane(id)
			l.prepare()
			l.spellLike(home)
			l.sortIndex = home.sortIndex // viewers break the tie by name or number
		}
	}
	l.overflowName = name
	return l
}

// move records that an event changes its lane, or with a nil to, is removed.
func move(from, to *lane) {
	if from == to {
		return
	}
	from.events, from.lost = from.events-1, true
	if to != nil {
		to.events++
	}
}

// nameLanes names the lanes that graphed events are on, and forgets those that
// the plan has emptied.
func (p *planner) nameLanes() {
	for _, l := range p.ordered {
		switch {
		case l.events == 0 && l.lost:
			p.unname(l)
			p.result.LanesEmptied++
		case l.events > 0 && l.name == "" && (l.isTarget || l.overflowName != ""):
			p.appended = append(p.appended, l.naming()...)
			p.result.LanesNamed++
		}
	}
}

func (p *planner) unname(l *lane) {
	for _, index := range l.metadata {
		p.edits = append(p.edits, edit{index: index, drop: true})
	}
	l.metadata, l.name, l.hasSortIndex, l.sortIndex = nil, "", false, l.id.Tid.Number
}
