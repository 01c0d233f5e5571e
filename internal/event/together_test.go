package event

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestTogetherRunsEachTaskOnceWithinItsCores(t *testing.T) {
	for cores := 1; cores <= 4; cores++ {
		trace := &Trace{cores: corePool{count: cores}}
		var running, done atomic.Int64
		// No task ends until all the cores are in use.
		full := make(chan struct{})
		var started atomic.Int64
		task := func() {
			if running.Add(1) > int64(cores) {
				t.Errorf("more than %d tasks at once", cores)
			}
			if started.Add(1) == int64(cores) {
				close(full)
			}
			<-full
			running.Add(-1)
			done.Add(1)
		}
		nested := func() { trace.Together(task, task, task) }
		trace.Together(task, nested, task, nested, task)
		if done.Load() != 9 {
			t.Errorf("%d cores: ran %d tasks of 9", cores, done.Load())
		}
	}
}

func TestAnIdleCoreJoinsANestedGroup(t *testing.T) {
	trace := &Trace{cores: corePool{count: 2}}
	nested, second := make(chan struct{}), make(chan struct{})
	trace.Together(
		func() {
			// Both cores are taken when these are offered, and the first ends only after the second.
			trace.Together(func() {
				close(nested)
				select {
				case <-second:
				case <-time.After(time.Minute):
					t.Error("the second task never started")
				}
			}, func() { close(second) })
		},
		func() { <-nested },
	)
}

func TestAPanicOnAnotherCoreReachesTheCaller(t *testing.T) {
	trace := &Trace{cores: corePool{count: 2}}
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.HasPrefix(cause, "a bug") || trace.cores.lent != 0 {
			t.Errorf("got %q, with %d cores still lent", cause, trace.cores.lent)
		}
	}()
	started := make(chan struct{})
	trace.Together(func() { <-started }, func() {
		close(started)
		panic("a bug")
	})
}
