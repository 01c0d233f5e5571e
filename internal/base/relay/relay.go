// Package relay passes a panic from a worker's goroutine to the one that waits for
// it. Left alone it would end the process; there, a server can confine it to one request.
package relay

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"
)

// A Panic keeps the first panic of some tasks. The zero value has none.
type Panic struct{ first atomic.Pointer[string] }

// Catch runs a task, and returns even if that panics.
func (p *Panic) Catch(task func()) {
	defer func() {
		if cause := recover(); cause != nil {
			p.first.CompareAndSwap(nil, new(fmt.Sprintf("%v\n\n%s", cause, debug.Stack())))
		}
	}()
	task()
}

// Happened reports whether a task has panicked.
func (p *Panic) Happened() bool { return p.first.Load() != nil }

// Resume panics with the cause and stack of the first panic, if there was one.
func (p *Panic) Resume() {
	if cause := p.first.Load(); cause != nil {
		panic(*cause)
	}
}
