package criticalpath

import (
	"cmp"
	"math"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
)

// A JobPath is the critical path across ranks, summed over the averaged steps of all
// of them. Divided by Steps, each of its maps adds up to the mean step.
type JobPath struct {
	Classes     depgraph.CauseTimes
	Names       map[Label]int64
	Ranks       map[int][depgraph.SideCount]int64 // the time that it spends on each
	Time, Steps int64
	Waiting     int64 // of the ranks' own paths, for other ranks
}

func newJobPath() *JobPath {
	return &JobPath{Names: map[Label]int64{}, Ranks: map[int][depgraph.SideCount]int64{}}
}

func (p *JobPath) add(rank int, label Label, time int64) {
	if time == 0 {
		return
	}
	sides := p.Ranks[rank]
	sides[label.Class.Side()] += time
	p.Ranks[rank] = sides
	p.Classes[label.Class] += time
	p.Names[label] += time
	p.Time += time
}

// AcrossRanks joins the ranks' own paths into the job's. matched comes from the
// Collectives of these summaries. It also returns copies of them, in which the waits for
// other ranks are told apart and, if they are detailed, the job's path is marked.
//
// It goes back along a rank's path until that waits in a collective or a message. The
// time since the last rank arrived is the transfer. Before that, the job was waiting
// for that rank, so the walk goes on along the chain that led to its arrival. Only
// differences between times on one rank are used, and the lag between a message's ends.
//
// A walk starts at the end of each rank's steps, and is as long as they are. The walks
// of linked ranks merge at their first collective, and ranks that nothing links count
// equally. So the path is as long as the mean step that every command gives.
func AcrossRanks(traces []pertrace.Result[Summary], matched *comm.Result) (own []pertrace.Result[Summary], path *JobPath) {
	own, path = slices.Clone(traces), newJobPath()
	tracks := newTracks(own, matched)
	for i := range own {
		t, s := &tracks[i], &own[i].Value
		waiting := t.nameWaits(s)
		if !t.counts {
			continue
		}
		path.Steps, path.Waiting = path.Steps+int64(s.Averaged), path.Waiting+waiting
		if len(t.List) == 0 { // it has no calls
			for label, time := range s.Names {
				path.add(t.rank, label, time)
			}
		}
		for _, end := range t.Ends {
			path.walk(t, end)
		}
	}
	for i := range tracks {
		t := &tracks[i]
		for label, time := range t.total() {
			path.add(t.rank, t.Labels[label], time)
		}
		own[i].Value.Route = t.route()
	}
	return own, path
}

// A track is one trace's pieces, with what the walks have taken of them.
type track struct {
	*Pieces
	rank      int
	waitedFor Label
	counts    bool                // its steps are the job's
	arrivals  []arrival           // by call
	taken     []int64             // by piece
	spans     []interval.Interval // by piece, with Runs: from the first moment taken to the last
}

// An arrival is when the last other rank reached a call, by this rank's clock.
type arrival struct {
	time  int64
	on    *track // nil if the call waited for none
	entry int32  // the piece there that led to it, or none
}

func newTracks(traces []pertrace.Result[Summary], matched *comm.Result) []track {
	counted := map[*event.Meta]bool{}
	for _, c := range pertrace.WithSteps(traces, func(s Summary) index.StepSource { return s.StepSource }) {
		counted[c.Meta] = true
	}
	tracks := make([]track, len(traces))
	for i := range traces {
		c, pieces := &traces[i], &traces[i].Value.Pieces
		tracks[i] = track{
			Pieces: pieces, rank: c.Rank, waitedFor: waitFor(c.Rank), counts: counted[c.Meta],
			arrivals: make([]arrival, len(pieces.Entries)), taken: make([]int64, len(pieces.List)), spans: make([]interval.Interval, len(pieces.Runs)),
		}
	}
	for _, rank := range matched.Ranks {
		for i := range rank.Parts {
			part := &rank.Parts[i]
			if last, wait := part.Awaited(); last != nil {
				trace, call := part.Position()
				other, otherCall := last.Position()
				a := arrival{part.Start + wait, &tracks[other], none}
				if a.on.counts {
					a.entry = a.on.Entries[otherCall]
				}
				tracks[trace].arrivals[call] = a
			}
		}
	}
	return tracks
}

// arrivalAt returns the arrival for which a piece begins by waiting, or nil.
func (t *track) arrivalAt(piece *Piece) *arrival {
	if piece.Call == none {
		return nil
	}
	if a := &t.arrivals[piece.Call]; a.on != nil && a.time > piece.Start {
		return a
	}
	return nil
}

// A place is a moment in a piece, after its start.
type place struct {
	*track
	piece int32
	now   int64
}

func (t *track) endOf(piece int32) place {
	if piece == none {
		return place{t, none, 0}
	}
	return place{t, piece, t.List[piece].End}
}

// mostJumps in no time are taken for a cycle, which only calls that were matched wrongly can make.
const mostJumps = 16

// walk takes the job's path for a run of one trace's steps, which ends with a piece.
//
// Where it comes to a time that another rank's steps do not cover, as before that rank's
// first, it goes on along the path of the trace where it began. If that is waiting then,
// the time stays RankWait.
func (p *JobPath) walk(home *track, end int32) {
	start := end
	for home.List[start].Previous != none {
		start = home.List[start].Previous
	}
	at, homePiece := home.endOf(end), end
	begin := home.List[start].Start
	for left, jumps := at.now-begin, 0; left > 0; {
		if at.piece == none {
			for home.List[homePiece].Start >= begin+left {
				homePiece = home.List[homePiece].Previous
			}
			at = place{home, homePiece, begin + left}
		}
		piece := &at.List[at.piece]
		from, next := piece.Start, at.endOf(piece.Previous)
		switch a := at.arrivalAt(piece); {
		case a == nil:
		case a.time < at.now || a.time == at.now && a.entry != none && jumps < mostJumps:
			from, next = a.time, place{at.track, at.piece, a.time}
			if a.entry != none {
				next = a.on.endOf(a.entry)
			}
		default:
			time := min(at.now-from, left)
			p.add(at.rank, a.on.waitedFor, time)
			at, left, jumps = next, left-time, 0
			continue
		}
		time := min(at.now-from, left)
		at.take(time)
		at, left, jumps = next, left-time, jumps+1
		if time > 0 {
			jumps = 0
		}
	}
}

// take counts the time that ends at a place.
func (at place) take(time int64) {
	at.taken[at.piece] += time
	if at.Runs == nil || time == 0 {
		return
	}
	span := interval.Interval{Start: at.now - time, End: at.now}
	if known := at.spans[at.piece]; known.Length() > 0 {
		span = interval.Interval{Start: min(span.Start, known.Start), End: max(span.End, known.End)}
	}
	at.spans[at.piece] = span
}

// total returns the time that the walks have taken, by label. A walk nearly always takes
// a whole piece; a part of one, such as its last, has each label in proportion.
func (t *track) total() []int64 {
	times := make([]int64, len(t.Labels))
	for i, taken := range t.taken {
		if taken == 0 {
			continue
		}
		length := t.List[i].Length()
		whole, part := taken/length, taken%length
		var sum, given int64
		for label, time := range t.timesOf(int32(i)) {
			sum += time
			share := int64(math.Round(float64(part)*(float64(sum)/float64(length)))) - given
			times[label] += whole*time + share
			given += share
		}
	}
	return times
}

// route returns the runs that some walk has taken, in time order and without overlap.
func (t *track) route() (route []Run) {
	var taken []Run
	for i, span := range t.spans {
		for _, run := range t.Runs[i] {
			if run.Interval = run.Clip(span); run.Length() > 0 {
				taken = append(taken, run)
			}
		}
	}
	slices.SortStableFunc(taken, func(a, b Run) int { return cmp.Compare(a.Start, b.Start) })
	for _, run := range taken {
		if n := len(route); n > 0 {
			run.Start = max(run.Start, route[n-1].End)
		}
		route = appendRun(route, run)
	}
	return route
}
