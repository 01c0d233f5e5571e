package graphs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/model/graphs"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
)

// captureOf records graphs such as "a b c|d e". The n-th call of the file is
// made by an op called TAGn. A kernel "?" has no name, and "=" is a copy.
func captureOf(tag, annotation, graphs string) string {
	var events []string
	at, n := 10, 0
	for graph := range strings.SplitSeq(graphs, "|") {
		events = append(events, it.Call("hipStreamBeginCapture", at, at, at+1))
		for kernel := range strings.FieldsSeq(graph) {
			at += 10
			api, args := "hipLaunchKernel", []string{fmt.Sprintf(`"correlation":%d`, at)}
			if kernel == "=" {
				api = "hipMemcpyAsync"
			} else if kernel != "?" {
				args = append(args, fmt.Sprintf(`"kernel":%q`, kernel))
			}
			events = append(events, it.Op(fmt.Sprint(tag, n), at, at+5), it.Host("cuda_runtime", api, 1, at+1, at+2, args...))
			n++
		}
		events = append(events, it.Call("hipStreamEndCapture", at+6, at+6, at+7))
		at += 10
	}
	if annotation != "" {
		events = append(events, it.Annotation(annotation, 5, at))
	}
	return `{"traceEvents":[` + strings.Join(events, ",") + `]}`
}

// replayOf launches graphs from inside an op. "a@2" runs on stream 2, and "a#3" is node 3.
func replayOf(batch int, launches string) (events []string) {
	if batch > 0 {
		events = append(events, it.Annotation(fmt.Sprintf("execute_context_0(0)_generation_%d(%d)", batch, batch), 1, 900))
	}
	at := 1000
	for i, launch := range strings.Split(launches, "|") {
		events = append(events, it.Op("encloses", 10+10*i, 15+10*i), it.Call("cudaGraphLaunch", i+1, 11+10*i, 12+10*i))
		for kernel := range strings.FieldsSeq(launch) {
			category, stream, args := "kernel", 1, []string(nil)
			kernel, node, numbered := strings.Cut(kernel, "#")
			if numbered {
				args = []string{`"graph id":7,"graph node id":` + node}
			}
			if name, other := strings.CutSuffix(kernel, "@2"); other {
				kernel, stream = name, 2
			}
			if kernel == "=" {
				category = "gpu_memcpy"
			}
			events = append(events, it.Device(category, kernel, stream, i+1, at, at+5, args...))
			at += 10
		}
	}
	return events
}

func indexWithCaptures(t *testing.T, files map[string]string, rank int, events []string) *index.Index {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	set, err := source.Find(t.Context(), []string{folder}, source.FindOptions{})
	if err != nil {
		t.Fatal(err)
	}
	captures, err := graphs.LoadCaptures(t.Context(), set.Files)
	if err != nil {
		t.Fatal(err)
	}
	return index.Build(it.Events(t, events...).Trace, index.Options{Graphs: []index.GraphSource{captures.ForRank(rank)}})
}

// outcome lists the op of each piece of work, then the methods; "?" marks an unverified one.
func outcome(x *index.Index) string {
	var ops, methods []string
	for id := range x.Work {
		from := x.Origin(index.WorkID(id))
		ops = append(ops, from.In.Name(from.Op))
		if from.Op == index.NoNode {
			ops[id] = "-"
		}
	}
	for key := range x.GraphMatch {
		if method := strings.TrimPrefix(string(key.Method), "capture_"); key.Verified {
			methods = append(methods, method)
		} else if key.Method != index.Unmatched {
			methods = append(methods, method+"?")
		}
	}
	slices.Sort(methods)
	return strings.Join(ops, " ") + ";" + strings.Join(slices.Compact(methods), ",")
}

func TestPairing(t *testing.T) {
	for _, c := range []struct{ why, captured, replayed, want string }{
		{"same order", "a b = a", "a b = a", "0 1 2 3;name"},
		{"one graph serves every launch", "a b", "a b|a b", "0 1 0 1;name"},
		{"n-th of each name", "a b a c", "b a a c", "1 0 2 3;name"},
		{"surplus calls", "a x b y c", "a b c", "0 2 4;name?"},
		{"a stray kernel does not jump ahead", "a b c d e", "a e b c d e", "0 - 1 2 3 4;name?"},
		{"another model", "a b c d", "a x y z", "- - - -;"},
		{"no names", "? = ?", "a = b", "0 1 2;position?"},
		{"no names, and a copy is out of place", "? = ?", "= a b", "- - -;"},
		{"no names, unequal counts", "? ? ?", "a b", "- -;"},
		{"no names, two streams", "? ?", "a b@2", "- -;"},
		{"streams: the longest run wins", "a b a c", "a@2 a c@2 b", "2 0 3 1;name"},
		{"streams: an unknown head does not block", "a b c", "x@2 a b@2 c", "- 0 1 2;name?"},
		{"node ids order the streams", "? ? ?", "b@2#1 a#0 c#2", "1 0 2;node_id?"},
		{"node ids and names", "a a b", "a@2#1 a#0 b#2", "1 0 2;node_id"},
		{"node ids place a replay's tail", "? ? ?", "b#1 c#2", "1 2;node_id?"},
		{"node ids carry over to a cut replay", "a b a b", "a#2 b#3|a#0 b#1 a#2 b#3", "2 3 0 1 2 3;node_id"},
		{"pieces pair off in order", "a b|a b|c", "a b|a b|c", "0 1 2 3 4;name"},
		{"a cut step leaves like layers in doubt", "a b|a b|c", "a b|c", "0 1 4;name,name?"},
	} {
		x := indexWithCaptures(t, map[string]string{"c.json": captureOf("", "", c.captured)}, 0, replayOf(0, c.replayed))
		if got := outcome(x); got != c.want {
			t.Errorf("%s: got %q, want %q", c.why, got, c.want)
		}
	}
}

func TestChoiceOfCapture(t *testing.T) {
	annotated := map[string]string{
		"1.json": captureOf("s", "capture_4_FULL", "a b"), "2.json": captureOf("m", "capture_8_FULL", "a b"),
		"3.json": captureOf("l", "capture_64_FULL", "a b"), "4.json": captureOf("p", "capture_8_PIECEWISE", "a|b"),
	}
	listed := map[string]string{
		"rank_0.json": captureOf("zero", "", "a b"), "rank_1.json": captureOf("one", "", "a b"), "rank_1_big.json": "never read",
		"execution_details.json": `[{"file":"rank_0.json","batch_size":8,"mode":"FULL"},{"file":"rank_1.json","batch_size":8,"mode":"FULL"},
			{"file":"rank_1_big.json","batch_size":16,"mode":"FULL"}]`,
	}
	for _, c := range []struct {
		files          map[string]string
		rank, batch    int
		replayed, want string
		warning        string
	}{
		{annotated, 0, 4, "a b", "s0 s1;name", ""},
		{annotated, 0, 5, "a b", "m0 m1;name", ""},
		{annotated, 0, 5, "a|b", "p0 p1;name", ""},
		{annotated, 0, 9, "a b", "l0 l1;name?", "unverified_graph_match"},
		{annotated, 0, 0, "a b", "s0 s1;name?", "unverified_graph_match"},
		{annotated, 0, 65, "a b", "- -;", "unmatched_capture"},
		{listed, 1, 8, "a b", "one0 one1;name", ""},
		{listed, 5, 8, "a b", "zero0 zero1;name", ""},
		{listed, 1, 16, "a b", "- -;", "unreadable_capture unmatched_capture"},
	} {
		x := indexWithCaptures(t, c.files, c.rank, replayOf(c.batch, c.replayed))
		var codes []string
		for _, w := range x.Warnings {
			codes = append(codes, w.Code)
		}
		if got := outcome(x); got != c.want || strings.Join(codes, " ") != c.warning {
			t.Errorf("rank %d, batch %d, %q: got %q %v, want %q %s", c.rank, c.batch, c.replayed, got, codes, c.want, c.warning)
		}
	}
}

func TestEachReplayIsACallOfItsOwn(t *testing.T) {
	x := indexWithCaptures(t, map[string]string{"c.json": captureOf("aten::addmm", "", "k")}, 0, replayOf(0, "k|k"))
	if first, second := x.CallOf(0), x.CallOf(1); first == second || first.Op != second.Op {
		t.Errorf("calls are %v and %v, want one op twice", first, second)
	}
	if got := x.Work[0].Class; got != index.GEMM {
		t.Errorf("class is %v, want that of the captured op", got)
	}
}

func TestOnlyAVerifiedCaptureGivesThePaddedSize(t *testing.T) {
	files := map[string]string{
		"1.json": captureOf("s", "capture_4_FULL", "a b"), "2.json": captureOf("m", "capture_8_FULL", "a b"), "3.json": captureOf("l", "capture_64_FULL", "a b"),
	}
	// A size between 9 and 64 may have been captured without being recorded.
	for batch, want := range map[int]int{4: 4, 5: 8, 9: 0, 65: 0} {
		if got := indexWithCaptures(t, files, 0, replayOf(batch, "a b")).Steps[0].Batch.Padded; got != want {
			t.Errorf("a batch of %d is padded to %d, want %d", batch, got, want)
		}
	}
}

func TestAnUnmatchedCaptureNamesItsCause(t *testing.T) {
	for replayed, cause := range map[string]string{"a b@2": "graph node ids", "a b c d e": "same model"} {
		x := indexWithCaptures(t, map[string]string{"c.json": captureOf("", "", "? ?")}, 0, replayOf(0, replayed))
		if !strings.Contains(fmt.Sprint(x.Warnings), cause) {
			t.Errorf("%s: want %q in %v", replayed, cause, x.Warnings)
		}
	}
}
