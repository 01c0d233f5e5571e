// Package view serves the report's page to a browser on this machine, and answers
// its questions about the timeline from the engine.
//
// A job is read in two passes. The first does what summary does, and gives the page its
// findings and its timeline. The second, mostly from the cache, adds the other tables.
package view

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/kinetrace/kinetrace/internal/base/relay"
	"github.com/kinetrace/kinetrace/internal/diagnosis"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/out/html"
)

// A Request says what to view, and where.
type Request struct {
	engine.Input
	engine.Peaks
	engine.Workload
	Base string // a run to show beside it
	Port int    // 0 means any that is free
	// Budget is the CacheBytes of the engine. The page stacks no more ranks than fit in it.
	Budget int64
}

// A Server shows one job. It must be closed.
type Server struct {
	request   Request
	options   diagnosis.Options
	job, base *engine.Job // base may be nil
	listener  net.Listener
	gate      *gate
	progress  progress
	names     html.ShortNames
	targets   targets

	// These are set before first is ready.
	viewing, baseViewing *engine.Viewing
	first, whole         stage
}

// A stage is the page after one pass.
type stage struct {
	ready chan struct{}
	page  []byte
}

func (s *stage) await(ctx context.Context) error {
	select {
	case <-s.ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Listen finds the job's files and takes a port on 127.0.0.1. It reads no trace yet.
func Listen(ctx context.Context, e *engine.Engine, caller engine.Caller, request Request) (_ *Server, err error) {
	switch {
	case request.Base == "-" && slices.Contains(request.Paths, "-"):
		return nil, engine.Usagef("only one of PATH and --base can be standard input")
	case request.Port < 0 || request.Port > 65535:
		return nil, engine.Usagef("--port is %d: give one up to 65535, or 0 for any", request.Port)
	}
	s := &Server{request: request, gate: newGate(), first: stage{ready: make(chan struct{})}, whole: stage{ready: make(chan struct{})}}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	caller.Progress = s.progress.update
	session := e.Session(caller)
	if s.options, err = session.DiagnosisOptions(request.Input, request.Peaks); err != nil {
		return nil, err
	}
	if s.options.Workload, err = request.Checked(); err != nil {
		return nil, err
	}
	if s.job, err = session.OpenForViewing(ctx, request.Input); err != nil {
		return nil, err
	}
	if request.Base != "" {
		if s.base, err = session.OpenForViewing(ctx, request.At(request.Base)); err != nil {
			return nil, fmt.Errorf("--base: %w", err)
		}
	}
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:"+strconv.Itoa(request.Port)); err != nil {
		return nil, err
	}
	return s, nil
}

// Close frees the port, and removes temporary files.
func (s *Server) Close() {
	if s.listener != nil {
		_ = s.listener.Close()
	}
	for _, j := range []*engine.Job{s.job, s.base} {
		if j != nil {
			_ = j.Close()
		}
	}
}

// URL returns the page's address, with its token.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + s.gate.home() }

// OneTimeURL returns an address that leads to the page once. It is for a browser's
// command line, which other users of the machine can read.
func (s *Server) OneTimeURL() string {
	return "http://" + s.listener.Addr().String() + s.gate.newTicket()
}

// Serve reads the job and answers requests. It returns nil when ctx ends, or an error if the job cannot be read.
func (s *Server) Serve(ctx context.Context) error {
	serving, stop := context.WithCancelCause(ctx)
	server := &http.Server{
		Handler: s.gate.guard(s.routes()), ReadHeaderTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return serving },
	}
	var tasks sync.WaitGroup
	tasks.Go(func() { stop(server.Serve(s.listener)) })
	var panicked relay.Panic
	tasks.Go(func() {
		var err error
		panicked.Catch(func() { err = s.read(serving) })
		if err != nil || panicked.Happened() {
			stop(err)
		}
	})
	<-serving.Done()
	// Requests that wait for the page are told why it will not come.
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second/2)
	defer cancel()
	if server.Shutdown(closing) != nil {
		_ = server.Close()
	}
	tasks.Wait()
	panicked.Resume() // so that the caller removes its temporary files
	if err := context.Cause(serving); ctx.Err() == nil && !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
