package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kinetrace/kinetrace/internal/simulate"
)

type (
	args = map[string]any
	row  = map[string]any
)

// An agent is the SDK's client, on pipes to a server.
type agent struct {
	*sdk.ClientSession
	t        *testing.T
	progress chan *sdk.ProgressNotificationParams
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serverOf(folders ...string) *Server {
	return must(New(Options{Folders: folders, CacheBytes: 256 << 20}))
}

func connect(t *testing.T, s *Server) *agent {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	ended := make(chan error)
	go func() {
		err := s.Serve(t.Context(), serverIn, serverOut)
		_ = serverOut.Close()
		ended <- err
	}()
	a := &agent{t: t, progress: make(chan *sdk.ProgressNotificationParams, 1000)}
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { a.progress <- r.Params },
	})
	a.ClientSession = must(client.Connect(t.Context(), &sdk.IOTransport{Reader: clientIn, Writer: clientOut}, nil))
	t.Cleanup(func() {
		_ = a.Close()
		<-ended // which waits for every call, so a runaway one hangs the test
	})
	return a
}

// An answer is a result's text, with its numbers as they were written.
type answer struct {
	result
	Command  string
	Warnings []struct{ Code, Message string }
	Tables   map[string][]row
	text     string
}

func (a *agent) try(tool string, arguments args) (text string, failed bool) {
	a.t.Helper()
	r, err := a.CallTool(a.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		a.t.Fatalf("%s %v: %v", tool, arguments, err)
	}
	return r.Content[0].(*sdk.TextContent).Text, r.IsError
}

func (a *agent) call(tool string, arguments args) (r answer) {
	a.t.Helper()
	text, failed := a.try(tool, arguments)
	if failed || len(text) > maxBytes {
		a.t.Fatalf("%s %v: %d bytes: %.500s", tool, arguments, len(text), text)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	must(0, decoder.Decode(&r))
	r.text = text
	return r
}

func (a *agent) refused(want, tool string, arguments args) {
	a.t.Helper()
	if text, failed := a.try(tool, arguments); !failed || !strings.Contains(text, want) {
		a.t.Errorf("%s %v: want an error with %q, got %.300s", tool, arguments, want, text)
	}
}

func with(arguments, more args) args {
	all := maps.Clone(arguments)
	maps.Copy(all, more)
	return all
}

func (r answer) cutOf(table string) *cut {
	for _, c := range r.Cut {
		if c.Table == table {
			return &c
		}
	}
	return nil
}

func writeFile(path string, content []byte) {
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	must(0, os.WriteFile(path, content, 0o644))
}

func writeJob(folder string, config simulate.Config) {
	must(0, must(simulate.Run(config)).WriteFolder(folder))
}

// kernelTrace has a launch and a kernel for each name. The nth kernel takes n microseconds.
func kernelTrace(rank int, names ...string) []byte {
	var events [][]byte
	for i, name := range names {
		events = append(events, fmt.Appendf(nil, `{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":%d,"dur":1,"args":{"correlation":%d}},
{"ph":"X","cat":"kernel","name":%s,"pid":0,"tid":7,"ts":%d,"dur":%[2]d,"args":{"device":0,"stream":7,"correlation":%[2]d}}`,
			1000*(i+1), i+1, must(json.Marshal(name)), 1000*(i+1)+5))
	}
	return fmt.Appendf(nil, `{"distributedInfo":{"rank":%d},"traceEvents":[%s]}`, rank, bytes.Join(events, []byte(",\n")))
}
