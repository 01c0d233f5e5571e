// Package engine carries out requests. A front end fills in a request, which is
// plain data, and gets tables back:
//
//	e := engine.New(engine.Config{CacheBytes: 8 << 30})
//	report, err := e.Session(engine.Caller{}).Run(ctx, &engine.Kernels{Input: engine.Input{Paths: []string{"traces"}}})
//
// Commands lists the requests. Those that analyse a job all work in the same
// way: workers index each trace and reduce it to a small summary, and the tables
// are built from the summaries. See Summarise.
//
// The engine prints nothing and knows no network. What lies above it is injected
// through Config and Caller.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/engine/job"
	"github.com/kinetrace/kinetrace/internal/event"
)

// An Engine serves any number of requests at once.
type Engine struct {
	config Config
	cache  *cache
	memory *job.Memory
}

// Config holds what all of an engine's requests share.
type Config struct {
	// CacheBytes is how much memory may go to keeping traces open between
	// requests. A program that makes one request leaves it 0; a server can give
	// DefaultCacheBytes. Kept traces also give way when another needs their room.
	CacheBytes int64
	// MemoryBytes is the heap within which workers load traces. 0 means what is available.
	MemoryBytes int64
	// Remote holds what s3:// paths name. Without one, they are an error.
	Remote source.Remote
	// Bounds, if set, confine what the analyses read. They do not hold for a request that writes.
	Bounds *source.Bounds
	Plugins
}

// Plugins do the work that needs a package above the engine. A request whose
// plugin is nil fails, so a front end links only what it offers.
type Plugins struct {
	Report func(context.Context, *Session, *Report) (*table.Report, error)
	Export func(context.Context, *Session, *Export) (*table.Report, error)
	Query  func(context.Context, *Session, *Query) (*table.Report, error)
	Map    func(context.Context, *Session, *Map) (*table.Report, error)
	// OpenShards finds what Map has stored.
	OpenShards func(context.Context, *Session, *Reduce) (Shards, error)
}

// New returns an engine with no trace open.
func New(config Config) *Engine {
	c := newCache(config.CacheBytes)
	return &Engine{config: config, cache: c, memory: job.NewMemory(config.MemoryBytes, c.dropOldest)}
}

// DefaultCacheBytes returns half of the memory that the process may use.
func DefaultCacheBytes() int64 { return job.MemoryLimit() / 2 }

// A Caller is what a front end supplies besides the request. Every field is optional.
type Caller struct {
	Cores int       // 0 means all
	Stdin io.Reader // what the path "-" stands for
	// TakeStdout returns what the output "-" stands for. It is called only by a
	// request that writes there, so that the report can be shown elsewhere.
	TakeStdout func() io.Writer
	// Progress is called from many goroutines. A total of 0 is unknown.
	Progress func(doneBytes, totalBytes int64)
	// Suggest words a follow-up to a request with this input, as the front
	// end's user would give it.
	Suggest func(Input, Peaks, table.Suggestion) string
}

// A Session is an engine as one caller uses it.
type Session struct {
	Caller
	engine    *Engine
	shards    Shards     // if set, stands in for reading the traces
	recorders *recorders // set while a request runs
}

// Session returns a session for the caller. It needs no closing.
func (e *Engine) Session(caller Caller) *Session {
	caller.Cores = cmp.Or(caller.Cores, runtime.GOMAXPROCS(0))
	if caller.Progress == nil {
		caller.Progress = func(int64, int64) {}
	}
	return &Session{Caller: caller, engine: e}
}

// From returns a session whose requests take their summaries from shards, or
// from the traces if shards is nil.
func (s *Session) From(shards Shards) *Session {
	return &Session{Caller: s.Caller, engine: s.engine, shards: shards, recorders: s.recorders}
}

// Remote returns the engine's object store, or nil.
func (s *Session) Remote() source.Remote { return s.engine.config.Remote }

// A Request is a pointer to one of the structs that Commands lists. All of them
// can be encoded as JSON, and running one does not change it.
type Request interface {
	run(context.Context, *Session) (*table.Report, error)
}

// Run carries out a request. Once ctx is cancelled, reading and writing stop
// within a buffer's length, and an index or a summary that has been begun is
// finished and dropped. Run then returns an error, and leaves no partial file.
func (s *Session) Run(ctx context.Context, request Request) (*table.Report, error) {
	s = s.From(s.shards)
	s.recorders = &recorders{seen: map[event.Recorder]bool{}}
	report, err := request.run(ctx, s)
	if err = cmp.Or(err, ctx.Err()); err != nil { // a cancelled request's report may be partial
		return nil, err
	}
	command := CommandOf(request)
	for _, t := range report.Tables {
		if len(command.Tables) > 0 && !slices.Contains(command.Tables, t.Name) {
			return nil, fmt.Errorf("internal error: %s does not declare its table %s", command.Name, t.Name)
		}
	}
	if recorder := s.recorders.only(); recorder != "" {
		report.Reword(AdviceFor(recorder))
	}
	report.Command = command.Name
	return report, nil
}

// Suggester returns the function that words follow-ups to a request with this input.
func (s *Session) Suggester(input Input, peaks Peaks) func(table.Suggestion) string {
	return func(next table.Suggestion) string {
		if s.Suggest == nil {
			return next.Command
		}
		return s.Suggest(input, peaks, next)
	}
}

// A UsageError is a mistake in a request, rather than a fault in the files.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }
func (e UsageError) Unwrap() error { return e.Err }

// Usagef formats a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

func unavailable(what string) error { return fmt.Errorf("%s is not available here", what) }
