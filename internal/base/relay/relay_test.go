package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestAwaitReturnsTheTasksError(t *testing.T) {
	if err := Await(t.Context(), func() error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Error(err)
	}
}

func TestAwaitPanicsInTheCaller(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.HasPrefix(cause, "a bug") || !strings.Contains(cause, "relay_test.go") {
			t.Errorf("want the cause and the task's stack, got %s", cause)
		}
	}()
	_ = Await(t.Context(), func() error { panic("a bug") })
}

func TestAwaitLeavesACancelledTaskBehind(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	returned := make(chan struct{})
	defer close(returned)
	err := Await(ctx, func() error {
		cancel(io.EOF)
		<-returned
		panic("nobody waits for this")
	})
	if !errors.Is(err, io.EOF) {
		t.Error(err)
	}
}
