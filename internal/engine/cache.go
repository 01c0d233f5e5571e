package engine

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/importer"
	"github.com/kinetrace/kinetrace/internal/model/index"
)

// A cache keeps traces and their indexes in memory.
//
// A trace that is in use is never dropped. The others go, least recently used
// first, while the total is over the budget. That is checked before a trace is
// read, so a trace that is merely kept never adds to the memory needed for
// reading the next one.
type cache struct {
	budget int64

	mu      sync.Mutex
	entries map[cacheKey]*entry
	bytes   int64 // the sum over entries
	clock   int64 // counts uses
}

type cacheKey struct {
	path string
	// owner is set for a file without a version, such as standard input. No other
	// job can tell whether it has the same bytes.
	owner *Job
}

// An entry is one file's trace, with its latest index.
type entry struct {
	// The cache's mutex guards these.
	users   int
	lastUse int64
	bytes   int64

	// Whoever has put a token in busy may use the rest. Unlike a mutex, it lets
	// a cancelled request stop waiting.
	busy     chan struct{}
	version  string // of the file, and of the options that it was read with
	named    bool   // a file given by name is accepted more readily than one found in a folder
	trace    *event.Trace
	indexKey string
	index    *index.Index
}

func newCache(budget int64) *cache { return &cache{budget: budget, entries: map[cacheKey]*entry{}} }

// A lookup says what is wanted of one file.
type lookup struct {
	file    source.File
	options event.ReadOptions
	owner   *Job
	// build indexes the trace, or is nil if no index is wanted. Lookups with the
	// same indexKey must build the same index.
	build    func(*event.Trace) (*index.Index, error)
	indexKey string
	// keep holds the trace even over the budget, until another has to be read or
	// the owner is closed.
	keep bool
}

func (l lookup) key() cacheKey {
	if l.file.Version() == "" {
		return cacheKey{l.file.Path, l.owner}
	}
	return cacheKey{path: l.file.Path}
}

// use calls f with the file's trace and index, which it reads and builds unless
// they are at hand. Requests that want the same file at once read it only once.
func (c *cache) use(ctx context.Context, l lookup, f func(*event.Trace, *index.Index) error) error {
	e := c.acquire(l.key())
	defer c.release(l.key(), e, l.keep)
	t, x, err := c.fill(ctx, e, l)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return f(t, x)
}

// fill brings an entry up to date. If its request is cancelled meanwhile, the
// next one that waits for the entry does what is left.
func (c *cache) fill(ctx context.Context, e *entry, l lookup) (_ *event.Trace, _ *index.Index, err error) {
	select {
	case e.busy <- struct{}{}:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	defer func() {
		c.account(e)
		<-e.busy
	}()

	version := fmt.Sprint(l.file.Stamp(), l.options.Omit)
	if e.trace == nil || e.version != version || e.named && !l.file.Named {
		e.version, e.named, e.trace, e.index = version, l.file.Named, nil, nil
		c.account(e)
		c.trim()
		if e.trace, err = importer.Load(ctx, l.file, l.options); err != nil {
			return nil, nil, err
		}
	} else if l.options.Progress != nil {
		l.options.Progress(l.file.Size)
	}
	if l.build != nil && (e.index == nil || e.indexKey != l.indexKey) {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		e.indexKey, e.index = l.indexKey, nil
		if e.index, err = l.build(e.trace); err != nil {
			return nil, nil, err
		}
	}
	return e.trace, e.index, nil
}

func (c *cache) acquire(key cacheKey) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		e = &entry{busy: make(chan struct{}, 1)}
		c.entries[key] = e
	}
	c.clock++
	e.users, e.lastUse = e.users+1, c.clock
	return e
}

func (c *cache) release(key cacheKey, e *entry, keep bool) {
	c.mu.Lock()
	e.users--
	if isEmpty := e.bytes == 0; isEmpty && e.users == 0 {
		delete(c.entries, key)
	}
	c.mu.Unlock()
	if !keep {
		c.trim()
	}
}

// account records the size of what a busy entry holds.
func (c *cache) account(e *entry) {
	var bytes int64
	if e.trace != nil {
		bytes = max(1, e.trace.Bytes())
	}
	if e.index != nil {
		bytes += indexBytes(e.index)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytes += bytes - e.bytes
	e.bytes = bytes
}

// indexBytes is an estimate. It doubles the two large arrays, to allow for the
// calls, links and waits beside them.
func indexBytes(x *index.Index) int64 {
	node, work := reflect.TypeFor[index.Node]().Size(), reflect.TypeFor[index.Work]().Size()
	return 2 * (int64(len(x.Nodes))*int64(node) + int64(len(x.Work))*int64(work))
}

// trim drops idle entries until the cache is within its budget.
func (c *cache) trim() {
	for c.dropOldestOver(c.budget) {
	}
}

// dropOldest drops the idle entry that was used longest ago, and reports whether there was one.
func (c *cache) dropOldest() bool { return c.dropOldestOver(0) }

func (c *cache) dropOldestOver(budget int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes <= budget {
		return false
	}
	var oldest *entry
	var oldestKey cacheKey
	for key, e := range c.entries {
		if e.users == 0 && (oldest == nil || e.lastUse < oldest.lastUse) {
			oldest, oldestKey = e, key
		}
	}
	if oldest == nil {
		return false
	}
	c.bytes -= oldest.bytes
	delete(c.entries, oldestKey)
	return true
}

// forget drops what only this job could use, and what it kept over the budget.
func (c *cache) forget(owner *Job) {
	c.mu.Lock()
	for key, e := range c.entries {
		if key.owner == owner {
			c.bytes -= e.bytes
			delete(c.entries, key)
		}
	}
	c.mu.Unlock()
	c.trim()
}
