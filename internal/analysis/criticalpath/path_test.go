package criticalpath_test

import (
	"math"
	"testing"
	"time"

	cp "github.com/kinetrace/kinetrace/internal/analysis/criticalpath"
	"github.com/kinetrace/kinetrace/internal/codec/source"
	"github.com/kinetrace/kinetrace/internal/model/comm"
	"github.com/kinetrace/kinetrace/internal/model/depgraph"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/model/pertrace"
	"github.com/kinetrace/kinetrace/internal/simulate"
	"github.com/kinetrace/kinetrace/internal/testenv"
)

// HTA's path through this GPU-bound step is 95,735 µs of device work and gaps.
func TestAgreesWithHTA(t *testing.T) {
	x := it.File(t, source.Local(testenv.Shared(t, "traces", "epoch-nanoseconds.json.gz")))
	classes := cp.Summarise(x, cp.Options{Steps: []int{102}}).Steps[0].Classes
	if got := classes[depgraph.Compute] + classes[depgraph.Memcpy] + classes[depgraph.KernelGap]; math.Abs(float64(got)-95_735e3) > 50e3 {
		t.Errorf("the device has %d ns of the path: %v", got, classes)
	}
}

func paths(t *testing.T, config simulate.Config) (job *simulate.Job, traces []pertrace.Result[cp.Summary]) {
	t.Helper()
	job, ranks := it.Simulate(t, config)
	for rank, x := range ranks {
		traces = append(traces, pertrace.Result[cp.Summary]{Rank: rank, Meta: x.Trace.Meta(), Value: cp.Summarise(x, cp.Options{Detail: true})})
	}
	traces, _ = cp.AcrossRanks(traces, comm.Match(cp.Collectives(traces)))
	return job, traces
}

func TestSimulatedJobsTile(t *testing.T) {
	for seed := range uint64(20) {
		job, traces := paths(t, it.RandomJob(seed))
		for rank, c := range traces {
			for i, step := range c.Value.Steps {
				want, classes := job.Ranks[rank].Steps[i], map[depgraph.Cause]int64{}
				at := want.Start
				for _, run := range step.Runs {
					if run.Start != at {
						t.Fatalf("seed %d: %+v follows a run that ended at %d", seed, run, at)
					}
					if run.Class == depgraph.RankWait {
						run.Class = depgraph.Communication
					}
					at, classes[run.Class] = run.End, classes[run.Class]+run.Length()
				}
				for class, time := range step.Classes.All() {
					if classes[class] != time {
						t.Errorf("seed %d: %s has %d ns, and its runs %d", seed, class, time, classes[class])
					}
				}
				// The simulator records every launch, and holds work for nothing unrecorded.
				if unexplained := classes[depgraph.Stall] + classes[depgraph.NoLaunch]; at != want.End || unexplained > 0 {
					t.Errorf("seed %d: the path ends at %d, want %d; %d ns are unexplained", seed, at, want.End, unexplained)
				}
			}
		}
	}
}

func timeIn(runs []cp.Run, class depgraph.Cause) (time int64) {
	for _, run := range runs {
		if run.Class == class {
			time += run.Length()
		}
	}
	return time
}

// A fault's cost is how much longer the simulated step is with it than without.
func TestFaultsAppearAtTheirCost(t *testing.T) {
	rank0, rank1 := []int{0}, []int{1}
	loader := func(ranks []int, delay time.Duration) simulate.Fault {
		return simulate.Fault{Kind: simulate.SlowDataLoader, Ranks: ranks, Delay: delay, Steps: []int{1}}
	}
	for name, c := range map[string]struct {
		config simulate.Config
		fault  simulate.Fault
		class  depgraph.Cause
		hidden bool
	}{
		"loader":              {simulate.Config{SyncEachStep: true}, loader(rank0, 20*time.Millisecond), depgraph.InDataLoader, false},
		"loader behind queue": {simulate.Config{}, loader(rank0, time.Millisecond), depgraph.InDataLoader, true},
		"loader past queue":   {simulate.Config{}, loader(rank0, 100*time.Millisecond), depgraph.InDataLoader, false},
		"other rank's loader": {simulate.Config{DP: 2, SyncEachStep: true}, loader(rank1, 100*time.Millisecond), depgraph.RankWait, false},
		"kernels":             {simulate.Config{GraphStreams: 2}, simulate.Fault{Kind: simulate.SlowKernels, Ranks: rank0, Factor: 1.5}, depgraph.Compute, false},
		"kernels, host-bound": {simulate.Config{Model: simulate.Model{Hidden: 128, Sequence: 32, Vocabulary: 128}, SyncEachStep: true}, simulate.Fault{Kind: simulate.SlowKernels, Ranks: rank0, Factor: 1.1}, depgraph.Compute, true},
		"pageable copies":     {simulate.Config{PageableInput: true}, simulate.Fault{Kind: simulate.SlowCopies, Ranks: rank0, Factor: 4}, depgraph.Memcpy, false},
		"network":             {simulate.Config{TP: 2}, simulate.Fault{Kind: simulate.SlowNetwork, Ranks: rank0, Factor: 3, Axis: simulate.TensorParallel}, depgraph.Communication, false},
	} {
		for _, c.config.Detail.SyncRecords = range []bool{false, true} {
			c.config.Faults = nil
			_, before := paths(t, c.config)
			c.config.Faults = []simulate.Fault{c.fault}
			_, after := paths(t, c.config)
			var cost, found, length float64
			for i := range before[0].Value.Steps {
				was, is := before[0].Value.Steps[i], after[0].Value.Steps[i]
				length = float64(was.Window.Length())
				cost += float64(is.Window.Length()) - length
				found += float64(timeIn(is.Runs, c.class) - timeIn(was.Runs, c.class))
			}
			slack := length / 200
			if cost < slack != c.hidden || math.Abs(found-cost) > max(slack, 0.1*cost) {
				t.Errorf("%s: the fault costs %.0f ns, and %s grew by %.0f", name, cost, c.class, found)
			}
		}
	}
}

func TestWaitNamesTheRank(t *testing.T) {
	_, traces := paths(t, simulate.Demo())
	for _, c := range traces {
		names := c.Value.Names
		if waited := names[cp.Label{Class: depgraph.RankWait, Name: "rank 5"}]; c.Rank == 5 && waited > 0 || c.Rank == 4 && waited == 0 {
			t.Errorf("rank %d waited %d ns for rank 5", c.Rank, waited)
		}
	}
}
