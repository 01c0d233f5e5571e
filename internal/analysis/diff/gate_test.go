package diff

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
)

// job returns a run on CPUs, given the step times of each rank in µs.
func job(t *testing.T, ranks ...[]int) side {
	var indexes []*index.Index
	for _, times := range ranks {
		var events []string
		at := 100
		for i, time := range times {
			events = append(events, it.Annotation(fmt.Sprint("ProfilerStep#", i), at, at+time), it.Op("aten::mm", at, at+time))
			at += time
		}
		indexes = append(indexes, it.Events(t, events...))
	}
	return sideOf(indexes...)
}

func gated(t *testing.T, base, next side) *table.Report {
	return Report(compared(t, base, next), Options{FailAbove: new(5.0)})
}

func TestTheGateFailsWheneverTheMeanStepRises(t *testing.T) {
	steady := []int{100, 101, 99, 100, 101, 99}
	for name, c := range map[string]struct {
		base, next   [][]int
		fails, noise bool
	}{
		"every step":               {[][]int{steady}, [][]int{{110, 111, 109, 110, 111, 109}}, true, false},
		"two uneven steps":         {[][]int{{100, 140}}, [][]int{{500, 760}}, true, true},
		"one step":                 {[][]int{{100}}, [][]int{{106}}, true, true},
		"every third step":         {[][]int{steady}, [][]int{{700, 101, 99, 700, 101, 99}}, true, true},
		"the first step":           {[][]int{steady}, [][]int{{5000, 101, 99, 100, 101, 99}}, true, true},
		"the last step":            {[][]int{steady}, [][]int{{100, 101, 99, 100, 101, 5000}}, true, true},
		"one rank of three":        {[][]int{steady, steady, steady}, [][]int{steady, steady, {150, 151, 149, 150, 151, 149}}, true, false},
		"exactly the threshold":    {[][]int{{100, 100}}, [][]int{{105, 105}}, false, false},
		"uneven, with a like mean": {[][]int{steady}, [][]int{{60, 140, 60, 140, 60, 140}}, false, false},
	} {
		report := gated(t, job(t, c.base...), job(t, c.next...))
		verdict := report.Headlines[1]
		warned := slices.ContainsFunc(report.Warnings, func(w table.Warning) bool { return w.Code == "inconclusive" })
		if report.Failed != c.fails || strings.HasPrefix(verdict, "Gate failed") != c.fails || strings.Contains(verdict, "may be noise") != c.noise || warned != c.noise {
			t.Errorf("%s: failed %v, %q, %v", name, report.Failed, verdict, report.Warnings)
		}
	}
}

func TestTheGateTheHeadlineAndTheTotalAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		ranks, steps := 1+random.IntN(3), 1+random.IntN(5)
		var runs [2]side
		var sums [2]int64
		for i := range runs {
			times := make([][]int, ranks)
			for n := range ranks * steps {
				time := 100 + random.IntN(300)
				times[n%ranks], sums[i] = append(times[n%ranks], time), sums[i]+1000*int64(time)
			}
			runs[i] = job(t, times...)
		}
		base, next := sums[0]/int64(ranks*steps), sums[1]/int64(ranks*steps)
		report := gated(t, runs[0], runs[1])
		total := report.Table("total")
		if total.Cell(0, "base_us") != base || total.Cell(0, "new_us") != next || !strings.Contains(report.Headlines[0], table.FormatDuration(next)) {
			t.Errorf("the mean steps are %d and %d, but got %v and %q", base, next, total.Rows(), report.Headlines[0])
		}
		if want := 100*(next-base) > 5*base; report.Failed != want {
			t.Errorf("%d → %d: failed is %v", base, next, report.Failed)
		}
	}
}

func TestRanksThatShareTheirNoiseAreNoMoreSamples(t *testing.T) {
	// The means are 1,200 and 1,700 µs, and the variances 40,000 and 200,000/3. The
	// squared error is 40,000/3 + 50,000/3 = 30,000, with 4.959 degrees of freedom.
	base, next := []int{1000, 1200, 1400}, []int{1400, 1600, 1800, 2000}
	for _, ranks := range []int{1, 3} {
		got := compared(t, job(t, slices.Repeat([][]int{base}, ranks)...), job(t, slices.Repeat([][]int{next}, ranks)...)).Total.Test
		if math.Abs(got.Error-173_205) > 1 || math.Abs(got.Freedom-4.959) > 0.001 {
			t.Errorf("%d ranks: got %+v", ranks, got)
		}
	}
}

func TestTheGateDoesNotPassOnLessThanAStep(t *testing.T) {
	whole, cut := job(t, []int{100, 100}), job(t, []int{40})
	cut[0].Value.Partial = true
	if report := gated(t, whole, cut); !report.Failed || !strings.Contains(report.Headlines[1], "no complete step") {
		t.Errorf("got %q", report.Headlines)
	}
	if gated(t, cut, cut).Failed {
		t.Error("a run fails against itself")
	}
	if empty := sideOf(it.Events(t, it.Op("aten::mm", 5, 5))); !gated(t, whole, empty).Failed {
		t.Error("a trace in which nothing takes time passes")
	}
}

func TestLeavingOutAPartialStepHidesNoStall(t *testing.T) {
	// The first step has too few ops to be whole.
	run := func(first int) side {
		events := []string{it.Annotation("ProfilerStep#0", 0, first)}
		for step := range 4 {
			at := first + 100*step
			events = append(events, it.Annotation(fmt.Sprint("ProfilerStep#", step+1), at, at+100), it.Op("aten::mm", at, at+50), it.Op("aten::add", at+50, at+100))
		}
		return sideOf(it.Events(t, events...))
	}
	if report := gated(t, run(10), run(600)); !report.Failed || !strings.Contains(report.Headlines[1], "(+100.0%), including partial steps") {
		t.Errorf("got %q", report.Headlines)
	}
	if report := gated(t, run(10), run(90)); report.Failed {
		t.Errorf("got %q", report.Headlines)
	}
}

func TestAStallBeforeEachPrefillFailsTheGate(t *testing.T) {
	run := func(length, silence int) side {
		var events []string
		for step := range 5 {
			at := step * (length + silence)
			events = append(events, it.Annotation("execute_context_1(64)_generation_0(0)", at, at+length),
				it.Op("aten::mm", at, at+4), it.Launch(step+1, at+1, at+2), it.Kernel("k", 7, step+1, at+5, at+length))
		}
		return sideOf(it.Events(t, events...))
	}
	// Four silences of 150 µs over five steps of 100.
	if report := gated(t, run(100, 0), run(100, 150)); !report.Failed || !strings.Contains(report.Headlines[1], "(+120.0%), including the idle time before it") {
		t.Errorf("got %q", report.Headlines)
	}
	if gated(t, run(100, 150), run(100, 400)).Failed || gated(t, run(100, 0), run(40, 55)).Failed {
		t.Error("a server that waits for requests in both runs fails, or one that now keeps up with them")
	}
}
