package view

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kinetrace/kinetrace/internal/base/table"
	"github.com/kinetrace/kinetrace/internal/engine"
	"github.com/kinetrace/kinetrace/internal/event"
	"github.com/kinetrace/kinetrace/internal/model/index/indextest"
	"github.com/kinetrace/kinetrace/internal/out/html"
	"github.com/kinetrace/kinetrace/internal/simulate"
	"github.com/kinetrace/kinetrace/internal/testenv"
)

// A pageTable is a table as the page gets it.
type pageTable struct {
	Columns   []struct{ Name string }
	Rows      [][]any
	Instances []string
}

func (t pageTable) cell(row int, column string) (float64, bool) {
	at := slices.IndexFunc(t.Columns, func(c struct{ Name string }) bool { return c.Name == column })
	if at < 0 {
		return 0, false
	}
	n, isNumber := t.Rows[row][at].(float64)
	return n, isNumber
}

// instances returns the count and the time of the GPU events that a link finds, and how many slices in all.
func (c client) instances(key string) (sum foundData) {
	for trace := range c.viewing.Traces {
		found := c.first(trace, "target", key)
		sum.Count, sum.Work, sum.WorkTime = sum.Count+found.Count, sum.Work+found.Work, sum.WorkTime+found.WorkTime
	}
	return sum
}

// counted has the columns in which a table gives the number and the time of its row's GPU events.
var counted = map[string][2]string{
	"kernels.kernels": {"calls", "total_us"}, "kernels.classes": {"calls", "total_us"}, "kernels.copies": {"calls", "total_us"}, "kernels.sequences": {"", "total_us"},
	"kernels.layers": {"", "total_us"},
	"ops.ops":        {"gpu_events"}, "ops.annotations": {"gpu_events"}, "ops.module_kernels": {"calls"}, "roofline.unmodelled": {"events"}, "roofline.triton": {"calls"},
	"roofline.shapes": {"", "gpu_us"}, "roofline.families": {"", "gpu_us"},
}

// leadNowhere are the tables whose rows may stand for no event, rank or step.
var leadNowhere = []string{"health.rules", "health.job_rules", "diff.differences"}

func TestEveryRowAndFindingLeadsToItsInstances(t *testing.T) {
	config := simulate.Demo()
	config.Steps = 3
	t.Run("simulated", func(t *testing.T) {
		request := of(writeJob(t, config))
		request.Ranks = []int{1, 5}
		checkLinks(serve(t, request))
	})
	for _, name := range []string{"traces/h100-bert.json.gz", "traces/torch-compile.json.gz", "traces/mtia-inference.json.gz", "traces/resnet-ddp-nccl.json.gz", "jobs/fsdp-slow-rank1", "traces/vllm-cuda-graphs.json.gz", "jobs/1f1b-slow-stage2", "traces/gloo-healthy"} {
		t.Run(name, func(t *testing.T) {
			request := of(testenv.Shared(t, name))
			if name != "traces/vllm-cuda-graphs.json.gz" {
				request.Base = request.Paths[0]
			}
			checkLinks(serve(t, request))
		})
	}
}

func checkLinks(c client) {
	const rowsOfEach = 4
	type block struct {
		Kind, ID string
		Data     json.RawMessage
	}
	for _, section := range ask[struct{ Sections []struct{ Blocks []block } }](c, "page", "whole", 1).Sections {
		for _, b := range section.Blocks {
			switch {
			case b.Kind == "findings":
				for _, f := range decode[[]struct{ Title, Instances string }](c, b.Data) {
					if f.Instances == "" || c.instances(f.Instances).Count == 0 {
						c.Errorf("the finding %q has no instances", f.Title)
					}
				}
			case b.Kind == "table" && !slices.Contains(leadNowhere, b.ID):
				rows := decode[pageTable](c, b.Data)
				for i := range min(len(rows.Rows), rowsOfEach) {
					checkRow(c, b.ID, rows, i)
				}
			}
		}
	}
}

func checkRow(c client, id string, rows pageTable, i int) {
	if rows.Instances[i] == "" {
		c.Errorf("%s: %.200v has no link", id, rows.Rows[i])
		return
	}
	if !ask[target](c, "target", "target", rows.Instances[i]).Finds {
		return
	}
	found := c.instances(rows.Instances[i])
	isEmpty := !slices.ContainsFunc(rows.Rows[i], func(cell any) bool { n, _ := cell.(float64); return n != 0 })
	// A rule can be about a whole file, and a remainder is time in no slice.
	if found.Count == 0 && !isEmpty && !strings.HasPrefix(id, "health.") && !strings.Contains(fmt.Sprint(rows.Rows[i]), "[outside") {
		c.Errorf("%s: %.200v has no instances", id, rows.Rows[i])
	}
	if want, has := rows.cell(i, map[string]string{"roofline.shapes": "calls", "roofline.unmodelled": "events"}[id]); has && found.Work == 0 && found.Count != int(want) {
		c.Errorf("%s: %.200v has %d ops on the timeline", id, rows.Rows[i], found.Count)
	}
	if want, _ := rows.cell(i, "exposed_us"); id == "collectives.held_up" && len(c.viewing.Traces) == 1 && found.Work > 0 && found.WorkTime < int64(want) {
		c.Errorf("%s: %.200v has only %d ns on the timeline", id, rows.Rows[i], found.WorkTime)
	}
	for at, got := range []int64{int64(found.Work), found.WorkTime} {
		if want, has := rows.cell(i, counted[id][at]); has && int64(want) != got && c.viewing.Traces[0].Meta.DeviceWork > 0 {
			c.Errorf("%s: %.200v has %s %d on the timeline", id, rows.Rows[i], counted[id][at], got)
		}
	}
}

func run(t *testing.T, request engine.Request) *table.Report {
	t.Helper()
	report, err := engine.New(engine.Config{}).Session(engine.Caller{}).Run(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestPredictionIsThatOfWhatIf(t *testing.T) {
	const change = "class:gemm=0.5"
	request := of(writeJob(t, simulate.Demo()))
	c, want := serve(t, request), run(t, &engine.WhatIf{Input: request.Input, Scales: []string{change}})
	if got := ask[predictionData](c, "predict", "change", change); !got.HasTimelines || got.Sentences[0] != want.Headlines[0] {
		t.Fatalf("got %+v, want %q", got, want.Headlines[0])
	}
	steps := ask[html.Head](c, "head", "trace", 5, "change", change).Steps
	predicted := want.Table("total").Cell(0, "predicted_us").(int64)
	if drawn := (steps[len(steps)-1][1] - steps[1][1]) / int64(len(steps)-2); max(drawn-predicted, predicted-drawn) > predicted/50 {
		t.Errorf("steps are drawn %d ns apart, and predicted to take %d", drawn, predicted)
	}
	before := c.first(5, "text", "gemm")
	after := ask[foundData](c, "find", "trace", 5, "change", change, "text", "gemm", "time", 0, "row", 0, "position", 0)
	if miss := after.WorkTime - before.WorkTime/2; after.Work != before.Work || max(miss, -miss) > int64(before.Work) {
		t.Errorf("the GEMMs are %+v, and halved %+v", before, after)
	}
}

func TestCollectivesEndTogetherOnTheCorrectedClock(t *testing.T) {
	config := simulate.Demo()
	config.Steps, config.Noise = 3, simulate.TypicalNoise()
	config.MaxClockOffset, config.ClockPerRank = 20*time.Millisecond, true
	c := serve(t, of(writeJob(t, config)))
	end := func(trace int, spot *html.Spot) float64 {
		head := ask[html.Head](c, "head", "trace", trace)
		return float64(head.Offset) + head.Rate*float64(spot[2]+spot[3])
	}
	linked := map[int]bool{}
	for own := c.first(0, "text", "ncclDevKernel").Next; own != nil; {
		for _, peer := range ask[detailsData](c, "details", "trace", 0, "row", own[0], "position", own[1]).Peers {
			linked[peer.Rank] = true
			if apart := end(0, own) - end(peer.Trace, ask[*html.Spot](c, "call", "trace", peer.Trace, "call", peer.Call)); max(apart, -apart) > 50_000 {
				t.Fatalf("a collective ends %.0f ns apart on ranks 0 and %d", apart, peer.Rank)
			}
		}
		own = ask[foundData](c, "find", "trace", 0, "text", "ncclDevKernel", "time", own[2], "row", own[0], "position", own[1]).Next
	}
	if len(linked) != 4 { // one partner in its tensor group, and three in its data group
		t.Errorf("rank 0 is linked with %v", linked)
	}
	if !slices.ContainsFunc(c.viewing.Traces, func(v engine.ViewedTrace) bool { return max(v.Correction, -v.Correction) > 500_000 }) {
		t.Error("no clock needed correcting, so this shows nothing")
	}
}

func TestRowsWithTheSameNamesHaveTheirOwnInstances(t *testing.T) {
	graph, at := []string{indextest.Call("cudaGraphLaunch", 1, 1, 2)}, 10
	for i := range 20 { // five quick layers, and five slow ones
		length := 20 + 200*(i/10)
		graph, at = append(graph, indextest.Kernel([]string{"a", "b"}[i%2], 7, 1, at, at+length)), at+length
	}
	var ops []string
	for i, size := range []int{8, 8, 64} {
		ops = append(ops, indextest.Host("cpu_op", "aten::mm", 1, 100*i+10, 100*i+90, fmt.Sprintf(`"Input Dims":[[%d,8],[8,8]],"Input type":["float","float"]`, size)))
	}
	for id, events := range map[string][]string{"kernels.layers": graph, "roofline.shapes": ops} {
		c := serve(t, of(write(t, filepath.Join(t.TempDir(), "t.json"), `{"traceEvents":[`+strings.Join(events, ",")+"]}")))
		checkLinks(c)
		if page := c.text("page", "whole", 1); !strings.Contains(page, `"id":"`+id+`"`) {
			t.Errorf("the page has no %s", id)
		}
	}
}

func TestAChangeLeadsToItsOwnKernelsInBothRuns(t *testing.T) {
	trace := func(ops ...string) string {
		events := []string{indextest.Annotation("ProfilerStep#1", 10, 1000)}
		for i, op := range ops {
			events = append(events, indextest.Op(op, 100*i+20, 100*i+40), indextest.Launch(i+1, 100*i+25, 100*i+30), indextest.Kernel("k", 7, i+1, 100*i+35, 100*i+90))
		}
		return write(t, filepath.Join(t.TempDir(), "t.json"), `{"traceEvents":[`+strings.Join(events, ",")+"]}")
	}
	request := of(trace("aten::mm", "aten::mm", "aten::relu"))
	request.Base = trace("aten::mm", "aten::tanh", "aten::relu")
	c := serve(t, request)
	c.text("page", "whole", 1)
	var got []string
	for key, value := range c.targets.byKey.Range {
		if label := value.(target).Label; strings.HasPrefix(label, "compute · ") {
			base := ask[foundData](c, "find", "trace", 0, "base", 1, "target", key, "time", 0, "row", 0, "position", 0)
			got = append(got, fmt.Sprint(base.Work, "→", c.first(0, "target", key.(string)).Work))
		}
	}
	if got, want := slices.Compact(slices.Sorted(slices.Values(got))), []string{"1→0", "1→1", "1→2"}; !slices.Equal(got, want) {
		t.Errorf("the rows lead to %v kernels, want %v", got, want)
	}
}

func TestBaseHasItsOwnLinks(t *testing.T) {
	config := simulate.Demo()
	config.Steps = 3
	request := of(writeJob(t, config))
	request.Base = request.Paths[0]
	c := serve(t, request)
	spot := c.first(0, "text", "ncclDevKernel").Next
	own := ask[detailsData](c, "details", "trace", 0, "row", spot[0], "position", spot[1]).Peers
	if base := ask[detailsData](c, "details", "trace", 0, "base", 1, "row", spot[0], "position", spot[1]).Peers; len(own) == 0 || !slices.Equal(base, own) {
		t.Errorf("a collective has the peers %v, and as its own base %v", own, base)
	}
	for _, key := range linkKey.FindAllStringSubmatch(c.text("page"), -1) {
		if own, base := c.first(0, "target", key[1]), ask[foundData](c, "find", "trace", 0, "base", 1, "target", key[1], "time", 0, "row", 0, "position", 0); own.Count != base.Count {
			t.Errorf("%s has %d instances, and %d in the same run as a base", ask[target](c, "target", "target", key[1]).Label, own.Count, base.Count)
		}
	}
}

func TestInstancesOfOnePhase(t *testing.T) {
	var events []string
	for i, batch := range []string{"0(0)_generation_2(2)", "1(512)_generation_0(0)", "0(0)_generation_2(2)"} {
		at := 1000 + 100*i
		events = append(events, indextest.Annotation("execute_context_"+batch, at, at+100), indextest.Launch(i+1, at+1, at+5), indextest.Kernel("gemm", 7, i+1, at+8, at+90))
	}
	c := serve(t, of(write(t, filepath.Join(t.TempDir(), "t.json"), `{"traceEvents":[`+strings.Join(events, ",")+"]}")))
	c.text("page")
	for phase, want := range map[event.BatchPhase]int{"decode": 2, "prefill": 1} {
		key := c.targets.add(target{instances: engine.InPhase(phase, engine.WorkNamed("gemm"))}, phase)
		if got := c.instances(key).Work; got != want {
			t.Errorf("%s has %d kernels, want %d", phase, got, want)
		}
	}
}

func TestUntimedWorkIsCounted(t *testing.T) {
	untimed := strings.TrimSuffix(oneKernel, "]}") + `,{"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":0,"dur":0,"args":{"correlation":6,"device":0,"stream":7}}]}`
	if note := ask[html.Head](serve(t, of(write(t, filepath.Join(t.TempDir(), "t.json"), untimed))), "head", "trace", 0).Note; !strings.Contains(note, "1 GPU event without a time") {
		t.Errorf("the track's note is %q", note)
	}
}

func decode[T any](c client, text []byte) (value T) {
	c.Helper()
	if err := json.Unmarshal(text, &value); err != nil {
		c.Fatal(err)
	}
	return value
}

func TestOddTracesGetAnswers(t *testing.T) {
	for seed := range uint64(15) {
		c := serve(t, of(write(t, filepath.Join(t.TempDir(), "t.json"), `{"traceEvents":[`+strings.Join(indextest.Jumble(seed), ",")+"]}")))
		askEverything(c)
		c.stop()
	}
}

// askEverything goes through the recorded track and a predicted one, and follows every link.
func askEverything(c client) {
	for _, key := range linkKey.FindAllStringSubmatch(c.text("page", "whole", 1), -1) {
		c.first(0, "target", key[1])
	}
	changes := []string{""}
	if strings.Contains(c.text("predict", "change", "host=0.5"), `"hasTimelines":true`) {
		changes = append(changes, "host=0.5")
	}
	for _, change := range changes {
		head, row := ask[html.Head](c, "head", "trace", 0, "change", change), 0
		for _, lane := range head.Lanes {
			for range lane.Rows {
				spot := ask[html.Spot](c, "neighbour", "trace", 0, "change", change, "row", row, "time", head.Home[1]/2)
				ask[detailsData](c, "details", "trace", 0, "change", change, "row", row, "position", spot[1])
				row++
			}
		}
		ask[[]gapData](c, "gaps", "trace", 0, "change", change)
		ask[[]any](c, "totals", "trace", 0, "change", change, "from", head.Home[0], "to", head.Home[1])
	}
}

var linkKey = regexp.MustCompile(`"([0-9a-f]{12})"`)
