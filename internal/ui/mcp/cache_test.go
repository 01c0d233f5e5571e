//go:build linux || darwin

package mcp

import (
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kinetrace/kinetrace/internal/simulate"
)

func uncachedServer() *Server { return must(New(Options{Folders: []string{"."}})) }

func TestTracesStayOpen(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile("t.json", kernelTrace(0, slices.Repeat([]string{"k"}, 20_000)...))
	secondCallAllocates := func(s *Server) uint64 {
		a := connect(t, s)
		var before, after runtime.MemStats
		a.call("memory", args{"path": "t.json"})
		runtime.ReadMemStats(&before)
		a.call("memory", args{"path": "t.json"})
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if kept, read := secondCallAllocates(serverOf(".")), secondCallAllocates(uncachedServer()); kept > read/2 {
		t.Errorf("%d bytes with a cache, and %d without", kept, read)
	}
}

func TestNoChangeIsMissed(t *testing.T) {
	t.Chdir(t.TempDir())
	a := connect(t, serverOf("."))
	// Every file has the same size and time, as after tar or cp -p.
	write := func(path string, rank int, name string) {
		writeFile(path, kernelTrace(rank, name))
		must(0, os.Chtimes(path, time.Time{}, time.Unix(1e9, 5)))
	}
	link := func(folder string) {
		_ = os.Remove("job")
		must(0, os.Symlink(folder, "job"))
	}
	write("one/rank0.json", 0, "a")
	write("two/rank0.json", 0, "e")
	for _, c := range []struct {
		change func()
		want   string
	}{
		{func() { link("one") }, "a"},
		{func() { write("one/rank0.json", 0, "b") }, "b"},
		{func() { write("new", 0, "c"); must(0, os.Rename("new", "one/rank0.json")) }, "c"},
		{func() { write("one/rank1.json", 1, "d") }, "cd"},
		{func() { must(0, os.Remove("one/rank1.json")) }, "c"},
		{func() { link("two") }, "e"},
		{func() { must(0, os.RemoveAll("two")); write("two/rank0.json", 0, "f") }, "f"},
	} {
		time.Sleep(20 * time.Millisecond) // the kernel's clock for files moves in ticks
		c.change()
		if got := a.call("query", args{"path": "job", "sql": "select group_concat(name, '') as names from kernels"}).Tables["result"][0]["names"]; got != c.want {
			t.Errorf("got %v, want %s", got, c.want)
		}
	}
}

func TestCallsAtOnceAnswerLikeCallsAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	writeJob("job", simulate.Config{DP: 2, Steps: 3, Detail: simulate.Detail{Stacks: true, Shapes: true}})
	alone, shared := connect(t, uncachedServer()), connect(t, serverOf("."))
	needs := map[string]args{"diff": {"base": "job"}, "query": {"sql": "select class, sum(dur_ns) from kernels group by 1"}}
	var calls []func()
	for _, tool := range commandTools() {
		for name, value := range (args{"top": 7, "rank": 1, "class": "attention=gemm"}) {
			if _, ok := tool.parameter(name); !ok {
				continue
			}
			arguments := with(args{"path": "job", name: value}, needs[tool.name])
			want, _ := alone.try(tool.name, arguments)
			calls = append(calls, func() {
				if got, _ := shared.try(tool.name, arguments); got != want {
					t.Errorf("%s %v:\n%.1000s, not\n%.1000s", tool.name, arguments, got, want)
				}
			})
		}
	}
	var group sync.WaitGroup
	for _, call := range calls {
		group.Go(call)
	}
	group.Wait()
}
