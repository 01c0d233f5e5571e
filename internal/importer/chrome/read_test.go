package chrome

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/event"
)

func loadEvents(t *testing.T, events string) *event.Trace {
	t.Helper()
	loaded, err := serial.load(t.Context(), source.FromBytes("t.json", []byte(`{"traceEvents": [`+events+`]}`)))
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestQuirksStopAtTheReader(t *testing.T) {
	for _, c := range []struct {
		event, want string
		kind        event.Kind
		damage      string
	}{
		{`{"ph": "X", "cat": "Kernel", "name": "k", "pid": 0, "tid": "stream 7", "ts": 1, "dur": 2}`, "X|kernel|k|0:7|1000+2000|", event.Kernel, ""},
		{`{"ph": "X", "cat": "Operator", "name": "o", "pid": 5, "tid": "5", "ts": "1.5", "dur": "2e0"}`, "X|cpu_op|o|5:5|1500+2000|", event.Op, ""},
		{`{"ph": "X", "name": "o", "pid": "CPU functions", "tid": 1, "ts": 1, "dur": 2}`, "X|cpu_op|o|CPU functions:1|1000+2000|", event.Op, ""},
		{`{"ph": "i", "name": "[memory]", "pid": -1, "ts": 1}`, "i|cpu_instant_event|[memory]|-1:0|1000+0|", event.Memory, ""},
		{`{"ph": "X", "cat": "cpu_instant_event", "name": "[memory]", "ts": 1, "dur": 9}`, "i|cpu_instant_event|[memory]|0:0|1000+0|", event.Memory, ""},
		{`{"ph": "f", "cat": "async_cpu_to_gpu", "ts": 1}`, "f|ac2g||0:0|1000+0|", event.LaunchFlow, ""},
		{`{"ph": "X", "cat": "new_thing", "ts": 1, "dur": 0.0004, "args": null}`, "X|new_thing||0:0|1000+0|", event.Other, ""},
		{`{"cat": "kernel", "ts": 1, "dur": 2}`, "X|kernel||0:0|1000+2000|", event.Kernel, ""},
		{`{"ph": "X", "cat": "kernel", "ts": 1, "dur": -2}`, "X|kernel||0:0|1000+0|", event.Kernel, "no_duration"},
		{`{"ph": "X", "cat": "kernel", "ts": 0, "dur": 1712195495519689}`, "X|kernel||0:0|0+0|", event.Kernel, "no_duration"},
		{`{"ph": "X", "cat": "kernel", "ts": null, "dur": 2}`, " |kernel||0:0|0+0|", event.Other, "untimed_event"},
		{`{"ph": "X", "cat": "kernel", "ts": 18446744073709551.615, "dur": 2}`, " |kernel||0:0|0+0|", event.Other, "untimed_event"},
	} {
		// The second copy is read by prediction.
		loaded := loadEvents(t, c.event+","+c.event+","+soundEvent)
		for i := range 2 {
			if e := loaded.At(i); describe(e) != c.want || e.Kind() != c.kind || kindsOf(loaded.Meta()) != c.damage || loaded.Meta().Damaged() {
				t.Errorf("%s\n got %s, kind %d, %v\nwant %s, kind %d", c.event, describe(e), e.Kind(), loaded.Meta().Damage, c.want, c.kind)
			}
		}
	}
}

func TestAnOddEventDoesNotMisleadThePredictor(t *testing.T) {
	const odd, usual = `{"ph": "X", "ts": 1, "dur": 2, "cat": null, "args": null},`, `{"ph": "X", "ts": 1, "dur": 2, "cat": "kernel", "args": {"a": 1}}`
	if got, want := describe(loadEvents(t, odd+usual+","+usual).At(1)), "X|kernel||0:0|1000+2000|a=1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLaunchFlowsCanBeOmitted(t *testing.T) {
	forEachSample(t, 300, func(t *testing.T, _ *rand.Rand, s sample) {
		want := slices.DeleteFunc(s.want(t), func(event string) bool { return strings.HasPrefix(event, "f|ac2g") })
		got, meta := mustRead(t, s.text, readOptions{Jobs: 2, piece: 5000, Omit: event.LaunchFlows})
		if !slices.Equal(got, want) {
			t.Errorf("got %d events, want %d", len(got), len(want))
		}
		if _, whole := mustRead(t, s.text, serial); meta.Extent != whole.Extent {
			t.Errorf("got %+v, want %+v", meta.Extent, whole.Extent)
		}
	})
}

func TestEdgesOfGraphsAreNeverOmitted(t *testing.T) {
	var events []string
	for _, id := range []string{"1099511627775", "1099511627776", "7", `"1099511627777"`, "-7", "9007199254740993", "8"} {
		events = append(events, `{"ph": "s", "x": 1099511627776, "id": `+id+`, "cat": "ac2g", "ts": 1}`)
	}
	text := []byte("[" + strings.Join(slices.Repeat(events, 50), ",") + "]")
	for _, portable := range []bool{false, true} {
		if got, _ := mustRead(t, text, readOptions{Jobs: 1, Omit: event.LaunchFlows, portable: portable}); len(got) != 3*50 {
			t.Errorf("portable %v: kept %d arrows, want 150", portable, len(got))
		}
	}
}

func TestBookkeepingCanBeOmitted(t *testing.T) {
	const layout = `{"ph":"X","cat":%q,"name":"a","ts":1,"dur":2,"args":{"Ev Idx":%s,"kept":7,"Python parent id":%[2]s}},`
	text, want := "[", []string{}
	for _, value := range []string{"1", "22", "22", "0", "-3", "null", "1.5", `"x"`, "12345678901234567890"} {
		text += fmt.Sprintf(layout, "cpu_op", value) + fmt.Sprintf(layout, "mine", value)
		want = append(want, "X|cpu_op|a|0:0|1000+2000|kept=7", fmt.Sprintf("X|mine|a|0:0|1000+2000|Ev Idx=%s Python parent id=%[1]s kept=7", value))
	}
	got, meta := mustRead(t, []byte(strings.TrimSuffix(text, ",")+"]"), readOptions{Jobs: 1, Omit: event.BookkeepingArgs})
	if !slices.Equal(got, want) || meta.Damaged() {
		t.Errorf("got %q, with damage %v", got, meta.Damage)
	}
}

func TestArgs(t *testing.T) {
	e := loadEvents(t, withArgs(`"external id": 4, "stream": 1, "stream": "61", "original_stream": 7, "original_ts": 4999.5,
		"Comms Id": 18446744073709551615, "graph id": 5, "graph node id": 0, "inDevice": 3`)).At(0)
	commsID, _ := e.ArgNamed("Comms Id").Uint()
	got := fmt.Sprint(e.Arg(event.ExternalID), e.Arg(event.Stream).IntOr(0), e.Stream(), e.RecordedStart(), e.RecordedDuration(),
		commsID, e.GraphNode(), e.Device(), e.Arg(event.Bytes).Exists())
	if want := fmt.Sprint(4, 61, 7, 4_999_500, 2500, uint64(1<<64-1), 5<<32, 3, false); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

const pairedEvents = `[
{"ph": "B", "cat": "cpu_op", "name": "outer", "pid": 1, "tid": 1, "ts": 10, "args": {"a": 1}},
{"ph": "B", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 11},
{"ph": "B", "cat": "cpu_op", "name": "inner", "pid": 1, "tid": 1, "ts": 12},
{"ph": "E", "pid": 1, "tid": 1, "ts": 13.5},
{"ph": "E", "pid": 1, "tid": 1, "ts": 20, "args": {"b": 2}},
{"ph": "E", "pid": 1, "tid": 1, "ts": 21}]`

func TestBeginAndEndBecomeSlices(t *testing.T) {
	want := []string{"X|cpu_op|inner|1:1|12000+1500|", "X|cpu_op|outer|1:1|10000+10000|a=1 b=2"}
	for _, options := range []readOptions{serial, {Jobs: 2, piece: 90}} {
		got, meta := mustRead(t, []byte(pairedEvents), options)
		if len(got) != 6 || !slices.Equal(got[3:5], want) || kindsOf(meta) != event.Unpaired || meta.Damage[0].Count != 2 {
			t.Errorf("got %q, %v", got, meta.Damage)
		}
	}
	if got := string(rewrite(t, []byte(pairedEvents), serial, Edits{})); got != pairedEvents {
		t.Errorf("a plain rewrite gives %s", got)
	}
	joined, _ := mustRead(t, rewrite(t, []byte(pairedEvents), serial, Edits{Event: func(int, event.Event, *Patch) error { return nil }}), serial)
	want = append(want, "E|||1:1|21000+0|", "B|kernel|k|0:7|11000+0|")
	if !slices.Equal(joined, want) {
		t.Errorf("an editing rewrite gives %q", joined)
	}
}

func TestAnEndClosesTheSliceOfItsName(t *testing.T) {
	got, meta := mustRead(t, []byte(`[
{"ph": "B", "cat": "kernel", "name": "a", "pid": 0, "tid": 7, "ts": 10},
{"ph": "B", "cat": "kernel", "name": "b", "pid": 0, "tid": 7, "ts": 19},
{"ph": "E", "name": "began before the trace", "pid": 0, "tid": 7, "ts": 19.5},
{"ph": "E", "name": "a", "pid": 0, "tid": 7, "ts": 20},
{"ph": "E", "name": "b", "pid": 0, "tid": 7, "ts": 50}]`), serial)
	want := []string{"X|kernel|a|0:7|10000+10000|", "X|kernel|b|0:7|19000+31000|"}
	if !slices.Equal(got[3:], want) || kindsOf(meta) != event.Unpaired {
		t.Errorf("got %q, %v", got, meta.Damage)
	}
}

func TestRewriteChangesOnlyWhatItIsTold(t *testing.T) {
	const text = `{"traceEvents": [
 {"ph":"X", "tid":7,"ts":1712195495519689.047, "dur":1e0, "odd": [1.10], "args":{ "stream" : 7 }},
 {"ph":"i", "ts":2},
 {"ph":"i", "ts":3, "args": null},
 {"ph":"i", "ts":4}
], "z": 1.0}`
	const want = `{"traceEvents": [
 {"ph":"X", "tid":61,"ts":1712195495519689.047, "dur":1e0, "odd": [1.10], "args":{ "stream" : 61, "label": "a" }},
 {"ph":"i", "ts":2, "tid": 61, "args": {"stream": 61, "label": "a"}},
 {"ph":"i", "ts":3, "args": {"stream": 61, "label": "a"}, "tid": 61},
 {"ph":"M"}
], "z": 1.0}`
	got := rewrite(t, []byte(text), serial, Edits{
		Event: func(index int, _ event.Event, patch *Patch) error {
			patch.SetInt("tid", 61)
			patch.SetArgInt("stream", 61)
			patch.SetArg("label", []byte(`"a"`))
			if index == 3 {
				patch.Drop()
			}
			return nil
		},
		Append: func() [][]byte { return [][]byte{[]byte(`{"ph":"M"}`)} },
	})
	if string(got) != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// distinctEvents has a new name, arg key, value and thread in every event.
func distinctEvents(n int) []byte {
	text := []byte("[")
	for i := range n {
		text = fmt.Appendf(text, `{"ph":"X","cat":"cpu_op","name":"%0300d","pid":1,"tid":%d,"ts":1,"dur":1,"args":{"k%d":"v%d"}},`, i, i, i, i)
	}
	return append(text[:len(text)-1], ']')
}

func TestScanForgetsStrings(t *testing.T) {
	const n = 40_000
	text, seen, largest := distinctEvents(n), 0, 0
	_, err := (readOptions{Jobs: 2, piece: 200_000}).scan(t.Context(), text, func(e event.Event) error {
		if e.Name() != fmt.Sprintf("%0300d", seen) || e.ArgNamed(fmt.Sprint("k", seen)).String() != fmt.Sprint("v", seen) {
			return fmt.Errorf("event %d is %s", seen, describe(e))
		}
		seen, largest = seen+1, max(largest, e.NameID())
		return nil
	})
	if err != nil || seen != n || largest > n/2 {
		t.Errorf("saw %d events with up to %d names held, %v", seen, largest, err)
	}
}

func TestReadsStopCleanly(t *testing.T) {
	text, stop := distinctEvents(5000), errors.New("stop")
	options := readOptions{Jobs: 3, piece: 10_000}
	if _, err := options.scan(t.Context(), text, func(event.Event) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("got %v, want the callback's error", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := options.scan(ctx, text, func(event.Event) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
}
