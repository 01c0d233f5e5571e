package stragglers

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kinetrace/kinetrace/internal/simulate"
)

const delay = 5 * time.Millisecond

func withFaults(faults ...simulate.Fault) simulate.Config {
	return simulate.Config{
		Seed: 3, TP: 2, DP: 4, RanksPerHost: 4, Steps: 6, SyncEachStep: true, Noise: simulate.TypicalNoise(),
		Detail: simulate.Detail{Shapes: true, Stacks: true}, Faults: faults,
	}
}

func resultOf(t *testing.T, c simulate.Config) *Result { return analyse(t, tracesOf(t, run(t, c))) }

func ranksOf(list []Straggler) (ranks []int) {
	for _, s := range list {
		ranks = append(ranks, s.Rank)
	}
	slices.Sort(ranks)
	return ranks
}

func TestDetailNamesWhatHoldsTheDelay(t *testing.T) {
	for want, f := range map[string]simulate.Fault{
		"DataLoaderIter.__next__":   {Kind: simulate.SlowDataLoader, Delay: delay},
		"nn.Module: MLP_0 in":       {Kind: simulate.HostDelay, Delay: delay, Where: "nn.Module: MLP_0"},
		"the same sizes run slower": {Kind: simulate.SlowKernels, Factor: 1.5},
		"more work":                 {Kind: simulate.MoreWork, Factor: 1.5},
		"Memcpy HtoD":               {Kind: simulate.SlowCopies, Factor: 5},
	} {
		f.Ranks = []int{5}
		v := resultOf(t, withFaults(f)).Verdict
		if len(v) != 1 || v[0].Rank != 5 || !v[0].Persistent || !strings.Contains(v[0].Detail, want) {
			t.Errorf("%s: got %+v, want %q", f.Kind, v, want)
		}
	}
}

func TestOccasionalLateness(t *testing.T) {
	f := simulate.Fault{Kind: simulate.SlowDataLoader, Ranks: []int{2}, Delay: delay, Steps: []int{1, 4}}
	if v := resultOf(t, withFaults(f)).Verdict; len(v) != 1 || v[0].Persistent || !slices.Equal(v[0].LateSteps, f.Steps) {
		t.Errorf("two stalls: got %+v", v)
	}
	f.Steps = []int{3}
	if r := resultOf(t, withFaults(f)); len(r.Verdict) > 0 || !slices.Equal(ranksOf(r.Suspects), f.Ranks) {
		t.Errorf("one stall: verdict %+v, suspects %+v", r.Verdict, r.Suspects)
	}
}

func TestSeveralStragglers(t *testing.T) {
	r := resultOf(t, withFaults(simulate.Fault{Kind: simulate.SlowKernels, Ranks: []int{4, 5, 6, 7}, Factor: 1.4}))
	if !slices.Equal(ranksOf(r.Verdict), []int{4, 5, 6, 7}) || r.SharedHost != "simulated-001" {
		t.Errorf("a slow host: got %v on %q", ranksOf(r.Verdict), r.SharedHost)
	}
	r = resultOf(t, withFaults(
		simulate.Fault{Kind: simulate.SlowKernels, Ranks: []int{1}, Factor: 1.5},
		simulate.Fault{Kind: simulate.SlowDataLoader, Ranks: []int{6}, Delay: 2 * delay}))
	if !slices.Equal(ranksOf(r.Verdict), []int{1, 6}) || r.Verdict[0].Rank != 6 || r.SharedHost != "" {
		t.Errorf("two faults: got %+v on %q", r.Verdict, r.SharedHost)
	}
}

func TestSlowNetworkBlamesNoRank(t *testing.T) {
	for axis, want := range map[simulate.Axis][]int{simulate.TensorParallel: {2, 3}, simulate.DataParallel: {1, 3, 5, 7}} {
		r := resultOf(t, withFaults(simulate.Fault{Kind: simulate.SlowNetwork, Ranks: []int{3}, Axis: axis, Factor: 4}))
		if len(r.Verdict)+len(r.Suspects) > 0 || len(r.SlowGroups) != 1 || !slices.Equal(r.SlowGroups[0].Group.Members, want) {
			t.Errorf("%s: verdict %+v, suspects %+v, groups %+v", axis, r.Verdict, r.Suspects, r.SlowGroups)
		}
	}
}

func TestTooLittleEvidenceMakesASuspect(t *testing.T) {
	c := withFaults(simulate.Fault{Kind: simulate.SlowDataLoader, Ranks: []int{1}, Delay: delay})
	fewRanks := analyse(t, tracesOf(t, run(t, c))[:3])
	c.Steps = 2
	for _, r := range []*Result{fewRanks, resultOf(t, c)} {
		if len(r.Verdict) > 0 || r.Doubt == "" || len(r.Suspects) != 1 || r.Suspects[0].Rank != 1 || r.Suspects[0].Cause != DataLoader {
			t.Errorf("doubt %q, verdict %+v, suspects %+v", r.Doubt, r.Verdict, r.Suspects)
		}
	}
}

func TestHiddenDelayIsNoVerdict(t *testing.T) {
	c := withFaults(simulate.Fault{Kind: simulate.SlowDataLoader, Ranks: []int{1}, Delay: time.Millisecond})
	c.SyncEachStep = false // so the host runs ahead of the device
	if v := resultOf(t, c).Verdict; len(v) > 0 {
		t.Errorf("got %+v", v)
	}
}

func TestHostBoundJobCostsOnlyTheDelay(t *testing.T) {
	c := withFaults()
	c.Model, c.SyncEachStep = simulate.Model{Hidden: 256, Sequence: 128}, false
	job, want := withFault(t, c, simulate.Fault{Kind: simulate.HostDelay, Ranks: []int{6}, Where: simulate.ForwardAnnotation}, 0.2)
	if v := analyse(t, tracesOf(t, job)).Verdict; len(v) != 1 || v[0].Rank != 6 || (time.Duration(v[0].Cost)-want[0]).Abs() > want[0]/5 {
		t.Errorf("got %+v, want a cost of %v", v, want[0])
	}
}

func TestStagesAreNotPeers(t *testing.T) {
	r := resultOf(t, simulate.Config{PP: 4, Microbatches: 2, Steps: 4, GPipe: true})
	if len(r.Verdict)+len(r.Suspects) > 0 || len(r.Alone) != 4 || r.Doubt == "" {
		t.Errorf("verdict %+v, suspects %+v, alone %v", r.Verdict, r.Suspects, r.Alone)
	}
}

func TestVerdictIgnoresClocks(t *testing.T) {
	c := withFaults(simulate.Fault{Kind: simulate.SlowKernels, Ranks: []int{3}, Factor: 1.3})
	c.Detail.Collectives = simulate.GroupsOnly
	want := resultOf(t, c).Verdict
	c.MaxClockOffset, c.ClockPerRank = time.Hour, true
	if got := resultOf(t, c).Verdict; len(got) != 1 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRuleOfThumbDefersToTheVerdict(t *testing.T) {
	r := Result{Totals: []RankTotal{{Rank: 4}}}
	for _, verdict := range [][]Straggler{nil, {{Rank: 2}}, {{Rank: 4}}} {
		r.Verdict = verdict
		if got := r.ruleOfThumb(); strings.Contains(got, "rank 4") != slices.Contains(ranksOf(verdict), 4) {
			t.Errorf("verdict %v: %s", ranksOf(verdict), got)
		}
	}
}

func TestAccountsCloseAndSurviveGob(t *testing.T) {
	job := run(t, withFaults(simulate.Fault{Kind: simulate.SlowDataLoader, Ranks: []int{1}, Delay: delay}))
	traces := tracesOf(t, job)
	want := analyse(t, traces)
	for rank, accounts := range want.Accounts {
		var total int64
		for _, a := range accounts.Steps {
			if total += a.Compute + a.Copy + a.Comm + a.Idle; a.Idle < 0 {
				t.Errorf("rank %d: %+v", rank, a)
			}
		}
		for _, step := range job.Ranks[rank].Steps {
			total -= step.End - step.Start
		}
		if total != 0 {
			t.Errorf("rank %d: the steps are %d ns too long", rank, total)
		}
		var stored bytes.Buffer
		if err := gob.NewEncoder(&stored).Encode(traces[rank].Value); err != nil {
			t.Fatal(err)
		}
		traces[rank].Value = summaries{}
		if err := gob.NewDecoder(&stored).Decode(&traces[rank].Value); err != nil {
			t.Fatal(err)
		}
	}
	for i, got := range analyse(t, traces).Report().Tables {
		if !reflect.DeepEqual(got, want.Report().Tables[i]) {
			t.Errorf("table %s differs", got.Name)
		}
	}
}

func BenchmarkAnalyse(b *testing.B) {
	for _, ranks := range []int{512, 4096} {
		b.Run(fmt.Sprint(ranks), func(b *testing.B) {
			c := withFaults(simulate.Fault{Kind: simulate.SlowDataLoader, Ranks: []int{77}, Delay: 10 * delay})
			c.TP, c.DP, c.Detail = 8, ranks/8, simulate.Detail{Collectives: simulate.GroupsOnly}
			traces := tracesOf(b, run(b, c))
			for b.Loop() {
				if r := analyse(b, traces); r.Report() == nil || !slices.Equal(ranksOf(r.Verdict), []int{77}) {
					b.Fatalf("got %+v", r.Verdict)
				}
			}
		})
	}
}
