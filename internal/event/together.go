package event

import (
	"slices"
	"sync"

	"github.com/kinetrace/kinetrace/internal/base/relay"
)

// Together runs independent tasks, in order and on as many cores as the trace
// was loaded with, and waits for them. Calls may nest.
func (t *Trace) Together(tasks ...func()) { t.Each(len(tasks), func(i int) { tasks[i]() }) }

// Each is Together for the tasks 0 to count-1.
func (t *Trace) Each(count int, task func(i int)) {
	if t.cores.count > 1 && count > 1 {
		t.cores.run(&taskGroup{task: task, count: count, done: make(chan struct{})})
		return
	}
	for i := range count {
		task(i)
	}
}

// EachRun is Each for many small tasks: it divides 0 to count-1 into runs, one for each core.
func (t *Trace) EachRun(count int, task func(first, end int)) {
	const shortest = 1 << 12
	runs := max(1, min(t.cores.count, count/shortest))
	t.Each(runs, func(i int) { task(count*i/runs, count*(i+1)/runs) })
}

// A corePool shares some cores among groups of tasks. A core that falls idle joins
// whichever group still has tasks, so nested groups keep every core busy.
type corePool struct {
	count int

	mutex sync.Mutex
	lent  int          // how many are at work besides the first caller's
	open  []*taskGroup // those with tasks that have not started, oldest first
}

type taskGroup struct {
	task           func(i int)
	count, started int
	workers        int
	done           chan struct{}
	panicked       relay.Panic
}

func (p *corePool) run(g *taskGroup) {
	p.mutex.Lock()
	p.open = append(p.open, g)
	g.workers++
	first := p.take(g)
	p.lendIdleCores()
	p.mutex.Unlock()
	p.work(g, first)
	<-g.done
	g.panicked.Resume()
}

// take returns the next task of an open group.
func (p *corePool) take(g *taskGroup) int {
	g.started++
	if g.started == g.count {
		p.open = slices.DeleteFunc(p.open, func(other *taskGroup) bool { return other == g })
	}
	return g.started - 1
}

func (p *corePool) lendIdleCores() {
	for p.lent < p.count-1 && len(p.open) > 0 {
		g := p.open[0]
		p.lent++
		g.workers++
		go p.work(g, p.take(g))
	}
}

// work runs a group's tasks, from one that it has taken, until none is left. The
// last worker to finish leaves its core to the group's caller.
func (p *corePool) work(g *taskGroup, task int) {
	for {
		g.panicked.Catch(func() { g.task(task) })
		p.mutex.Lock()
		if g.started == g.count {
			break
		}
		task = p.take(g)
		p.mutex.Unlock()
	}
	defer p.mutex.Unlock()
	g.workers--
	if g.workers == 0 {
		close(g.done)
		return
	}
	p.lent--
	p.lendIdleCores()
}
