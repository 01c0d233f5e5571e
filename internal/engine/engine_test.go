package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/simulate"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// kernelTrace is a rank with this many kernels of 5 µs.
func kernelTrace(rank, kernels int) []byte {
	text := fmt.Appendf(nil, `{"distributedInfo":{"rank":%d},"traceEvents":[`, rank)
	for i := range kernels {
		text = fmt.Appendf(text, `{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":%d,"dur":5,"args":{"device":0,"stream":7}},`, 10+10*i)
	}
	return append(text[:len(text)-1], "]}"...)
}

func writeFile(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func inputOf(paths ...string) Input { return Input{Paths: paths} }

// fill gives every field of a request a value that is not its zero or default.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Float64:
		v.SetFloat(1.5)
	default:
		v.SetInt(1<<62 + 1) // panics on any kind that JSON would not carry
	}
}

func TestRequestsSurviveJSON(t *testing.T) {
	for _, command := range Commands() {
		full, empty := command.New(), command.New()
		fill(reflect.ValueOf(full).Elem())
		reflect.ValueOf(empty).Elem().SetZero()
		for _, want := range []Request{command.New(), full, empty} {
			got, text := command.New(), must(json.Marshal(want))
			if err := json.Unmarshal(text, got); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: %s gives %+v, %v; want %+v", command.Name, text, got, err, want)
			}
		}
		if got := CommandOf(full).Name; got != command.Name {
			t.Errorf("a request of %s is taken for one of %s", command.Name, got)
		}
	}
}

func TestNumbersMayComeInAnyOrder(t *testing.T) {
	var r Kernels
	if err := json.Unmarshal([]byte(`{"ranks":[5,0,5,2]}`), &r); err != nil || !slices.Equal(r.Ranks, Numbers{0, 2, 5}) {
		t.Errorf("got %v, %v", r.Ranks, err)
	}
}

// A server passes on whatever its client sent.
func TestIncompleteRequestsAreErrors(t *testing.T) {
	t.Chdir(t.TempDir())
	s := New(Config{}).Session(Caller{})
	for _, command := range Commands() {
		for _, text := range []string{`{}`, `{"paths":["-"],"base":"x","output":"-"}`, `{"paths":["s3://bucket/x"],"output":"x.json"}`} {
			request := command.New()
			if err := json.Unmarshal([]byte(text), request); err != nil {
				t.Fatal(err)
			}
			if command.Name == "demo" {
				continue // it needs no input
			}
			if _, err := s.Run(t.Context(), request); err == nil {
				t.Errorf("%s accepts %s", command.Name, text)
			}
		}
	}
	if left := must(os.ReadDir(".")); len(left) > 0 {
		t.Errorf("they left %v", left)
	}
}

func TestCancellingStopsInTheMiddleOfATrace(t *testing.T) {
	folder := t.TempDir()
	path := writeFile(t, filepath.Join(folder, "large.json"), kernelTrace(0, 200_000))
	e := New(Config{CacheBytes: 1 << 30})
	for _, request := range []Request{
		&Summary{Input: inputOf(path)},
		&Info{Paths: []string{path}},
		&Repair{Paths: []string{path}, Output: filepath.Join(folder, "out.json")},
	} {
		for _, cores := range []int{1, 2} {
			ctx, cancel := context.WithCancel(t.Context())
			var read, size atomic.Int64
			_, err := e.Session(Caller{Cores: cores, Progress: func(done, total int64) {
				read.Store(done)
				size.Store(total)
				cancel()
			}}).Run(ctx, request)
			if !errors.Is(err, context.Canceled) || read.Load() == 0 || read.Load() > size.Load()/2 {
				t.Errorf("%T on %d cores: %v after %d of %d bytes", request, cores, err, read.Load(), size.Load())
			}
			cancel()
		}
	}
	if files := must(os.ReadDir(folder)); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
	if got := len(indexOf(t, e, inputOf(path)).Work); got != 200_000 {
		t.Errorf("the next request sees %d kernels", got)
	}
}

func TestATraceWithoutStepsIsNotStepZero(t *testing.T) {
	folder := t.TempDir()
	step := []string{indextest.Slice("user_annotation", "ProfilerStep#0", 4242, 1, 9000, 9100), indextest.Slice("cpu_op", "aten::mm", 4242, 1, 9010, 9020)}
	for name, events := range map[string][]string{"rank0.capture.json": {indextest.Slice("cpu_op", "aten::add", 4242, 1, 10, 20)}, "rank0.json": step} {
		writeFile(t, filepath.Join(folder, name), fmt.Appendf(nil, `{"host_name":"h","distributedInfo":{"rank":0},"traceEvents":[%s]}`, strings.Join(events, ",")))
	}
	for want, steps := range map[string]Numbers{"aten::add aten::mm": nil, "aten::mm": {0}} {
		ops := must(New(Config{}).Session(Caller{}).Run(t.Context(), &Ops{Input: Input{Paths: []string{folder}, Steps: steps}})).Table("ops")
		var names []string
		for row := range ops.Rows() {
			names = append(names, ops.Cell(row, "name").(string))
		}
		slices.Sort(names)
		if got := strings.Join(names, " "); got != want {
			t.Errorf("steps %v: got %s, want %s", steps, got, want)
		}
	}
}

// cells is a report in a form that can be compared.
func cells(report *table.Report) string {
	text := fmt.Appendln(nil, report.Headlines, report.Warnings)
	for _, t := range report.Tables {
		text = fmt.Appendln(text, t.Name, t.Rows(), t.Notes)
	}
	return string(text)
}

// Kernel b waits for a on another stream, which only the graph's edge shows.
func TestAnalysesSeeTheEdgesOfAGraph(t *testing.T) {
	input := inputOf(writeFile(t, filepath.Join(t.TempDir(), "graph.json"), []byte(`[
		{"ph":"X","cat":"cuda_runtime","name":"cudaGraphLaunch","pid":1,"tid":1,"ts":10,"dur":4,"args":{"correlation":1}},
		{"ph":"X","cat":"kernel","name":"a","pid":0,"tid":7,"ts":20,"dur":80,"args":{"correlation":1,"device":0,"stream":7}},
		{"ph":"X","cat":"kernel","name":"b","pid":0,"tid":8,"ts":400,"dur":80,"args":{"correlation":1,"device":0,"stream":8}},
		{"ph":"s","id":1099511627776,"pid":0,"tid":7,"ts":100,"cat":"ac2g","name":"ac2g"},
		{"ph":"f","id":1099511627776,"pid":0,"tid":8,"ts":400,"cat":"ac2g","name":"ac2g","bp":"e"}]`)))
	for _, request := range []Request{&Breakdown{input}, &CriticalPath{Input: input}} {
		if got := cells(must(New(Config{}).Session(Caller{}).Run(t.Context(), request))); !strings.Contains(got, "stream_wait") {
			t.Errorf("%T: got\n%s", request, got)
		}
	}
}

// Requests share indexes, so none may change one, or depend on who built it.
func TestASharedEngineAnswersAsAFreshOne(t *testing.T) {
	folder := t.TempDir()
	simulated := must(simulate.Run(simulate.Config{DP: 2, Steps: 3, Detail: simulate.Detail{Stacks: true, Memory: true}}))
	if err := simulated.WriteFolder(folder); err != nil {
		t.Fatal(err)
	}
	all := inputOf(folder)
	marked, classed, oneRank := all, all, all
	marked.StepMarker, classed.Classes, oneRank.Ranks = "Optimizer", []string{"communication=gemm"}, Numbers{1}
	requests := []Request{
		&Summary{Input: all}, &Breakdown{all}, &Breakdown{marked}, &Kernels{all}, &Kernels{classed}, &Ops{Input: oneRank, By: "module"},
		&Roofline{Input: all}, &Memory{all}, &Stragglers{all}, &Collectives{all}, &CriticalPath{Input: all, Segments: SegmentsRequired},
		&Diff{Input: all, Base: folder}, &Validate{Paths: all.Paths},
	}
	roomy, tight := New(Config{CacheBytes: 1 << 30}), New(Config{CacheBytes: 1})
	var group sync.WaitGroup
	for _, request := range requests {
		want := cells(must(New(Config{}).Session(Caller{}).Run(t.Context(), request)))
		for _, e := range []*Engine{roomy, roomy, tight} {
			group.Go(func() {
				if got := cells(must(e.Session(Caller{}).Run(t.Context(), request))); got != want {
					t.Errorf("%T: got\n%s\nwant\n%s", request, got, want)
				}
			})
		}
	}
	group.Wait()
	if len(roomy.cache.entries) != 2 || len(tight.cache.entries) != 0 || tight.cache.bytes != 0 {
		t.Errorf("the caches hold %d and %d traces, want 2 and 0", len(roomy.cache.entries), len(tight.cache.entries))
	}
}
