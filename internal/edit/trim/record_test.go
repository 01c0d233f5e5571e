package trim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/interval"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/edit/edittest"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index"
	"github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/testenv"
)

func textAfter(t *testing.T, text []byte, cuts ...Cut) []byte {
	t.Helper()
	for _, cut := range cuts {
		var out bytes.Buffer
		_, err := Write(t.Context(), source.FromBytes("t.json", text), &out, event.ReadOptions{}, cut)
		edittest.Check(t, err)
		text = out.Bytes()
	}
	return text
}

func indexAfter(t *testing.T, text []byte, cuts ...Cut) *index.Index {
	t.Helper()
	return indextest.File(t, source.FromBytes("t.json", textAfter(t, text, cuts...)))
}

// checkSteps compares a copy's steps with those of the original that have some numbers.
func checkSteps(t *testing.T, whole, copied *index.Index, numbers ...int) {
	t.Helper()
	var want []edittest.Step
	for _, s := range edittest.Steps(whole) {
		if slices.Contains(numbers, s.Number) {
			want = append(want, s)
		}
	}
	if got := edittest.Steps(copied); len(want) != len(numbers) || !slices.Equal(got, want) || copied.StepSource != whole.StepSource || copied.Trimmed {
		t.Errorf("got %+v from %s, want %+v from %s", got, copied.StepSource, want, whole.StepSource)
	}
}

func TestKeptStepsStayAsTheyWere(t *testing.T) {
	_, text := edittest.Detailed(t, 0)
	whole := indexAfter(t, text)
	if s := whole.Steps[1]; s.Window.Start == s.Host.Start {
		t.Fatal("the host does not run ahead, so no earlier work is dropped")
	}
	checkSteps(t, whole, indexAfter(t, text, Cut{Steps: []int{1}}), 1)
	checkSteps(t, whole, indexAfter(t, text, Cut{Steps: []int{0, 2}}), 0, 2)
	checkSteps(t, whole, indexAfter(t, text, Cut{Steps: []int{1, 2}}, Cut{Steps: []int{2}}, Cut{Drop: []string{"python_function"}}), 2)
}

// loop is six rounds of 1 ms. Each has two kernels that run late, and the second
// is launched after a server's annotation has closed.
func loop(annotation string) []byte {
	var events []string
	for n := range 6 {
		at, id := 10_000+1000*n, 2*n+1
		if strings.HasPrefix(annotation, "Optimizer") {
			events = append(events, indextest.Annotation(annotation, at+195, at+235))
		} else {
			events = append(events, indextest.Annotation(annotation, at, at+100))
		}
		events = append(events, indextest.Op("aten::mm", at+10, at+30), indextest.Launch(id, at+15, at+20), indextest.Kernel("gemm", 7, id, at+400, at+1100),
			indextest.Op("aten::sort", at+200, at+230), indextest.Launch(id+1, at+205, at+210), indextest.Kernel("sort", 7, id+1, at+1100, at+1390))
	}
	return []byte(`{"traceEvents": [` + strings.Join(events, ",\n") + "]}")
}

func TestEveryKindOfStepCanBeKept(t *testing.T) {
	for name, marker := range map[string]*regexp.Regexp{
		"execute_context_0(0)_generation_4(4)": nil, "step[DECODE bs=2]": nil, "Optimizer.step#SGD.step": nil, "round": regexp.MustCompile("^round$"),
	} {
		t.Run(name, func(t *testing.T) {
			text := loop(name)
			whole := index.Build(indexAfter(t, text).Trace, index.Options{StepMarker: marker})
			copied := indexAfter(t, text, Cut{Steps: []int{2, 4}, StepMarker: marker})
			checkSteps(t, whole, copied, 2, 4)
			checkSteps(t, whole, index.Build(copied.Trace, index.Options{StepMarker: marker}), 2, 4)
			for _, s := range edittest.Steps(copied) {
				if s.Window.Length() != 1_000_000 || s.Work != 2 {
					t.Errorf("got %+v, want 1 ms and two kernels", s)
				}
			}
		})
	}
}

func TestWorkThatIsLinkedByItsOpStaysWithItsStep(t *testing.T) {
	text := bytes.ReplaceAll(loop("step[DECODE bs=2]"), []byte(`"correlation"`), []byte(`"External id"`))
	checkSteps(t, indexAfter(t, text), indexAfter(t, text, Cut{Steps: []int{3}}), 3)
}

func TestStepsOfRealTracesCanBeKept(t *testing.T) {
	for name, number := range map[string]int{"mi250-toy.json.gz": 1, "vllm-rocm-replay/replay.json.gz": 0, "two-of-128/rank-1.json.gz": 552} {
		text, err := os.ReadFile(testenv.Shared(t, "traces", name))
		edittest.Check(t, err)
		checkSteps(t, indexAfter(t, text), indexAfter(t, text, Cut{Steps: []int{number}}), number)
	}
}

func TestACutInTimeKeepsTheNumbersOfSteps(t *testing.T) {
	var got []string
	for _, s := range indexAfter(t, loop("step[DECODE bs=2]"), Cut{From: 2_500_000, To: 4_500_000}).Steps {
		got = append(got, fmt.Sprint(s.Number, s.Partial))
	}
	if want := []string{"2 true", "3 false", "4 true"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAProfilerStepWithinACutStaysWhole(t *testing.T) {
	_, text := edittest.Detailed(t, 0)
	whole := indexAfter(t, text)
	s, start := whole.Steps[1], whole.Trace.Meta().Start
	x := indexAfter(t, text, Cut{From: s.Host.Start - start - 5000, To: s.Window.End - start + 5000})
	if got, want := edittest.Steps(x)[1], edittest.Steps(whole)[1]; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAStepThatIsCutByTimeIsPartial(t *testing.T) {
	x := indexAfter(t, loop("step[DECODE bs=2]"), Cut{From: 1_500_000, To: 1_800_000})
	want := interval.Interval{Start: 11_500_000, End: 11_800_000}
	if s := x.Steps[0]; s.Window != want || !s.Partial || len(x.Warnings) != 1 || x.Warnings[0].Code != "trimmed_trace" {
		t.Errorf("got %+v and %v", s, x.Warnings)
	}
}

func TestOnlyDroppingWhatAnalysesTimeThinsATrace(t *testing.T) {
	for category, want := range map[string]bool{"python_function": false, "ac2g": false, "cpu_op": true, "cuda_runtime": true, "kernel": true} {
		if x := indexAfter(t, []byte(small), Cut{Drop: []string{category}}, Cut{Steps: []int{1}}); x.Thinned != want {
			t.Errorf("without %s: thinned is %v", category, x.Thinned)
		}
	}
}

func TestTheRecordHoldsWhereverItStands(t *testing.T) {
	events := edittest.Events[json.RawMessage](t, textAfter(t, []byte(small), Cut{Steps: []int{2}}))
	slices.Reverse(events)
	reversed, err := json.Marshal(events)
	edittest.Check(t, err)
	reversed = bytes.Replace(reversed, []byte(`"ts":1100,`), []byte(`"ts":1099.9,`), 1) // as a float rounds it
	// The work of step 1 ends at 1,191 µs.
	if s := indexAfter(t, reversed).Steps[0]; s.Window.Start != 1_191_000 || s.Node == index.NoNode {
		t.Errorf("got %+v", s)
	}
}

// The first release recorded only when the work of the dropped steps ended.
func TestARecordWithoutStepsIsUnderstood(t *testing.T) {
	_, text := edittest.Detailed(t, 0)
	whole := indexAfter(t, text)
	s := whole.Steps[1]
	record := fmt.Appendf(nil, `"lacks": {"busy_until_ns":{"%d":%d}}}}`, s.Host.Start, s.Window.Start)
	stored := regexp.MustCompile(`"lacks": .*\}\}`).ReplaceAll(textAfter(t, text, Cut{Steps: []int{1}}), record)
	if got := indexAfter(t, stored).Steps[0]; got.Window != s.Window || got.EarlierWork != 0 {
		t.Errorf("got %+v, want %+v", got, s)
	}
}

func TestStepsBeyondACutAreLeftOut(t *testing.T) {
	_, text := edittest.Detailed(t, 0)
	whole := indexAfter(t, text)
	// The host has begun later steps by the time that the first is half done.
	half := whole.Steps[0].Window.Length() / 2
	x := indexAfter(t, text, Cut{To: whole.Steps[0].Window.Start + half - whole.Trace.Meta().Start})
	if usual := index.AveragedSteps(x.Steps, (*index.Step).Info); len(x.Steps) < 2 || len(usual) != 1 || usual[0].Window.Length() != half {
		t.Errorf("got %+v of %d steps", usual, len(x.Steps))
	}
}

func TestAStepOutlivesItsAnnotation(t *testing.T) {
	_, text := edittest.Detailed(t, 0)
	x := indexAfter(t, text, Cut{Steps: []int{1}, Drop: []string{"user_annotation"}})
	if want := indexAfter(t, text).Steps[1]; x.Steps[0].Window != want.Window || x.Steps[0].Number != 1 {
		t.Errorf("got %+v, want %+v", x.Steps[0], want)
	}
}
