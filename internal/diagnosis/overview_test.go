package diagnosis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kinetrace/kinetrace/internal/diagnosis"
	it "github.com/kinetrace/kinetrace/internal/model/index/indextest"
)

func TestAGPUThatIsNotRecordedIsNotIdle(t *testing.T) {
	// Each step of 1,000 µs is 25 kernels, back to back, for as long as they are recorded.
	recorded := func(kernels int) *script {
		s := new(script).step(1, 0, 1000).step(2, 1000, 2000).step(3, 2000, 3000)
		for i := range 75 {
			if at := 40 * i; i < kernels {
				s.kernel("aten::mm", "k", at, at+2, at+40)
			} else {
				s.add(it.Op("aten::mm", at, at+4))
			}
		}
		return s
	}
	r := diagnoseScripts(t, recorded(30))
	if r.Steps != 1 || r.LeftOut != 2 || len(r.Findings) > 0 || !slices.Equal(r.Trust.Warnings, []string{"recording_stopped"}) {
		t.Errorf("got %+v, %+v, %+v", r.Overview, r.Trust, r.Findings)
	}
	if r := diagnoseScripts(t, recorded(5)); len(r.Findings) > 0 || !strings.Contains(r.Trust.HostNotJudged, "work is missing") {
		t.Errorf("with no whole step, got %+v, %+v", r.Trust, r.Findings)
	}
}

func TestARankWaitedForInUnnamedMessagesIsFound(t *testing.T) {
	// Each step: a GEMM, of which rank 2's takes longer, then messages and an all-reduce that end together.
	job := func(excess int) (ranks []*script) {
		for rank := range 4 {
			s := &script{header: fmt.Sprintf(`"distributedInfo":{"rank":%d,"world_size":4},`, rank)}
			for step := range 6 {
				host, at, own := 30*step, 200+step*(2000+excess), 1500
				if rank == 2 {
					own += excess
				}
				s.step(step, host, host+30).kernel("aten::mm", "gemm", host, at, at+own).kernel("exchange", "ncclDevKernel_SendRecv", host+10, at+own, at+excess+1800)
				s.collective("allreduce", 4, 4, host+20, at+excess+1800, at+excess+2000)
			}
			ranks = append(ranks, s)
		}
		return ranks
	}
	if r := diagnoseScripts(t, job(1000)...); !strings.Contains(r.Findings[0].Title, "rank 2") || !isNear(r.Findings[0].Cost, 1000) || find(r, "pipeline_bubble").Code != "" {
		t.Errorf("got %+v", r.Findings)
	}
	if r := diagnoseScripts(t, job(0)...).Stragglers; len(r.Verdict)+len(r.Suspects) > 0 {
		t.Errorf("got %+v and %+v", r.Verdict, r.Suspects)
	}
}

func TestWithoutLaunchesTheGPUsOwnTimeIsShown(t *testing.T) {
	r := diagnoseScripts(t, oneStep(1000).add(it.Op("aten::mm", 0, 1000), it.Kernel("k", 7, 1, 100, 1000)))
	if want := []diagnosis.Part{{"GPU compute", 900_000}, {"GPU idle", 100_000}}; !r.OffPath || !slices.Equal(r.Parts, want) {
		t.Errorf("got %+v", r.Parts)
	}
}

func TestOpsOnWorkerThreadsAreNotCalledHostCode(t *testing.T) {
	for thread, unjudged := range map[int]bool{1: false, 2: true} {
		if r := diagnoseScripts(t, oneStep(1000).add(it.Host("cpu_op", "aten::mm", thread, 10, 990))); (r.Trust.HostNotJudged != "") != unjudged {
			t.Errorf("ops on thread %d: got %+v", thread, r.Trust)
		}
	}
}

func TestAStepWithAnEmptyWindowCounts(t *testing.T) {
	r := diagnoseScripts(t, new(script).step(1, 0, 100).step(2, 100, 200).kernel("aten::mm", "k", 0, 5, 1000).add(it.Op("aten::add", 100, 110)))
	if r.Step != 500_000 {
		t.Errorf("two steps in 1,000 µs take %d ns each", r.Step)
	}
}

func TestAStallOfOneRankIsInTheSpreadAndNamed(t *testing.T) {
	rank := func(last int) *script {
		return new(script).step(1, 0, 100).step(2, 100, 100+last).add(it.Op("aten::mm", 0, 100), it.Op("aten::mm", 100, 100+last))
	}
	r := diagnoseScripts(t, rank(100), rank(700), rank(100))
	if want := (diagnosis.Spread{Steps: 2, Mean: 200_000, Median: 100_000, Least: 100_000, Most: 700_000}); r.Spreads[0] != want {
		t.Errorf("got %+v", r.Spreads)
	}
	if notes := strings.Join(r.Notes, " "); !strings.Contains(notes, "Step 2 takes 700 µs on rank 1, over twice") {
		t.Errorf("got %q", notes)
	}
	if r := diagnoseScripts(t, rank(100), rank(150), rank(100)); strings.Contains(strings.Join(r.Notes, " "), "Step 2 takes") {
		t.Errorf("got %q", r.Notes)
	}
}

func TestTracesWithoutStepsAreCounted(t *testing.T) {
	all := summarise(new(script).add(it.Op("aten::mm", 10, 110)).index(t), new(script).add(it.Op("aten::mm", 1000, 1300)).index(t))
	all[1].Rank = all[0].Rank
	if line := diagnose(t, all).Report().Headlines[2]; !strings.Contains(line, "2 traces counts as one step: 200 µs on average, from 100 µs to 300 µs") {
		t.Errorf("got %q", line)
	}
}
