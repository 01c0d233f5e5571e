package timeline

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// launches orders work by the node that launched it. A node's descendants follow
// it, so all that it launched is then one run.
type launches struct {
	work       []index.WorkID
	timeBefore []int64 // the durations of the work before each position
	backward   []index.ThreadID
}

// A run is positions in launches.work.
type run struct{ first, end int }

// launcherOf returns the launch of work, or its op where the profiler files the launch under another thread.
func (l *Layout) launcherOf(id index.WorkID) index.NodeID {
	w := &l.x.Work[id]
	if w.Misfiled {
		return w.Op
	}
	return w.Launch
}

func (l *Layout) sortLaunches() launches {
	all := launches{work: make([]index.WorkID, len(l.x.Work)), timeBefore: make([]int64, len(l.x.Work)+1)}
	for i := range all.work {
		all.work[i] = index.WorkID(i)
	}
	slices.SortFunc(all.work, func(a, b index.WorkID) int {
		return cmp.Or(cmp.Compare(l.launcherOf(a), l.launcherOf(b)), cmp.Compare(a, b))
	})
	for i, id := range all.work {
		all.timeBefore[i+1] = all.timeBefore[i]
		if l.x.Work[id].OnTimeline {
			all.timeBefore[i+1] += l.timeOfWork(id).Length()
		}
	}
	for i, thread := range l.x.Threads {
		if thread.IsBackward {
			all.backward = append(all.backward, index.ThreadID(i))
		}
	}
	return all
}

// launchedIn returns the work launched inside a host slice. An annotation or a frame
// of the main thread also has what autograd launched while it waited.
func (l *Layout) launchedIn(id index.NodeID) (runs []run) {
	x, n, all := l.x, &l.x.Nodes[id], l.launches()
	from := func(node index.NodeID) int {
		return sort.Search(len(all.work), func(i int) bool { return l.launcherOf(all.work[i]) >= node })
	}
	if n.Kind != event.Annotation && n.Kind != event.Python {
		return []run{{from(id), from(n.Next)}}
	}
	threads := []index.ThreadID{n.Thread}
	if n.Thread == x.MainThread {
		threads = append(threads, all.backward...)
	}
	for _, thread := range threads {
		first, end := x.Range(thread, index.Ops)
		startingAt := func(t int64) index.NodeID {
			return first + index.NodeID(sort.Search(int(end-first), func(i int) bool { return x.Nodes[int(first)+i].Start >= t }))
		}
		runs = append(runs, run{from(startingAt(n.Start)), from(startingAt(n.End))})
	}
	return runs
}
