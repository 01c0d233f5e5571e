// Package relay passes a panic from a worker's goroutine to the one that waits for
// it. Left alone it would end the process; there, a server can confine it to one request.
package relay

import (
	"context"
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

// Await runs a task that cannot be interrupted, and returns its error, or the cause of
// ctx if that ends first. The task then runs on, and its result or its panic is dropped.
func Await(ctx context.Context, task func() error) error {
	var panicked Panic
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		panicked.Catch(func() { err = task() })
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-done:
		panicked.Resume()
		return err
	}
}
