package depgraph

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/base/list"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// longAgo comes before every time in a trace, and can be subtracted from one.
const longAgo = math.MinInt64 / 2

// forever comes after every time in a trace.
const forever = math.MaxInt64

// searchDepth is how many candidates an inference looks at.
const searchDepth = 64

type streamKey struct{ device, stream int64 }

func streamOf(w *index.Work) streamKey { return streamKey{w.Device, w.Stream} }

// streams finds work by its place on a stream, or by when it ends.
type streams struct {
	work   []index.Work
	nodes  []index.Node
	queues map[streamKey][]index.WorkID
	byEnd  []index.WorkID
	// These are by WorkID.
	since []int64        // a host time by which it was launched
	next  []index.WorkID // on its stream
	// hulls[n][i] covers the tenures of the ith stretch of fanOut^(n+1) in byEnd.
	hulls [][]tenure
}

// addDevices fills in all but work and nodes.
func (s *streams) addDevices(devices []index.Device) {
	s.queues, s.byEnd = map[streamKey][]index.WorkID{}, make([]index.WorkID, 0, len(s.work))
	s.since, s.next = make([]int64, len(s.work)), make([]index.WorkID, len(s.work))
	for _, device := range devices {
		s.addQueues(device)
		s.byEnd = append(s.byEnd, device.Work...)
	}
	list.SortRuns(s.byEnd, func(a, b *index.WorkID) int { return s.compareEnds(*a, *b) })
	s.buildHulls()
}

func (s *streams) addQueues(device index.Device) {
	type queue struct {
		first  index.WorkID
		length int
	}
	var queues list.Tally[int64, queue] // by stream
	// What runs before the first recorded launch does was launched before the trace began.
	early := slices.IndexFunc(device.Work, func(id index.WorkID) bool { return s.work[id].Launch != index.NoNode })
	for i, id := range slices.Backward(device.Work) {
		q, since := queues.Row(s.work[id].Stream, queue{first: index.NoWork}), s.launchTime(id)
		if i < early || early < 0 {
			since = longAgo
		} else if q.first != index.NoWork {
			since = min(since, s.since[q.first]) // a stream keeps order, so work was launched no later than what follows it
		}
		s.since[id], s.next[id], *q = since, q.first, queue{id, q.length + 1}
	}
	for i, q := range queues.Rows {
		work := make([]index.WorkID, 0, q.length)
		for id := q.first; id != index.NoWork; id = s.next[id] {
			work = append(work, id)
		}
		s.queues[streamKey{device.ID, queues.Keys[i]}] = work
	}
}

func (s *streams) sortedStreams() []streamKey {
	return slices.SortedFunc(maps.Keys(s.queues), func(a, b streamKey) int {
		return cmp.Or(cmp.Compare(a.device, b.device), cmp.Compare(a.stream, b.stream))
	})
}

// launchTime returns when work was launched; if that is unknown, its start.
func (s *streams) launchTime(id index.WorkID) int64 { return s.work[id].Call.Start }

// around returns the last work given to a stream before host time t, and the next.
func (s *streams) around(stream streamKey, t int64) (before, after index.WorkID) {
	queue := s.queues[stream]
	at := sort.Search(len(queue), func(i int) bool { return s.since[queue[i]] >= t })
	before, after = index.NoWork, index.NoWork
	if at > 0 {
		before = queue[at-1]
	}
	if at < len(queue) {
		after = queue[at]
	}
	return before, after
}

// endedBy returns the work that ends by time t, in order of end.
func (s *streams) endedBy(t int64) []index.WorkID {
	if t == forever {
		return s.byEnd
	}
	return s.byEnd[:sort.Search(len(s.byEnd), func(i int) bool { return s.work[s.byEnd[i]].End > t })]
}

// lastToEnd returns the work that ends last after from and by to, among what suits.
func (s *streams) lastToEnd(from, to int64, suits func(index.WorkID) bool) index.WorkID {
	return s.lastOf(s.endedBy(to), from, suits)
}

func (s *streams) lastOf(ended []index.WorkID, from int64, suits func(index.WorkID) bool) index.WorkID {
	for _, id := range slices.Backward(ended[max(0, len(ended)-searchDepth):]) {
		if s.work[id].End <= from {
			break
		}
		if suits(id) {
			return id
		}
	}
	return index.NoWork
}

// endOf returns when work ends; NoWork ended before everything.
func (s *streams) endOf(id index.WorkID) int64 {
	if id == index.NoWork {
		return longAgo
	}
	return s.work[id].End
}

func (s *streams) compareEnds(a, b index.WorkID) int {
	if order := cmp.Compare(s.endOf(a), s.endOf(b)); order != 0 {
		return order
	}
	return cmp.Compare(a, b)
}

// later returns whichever work ends later.
func (s *streams) later(a, b index.WorkID) index.WorkID {
	if s.compareEnds(a, b) < 0 {
		return b
	}
	return a
}
