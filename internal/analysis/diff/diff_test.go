package diff

import (
	"bytes"
	"encoding/gob"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kinetrace/kinetrace/internal/analysis/breakdown"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/model/index"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/simulate"
	"github.com/kinetrace/kinetrace/internal/testenv"
)

type side = []pertrace.Result[Summary]

func sideOf(indexes ...*index.Index) (s side) {
	for rank, x := range indexes {
		s = append(s, pertrace.Result[Summary]{Rank: rank, Meta: x.Trace.Meta(), Value: Summarise(x, nil)})
	}
	return s
}

func simulated(t *testing.T, config simulate.Config) (*simulate.Job, side) {
	t.Helper()
	job, ranks := it.Simulate(t, config)
	return job, sideOf(ranks...)
}

func compared(t *testing.T, base, next side) *Result {
	t.Helper()
	r, err := Compare(base, next)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func find(changes []Change, key Key) Change {
	if at := slices.IndexFunc(changes, func(c Change) bool { return c.Key == key }); at >= 0 {
		return changes[at]
	}
	return Change{}
}

func codes(r *Result) (list []string) {
	for _, w := range r.Warnings {
		list = append(list, w.Code)
	}
	return list
}

func TestAFaultLandsInItsRowAtItsCost(t *testing.T) {
	all, loader := []int{0, 1, 2, 3}, Key{Kind: Idle, Cause: "dataloader", Name: "dataloader"}
	for name, c := range map[string]struct {
		fault      simulate.Fault
		row, worst Key // the worst rank is 2, if given
	}{
		"loader":      {fault: simulate.Fault{Kind: simulate.SlowDataLoader, Ranks: all, Delay: 30 * time.Millisecond}, row: loader},
		"kernels":     {fault: simulate.Fault{Kind: simulate.SlowKernels, Ranks: all, Factor: 1.5}, row: Key{Kind: Compute}},
		"copies":      {fault: simulate.Fault{Kind: simulate.SlowCopies, Ranks: all, Factor: 400}, row: Key{Kind: Memcpy}},
		"network":     {fault: simulate.Fault{Kind: simulate.SlowNetwork, Ranks: all, Factor: 20, Axis: simulate.DataParallel}, row: Key{Kind: Communication, Name: "all_reduce"}},
		"slow rank 2": {simulate.Fault{Kind: simulate.SlowDataLoader, Ranks: []int{2}, Delay: 100 * time.Millisecond}, Key{Kind: Communication, Name: "all_reduce"}, loader},
	} {
		t.Run(name, func(t *testing.T) {
			config := simulate.Config{Seed: 1, DP: 4, Steps: 5, SyncEachStep: true, Noise: simulate.Noise{Jitter: 0.02}}
			healthy, base := simulated(t, config)
			config.Faults = []simulate.Fault{c.fault}
			faulty, next := simulated(t, config)
			cost, r := float64(faulty.MeanStep-healthy.MeanStep), compared(t, base, next)
			check := func(what string, got Change, tolerance float64) {
				if math.Abs(float64(got.Delta())-cost) > tolerance*cost || !got.Test.Significant() {
					t.Errorf("%s: %+v, want a significant %.0f", what, got, cost)
				}
			}
			check("total", r.Total, 0.02)
			if c.worst != (Key{}) {
				check("worst", find(r.Worst.Ops, c.worst), 0.15)
				if r.Worst.rank() != "2" {
					t.Errorf("the worst rank is %s, want 2", r.Worst.rank())
				}
				if top := r.Leaves[0]; top.Reason() != "more waiting for rank 2" || find(r.Ops, c.worst).Reason() != "more waiting for data on rank 2" {
					t.Errorf("the largest change is %+v, and the loader's %q", top, find(r.Ops, c.worst).Reason())
				}
				if got := compared(t, next, base).Leaves[0].Reason(); got != "less waiting for rank 2" {
					t.Errorf("the other way round: %q", got)
				}
				if worst := Report(r, Options{}).Table("worst"); worst.Hidden || worst.Title != "Rank 2, the worst" {
					t.Errorf("the slowdown's table is %q, hidden: %t", worst.Title, worst.Hidden)
				}
				if worst := Report(compared(t, next, base), Options{}).Table("worst"); !worst.Hidden || !strings.HasSuffix(worst.Title, "the least improved") {
					t.Errorf("the speed-up's table is %q, hidden: %t", worst.Title, worst.Hidden)
				}
				cost *= 0.75 // three of the four ranks wait
			}
			check("row", find(slices.Concat(r.Parts, r.Ops), c.row), 0.15)
			if (r.Blame != nil) != (c.worst != Key{}) {
				t.Errorf("blames %+v", r.Blame)
			}
			if r.BaseSteps != 5 || len(r.Regressions(1)) != 1 || len(r.Differences) > 0 {
				t.Errorf("%d samples, regressions %v, differences %v", r.BaseSteps, r.Regressions(1), r.Differences)
			}
		})
	}
}

func TestHealthyRunsRarelyDiffer(t *testing.T) {
	const trials = 40
	significant := 0
	for trial := range uint64(trials) {
		// A fixed spread between ranks would be a true difference between two seeds.
		config := simulate.Config{Seed: 2 * trial, DP: 2, Steps: 4, SyncEachStep: true, Noise: simulate.TypicalNoise()}
		config.Noise.RankSpread = 0
		_, base := simulated(t, config)
		config.Seed++
		_, next := simulated(t, config)
		r := compared(t, base, next)
		if r.Total.Test.Significant() {
			significant++
		}
		if len(r.Regressions(5)) > 0 {
			t.Errorf("trial %d fails the gate: %+v", trial, r.Total)
		}
	}
	t.Logf("%d of %d", significant, trials)
	// Two are expected; more than five has a chance of 1.4%.
	if significant > 5 {
		t.Errorf("%d of %d pairs differ significantly", significant, trials)
	}
}

func checkAddsUp(t *testing.T, c *Comparison) {
	t.Helper()
	for _, rows := range [][]Change{c.Parts, c.Ops, c.Leaves} {
		var base, next int64
		for _, row := range rows {
			base, next = base+row.Base.Time, next+row.New.Time
			if row.Base.Time < 0 || row.New.Time < 0 {
				t.Errorf("negative time: %+v", row)
			}
		}
		if base != c.Total.Base.Time || next != c.Total.New.Time {
			t.Errorf("rows add up to %d and %d, the total is %+v", base, next, c.Total)
		}
	}
}

func TestRowsAddUpAndMirror(t *testing.T) {
	var sides []side
	for seed := range uint64(16) {
		config := it.RandomJob(seed / 2)
		config.Seed, config.Detail.Shapes = seed, seed%3 > 0
		_, s := simulated(t, config)
		sides = append(sides, s, sideOf(it.Events(t, it.Jumble(seed)...)))
	}
	for i, a := range sides {
		for _, b := range sides[i:min(i+5, len(sides))] {
			there, back := compared(t, a, b), compared(t, b, a)
			if checkAddsUp(t, &there.Comparison); there.Worst != nil {
				checkAddsUp(t, there.Worst)
			}
			Report(there, Options{FailAbove: new(5.0)})
			forth, mirror := append(there.Leaves, there.Total), append(back.Leaves, back.Total)
			if !slices.EqualFunc(forth, mirror, func(x, y Change) bool {
				return x.Key == y.Key && x.Base == y.New && x.New == y.Base && x.FromCalls() == -y.FromCalls() && x.Test == y.Test
			}) {
				t.Errorf("side %d: swapping the runs changes more than the sign", i)
			}
		}
	}
}

func TestRealTracesAgreeWithBreakdown(t *testing.T) {
	it.EachReal(t, func(t *testing.T, x *index.Index, _ struct{}) {
		s := sideOf(x)
		r := compared(t, s, s)
		if checkAddsUp(t, &r.Comparison); len(r.Differences) > 0 {
			t.Errorf("differs from itself: %v", r.Differences)
		}
		p := s[0].Value.Phases[r.Phase]
		if len(x.Devices) != 1 || len(s[0].Value.Phases) > 1 {
			return
		}
		want, _ := breakdown.Summarise(x, breakdown.Options{}).Accounts[0].UsualSteps()
		got := map[string]int64{}
		for key, tally := range p.Ops {
			got[string(key.Kind)+key.Cause] += tally.Time
		}
		wanted := map[string]int64{"compute": want.Compute, "communication": want.ExposedComm, "memcpy": want.ExposedMemcpy}
		for cause, time := range want.Causes.All() {
			wanted["idle"+cause.String()] = time
		}
		for name, time := range wanted {
			if got[name] != time {
				t.Errorf("%s is %d, want %d", name, got[name], time)
			}
		}
	})
}

func TestSummarySurvivesGob(t *testing.T) {
	_, s := simulated(t, simulate.Config{Detail: simulate.Detail{Shapes: true}})
	var stored bytes.Buffer
	var got Summary
	if err := gob.NewEncoder(&stored).Encode(s[0].Value); err != nil {
		t.Fatal(err)
	}
	if err := gob.NewDecoder(&stored).Decode(&got); err != nil || !reflect.DeepEqual(got, s[0].Value) {
		t.Errorf("changed by gob: %v", err)
	}
}

func TestUnlikeRunsAreWarnedOf(t *testing.T) {
	shapes := simulate.Detail{Shapes: true}
	_, base := simulated(t, simulate.Config{Detail: shapes})
	for want, config := range map[string]simulate.Config{
		"different_world_size":       {Detail: shapes, DP: 2},
		"different_shapes":           {Detail: shapes, Model: simulate.Model{Batch: 8}},
		"different_profiler_options": {Detail: simulate.Detail{Shapes: true, Stacks: true}},
	} {
		if _, next := simulated(t, config); !slices.Equal(codes(compared(t, base, next)), []string{want}) {
			t.Errorf("got %v, want %s", codes(compared(t, base, next)), want)
		}
	}
	got := codes(compared(t, base, sideOf(it.Events(t, it.Op("aten::sort", 10, 20)))))
	for _, want := range []string{"different_gpu", "different_step_source", "different_ops"} {
		if !slices.Contains(got, want) {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestDevicesAreToldApart(t *testing.T) {
	on := func(properties string) side {
		text := `{"deviceProperties": [` + properties + `], "traceEvents": [` + it.Kernel("k", 7, 1, 10, 20) + `]}`
		return sideOf(it.File(t, source.FromBytes("trace.json", []byte(text))))
	}
	base := on(`{"id": 0, "name": "A", "numSms": 132}`)
	for properties, want := range map[string]bool{
		`{"id": 2, "name": "B", "numSms": 132}`: true,
		`{"id": 0, "name": "", "numSms": 304}`:  true,
		`{"id": 0, "name": "", "numSms": 132}`:  false,
		``:                                      false,
	} {
		if got := codes(compared(t, base, on(properties))); slices.Contains(got, "different_gpu") != want {
			t.Errorf("%s: %v", properties, got)
		}
	}
}

func BenchmarkSummarise(b *testing.B) {
	x := it.File(b, source.Local(testenv.Shared(b, "traces", "training-2022.json.gz")))
	for b.Loop() {
		Summarise(x, nil)
	}
}
