package depgraph

import (
	"iter"

	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A stream's tail at some host time is the last work that it had been given. Syncs and
// events wait for tails. There can be a stream for every few kernels, so tails are found
// among the work in order of end, by skipping whole stretches of it that have none.

// A tenure is the host time after since, up to and including until.
type tenure struct{ since, until int64 }

func (t tenure) holds(time int64) bool { return t.since < time && time <= t.until }

// tenureOf returns when work is its stream's tail.
func (s *streams) tenureOf(id index.WorkID) tenure {
	if next := s.next[id]; next != index.NoWork {
		return tenure{s.since[id], s.since[next]}
	}
	return tenure{s.since[id], forever}
}

// fanOut is how many entries of one level of streams.hulls an entry of the next covers.
const fanOut = 8

func (s *streams) buildHulls() {
	count, at := len(s.byEnd), func(i int) tenure { return s.tenureOf(s.byEnd[i]) }
	for count >= fanOut {
		level := make([]tenure, count/fanOut)
		for i := range level {
			level[i] = at(i * fanOut)
			for j := 1; j < fanOut; j++ {
				t := at(i*fanOut + j)
				level[i] = tenure{min(level[i].since, t.since), max(level[i].until, t.until)}
			}
		}
		s.hulls, count, at = append(s.hulls, level), len(level), func(i int) tenure { return level[i] }
	}
}

// tails yields the streams' tails at host time t that end after from and by to, the last to end first.
func (s *streams) tails(t, from, to int64) iter.Seq[index.WorkID] {
	return func(yield func(index.WorkID) bool) {
		for end := len(s.endedBy(to)); end > 0 && s.work[s.byEnd[end-1]].End > from; {
			skipped := 1
			for _, level := range s.hulls {
				if size := skipped * fanOut; end%size == 0 && !level[end/size-1].holds(t) {
					skipped = size
				} else {
					break
				}
			}
			end -= skipped
			if id := s.byEnd[end]; skipped == 1 && s.tenureOf(id).holds(t) && !yield(id) {
				return
			}
		}
	}
}

// lastTail returns the first of tails that suits, or NoWork.
func (s *streams) lastTail(t, from, to int64, suits func(*index.Work) bool) index.WorkID {
	for id := range s.tails(t, from, to) {
		if suits(&s.work[id]) {
			return id
		}
	}
	return index.NoWork
}
