package job

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"github.com/kinetrace/kinetrace/internal/engine/hostmemory"
)

// Memory lets workers load only as many traces at once as fit.
//
// A file's size says little: compression varies tenfold, gzip's stated size wraps
// at 4 GB, and a pipe has none. So a worker extrapolates from the part that it has
// read, claims that much, and revises the claim as it goes. It pauses while
// its claim does not fit beside the heap, which holds whatever requests and the
// cache have kept. The earliest claim always goes on in the end.
type Memory struct {
	limit   func() int64 // of the heap
	heap    func() int64
	reclaim func() bool

	mu      sync.Mutex
	claims  []*claim      // earliest first
	changed chan struct{} // closed when a claim ends or pauses
}

// A claim is one worker's.
type claim struct {
	more   int64 // what it will need beyond what it has loaded
	paused bool
}

const (
	// workerBytes are for a worker's buffers and decoders.
	workerBytes = 16 << 20
	// analysisBytes is what an index and the analyses take for each event.
	analysisBytes = 250
)

// NewMemory returns a Memory of limit bytes, or with a limit of 0, of what the process may
// use. If reclaim is not nil, it drops something that is merely kept, and reports whether it could.
func NewMemory(limit int64, reclaim func() bool) *Memory {
	m := &Memory{limit: MemoryLimit, heap: heapBytes, reclaim: reclaim, changed: make(chan struct{})}
	if limit > 0 {
		m.limit = func() int64 { return limit }
	}
	return m
}

var lastLimit struct {
	sync.Mutex
	bytes int64
	at    time.Time
}

// MemoryLimit returns how large the heap may grow: GOMEMLIMIT if that is set,
// and otherwise most of what the process has and could take now.
func MemoryLimit() int64 {
	if given := debug.SetMemoryLimit(-1); given != math.MaxInt64 {
		return given
	}
	lastLimit.Lock()
	defer lastLimit.Unlock()
	if time.Since(lastLimit.at) > time.Second/4 {
		own := metric("/memory/classes/total:bytes") - metric("/memory/classes/heap/released:bytes")
		lastLimit.bytes, lastLimit.at = (own+hostmemory.Available())/5*4, time.Now()
	}
	return lastLimit.bytes
}

func heapBytes() int64 { return metric("/memory/classes/heap/objects:bytes") }

func metric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(min(sample[0].Value.Uint64(), math.MaxInt64))
}

// workers returns how many of the wanted workers have room for their buffers.
func (m *Memory) workers(wanted int) int {
	if wanted <= 1 {
		return wanted
	}
	return int(max(1, min(int64(wanted), (m.limit()-m.heap())/(2*workerBytes))))
}

// stillNeeded extrapolates from the share of a file that has been read.
func stillNeeded(events int, loaded int64, share float64) int64 {
	return int64(min(float64(loaded+analysisBytes*int64(events))/share, 1<<50)) - loaded
}

// holds reports whether the heap, without its garbage, leaves room for more bytes.
func (m *Memory) holds(more int64) bool {
	if m.heap()+more > m.limit() {
		runtime.GC()
	}
	return m.heap()+more <= m.limit()
}

// revise sets what a claim still needs, and waits until it may go on. It reports
// whether the claim fits. One that does not is the only one that runs.
func (m *Memory) revise(ctx context.Context, c *claim, more int64) (fits bool, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Contains(m.claims, c) {
		m.claims = append(m.claims, c)
	}
	c.more = more
	defer func() { c.paused = false }()
	for !m.fits(c) {
		if m.reclaim != nil && m.reclaim() {
			runtime.GC()
			continue
		}
		if m.claims[0] == c && !slices.ContainsFunc(m.claims[1:], func(other *claim) bool { return !other.paused }) {
			return false, nil
		}
		if !c.paused {
			c.paused = true
			m.announce()
		}
		changed := m.changed
		m.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		m.mu.Lock()
		if err := ctx.Err(); err != nil {
			return false, err
		}
	}
	return true, nil
}

// fits counts the claims that run, and those that have waited longer.
func (m *Memory) fits(c *claim) bool {
	need, isLater := m.heap(), false
	for _, other := range m.claims {
		if !isLater || !other.paused {
			need += other.more
		}
		isLater = isLater || other == c
	}
	return need <= m.limit()
}

// end gives up a claim, once its worker has let go of the trace.
func (m *Memory) end(c *claim) {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.Index(m.claims, c)
	if i < 0 {
		return
	}
	if slices.ContainsFunc(m.claims, func(other *claim) bool { return other.paused }) {
		runtime.GC() // or the trace would still count against them
	}
	m.claims = slices.Delete(m.claims, i, i+1)
	m.announce()
}

func (m *Memory) announce() {
	close(m.changed)
	m.changed = make(chan struct{})
}
